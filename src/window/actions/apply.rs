//! The apply itself: recorded before it starts, and followed to its end by whichever run is there.

use std::process::ExitStatus;

use super::backup::back_up;
use super::context::Context;
use super::failed_apply::require_success;
use super::record::record_apply_started;
use super::rules::check_hours;
use super::saved_plan::drop_plan;
use super::snapshot::{StateSnapshot, confirms_plan};
use super::staleness::{SavedPlan, changed_inputs, restore_products, staleness, warn_of_overwritten_products};
use super::step::{check_code, check_identity};
use crate::executor::{ApplyRequest, Work};
use crate::files::{self, relative};
use crate::finding::{Code, Failure, Finding, Result};
use crate::graph::Stack;
use crate::ids::{StackId, StepId};
use crate::journal::{ApplyOutcome, Event, Phase, StartedApply, version_of};
use crate::spec::ApplyStep;
use crate::tf::{Apply, EngineLog, State, Workdir};
use crate::window::state_digests::pull_unmoved;

/// A producer that moves this many times between a plan and its apply is not going to hold still.
const MOST_STALE_PLANS: usize = 3;

/// A plan that has gone stale is dropped, which leaves the step to be planned again.
pub async fn apply(
    cx: &Context<'_>,
    step: &ApplyStep,
    saved: &SavedPlan,
    snapshot: &StateSnapshot,
    stale_plans: &mut usize,
) -> Result<()> {
    let Some(stale) = apply_unless_stale(cx, step, saved, snapshot, *stale_plans == 0).await? else { return Ok(()) };
    *stale_plans += 1;
    if *stale_plans < MOST_STALE_PLANS {
        return drop_plan(cx, step, stale).await;
    }
    let message = format!("what {} reads changed {MOST_STALE_PLANS} times between a plan and its apply", step.stack());
    let finding = Finding::error(Code::PlanFailed, message).stack(step.stack());
    Err(finding.evidence([stale.message]).evidence(stale.evidence).hint("Wait until its producers hold still.").into())
}

async fn apply_unless_stale(
    cx: &Context<'_>,
    step: &ApplyStep,
    saved: &SavedPlan,
    snapshot: &StateSnapshot,
    is_first_plan: bool,
) -> Result<Option<Finding>> {
    let stack = cx.stack(step);
    let _reservation = cx.executor.reserve(stack).await?;
    restore_products(cx, stack, &saved.inputs, &saved.folder);
    check_code(cx, stack)?;
    check_hours(cx)?;
    check_identity(cx, stack).await?;
    if let Some(stale) = changed_inputs(cx, step, saved, is_first_plan) {
        return Ok(Some(stale));
    }
    let pulled;
    let state = if confirms_plan(cx, snapshot, stack, saved) {
        &snapshot.state
    } else {
        let expected = cx.expected(&stack.id);
        let pull = pull_unmoved(cx.window, cx.executor, stack, expected.as_ref());
        let (state, stale) = futures_util::future::join(pull, staleness(cx, step, saved)).await;
        pulled = state?;
        // Reading the producers may have taken a plan, which builds the stack's archives again.
        if let Some(stale) = stale?.or_else(|| changed_inputs(cx, step, saved, false)) {
            return Ok(Some(stale));
        }
        &pulled
    };
    start_and_follow(cx, step, saved, state).await?;
    warn_of_overwritten_products(cx, stack, saved);
    Ok(None)
}

async fn start_and_follow(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan, state: &State) -> Result<()> {
    let stack = cx.stack(step);
    // The backup, the engine's own copy, the new state and the pull that checks it.
    cx.session.own.ensure_room(4 * state.text.len() as u64)?;
    let backup = back_up(cx, step, stack, state).await?;
    let logs = cx.window.location.folder.join("logs");
    files::create_private_dir(&logs)?;
    let log = logs.join(format!("{:03}-{}.jsonl", cx.state().records + 1, files::safe_name(step.id())));
    cx.session.writes.update(|writes| writes + 1);
    let intent = async {
        cx.settle().await?;
        cx.session.fail_if_interrupted().await?;
        let (digest, log) = (saved.summary.digest.clone(), relative::of(&cx.window.root, &log));
        let apply = StartedApply::now(digest, version_of(state), log, backup);
        cx.record(Event::ApplyStarted { step: step.id().clone(), apply }).await?;
        // Only the runner whose record the store has taken may start the engine.
        cx.settle().await?;
        record_apply_started(cx).await
    };
    let (plan_folder, variables, lock_timeout) = (&saved.folder, step.variables(), cx.spec.rules.lock_timeout);
    let request = ApplyRequest { stack, plan_folder, variables, lock_timeout, log: &log };
    let apply = match cx.executor.start_apply(&request, Box::pin(intent)).await {
        Ok(apply) => apply,
        Err(failure) if cx.state().phase(step.id()) == Phase::Pending => return Err(failure),
        Err(failure) => {
            cx.record(Event::ApplyEnded { step: step.id().clone(), outcome: ApplyOutcome::NeverBegan }).await?;
            return Err(failure);
        }
    };
    // The engine is running now, and must be followed to its end even if this record cannot be written.
    let noted = match apply.pid {
        Some(pid) => cx.record(Event::ApplySpawned { step: step.id().clone(), pid }).await,
        None => Ok(()),
    };
    let (engine_log, interrupted) = follow(cx, step.id(), &stack.id, Work::Apply, apply).await?;
    noted?;
    match cx.state().phase(step.id()) {
        Phase::Pending if interrupted => Err(crate::executor::interrupted()),
        Phase::Pending => Err(cx.executor.lock_failure(stack, &engine_log).await.unwrap_or_else(|| overtaken(stack))),
        _ => require_success(cx, step.id(), Some(stack), &engine_log, interrupted).await,
    }
}

