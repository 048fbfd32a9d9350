//! A window's status: what happened, where each state now is, and what to type next.

use std::collections::BTreeSet;

use super::Page;
use super::environments::names;
use super::page::Tone;
use super::rehearsal::total;
use super::words::{aside, or_dash, serial, time_left};
use crate::finding::{Code, count, join};
use crate::ids::StackId;
use crate::journal::Decision;
use crate::window::{RollbackPreview, StaleConsumer, Status, StepRow, StepStatus, Waiting, WindowStatus};

/// More are listed by where they stand, and not one by one.
const MOST_STATES: usize = 10;

pub fn status(page: &mut Page, status: &WindowStatus) {
    let whole = status.waiting.iter().filter(|it| it.whole_window).find_map(|it| it.rehearsal.as_ref());
    if let Some(rehearsal) = whole {
        page.rehearsed_steps(rehearsal);
        status.waiting.iter().for_each(|waiting| _ = page.where_values_are(&waiting.plan));
    } else if let Some(waiting) = &status.waiting {
        let place = if waiting.is_here { &waiting.full_plan } else { "on the runner that made it" };
        if !task(page.gap(), waiting) {
            page.plan(&waiting.plan)
                .verbatim(2, Tone::Plain, &format!("The full plan: {place}"))
                .where_values_are(&waiting.plan);
        }
        if let Some(rehearsal) = &waiting.rehearsal {
            page.later_steps(rehearsal, &waiting.step);
        }
    }
    page.findings(&status.findings);
    if status.steps.iter().any(|step| step.stack.as_deref() != Some(&*step.id)) {
        page.heading("Steps").table(&["Step", "Stack", "Status"], status.steps.iter().map(step_row));
    }
    let heading = if status.status == Status::Complete { "Final check" } else { "Where each state stands" };
    states(page, status, heading);
    consequences(page, &status.stale_consumers, status.rollback.as_ref());
    for made in &status.decisions {
        let decision = match made.decision {
            Decision::Resume => "resume",
            Decision::Rollback => "roll back",
            Decision::Hold => "hold",
            Decision::Abandon => "abandon",
        };
        let skipped = made.skipped.as_ref().map(|step| format!(", with {step} taken as done")).unwrap_or_default();
        page.gap().say(0, &format!("{} decided to {decision}{skipped}: {}", made.by, made.reason));
    }
    if matches!(status.status, Status::Stopped | Status::Held) {
        page.gap();
        for (label, text) in status.notes.iter().filter(|it| matches!(it.0.as_str(), "owner" | "ticket" | "recovery")) {
            page.labelled(0, Tone::Strong, &format!("{label}: "), text);
        }
    }
    page.offer_to_explain(&status.findings).gap();
    whole.into_iter().for_each(|rehearsal| _ = page.outcome(Tone::Strong, "Plan:", &total(rehearsal)));
    let (tone, label) = label(status);
    next(page.outcome(tone, label, &headline(status)), status);
}

/// Shows the command or the instruction that waits, and says whether there is one.
fn task(page: &mut Page, waiting: &Waiting) -> bool {
    match (&waiting.run, &waiting.manual) {
        (Some(command), _) => page.command(command).say(
            2,
            &format!("It runs in {}.", if waiting.plan.folder == "." { "the root" } else { &waiting.plan.folder }),
        ),
        (_, Some(text)) => page.instruction(text),
        _ => return false,
    };
    true
}

fn step_row(step: &StepRow) -> Vec<String> {
    let Some(task) = &step.task else {
        return vec![step.id.to_string(), step.stack.as_deref().unwrap_or_default().into(), step.status.to_string()];
    };
    let within = task.within.as_ref().map(|stack| format!(" in {stack}")).unwrap_or_default();
    let remark = task.until.map(time_left).or(task.skipped.then(|| "skipped".into()));
    vec![step.id.to_string(), format!("({}{within})", task.kind), format!("{}{}", step.status, aside(remark, ""))]
}

fn consequences(page: &mut Page, stale: &[StaleConsumer], rollback: Option<&RollbackPreview>) {
    if !stale.is_empty() {
        page.heading("Stale until they are applied");
    }
    for consumer in stale {
        let holds = if consumer.certain { "holds" } else { "may hold" };
        page.say(
            2,
            &format!("{} {holds} the old {} of {}", consumer.stack, join(&consumer.outputs), consumer.producer),
        );
    }
    if let Some(rollback) = rollback {
        let undoings = rollback.undoes.iter().map(|(stack, undoing)| format!("{stack}: {undoing}"));
        let undoings = undoings.chain(
            rollback
                .undo_steps
                .iter()
                .map(|step| format!("{step}: take its `undo`, at the mirrored place among those")),
        );
        match rollback.possible {
            true => page.heading("Rolling back is possible. It would").say_each(2, undoings),
            false => page.heading("Rolling back is not possible").say_each(2, &rollback.obstacles),
        };
    }
}

