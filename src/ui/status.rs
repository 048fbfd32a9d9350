//! A window's status: what happened, where each state now is, and what to type next.

use super::Page;
use super::page::Tone;
use super::table::or_dash;
use crate::finding::{Code, Finding, count, join};
use crate::journal::Decision;
use crate::window::{RollbackPreview, StaleConsumer, Status, StepStatus, Waiting, WindowStatus};

pub fn status(page: &mut Page, standing: &WindowStatus) {
    let (tone, label, rest) = headline(standing);
    page.labelled(0, tone, label, &rest);
    if let Some(waiting) = &standing.waiting {
        let place = if waiting.is_here { &waiting.full_plan } else { "on the runner that made it" };
        page.gap().plan(&waiting.plan).verbatim(2, Tone::Plain, &format!("The full plan: {place}"));
        if let Some(rehearsal) = &waiting.rehearsal {
            page.outlook(rehearsal, &waiting.step);
        }
    }
    page.findings(&standing.findings);
    let repeats_a_stack = standing.steps.iter().any(|step| step.id != step.stack);
    if repeats_a_stack {
        let rows = standing.steps.iter().map(|step| vec![step.id.clone(), step.stack.clone(), step.status.to_string()]);
        page.heading("Steps").table(&["Step", "Stack", "Status"], rows);
    }
    states(
        page,
        standing,
        if standing.status == Status::Complete { "Closing audit" } else { "Where each state stands" },
    );
    consequences(page, &standing.stale_readers, standing.back.as_ref());
    for made in &standing.decisions {
        let decision = match made.decision {
            Decision::Forward => "go forward",
            Decision::Back => "go back",
            Decision::Hold => "hold",
            Decision::Abandon => "abandon",
        };
        page.gap().say(0, &format!("{} decided to {decision}: {}", made.by, made.reason));
    }
    if matches!(standing.status, Status::Stopped | Status::Held) {
        page.gap();
        for (label, text) in
            standing.notes.iter().filter(|(label, _)| matches!(label.as_str(), "owner" | "ticket" | "recovery"))
        {
            page.labelled(0, Tone::Strong, &format!("{label}: "), text);
        }
    }
    next(page, standing);
}

fn consequences(page: &mut Page, stale: &[StaleConsumer], back: Option<&RollbackPreview>) {
    if !stale.is_empty() {
        page.heading("Stale until they are applied");
    }
    for reader in stale {
        let holds = if reader.certain { "holds" } else { "may hold" };
        page.say(2, &format!("{} {holds} the old {} of {}", reader.stack, join(&reader.outputs), reader.producer));
    }
    match back {
        Some(back) if back.possible => {
            let lines = back.undoes.iter().map(|(stack, undoing)| format!("{stack}: {undoing}"));
            lines.fold(page.heading("Going back is possible. It would"), |page, line| page.say(2, &line));
        }
        Some(back) => {
            back.obstacles.iter().fold(page.heading("Going back is not possible"), |page, line| page.say(2, line));
        }
        None => {}
    }
}

