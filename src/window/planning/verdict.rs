//! Does this change need a window at all?

use serde::Serialize;

use super::Scope;
use crate::estate::Estate;
use crate::window::order::{Constraint, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Nothing,
    Single,
    Independent,
    Promotion,
    Decomposable,
    Window,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The verdict and its reason. `constraints` are those between the steps.
pub fn judge(estate: &Estate, scope: &Scope, constraints: &[Constraint]) -> (Verdict, String) {
    let folder = |id: &str| &estate.stacks[id].dir;
    let by_rule = |rule: Rule| constraints.iter().filter(move |constraint| constraint.rule == rule);
    // An edited stack's plan is unknown either because it waits for a new output, which can be split off, or for no known reason.
    let is_opaque = |constraint: &&Constraint| {
        scope.is_edited(&constraint.producer)
            && !by_rule(Rule::ReadsAdded).any(|added| added.consumer == constraint.producer)
    };
    let coupling = by_rule(Rule::ReadsChanged).next().or_else(|| by_rule(Rule::MayChange).find(is_opaque));
    let (verdict, reason) = match (&scope.applied()[..], coupling) {
        ([], _) => (Verdict::Nothing, "No stack's code, modules or inputs differ from the base.".into()),
        ([only], _) => (Verdict::Single, format!("Only {only} changes, and no other stack gets a new value from it. An ordinary apply will do.")),
        ([first, rest @ ..], _) if rest.iter().all(|id| folder(id) == folder(first)) => {
            (Verdict::Promotion, format!("The same change goes to each environment of {}. Put them in the order of promotion.", folder(first)))
        }
        _ if constraints.is_empty() => (Verdict::Independent, "These stacks do not read each other, so each can be applied on its own, in any order.".into()),
        (_, Some(coupling)) => (Verdict::Window, format!("{} {}. Between their two applies, it holds a stale value.", coupling.consumer, coupling.reason())),
        (_, None) if !constraints.iter().any(Constraint::is_binding) => {
            (Verdict::Decomposable, "No output that these stacks read from each other changes, so each can be applied on its own.".into())
        }
        (_, None) => (
            Verdict::Decomposable,
            "The edits only add or remove outputs. You can do without a window: add new outputs first, move each reader at its own pace, and remove old outputs last.".into(),
        ),
    };
    (verdict, reason)
}
