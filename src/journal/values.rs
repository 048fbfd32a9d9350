//! The values that a change has before and after, for whoever approves it.
//!
//! They are masked, and still say much of an estate. So a record has only their paths, unless the settings ask for more,
//! and the values stay in a private file of the checkout that made the plan.

use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::event::Event;
use super::location::JournalLocation;
use super::plan_summary::{ChangeLine, OutputLine, PlanSummary, ValueChange};
use super::rehearsal::{Rehearsal, RehearsedStep};
use crate::files;

/// What has a list of values for each of its changes.
pub trait HasValues {
    fn lists(&mut self) -> Vec<&mut Vec<ValueChange>>;
}

fn lists_of<'a>(
    changes: impl Iterator<Item = &'a mut ChangeLine>,
    outputs: &'a mut [OutputLine],
) -> Vec<&'a mut Vec<ValueChange>> {
    changes.map(|change| &mut change.values).chain(outputs.iter_mut().map(|output| &mut output.values)).collect()
}

impl HasValues for PlanSummary {
    fn lists(&mut self) -> Vec<&mut Vec<ValueChange>> {
        lists_of(self.changes.iter_mut(), &mut self.outputs)
    }
}

impl HasValues for RehearsedStep {
    fn lists(&mut self) -> Vec<&mut Vec<ValueChange>> {
        lists_of(self.changes.iter_mut().map(|change| &mut change.line), &mut self.outputs)
    }
}

impl HasValues for Rehearsal {
    fn lists(&mut self) -> Vec<&mut Vec<ValueChange>> {
        self.steps.iter_mut().flat_map(HasValues::lists).collect()
    }
}

impl JournalLocation {
    /// It is named after the time of its record, so the values of one plan are never shown for another runner's.
    fn values_file(&self, recorded: Timestamp) -> Utf8PathBuf {
        self.folder.join("values").join(format!("v1-{}.json", recorded.as_nanosecond()))
    }
}

fn strip(subject: &mut impl HasValues) -> Vec<Vec<ValueChange>> {
    let strip = |list: &mut Vec<ValueChange>| {
        let bare = list.iter().map(|change| ValueChange { path: change.path.clone(), values: None }).collect();
        std::mem::replace(list, bare)
    };
    subject.lists().into_iter().map(strip).collect()
}

fn keep_here(subject: &mut impl HasValues, location: &JournalLocation, at: Timestamp) -> std::io::Result<()> {
    let (values, file) = (strip(subject), location.values_file(at));
    if values.iter().flatten().all(|change| change.values.is_none()) {
        return Ok(());
    }
    files::create_private_dir(location.folder.join("values"))?;
    files::write_whole(file, &serde_json::to_vec(&values)?, 0o600)
}

/// Takes the values out of an event that is about to be recorded.
pub(super) fn withhold_values(event: &mut Event, location: &JournalLocation, at: Timestamp) -> std::io::Result<()> {
    match event {
        Event::Planned { plan, .. } => keep_here(plan, location, at),
        Event::Rehearsed { rehearsal } => keep_here(rehearsal, location, at),
        Event::StepRehearsed { rehearsal } => {
            strip(&mut rehearsal.step);
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Puts the values back, if this checkout has them.
pub fn restore_values<T: HasValues>(mut subject: T, location: &JournalLocation, recorded: Timestamp) -> T {
    let kept = std::fs::read(location.values_file(recorded)).ok();
    let kept: Vec<Vec<ValueChange>> = kept.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    subject.lists().into_iter().zip(kept).for_each(|(list, values)| *list = values);
    subject
}
