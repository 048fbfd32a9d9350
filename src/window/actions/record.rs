//! Keeping the record of a stack's last apply in step with the window.

use super::backup::state_before_first_apply;
use super::context::Context;
use super::step::absorb_rewrites;
use crate::executor::forget_plans;
use crate::finding::{Finding, Result, warning};
use crate::spec::ApplyStep;
use crate::tf::{State, StateRead};
use crate::window::records::{AppliedStep, record_step, record_unfinished};

/// A run that is killed cannot say afterwards that the stack is no longer as its record has it.
pub async fn record_apply_started(cx: &Context<'_>) -> Result<()> {
    let marked = record_unfinished(cx.window, cx.project, &cx.state(), cx.records).await;
    // A runbook's step warns of this when it ends.
    if cx.spec.is_everyday() { marked } else { Ok(()) }
}

pub async fn record_last_apply(cx: &Context<'_>, step: &ApplyStep, state: &State, reads: &[StateRead]) -> Result<()> {
    absorb_rewrites(cx, cx.stack(step)).await?;
    forget_plans(cx.session, step.stack());
    let before = state_before_first_apply(cx, step);
    let applied = AppliedStep { step, state, before: before.as_deref(), reads };
    let save = async || record_step(cx.window, cx.session, &cx.state(), cx.records, applied).await;
    match cx.spec.is_everyday() {
        true => cx.settle().await.map(|()| save())?.await,
        // A runbook does not need the record, and its runner may not be allowed to write it.
        false => save().await.or_else(|failure| cx.fail_on_errors([unrecorded(step, failure.0)])),
    }
}

fn unrecorded(step: &ApplyStep, causes: Vec<Finding>) -> Finding {
    warning!(InvalidRecord, "the record of the last apply of {} was not written", step.stack())
        .stack(step.stack())
        .evidence(causes.into_iter().map(|cause| cause.message))
        .hint("`tforch stacks` and `tforch apply` go by its earlier record until it is applied again.")
}
