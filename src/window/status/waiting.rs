//! What waits for a person: a plan, a whole rehearsal, a command, or a manual step.

use super::model::Waiting;
use crate::files::relative;
use crate::ids::StepId;
use crate::journal::{PLAN_TEXT, PlanSummary, Rehearsal, WindowState, restore_values};
use crate::spec::TaskKind;
use crate::window::handle::Window;

pub fn waiting_of(window: &Window, state: &WindowState) -> Option<Waiting> {
    plan(window, state).or_else(|| task(window, state)).or_else(|| whole_window(window, state))
}

fn rehearsal(window: &Window, state: &WindowState) -> Option<Rehearsal> {
    Some(restore_values(state.rehearsal.clone()?, &window.location, state.rehearsed_at))
}

fn bare(window: &Window, state: &WindowState, step: &StepId) -> Waiting {
    let rehearsal = if state.has_applied() { None } else { rehearsal(window, state) };
    Waiting { step: step.clone(), rehearsal, separate: state.has_separate_approvers, ..Waiting::default() }
}

fn plan(window: &Window, state: &WindowState) -> Option<Waiting> {
    let (id, plan) = state.awaiting_approval()?;
    let (step, text) = (state.step(id), window.location.plan_folder(id).join(PLAN_TEXT));
    Some(Waiting {
        approved_by: step.approved_by(plan),
        approvers: step.approvers(&plan.digest),
        plan: restore_values(plan.clone(), &window.location, step.planned_at),
        is_here: text.exists(),
        full_plan: relative::of(&window.root, text),
        ..bare(window, state, id)
    })
}

fn task(window: &Window, state: &WindowState) -> Option<Waiting> {
    let pinned = state.awaiting_person()?;
    let (task, text) = (state.task(&pinned.id), |kind| (pinned.kind == kind).then(|| pinned.text.clone()));
    let (digest, folder) = (pinned.short_digest(), pinned.stack.as_deref().unwrap_or(".").into());
    Some(Waiting {
        approved_by: task.approved_by(pinned),
        approvers: task.approvers(pinned),
        plan: PlanSummary { digest, folder, approvals_needed: task.approvals_needed, ..PlanSummary::default() },
        run: text(TaskKind::Run),
        manual: text(TaskKind::Manual),
        ..bare(window, state, &pinned.id)
    })
}

/// The one approval of `apply` or `destroy`, as if all that its rehearsal shows were one plan.
fn whole_window(window: &Window, state: &WindowState) -> Option<Waiting> {
    let everyday = state.awaiting_window_approval()?;
    let (shown, rehearsal) = (everyday.shown.as_ref()?, rehearsal(window, state)?);
    let plan = PlanSummary {
        digest: shown.digest.clone(),
        approvals_needed: shown.approvals_needed,
        changes: rehearsal.steps.iter().flat_map(|step| &step.changes).map(|change| change.line.clone()).collect(),
        outputs: rehearsal.steps.iter().flat_map(|step| step.outputs.clone()).collect(),
        ..PlanSummary::default()
    };
    Some(Waiting {
        step: rehearsal.steps.iter().find(|step| step.may_change())?.id.clone(),
        approved_by: everyday.approved_by(),
        approvers: everyday.approvers(),
        plan,
        whole_window: true,
        rehearsal: Some(rehearsal),
        separate: state.has_separate_approvers,
        ..Waiting::default()
    })
}
