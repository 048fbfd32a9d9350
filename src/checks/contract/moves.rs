//! States that a change moves or abandons, and the consumers that it leaves behind.

use std::collections::BTreeSet;

use crate::files::relative;
use crate::finding::{Code, Finding, error, join, note, shell_word, warning};
use crate::graph::{Reference, Stack, StackMatch, Target};

pub fn moved_states(stack_match: &StackMatch) -> Vec<Finding> {
    let mut findings = Vec::new();
    for then in stack_match.base.stacks.values().filter(|stack| !stack.is_in_another_repository) {
        let now = stack_match.head.stacks.get(&then.id);
        if now.is_some_and(|now| stack_match.head.is_partly_read(now)) || has_broken_folder(stack_match, then) {
            continue;
        }
        findings.extend(now.and_then(|now| backend_change(then, now)));
        if stack_match.heir(then).is_some() {
            continue;
        }
        if now.is_none() && then.backend.place.is_some() {
            let message =
                format!("{} is gone from the code, and nothing will destroy what is in {}", then.id, then.location);
            let hint = "To remove its resources in a window, keep the folder with only its backend and providers, and delete it afterwards.";
            findings.push(Finding::warning(Code::StackRemoved, message).stack(&then.id).hint(hint));
        }
        for consumer in stack_match.head.stacks.values() {
            for reference in consumer.references.iter().filter(|it| is_left_behind(stack_match, consumer, it, then)) {
                findings.extend(stranded(consumer, reference, then, now));
            }
        }
    }
    for consumer in stack_match.head.stacks.values() {
        findings
            .extend(consumer.references.iter().filter_map(|reference| misdirected(stack_match, consumer, reference)));
    }
    findings.dedup();
    findings
}

/// A reference that led to a stack, and that this change points at a state which no stack writes.
fn misdirected(stack_match: &StackMatch, consumer: &Stack, reference: &Reference) -> Option<Finding> {
    let is_in_use = !reference.dormant && (reference.escape.is_some() || !reference.reads.is_empty());
    let earlier = &stack_match.then(consumer).filter(|_| is_in_use && reference.target == Target::Nothing)?.references;
    let [before] = earlier.iter().filter(|old| old.name == reference.name).collect::<Vec<_>>()[..] else { return None };
    let then =
        &stack_match.base.stacks[before.producers().first().filter(|_| before.location != reference.location)?];
    let fact = format!("{} now reads {}, which no stack here writes", consumer.with_owners(), reference.location);
    let finding = match stack_match.head.stacks.get(&then.id).filter(|now| !now.location.may_be(&then.location, &[])) {
        Some(now) => error!(StateMoved, "{fact}, while {} moves to {}", now.id, now.location),
        None => warning!(ExternalState, "{fact}, in place of {}", then.id),
    };
    let hint = "Check the key. If the state is another repository's, list it under `external` in tforch.yaml.";
    Some(finding.stack(&consumer.id).at(&reference.place).hint(hint))
}

/// A stack whose backend block is in a file that cannot be read only seems to be gone.
fn has_broken_folder(stack_match: &StackMatch, then: &Stack) -> bool {
    let mut errors = stack_match.head.findings.iter().take_while(|finding| finding.is_error());
    errors.any(|error| error.file.as_ref().is_some_and(|file| then.code_files.contains(file.as_str())))
}

fn state_in_folder(stack: &Stack) -> Option<String> {
    let path = stack.location.local_path().filter(|path| relative::is_within(path, &stack.dir))?;
    Some(relative::between(&stack.dir, path))
}

fn backend_change(then: &Stack, now: &Stack) -> Option<Finding> {
    let finding = if now.location.may_be(&then.location, &[]) {
        let (old, new) = (then.backend.settings.as_map()?, now.backend.settings.as_map()?);
        let changed: BTreeSet<_> =
            old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
        changed.first()?;
        note!(BackendChanged, "the backend of {} changes in {}", now.id, join(changed))
            .hint("The state stays where it is. Everybody who works on it needs `init -reconfigure`.")
    } else if then.dir != now.dir && state_in_folder(then).is_some_and(|file| Some(file) == state_in_folder(now)) {
        // It has moved with its folder.
        return None;
    } else {
        warning!(BackendChanged, "the state of {} moves from {} to {}", now.id, then.location, now.location)
        .hint("Run `init -migrate-state` there before any plan. Otherwise the state looks empty, and everything is created again.")
    };
    Some(finding.stack(&now.id).at(&now.backend.place))
}

/// Whether a reference at head still names the state that `then` wrote.
fn is_left_behind(stack_match: &StackMatch, consumer: &Stack, reference: &Reference, then: &Stack) -> bool {
    let read_it_before = || {
        let earlier = stack_match.then(consumer).into_iter().flat_map(|consumer| &consumer.references);
        let mut same = earlier.filter(|old| old.name == reference.name && old.location == reference.location);
        same.any(|old| old.producers().contains(&then.id))
    };
    let names_it = reference.location.is_known() && then.location.is_known();
    !matches!(reference.target, Target::Stacks(_))
        && reference.location.may_be(&then.location, &[])
        && (names_it || read_it_before())
}

fn stranded(consumer: &Stack, reference: &Reference, then: &Stack, now: Option<&Stack>) -> Vec<Finding> {
    let who = consumer.with_owners();
    if let Some(now) = now {
        let message =
            format!("{who} still reads {} at {}, but that state moves to {}", now.id, then.location, now.location);
        let hint = format!(
            "It would fail, or go on reading a copy that is never updated. Point it at the new place, or move in phases: tforch checklist {} --move-key KEY",
            shell_word(&now.id)
        );
        return vec![Finding::error(Code::StateMoved, message).stack(&consumer.id).at(&reference.place).hint(hint)];
    }
    let finding = |what: &str, place| {
        let message = format!("{who} still reads {what} of {}, and this change deletes that stack", then.id);
        let hint = "Move the consumer first, and remove the stack afterwards. If the stack has moved to another repository, list its state under `external` in tforch.yaml.";
        Finding::error(Code::MissingOutput, message).stack(&consumer.id).at(place).hint(hint)
    };
    let reads = reference.reads.iter().map(|read| finding(&read.output, &read.place).output(&read.output));
    let all = reads.chain(reference.escape.iter().map(|place| finding("the outputs", place)));
    // One that is listed as external is known to have no stack here.
    all.filter(|_| reference.target != Target::Elsewhere).collect()
}
