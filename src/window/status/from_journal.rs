//! A window's status, from its journal and its logs.

use super::model::{DecisionMade, Liveness, StateStatus, Waiting, WindowStatus};
use super::next_commands::next_commands;
use super::stale_consumers::stale_readers;
use super::steps::{Status, StepStatus, step_row};
use super::summary::StateSummary;
use crate::files::{self, relative};
use crate::finding::{Code, Finding, Severity};
use crate::graph::StackGraph;
use crate::journal::{EngineLogs, Halt, PLAN_TEXT, Phase, PinnedStep, WindowState};
use crate::window::handle::Window;
use crate::window::lock::is_locked;
use crate::window::pins::bound_steps;
use crate::window::rollback::rollback_preview;
use crate::window::unsaved::unsaved_in_rollback;

/// It opens no state. `graph` gives the owners of a window that has not opened.
pub fn status_of(
    window: &Window,
    history: &WindowState,
    graph: Option<&StackGraph>,
    liveness: Liveness,
) -> WindowStatus {
    let (is_running, logs) = (liveness != Liveness::Idle, window.location.unfinished_logs(history));
    let (status, stopped_at, findings) = match &history.halt {
        _ if is_running => (Status::Running, None, Vec::new()),
        Halt::Complete => (Status::Complete, None, Vec::new()),
        Halt::RolledBack => (Status::RolledBack, None, leftovers(window, history)),
        Halt::Abandoned => (Status::Abandoned, None, leftovers(window, history)),
        Halt::Paused => (Status::Waiting, None, Vec::new()),
        Halt::Stopped { step, findings, held: true, .. } => (Status::Held, step.clone(), findings.clone()),
        Halt::Stopped { step, findings, .. } if history.has_applied() => {
            (Status::Stopped, step.clone(), findings.clone())
        }
        Halt::Stopped { findings, .. } => (Status::NotStarted, None, findings.clone()),
        Halt::None if history.has_applied() => (Status::Stopped, None, vec![unexplained_end(history, &logs)]),
        Halt::None => (Status::NotStarted, None, Vec::new()),
    };
    let binding = history.bound();
    let bound = binding.map_or_else(|| bound_steps(&window.spec), |binding| binding.steps.clone());
    let first_unfinished =
        bound.iter().find(|step| history.phase(&step.id) != Phase::Finished).map(|step| step.id.clone());
    let step = |step: &PinnedStep| {
        let focus = if is_running && binding.is_some() { &first_unfinished } else { &stopped_at };
        let mut standing = step_row(history, &window.spec, step, status, focus.as_ref() == Some(&step.id));
        if status == Status::NotStarted {
            (standing.status, standing.serial_after) = (StepStatus::Pending, None);
        }
        standing
    };
    let steps: Vec<_> = bound.iter().map(step).collect();
    let owners_of =
        |id: &str| graph.and_then(|graph| graph.stacks.get(id)).map(|stack| stack.owners.clone()).unwrap_or_default();
    let stacks: Vec<_> = match binding {
        Some(binding) => binding.stacks.iter().map(|stack| (stack.id.clone(), stack.owners.clone())).collect(),
        None => window.spec.stack_ids().into_iter().map(|id| (id.to_owned(), owners_of(id))).collect(),
    };
    let state = |(stack, owners): (String, Vec<String>)| {
        let recorded = || Some(window.spec.stack(&stack)?.baseline.as_ref()?.serial);
        let baseline_serial =
            if binding.is_some() { history.baseline.get(&stack).map(|mark| mark.serial) } else { recorded() };
        let is_in_doubt = steps.iter().any(|step| {
            step.stack == stack && matches!(history.phase(&step.id), Phase::Applying { .. } | Phase::Ended { .. })
        });
        let expected = history.expected.get(&stack).filter(|_| binding.is_some() && !is_in_doubt);
        let seen = history.seen.get(&stack).filter(|seen| !is_in_doubt || Some(*seen) != history.expected.get(&stack));
        let final_serial = seen.or(expected).map(|mark| mark.serial);
        let delta = baseline_serial.zip(final_serial).map(|(from, to)| to as i64 - from as i64);
        let summary = StateSummary::of(history, &steps, &findings, &stack);
        StateStatus { stack, owners, baseline_serial, final_serial, delta, summary }
    };
    let waiting = history.at_gate().map(|(step, plan)| Waiting {
        step: step.into(),
        approved_by: history.step(step).approved_by(plan),
        approvers: history.step(step).approvers(&plan.digest),
        plan: plan.clone(),
        rehearsal: history.rehearsal.clone().filter(|_| !history.has_applied()),
        is_here: window.location.plan_folder(step).join(PLAN_TEXT).exists(),
        full_plan: relative::of(&window.root, &window.location.plan_folder(step).join(PLAN_TEXT)),
    });
    let waiting_for_owner = bound
        .iter()
        .map(|step| step.id.clone())
        .find(|id| status == Status::Waiting && history.phase(id) == Phase::HandedOver);
    let is_closing = history.has_only_audit_left() && !history.is_closed();
    let unaudited =
        stacks.iter().map(|(id, _)| id.clone()).filter(|id| is_closing && !history.audited.contains(id)).collect();
    let is_forward = history.way_back.is_none() && !window.spec.is_rollback();
    let at_stop = binding.filter(|_| is_forward && matches!(status, Status::Stopped | Status::Held));
    let left_behind = at_stop.or(binding.filter(|_| is_forward && status == Status::Abandoned));
    let back = at_stop.map(|binding| rollback_preview(&window.spec, history, binding, &logs));

    let mut standing = WindowStatus {
        waiting_for_owner,
        unaudited,
        is_errand_done: false,
        liveness,
        going_back: !is_forward,
        stale_readers: left_behind.map(|binding| stale_readers(history, binding)).unwrap_or_default(),
        back,
        name: window.spec.name.value.clone(),
        status,
        needs_decision: history.needs_decision(),
        states: stacks.into_iter().map(state).collect(),
        steps,
        next: Vec::new(),
        waiting,
        decisions: history
            .decisions
            .iter()
            .cloned()
            .map(|(decision, reason, by)| DecisionMade { decision, reason, by })
            .collect(),
        stopped_at,
        notes: window.spec.notes.iter().map(|(label, text)| (label.to_string(), text.clone())).collect(),
        has_applied: history.has_applied(),
        findings,
    };
    standing.next =
        next_commands(&window.spec, &window.commands, &standing, history, standing.going_back.then_some(true));
    standing
}

