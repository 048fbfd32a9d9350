//! Whether an open window holds a stack, so that a pipeline should not apply it now.

use crate::finding::{Finding, Result, error, note};
use crate::graph::Stack;
use crate::journal::{JournalStore, KnownWindow, Phase};
use crate::project::Project;

/// An error for each window that holds the stack, and a note for one that waits for the stack's owner to apply it.
pub async fn freezes(project: &Project, stack: &Stack) -> Result<Vec<Finding>> {
    let windows = JournalStore::of(project).windows().await?;
    let holding = windows.iter().filter_map(|window| freeze(window, stack));
    Ok(holding.map(|finding| finding.stack(&stack.id)).chain(project.warning_of_local_journal()).collect())
}

fn freeze(window: &KnownWindow, stack: &Stack) -> Option<Finding> {
    let state = window.window_state();
    if let Some(unreadable) = window.unreadable_hold(&stack.id) {
        return Some(unreadable);
    }
    let lease = window.holding.as_ref().filter(|_| !state.is_closed());
    let lease = lease.filter(|it| it.applied.contains(&stack.id) || it.watched.contains(&stack.id));
    let (name, owner) = match (state.held_stacks().contains(&&stack.id), state.pinned()) {
        (true, Some(pinned)) => (&pinned.name, pinned.notes.get("owner").or(state.runner.as_ref())),
        (true, None) => state.baselines.get(&stack.id).map(|it| (&it.window, it.owner.as_ref()))?,
        (false, _) => lease.map(|lease| (&lease.window, Some(&lease.holder)))?,
    };
    let (_, latest) = window.journals.last()?;
    let mut steps = latest.pinned_steps().filter(|step| step.stack == stack.id);
    if !state.needs_decision() && steps.any(|step| latest.phase(&step.id) == Phase::LeftToOwner) {
        return Some(note!(Frozen, "the window {name} waits for the owners of {stack} to apply it"));
    }
    let owned_by = owner.map(|owner| format!(", owned by {owner}")).unwrap_or_default();
    let finding = error!(Frozen, "{stack} is frozen by the window {name}{owned_by}");
    let finding = finding
        .hint("Do not apply it until that window is complete or abandoned. Its owner can say when that will be.");
    Some(Finding { owners: owner.into_iter().cloned().collect(), ..finding })
}
