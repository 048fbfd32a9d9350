//! Which open window a selection goes on with, and whether its steps have to be selected afresh.

use crate::finding::{Finding, Result, warning};
use crate::ids::{StackId, WindowName};
use crate::journal::{KnownWindow, StackSelection, WindowState};
use crate::project::{Project, Sources};
use crate::window::has_runner;

/// Somebody else's window may have the same selection and other stacks, since that was made in another checkout.
pub fn window_to_resume<'w>(
    windows: &'w [KnownWindow],
    selection: &StackSelection,
    is_taken: impl Fn(&StackId) -> bool,
) -> Option<&'w KnownWindow> {
    let is_same = |window: &&KnownWindow| {
        let state = window.window_state();
        let has_selection = state.everyday.as_ref().is_some_and(|it| it.selected.selection == *selection);
        has_selection && !state.is_closed() && !has_runner(window) && window.damage().is_none()
    };
    let overlaps = |window: &&KnownWindow| window.window_state().held_stacks().into_iter().any(&is_taken);
    let is_ours = |window: &&KnownWindow| {
        let (state, location) = (window.window_state(), window.location());
        !location.is_shared() || location.folder.join("work").exists() || state.has_only_audit_left()
    };
    let same = || windows.iter().filter(is_same);
    same().find(overlaps).or_else(|| same().find(is_ours))
}

/// An approval stands for as long as the code does, and a step that is under way is always seen to its end.
pub fn keeps_its_steps(state: &WindowState, project: &Project) -> Result<bool> {
    if state.needs_decision() || state.rollback.is_some() || state.has_step_under_way() {
        return Ok(true);
    }
    let is_approved =
        state.everyday.as_ref().is_some_and(|it| it.is_approved_by_people()) || state.awaiting_approval().is_some();
    if !state.has_applied() || !is_approved {
        return Ok(false);
    }
    let sources = Sources::new(project, None)?;
    let is_edited = |pin: &crate::journal::PinnedStack| {
        project.graph.stacks.get(&pin.id).is_some_and(|stack| !sources.differences(stack, &pin.fingerprint).is_empty())
    };
    Ok(!state.pinned.iter().flat_map(|pinned| &pinned.stacks).any(is_edited))
}

/// The same command from a checkout that has not been pulled would drop the change that a window was opened for.
pub fn taken_over(project: &Project, open: &WindowState) -> Option<Finding> {
    let (commit, repo) = (open.pinned()?.head.as_ref()?, project.repo.as_ref()?);
    let finding = warning!(
        OlderCommit,
        "the window was opened at {}, which HEAD does not have, and now goes on with the code here",
        &commit[..7]
    );
    let finding = finding.evidence(open.runner.iter().map(|runner| format!("last run by {runner}")));
    (repo.merge_base(commit).as_ref() != Some(commit))
        .then(|| finding.hint("If that is somebody else's change, pull first."))
}

/// The names sort by their times, and two runners that start in one second still differ.
pub fn new_name(selection: &StackSelection) -> Result<WindowName> {
    let (verb, now) = (if selection.destroy { "destroy" } else { "apply" }, jiff::Timestamp::now());
    let suffix = getrandom::u32().map_err(std::io::Error::other)? % 0x10000;
    Ok(format!("{verb}-{}-{suffix:04x}", now.strftime("%Y%m%d-%H%M%S")).into())
}
