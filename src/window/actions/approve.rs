//! Showing a plan, and getting it approved.

use super::approve_window::{ask, why_it_asks_again, window_approvers};
use super::context::Context;
use super::staleness::SavedPlan;
use crate::executor::{Answer, Progress, Question};
use crate::files;
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::{Event, PLAN_TEXT};
use crate::spec::ApplyStep;
use crate::window::schedule::StepStage;

pub async fn approve(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan) -> Result<StepStage> {
    let (stack, observer) = (cx.stack(step), cx.session.observer);
    let recorded = cx.state().step(step.id()).plan.map(|(plan, _)| plan.approvals_needed);
    if let Some(made_on) = cx.expected(&stack.id).filter(|_| recorded != Some(saved.summary.approvals_needed)) {
        cx.record(Event::Planned { step: step.id().clone(), plan: saved.summary.clone(), made_on }).await?;
    }
    if cx.state().step(step.id()).approved_by(&saved.summary).is_none() {
        for by in window_approvers(cx, step, saved) {
            let (step, digest) = (step.id().clone(), saved.summary.digest.clone());
            cx.record(Event::Approved { step, digest, by, automatic: false }).await?;
        }
    }
    let approver = cx.state().step(step.id()).approved_by(&saved.summary);
    let is_automatic = cx.options.auto_approve && saved.summary.approvals_needed == 0;
    let waits = cx.options.plan_only || (approver.is_none() && !is_automatic && !cx.may_ask_for_approval());
    if approver.is_none() && !is_automatic {
        cx.fail_on_errors(why_it_asks_again(cx, step, saved))?;
    }
    if cx.options.full_plan {
        observer.notify(Progress::FullPlan(&full_plan(cx, stack, saved).await?));
    }
    // A plan that waits is the run's result, and is shown as that.
    if !waits {
        observer.notify(Progress::Plan(&saved.summary));
    }
    if let Some(by) = approver.filter(|_| !waits) {
        observer.notify(Progress::Approved { by: &by });
        return Ok(StepStage::Approved);
    }
    let by = match is_automatic {
        true => format!("{} (--auto-approve)", cx.project.operator()),
        false if !waits && ask_operator(cx, stack, saved).await? => cx.project.operator(),
        false => return full_plan(cx, stack, saved).await.map(|_| StepStage::Waiting),
    };
    let digest = saved.summary.digest.clone();
    cx.record(Event::Approved { step: step.id().clone(), digest, by, automatic: is_automatic }).await?;
    match cx.state().step(step.id()).approved_by(&saved.summary) {
        Some(_) => Ok(StepStage::Approved),
        None => full_plan(cx, stack, saved).await.map(|_| StepStage::Waiting),
    }
}

async fn ask_operator(cx: &Context<'_>, stack: &Stack, saved: &SavedPlan) -> Result<bool> {
    loop {
        match ask(cx, Question::Plan(&stack.id)).await? {
            Answer::ShowFullPlan => cx.session.notify(Progress::FullPlan(&full_plan(cx, stack, saved).await?)),
            answer => return Ok(answer == Answer::Apply),
        }
    }
}

/// The engine's rendering of the plan, masked. It is kept beside the plan for whoever is to approve it.
pub async fn full_plan(cx: &Context<'_>, stack: &Stack, saved: &SavedPlan) -> Result<String> {
    let path = saved.folder.join(PLAN_TEXT);
    if let Ok(text) = std::fs::read_to_string(&path) {
        return Ok(text);
    }
    let text = cx.executor.plan_text(stack, &saved.folder).await?;
    files::write_whole(&path, text.as_bytes(), 0o600)?;
    Ok(text)
}
