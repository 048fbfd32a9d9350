//! The beginning and the end of a step.

use super::context::Context;
use super::per_stack::pin_on_first_use;
use super::saved_plan::discard_plan;
use crate::executor::Progress;
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::{Event, Phase};
use crate::sandbox::version_note;
use crate::spec::ApplyStep;
use crate::window::baseline::unfit_backend;
use crate::window::pins::{code_differences, identity_difference};

pub async fn begin(cx: &Context<'_>, step: &ApplyStep) -> Result<()> {
    let stack = cx.stack(step);
    cx.session.notify(Progress::Step {
        number: cx.spec.steps_before(step.id()).len() + 1,
        of: cx.spec.steps.len(),
        id: step.id(),
        stack: Some(&stack.id),
        owners: &stack.owners,
        reason: step.reason.as_deref(),
    });
    check_code(cx, stack)?;
    pin_on_first_use(cx, stack).await?;
    check_identity(cx, stack).await?;
    // A step that a decision has added, or whose backend a fix has changed, was not there for the baseline.
    if !step.is_owners() && cx.state().phase(step.id()) == Phase::Pending {
        cx.session.fail_on_errors(unfit_backend(cx.executor, stack).await?)?;
    }
    for change in cx.state().pinned_stack(&stack.id).into_iter().flat_map(|pinned| &pinned.versions) {
        cx.session.remark(version_note(&stack.id, change));
    }
    Ok(())
}

pub async fn finish(cx: &Context<'_>, step: &ApplyStep) -> Result<()> {
    absorb_rewrites(cx, cx.stack(step)).await?;
    cx.record(Event::StepFinished { step: step.id().clone() }).await?;
    discard_plan(cx, step);
    Ok(())
}

pub fn check_code(cx: &Context<'_>, stack: &Stack) -> Result<()> {
    cx.session.fail_on_errors(cx.with_pinned(|pinned| code_differences(cx.session, pinned, |id| id == stack.id))?)
}

pub async fn check_identity(cx: &Context<'_>, stack: &Stack) -> Result<()> {
    let now = cx.executor.identity(stack).await?;
    cx.session.fail_on_errors(cx.state().pinned_stack(&stack.id).and_then(|it| identity_difference(it, now.as_deref())))
}

pub async fn absorb_rewrites(cx: &Context<'_>, stack: &Stack) -> Result<()> {
    let files = cx.state().pinned_stack(&stack.id).map(|it| cx.session.sources.rewritten(stack, &it.fingerprint));
    match files.filter(|files| !files.is_empty()) {
        Some(files) => cx.record(Event::FilesRewritten { files }).await,
        None => Ok(()),
    }
}
