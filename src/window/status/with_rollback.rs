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

/// `rollback` is the rollback's status, if the caller has just worked on it.
pub async fn with_rollback(
    window: &Window,
    window_state: &WindowState,
    graph: Option<&StackGraph>,
    own: Liveness,
    rollback: Option<WindowStatus>,
) -> Result<WindowStatus> {
    let mut whole = status_of(window, window_state, graph, own);
    let Some(window) = rollback_window(window, window_state) else { return Ok(whole) };
    let is_settled = matches!(whole.status, Status::Held | Status::Abandoned) && rollback.is_none();
    let rollback_state = read_state(&window).await?;
    let rollback = match rollback {
        Some(rollback) => rollback,
        None => status_of(&window, &rollback_state, None, liveness(&window, &rollback_state).await),
    };
    if is_settled && !rollback_state.has_applied() {
        return Ok(whole);
    }
    for state in &mut whole.states {
        let Some(now) = rollback.states.iter().find(|it| it.stack == state.stack) else { continue };
        state.final_serial = now.final_serial.or(now.baseline_serial);
        state.delta = state.baseline_serial.zip(state.final_serial).map(|(from, to)| to as i64 - from as i64);
        state.summary = StateSummary { is_rollback: true, ..now.summary };
    }
    whole.steps.extend(rollback.steps);
    if whole.status == Status::RolledBack || is_settled {
        return Ok(whole);
    }
    let status = match rollback.status {
        Status::NotStarted if !rollback.findings.is_empty() => Status::Stopped,
        Status::NotStarted | Status::Complete => Status::Waiting,
        other => other,
    };
    whole = WindowStatus {
        status,
        needs_decision: rollback.needs_decision,
        waiting: rollback.waiting,
        waiting_for_owner: rollback.waiting_for_owner,
        unaudited: rollback.unaudited,
        stopped_at: rollback.stopped_at,
        findings: rollback.findings,
        is_selection_done: rollback.is_selection_done,
        liveness: rollback.liveness,
        ..whole
    };
    whole.next = next_commands(&window.spec, &window.commands, &whole, &rollback_state, Some(rollback.has_applied));
    Ok(whole)
}