fn label(status: &WindowStatus) -> (Tone, &'static str) {
    let is_interrupted = status.findings.iter().all(|finding| finding.code == Code::Interrupted);
    let waits_for_somebody = status.waiting.is_some() || status.waiting_for_owner.is_some();
    match status.status {
        Status::NotStarted if status.findings.is_empty() => (Tone::Strong, "Not started:"),
        Status::NotStarted if is_interrupted => (Tone::Caution, "Interrupted:"),
        Status::NotStarted => (Tone::Danger, "Refused:"),
        Status::Running => (Tone::Strong, "Running:"),
        Status::Waiting if waits_for_somebody => (Tone::Caution, "Waiting:"),
        Status::Waiting => (Tone::Caution, "Paused:"),
        Status::Stopped => (Tone::Danger, "Stopped:"),
        Status::Held => (Tone::Danger, "Held:"),
        Status::Complete => (Tone::Good, "Complete:"),
        Status::RolledBack => (Tone::Caution, "Rolled back:"),
        Status::Abandoned => (Tone::Danger, "Abandoned:"),
    }
}

fn progress(status: &WindowStatus) -> String {
    let rollback: Vec<_> = status.steps.iter().filter(|step| step.is_rollback).collect();
    let (steps, way) = if rollback.is_empty() { (status.steps.iter().collect(), "") } else { (rollback, " back") };
    let done = steps
        .iter()
        .filter(|step| matches!(step.status, StepStatus::Applied | StepStatus::Unchanged | StepStatus::Done))
        .count();
    format!("{done} of {}{way} done", count(steps.len(), "step"))
}

fn headline(status: &WindowStatus) -> String {
    let (window, progress) = (format!("the window {}", status.name), progress(status));
    let applied = status.steps.iter().filter(|step| step.status == StepStatus::Applied).count();
    let at = status.stopped_at.as_ref().map_or(String::new(), |step| format!(" at {step}"));
    let outlook = if status.needs_decision { "It needs a decision." } else { "It goes on when you run it again." };
    match status.status {
        Status::NotStarted if status.findings.is_empty() => format!("{window} has applied nothing."),
        Status::NotStarted => format!("{window} has applied nothing, and no state was touched."),
        Status::Waiting if let Some(waiting) = &status.waiting => match &waiting.approved_by {
            None if waiting.manual.is_some() => {
                format!("the step {} is for a person to do ({progress}).", waiting.step)
            }
            Some(by) if waiting.manual.is_some() => {
                format!("the step {} is confirmed by {by} ({progress}).", waiting.step)
            }
            Some(by) if waiting.run.is_some() => {
                format!("{} is approved by {by}, and not yet run ({progress}).", subject(status, waiting))
            }
            None => format!("{} needs {} ({progress}).", subject(status, waiting), lacking(waiting)),
            Some(by) => format!("{} is approved by {by}, and not yet applied ({progress}).", subject(status, waiting)),
        },
        Status::Waiting if let Some(step) = &status.waiting_for_owner => {
            format!("the owner of {step} is to apply it now ({progress}).")
        }
        Status::Waiting if !status.unaudited.is_empty() => {
            format!("{window} has {progress}, and its final check remains.")
        }
        Status::Waiting | Status::Running => format!("{window} has {progress}."),
        Status::Stopped => format!("{window} is part-way through{at}, with {progress}. {outlook}"),
        Status::Held => format!("{window} is on hold{at}, with {progress}."),
        Status::Complete if status.states.is_empty() => format!("{window} has {progress}."),
        Status::Complete if status.steps.iter().all(|step| step.destroys) => {
            format!("{window} destroyed {}, and every state is verified.", count(applied, "stack"))
        }
        Status::Complete if status.steps.iter().any(|step| step.task.is_some()) => {
            format!("{window} has {progress}, and every state is verified.")
        }
        Status::Complete => format!("{window} applied {}, and every state is verified.", count(applied, "step")),
        Status::RolledBack if status.steps.iter().all(|step| step.status != StepStatus::Applied) => {
            format!("{window} has undone its steps, and applied no stack.")
        }
        Status::RolledBack => format!(
            "{window} has applied its base again. The working tree still has the change: revert it, or a pipeline may apply it."
        ),
        Status::Abandoned => format!("{window} was closed with {progress}."),
    }
}

