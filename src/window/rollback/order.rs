//! The order of the rollback, from what the journal says was done to each output and from who reads it at the base.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Constraint, ExpectedOutputs, Revisions, Rule, order_constraints};
use crate::graph::StackGraph;
use crate::ids::StackId;
use crate::journal::{Decision, PinnedInputs, StateVersion, WindowState};
use crate::tf::Action;

/// What the window's applies have done to one output.
#[derive(Default)]
struct Fate {
    was_there: bool,
    is_there: bool,
    /// The stacks that read it in the window's code.
    consumers: BTreeSet<StackId>,
}

pub fn rollback_constraints(base: &StackGraph, window_state: &WindowState, pinned: &PinnedInputs) -> Vec<Constraint> {
    let (mut published, mut expected_outputs, mut leaving) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for stack in pinned.stacks.iter().filter_map(|pinned_step| base.stacks.get(&pinned_step.id)) {
        let fates = fates(window_state, pinned, &stack.id);
        let is_lost = |name: &String| fates.get(name).is_some_and(|fate| fate.was_there && !fate.is_there);
        let declared = stack.outputs.keys().map(|name| name.to_string());
        published.insert(stack.id.clone(), declared.filter(|name| !is_lost(name)).collect());
        let changing = fates.iter().filter(|(_, fate)| fate.is_there).map(|(name, _)| name.clone()).collect();
        expected_outputs.insert(stack.id.clone(), ExpectedOutputs { changing, ..ExpectedOutputs::default() });
        for (name, fate) in fates.into_iter().filter(|(_, fate)| fate.is_there && !fate.was_there) {
            let stops = |id: &StackId| base.edge(id, &stack.id).is_none_or(|edge| edge.read_of(&name).is_none());
            leaving.extend(fate.consumers.into_iter().filter(stops).map(|consumer| Constraint {
                consumer,
                producer: stack.id.clone(),
                rule: Rule::StopsReading,
                outputs: vec![name.clone()],
            }));
        }
    }
    let mut constraints =
        order_constraints(&Revisions { head: base, base: None, published: &published }, &expected_outputs).0;
    // After a rename in one step, the consumer's old code cannot be planned before the old output is back.
    let awaited = constraints.iter().filter(|it| it.rule == Rule::ReadsAdded);
    let awaited: BTreeSet<_> = awaited.map(|it| (&it.consumer, &it.producer)).collect();
    leaving.retain(|it| !awaited.contains(&(&it.consumer, &it.producer)));
    constraints.extend(leaving);
    constraints
}

fn fates(window_state: &WindowState, pinned: &PinnedInputs, stack: &StackId) -> BTreeMap<String, Fate> {
    let is_fixed = window_state.decisions.iter().any(|(decision, ..)| *decision == Decision::Forward);
    let mut fates = BTreeMap::<String, Fate>::new();
    for (at, step) in pinned.steps.iter().enumerate().filter(|(_, step)| step.stack == stack) {
        // The journal has no consumers for an owner's apply, and a fix may have added some. Any later consumer may be one.
        let later = pinned.steps[at + 1..].iter().map(|step| &step.stack);
        let consumers = later.filter(|id| pinned.edges.iter().any(|(from, to)| from == *id && to == stack));
        let past = window_state.step(&step.id);
        for apply in &past.applies {
            let lines = match &apply.plan {
                Some(plan) => plan.outputs.iter().map(|it| (&it.name, it.action, &it.consumers[..])).collect(),
                None => differences(&apply.before, past.after.as_ref().or(window_state.seen.get(stack))),
            };
            for (name, action, read_by) in lines {
                let was_there = action != Action::Create;
                let fate = fates.entry(name.clone()).or_insert(Fate { was_there, ..Fate::default() });
                fate.is_there = action != Action::Destroy;
                let unrecorded = consumers.clone().filter(|_| is_fixed || apply.plan.is_none());
                fate.consumers.extend(read_by.iter().chain(unrecorded).cloned());
            }
        }
    }
    fates
}

/// A secret output has no digest, so it may always have changed.
fn differences<'m>(
    before: &'m StateVersion,
    after: Option<&'m StateVersion>,
) -> Vec<(&'m String, Action, &'m [StackId])> {
    let (before, after) = (&before.outputs, &after.unwrap_or(before).outputs);
    let difference = |name| match (before.get(name), after.get(name)) {
        (None, _) => Some((name, Action::Create, &[][..])),
        (_, None) => Some((name, Action::Destroy, &[][..])),
        (Some(old), Some(new)) => (old != new || old.is_empty()).then_some((name, Action::Update, &[][..])),
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<&String>>().into_iter().filter_map(difference).collect()
}
