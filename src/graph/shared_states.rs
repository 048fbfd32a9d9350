//! Stacks whose states are at one place.

use std::collections::{BTreeMap, HashSet};

use super::{Stack, StackGraph};
use crate::finding::{Code, Finding, Severity, join, note, warning};
use crate::hcl::{Name, Value};
use crate::ids::StackId;

const MOST_NAMED: usize = 4;
const LIST_THEM: &str =
    "List the workspaces of each in tforch.yaml:\nstacks:\n  - {match: FOLDER, workspaces: [dev, prod]}";

/// Each stack comes with whether it is in the default workspace only because no setting lists others. Such stacks
/// are meant for named workspaces if their `workspace_key_prefix` differs, and there they share nothing.
pub fn shared_states<'a>(stacks: impl Iterator<Item = (&'a Stack, bool)>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for mut group in by_place(stacks) {
        group.sort_by_key(|(stack, _)| &stack.id);
        let mut by_prefix = BTreeMap::<Name, Vec<&Stack>>::new();
        let prefixes = group.iter().map(|(stack, is_unlisted)| workspace_prefix(stack).filter(|_| *is_unlisted));
        let prefixes: Option<Vec<_>> = prefixes.collect();
        for (at, (stack, _)) in group.iter().enumerate() {
            by_prefix.entry(prefixes.as_ref().map_or("".into(), |it| it[at].clone())).or_default().push(stack);
        }
        for sharers in by_prefix.values().filter(|sharers| sharers.len() > 1) {
            findings.extend(sharers.iter().map(|stack| shared_state(stack, sharers)));
        }
        if by_prefix.len() > 1 {
            let (first, number) = (group[0].0, group.len());
            let finding = note!(
                UnlistedWorkspaces,
                "{first} and {} more differ only in `workspace_key_prefix`, so they cannot be applied in the default workspace, where all {number} have the state {}",
                number - 1,
                first.location
            );
            findings.push(finding.at(&first.backend.place).hint(LIST_THEM));
        }
    }
    findings
}

/// The errors for those of a window's stacks that only named workspaces would keep apart.
pub fn shared_default_workspaces(graph: &StackGraph, in_window: &[&StackId]) -> Vec<Finding> {
    if !graph.findings.iter().any(|finding| finding.code == Code::UnlistedWorkspaces) {
        return Vec::new();
    }
    let duplicates = graph.findings.iter().filter(|finding| finding.code == Code::DuplicateState);
    let told: HashSet<_> = duplicates.filter_map(|finding| finding.stack.as_ref()).collect();
    let mut findings = Vec::new();
    for group in by_place(graph.stacks.values().map(|stack| (stack, ()))) {
        let sharers: Vec<_> = group.iter().map(|(stack, ())| *stack).collect();
        let refused = sharers.iter().filter(|stack| in_window.contains(&&stack.id) && !told.contains(&stack.id));
        let error = |stack: &&Stack| Finding { severity: Severity::Error, ..shared_state(stack, &sharers) };
        findings.extend(refused.map(error).map(|finding| finding.hint(LIST_THEM)));
    }
    findings
}

/// The groups of two or more stacks at one known place.
fn by_place<'a, T>(stacks: impl Iterator<Item = (&'a Stack, T)>) -> Vec<Vec<(&'a Stack, T)>> {
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for (stack, more) in stacks.filter(|(stack, _)| stack.location.is_known()) {
        groups.entry(format!("{} {:?}", stack.location, stack.location.service)).or_default().push((stack, more));
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// Nothing, if it is not known.
fn workspace_prefix(stack: &Stack) -> Option<Name> {
    match stack.backend.settings.as_map()?.get("workspace_key_prefix") {
        None | Some(Value::Null) => Some("env:".into()),
        Some(prefix) => Some(prefix.as_text()?.trim_matches('/').into()),
    }
}

fn shared_state(stack: &Stack, sharers: &[&Stack]) -> Finding {
    let others: Vec<_> =
        sharers.iter().map(|other| &other.id).filter(|id| **id != stack.id).take(MOST_NAMED + 1).collect();
    let others = if others.len() > MOST_NAMED { format!("{} other stacks", sharers.len() - 1) } else { join(others) };
    let finding = warning!(DuplicateState, "{stack} shares its state, {}, with {others}", stack.location)
        .stack(&stack.id)
        .cause(format!("their backends lead to {}", stack.location))
        .hint("Applying one would destroy what the other made. Give each stack a key of its own.");
    finding.at(&stack.backend.place)
}
