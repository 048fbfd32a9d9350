//! A window's status, from its journal and its logs.

use super::model::{Liveness, StateStatus, WindowStatus};
use super::next_commands::next_commands;
use super::stale_consumers::stale_consumers;
use super::steps::{Status, StepStatus, step_row, task_row};
use super::summary::StateSummary;
use super::waiting::waiting_of;
use crate::files;
use crate::finding::{Finding, error, warning};
use crate::graph::StackGraph;
use crate::ids::StackId;
use crate::journal::{EngineLogs, Halt, Phase, PinnedStep, StartedApply, WindowState, interleave};
use crate::tf::Detached;
use crate::window::handle::Window;
use crate::window::lock::is_locked;
use crate::window::pins::{pinned_steps, pinned_tasks};
use crate::window::rollback::rollback_preview;
use crate::window::unsaved::unsaved_in_rollback;

/// It opens no state. `graph` gives the owners of a window that has not opened.
pub fn status_of(
    window: &Window,
    window_state: &WindowState,
    graph: Option<&StackGraph>,
    liveness: Liveness,
) -> WindowStatus {
    let (is_running, logs) = (liveness != Liveness::Idle, window.location.unfinished_logs(window_state));
    let (status, stopped_at, findings) = match &window_state.halt {
        _ if is_running => (Status::Running, None, Vec::new()),
        Halt::Complete => (Status::Complete, None, Vec::new()),
        Halt::RolledBack => (Status::RolledBack, None, leftovers(window, window_state)),
        Halt::Abandoned => (Status::Abandoned, None, leftovers(window, window_state)),
        Halt::Paused => (Status::Waiting, None, Vec::new()),
        Halt::Stopped { step, findings, held: true, .. } => (Status::Held, step.clone(), findings.clone()),
        Halt::Stopped { step, findings, .. } if window_state.has_applied() => {
            (Status::Stopped, step.clone(), findings.clone())
        }
        Halt::Stopped { findings, .. } => (Status::NotStarted, None, findings.clone()),
        Halt::None if window_state.has_applied() => (Status::Stopped, None, vec![unexplained_end(window_state, &logs)]),
        Halt::None => (Status::NotStarted, None, Vec::new()),
    };
    let pinned = window_state.pinned();
    let pinned_steps = pinned.map_or_else(|| pinned_steps(&window.spec), |pinned| pinned.steps.clone());
    let pinned_tasks = pinned.map_or_else(|| pinned_tasks(&window.spec, None), |it| it.tasks.clone());
    let focus = if is_running && pinned.is_some() { window_state.turn() } else { stopped_at.as_ref() };
    let step = |step: &PinnedStep| {
        let mut whole = step_row(window_state, &window.spec, step, status, focus == Some(&step.id));
        if status == Status::NotStarted {
            (whole.status, whole.serial_after) = (StepStatus::Pending, None);
        }
        whole
    };
    let tasks = pinned_tasks.iter();
    let tasks = tasks.map(|it| (it.position, task_row(window_state, &window.spec, it, status, focus == Some(&it.id))));
    let steps = interleave(pinned_steps.iter().map(step), tasks);
    let owners_of = |id: &StackId| {
        graph.and_then(|graph| graph.stacks.get(id)).map(|stack| stack.owners.clone()).unwrap_or_default()
    };
    let stacks: Vec<_> = match pinned {
        Some(pinned) => pinned.stacks.iter().map(|stack| (stack.id.clone(), stack.owners.clone())).collect(),
        None => window.spec.stack_ids().into_iter().map(|id| (id.to_owned(), owners_of(id))).collect(),
    };
    let state = |(stack, owners): (StackId, Vec<String>)| {
        let recorded = || Some(window.spec.stack(&stack)?.baseline.as_ref()?.serial);
        let baseline_serial =
            if pinned.is_some() { window_state.baseline.get(&stack).map(|version| version.serial) } else { recorded() };
        let is_in_doubt =
            pinned_steps.iter().any(|step| step.stack == stack && window_state.phase(&step.id).is_unverified());
        let expected = window_state.expected.get(&stack).filter(|_| pinned.is_some() && !is_in_doubt);
        let has_moved = window_state.seen.get(&stack) != window_state.expected.get(&stack);
        let seen = window_state.seen.get(&stack).filter(|_| !is_in_doubt || has_moved);
        let final_serial = seen.or(expected).map(|version| version.serial);
        let delta = baseline_serial.zip(final_serial).map(|(from, to)| to as i64 - from as i64);
        let summary = StateSummary::of(window_state, &steps, &findings, &stack);
        StateStatus { stack, owners, baseline_serial, final_serial, delta, summary }
    };
    let waiting = waiting_of(window, window_state);
    let waiting_for_owner = pinned_steps
        .iter()
        .map(|step| step.id.clone())
        .find(|id| status == Status::Waiting && window_state.phase(id) == Phase::LeftToOwner);
    let is_final = window_state.has_only_audit_left() && !window_state.is_closed();
    let unaudited =
        stacks.iter().map(|(id, _)| id.clone()).filter(|id| is_final && !window_state.audited.contains(id)).collect();
    let is_forward = window_state.rollback.is_none() && !window.spec.is_rollback();
    let at_stop = pinned.filter(|_| is_forward && matches!(status, Status::Stopped | Status::Held));
    let left_behind = at_stop.or(pinned.filter(|_| is_forward && status == Status::Abandoned));
    let rollback = at_stop.map(|pinned| rollback_preview(&window.spec, window_state, pinned, &logs));

    let mut whole = WindowStatus {
        waiting_for_owner,
        unaudited,
        is_selection_done: false,
        liveness,
        is_rolling_back: !is_forward,
        stale_consumers: left_behind.map(|pinned| stale_consumers(window_state, pinned)).unwrap_or_default(),
        rollback,
        name: window.spec.name.value.clone(),
        status,
        needs_decision: window_state.needs_decision(),
        states: stacks.into_iter().map(state).collect(),
        steps,
        next: Vec::new(),
        waiting,
        decisions: window_state.decisions.clone(),
        stopped_at,
        notes: window.spec.notes.iter().map(|(label, text)| (label.to_string(), text.clone())).collect(),
        has_applied: window_state.has_applied(),
        findings,
    };
    whole.next =
        next_commands(&window.spec, &window.commands, &whole, window_state, whole.is_rolling_back.then_some(true));
    whole
}

