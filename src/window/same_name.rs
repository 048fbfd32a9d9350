//! Telling a window's own runbook, which may have been edited or moved, from another that only has the same name.

use std::rc::Rc;

use super::handle::Window;
use super::pins::runbook_differences;
use crate::finding::{Finding, Result, error, join};
use crate::journal::{Journal, PinnedInputs, PinnedStep, WindowState};
use crate::spec::load_runbook;

/// The window's state, unless its journal belongs to another runbook.
pub async fn read_state(window: &Window) -> Result<Rc<WindowState>> {
    let state = Journal::read(&window.location).await?.state();
    name_clash(window, &state).map_or(Ok(state), |clash| Err(clash.into()))
}

/// The error for a runbook that is not the open window's own.
pub fn name_clash(window: &Window, window_state: &WindowState) -> Option<Finding> {
    if window.spec.is_rollback() || window.spec.file.is_empty() || window_state.is_closed() {
        return None;
    }
    let held = window_state.held_stacks();
    let evidence = match window_state.pinned() {
        Some(pinned) if is_other_change(window, window_state, pinned) => {
            format!("its steps: {}", join(pinned.order().into_iter().map(|(id, _)| id)))
        }
        None if !held.is_empty()
            && !is_edited_in_place(window, window_state)
            && !held.iter().any(|id| window.spec.stack_ids().contains(id)) =>
        {
            format!("its stacks: {}", join(&held))
        }
        _ => return None,
    };
    let (name, file) = (&window.spec.name, window_state.runbook.as_deref().unwrap_or("the runbook"));
    let finding = error!(WindowReused, "an open window is named {}, and it belongs to another runbook", name.value)
        .evidence(window_state.runbook.iter().map(|file| format!("its runbook: {file}")).chain([evidence]))
        .evidence(window_state.runner.iter().map(|runner| format!("last run by {runner}")));
    let hint = format!(
        "Give this runbook a `name` of its own. To go on with that window or to abandon it, use {file} with its steps in it."
    );
    Some(finding.at(&window.spec.place(name.line)).hint(hint))
}

fn is_other_change(window: &Window, window_state: &WindowState, pinned: &PinnedInputs) -> bool {
    let written = pinned.base.as_ref().map(|(written, _)| written.as_str());
    let has_other_base = !window.spec.has_bases && written != window.spec.base.as_deref().map(String::as_str);
    if !has_other_base && runbook_differences(&window.spec, pinned).is_empty() {
        return false;
    }
    let is_kept = |known: &PinnedStep| window.spec.has_step(&known.stack);
    let is_applied = |known: &&PinnedStep| window_state.has_begun(&known.id);
    match former_path(window, window_state) {
        Some(_) => has_runbook_elsewhere(window, window_state) || has_other_base || !pinned.steps.iter().all(is_kept),
        None if !window_state.has_applied() && is_edited_in_place(window, window_state) => false,
        // Another branch or another checkout may have a different file at the same path.
        None => {
            !(pinned.steps.iter().any(is_kept) || pinned.tasks.iter().any(|task| window.spec.task(&task.id).is_some()))
                || (has_other_base && !pinned.steps.iter().filter(is_applied).all(is_kept))
        }
    }
}

/// Only one checkout has a local journal, so the same path is the same file.
fn is_edited_in_place(window: &Window, window_state: &WindowState) -> bool {
    !window.location.is_shared() && former_path(window, window_state).is_none()
}

pub fn former_path<'h>(window: &Window, window_state: &'h WindowState) -> Option<&'h str> {
    window_state.runbook.as_deref().filter(|path| *path != &*window.spec.file)
}

/// Whether the window's runbook is still where it was, so that this one has not been moved from there.
pub fn has_runbook_elsewhere(window: &Window, window_state: &WindowState) -> bool {
    let path = former_path(window, window_state).and_then(|path| window.root.join(path).canonicalize_utf8().ok());
    let Some(path) = path else { return false };
    // One that is being edited may not load.
    let is_renamed = load_runbook(&window.root, &path).is_ok_and(|it| it.name.value != window.spec.name.value);
    !is_renamed && window.path.canonicalize_utf8().is_ok_and(|own| own != path)
}
