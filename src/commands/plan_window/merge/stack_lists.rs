//! The merged `watch`, `baseline` and `bases`, each of which has an entry for a stack.

use std::collections::{BTreeMap, BTreeSet};

use super::report::Report;
use crate::ids::StackId;
use crate::spec::remarks::{self, Site};
use crate::spec::{StackPath, WindowSpec};
use crate::yaml::{Entry, Outline};

/// For each stack that exists, those that it reads.
pub type Producers = BTreeMap<StackId, BTreeSet<StackId>>;

pub fn stack_of(entry: &Entry) -> StackId {
    StackPath::from(entry.key.clone()).0
}

/// The stacks to watch: the proposed ones, and those that a person added.
pub fn watched(
    written: Option<&Entry>,
    proposed: &[StackId],
    applied: &BTreeSet<&StackId>,
    old: &WindowSpec,
    producers: &Producers,
    report: &mut Report,
) -> BTreeSet<StackId> {
    let entries = written.iter().flat_map(|watch| &watch.inner.entries);
    // One that is out of scope and was not watched has been taken out, perhaps because its state cannot be read.
    let is_wanted = |stack: &&StackId| !applied.contains(stack) && !old.is_out_of_scope(stack);
    let mut watched: BTreeSet<_> = proposed.iter().filter(is_wanted).cloned().collect();
    let has_remark = written.is_some_and(|watch| remarks::generated(&watch.above, Site::AboveKey).contains(&true));
    for entry in entries {
        let stack = stack_of(entry);
        let reads_dropped_step =
            |read: &BTreeSet<StackId>| read.iter().any(|it| old.has_step(it) && !applied.contains(it));
        // A generated entry came with a baseline, and is stale once the step that its stack reads is gone.
        let is_stale = has_remark
            && old.stack(&stack).is_some_and(|it| it.baseline.is_some())
            && !report.has_comment(entry.above.iter().map(|line| line.number).chain(entry.line..=entry.last_line))
            && !proposed.contains(&stack)
            && producers.get(&stack).is_none_or(reads_dropped_step);
        if applied.contains(&stack) {
            report.choices.push(format!("{stack} is no longer watched, because it is a step now."));
        } else if is_stale {
            report.choices.push(format!("{stack} is no longer watched, because it reads no step."));
        } else {
            watched.insert(stack);
        }
    }
    watched
}

/// Gives `list` the fresh entries, each with the comments that it had. Entries that `fresh` lacks stay as they are.
/// Of both, only those of `stacks` are taken.
pub fn merge_list(list: &mut Entry, fresh: &Outline, stacks: &BTreeSet<StackId>) {
    let entries = &mut list.inner.entries;
    for fresh in &fresh.entries {
        let stack = stack_of(fresh);
        match entries.iter_mut().find(|entry| stack_of(entry) == stack) {
            Some(entry) => entry.take_value_of(fresh),
            None => entries.insert(entries.iter().take_while(|entry| stack_of(entry) < stack).count(), fresh.clone()),
        }
    }
    entries.retain(|entry| stacks.contains(&stack_of(entry)));
    let heading = format!("{}:{}", list.key, if entries.is_empty() { " {}" } else { "" });
    list.anchor = None;
    list.rewrite(&heading);
}
