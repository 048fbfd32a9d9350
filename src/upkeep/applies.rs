//! The applies that windows have started from this checkout, as their journals tell.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::files::{self, OwnDir};
use crate::journal::{ApplyOutcome, Journal, Phase};

pub struct OwnApply {
    pub window: String,
    pub step: String,
    pub stack: String,
    pub log: PathBuf,
    pub backup: Option<PathBuf>,
    pub started: Timestamp,
    pub has_finished: bool,
    /// Its window is open.
    pub is_current: bool,
    /// It has not been accounted for, and nobody has decided what becomes of it.
    pub is_unsettled: bool,
}

impl OwnApply {
    pub fn is_alive(&self) -> bool {
        files::is_locked(&self.log)
    }
}

/// A journal that cannot be read tells of none.
pub fn own_applies(root: &Path) -> Vec<OwnApply> {
    let mut applies = Vec::new();
    for window in OwnDir::at(root).windows() {
        let histories = [OwnDir::way_back(&window), window]
            .map(|folder| Journal::read(&folder).map(|it| it.history().clone()).unwrap_or_default());
        for history in &histories {
            let Some(binding) = &history.binding else { continue };
            for bound in &binding.steps {
                let (step, is_current) = (history.step(&bound.id), !histories[1].is_closed());
                let is_open =
                    matches!(step.phase, Phase::Applying { .. } | Phase::Ended { .. }) && history.way_back.is_none();
                applies.extend(step.applies.iter().enumerate().map(|(index, apply)| OwnApply {
                    window: binding.name.clone(),
                    step: bound.id.clone(),
                    stack: bound.stack.clone(),
                    log: root.join(&apply.log),
                    backup: apply.backup.as_ref().map(|backup| root.join(backup)),
                    started: apply.at,
                    has_finished: apply.outcome == Some(ApplyOutcome::Finished),
                    is_current,
                    is_unsettled: is_current && is_open && index + 1 == step.applies.len(),
                }));
            }
        }
    }
    applies.sort_by_key(|apply| apply.started);
    applies
}
