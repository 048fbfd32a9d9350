//! A step that the stack's owner applies, through a pipeline of its own: tforch pauses, and then checks the result.

use super::run::{Flow, Run};
use crate::checks::moved;
use crate::executor::Progress;
use crate::finding::Result;
use crate::journal::{Event, PlanSummary, StartedApply, version_of};
use crate::tf::State;

impl Run<'_> {
    /// `plan` has passed the step's checks. There is none for a stack whose plans run remotely.
    pub async fn hand_over(&self, index: usize, state: &State, plan: Option<&PlanSummary>) -> Result<Flow> {
        let (step, stack) = self.step(index);
        self.check_hours()?;
        if let Some(plan) = plan {
            self.record(Event::Planned { step: step.id().into(), plan: plan.clone(), made_on: version_of(state) })?;
            self.bench.observer.notify(Progress::Plan(plan));
        }
        self.discard_plan(step);
        let apply = StartedApply {
            digest: plan.map(|plan| plan.digest.clone()).unwrap_or_default(),
            before: version_of(state),
            log: String::new(),
            backup: self.back_up(step, stack, state).await?,
            at: jiff::Timestamp::now(),
            plan: None,
            outcome: None,
        };
        self.record(Event::HandedOver { step: step.id().into(), apply }).map(|()| Flow::Paused)
    }

    /// Takes the state as the owner has left it, once it has moved. The step's checks then judge it.
    pub async fn take_back(&self, index: usize) -> Result<Flow> {
        let (step, stack) = self.step(index);
        let Some(before) = self.with_history(|history| history.expected.get(&stack.id).cloned()) else {
            return Ok(Flow::Paused);
        };
        if version_of(&self.bench.pull(stack).await?) == before {
            return Ok(Flow::Paused);
        }
        // A long apply saves as it goes.
        if !stack.runs_remotely() {
            self.bench.try_lock(stack, self.runbook.lock_timeout()).await?;
        }
        let state = self.bench.pull(stack).await?;
        let mark = version_of(&state);
        if before.lineage.is_some() && mark.lineage != before.lineage {
            moved(stack, &before, &mark).map_or(Ok(()), Err)?;
        }
        self.window.remember(&mark, &state.digests());
        self.bench.observer.notify(Progress::AppliedByOwner { before: before.serial, after: state.serial });
        self.record(Event::StateAccounted { step: step.id().into(), state: mark }).map(|()| Flow::Onward)
    }
}
