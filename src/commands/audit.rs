//! `audit`: the final check on its own.

use std::rc::Rc;

use super::run::run;
use super::status::status;
use crate::executor::{Executor, Observer};
use crate::finding::{Result, error};
use crate::journal::WindowState;
use crate::window::{
    FinalCheck, Liveness, RunOptions, Selection, StateSummary, Window, WindowStatus, find_stack, liveness, read_state,
    rollback_window, status_of, tidy_up, trouble,
};

/// It takes no lock and writes no record, and the status has only its findings.
/// Of one stack, when only the final check remains, it is that stack's part of it, and is recorded.
pub async fn audit(window: &Window, stack: Option<&str>, observer: &dyn Observer) -> Result<WindowStatus> {
    window.require_runbook()?;
    let mut state = read_state(window).await?;
    let rollback = rollback_window(window, &state);
    let latest = match &rollback {
        Some(rollback) => read_state(rollback).await?,
        None => state.clone(),
    };
    let is_open = |state: &WindowState| !state.is_closed() && !state.needs_decision();
    if let Some(stack) = stack.filter(|_| is_open(&state) && is_open(&latest) && latest.has_only_audit_left()) {
        let options = RunOptions { selection: Selection::Audit(stack.into()), waits: true, ..RunOptions::default() };
        return run(window, options, observer).await;
    }
    if let Some(rollback) = rollback {
        let audited = Box::pin(audit(&rollback, stack, observer)).await;
        if state.is_closed() {
            tidy_up(window);
        }
        return Ok(WindowStatus { status: status(window).await?.status, ..audited? });
    }
    let (spec, project) = (&window.spec, window.project()?);
    let executor = window.executor(&project, observer)?;
    let stacks = stack.map_or_else(|| Ok(spec.stack_ids()), |typed| find_stack(spec, typed).map(|id| vec![id]))?;
    executor.engines_of(&stacks)?;
    if liveness(window, &state).await != Liveness::Idle {
        let finding = error!(WindowBusy, "the window {} is running, so its states are on the move", spec.name.value);
        let hint = format!("`{}` shows where it stands.", window.commands.to("status"));
        return Err(finding.hint(hint).into());
    }
    let findings =
        FinalCheck { window, executor: &executor, state: &state, lock: None, converged: &Default::default() }
            .of(&stacks)
            .await;
    Rc::make_mut(&mut state).seen = executor.session.seen.take();
    let mut audited = status_of(window, &state, Some(&project.graph), Liveness::Idle);
    for row in &mut audited.states {
        if let trouble @ Some(_) = trouble(&findings, &row.stack) {
            row.summary = StateSummary { progress: None, trouble, is_rollback: false };
        }
    }
    Ok(WindowStatus { findings, waiting: None, ..audited })
}
