//! Changes that do not make a plan count as non-empty.

use serde_json::Value as Json;

use crate::config::{Guards, Tolerance};
use crate::graph::Stack;
use crate::spec::ApplyStep;
use crate::tf::{Action, Change, Difference, OutputChange, Plan, Reason};

pub struct Tolerances<'a>(Vec<&'a Tolerance>, &'a Guards);

/// The part of a plan that is not tolerated.
pub struct EffectiveChanges<'p> {
    pub changes: Vec<&'p Change>,
    pub outputs: Vec<(&'p String, &'p OutputChange)>,
}

impl<'a> Tolerances<'a> {
    /// The project's tolerances for a stack, and further ones.
    pub fn new(stack: &'a Stack, further: impl Iterator<Item = &'a Tolerance>) -> Self {
        Self(stack.tolerances.iter().chain(further).collect(), &stack.guards)
    }

    /// A step's own tolerances and the project's. What another step of the stack tolerates needs this one's `allow`.
    pub fn of_step(stack: &'a Stack, step: Option<&'a ApplyStep>) -> Self {
        Self::new(stack, step.into_iter().flat_map(|step| &step.tolerate).map(|entry| &entry.value))
    }

    pub fn covers(&self, change: &Change) -> Option<&'a Tolerance> {
        let named = self.0.iter().filter(|it| it.address.as_ref().is_some_and(|it| it.matches(&change.address)));
        let is_edit = matches!(change.action, Action::Update | Action::Replace);
        // Moves and imports are written by hand and happen once, so they are never tolerated.
        let is_tolerable = change.action != Action::Unknown && change.moved_from.is_none() && !change.imports;
        // Attributes explain a replace only if they are what forces it.
        let is_forced_otherwise = change.action == Action::Replace
            && (change.forced_by.is_empty()
                || matches!(change.reason, Some(Reason::ReplaceBecauseTainted | Reason::ReplaceByTriggers)));
        let differences = || if is_edit && !is_forced_otherwise { change.differences() } else { Vec::new() };
        covering(named.copied().collect(), differences).filter(|_| is_tolerable && !self.1.protects(&change.address))
    }

    pub fn covers_output(&self, name: &str, change: &OutputChange) -> Option<&'a Tolerance> {
        let named = self.0.iter().filter(|entry| entry.output.as_ref().is_some_and(|pattern| pattern.matches(name)));
        covering(named.copied().collect(), || change.differences())
    }

    pub fn effective<'p>(&self, plan: &'p Plan) -> EffectiveChanges<'p> {
        EffectiveChanges {
            changes: plan.changes.iter().filter(|change| self.covers(change).is_none()).collect(),
            outputs: plan.rewritten_outputs().filter(|(name, it)| self.covers_output(name, it).is_none()).collect(),
        }
    }

    /// The address and the reason of each tolerated change.
    pub fn tolerated(&self, plan: &Plan) -> Vec<(String, &'a str)> {
        let changes = plan.changes.iter().filter_map(|change| Some((change.address.clone(), self.covers(change)?)));
        let output = |(name, change): (&String, _)| Some((format!("output.{name}"), self.covers_output(name, change)?));
        let all = changes.chain(plan.rewritten_outputs().filter_map(output));
        all.map(|(address, entry)| (address, entry.reason.as_deref().unwrap_or("no reason is given"))).collect()
    }
}

fn covering<'a, 'd>(
    named: Vec<&'a Tolerance>,
    differences: impl FnOnce() -> Vec<Difference<'d>>,
) -> Option<&'a Tolerance> {
    if let Some(whole) = named.iter().find(|entry| entry.attributes.is_empty()) {
        return Some(whole);
    }
    let first = *named.first()?;
    let is_listed = |difference: &Difference| {
        let below = |attribute: &String| difference.path.strip_prefix(attribute.as_str());
        let mut rests = named.iter().flat_map(|entry| &entry.attributes).filter_map(below);
        rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let differences = differences();
    (!differences.is_empty() && differences.iter().all(is_listed)).then_some(first)
}

impl EffectiveChanges<'_> {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.outputs.is_empty()
    }

    /// Leaves out what differs only because the plan was made in a base checkout, whose paths begin with `prefix`.
    /// A resource that stores such a path leaves unknown values in others, and those are left out with it.
    pub fn without_moved_paths(mut self, prefix: &str) -> Self {
        let is_path = |difference: &Difference| {
            difference.after.is_some_and(|after| same_but_for(prefix, difference.before, after))
        };
        let of_outputs = self.outputs.iter().flat_map(|(_, change)| change.differences());
        if self.changes.iter().flat_map(|it| it.differences()).chain(of_outputs).any(|it| is_path(&it)) {
            let explained = |differences: Vec<Difference>| {
                !differences.is_empty()
                    && differences.iter().all(|difference| difference.after.is_none() || is_path(difference))
            };
            self.changes.retain(|change| {
                let is_edit = matches!(change.action, Action::Update | Action::Replace)
                    && change.moved_from.is_none()
                    && !change.imports;
                !(is_edit && change.reason != Some(Reason::ReplaceBecauseTainted) && explained(change.differences()))
            });
            self.outputs.retain(|(_, change)| !explained(change.differences()));
        }
        self
    }
}

fn same_but_for(prefix: &str, before: &Json, after: &Json) -> bool {
    let quoted = Json::from(prefix).to_string();
    after.to_string().replace(&quoted[1..quoted.len() - 1], "") == *before.to_string()
}
