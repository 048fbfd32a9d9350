//! Rehearsing a spec's steps.

use crate::executor::Executor;
use crate::finding::{Finding, Result};
use crate::ids::StepId;
use crate::journal::{DroppedRead, Rehearsal};
use crate::rehearsal::{RehearsalStep, Role, Terms, rehearse, report};
use crate::spec::{ApplyStep, WindowSpec};

pub fn rehearsal_steps<'s>(spec: &'s WindowSpec) -> Vec<RehearsalStep<'s>> {
    let step = |(index, step): (usize, &'s ApplyStep)| {
        let role =
            if step.rehearse == Some(false) { Role::Unseen("its step has `rehearse: false`") } else { Role::Planned };
        RehearsalStep { in_runbook: Some((index, step)), ..RehearsalStep::new(step.id().clone(), step.stack(), role) }
    };
    spec.applies().enumerate().map(step).collect()
}

pub async fn rehearse_steps(
    spec: &WindowSpec,
    executor: &dyn Executor,
    dropped_reads: &[DroppedRead],
    is_unattended: bool,
    is_wanted: impl Fn(&StepId) -> bool,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let steps = rehearsal_steps(spec).into_iter().filter(|step| is_wanted(&step.id));
    let rehearsed = rehearse(executor, steps.collect()).await?;
    let (terms, order) = (Terms { spec: Some(spec), dropped_reads, is_unattended }, 0..rehearsed.steps.len());
    Ok(report(executor.session(), &rehearsed, &order.collect::<Vec<_>>(), terms))
}
