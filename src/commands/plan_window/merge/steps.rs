//! The merged `steps`: which stay, and the text of each.

use std::collections::BTreeSet;

use super::order::{Order, Origin};
use super::report::{COPY_BACK, Report};
use crate::commands::plan_window::proposal::{Proposal, ProposedStep};
use crate::finding::join;
use crate::spec::remarks::{self, Site};
use crate::spec::{ApplyStep, WindowSpec};
use crate::yaml::{Entry, Line, Outline, quote};

/// Rewrites `steps`, which has an entry for each step of `old`, and says where each now comes from.
pub fn merge_steps(
    steps: &mut Entry,
    fresh: &Outline,
    old: &WindowSpec,
    proposal: &Proposal,
    pairs: &[Option<usize>],
    report: &mut Report,
) -> Vec<Origin> {
    let mut entries = std::mem::take(&mut steps.inner.entries);
    return_reasons(&mut entries, old, pairs);
    let mut kept = Vec::new();
    for (at, entry) in entries.iter_mut().enumerate() {
        let origin = Origin { old: Some(at), fresh: pairs.iter().position(|pair| *pair == Some(at)) };
        match (old.steps[at].as_apply(), origin.fresh) {
            (None, _) => drop(take_rehearsal(vec![&mut entry.below], &[], report)),
            (Some(step), Some(proposed)) => {
                renew(entry, &fresh.entries[proposed], step, report);
                kept.push(origin);
            }
            (Some(step), None) if has_reason(entry) && has_rehearsal(entry) => drop_step(entry, step, report),
            (Some(step), None) => {
                report.choices.push(format!("The step {} is not proposed. It stays, as a person added it.", step.id()));
                take_rehearsal(vec![&mut entry.below], &[], report);
                kept.push(origin);
            }
        }
    }
    take_rehearsal(vec![&mut steps.inner.tail], &[], report);
    let mut is_added = |at: &usize| pairs[*at].is_none() && !is_left_out(&proposal.steps[*at], old, report);
    let added: Vec<_> = (0..pairs.len()).filter(&mut is_added).collect();
    let order = Order { old, proposal }.arrange(&kept, &added, report);

    let mut ids: BTreeSet<_> = order.iter().filter_map(|step| Some(old.steps[step.old?].id().to_string())).collect();
    for (at, step) in order.iter().enumerate() {
        let added = |at: usize| with_free_id(fresh.entries[at].clone(), &proposal.steps[at], &mut ids);
        let mut entry = step.old.map(|at| entries[at].clone()).or_else(|| step.fresh.map(added)).unwrap_or_default();
        if at == 0 {
            entry.above = entry.above.into_iter().skip_while(Line::is_blank).collect();
        } else if step.old.is_none_or(|old| old == 0) {
            entry.above.insert(0, Line::default());
        }
        steps.inner.entries.push(entry);
    }
    steps.rewrite("steps:");
    order
}

fn has_reason(entry: &Entry) -> bool {
    let marks = remarks::generated(&entry.above, Site::AboveStep);
    entry.above.iter().zip(marks).any(|(line, is_generated)| is_generated && line.text.starts_with("# Why: "))
}

fn has_rehearsal(entry: &Entry) -> bool {
    entry.inner.clone().gaps().any(|gap| remarks::generated(gap, Site::InStep).contains(&true))
}

/// A step that is typed in just above a generated one's dash comes between that and its comments.
fn return_reasons(entries: &mut [Entry], old: &WindowSpec, pairs: &[Option<usize>]) {
    let is_proposed = |at: usize| pairs.contains(&Some(at));
    // Of two stack steps under one reason either may be the person's, and taking it for generated would drop it.
    let is_typed =
        |holder: usize, at: usize| old.steps[holder].as_task().is_some() || (is_proposed(at) && !is_proposed(holder));
    let mut holder = None;
    for at in 0..entries.len() {
        let is_generated = old.steps[at].as_apply().is_some() && has_rehearsal(&entries[at]);
        let has_own = entries[at].above.iter().any(|line| line.text.starts_with("# Why: "));
        if let Some(holder) = holder.filter(|holder| is_generated && !has_own && is_typed(*holder, at)) {
            let holder: &mut Entry = &mut entries[holder];
            let mut marks = remarks::generated(&holder.above, Site::AboveStep).into_iter();
            let taken: Vec<_> = holder.above.extract_if(.., |_| marks.next() == Some(true)).collect();
            entries[at].above.extend(taken);
        }
        holder = if is_generated { None } else { holder.or(has_reason(&entries[at]).then_some(at)) };
    }
}

