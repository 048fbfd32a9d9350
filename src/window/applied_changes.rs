//! What a window's applies have done, from its journal and their logs.

use crate::config::AddressPattern;
use crate::ids::{StackId, StepId};
use crate::journal::{ChangeLine, EngineLogs, WindowState};
use crate::project::MASK;

/// One change that an apply of the window made, or may have made.
pub struct AppliedChange {
    pub step: StepId,
    pub stack: StackId,
    pub change: ChangeLine,
    /// The engine said that it was done.
    pub completed: bool,
}

pub fn applied_changes(state: &WindowState, logs: &EngineLogs) -> Vec<AppliedChange> {
    let mut applied = Vec::new();
    for pinned in state.pinned_steps() {
        for apply in state.step(&pinned.id).applies {
            // With its log gone, an apply that broke off may have done anything in its plan.

            // So may one whose runner was lost, and of which there is only a copy.
            let said = logs.get(&apply.log);
            let begun = said.as_ref().filter(|said| !said.is_copy || said.has_errors()).map(|said| &said.begun);
            let completed = |change: &ChangeLine| {
                let pattern = AddressPattern::masked(&change.address, MASK);
                apply.has_finished()
                    || said.iter().flat_map(|said| &said.completed).any(|done| pattern.matches(&done.address))
            };
            let was_begun = |change: &ChangeLine| {
                let pattern = AddressPattern::masked(change.instance(), MASK);
                change.forgets()
                    || change.is_move()
                    || change.is_import()
                    || begun.as_ref().is_none_or(|begun| begun.iter().any(|it| pattern.matches(it)))
            };
            let changes = apply.plan.iter().flat_map(|plan| &plan.changes).filter(|it| was_begun(it)).cloned();
            applied.extend(changes.map(|change| AppliedChange {
                step: pinned.id.clone(),
                stack: pinned.stack.clone(),
                completed: completed(&change),
                change,
            }));
        }
    }
    applied
}
