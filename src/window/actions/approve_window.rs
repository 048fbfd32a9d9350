//! The one approval of `apply` and `destroy`, and which real plans it covers.

use std::collections::BTreeMap;

use super::context::Context;
use super::staleness::SavedPlan;
use super::step::check_code;
use crate::checks::{Tolerances, planned_values, values_not_shown};
use crate::executor::{Answer, Progress, Question, interrupted};
use crate::files::digest_of;
use crate::finding::{Finding, Result, warning};
use crate::journal::{Decision, Event, PinnedStack, Shown};
use crate::spec::ApplyStep;
use crate::tf::Action;
use crate::window::rehearse::SpecRehearsal;

/// What a `paused` record names in place of a step.
const WHOLE_WINDOW: &str = "the rehearsal";

/// Nothing, if every plan is empty.
pub fn to_be_approved(cx: &Context<'_>, rehearsal: &SpecRehearsal, pins: &[PinnedStack]) -> Option<Shown> {
    let (mut values, mut covered, mut is_destructive) = (BTreeMap::new(), Vec::new(), false);
    for &at in &rehearsal.order {
        let (step, outcome) = (&rehearsal.rehearsed.steps[at], &rehearsal.rehearsed.outcomes[at]);
        let stack = cx.project.stack(step.stack);
        let plan = outcome.plan.as_ref().filter(|_| outcome.is_conclusive());
        let effective = plan.map(|plan| Tolerances::of_step(stack, None).effective(plan));
        let has_objects = plan.is_some_and(|plan| !plan.prior_objects.is_empty() || !plan.vanished.is_empty());
        if effective.as_ref().is_some_and(|it| it.is_empty()) && !(step.destroy && has_objects) {
            continue;
        }
        is_destructive |=
            step.destroy || effective.iter().flat_map(|it| &it.changes).any(|it| it.action <= Action::Forget);
        values.extend(effective.as_ref().map(|it| (step.id.clone(), planned_values(it, &cx.session.secrets.borrow()))));
        // A provisioner's command is in the code and not in the plan.
        let code = cx.session.sources.approval_fingerprint(stack, None);
        let pin = pins.iter().find(|pin| pin.id == stack.id).map(|pin| (&pin.identity, &pin.engine));
        // The digest is printed, so a secret must not go into it.
        let changes =
            effective.map(|it| digest_of(&(it.digests("", &cx.session.secrets.borrow()), values.get(&step.id))));
        covered.push((&step.id, step.destroy, changes, code, pin));
    }
    let (digest, approvals_needed) =
        (digest_of(&covered)[..16].into(), cx.project.config.approvals.needed(is_destructive));
    (!covered.is_empty()).then_some(Shown { digest, approvals_needed, values })
}

/// Whether `--auto-approve` is all the approval that this will get.
pub fn is_unattended(cx: &Context<'_>, shown: &Shown) -> bool {
    let is_approved = cx.state().everyday.as_ref().is_some_and(|it| it.is_enough(shown));
    cx.options.auto_approve && shown.approvals_needed == 0 && !is_approved
}

/// Whether this run has neither the approval nor anybody to ask for it.
pub fn will_wait(cx: &Context<'_>, shown: &Shown) -> bool {
    let is_approved = cx.state().everyday.as_ref().is_some_and(|it| it.is_enough(shown));
    !is_approved && !is_unattended(cx, shown) && !cx.may_ask_for_approval()
}

