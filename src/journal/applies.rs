//! The applies that windows have started, as their journals tell.

use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::store::{JournalStore, KnownWindow};
use crate::files;
use crate::finding::Finding;
use crate::ids::{StackId, StepId, WindowName};

pub struct OwnApply {
    pub window: WindowName,
    pub step: StepId,
    pub stack: StackId,
    pub log: Utf8PathBuf,
    /// From the root.
    pub backup: Option<String>,
    pub started: Timestamp,
    pub has_finished: bool,
    /// Its window is open.
    pub is_current: bool,
    /// It has not been verified, and nobody has decided what becomes of it.
    pub is_unsettled: bool,
    /// It is running in another checkout, whose runner keeps its lease.
    pub is_leased: bool,
}

impl OwnApply {
    pub fn is_alive(&self) -> bool {
        self.is_leased || files::is_locked(&self.log)
    }
}

/// A lock must be releasable while the journal's store is down, so this checkout's copies then stand in. The findings
/// say why a window that holds the stack may be missing or incomplete.
pub async fn visible_windows(store: &JournalStore, stack: &StackId) -> (Vec<KnownWindow>, Vec<Finding>) {
    let (windows, mut gaps) = match store.windows().await {
        Ok(windows) => (windows, Vec::new()),
        Err(failure) => (store.local_windows().await.unwrap_or_default(), failure.0),
    };
    gaps.extend(windows.iter().filter_map(|window| window.unreadable_hold(stack)));
    (windows, gaps)
}

pub fn applies_of(windows: &[KnownWindow]) -> Vec<OwnApply> {
    let mut applies = Vec::new();
    for window in windows {
        let is_current = !window.window_state().is_closed();
        for (location, state) in &window.journals {
            let Some(pinned) = &state.pinned else { continue };
            for pinned_step in &pinned.steps {
                let step = state.step(&pinned_step.id);
                let is_open = step.phase.is_unverified() && state.rollback.is_none();
                let is_leased = window.holding.is_some() && step.phase.is_applying();
                let by_tforch = step.applies.iter().enumerate().filter(|(_, apply)| !apply.is_owners());
                applies.extend(by_tforch.map(|(index, apply)| OwnApply {
                    window: pinned.name.clone(),
                    step: pinned_step.id.clone(),
                    stack: pinned_step.stack.clone(),
                    log: location.log(&apply.log),
                    backup: apply.backup.clone(),
                    started: apply.at,
                    has_finished: apply.has_finished(),
                    is_current,
                    is_unsettled: is_current && is_open && index + 1 == step.applies.len(),
                    is_leased,
                }));
            }
        }
    }
    applies.sort_by_key(|apply| apply.started);
    applies
}
