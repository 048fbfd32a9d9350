//! The order of the way back, from what the journal says was done to each output and from who reads it at the base.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Constraint, Outlook, Revisions, Rule, order_constraints};
use crate::graph::StackGraph;
use crate::journal::{Decision, PinnedInputs, StateVersion, WindowState};
use crate::tf::Action;

/// What the window's applies have done to one output.
#[derive(Default)]
struct Fate {
    was_there: bool,
    is_there: bool,
    /// The stacks that read it in the window's code.
    readers: BTreeSet<String>,
}

pub fn rollback_constraints(base: &StackGraph, history: &WindowState, binding: &PinnedInputs) -> Vec<Constraint> {
    let (mut published, mut outlooks, mut leaving) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for stack in binding.stacks.iter().filter_map(|bound| base.stacks.get(&bound.id)) {
        let fates = fates(history, binding, &stack.id);
        let is_lost = |name: &String| fates.get(name).is_some_and(|fate| fate.was_there && !fate.is_there);
        let declared = stack.outputs.keys().map(|name| name.to_string());
        published.insert(stack.id.clone(), declared.filter(|name| !is_lost(name)).collect());
        let changing = fates.iter().filter(|(_, fate)| fate.is_there).map(|(name, _)| name.clone()).collect();
        outlooks.insert(stack.id.clone(), Outlook { changing, ..Outlook::default() });
        for (name, fate) in fates.into_iter().filter(|(_, fate)| fate.is_there && !fate.was_there) {
            let stops = |reader: &String| base.edge(reader, &stack.id).is_none_or(|edge| edge.read_of(&name).is_none());
            leaving.extend(fate.readers.into_iter().filter(stops).map(|consumer| Constraint {
                consumer,
                producer: stack.id.clone(),
                rule: Rule::StopsReading,
                outputs: vec![name.clone()],
            }));
        }
    }
    let mut constraints = order_constraints(&Revisions { head: base, base: None, published: &published }, &outlooks).0;
    // After a rename in one step, the reader's old code cannot be planned before the old output is back.
    let awaited = constraints.iter().filter(|it| it.rule == Rule::ReadsAdded);
    let awaited: BTreeSet<_> = awaited.map(|it| (&it.consumer, &it.producer)).collect();
    leaving.retain(|it| !awaited.contains(&(&it.consumer, &it.producer)));
    constraints.extend(leaving);
    constraints
}

fn fates(history: &WindowState, binding: &PinnedInputs, stack: &str) -> BTreeMap<String, Fate> {
    let is_mended = history.decisions.iter().any(|(decision, ..)| *decision == Decision::Forward);
    let mut fates = BTreeMap::<String, Fate>::new();
    for (at, step) in binding.steps.iter().enumerate().filter(|(_, step)| step.stack == stack) {
        // The journal has no readers for an owner's apply, and a fix may have added some. Any later consumer may be one.
        let later = binding.steps[at + 1..].iter().map(|step| &step.stack);
        let consumers = later.filter(|id| binding.edges.iter().any(|(from, to)| from == *id && to == stack));
        let past = history.step(&step.id);
        for apply in &past.applies {
            let lines = match &apply.plan {
                Some(plan) => plan.outputs.iter().map(|it| (&it.name, it.action, &it.readers[..])).collect(),
                None => differences(&apply.before, past.after.as_ref().or(history.seen.get(stack))),
            };
            for (name, action, readers) in lines {
                let was_there = action != Action::Create;
                let fate = fates.entry(name.clone()).or_insert(Fate { was_there, ..Fate::default() });
                fate.is_there = action != Action::Destroy;
                let unrecorded = consumers.clone().filter(|_| is_mended || apply.plan.is_none());
                fate.readers.extend(readers.iter().chain(unrecorded).cloned());
            }
        }
    }
    fates
}

/// A secret output has no digest, so it may always have changed.
fn differences<'m>(
    before: &'m StateVersion,
    after: Option<&'m StateVersion>,
) -> Vec<(&'m String, Action, &'m [String])> {
    let (before, after) = (&before.outputs, &after.unwrap_or(before).outputs);
    let difference = |name| match (before.get(name), after.get(name)) {
        (None, _) => Some((name, Action::Create, &[][..])),
        (_, None) => Some((name, Action::Destroy, &[][..])),
        (Some(old), Some(new)) => (old != new || old.is_empty()).then_some((name, Action::Update, &[][..])),
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<&String>>().into_iter().filter_map(difference).collect()
}