fn subject(status: &WindowStatus, waiting: &Waiting) -> String {
    match (waiting.whole_window, &waiting.run) {
        (true, _) => format!("the window {}", status.name),
        (_, Some(_)) => format!("the command of {}", waiting.step),
        _ => format!("the plan for {}", waiting.step),
    }
}

fn lacking(waiting: &Waiting) -> String {
    match (waiting.plan.approvals_needed, &waiting.approvers[..]) {
        (0 | 1, _) => "approval".into(),
        (needed, []) => format!("approval by {needed} different people"),
        (needed, names) => {
            format!("approval by {} beside {}", count(needed.saturating_sub(names.len()), "more name"), join(names))
        }
    }
}

fn states(page: &mut Page, status: &WindowStatus, heading: &str) {
    if status.states.is_empty() {
        return;
    }
    if status.states.len() > MOST_STATES && !page.style.is_verbose {
        let mut alike = Vec::<(String, Vec<&StackId>)>::new();
        for state in &status.states {
            let summary = state.summary.to_string();
            match alike.iter_mut().find(|(other, _)| *other == summary) {
                Some((_, stacks)) => stacks.push(&state.stack),
                None => alike.push((summary, vec![&state.stack])),
            }
        }
        page.heading(heading);
        for (summary, stacks) in alike {
            page.labelled(2, Tone::Strong, &format!("{summary} ({}):", stacks.len()), &format!(" {}", names(stacks)));
        }
        page.say(2, "Add -v for each state's owners and serials.");
        return;
    }
    let rows = status.states.iter().map(|it| {
        let serials = match (serial(it.baseline_serial), serial(it.final_serial)) {
            (before, now) if before == now => now,
            (before, _) if it.final_serial.is_none() && status.status == Status::NotStarted => before,
            (before, _) if it.final_serial.is_none() => format!("{before} -> unknown"),
            (before, now) => format!("{before} -> {now}"),
        };
        vec![it.stack.to_string(), or_dash(&it.owners, "\n"), serials, it.summary.to_string().replace("; ", ";\n")]
    });
    page.heading(heading).table(&["Stack", "Owners", "Serial", "Status"], rows);
}

fn next(page: &mut Page, status: &WindowStatus) {
    page.next(status.next.iter().map(|next| (next.purpose.to_string(), &next.command)));
}

pub fn approval(page: &mut Page, status: &WindowStatus) {
    if let Some(waiting) = &status.waiting {
        match waiting.rehearsal.as_ref().filter(|_| waiting.whole_window) {
            Some(rehearsal) => page.rehearsed_steps(rehearsal),
            None if waiting.manual.is_some() || task(page.gap(), waiting) => page,
            None => page.plan(&waiting.plan),
        };
        let plan = subject(status, waiting);
        page.gap();
        match &waiting.approved_by {
            Some(by) if waiting.manual.is_some() => {
                page.outcome(Tone::Good, "Confirmed:", &format!("the step {}, by {by}.", waiting.step))
            }
            Some(by) => page.outcome(Tone::Good, "Approved:", &format!("{plan}, by {by}.")),
            None => page.outcome(Tone::Caution, "Recorded:", &format!("{plan} still needs {}.", lacking(waiting))),
        };
    }
    next(page, status);
}

pub fn audit(page: &mut Page, status: &WindowStatus, only: Option<&str>) {
    let rest = if status.status == Status::Complete { " The window is complete." } else { "" };
    let passed = match only {
        Some(stack) => format!("{stack} is where it should be, and its plan is empty.{rest}"),
        None => "every state is where it should be, and every plan is empty.".into(),
    };
    states(page.findings(&status.findings), status, "Where each state stands");
    page.offer_to_explain(&status.findings).gap();
    let errors = Vec::from_iter(status.findings.iter().filter(|finding| finding.is_error()));
    let stacks = BTreeSet::from_iter(errors.iter().flat_map(|finding| &finding.stack));
    let within = if stacks.is_empty() { String::new() } else { format!(", in {}", names(stacks)) };
    let failed = format!("{}{within}. No state was written.", count(errors.len(), "error"));
    match errors[..] {
        [] => page.outcome(Tone::Good, "Audit passed:", &passed),
        _ => page.outcome(Tone::Danger, "Audit failed:", &failed),
    };
    next(page, status);
}
