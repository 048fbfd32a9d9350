//! Planning a step, and every check of that plan.

use std::collections::BTreeMap;

use super::approve_window::{beyond_what_was_shown, window_approvers};
use super::backup::{recall_outputs, state_before_first_apply};
use super::context::Context;
use super::duplicates::duplicate_creates;
use super::own_paths::{stored_own_path, stored_private_path};
use super::per_stack::moved_producers;
use super::saved_plan::{new_plan, saved_or_new_plan};
use super::snapshot::{StateSnapshot, needs_one_snapshot, snapshot, snapshot_after_plan};
use super::staleness::SavedPlan;
use super::step::absorb_rewrites;
use crate::checks::{StepChecks, Tolerances, Turn, late_adoptions, state_move_faults};
use crate::executor::Progress;
use crate::finding::{Code, Finding, Result, error};
use crate::spec::ApplyStep;
use crate::tf::{Action, OutputChange, Plan, State};
use crate::window::schedule::StepStage;
use crate::window::tolerated::show_tolerated;

pub async fn plan(cx: &Context<'_>, step: &ApplyStep) -> Result<(StepStage, StateSnapshot, Option<SavedPlan>)> {
    let stack = cx.stack(step);
    if step.is_owners() && stack.runs_remotely() {
        // With no plan to tell whether it is done, a step that its owner has had before counts as done by the decision since.
        let stage = if cx.state().has_begun(step.id()) { StepStage::Unchanged } else { StepStage::Planned(0) };
        return Ok((stage, snapshot(cx, stack).await?, None));
    }
    if step.destroy {
        // The code of a stack that has nothing left may no longer plan.
        let snapshot = snapshot(cx, stack).await?;
        if snapshot.state.is_empty() {
            cx.session.notify(Progress::NothingToApply);
            return Ok((StepStage::Unchanged, snapshot, None));
        }
    }
    let (snapshot, saved) = snapshot_and_plan(cx, step).await?;
    let plan = &saved.plan;
    recall_outputs(cx, step, &snapshot.state);
    cx.session.fail_on_errors(moved_producers(cx, stack, plan))?;
    let private_path = stored_private_path(cx, stack, plan).or_else(|| stored_own_path(cx, stack, plan));
    cx.session.fail_on_errors(duplicate_creates(cx, step, plan).into_iter().chain(private_path))?;
    let outputs = since_first_apply(cx, step, plan, &snapshot.state);
    cx.check(step, |checks| [against_rehearsal(cx, checks, &saved), checks.plan(plan, &outputs)].concat())?;
    let tolerances = Tolerances::of_step(stack, Some(step));
    if tolerances.effective(plan).is_empty() && !step.destroy {
        cx.session.notify(Progress::NothingToApply);
        show_tolerated(cx.session, stack, &tolerances, plan);
        return Ok((StepStage::Unchanged, snapshot, Some(saved)));
    }
    cx.session.fail_on_errors(state_move_findings(cx, step, &saved))?;
    cx.session.fail_on_errors(cx.executor.check_policies(stack, plan).await?)?;
    Ok((StepStage::Planned(saved.summary.approvals_needed), snapshot, Some(saved)))
}

/// With no runbook, a plan that goes beyond its rehearsal is put to a person, and is refused only if there is none.
fn against_rehearsal(cx: &Context<'_>, checks: &StepChecks, saved: &SavedPlan) -> Vec<Finding> {
    let (state, step, plan) = (cx.state(), checks.step, &saved.plan);
    let rehearsed = state.rehearsal.iter().flat_map(|it| &it.steps).find(|it| it.id == step.id() && it.conclusive);
    let divergences = rehearsed.map(|rehearsed| checks.divergences(plan, rehearsed)).unwrap_or_default();
    if !cx.spec.is_everyday() {
        return divergences;
    }
    let is_approved =
        state.step(step.id()).approvers(&saved.summary.digest).len() >= saved.summary.approvals_needed.max(1);
    if !cx.options.auto_approve
        || saved.summary.approvals_needed > 0
        || is_approved
        || !window_approvers(cx, step, saved).is_empty()
    {
        return Vec::new();
    }
    let beyond = beyond_what_was_shown(cx, step, saved).unwrap_or_default();
    let has_new_drift =
        divergences.is_empty() && !beyond.is_empty() && plan.changes.iter().any(|it| plan.undoes_drift(it));
    let finding =
        error!(PlanDiverged, "the plan of {} would undo drift that is newer than its rehearsal", step.stack());
    let finding = has_new_drift.then(|| finding.stack(step.stack()).evidence(beyond));
    divergences.into_iter().chain(finding).chain(checks.needs_allowing(plan)).collect()
}

