//! Rehearsing a spec's steps.

use crate::executor::Executor;
use crate::finding::{Finding, Result};
use crate::ids::StepId;
use crate::journal::{DroppedRead, Rehearsal};
use crate::rehearsal::{RehearsalStep, Role, Terms, rehearse, report};
use crate::spec::WindowSpec;

pub fn rehearsal_steps(spec: &WindowSpec) -> Vec<RehearsalStep<'_>> {
    let parts = spec.applies().into_iter().enumerate().map(|(index, step)| RehearsalStep {
        id: step.id().clone(),
        stack: step.stack(),
        step: Some((index, step)),
        role: if step.rehearse == Some(false) { Role::Unseen("its step has `rehearse: false`") } else { Role::Planned },
        recorded: None,
    });
    parts.collect()
}

pub async fn rehearse_steps(
    spec: &WindowSpec,
    executor: &dyn Executor,
    dropped_reads: &[DroppedRead],
    is_unattended: bool,
    is_wanted: impl Fn(&StepId) -> bool,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let parts = rehearsal_steps(spec).into_iter().filter(|part| is_wanted(&part.id));
    let rehearsed = rehearse(executor, parts.collect()).await?;
    let (terms, order) = (Terms { spec: Some(spec), dropped_reads, is_unattended }, 0..rehearsed.parts.len());
    Ok(report(executor.session(), &rehearsed, &order.collect::<Vec<_>>(), terms))
}
