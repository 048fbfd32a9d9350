//! The stacks that still hold a value which an applied step has changed, from the journal alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::ids::{StackId, StepId};
use crate::journal::{ApplyOutcome, OutputLine, Phase, PinnedInputs, StartedApply, StateVersion, WindowState};
use crate::tf::Action;

#[derive(Serialize)]
pub struct StaleConsumer {
    pub stack: StackId,
    pub producer: StackId,
    pub outputs: Vec<String>,
    /// False if the producer's apply did not finish, and it is not known whether it published them.
    pub certain: bool,
}

/// A stack's applies, each with its step's place in the window.
type Applies = Vec<(usize, StartedApply)>;

pub fn stale_consumers(window_state: &WindowState, pinned: &PinnedInputs) -> Vec<StaleConsumer> {
    let mut applied = BTreeMap::<&StackId, Applies>::new();
    for (at, step) in pinned.steps.iter().enumerate() {
        let applies = window_state.step(&step.id).applies.into_iter().map(|it| (at, it));
        applied.entry(&step.stack).or_default().extend(applies);
    }
    let mut stale = BTreeMap::<(StackId, StackId), StaleConsumer>::new();
    for (producer, applies) in applied.iter().filter(|(_, applies)| !applies.is_empty()) {
        let (at_base, now) = (pinned.base_consumers.get(*producer), present_state(window_state, pinned, producer));
        let mut at_head = BTreeMap::<&String, BTreeSet<&StackId>>::new();
        for line in applies.iter().flat_map(|(_, apply)| planned(apply)) {
            at_head.entry(&line.name).or_default().extend(&line.consumers);
        }
        let outputs: BTreeSet<_> =
            at_head.keys().copied().chain(at_base.into_iter().flat_map(BTreeMap::keys)).collect();
        for output in outputs {
            let at_head = at_head.get(output).cloned().unwrap_or_default();
            let at_base: BTreeSet<_> = at_base
                .map_or_else(|| at_head.clone(), |consumers| consumers.get(output).into_iter().flatten().collect());
            for &consumer in at_base.union(&at_head) {
                // A consumer holds what its code read when it was last applied: in this window, or else at the base.
                let last_step = last_done_step(window_state, pinned, consumer);
                let holds = match last_step {
                    Some(_) => at_head.contains(consumer),
                    None => at_base.contains(consumer) && !is_new(window_state, pinned, consumer),
                };
                let since: Vec<_> = applies.iter().filter(|(at, _)| Some(*at) > last_step).map(|(_, it)| it).collect();
                let Some(certain) = change_of(output, &since, now).filter(|_| holds) else { continue };
                let (stack, producer) = (consumer.clone(), (*producer).clone());
                let entry = stale.entry((stack.clone(), producer.clone()));
                let entry = entry.or_insert(StaleConsumer { stack, producer, outputs: Vec::new(), certain });
                entry.certain |= certain;
                entry.outputs.push(output.clone());
            }
        }
    }
    stale.into_values().collect()
}

fn planned(apply: &StartedApply) -> impl Iterator<Item = &OutputLine> {
    apply.plan.iter().flat_map(|plan| &plan.outputs)
}

fn last_done_step(window_state: &WindowState, pinned: &PinnedInputs, stack: &StackId) -> Option<usize> {
    let is_done = |id: &StepId| matches!(window_state.phase(id), Phase::StateVerified | Phase::Finished);
    pinned.steps.iter().rposition(|step| step.stack == stack && is_done(&step.id))
}

fn is_new(window_state: &WindowState, pinned: &PinnedInputs, stack: &StackId) -> bool {
    let has_no_state = window_state.baseline.get(stack).is_some_and(|version| version.lineage.is_none());
    has_no_state || (pinned.base_consumers.is_empty() && pinned.stacks.iter().any(|it| it.id == stack && it.new))
}

/// Absent if the state has not been seen to move since an apply that is not verified.
fn present_state<'h>(
    window_state: &'h WindowState,
    pinned: &PinnedInputs,
    stack: &StackId,
) -> Option<&'h StateVersion> {
    let mut phases = pinned.steps.iter().filter(|it| it.stack == stack).map(|it| window_state.phase(&it.id));
    let is_in_doubt = phases.any(|phase| phase.is_unverified() || phase == Phase::LeftToOwner);
    let expected = window_state.expected.get(stack);
    window_state.seen.get(stack).filter(|seen| Some(*seen) != expected).or(expected.filter(|_| !is_in_doubt))
}

/// If these applies have changed the value that an output had before them, or may have, whether that is certain.
fn change_of(output: &str, applies: &[&StartedApply], now: Option<&StateVersion>) -> Option<bool> {
    let before = applies.first()?.before.outputs.get(output).filter(|digest| !digest.is_empty());
    if let Some((before, now)) = before.zip(now) {
        return (now.outputs.get(output) != Some(before)).then_some(true);
    }
    // A secret has no digest, so there the plans have to tell.
    let plans = applies.iter().filter_map(|apply| Some((planned(apply).find(|it| it.name == output)?, apply.outcome)));
    let plans: Vec<_> = plans.collect();
    let had_value = plans.first()?.0.action != Action::Create;
    had_value.then(|| plans.iter().any(|(_, outcome)| *outcome == Some(ApplyOutcome::Finished)))
}
