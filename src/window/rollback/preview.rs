//! What a rollback would undo, and what stands in its way, from the journal and the spec alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::undo::{has_undo, taken_tasks};
use crate::finding::{count, join};
use crate::ids::{StackId, StepId};
use crate::journal::{ChangeLine, EngineLogs, PinnedInputs, WindowState};
use crate::spec::{TaskKind, WindowSpec};
use crate::tf::Action;
use crate::window::applied_changes::{AppliedChange, applied_changes};

#[derive(Serialize)]
pub struct RollbackPreview {
    pub possible: bool,
    pub obstacles: Vec<String>,
    /// For each stack that it would apply, what it would undo there.
    pub undoes: BTreeMap<StackId, String>,
    /// The steps whose `undo` it would take.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undo_steps: Vec<StepId>,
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

serde_plain::derive_display_from_serialize!(LastingEffect);

pub fn rollback_preview(
    spec: &WindowSpec,
    state: &WindowState,
    pinned: &PinnedInputs,
    logs: &EngineLogs,
) -> RollbackPreview {
    let changes = applied_changes(state, logs);
    let no_base = (pinned.base.is_none() && state.applies().next().is_some()).then(|| match spec.has_bases {
        true => "no one commit has the code that all its stacks were last applied from; revert the code and apply that"
            .into(),
        false => "the window has no `base`, so there is no code to roll back to".to_owned(),
    });
    let obstacle = |(at, AppliedChange { step, stack, change, .. }): (usize, &AppliedChange)| {
        let (effect, address) = (LastingEffect::of(change)?, &change.address);
        // What is imported after a create that failed was there before the window.
        let is_own = changes[..at].iter().any(|it| {
            (&it.stack, &it.change.address, it.change.action) == (stack, &change.address, Action::Create)
                && (it.completed || effect != LastingEffect::Imported)
        });
        let has_giver = spec.applies().any(|other| other.stack() != stack && !other.allow.forget.is_empty());
        if effect == LastingEffect::Imported && has_giver && !is_own {
            return Some(format!("{step} adopted {address} from another state, and the old code would destroy it"));
        }
        let lists = spec.steps_of(stack).flat_map(|step| step.allow_back.all());
        let is_listed = lists.into_iter().any(|it| it.matches(&change.address) || *it == change.allow_pattern());

        let destroys = matches!(effect, LastingEffect::Imported | LastingEffect::Moved);
        let consent = if destroys { "to have the rollback DESTROY it" } else { "to accept that" };
        let key = if change.action == Action::Replace { "replace" } else { "destroy" };
        let entry = format!("allow_back: {{{key}: [{}]}}", change.allow_pattern().quoted());
        let remedy = if spec.is_everyday() { String::new() } else { format!("; {consent}, add to the step: {entry}") };
        let obstacle = format!("{step} {effect} {address}{remedy}");
        (!is_own && !is_listed && !change.is_tolerated()).then_some(obstacle)
    };
    let mut obstacles: Vec<_> = no_base.into_iter().chain(changes.iter().enumerate().filter_map(obstacle)).collect();
    obstacles.dedup();
    let (undone, lasting): (Vec<_>, Vec<_>) = taken_tasks(state, pinned).into_iter().partition(|it| has_undo(spec, it));
    obstacles.extend(lasting.iter().filter(|task| task.kind == TaskKind::Run).map(|task| {
        format!("{} ran a command, and has no `undo`; add to the step `undo: COMMAND`, or `undo: \"true\"` if nothing has to be undone", task.id)
    }));
    let undo_steps = undone.into_iter().map(|task| task.id.clone()).collect();
    let undoing = |stack: &StackId| {
        if pinned.stacks.iter().any(|it| it.id == stack && it.new) {
            return "nothing: it is new since the base, and is left in place".into();
        }
        let untracked = || state.untracked.iter().filter(|it| it.stack.as_ref() == Some(stack));
        let is_untracked =
            |made: &AppliedChange| untracked().any(|it| it.address.as_ref() == Some(&made.change.address));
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
        let kinds = kinds.into_iter().filter(|(_, number, _)| *number > 0);
        let text = join(kinds.map(|(verb, number, noun)| format!("{verb} {}", count(number, noun))));
        if text.is_empty() { "put its outputs back".into() } else { text }
    };
    let applied = pinned.steps.iter().filter(|step| state.has_begun(&step.id));
    let undoes = applied.map(|step| (step.stack.clone(), undoing(&step.stack))).collect();
    RollbackPreview { possible: obstacles.is_empty(), obstacles, undoes, undo_steps }
}
