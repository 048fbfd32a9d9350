//! What must hold once a step is applied: its apply explains its state, its output assertions hold, and its plan is empty.

use super::apply::last_log;
use super::backup::{recall_outputs, state_before_first_apply};
use super::context::Context;
use super::record::record_last_apply;
use super::saved_plan::kept_reads;
use super::snapshot::snapshot;
use super::staleness::SavedPlan;
use crate::checks::{AppliedPlan, describe};
use crate::executor::{Progress, quote_output};
use crate::finding::{Code, Finding, Result, error, shell_word};
use crate::journal::{Event, Phase, version_of};
use crate::spec::ApplyStep;
use crate::tf::{Plan, PlanRequest, State};
use crate::window::state_digests::keep_digests;
use crate::window::tolerated::{show_tolerated, tolerances_of};

pub async fn verify_applied(cx: &Context<'_>, step: &ApplyStep) -> Result<()> {
    let stack = cx.stack(step);
    let is_state_verified = cx.state().phase(step.id()) == Phase::StateVerified;
    let state = async {
        match is_state_verified {
            true => snapshot(cx, stack).await.map(|it| (it.state, None)),
            false => verify_state(cx, step).await.map(|(state, applied)| (state, Some(applied))),
        }
    };
    cx.executor.init(stack).await?;
    let made = cx.session.plan_time();
    let (state, plan) = futures_util::future::join(state, fresh_plan(cx, step)).await;
    let (state, applied) = state?;
    recall_outputs(cx, step, &state);
    check_outputs(cx, step, &state, &state_before_first_apply(cx, step).unwrap_or_default())?;
    check_serial_delta(cx, step, state.serial)?;
    // The words of a failed plan were masked before the new state had taught its secrets.
    let plan = match plan {
        Err(failure) if failure.has(Code::PlanFailed) => fresh_plan(cx, step).await,
        plan => plan,
    };
    check_convergence(cx, step, plan?).await?;
    check_destroyed(cx, step, &state)?;
    cx.converged.borrow_mut().insert(step.id().clone(), made);
    run_verify_commands(cx, step).await?;
    record_last_apply(cx, step, &state, &kept_reads(cx, step, applied).await).await
}

/// Tolerated changes were not applied, so it is the state that must meet the assertions.
pub async fn verify_unchanged(
    cx: &Context<'_>,
    step: &ApplyStep,
    state: &State,
    saved: Option<&SavedPlan>,
) -> Result<()> {
    let was_planned = saved.is_some();
    recall_outputs(cx, step, state);
    let (earlier, nothing) = (state_before_first_apply(cx, step), State::default());
    check_outputs(cx, step, state, earlier.as_deref().unwrap_or(if was_planned { state } else { &nothing }))?;
    check_serial_delta(cx, step, state.serial)?;
    cx.converged.borrow_mut().extend(saved.and_then(|saved| Some((step.id().clone(), saved.made?))));
    run_verify_commands(cx, step).await?;
    record_last_apply(cx, step, state, saved.map_or(&[], |saved| &saved.reads)).await
}

/// A destroyed stack is not planned again, since the outputs that its code reads may be the next to go.
fn check_destroyed(cx: &Context<'_>, step: &ApplyStep, state: &State) -> Result<()> {
    let left = state.objects.keys().map(|address| cx.session.mask_address(address));
    let finding = error!(NotConverged, "{} was destroyed, but its state still holds objects", step.stack());
    let finding = finding.stack(step.stack()).evidence(left).hint("Resuming destroys what is left.");
    cx.fail_on_errors((step.destroy && !state.objects.is_empty()).then_some(finding))
}

/// Pulls the state after a finished apply, and records it if that apply explains it. Also gives the plan that was applied.
async fn verify_state(cx: &Context<'_>, step: &ApplyStep) -> Result<(State, Plan)> {
    let stack = cx.stack(step);
    let step_state = cx.state().step(step.id());
    // A backend that cannot be opened now is no reason to give the plan up for lost.
    cx.executor.init(stack).await?;
    let plan = cx.executor.read_plan(stack, &cx.plan_folder(step.id())).await;
    let (Phase::Ended { seconds, .. }, Some(apply), Some(plan)) = (step_state.phase, step_state.applies.last(), plan)
    else {
        let message =
            format!("the apply of {stack} finished, but its plan is gone, so the state cannot be checked against it");
        let hint = format!("Look at the state in {} yourself before you resume.", shell_word(&stack.dir));
        return Err(Finding::error(Code::ApplyInterrupted, message).stack(&stack.id).hint(hint).into());
    };
    let (engine_log, state) = (last_log(cx, step.id()), cx.executor.pull(stack).await?);
    let engine = &*cx.executor.engine(stack)?;
    let applied = AppliedPlan { stack, engine, plan: &plan, engine_log: &engine_log, before: &apply.before, seconds };
    if let Some(finding) = applied.unexplained(&state, &cx.session.secrets.borrow()) {
        return Err(finding.into());
    }
    let version = version_of(&state);
    keep_digests(cx.window, &version, &state.digests());
    cx.record(Event::StateVerified { step: step.id().clone(), state: version }).await?;
    cx.session.notify(Progress::StateVerified { before: apply.before.serial, after: state.serial });
    Ok((state, plan))
}

