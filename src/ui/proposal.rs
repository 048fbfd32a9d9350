//! What `plan-window` and `baseline` show.

use super::Page;
use super::environments::{fold, label, names};
use super::page::Tone;
use super::plan::{is_dangerous, tally};
use super::words::or_dash;
use crate::commands::{Proposal, ProposedStep, Verdict};
use crate::finding::{Code, Finding, count, forced_by, join};
use crate::ids::StackId;
use crate::journal::RehearsedChange;
use crate::window::Baseline;

const MOST_COMMITS: usize = 10;

pub enum Runbook<'a> {
    /// As it was named, with the command that runs it.
    Written { file: &'a str, run: &'a str },
    /// The command that would write it.
    ToWrite(&'a str),
}

pub fn proposal(page: &mut Page, proposal: &Proposal, saved: Runbook) {
    if proposal.verdict != Verdict::Nothing {
        if page.style.is_verbose {
            in_full(page, proposal)
        } else {
            in_brief(page, proposal)
        }
        baseline(page, &proposal.baseline, proposal.base.as_deref(), proposal.bases.is_some(), &proposal.findings);
    }
    page.findings(&proposal.findings).offer_to_explain(&proposal.findings).gap();
    page.labelled(0, Tone::Strong, &format!("Verdict: {}", proposal.verdict), "").say(2, &proposal.reason);
    if proposal.verdict == Verdict::Nothing {
        return;
    }
    if let Some(point) = &proposal.point_of_no_return {
        page.labelled(2, Tone::Danger, "Point of no return:", &format!(" {point}"));
    }
    let has_errors = proposal.findings.iter().any(Finding::is_error);
    let advice = if has_errors { "Fix the errors above, review it" } else { "Review it" };
    let needs_allowing = proposal.steps.iter().any(|step| dangerous(step).next().is_some());
    let allow = if needs_allowing { ", see that `allow` lists each replace or destroy that is meant" } else { "" };
    let last = match saved {
        Runbook::Written { file, run } => (format!("Wrote {file}. {advice}{allow}, and then run"), run),
        Runbook::ToWrite(command) if has_errors => {
            ("Once the errors above are fixed, to write the runbook".into(), command)
        }
        Runbook::ToWrite(command) => ("To write the runbook".into(), command),
    };
    let checklists = Vec::from_iter(proposal.checklists.iter().map(|it| format!("{it}{}", page.style.flags)));
    let checklists = checklists.iter().map(|it| ("To do it in phases, with a patch for each".into(), &**it));
    page.next(checklists.chain([last]));
}

/// One entry for the environments of a folder that have the same plan.
fn in_brief(page: &mut Page, proposal: &Proposal) {
    page.heading(&count(proposal.steps.len(), "step"));
    let likeness = |(_, step): &(usize, &ProposedStep)| {
        let changes = Vec::from_iter(dangerous(step).map(|it| (it.line.address.clone(), it.line.action, remarks(it))));
        (plan_of(step), step.owners.clone(), changes, (*step.id != *step.stack).then(|| step.id.to_string()))
    };
    for alike in fold((1..).zip(&proposal.steps), |(_, step)| &step.stack, likeness) {
        let (numbers, step) = (join(alike.iter().map(|(number, _)| number)), alike[0].1);
        let name =
            if alike.len() == 1 { step.id.to_string() } else { label(alike.iter().map(|(_, step)| &step.stack)) };
        page.labelled(2, Tone::Strong, &format!("{numbers}. {name}"), &format!(": {}", plan_of(step)));
        dangerous(step).for_each(|change| _ = page.change(4, &change.line, remarks(change)));
    }
    let mut edits = Vec::<(String, Vec<&StackId>)>::new();
    for step in &proposal.steps {
        for edit in carried_edits(step) {
            match edits.iter_mut().find(|(other, _)| *other == edit) {
                Some((_, stacks)) => stacks.push(&step.stack),
                None => edits.push((edit, vec![&step.stack])),
            }
        }
    }
    if !edits.is_empty() {
        page.heading("They carry")
            .say_each(2, edits.into_iter().map(|(edit, stacks)| format!("{edit}, in {}", names(stacks))));
    }
    page.gap();
    let has_unowned = proposal.steps.iter().any(|step| step.owners.is_empty());
    if !proposal.owners_needed.is_empty() {
        let owners = proposal.owners_needed.keys().map(String::as_str);
        let owners = owners.chain(has_unowned.then_some("and somebody for the stacks that CODEOWNERS leaves out"));
        page.outcome(Tone::Strong, "Owners needed:", &join(owners));
    }
    if !proposal.watch.is_empty() {
        page.outcome(Tone::Strong, "Watched, with no step:", &names(&proposal.watch));
    }
    page.say(0, "Add -v for the reason of each step and of their order.");
}