pub async fn approve_window(cx: &Context<'_>) -> Result<()> {
    let Some(shown) = cx.state().everyday.as_ref().and_then(|it| it.shown.clone()) else { return Ok(()) };
    let approved_by = || cx.state().everyday.as_ref().and_then(|it| it.approved_by());
    let approval = |by, automatic| Event::WindowApproved { digest: shown.digest.clone(), by, automatic };
    if is_unattended(cx, &shown) {
        return cx.record(approval(format!("{} (--auto-approve)", cx.project.operator()), true)).await;
    }
    if approved_by().is_none() && cx.may_ask_for_approval() {
        if ask_operator(cx).await? {
            // Or an edit that was made while the question stood would stop the window only at its own step.
            cx.spec
                .applies()
                .filter(|step| !cx.state().is_finished(step.id()))
                .try_for_each(|step| check_code(cx, cx.stack(step)))?;
            cx.record(approval(cx.project.operator(), false)).await?;
        } else if !cx.state().has_applied() {
            // Or a change that nobody wants would keep its stacks frozen.
            let (reason, by) = ("It was declined at the prompt.".into(), cx.project.operator());
            let (accepted, deleted, rollback, skipped) = Default::default();
            return cx
                .conclude(Event::Decided {
                    decision: Decision::Abandon,
                    reason,
                    by,
                    accepted,
                    deleted,
                    rollback,
                    skipped,
                })
                .await;
        }
    }
    let Some(by) = approved_by() else { return cx.conclude(Event::Paused { step: WHOLE_WINDOW.into() }).await };
    cx.session.notify(Progress::Approved { by: &by });
    Ok(())
}

async fn ask_operator(cx: &Context<'_>) -> Result<bool> {
    let state = cx.state();
    let steps = state.rehearsal.iter().flat_map(|it| &it.steps).filter(|step| step.may_change());
    let question = Question::Window { stacks: steps.clone().count(), destroy: cx.spec.applies().any(|it| it.destroy) };
    loop {
        match ask(cx, question).await? {
            Answer::ShowFullPlan => {
                for step in steps.clone() {
                    let folder = cx.session.prepared.borrow().get(&step.stack).map(|it| it.folder.clone());
                    let text = match folder {
                        Some(folder) => cx.executor.plan_text(cx.project.stack(&step.stack), &folder).await?,
                        None => {
                            "The engine's full plan can be made only at this step's turn. --full-plan shows it then."
                                .into()
                        }
                    };
                    cx.session.notify(Progress::FullPlan(&format!("{}:\n{text}", step.id)));
                }
            }
            answer => return Ok(answer == Answer::Apply),
        }
    }
}

pub async fn ask(cx: &Context<'_>, question: Question<'_>) -> Result<Answer> {
    tokio::select! {
        answer = cx.session.observer.ask(question) => Ok(answer),
        () = cx.session.interrupt.requested() => Err(interrupted()),
    }
}

/// What a real plan holds beyond its rehearsal. Nothing, if that was not conclusive.
pub fn beyond_what_was_shown(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan) -> Option<Vec<String>> {
    let (state, secrets) = (cx.state(), cx.session.secrets.borrow());
    let rehearsed = state.rehearsal.iter().flat_map(|it| &it.steps).find(|it| it.id == step.id() && it.conclusive)?;
    let shown = state.everyday.as_ref()?.shown.as_ref().and_then(|shown| shown.values.get(step.id()));
    let tolerances = Tolerances::of_step(cx.stack(step), None);
    let divergences = cx.with_checks(step, |checks| checks.divergences(&saved.plan, rehearsed)).ok()?;
    Some(match divergences.is_empty() {
        true => values_not_shown(&tolerances.effective(&saved.plan), shown.unwrap_or(&BTreeMap::new()), &secrets),
        false => divergences.into_iter().filter_map(|finding| finding.address).collect(),
    })
}

/// The people whose approval of the whole window covers this plan.
pub fn window_approvers(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan) -> Vec<String> {
    let state = cx.state();
    let everyday = state.everyday.as_ref().filter(|everyday| everyday.is_approved_by_people());
    let is_within = || beyond_what_was_shown(cx, step, saved).is_some_and(|beyond| beyond.is_empty());
    everyday.filter(|_| is_within()).map(|everyday| everyday.approvers()).unwrap_or_default()
}

pub fn why_it_asks_again(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan) -> Option<Finding> {
    let beyond = beyond_what_was_shown(cx, step, saved).filter(|beyond| !beyond.is_empty())?;
    let finding = warning!(
        PlanDiverged,
        "the plan of {} holds more than its rehearsal showed, so it needs an approval of its own",
        step.stack()
    );
    Some(finding.stack(step.stack()).evidence(beyond))
}
