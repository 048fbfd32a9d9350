//! A window's status, with that of its rollback worked in.

use super::from_journal::{liveness, status_of};
use super::model::{Liveness, WindowStatus};
use super::next_commands::next_commands;
use super::steps::Status;
use super::summary::StateSummary;
use crate::finding::Result;
use crate::graph::StackGraph;
use crate::journal::WindowState;
use crate::window::handle::Window;
use crate::window::rollback::rollback_window;
use crate::window::same_name::read_state;

/// `back` is the rollback's status, if the caller has just worked on it.
pub async fn with_rollback(
    window: &Window,
    window_state: &WindowState,
    graph: Option<&StackGraph>,
    own: Liveness,
    back: Option<WindowStatus>,
) -> Result<WindowStatus> {
    let mut whole = status_of(window, window_state, graph, own);
    let Some(window) = rollback_window(window, window_state) else { return Ok(whole) };
    let is_settled = matches!(whole.status, Status::Held | Status::Abandoned) && back.is_none();
    let rollback_state = read_state(&window).await?;
    let back = match back {
        Some(back) => back,
        None => status_of(&window, &rollback_state, None, liveness(&window, &rollback_state).await),
    };
    if is_settled && !rollback_state.has_applied() {
        return Ok(whole);
    }
    for state in &mut whole.states {
        let Some(now) = back.states.iter().find(|it| it.stack == state.stack) else { continue };
        state.final_serial = now.final_serial.or(now.baseline_serial);
        state.delta = state.baseline_serial.zip(state.final_serial).map(|(from, to)| to as i64 - from as i64);
        state.summary = StateSummary { is_rollback: true, ..now.summary };
    }
    whole.steps.extend(back.steps);
    if whole.status == Status::RolledBack || is_settled {
        return Ok(whole);
    }
    let status = match back.status {
        Status::NotStarted if !back.findings.is_empty() => Status::Stopped,
        Status::NotStarted | Status::Complete => Status::Waiting,
        other => other,
    };
    whole = WindowStatus {
        status,
        needs_decision: back.needs_decision,
        waiting: back.waiting,
        waiting_for_owner: back.waiting_for_owner,
        unaudited: back.unaudited,
        stopped_at: back.stopped_at,
        findings: back.findings,
        is_selection_done: back.is_selection_done,
        liveness: back.liveness,
        ..whole
    };
    whole.next = next_commands(&window.spec, &window.commands, &whole, &rollback_state, Some(back.has_applied));
    Ok(whole)
}