/// Waits for an apply that an earlier run left behind, and stops the window if that one did not finish.
pub async fn rejoin(cx: &Context<'_>, step: &StepId) -> Result<()> {
    let state = cx.state();
    let stack =
        state.pinned_steps().find(|it| it.id == step).map_or_else(|| step.as_str().into(), |it| it.stack.clone());
    let (log, interrupted) = match (state.phase(step), state.applies_of(step).last()) {
        (Phase::Applying { pid, .. }, Some(apply)) => {
            follow(cx, step, &stack, Work::Rejoin, Apply::adopt(cx.window.location.log(&apply.log), pid)).await?
        }
        _ => (last_log(cx, step), false),
    };
    require_success(cx, step, cx.project.graph.stacks.get(&stack), &log, interrupted).await
}

pub async fn follow(
    cx: &Context<'_>,
    step: &StepId,
    stack: &StackId,
    work: Work,
    apply: Apply,
) -> Result<(EngineLog, bool)> {
    let log = cx.state().step(step).applies.pop().map(|apply| apply.log).unwrap_or_default();
    // A later run may not know the secrets that the log holds, and so leaves the uploaded events as they are.
    let (uploader, mut extent) = (cx.window.location.upload_log(&log).filter(|_| work == Work::Apply), None);
    let mut upload = |said: &EngineLog| {
        if let Some(uploader) = uploader.as_ref().filter(|_| extent.replace(said.extent()) != Some(said.extent())) {
            let secrets = cx.session.secrets.borrow();
            uploader.send(said.copy(|address| secrets.mask_address(address), |text| secrets.mask(text)));
        }
    };
    let followed =
        cx.session.watched(stack, work, async |it| apply.follow(&cx.session.interrupt, it, &mut upload).await);
    let (engine_log, status, interrupted) = followed.await?;
    upload(&engine_log);
    if let Some(uploader) = uploader {
        uploader.finish().await;
    }
    let outcome = outcome(&engine_log, status, interrupted);
    cx.record(Event::ApplyEnded { step: step.clone(), outcome }).await?;
    if outcome != ApplyOutcome::NeverBegan {
        Workdir::spend_plan(&cx.plan_folder(step));
    }
    Ok((engine_log, interrupted))
}

pub fn last_log(cx: &Context<'_>, step: &StepId) -> EngineLog {
    cx.state().applies_of(step).last().map(|it| EngineLog::read(&cx.window.location.log(&it.log))).unwrap_or_default()
}

fn overtaken(stack: &Stack) -> Failure {
    let message =
        format!("someone else wrote to the state of {} just before our apply, which did nothing", stack.with_owners());
    let hint = "Ask its owners what was applied, and check that no pipeline is running.";
    Finding::error(Code::ForeignWrite, message).stack(&stack.id).hint(hint).into()
}

/// `status` is absent for an apply that an earlier run started. A wrapper may turn any status into success, so the
/// engine must also have said that it finished.
pub fn outcome(engine_log: &EngineLog, status: Option<ExitStatus>, interrupted: bool) -> ApplyOutcome {
    let is_untouched = engine_log.completed.is_empty() && engine_log.in_flight.is_empty() && !engine_log.applied;
    let exited_well = interrupted || status.is_none_or(|status| status.success());
    let exited_with_error = status.and_then(|status| status.code()).is_some_and(|code| (1..128).contains(&code));
    match engine_log.has_errors() {
        _ if is_untouched && (engine_log.failed_to_lock() || engine_log.refused_plan()) => ApplyOutcome::NeverBegan,
        false if engine_log.is_copy => ApplyOutcome::CutShort,
        false if engine_log.applied && exited_well => ApplyOutcome::Finished,
        has_errors if !interrupted && (has_errors || exited_with_error) => ApplyOutcome::Failed,
        _ => ApplyOutcome::CutShort,
    }
}
