//! The final check: every state in the window is planned and pulled once more.

use std::collections::BTreeSet;
use std::time::Duration;

use super::applied_changes::applied_changes;
use super::handle::Window;
use super::state_digests::pull_unmoved;
use super::tolerated::{show_tolerated, tolerances_of};
use crate::checks::{describe, in_two_states, moved_since_baseline};
use crate::executor::{Executor, Progress, Stage};
use crate::finding::{Finding, Result, error};
use crate::graph::Stack;
use crate::ids::{StackId, StepId};
use crate::journal::{Halt, WindowState, version_of};
use crate::spec::ApplyStep;
use crate::tf::{PlanRequest, object_identity};

pub struct FinalCheck<'a> {
    pub window: &'a Window,
    pub executor: &'a dyn Executor,
    pub state: &'a WindowState,
    /// How long a plan waits for a state's lock. Without this it takes none.
    pub lock: Option<Duration>,
    /// The steps whose plans have just been found empty, with nothing applied or run since.
    pub converged: &'a BTreeSet<StepId>,
}

impl FinalCheck<'_> {
    pub async fn of(&self, stacks: &[&StackId]) -> Vec<Finding> {
        let session = self.executor.session();
        session.notify(Progress::Stage(Stage::Audit { stacks: stacks.len() }));
        let check = async |id: &&StackId| {
            // The pull comes last: a writer that was waiting for the lock gets it the moment that we let go.
            let planned = self.check_plan(session.project.stack(id)).await;
            let pulled = self.check_state(session.project.stack(id)).await;
            let mut findings: Vec<_> =
                [pulled, planned].into_iter().filter_map(Result::err).flat_map(|it| it.0).collect();
            findings.dedup();
            findings
        };
        [session.each(stacks, check).await.concat(), self.check_imports(stacks).await].concat()
    }

    /// An object that the window has imported must be in no other of its states.
    async fn check_imports(&self, stacks: &[&StackId]) -> Vec<Finding> {
        let session = self.executor.session();
        let applied = applied_changes(self.state, &self.window.location.unfinished_logs(self.state));
        let adopted: Vec<_> = applied.iter().filter(|it| it.change.imports && it.change.object.is_some()).collect();
        let check = async |id: &&StackId| {
            // A state that cannot be pulled has been reported.
            let stack = session.project.stack(id);
            let objects = self.executor.pull(stack).await.unwrap_or_default().objects;
            let held: Vec<_> = objects.iter().map(|(address, it)| object_identity(address, &it.attributes)).collect();
            let is_apart = |other| session.project.graph.stacks.get(other).is_some_and(|it| it.dir != stack.dir);
            // What a stack still holds under the id that it has let go of is another object, in another cluster perhaps.
            let forgotten = || applied.iter().filter(|it| it.stack == *id && it.change.forgets());
            let is_held = |object| held.contains(object) && forgotten().all(|it| it.change.object != *object);
            let shared = adopted.iter().filter(|it| is_apart(&it.stack) && is_held(&it.change.object));
            shared.map(|it| in_two_states(&it.stack, &it.change.address, id)).collect::<Vec<_>>()
        };
        session.each(stacks.iter().filter(|_| !adopted.is_empty()), check).await.concat()
    }

    async fn check_state(&self, stack: &Stack) -> Result<()> {
        let Self { window, executor, state, .. } = *self;
        if window.spec.steps_of(&stack.id).any(|step| state.phase(step.id()).is_unverified()) {
            executor.pull(stack).await?;
            let finding = error!(ApplyInterrupted, "this window's apply of {stack} was never verified");
            return Err(finding.stack(&stack.id).hint(format!("See `{}`.", window.commands.to("status"))).into());
        }
        // Until an apply starts, the runbook's baseline is the reference.
        let is_running = matches!(state.halt, Halt::None) && state.pinned.is_some();
        match window.spec.stack(&stack.id).and_then(|it| it.baseline.as_ref()) {
            Some(recorded) if !state.has_applied() && !state.is_closed() && !is_running => {
                let now = version_of(&executor.pull(stack).await?);
                moved_since_baseline(stack, recorded, &now).map_or(Ok(()), |finding| Err(finding.into()))
            }
            _ => pull_unmoved(window, executor, stack, state.expected.get(&stack.id)).await.map(drop),
        }
    }

    async fn check_plan(&self, stack: &Stack) -> Result<()> {
        let (spec, session) = (&self.window.spec, self.executor.session());
        let last_step = spec.steps_of(&stack.id).next_back();
        // A watched stack that is knowingly left behind is expected to have a plan.
        if stack.runs_remotely() || (last_step.is_none() && spec.is_out_of_scope(&stack.id)) {
            return Ok(());
        }
        // A destroyed stack's state has been found empty, and must only stay where it is.
        if last_step.is_some_and(|step| {
            self.converged.contains(step.id()) || (step.destroy && self.state.is_finished(step.id()))
        }) {
            return Ok(());
        }
        let variables = last_step.map(ApplyStep::variables).unwrap_or_default();
        let destroy = last_step.is_some_and(|step| step.destroy);
        let plan = self
            .executor
            .plan(stack, &PlanRequest { destroy, ..PlanRequest::for_changes(variables, self.lock) })
            .await?;
        let tolerances = tolerances_of(Some(spec), stack);
        show_tolerated(session, stack, &tolerances, &plan);
        let drift = self.state.pinned_stack(&stack.id).filter(|_| last_step.is_none()).map_or(&[][..], |it| &it.drift);
        let effective = tolerances.effective(&plan).without(drift, &session.secrets.borrow());
        let (situation, hint) = match last_step {
            _ if effective.is_empty() => return Ok(()),
            None if !drift.is_empty() => (
                "is watched, has more than the drift that it had before",
                "Something that it depends on has changed. Give it a step, or have its owners apply it.",
            ),
            None => {
                ("is watched", "Something that it depends on has changed. Give it a step, or have its owners apply it.")
            }
            Some(step) if !self.state.is_finished(step.id()) => {
                ("has a step still to come", "That is to be expected until the window is complete.")
            }
            Some(_) => (
                "has had its last step",
                "Something changed after that step. Add another step for it at the end, or have its owners apply it.",
            ),
        };
        let finding = error!(NotConverged, "{} {situation}, and its plan is not empty", stack.with_owners());
        Err(finding.stack(&stack.id).evidence(describe(&effective, &session.secrets.borrow())).hint(hint).into())
    }
}
