//! A look at a step's state and at the window's states that it reads, which must be where the journal last saw them.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::run::Run;
use super::saved_plan::SavedPlan;
use crate::finding::{Failure, Result};
use crate::graph::Stack;
use crate::tf::{State, StateRead};

/// About as long as it takes to look again, so an older look is worth repeating before an apply.
const FRESH_FOR: Duration = Duration::from_secs(1);

pub struct StateSnapshot<'a> {
    pub state: State,
    /// Each producer, with its outputs.
    producers: Vec<(&'a Stack, Json)>,
    /// When the first of the states arrived, which may be long before the last.
    read_at: Instant,
    follows_plan: bool,
}

impl<'a> Run<'a> {
    pub async fn look(&self, stack: &'a Stack) -> Result<StateSnapshot<'a>> {
        let producers = self.bench.project.graph.producers_of(&stack.id).iter().map(|edge| &edge.producer);
        let producers = producers.filter(|id| self.looks_at(stack, id)).map(|id| self.bench.project.stack(id));
        let first_arrival = OnceCell::new();
        let pull = async |it: &'a Stack| {
            let expected = self.with_history(|history| history.expected.get(&it.id).cloned());
            let state = self.window.pull_unmoved(self.bench, it, expected.as_ref()).await;
            first_arrival.get_or_init(Instant::now);
            state.map(|state| (it, state))
        };
        let (mut state, mut read, mut findings) = (State::default(), Vec::new(), Vec::new());
        for pulled in self.bench.each([stack].into_iter().chain(producers), pull).await {
            match pulled {
                Ok((it, own)) if it.id == stack.id => state = own,
                Ok((producer, theirs)) => read.push((producer, theirs.into_output_values())),
                Err(failure) => findings.extend(failure.0),
            }
        }
        let read_at = *first_arrival.get_or_init(Instant::now);
        match findings.is_empty() {
            true => Ok(StateSnapshot { state, producers: read, read_at, follows_plan: false }),
            false => Err(Failure(findings)),
        }
    }

    /// For when the step's plan is already made.
    pub async fn look_after_plan(&self, stack: &'a Stack) -> Result<StateSnapshot<'a>> {
        Ok(StateSnapshot { follows_plan: true, ..self.look(stack).await? })
    }

    fn looks_at(&self, stack: &Stack, producer: &str) -> bool {
        producer != stack.id
            && self.opens(producer)
            && self.with_history(|history| history.expected.contains_key(producer))
    }

    /// Whether one look after the plan may also be the last before the apply: nobody is asked and no command runs
    /// in between, and the look takes in every state that the stack is known to read.
    pub fn needs_one_look(&self, index: usize) -> bool {
        let ((step, stack), config) = (self.step(index), &self.bench.project.config);
        let is_automatic = self.options.auto_approve && !self.options.plan_only && !step.is_owners();
        let is_guarded = config.approvals.default > 0 || !config.policies.is_empty() || stack.guards.identity.is_some();
        let is_in_sight = |producers: &[String]| {
            !producers.is_empty()
                && producers
                    .iter()
                    .all(|id| self.looks_at(stack, id) && has_same_access(stack, self.bench.project.stack(id)))
        };
        is_automatic && !is_guarded && stack.references.iter().all(|reference| is_in_sight(reference.producers()))
    }

    /// Whether a look began after the plan was made, is fresh, and found the very outputs that the plan read.
    pub fn vouches_for(&self, look: &StateSnapshot, stack: &Stack, saved: &SavedPlan) -> bool {
        let is_confirmed = |read: &StateRead| {
            let place = read.arguments.as_ref().map(|it| stack.location_read(&self.bench.project.root, it));
            look.producers.iter().any(|(producer, outputs)| {
                has_same_access(stack, producer)
                    && place.as_ref().is_some_and(|place| place.is_known() && *place == producer.location)
                    && read.outputs.as_ref() == Some(outputs)
            })
        };
        let is_fresh = look.follows_plan && look.read_at.elapsed() < FRESH_FOR;
        is_fresh && saved.known_reads().all(is_confirmed) && saved.workspace_reads().next().is_none()
    }
}

/// Under other credentials, the same address may lead to another state.
fn has_same_access(one: &Stack, other: &Stack) -> bool {
    (&one.settings.env, &one.settings.command_prefix) == (&other.settings.env, &other.settings.command_prefix)
}
