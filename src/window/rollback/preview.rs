//! What a rollback would undo, and what stands in its way, from the journal and the spec alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::finding::{count, join};
use crate::ids::StackId;
use crate::journal::{ChangeLine, EngineLogs, PinnedInputs, WindowState};
use crate::spec::WindowSpec;
use crate::tf::Action;
use crate::window::applied_changes::{AppliedChange, applied_changes};

#[derive(Serialize)]
pub struct RollbackPreview {
    pub possible: bool,
    pub obstacles: Vec<String>,
    /// For each stack that it would apply, what it would undo there.
    pub undoes: BTreeMap<StackId, String>,
}

/// What applying the earlier code would not undo. It would answer a change to the state alone by destroying or
/// duplicating the object.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum LastingEffect {
    Forgot,
    Moved,
    Imported,
    Replaced,
    Destroyed,
}

impl LastingEffect {
    fn of(change: &ChangeLine) -> Option<Self> {
        match change.action {
            _ if change.forgets() => Some(Self::Forgot),
            _ if change.is_move() => Some(Self::Moved),
            _ if change.is_import() => Some(Self::Imported),
            Action::Replace => Some(Self::Replaced),
            Action::Destroy => Some(Self::Destroyed),
            _ => None,
        }
    }
}

impl std::fmt::Display for LastingEffect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub fn rollback_preview(
    spec: &WindowSpec,
    window_state: &WindowState,
    pinned: &PinnedInputs,
    logs: &EngineLogs,
) -> RollbackPreview {
    let changes = applied_changes(window_state, logs);
    let no_base =
        pinned.base.is_none().then(|| "the window has no `base`, so there is no code to roll back to".to_owned());
    let obstacle = |(at, AppliedChange { step, stack, change, .. }): (usize, &AppliedChange)| {
        let effect = LastingEffect::of(change)?;
        // What is imported after a create that failed was there before the window.
        let is_own = changes[..at].iter().any(|it| {
            (&it.stack, &it.change.address, it.change.action) == (stack, &change.address, Action::Create)
                && (it.completed || effect != LastingEffect::Imported)
        });
        let has_giver =
            spec.applies().into_iter().any(|other| other.stack() != stack && !other.allow.forget.is_empty());
        if effect == LastingEffect::Imported && has_giver && !is_own {
            return Some(format!(
                "{step} adopted {} from another state, and the old code would destroy it",
                change.address
            ));
        }
        let lists = spec.steps_of(stack).flat_map(|step| step.allow_back.all());
        let is_listed = lists.into_iter().any(|it| it.matches(&change.address) || *it == change.allow_pattern());

        let consent = if matches!(effect, LastingEffect::Imported | LastingEffect::Moved) {
            "to have the rollback DESTROY it"
        } else {
            "to accept that"
        };
        let key = if change.action == Action::Replace { "replace" } else { "destroy" };
        (!is_own && !is_listed && !change.is_tolerated()).then(|| {
            format!(
                "{step} {effect} {}; {consent}, add to the step: allow_back: {{{key}: [{}]}}",
                change.address,
                change.allow_pattern().quoted()
            )
        })
    };
    let mut obstacles: Vec<_> = no_base.into_iter().chain(changes.iter().enumerate().filter_map(obstacle)).collect();
    obstacles.dedup();
    let undoing = |stack: &StackId| {
        if pinned.stacks.iter().any(|stack_pin| stack_pin.id == stack && stack_pin.new) {
            return "nothing: it is new since the base, and is left in place".into();
        }
        let is_untracked = |made: &AppliedChange| {
            window_state
                .untracked
                .iter()
                .any(|it| it.stack.as_deref() == Some(stack) && it.address.as_ref() == Some(&made.change.address))
        };
        let of = |action: Action| {
            let own = changes.iter().filter(|it| it.stack == stack && it.change.action == action && !is_untracked(it));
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
    let applied = pinned.steps.iter().filter(|step| !window_state.applies_of(&step.id).is_empty());
    RollbackPreview {
        possible: obstacles.is_empty(),
        obstacles,
        undoes: applied.map(|step| (step.stack.clone(), undoing(&step.stack))).collect(),
    }
}