/// Where the states have been read before, their secrets are known, and the plan need not wait for them.
async fn snapshot_and_plan(cx: &Context<'_>, step: &ApplyStep) -> Result<(StateSnapshot, SavedPlan)> {
    let stack = cx.stack(step);
    let is_fresh = cx.state().step(step.id()).plan.is_none();
    let is_familiar = cx.session.seen.borrow().get(&stack.id).is_some_and(|version| version.lineage.is_some());
    let (taken, saved) = if is_fresh && is_familiar && needs_one_snapshot(cx, step) {
        let saved = new_plan(cx, step).await;
        (snapshot_after_plan(cx, stack).await, saved)
    } else if is_fresh && is_familiar {
        cx.executor.init(stack).await?;
        futures_util::future::join(snapshot(cx, stack), new_plan(cx, step)).await
    } else {
        let taken = snapshot(cx, stack).await?;
        let saved = saved_or_new_plan(cx, step, &taken.state).await;
        (Ok(taken), saved)
    };
    absorb_rewrites(cx, stack).await?;
    Ok((taken?, saved?))
}

/// The plan's output changes, counted from before the step began, so that a second attempt keeps the same assertions.
fn since_first_apply(cx: &Context<'_>, step: &ApplyStep, plan: &Plan, state: &State) -> BTreeMap<String, OutputChange> {
    let mut outputs = plan.outputs_against(state);
    if let Some(earlier) = state_before_first_apply(cx, step) {
        for (name, removal) in State::default().output_changes(&earlier) {
            outputs.entry(name).or_insert(removal);
        }
        for (name, change) in &mut outputs {
            change.before = earlier.outputs.get(name).map(|output| output.value.clone()).unwrap_or_default();
            change.compare_type(earlier.outputs.get(name));
        }
    }
    outputs
}

/// The earlier steps count as they were applied, and the later ones as they were rehearsed.
fn state_move_findings(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan) -> Vec<Finding> {
    if saved.summary.changes.iter().all(|change| change.object.is_none() && !change.imports) {
        return Vec::new();
    }
    let (index, steps) = (cx.spec.position(step), Vec::from_iter(cx.spec.applies()));
    let rehearsal = cx.state().rehearsal.clone().unwrap_or_default();
    let applied = |step: &&ApplyStep| {
        cx.state().step(step.id()).applies.into_iter().flat_map(|it| it.plan).flat_map(|it| it.changes).collect()
    };
    let applied: Vec<Vec<_>> = steps[..index].iter().map(applied).collect();
    let turn = |at: usize| {
        let step = steps[at];
        let rehearsed =
            rehearsal.steps.iter().filter(|it| it.id == step.id()).flat_map(|it| &it.changes).map(|it| &it.line);
        let changes = match applied.get(at) {
            Some(lines) => lines.iter().collect(),
            None if at == index => saved.summary.changes.iter().collect(),
            None => rehearsed.collect(),
        };
        Turn { step: step.id(), stack: step.stack(), changes }
    };
    let turns: Vec<_> = (0..steps.len()).map(turn).collect();
    let is_unseen = |step: &&&ApplyStep| {
        step.stack() != turns[index].stack && rehearsal.steps.iter().all(|it| it.id != step.id() || !it.planned)
    };
    let unseen: Vec<_> = steps[index + 1..].iter().filter(is_unseen).collect();
    let blind = saved.summary.changes.iter().filter(|line| line.action <= Action::Forget).filter_map(|line| {
        let target = format!("{}.", line.resource_type());
        let may_take = |step: &ApplyStep| cx.stack(step).import_targets.iter().any(|it| it.contains(&target));
        let (stack, action, address) = (step.stack(), line.action, &line.address);
        let taker = unseen.iter().find(|step| may_take(step))?.id();
        let message = format!(
            "{stack} would {action} {address} before {taker} has run its imports, one of which may be of that object"
        );
        let hint = "If it is, move that step above this one, and let go of the object with a `removed` block.";
        Some(Finding::warning(Code::StateMoveBroken, message).stack(stack).address(address).hint(hint))
    });
    state_move_faults(&turns, index).into_iter().chain(late_adoptions(&turns, index)).chain(blind).collect()
}
