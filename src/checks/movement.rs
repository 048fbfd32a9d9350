//! A state that is not where it was last seen.

use crate::finding::{Finding, error};
use crate::graph::Stack;
use crate::journal::StateVersion;
use crate::spec::Recorded;

/// Compares with the runbook's record, which knows only the serial and the lineage.
pub fn moved_since_baseline(stack: &Stack, recorded: &Recorded, found: &StateVersion) -> Option<Finding> {
    // A record that was written by hand may leave the lineage out.
    let lineage = recorded.lineage.clone().or_else(|| found.lineage.clone());
    let expected = StateVersion { serial: recorded.serial, lineage, ..found.clone() };
    let mut finding = moved(stack, &expected, found)?;
    finding.evidence.truncate(1);
    finding.message.push_str(" since the baseline was taken");
    Some(finding)
}

pub fn moved(stack: &Stack, expected: &StateVersion, found: &StateVersion) -> Option<Finding> {
    let subject = format!("the state of {}", stack.with_owners());
    let finding = match (&expected.lineage, &found.lineage) {
        _ if expected == found => return None,
        (Some(was), now) if now.as_ref() != Some(was) => {
            let fate = if now.is_some() { "was replaced by another one" } else { "has disappeared" };
            error!(LineageChanged, "{subject} {fate}")
                .evidence([format!("lineage {was} was expected at {}, and {} was found", stack.location, now.as_deref().unwrap_or("no state"))])
                .hint("Check that you are in the right account, bucket and workspace. If so, find out who replaced the state.")
        }
        _ => {
            let serials = match expected.serial == found.serial {
                true => format!(
                    "its serial is still {}, but its content differs: it was edited or pushed by force",
                    found.serial
                ),
                false => format!("serial {} was expected, and {} was found", expected.serial, found.serial),
            };
            let harmless = "its resources and outputs are the same: an apply with no changes still raises the serial when a data source has new values";
            error!(ForeignWrite, "someone else wrote to {subject}")
                .evidence([serials].into_iter().chain((expected.content == found.content).then(|| harmless.into())))
                .hint("Ask its owners what was applied, and check that no pipeline is running.")
        }
    };
    Some(finding.stack(&stack.id))
}
