//! A step that the stack's owner applies, through a pipeline of its own: tforch pauses, and then checks the result.

use super::backup::back_up;
use super::context::Context;
use super::rules::check_hours;
use super::saved_plan::discard_plan;
use super::staleness::SavedPlan;
use crate::checks::moved;
use crate::executor::Progress;
use crate::finding::Result;
use crate::journal::{Event, StartedApply, version_of};
use crate::spec::ApplyStep;
use crate::tf::State;
use crate::window::schedule::StepStage;
use crate::window::state_digests::keep_digests;

/// The plan has passed the step's checks. There is none for a stack whose plans run remotely.
pub async fn leave_to_owner(
    cx: &Context<'_>,
    step: &ApplyStep,
    state: &State,
    saved: Option<&SavedPlan>,
) -> Result<()> {
    let (stack, plan) = (cx.stack(step), saved.map(|saved| &saved.summary));
    check_hours(cx)?;
    if let Some(plan) = plan {
        cx.record(Event::Planned { step: step.id().clone(), plan: plan.clone(), made_on: version_of(state) }).await?;
        cx.session.notify(Progress::Plan(plan));
    }
    discard_plan(cx, step);
    let digest = plan.map(|plan| plan.digest.clone()).unwrap_or_default();
    let apply = StartedApply::now(digest, version_of(state), String::new(), back_up(cx, step, stack, state).await?);
    cx.record(Event::LeftToOwner { step: step.id().clone(), apply }).await
}

/// Takes the state as the owner has left it, once it has moved. The step's checks then judge it.
pub async fn await_owner(cx: &Context<'_>, step: &ApplyStep) -> Result<StepStage> {
    let stack = cx.stack(step);
    let Some(before) = cx.expected(&stack.id) else {
        return Ok(StepStage::Waiting);
    };
    if version_of(&cx.executor.pull(stack).await?) == before {
        return Ok(StepStage::Waiting);
    }
    // A long apply saves as it goes.
    if !stack.runs_remotely() {
        cx.executor.try_lock(stack, cx.spec.rules.lock_timeout).await?;
    }
    let state = cx.executor.pull(stack).await?;
    let version = version_of(&state);
    if before.lineage.is_some() && version.lineage != before.lineage {
        moved(stack, &before, &version).map_or(Ok(()), Err)?;
    }
    keep_digests(cx.window, &version, &state.digests());
    cx.session.notify(Progress::AppliedByOwner { before: before.serial, after: state.serial });
    cx.record(Event::StateVerified { step: step.id().clone(), state: version }).await.map(|()| StepStage::Begun)
}
