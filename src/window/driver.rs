//! The one loop: ask the schedule what comes next, have it done, and record a stop if it fails.

use std::rc::Rc;

use futures_util::FutureExt;

use super::actions::{
    Context, Lookahead, SavedPlan, StateSnapshot, absorb_rewrites, apply, approve, approve_window, audit_opened,
    await_owner, begin, finish, leave_to_owner, open, plan, recheck, rejoin, rejoin_command, start, take_task,
    verify_applied, verify_unchanged,
};
use super::hints::with_fitting_hint;
use super::records::record_unfinished;
use super::schedule::{Invocation, Next, RunStage, StepAction, StepStage, next};
use crate::executor::forget_plans;
use crate::finding::{Code, Failure, Finding, Result};
use crate::ids::StepId;
use crate::journal::{Event, Halt, Phase, WindowState};
use crate::spec::ApplyStep;

/// Gives the state in which the window has come to rest. An error means that the run never began.
pub async fn drive(cx: &Context<'_>) -> Result<Rc<WindowState>> {
    let mut lookahead = Lookahead::default();
    let state = take_turns(cx, &mut lookahead).boxed_local().await;
    // A plan that is under way holds its state's lock.
    lookahead.finish().await;
    if let Some((notifier, state)) = cx.notifier.zip(state.as_ref().ok()) {
        notifier.came_to_rest(cx.window, &cx.before, state);
    }
    state
}

async fn take_turns<'a>(cx: &'a Context<'_>, lookahead: &mut Lookahead<'a>) -> Result<Rc<WindowState>> {
    let (selection, has_selected) = (cx.options.selection.clone(), cx.survey.is_some());
    let (mut run, mut planning) = (Invocation { selection, stage: RunStage::New, has_selected }, Planning::default());
    loop {
        let action = next(cx.spec, &cx.state(), &run);
        tracing::debug!("next: {action}");
        let step = match &action {
            Next::Apply(step, _) => Some(step.id().clone()),
            Next::Task(task) => Some(task.id.value.clone()),
            Next::RejoinCommand(step) => Some(step.clone()),
            _ => None,
        };
        let is_opening = matches!(action, Next::Open);
        let done = match action {
            Next::Start => start(cx).await.map(|()| RunStage::Started),
            Next::Rejoin(step) => rejoin(cx, &step).await.map(|()| run.stage.clone()),
            Next::RejoinCommand(step) => rejoin_command(cx, &step).await.map(|()| run.stage.clone()),
            Next::Open => open(cx).await,
            Next::Recheck => recheck(cx).await.map(|()| RunStage::Checked),
            Next::ApproveWindow => approve_window(cx).await.map(|()| RunStage::Checked),
            Next::Apply(step, action) => {
                let saved = planning.plan.as_ref().and_then(|(_, saved)| saved.as_ref());
                lookahead.before(cx, step, action, saved).await;
                let stage = lookahead.beside(advance(cx, step, action, &mut planning)).await;
                stage.map(|stage| RunStage::InStep(step.id().clone(), stage))
            }
            Next::Task(task) => take_task(cx, task).await.map(|stage| RunStage::InStep(task.id.value.clone(), stage)),
            Next::Audit => audit_opened(cx).await.map(|()| RunStage::Audited),
            Next::Close => {
                let states = cx.state().expected.clone();
                cx.conclude(Event::Closed { states }).await.map(|()| RunStage::Audited)
            }
            Next::Pause(step) => cx.conclude(Event::Paused { step }).await.map(|()| run.stage.clone()),
            Next::Halt => return Ok(cx.state()),
        };
        match (cx.notifier, &step) {
            (Some(notifier), Some(step)) if cx.state().is_finished(step) => {
                notifier.step_done(cx.window, &cx.before, &cx.state(), step)
            }
            (Some(notifier), None) if is_opening && done.is_ok() => notifier.opened(cx.window, &cx.before, &cx.state()),
            _ => {}
        }
        match done {
            Ok(stage) => run.stage = stage,
            Err(failure) if run.stage == RunStage::New => return Err(failure),
            Err(failure) => return Ok(stop(cx, step.as_ref(), failure).await),
        }
    }
}