fn in_full(page: &mut Page, proposal: &Proposal) {
    page.heading("Steps");
    for (number, step) in (1..).zip(&proposal.steps) {
        page.labelled(
            2,
            Tone::Strong,
            &format!("{number}. {}", step.id),
            &format!("  {}", or_dash(&step.owners, ", ")),
        );
        page.labelled(5, Tone::Faint, "why:     ", &step.why).labelled(5, Tone::Faint, "plan:    ", &plan_of(step));
        dangerous(step).for_each(|change| _ = page.change(10, &change.line, remarks(change)));
        for line in carried_edits(step) {
            page.labelled(5, Tone::Faint, "carries: ", &line);
        }
    }
    if !proposal.watch.is_empty() {
        page.heading("Watched: they read a step's outputs, but none that changes").say(2, &join(&proposal.watch));
    }
    if !proposal.order.is_empty() {
        page.heading("Order");
    }
    for ordering in &proposal.order {
        let force = if ordering.required { "required" } else { "preferred" };
        page.say(2, &format!("{} before {} ({force})", ordering.first, ordering.then)).say(4, &ordering.reason);
    }
    let unowned: Vec<_> = proposal.steps.iter().filter(|step| step.owners.is_empty()).map(|step| &step.stack).collect();
    let unowned = (!unowned.is_empty()).then(|| vec!["no owner in CODEOWNERS".into(), join(unowned)]);
    let owners = proposal.owners_needed.iter().map(|(owner, stacks)| vec![owner.clone(), join(stacks)]);
    page.heading("Owners needed").table(&["Owner", "For"], owners.chain(unowned));
}

fn plan_of(step: &ProposedStep) -> String {
    let plan = step.changes.as_ref().map(|changes| tally(changes.iter().map(|change| &change.line)));
    plan.map_or(
        "its plan is not known yet".into(),
        |plan| if step.estimated { format!("{plan} (an estimate)") } else { plan },
    )
}

fn dangerous(step: &ProposedStep) -> impl Iterator<Item = &RehearsedChange> {
    step.changes.iter().flatten().filter(|it| is_dangerous(it.line.action))
}

fn remarks(change: &RehearsedChange) -> Vec<String> {
    causes(change).chain(change.line.forgets_old.then(|| "the old one is forgotten".to_owned())).collect()
}

/// Whether a change is only possible, and what forces it.
pub fn causes(change: &RehearsedChange) -> impl Iterator<Item = String> {
    (!change.certain).then(|| "possible".to_owned()).into_iter().chain(forced_by(&change.line.forced_by))
}

/// The commits that ride along with a step.
pub fn carried_edits(step: &ProposedStep) -> Vec<String> {
    let commits = step
        .commits
        .iter()
        .take(MOST_COMMITS)
        .map(|commit| format!("{} {} ({})", commit.id, commit.subject, commit.author));
    let rest = step.commits.get(MOST_COMMITS..).filter(|rest| !rest.is_empty()).map(|rest| {
        let authors: std::collections::BTreeSet<_> = rest.iter().map(|commit| &commit.author).collect();
        format!("... and {} more ({})", rest.len(), join(authors))
    });
    commits.chain(rest).chain(step.uncommitted.then(|| "edits that are not committed".into())).collect()
}

pub fn baseline(page: &mut Page, baseline: &Baseline, base: Option<&str>, has_bases: bool, findings: &[Finding]) {
    if baseline.rows.is_empty() {
        return;
    }
    let is_brief = !page.style.is_verbose;
    let rows = baseline.rows.iter().filter(|(_, row)| !(is_brief && row.clean)).map(|(stack, row)| {
        let clean = match (row.clean, row.new) {
            (true, true) => "yes (new)",
            (true, false) => "yes",
            (false, _) => "NO",
        };
        vec![
            stack.to_string(),
            clean.into(),
            row.lineage.as_ref().map_or("no state".into(), |_| row.serial.to_string()),
        ]
    });
    let is_hash = |base: &&str| base.len() >= 40 && base.chars().all(|c| c.is_ascii_hexdigit());
    let without_base = if has_bases { "the code that each was last applied from" } else { "the working tree" };
    let against = base.map_or(without_base, |base| if is_hash(&base) { &base[..7] } else { base });
    let (rows, clean) = (Vec::from_iter(rows), baseline.rows.values().filter(|row| row.clean).count());
    let stacks = count(baseline.rows.len(), "stack");
    let tally = match findings.iter().any(|finding| finding.code == Code::BaselineUnchecked) {
        true => format!("{} of {stacks} found dirty, but not all could be checked.", baseline.rows.len() - clean),
        false => format!("{clean} of {stacks} clean."),
    };
    page.gap().outcome(Tone::Strong, &format!("Baseline, against {against}:"), &tally);
    // Under a wrong key or in the wrong account, a stack looks new.
    let stateless = Vec::from_iter(baseline.rows.iter().filter(|(_, row)| row.lineage.is_none()).map(|(id, _)| id));
    if is_brief && !stateless.is_empty() {
        page.labelled(2, Tone::Caution, "With no state yet:", &format!(" {}", names(stateless)));
    }
    if !rows.is_empty() {
        page.table(&["Stack", "Clean", "Serial"], rows);
    }
}

pub fn baseline_outcome(page: &mut Page, is_recorded: bool, next_command: &str) {
    let (outcome, purpose) = if is_recorded {
        ("The runbook has the new baseline.", "To run it")
    } else {
        ("The runbook is left as it was.", "Once that is fixed")
    };
    page.gap().say(0, outcome).next([(purpose, next_command)]);
}
