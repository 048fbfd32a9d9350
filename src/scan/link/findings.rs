//! What linking has to report, and the settings that would settle an open reference.

use std::collections::BTreeSet;

use super::resolution::EXTERNAL;
use crate::finding::{Code, Finding, join, note};
use crate::graph::{Edge, Reference, Stack};
use crate::hcl::{Reason, Unknown};
use crate::yaml::quote;

const MOST_NAMED: usize = 4;

pub fn external(stack: &Stack, reference: &Reference) -> Finding {
    let finding = note!(ExternalState, "{stack} reads {}, which no stack here writes", reference.location);
    finding.stack(&stack.id).at(&reference.place).cause(format!("no stack here writes {}", reference.location))
}

pub fn escape(edge: &Edge) -> Option<Finding> {
    let place = edge.escape.as_ref()?;
    let message =
        format!("{} passes on all the outputs of {} at once, so any of them may be read", edge.consumer, edge.producer);
    Some(Finding::note(Code::UnresolvedRead, message).stack(&edge.consumer).at(place))
}

pub fn unresolved(stack: &Stack, reference: &Reference, fitting: &[&Stack]) -> Finding {
    let gaps = || reference.location.gaps().chain(fitting.iter().take(1).flat_map(|stack| stack.location.gaps()));
    let reasons: BTreeSet<_> = gaps()
        .map(|gap| gap.place.as_ref().map_or(gap.reason.to_string(), |place| format!("{place}: {}", gap.reason)))
        .collect();
    let candidates = match fitting.len() {
        0 => None,
        1..=MOST_NAMED => Some(format!("it could be {}", join(fitting.iter().map(|stack| &stack.id)))),
        many => Some(format!("it could be any of {many} stacks")),
    };
    let message = format!("cannot tell which state {stack} reads as \"{}\" ({})", reference.name, reference.location);
    let finding = Finding::warning(Code::UnresolvedReference, message).stack(&stack.id).at(&reference.place);
    let finding = finding.evidence(reasons.into_iter().chain(candidates)).cause(cause(reference, fitting));
    finding.hint(remedy(stack, reference, fitting))
}

/// What has to be settled first. No value of a variable helps while a stack with no known key could write any state.
fn cause(reference: &Reference, fitting: &[&Stack]) -> String {
    let could_write_any = !fitting.is_empty()
        && fitting.iter().all(|stack| !stack.location.key.is_telling() || stack.backend.leaves_key_open());
    match reference.location.gaps().next() {
        Some(gap) if !could_write_any => gap.reason.to_string(),
        _ if fitting.iter().any(|stack| !stack.location.is_known() || stack.backend.leaves_key_open()) => {
            "backends get their settings from outside the code".into()
        }
        _ => "several stacks fit".into(),
    }
}

/// The lines of `tforch.yaml` that would resolve the reference.
fn remedy(stack: &Stack, reference: &Reference, fitting: &[&Stack]) -> String {
    let consumer = quote(&globset::escape(&stack.id));
    let is_partial = |stack: &&Stack| {
        stack.backend.leaves_key_open()
            || stack.location.gaps().any(|gap| matches!(gap.reason, Reason::UnsetBackendSetting(_)))
    };
    let files = match fitting.iter().any(is_partial) {
        true => {
            "\nOr, if `init` is given -backend-config files, name them for all stacks:\nstacks:\n  - match: \"**\"\n    environments: [NAME]\n    \
                 backend_files: [\"{dir}/FOLDER/{env}.hcl\"]"
        }
        false => "",
    };
    let (producer, choice) = match fitting {
        [only] if only.location.key.is_telling() => {
            (quote(&only.id), format!("if that is the one, or else `{EXTERNAL}`"))
        }
        _ => ("STACK".into(), format!("with its producer for STACK, or `{EXTERNAL}` if there is none here")),
    };
    let is_unset = |gap: &Unknown| matches!(gap.reason, Reason::UnsetVariable(_));
    let add = match fitting.iter().any(is_partial) || reference.location.gaps().any(is_unset) {
        true => "Try `tforch init`, or add",
        false => "Add",
    };
    let edge = format!(
        "{add} to tforch.yaml, {choice}:\nedges:\n  - {{consumer: {consumer}, reference: {}, producer: {producer}}}{files}",
        quote(&reference.name)
    );
    let to_set = |gap: &Unknown| match &gap.reason {
        Reason::UnsetVariable(name) if stack.variables.contains_key(name) => Some(format!("{}: VALUE", quote(name))),
        _ => None,
    };
    let unset: BTreeSet<_> = reference.location.gaps().filter_map(to_set).collect();
    match unset.is_empty() {
        true => edge,
        false => format!(
            "{edge}\nOr give the values, which the engine then gets too:\nstacks:\n  - {{match: {consumer}, vars: {{{}}}}}",
            join(unset)
        ),
    }
}
