//! What the choices at a stop would mean, from the journal and the runbook alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Window;
use crate::config::AddressPattern;
use crate::finding::{count, join};
use crate::journal::{ApplyOutcome, ChangeLine, PinnedInputs, WindowState};
use crate::project::MASK;
use crate::tf::{Action, EngineLog};

#[derive(Serialize)]
pub struct RollbackPreview {
    pub possible: bool,
    pub obstacles: Vec<String>,
    /// For each stack that it would apply, what it would undo there.
    pub undoes: BTreeMap<String, String>,
}

/// One change that an apply of the window made, or may have made.
pub struct AppliedChange {
    pub step: String,
    pub stack: String,
    pub change: ChangeLine,
    /// The engine said that it was done.
    pub completed: bool,
}

impl Window {
    pub(super) fn deeds(&self, history: &WindowState) -> Vec<AppliedChange> {
        let mut deeds = Vec::new();
        for bound in history.binding.iter().flat_map(|binding| &binding.steps) {
            for apply in history.step(&bound.id).applies {
                // With its log gone, an apply that broke off may have done anything in its plan.
                let log = Some(self.shelf.log(&apply.log))
                    .filter(|log| apply.outcome != Some(ApplyOutcome::Finished) && log.is_file());
                // So may one whose runner was lost, and of which there is only a copy.
                let said = log.map(|log| EngineLog::read(&log));
                let begun = said.as_ref().filter(|said| !said.is_copy || said.has_errors()).map(|said| &said.begun);
                let completed = |change: &ChangeLine| {
                    let pattern = AddressPattern::masked(&change.address, MASK);
                    apply.outcome == Some(ApplyOutcome::Finished)
                        || said.iter().flat_map(|said| &said.completed).any(|done| pattern.matches(&done.address))
                };
                let was_begun = |change: &ChangeLine| {
                    let pattern =
                        AddressPattern::masked(change.address.split(" (deposed").next().unwrap_or_default(), MASK);
                    is_bookkeeping(change).is_some()
                        || begun.as_ref().is_none_or(|begun| begun.iter().any(|it| pattern.matches(it)))
                };
                let changes = apply.plan.into_iter().flat_map(|plan| plan.changes).filter(was_begun);
                deeds.extend(changes.map(|change| AppliedChange {
                    step: bound.id.clone(),
                    stack: bound.stack.clone(),
                    completed: completed(&change),
                    change,
                }));
            }
        }
        deeds
    }

    pub(super) fn back_outlook(&self, history: &WindowState, binding: &PinnedInputs) -> RollbackPreview {
        let deeds = self.deeds(history);
        let no_base =
            binding.base.is_none().then(|| "the window has no `base`, so there is no code to go back to".to_owned());
        let obstacle = |(at, AppliedChange { step, stack, change, .. }): (usize, &AppliedChange)| {
            let verb = is_bookkeeping(change).or(match change.action {
                Action::Replace => Some("replaced"),
                Action::Destroy => Some("destroyed"),
                _ => None,
            })?;
            // What is imported after a create that failed was there before the window.
            let is_own = deeds[..at].iter().any(|it| {
                (&it.stack, &it.change.address, it.change.action) == (stack, &change.address, Action::Create)
                    && (it.completed || verb != "imported")
            });
            let has_giver =
                self.runbook.steps.iter().any(|other| other.stack() != stack && !other.allow.forget.is_empty());
            if verb == "imported" && has_giver && !is_own {
                return Some(format!(
                    "{step} adopted {} in a handover, and the old code would destroy it",
                    change.address
                ));
            }
            let lists = self.runbook.steps_of(stack).flat_map(|step| step.allow_back.all());
            let is_listed = lists.into_iter().any(|it| it.matches(&change.address) || *it == change.allow_pattern());
            let consent =
                if matches!(verb, "imported" | "moved") { "to have the way back DESTROY it" } else { "to accept that" };
            let key = if change.action == Action::Replace { "replace" } else { "destroy" };
            (!is_own && !is_listed && !change.is_tolerated()).then(|| {
                format!(
                    "{step} {verb} {}; {consent}, add to the step: allow_back: {{{key}: [{}]}}",
                    change.address,
                    change.allow_pattern().quoted()
                )
            })
        };
        let mut obstacles: Vec<_> = no_base.into_iter().chain(deeds.iter().enumerate().filter_map(obstacle)).collect();
        obstacles.dedup();
        let undoing = |stack: &str| {
            if binding.stacks.iter().any(|bound| bound.id == stack && bound.new) {
                return "nothing: it is new since the base, and is left standing".into();
            }
            let is_orphan = |deed: &AppliedChange| {
                history
                    .orphans
                    .iter()
                    .any(|it| it.stack.as_deref() == Some(stack) && it.address.as_ref() == Some(&deed.change.address))
            };
            let of = |action: Action| {
                let own = deeds.iter().filter(|it| it.stack == stack && it.change.action == action && !is_orphan(it));
                own.map(|it| &it.change.address).collect::<BTreeSet<_>>().len()
            };
            let kinds = [
                ("destroy", of(Action::Create), "new object"),
                ("revert", of(Action::Update), "update"),
                ("replace", of(Action::Replace), "object"),
                ("create again", of(Action::Destroy), "object"),
            ];
            let parts = kinds
                .into_iter()
                .filter(|(_, number, _)| *number > 0)
                .map(|(verb, number, noun)| format!("{verb} {}", count(number, noun)));
            Some(join(parts)).filter(|parts| !parts.is_empty()).unwrap_or("put its outputs back".into())
        };
        let applied = binding.steps.iter().filter(|step| !history.step(&step.id).applies.is_empty());
        RollbackPreview {
            possible: obstacles.is_empty(),
            obstacles,
            undoes: applied.map(|step| (step.stack.clone(), undoing(&step.stack))).collect(),
        }
    }
}

/// A change to the state alone, which the earlier code would answer by destroying or duplicating the object.
fn is_bookkeeping(change: &ChangeLine) -> Option<&'static str> {
    match change.action {
        _ if change.forgets() => Some("forgot"),
        _ if change.is_move() => Some("moved"),
        _ if change.is_import() => Some("imported"),
        _ => None,
    }
}
