//! The journal's records in words.

use serde::Serialize;

use crate::commands::WindowHistory;
use crate::finding::{count, join};
use crate::ids::{StackId, StepId};
use crate::journal::{ApplyOutcome, CommandOutcome, Event, PinnedStep, Record, StateVersion, WindowState};
use crate::spec::TaskKind;
use crate::ui::plan::tally;
use crate::ui::words::time;

/// A value by its name in the JSON.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|it| it.as_str().map(String::from)).unwrap_or_default()
}

pub fn pinned_steps(history: &WindowHistory) -> impl Iterator<Item = (&WindowState, &PinnedStep)> {
    history
        .journals
        .iter()
        .flat_map(|(window_state, _)| window_state.pinned_steps().map(move |step| (&**window_state, step)))
}

/// The records of the window and of its rollback, each in its own order, and interleaved by the clock.
fn records(history: &WindowHistory) -> Vec<&Record> {
    let (mut merged, mut rollback) = (Vec::new(), history.journals[1].1.iter().peekable());
    for record in &history.journals[0].1 {
        merged.extend(std::iter::from_fn(|| rollback.next_if(|earlier| earlier.at < record.at)).chain([record]));
    }
    merged.into_iter().chain(rollback).collect()
}

pub fn ending(outcome: CommandOutcome) -> String {
    match outcome {
        CommandOutcome::Succeeded => "exited with 0".into(),
        CommandOutcome::Exited(code) => format!("exited with {code}"),
        CommandOutcome::TimedOut => "ran out of time".into(),
        CommandOutcome::Killed(signal) => format!("died of the signal {signal}"),
        CommandOutcome::Interrupted => "was stopped by a signal".into(),
        CommandOutcome::Unknown => "left no exit status".into(),
        CommandOutcome::NeverBegan => "could not be started".into(),
    }
}

pub fn events(history: &WindowHistory) -> Vec<Vec<String>> {
    let kind_of = |id: &StepId| history.journals.iter().find_map(|(state, _)| state.pinned_task(id)).map(|it| it.kind);
    let tell = |event: &Event| {
        Some(match event {
            Event::RunBegan { by, only: None, .. } => format!("{by} began a run"),
            Event::RunBegan { by, only: Some(stack), .. } => format!("{by} began a run in {stack}"),
            Event::BaselineTaken { stack, baseline } => {
                format!("The baseline of {stack} {}", if baseline.errors.is_empty() { "passed" } else { "failed" })
            }
            Event::StepRehearsed { rehearsal } => format!("{}: rehearsed", rehearsal.step.id),
            Event::LeftToOwner { step, .. } => format!("{step}: handed to its owner to apply"),
            Event::Audited { stack } => format!("The final check of {stack} passed"),
            Event::Opened { states, .. } => format!("The baseline of {} passed", count(states.len(), "state")),
            Event::Rehearsed { rehearsal } => format!("{} rehearsed", count(rehearsal.step_count(), "step")),
            Event::Selected { selected } => format!("{} selected", count(selected.steps.len(), "step")),
            Event::Shown { shown } => format!("The rehearsal {} was put up for approval", shown.digest),
            Event::WindowApproved { digest, by, .. } => format!("{by} approved the rehearsal {digest}"),
            Event::Planned { step, plan, .. } => format!("{step}: plan {}, {}", plan.digest, tally(&plan.changes)),
            Event::PlanDropped { step } => format!("{step}: the plan was dropped as stale"),
            Event::Approved { step, by, .. } if kind_of(step) == Some(TaskKind::Manual) => {
                format!("{step}: {by} confirmed it")
            }
            Event::Approved { step, digest, by, .. } => format!("{step}: {by} approved {digest}"),
            Event::ApplyStarted { step, .. } => format!("{step}: the apply started"),
            Event::ApplyEnded { step, outcome } => format!("{step}: the apply ended: {}", word(outcome)),
            Event::StateVerified { step, state } => {
                format!("{step}: serial {} is verified", state.serial)
            }
            Event::WaitBegan { step, .. } => format!("{step}: began to wait"),
            Event::CommandStarted { step, .. } => format!("{step}: the command started"),
            Event::CommandEnded { step, outcome } => format!("{step}: the command {}", ending(*outcome)),
            Event::StepFinished { step } if kind_of(step).is_some() => format!("{step}: done"),
            Event::StepFinished { step } => format!("{step}: every check passed"),
            Event::Paused { step } => format!("Paused at {step}"),
            Event::Stopped { findings, .. } => format!("Stopped: {}", join(findings.iter().map(|it| it.code))),
            Event::Decided { by, skipped: Some(step), .. } => {
                format!("{by} decided to go on, and to take {step} as done")
            }
            Event::Decided { decision, by, .. } => format!("{by} decided: {}", word(decision)),
            Event::Closed { .. } => "The final check passed".into(),
            Event::RolledBack => "Rolled back".into(),
            Event::ApplySpawned { .. } | Event::FilesRewritten { .. } | Event::Joined { .. } => return None,
        })
    };
    records(history).into_iter().filter_map(|record| Some(vec![time(record.at), tell(&record.event)?])).collect()
}

pub fn stops(history: &WindowHistory) -> Vec<Vec<String>> {
    let findings = |record: &Record| match &record.event {
        Event::Stopped { findings, .. } => findings
            .iter()
            .map(|it| vec![time(record.at), it.code.to_string(), it.message.clone(), it.evidence.join("\n")])
            .collect(),
        _ => Vec::new(),
    };
    records(history).into_iter().flat_map(findings).collect()
}

/// Each move of a state that the journal saw, and its cause.
pub fn moves(history: &WindowHistory, stack: &StackId) -> Vec<String> {
    let is_ours = |id: &StepId| pinned_steps(history).any(|(_, step)| step.id == id && step.stack == stack);
    let (mut moves, mut last, mut applying) = (Vec::new(), None::<&StateVersion>, None::<&StepId>);
    for record in records(history) {
        let (version, is_state_verified) = match &record.event {
            Event::Joined { stack: joined, state } if joined.id == stack => (Some(state), false),
            Event::ApplyStarted { step, .. } | Event::LeftToOwner { step, .. } if is_ours(step) => {
                (applying.replace(step).and(None), false)
            }
            Event::ApplyEnded { step, outcome: ApplyOutcome::NeverBegan } if is_ours(step) => {
                (applying.take().and(None), false)
            }
            Event::StateVerified { step, state } if is_ours(step) => (Some(state), true),
            Event::Opened { states, .. } | Event::Closed { states } | Event::Stopped { seen: states, .. } => {
                (states.get(stack), false)
            }
            Event::Decided { accepted: Some((_, states)), .. } => (states.get(stack), false),
            Event::Decided { rollback: Some(rollback), .. } => (rollback.states.get(stack), false),
            _ => continue,
        };
        let Some(version) = version else { continue };
        let cause = match applying.take() {
            Some(step) if is_state_verified => format!("the apply of {step}"),
            Some(step) => format!("an apply of {step} that was not verified"),
            None => "a write from outside the window".into(),
        };
        moves.extend(
            last.replace(version)
                .filter(|before| *before != version)
                .map(|before| format!("{} to {}: {cause}", before.serial, version.serial)),
        );
    }
    moves
}
