//! What can still be told of a window whose journal cannot be replayed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value as Json;

use super::state::{Halt, WindowState, replay};
use crate::finding::{Code, Finding};
use crate::ids::StackId;

/// Nobody knows where such a window stands, so it holds every stack that it may have held.
pub struct Damage {
    /// Why the journal cannot be read.
    pub(super) cause: Vec<Finding>,
    /// Absent if no readable record names them.
    pub(super) stacks: Option<BTreeSet<StackId>>,
    pub(super) remedy: String,
}

impl Damage {
    pub fn holds(&self, stack: &StackId) -> bool {
        self.stacks.as_ref().is_none_or(|stacks| stacks.contains(stack))
    }

    pub(super) fn finding(&self, window: &str, stack: &StackId) -> Finding {
        let reach = if self.stacks.is_some() { stack.to_string() } else { format!("any stack, also {stack}") };
        let message = format!("the journal of the window {window} cannot be read, and that window may hold {reach}");
        let place = self.cause.first().map(|cause| (cause.file.clone(), cause.line)).unwrap_or_default();
        let finding = Finding { file: place.0, line: place.1, ..Finding::error(Code::InvalidJournal, message) };
        finding.stack(stack).evidence(self.cause.iter().map(|cause| cause.message.clone())).hint(&self.remedy)
    }
}

/// The replay up to the damage, and the stacks that the window was pinned to. The records are read loosely, so that
/// those beyond the damage count, and those of a newer tforch. The window is closed if any of them closes it.
pub(super) fn salvage(lines: &[Vec<u8>]) -> (WindowState, Option<BTreeSet<StackId>>) {
    let whole = replay(lines).err().map_or(lines.len(), |(line, _)| line - 1);
    let mut state = replay(&lines[..whole]).unwrap_or_default();
    let records: Vec<Json> = lines.iter().map(|line| serde_json::from_slice(line).unwrap_or_default()).collect();
    let later = &records[whole..];
    let ending = later.iter().find_map(|record| match (record["event"].as_str()?, record["decision"].as_str()) {
        ("closed", _) => Some(Halt::Complete),
        ("rolled-back", _) => Some(Halt::RolledBack),
        ("decided", Some("abandon")) => Some(Halt::Abandoned),
        _ => None,
    });
    if let Some(ending) = ending {
        let findings = later.iter().flat_map(|record| items(&record["findings"]));
        state.untracked.extend(findings.flat_map(Finding::deserialize).filter(|it| it.code == Code::Untracked));
        state.untracked.retain(|_| !matches!(ending, Halt::Complete));
        state.halt = ending;
    }
    let pins = records.iter().flat_map(|record| [&record["binding"], &record["accepted"][0]]);
    let pinned: Vec<_> = pins.flat_map(|it| items(&it["stacks"])).filter_map(|it| it["id"].as_str()).collect();
    (state, (!pinned.is_empty()).then(|| pinned.into_iter().map(StackId::from).collect()))
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOURNAL: &str = include_str!("../../tests/fixtures/v1/own/windows/every-key/journal.jsonl");

    fn salvaged(text: &str) -> (bool, Option<Vec<crate::ids::StackId>>) {
        let (state, stacks) = salvage(&text.lines().map(Vec::from).collect::<Vec<_>>());
        (state.is_closed(), stacks.map(Vec::from_iter))
    }

    #[test]
    fn any_readable_binding_tells_the_stacks() {
        let pinned = super::replay(&JOURNAL.lines().map(Vec::from).collect::<Vec<_>>()).unwrap();
        let mut held: Vec<_> = pinned.held_stacks().into_iter().cloned().collect();
        held.sort();
        let newer = JOURNAL.replace("{\"version\":1,", "{\"version\":9,");
        for damaged in [format!("{JOURNAL}junk"), format!("junk\n{JOURNAL}"), newer] {
            assert_eq!(salvaged(&damaged), (false, Some(held.clone())));
        }
        assert_eq!(salvaged(&JOURNAL.replace("\"stacks\"", "\"stac")), (false, None));
    }

    #[test]
    fn a_window_that_was_closed_after_the_damage_is_closed() {
        assert!(salvaged(&format!("junk\n{JOURNAL}{}", r#"{"event":"decided","decision":"abandon"}"#)).0);
        assert!(!salvaged(&format!("junk\n{JOURNAL}{}", r#"{"event":"decided","decision":"hold"}"#)).0);
    }
}