/// Takes out what was generated from a rehearsal, and gives the gap and the place in it where that began.
fn take_rehearsal(gaps: Vec<&mut Vec<Line>>, fresh: &[Line], report: &mut Report) -> Option<(usize, usize)> {
    let (mut first, mut is_suggesting) = (None, false);
    for (at, gap) in gaps.into_iter().enumerate() {
        let mut marks = remarks::generated(gap, Site::InStep);
        for (line, mark) in gap.iter().zip(&mut marks) {
            is_suggesting |= remarks::opens_suggestion(line);
            *mark |= is_suggesting && remarks::is_suggestion(line);
        }
        // A person's own commented-out `allow` may read like the suggested one.
        let fresh: Vec<_> = fresh.iter().filter(|it| is_suggesting || !remarks::is_suggestion(it)).cloned().collect();
        first = first.or(report.take_generated(gap, marks, &fresh).map(|place| (at, place)));
    }
    first
}

fn renew(entry: &mut Entry, fresh: &Entry, step: &ApplyStep, report: &mut Report) {
    // A formatter may have moved the previous step's last comments out to the dash.
    take_rehearsal(vec![&mut entry.above], &[], report);
    let reasons: Vec<_> = fresh.above.iter().filter(|line| !line.is_blank()).cloned().collect();
    let marks = remarks::generated(&entry.above, Site::AboveStep);
    let place = report.take_generated(&mut entry.above, marks, &reasons).unwrap_or(entry.above.len());
    entry.above.splice(place..place, reasons);

    let keys = &mut entry.inner;
    let after_leading =
        |keys: &Outline| keys.entries.iter().take_while(|it| ["stack", "id", "new"].contains(&&*it.key)).count().max(1);
    match (keys.position("new"), fresh.inner.get("new").filter(|_| !step.destroy)) {
        (Some(at), Some(new)) => keys.entries[at].take_value_of(new),
        (None, Some(new)) => keys.entries.insert(after_leading(keys).min(keys.entries.len()), new.clone()),
        (Some(at), None) => {
            let Entry { above, below, .. } = keys.entries.remove(at);
            let next = keys.entries.get_mut(at).map_or(&mut keys.tail, |next| &mut next.above);
            next.splice(0..0, above.into_iter().chain(below));
        }
        (None, None) => {}
    }
    // The gaps alternate between above a key and below it.
    let usual = (2 * after_leading(keys), 0);
    let found = take_rehearsal(keys.gaps().collect(), &fresh.inner.tail, report);
    let (gap, place) = found.filter(|(gap, _)| *gap > 0).unwrap_or(usual);
    if let Some(gap) = keys.gaps().nth(gap) {
        gap.splice(place..place, fresh.inner.tail.iter().cloned());
    }
    entry.rewrite("-");
}

fn drop_step(entry: &mut Entry, step: &ApplyStep, report: &mut Report) {
    let marks = remarks::generated(&entry.above, Site::AboveStep);
    report.take_generated(&mut entry.above, marks, &[]);
    take_rehearsal(entry.inner.gaps().collect(), &[], report);
    let number = step.id().strip_prefix(step.stack().as_str()).and_then(|rest| rest.strip_prefix('-'));
    let has_generated_id = number.is_some_and(|number| number.parse::<u32>().is_ok());
    let is_generated = |key: &Entry| key.key == "stack" || key.key == "new" || (key.key == "id" && has_generated_id);
    let keys = entry.inner.entries.iter().filter(|key| !is_generated(key));
    let comments = report.take_comments(entry.above.iter().map(|line| line.number).chain(entry.line..=entry.last_line));
    let lost: Vec<_> = keys
        .map(|key| format!("`{}` (line {})", key.key, key.line))
        .chain(comments.iter().map(|line| format!("a comment (line {line})")))
        .collect();
    if lost.is_empty() {
        report.choices.push(format!("The step {} is no longer proposed, and is dropped.", step.id()));
    } else {
        let message = format!("the step {} is no longer proposed, and is dropped with {}", step.id(), join(lost));
        report.problem(entry.line, Some(step.id()), message, COPY_BACK);
    }
}

/// Whether a person has taken this stack out of the steps, and left it for later.
fn is_left_out(step: &ProposedStep, old: &WindowSpec, report: &mut Report) -> bool {
    let entry = old.out_of_scope.iter().find(|entry| entry.stack.0 == step.stack && !old.has_step(&step.stack));
    let Some(entry) = entry else { return false };
    if step.uncommitted || !step.commits.is_empty() {
        let message = format!("{} has edits of its own, but gets no step because `out_of_scope` lists it", step.stack);
        report.problem(
            entry.stack.line,
            Some(&step.id),
            message,
            "To apply them, remove that entry and run this again.",
        );
    } else {
        report.choices.push(format!("{} gets no step, because `out_of_scope` lists it.", step.stack));
    }
    true
}

/// A person may have given another step the id that this one would get.
fn with_free_id(mut entry: Entry, step: &ProposedStep, ids: &mut BTreeSet<String>) -> Entry {
    if !ids.insert(step.id.to_string()) {
        let id = (2..).map(|number| format!("{}-{number}", step.stack)).find(|id| ids.insert(id.clone()));
        let text = format!("id: {}", quote(&id.unwrap_or_default()));
        entry.inner.entries.retain(|key| key.key != "id");
        entry.inner.entries.insert(1, Entry { key: "id".into(), text, ..Entry::default() });
        entry.rewrite("-");
    }
    entry
}