async fn fresh_plan(cx: &Context<'_>, step: &ApplyStep) -> Result<Option<Plan>> {
    let stack = cx.stack(step);
    let request = PlanRequest::for_changes(step.variables(), Some(cx.spec.rules.lock_timeout));
    if stack.runs_remotely() || step.destroy { Ok(None) } else { cx.executor.plan(stack, &request).await.map(Some) }
}

fn check_outputs(cx: &Context<'_>, step: &ApplyStep, state: &State, earlier: &State) -> Result<()> {
    let mut changes = state.output_changes(earlier);
    // An output that is declared and null is in neither state.
    for name in cx.stack(step).outputs.keys() {
        changes.entry(name.to_string()).or_default();
    }
    cx.check(step, |checks| checks.outputs(&changes).into_iter().filter(Finding::is_error).collect())
}

fn check_serial_delta(cx: &Context<'_>, step: &ApplyStep, serial: u64) -> Result<()> {
    let stack = cx.stack(step);
    let step_state = cx.state().step(step.id());
    let delta = match (&step_state.applies[..], step_state.phase) {
        ([], _) => 0,
        ([only], Phase::StateVerified) => serial.saturating_sub(only.before.serial),
        // A decision to resume has accepted the serial as it is.
        _ => return Ok(()),
    };
    let Some(expected) = step.expect.serial_delta.as_ref().filter(|it| it.value != delta) else { return Ok(()) };
    let finding = error!(SerialDelta, "the serial of {stack} rose by {delta}, and its step expects {}", expected.value);
    let hint = "The state's content is as planned. A long apply, or Terraform on local state, saves more than once.";
    Err(finding.stack(&stack.id).at(&cx.spec.place(expected.line)).hint(hint).into())
}

async fn check_convergence(cx: &Context<'_>, step: &ApplyStep, plan: Option<Plan>) -> Result<()> {
    let (stack, Some(plan)) = (cx.stack(step), plan) else { return Ok(()) };
    let tolerances = tolerances_of(Some(cx.spec), stack);
    show_tolerated(cx.session, stack, &tolerances, &plan);
    let effective = tolerances.effective(&plan);
    if effective.is_empty() {
        cx.session.notify(Progress::Converged);
        return Ok(());
    }
    // If somebody has written in the meantime, that is the better explanation.
    snapshot(cx, stack).await?;
    Err(error!(NotConverged, "{stack} was applied, but a fresh plan still has changes")
        .stack(&stack.id)
        .evidence(describe(&effective, &cx.session.secrets.borrow()))
        .hint("If this shows on every plan, list it under the step's `tolerate`. Resuming applies the stack once more.")
        .into())
}

async fn run_verify_commands(cx: &Context<'_>, step: &ApplyStep) -> Result<()> {
    let stack = cx.stack(step);
    let engine = cx.executor.engine(stack)?;
    let variables = [
        ("TFORCH_WINDOW", cx.spec.name.value.as_ref()),
        ("TFORCH_STEP", step.id().as_ref()),
        ("TFORCH_STACK", stack.id.as_ref()),
        ("TFORCH_ENGINE", engine.program.as_ref()),
    ];
    for command in &step.verify {
        cx.session.writes.update(|writes| writes + 1);
        if let Some(refusal) = cx.executor.shell(command, Some(stack), &variables).await? {
            return Err(error!(VerifyFailed, "the check of {} failed: {}", stack.with_owners(), refusal.how)
                .stack(&stack.id)
                .at(&cx.spec.place(command.line))
                .evidence(quote_output(cx.session, &refusal))
                .hint("Find out whether the service is healthy. The check runs again when the window goes on.")
                .into());
        }
    }
    Ok(())
}
