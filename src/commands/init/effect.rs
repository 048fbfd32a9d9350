//! What guesses do to the references: how much more they resolve, and what they conflict with.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::Folders;
use super::survey::by_folder;
use crate::files::relative;
use crate::finding::{Code, Finding, Place};
use crate::graph::{Guard, Reference, Stack, StackGraph};

/// A folder's states share these points, so that listing more environments gains nothing by itself.
const POINTS: usize = 1000;

#[derive(Default)]
pub struct Effect {
    pub gain: usize,
    /// A sentence for each.
    pub conflicts: BTreeSet<String>,
    /// The folders on the two sides of those conflicts.
    pub consumers: Folders,
    pub producers: Folders,
}

/// What one reference in the code comes to, over all the states of a folder.
#[derive(Default)]
struct Standing<'g> {
    points: usize,
    producers: BTreeSet<&'g str>,
    /// The states in which it is switched on, and those in which it has a producer.
    active: BTreeSet<&'g str>,
    resolved: BTreeSet<&'g str>,
}

impl Effect {
    /// `keyed` has the folders whose keys are guessed, and not read from a file.
    pub fn of(before: &StackGraph, after: &StackGraph, keyed: &Folders) -> Self {
        let (mut effect, old, new) = (Self::default(), standings(before), standings(after));
        for (key, now) in &new {
            effect.gain += now.points.saturating_sub(old.get(key).map_or(0, |then| then.points));
        }
        for (key @ (dir, place), then) in old.iter().filter(|(_, then)| !then.producers.is_empty()) {
            let holds = |now: &Standing| {
                now.producers.is_superset(&then.producers)
                    && (now.active.is_subset(&now.resolved) || !then.active.is_subset(&then.resolved))
            };
            if !new.get(key).is_some_and(holds) {
                effect.conflicts.insert(format!("the reference at {place} would lose its producer"));
                effect.consumers.insert(dir.to_string());
                effect.producers.extend(then.producers.iter().map(|dir| dir.to_string()));
            }
        }
        for reference in after.stacks.values().flat_map(|stack| &stack.references) {
            let producers = reference.producers().iter().filter_map(|id| after.stacks.get(id));
            for producer in producers.filter(|it| keyed.contains(&it.dir) && !has_any_output(it, reference)) {
                let (place, dir) = (&reference.place, &producer.dir);
                effect.conflicts.insert(format!("the reference at {place} reads none of the outputs of {dir}"));
                effect.producers.insert(dir.clone());
            }
        }
        for finding in after.findings.iter().filter(|finding| is_new_fault(before, after, finding)) {
            let stack = finding.stack.as_ref().and_then(|id| after.stacks.get(id));
            let dir = stack.map(|stack| stack.dir.as_str()).or(finding.file.as_deref().map(relative::parent));
            effect.conflicts.insert(format!("it would bring {} to {}", finding.code, dir.unwrap_or(".")));
            effect.producers.extend(dir.map(String::from));
        }
        effect
    }

    pub fn of_invalid_settings() -> Self {
        Self { conflicts: ["a name cannot be written in tforch.yaml".into()].into(), ..Self::default() }
    }
}

fn standings(graph: &StackGraph) -> BTreeMap<(&str, &Place), Standing<'_>> {
    let mut standings = BTreeMap::<_, Standing>::new();
    for (dir, stacks) in by_folder(graph) {
        for (stack, reference) in stacks.iter().flat_map(|stack| stack.references.iter().map(move |it| (stack, it))) {
            let standing = standings.entry((dir, &reference.place)).or_default();
            let producers: Vec<_> = reference.producers().iter().filter_map(|id| graph.stacks.get(id)).collect();
            standing.producers.extend(producers.iter().map(|producer| producer.dir.as_str()));
            standing.active.extend((!reference.dormant).then_some(stack.id.as_str()));
            standing.resolved.extend((!producers.is_empty()).then_some(stack.id.as_str()));
            let points = producers.iter().map(|producer| points(stack, reference, producer)).min();
            standing.points += points.unwrap_or(0) * POINTS / stacks.len();
        }
    }
    // Rounding in the division above must not count as a gain or a loss.
    standings.values_mut().for_each(|standing| standing.points = standing.points.div_ceil(POINTS / 10));
    standings
}

/// An edge is worth more if it is certain, and more again if it shows which workspace is read.
fn points(consumer: &Stack, reference: &Reference, producer: &Stack) -> usize {
    let is_exact = reference.location.is_known() && producer.location.is_known();
    let is_in_own_workspace = consumer.env.is_some() && producer.settings.workspace == consumer.env;
    2 + usize::from(is_exact) + usize::from(is_in_own_workspace)
}

fn has_any_output(producer: &Stack, reference: &Reference) -> bool {
    let mut needed = reference.reads.iter().filter(|read| read.guard < Guard::Fallback).peekable();
    needed.peek().is_none() || needed.any(|read| producer.outputs.contains_key(&read.output))
}

fn is_new_fault(before: &StackGraph, after: &StackGraph, finding: &Finding) -> bool {
    match finding.code {
        // Two folders that have the same key in their code share a state whether or not a guess brings that to light.
        Code::DuplicateState => finding.stack.as_ref().is_some_and(|id| {
            let key = |graph: &StackGraph| graph.stacks.get(id).and_then(|stack| stack.location.key.known().cloned());
            key(before).is_none() || key(before) != key(after)
        }),
        Code::MissingFile | Code::IgnoredSetting | Code::ParseError | Code::LimitExceeded | Code::InvalidConfig => {
            !before
                .findings
                .iter()
                .any(|old| (old.code, &old.file, old.line) == (finding.code, &finding.file, finding.line))
        }
        _ => false,
    }
}