/// The stop of a run that recorded none. Of another runner's apply, the uploaded events are all that there is.
pub fn unexplained_end(history: &WindowState, logs: &EngineLogs) -> Finding {
    let mut steps = history.pinned_steps();
    let applying = steps.find(|step| matches!(history.phase(&step.id), Phase::Applying { .. }));
    let said = applying.and_then(|step| logs.get(&history.applies_of(&step.id).last()?.log));
    let Some((step, said)) = applying.zip(said.filter(|said| said.is_copy)) else {
        return Finding::error(Code::Interrupted, "the last run ended without recording why; it was probably killed");
    };
    let done = said.completed.iter().map(|it| {
        format!(
            "done: {} {}{}",
            it.action,
            it.address,
            it.id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default()
        )
    });
    Finding::error(
        Code::ApplyInterrupted,
        format!("the runner that was applying {} is gone: its lease has run out", step.stack),
    )
    .stack(&step.stack)
    .step(&step.id)
    .evidence(said.in_flight.iter().map(|address| format!("in progress, outcome unknown: {address}")))
    .evidence(done)
    .hint("The next run applies nothing. It compares this with the state, and lists what that lacks.")
}

/// What a window that has ended without its change leaves for somebody to clear up.
pub fn leftovers(window: &Window, history: &WindowState) -> Vec<Finding> {
    let unsaved = unsaved_in_rollback(window).map(|file| {
        Finding::warning(Code::Orphan, format!("{file} holds a state that the backend does not have"))
            .hint("Push it with `tforch state restore`, and then delete the file.")
    });
    let orphans = history.orphans.iter().map(|orphan| Finding { severity: Severity::Warning, ..orphan.clone() });
    orphans.chain(unsaved).collect()
}

/// Whether a run is at work, or an apply that has outlived its run.
pub async fn liveness(window: &Window, history: &WindowState) -> Liveness {
    let is_applying = |step: &PinnedStep| {
        matches!(history.phase(&step.id), Phase::Applying { .. })
            && history
                .applies_of(&step.id)
                .last()
                .is_some_and(|apply| files::is_locked(&window.location.log(&apply.log)))
    };
    let (is_applying, may_run) =
        (history.pinned_steps().any(is_applying), history.runner.is_some() && matches!(history.halt, Halt::None));
    match (is_applying || may_run) && is_locked(window).await {
        true => Liveness::Run,
        false if is_applying => Liveness::ApplyOnly,
        false => Liveness::Idle,
    }
}
