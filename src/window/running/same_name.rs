//! Telling a window's own runbook, which may have been edited or moved, from another that only has the same name.

use super::Window;
use super::binding::runbook_departures;
use crate::finding::{Code, Finding, Place, join};
use crate::journal::{PinnedInputs, PinnedStep, WindowState};
use crate::spec::RunbookFile;

impl Window {
    /// The error for a runbook that is not the open window's own.
    pub(super) fn name_clash(&self, history: &WindowState) -> Option<Finding> {
        if self.back_to.is_some() || history.is_closed() {
            return None;
        }
        let held = history.held_stacks();
        let evidence = match history.bound() {
            Some(binding) if self.is_other_change(history, binding) => {
                format!("its steps: {}", join(binding.steps.iter().map(|step| &step.id)))
            }
            None if !held.is_empty()
                && !self.is_edited_in_place(history)
                && !held.iter().any(|id| self.runbook.stacks().contains(id)) =>
            {
                format!("its stacks: {}", join(&held))
            }
            _ => return None,
        };
        let finding = Finding::error(
            Code::WindowReused,
            format!("an open window is named {}, and it belongs to another runbook", self.runbook.name.value),
        );
        let file = history.runbook.as_deref().unwrap_or("the runbook");
        Some(
            finding
                .at(&Place::new(&self.runbook.source.name, self.runbook.name.line))
                .evidence(history.runbook.iter().map(|file| format!("its runbook: {file}")).chain([evidence]))
                .evidence(history.runner.iter().map(|runner| format!("last run by {runner}")))
                .hint(format!(
                    "Give this runbook a `name` of its own. To go on with that window or to abandon it, use {file} with its steps in it."
                )),
        )
    }

    fn is_other_change(&self, history: &WindowState, binding: &PinnedInputs) -> bool {
        let has_other_base = binding.base.as_ref().map(|(written, _)| written.as_str()) != self.base();
        if !has_other_base && runbook_departures(&self.runbook, binding).is_empty() {
            return false;
        }
        let is_kept = |bound: &PinnedStep| self.runbook.has_step(&bound.stack);
        let is_applied = |bound: &&PinnedStep| !history.step(&bound.id).applies.is_empty();
        match self.former_path(history) {
            Some(_) => self.has_runbook_elsewhere(history) || has_other_base || !binding.steps.iter().all(is_kept),
            None if !history.has_applied() && self.is_edited_in_place(history) => false,
            // Another branch or another checkout may have a different file at the same path.
            None => {
                !binding.steps.iter().any(is_kept)
                    || (has_other_base && !binding.steps.iter().filter(is_applied).all(is_kept))
            }
        }
    }

    /// Only one checkout has a local journal, so the same path is the same file.
    fn is_edited_in_place(&self, history: &WindowState) -> bool {
        !self.shelf.is_shared() && self.former_path(history).is_none()
    }

    fn former_path<'h>(&self, history: &'h WindowState) -> Option<&'h str> {
        history.runbook.as_deref().filter(|path| *path != &*self.runbook.source.name)
    }

    /// Whether the window's runbook is still where it was, so that this one has not been moved from there.
    pub(super) fn has_runbook_elsewhere(&self, history: &WindowState) -> bool {
        let Some(path) = self.former_path(history).and_then(|path| self.root.join(path).canonicalize().ok()) else {
            return false;
        };
        // One that is being edited may not load.
        let is_renamed = RunbookFile::load(&self.root, &path).is_ok_and(|it| it.name.value != self.runbook.name.value);
        !is_renamed && self.runbook.path.canonicalize().is_ok_and(|own| own != path)
    }
}
