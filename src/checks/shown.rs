//! Whether a real plan stays within the values that were shown for its approval.

use serde_json::Value as Json;

use super::tolerances::EffectiveChanges;
use crate::journal::{PlannedValues, StateVersion};
use crate::project::Secrets;
use crate::tf::{Change, any_true};

/// Of each argument that changes or is unknown.
pub fn planned_values(effective: &EffectiveChanges, secrets: &Secrets) -> PlannedValues {
    let digest = |value: &Json, is_hidden: bool| {
        let text = value.to_string();
        if is_hidden || secrets.mask(&text) != text { String::new() } else { StateVersion::output_digest(value) }
    };
    let mut values = PlannedValues::new();
    for change in &effective.changes {
        let unknown = change.unknown.as_object().into_iter().flatten().filter(|(_, marks)| any_true(marks));
        let argument = |name: &String| {
            (name.clone(), digest(&change.after[name], change.has_unknown_in(name) || change.has_secret_in(name)))
        };
        let arguments = changed_arguments(change).chain(unknown.map(|(name, _)| name)).map(argument);
        // Instances whose keys are secret share one entry.
        let entry = values.entry(secrets.mask_address(&change.key)).or_default();
        for (name, digest) in arguments {
            entry.entry(name).and_modify(String::clear).or_insert(digest);
        }
    }
    for (name, change) in &effective.outputs {
        let value = digest(&change.after, !change.is_known() || change.sensitive);
        values.insert(format!("output.{name}"), [("value".into(), value)].into());
    }
    values
}

fn changed_arguments(change: &Change) -> impl Iterator<Item = &String> {
    let values = change.after.as_object().into_iter().flatten();
    values.filter(|(name, value)| change.before[name] != **value).map(|(name, _)| name)
}

/// Each argument to which the plan gives a value other than the one that was shown, as `ADDRESS.ARGUMENT`.
pub fn values_not_shown(effective: &EffectiveChanges, shown: &PlannedValues, secrets: &Secrets) -> Vec<String> {
    let mut beyond = Vec::new();
    for (address, arguments) in planned_values(effective, secrets) {
        for (argument, digest) in arguments {
            let then = shown.get(&address).and_then(|it| it.get(&argument));
            if !then.is_some_and(|then| then.is_empty() || *then == digest) {
                beyond.push(format!("{address}.{argument}"));
            }
        }
    }
    beyond
}