async fn advance(cx: &Context<'_>, step: &ApplyStep, action: StepAction, planning: &mut Planning) -> Result<StepStage> {
    use StepAction::*;
    let stage = match (action, &planning.plan) {
        (Begin, _) => {
            *planning = Planning::default();
            return begin(cx, step).await.map(|()| StepStage::Begun);
        }
        (Finish, _) => return finish(cx, step).await.map(|()| StepStage::Verified),
        (AwaitOwner, _) => await_owner(cx, step).await,
        (Verify, _) => verify_applied(cx, step).await.map(|()| StepStage::Verified),
        (Approve, Some((_, Some(saved)))) => approve(cx, step, saved).await,
        (Apply, Some((snapshot, Some(saved)))) => {
            apply(cx, step, saved, snapshot, &mut planning.stale_plans).await.map(|()| StepStage::Begun)
        }
        (LeaveToOwner, Some((snapshot, saved))) => {
            leave_to_owner(cx, step, &snapshot.state, saved.as_ref()).await.map(|()| StepStage::Waiting)
        }
        (VerifyUnchanged, Some((snapshot, saved))) => {
            verify_unchanged(cx, step, &snapshot.state, saved.as_ref()).await.map(|()| StepStage::Verified)
        }
        // Whatever needs a plan and finds none makes one first.
        (Plan | Approve | Apply | LeaveToOwner | VerifyUnchanged, _) => {
            planning.plan = None;
            plan(cx, step).await.map(|(stage, snapshot, saved)| {
                planning.plan = Some((snapshot, saved));
                stage
            })
        }
    };
    // Or the next run would blame the operator for what the engine wrote.
    let is_leaving = matches!(stage, Err(_) | Ok(StepStage::Waiting)) && cx.state().phase(step.id()) != Phase::Pending;
    let pinned = if is_leaving { absorb_rewrites(cx, cx.stack(step)).await } else { Ok(()) };
    let stage = stage.map_err(|failure| failure.amend(|it| it.step = it.step.take().or(Some(step.id().clone()))))?;
    pinned.map(|()| stage)
}

/// What the actions of one step pass on to each other.
#[derive(Default)]
struct Planning {
    /// A stack whose plans run remotely has no saved plan.
    plan: Option<(StateSnapshot, Option<SavedPlan>)>,
    stale_plans: usize,
}

/// Records a stop. If even that fails, as on a full disk, the stop is still reported.
async fn stop(cx: &Context<'_>, step: Option<&StepId>, Failure(found): Failure) -> Rc<WindowState> {
    let mut state = cx.state();
    let is_first = |(at, finding): &(usize, &Finding)| !found[..*at].contains(finding);
    let findings = found.iter().enumerate().filter(is_first).map(|(_, it)| with_fitting_hint(cx.spec, it.clone()));
    let mut findings: Vec<_> = findings.collect();
    let broken_off = state.pinned_steps().map(|step| step.id.clone()).find(|id| state.phase(id).is_broken_off());
    let needs_decision = needs_decision(cx, &findings);
    // Whatever stopped the window may be what a reused plan did not see.
    cx.spec.stack_ids().into_iter().for_each(|stack| forget_plans(cx.session, stack));
    let (step, seen) = (broken_off.or(step.cloned()), cx.session.seen.take());
    let event = Event::Stopped { step: step.clone(), findings: findings.clone(), needs_decision, seen: seen.clone() };
    let has_waited = findings.iter().any(|finding| finding.code == Code::JournalUnreachable);
    let recorded = match cx.record(event).await {
        Ok(()) if !has_waited => cx.settle().await,
        recorded => recorded,
    };
    let Err(Failure(unrecorded)) = recorded else {
        // While the window is open, it keeps the stack from being forgotten. A decision to abandon it tries again.
        if !has_waited {
            let _ = record_unfinished(cx.window, cx.project, &state, cx.records).await;
        }
        return cx.state();
    };
    let needs_decision = cx.state().needs_decision();
    if !findings.iter().any(|finding| unrecorded.iter().any(|other| other.code == finding.code)) {
        findings.extend(unrecorded);
    }
    let unsaved = Rc::make_mut(&mut state);
    (unsaved.halt, unsaved.seen) = (Halt::Stopped { step, findings, needs_decision, held: false }, seen);
    state
}

fn needs_decision(cx: &Context<'_>, findings: &[Finding]) -> bool {
    use Code::*;
    let state = cx.state();
    let has = |is_such: fn(Code) -> bool| findings.iter().any(|finding| finding.is_error() && is_such(finding.code));
    let is_broken_off = state.pinned_steps().any(|step| state.phase(&step.id).is_broken_off());
    let is_repeatable = state.turn().and_then(|id| state.pinned_task(id)).is_some_and(|task| task.repeatable);
    let is_tried_again = |code| is_repeatable && matches!(code, CommandFailed | CommandInterrupted);
    let is_lasting = is_broken_off
        || findings.iter().any(|it| it.is_error() && !it.code.clears_on_rerun() && !is_tried_again(it.code));
    // `apply` rehearses what is left and asks again, which is all that a refused plan or a plain failure needs.
    let is_settled = if is_broken_off { cx.has_failed_plainly.get() } else { !state.has_step_under_way() };
    let is_beyond_code =
        has(|code| matches!(code, ForeignWrite | LineageChanged | ApplyInterrupted | Untracked | NotConverged));
    state.has_applied() && is_lasting && !(cx.spec.is_everyday() && is_settled && !is_beyond_code)
}
