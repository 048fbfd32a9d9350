//! The merged top level. People's keys keep their text and their order, and the generated ones are renewed in place.

use std::collections::BTreeSet;

use super::report::{COPY_BACK, Report};
use super::stack_lists::merge_list;
use crate::ids::StackId;
use crate::spec::remarks::{self, FOR_REVIEWERS, PLACEHOLDERS, SCHEMA, Site};
use crate::yaml::{Entry, Line, Outline};

/// The keys that are renewed. `engine` is only added where there is none.
pub const GENERATED_KEYS: [&str; 6] = ["name", "base", "bases", "baseline", "steps", "watch"];

pub struct Stacks {
    pub watched: BTreeSet<StackId>,
    /// Those of the steps, and the watched ones.
    pub all: BTreeSet<StackId>,
}

/// Renews everything but `steps`.
pub fn merge_top_level(top: &mut Outline, fresh: &Outline, keeps_name: bool, stacks: &Stacks, report: &mut Report) {
    // The head stays at the top, whatever becomes of the first key.
    let mut head = top.entries.first_mut().map(|first| std::mem::take(&mut first.above)).unwrap_or_default();
    take_remarks(&mut head, report);
    renew_head(&mut head, fresh.entries.first().map_or(&[], |first| &first.above), report);
    if let Some((at, name)) = top.position("name").zip(fresh.get("name")) {
        if !keeps_name {
            top.entries[at].take_value_of(name);
        }
        if let Some(engine) = fresh.get("engine").filter(|_| top.get("engine").is_none()) {
            top.entries.insert(at + 1, engine.clone());
        }
    }
    renew_base(top, fresh, report);
    for (key, next) in [("baseline", "steps"), ("bases", "baseline"), ("base", "baseline"), ("watch", "")] {
        if fresh.get(key).is_some() && top.get(key).is_none() {
            let place = top.position(next).or(top.position("steps").map(|at| at + 1)).unwrap_or(top.entries.len());
            top.entries.insert(place, Entry { key: key.into(), above: vec![Line::default()], ..Entry::default() });
        }
    }
    let nothing = Entry::default();
    for entry in &mut top.entries {
        let fresh = fresh.get(&entry.key).unwrap_or(&nothing);
        match &*entry.key {
            "base" => entry.take_value_of(fresh),
            "bases" | "baseline" => merge_list(entry, &fresh.inner, &stacks.all),
            "watch" => merge_list(entry, &fresh.inner, &stacks.watched),
            _ => {}
        }
        let place = take_remarks(&mut entry.above, report).unwrap_or(entry.above.len());
        let marks = remarks::generated(&fresh.above, Site::AboveKey);
        entry.above.splice(place..place, fresh.above.iter().zip(marks).filter(|it| it.1).map(|it| it.0.clone()));
    }
    take_remarks(&mut top.tail, report);
    top.entries.retain(|entry| entry.key != "watch" || !stacks.watched.is_empty());
    if let Some(first) = top.entries.first_mut() {
        first.above = head.into_iter().chain(std::mem::take(&mut first.above)).skip_while(Line::is_blank).collect();
    }
    renew_placeholders(top, report);
    while top.tail.pop_if(|line| line.is_blank()).is_some() {}
}

fn take_remarks(lines: &mut Vec<Line>, report: &mut Report) -> Option<usize> {
    let marks = remarks::generated(lines, Site::AboveKey);
    report.take_generated(lines, marks, &[])
}

fn renew_head(head: &mut Vec<Line>, fresh: &[Line], report: &mut Report) {
    let mut fresh: Vec<_> = fresh.iter().filter(|line| !line.is_blank()).cloned().collect();
    let marks = remarks::generated(head, Site::Head);
    let place = report.take_generated(head, marks, &fresh);
    // An editor follows only one schema, so a person's choice stands alone.
    let is_schema = |line: &Line| line.text.trim_start_matches(['#', ' ']).starts_with(SCHEMA);
    if head.iter().any(is_schema) {
        fresh.retain(|line| !is_schema(line));
    }
    fresh.extend(place.is_none().then(Line::default));
    head.splice(place.unwrap_or(0)..place.unwrap_or(0), fresh);
}

/// Leaves only the one of `base` and `bases` that is proposed. One that takes the other's place gets its comments.
fn renew_base(top: &mut Outline, fresh: &Outline, report: &mut Report) {
    let is_base = |entry: &Entry| entry.key == "base" || entry.key == "bases";
    let Some(at) = top.entries.iter().position(is_base) else { return };
    let entry = &mut top.entries[at];
    match fresh.entries.iter().find(|entry| is_base(entry)) {
        Some(fresh) if fresh.key == entry.key => {}
        Some(fresh) => {
            let (above, comment) = (std::mem::take(&mut entry.above), std::mem::take(&mut entry.heading_comment));
            let (key, end_comment) = (fresh.key.clone(), comment.clone());
            *entry = Entry { key, above, heading_comment: comment, end_comment, ..Entry::default() };
        }
        None => {
            let message = format!("`{}` is dropped, because this proposal has no base", entry.key);
            match take_remarks(&mut entry.above, report) {
                Some(_) => report.choices.push(message + "."),
                None => report.problem(entry.line, None, message, COPY_BACK),
            }
            top.entries.remove(at);
        }
    }
}

/// No placeholder stays for a key that is set, since enabling it would repeat the key.
fn renew_placeholders(top: &mut Outline, report: &mut Report) {
    let line = |text: &str| Line { text: format!("# {text}"), ..Line::default() };
    let is_set = |text: &&str| text.split_once(':').is_some_and(|(key, _)| top.get(key).is_some());
    let (set, unset): (Vec<_>, Vec<_>) = PLACEHOLDERS.into_iter().partition(is_set);
    // People type their keys between these lines, so they stay where they are.
    let has_heading = top.gaps().any(|gap| gap.iter().any(|it| it.text == line(FOR_REVIEWERS).text));
    let stale: Vec<_> = if has_heading { set } else { PLACEHOLDERS.into() }.into_iter().map(line).collect();
    for gap in top.gaps() {
        report.take_generated(gap, vec![false; gap.len()], &stale);
    }
    if let Some(at) = top.position("baseline").filter(|_| !has_heading && !unset.is_empty()) {
        let above = &mut top.entries[at].above;
        let block = [line(FOR_REVIEWERS)].into_iter().chain(unset.into_iter().map(line));
        let place = if at == 0 { above.iter().rposition(Line::is_blank).unwrap_or(0) } else { 0 };
        above.splice(place..place, [Line::default()].into_iter().chain(block).chain([Line::default()]));
    }
}