/// The stop of a run that recorded none. Of another runner's apply, the uploaded events are all that there is.
fn unexplained_end(window_state: &WindowState, logs: &EngineLogs) -> Finding {
    let applying = window_state.pinned_steps().find(|step| window_state.phase(&step.id).is_applying());
    let said = applying.and_then(|step| logs.get(&window_state.applies_of(&step.id).last()?.log));
    let Some((step, said)) = applying.zip(said.filter(|said| said.is_copy)) else {
        return error!(Interrupted, "the last run ended without recording why; it was probably killed");
    };
    let done = said.completed.iter().map(|it| {
        let id = it.id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default();
        format!("done: {} {}{id}", it.action, it.address)
    });
    error!(ApplyInterrupted, "the runner that was applying {} is gone: its lease has run out", step.stack)
        .stack(&step.stack)
        .step(&step.id)
        .evidence(said.in_flight.iter().map(|address| format!("in progress, outcome unknown: {address}")))
        .evidence(done)
        .hint("The next run applies nothing. It compares this with the state, and lists what that lacks.")
}

/// What a window that has ended without its change leaves for somebody to clear up.
fn leftovers(window: &Window, window_state: &WindowState) -> Vec<Finding> {
    let unsaved = unsaved_in_rollback(window).map(|file| {
        warning!(Untracked, "{file} holds a state that the backend does not have")
            .hint("Push it with `tforch state restore`, and then delete the file.")
    });
    let untracked = window_state.untracked.iter().map(|object| object.clone().into_warning());
    untracked.chain(unsaved).collect()
}

/// Whether a run is at work, or an apply or a command that has outlived its run.
pub async fn liveness(window: &Window, window_state: &WindowState) -> Liveness {
    let is_alive = |apply: &StartedApply| files::is_locked(window.location.log(&apply.log));
    let mut applying = window_state.pinned_steps().filter(|it| window_state.phase(&it.id).is_applying());
    let is_applying = applying.any(|step| window_state.applies_of(&step.id).last().is_some_and(is_alive));
    let command = window_state.running_command().and_then(|task| window_state.task(&task.id).runs.pop());
    let has_command = command.is_some_and(|run| Detached::adopt(window.location.command_folder(&run.log)).is_running());
    let may_run = window_state.runner.is_some() && matches!(window_state.halt, Halt::None);
    match (is_applying || has_command || may_run) && is_locked(window).await {
        true => Liveness::Run,
        false if is_applying => Liveness::ApplyOnly,
        false if has_command => Liveness::CommandOnly,
        false => Liveness::Idle,
    }
}