fn headline(standing: &WindowStatus) -> (Tone, &'static str, String) {
    let name = &standing.name;
    let applied = standing.steps.iter().filter(|step| step.status == StepStatus::Applied).count();
    let done = applied + standing.steps.iter().filter(|step| step.status == StepStatus::Unchanged).count();
    let back: Vec<_> = standing.steps.iter().filter(|step| step.is_rollback).collect();
    let progress =
        match back.iter().filter(|step| matches!(step.status, StepStatus::Applied | StepStatus::Unchanged)).count() {
            undone if !back.is_empty() => format!("{undone} of {} back done", count(back.len(), "step")),
            _ => format!("{done} of {} done", count(standing.steps.len(), "step")),
        };
    let at = standing.stopped_at.as_ref().map_or(String::new(), |step| format!(" at {step}"));
    match (standing.status, &standing.waiting) {
        (Status::NotStarted, _) if standing.findings.is_empty() => {
            (Tone::Strong, "Not started:", format!(" the window {name} has applied nothing."))
        }
        (Status::NotStarted, _) if standing.findings.iter().all(|finding| finding.code == Code::Interrupted) => (
            Tone::Caution,
            "Interrupted:",
            format!(" the window {name} has applied nothing, and no state was touched."),
        ),
        (Status::NotStarted, _) => {
            (Tone::Danger, "Refused:", format!(" the window {name} has applied nothing, and no state was touched."))
        }
        (Status::Running, _) => (Tone::Strong, "Running:", format!(" the window {name} has {progress}.")),
        (Status::Waiting, Some(waiting)) => match &waiting.approved_by {
            None => (
                Tone::Caution,
                "Waiting:",
                format!(" the plan for {} needs {} ({progress}).", waiting.step, lacking(waiting)),
            ),
            Some(by) => (
                Tone::Caution,
                "Waiting:",
                format!(" the plan for {} is approved by {by}, and not yet applied ({progress}).", waiting.step),
            ),
        },
        (Status::Waiting, None) if let Some(step) = &standing.waiting_for_owner => {
            (Tone::Caution, "Waiting:", format!(" the owner of {step} is to apply it now ({progress})."))
        }
        (Status::Waiting, None) if !standing.unaudited.is_empty() => {
            (Tone::Caution, "Paused:", format!(" the window {name} has {progress}, and its closing audit remains."))
        }
        (Status::Waiting, None) => (Tone::Caution, "Paused:", format!(" the window {name} has {progress}.")),
        (Status::Stopped, _) => {
            let outlook =
                if standing.needs_decision { "It needs a decision." } else { "It goes on when you run it again." };
            (
                Tone::Danger,
                "Stopped:",
                format!(" the window {name} is part-way through{at}, with {progress}. {outlook}"),
            )
        }
        (Status::Held, _) => (Tone::Danger, "Held:", format!(" the window {name} is on hold{at}, with {progress}.")),
        (Status::Complete, _) => (
            Tone::Good,
            "Complete:",
            format!(" the window {name} applied {}, and every state is accounted for.", count(applied, "step")),
        ),
        (Status::RolledBack, _) => (
            Tone::Caution,
            "Rolled back:",
            format!(
                " the window {name} has applied its base again. The working tree still has the change: revert it, or a pipeline may apply it."
            ),
        ),
        (Status::Abandoned, _) => {
            (Tone::Danger, "Abandoned:", format!(" the window {name} was closed with {progress}."))
        }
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

fn states(page: &mut Page, standing: &WindowStatus, heading: &str) {
    let serial = |serial: Option<u64>| serial.map_or("-".into(), |serial| serial.to_string());
    let rows = standing.states.iter().map(|state| {
        let delta = state.delta.map_or("-".into(), |delta| if delta == 0 { "0".into() } else { format!("{delta:+}") });
        vec![
            state.stack.clone(),
            or_dash(&state.owners, "\n"),
            serial(state.baseline_serial),
            serial(state.final_serial),
            delta,
            state.summary.to_string().replace("; ", ";\n"),
        ]
    });
    let latest = if standing.status == Status::Complete { "Final" } else { "Now" };
    page.heading(heading).table(&["Stack", "Owners", "Baseline", latest, "Delta", "Standing"], rows);
}

fn next(page: &mut Page, standing: &WindowStatus) {
    if !standing.next.is_empty() {
        page.heading("Next");
    }
    for alike in standing.next.chunk_by(|a, b| a.purpose == b.purpose) {
        alike.iter().fold(page.say(2, &format!("{}:", alike[0].purpose)), |page, next| {
            page.verbatim(4, Tone::Strong, &next.command)
        });
    }
}

pub fn approval(page: &mut Page, standing: &WindowStatus) {
    if let Some(waiting) = &standing.waiting {
        match &waiting.approved_by {
            Some(by) => page.labelled(0, Tone::Good, "Approved:", &format!(" the plan for {}, by {by}.", waiting.step)),
            None => page.labelled(
                0,
                Tone::Caution,
                "Recorded:",
                &format!(" the plan for {} still needs {}.", waiting.step, lacking(waiting)),
            ),
        };
        page.gap().plan(&waiting.plan);
    }
    next(page, standing);
}

pub fn audit(page: &mut Page, standing: &WindowStatus, only: Option<&str>) {
    match standing.findings.iter().any(Finding::is_error) {
        false if let Some(stack) = only => {
            let rest = if standing.status == Status::Complete { " The window is complete." } else { "" };
            page.labelled(
                0,
                Tone::Good,
                "Audit passed:",
                &format!(" {stack} is where it should be, and its plan is empty.{rest}"),
            )
        }
        false => page.labelled(
            0,
            Tone::Good,
            "Audit passed:",
            " every state is where it should be, and every plan is empty.",
        ),
        true => page.labelled(0, Tone::Danger, "Audit failed:", " nothing was changed by looking."),
    };
    states(page.findings(&standing.findings), standing, "Where each state stands");
    if only.is_some() {
        next(page, standing);
    }
}
