//! Rehearsing a spec's steps.

use crate::executor::{Executor, Session};
use crate::finding::{Finding, Result};
use crate::ids::StepId;
use crate::journal::{DroppedRead, Rehearsal};
use crate::rehearsal::{Method, RehearsalStep, Rehearsed, Role, Terms, rehearse, report};
use crate::spec::{ApplyStep, WindowSpec};

pub fn rehearsal_steps<'s>(spec: &'s WindowSpec) -> Vec<RehearsalStep<'s>> {
    let step = |(index, step): (usize, &'s ApplyStep)| {
        let role =
            if step.rehearse == Some(false) { Role::Unseen("its step has `rehearse: false`") } else { Role::Planned };
        let bare = RehearsalStep::new(step.id().clone(), step.stack(), role);
        RehearsalStep { in_runbook: Some((index, step)), destroy: step.destroy, ..bare }
    };
    spec.applies().enumerate().map(step).collect()
}

/// The plans of some of a spec's steps.
pub struct SpecRehearsal<'a> {
    spec: &'a WindowSpec,
    pub rehearsed: Rehearsed<'a>,
    /// The place in that of each step.
    pub order: Vec<usize>,
}

impl<'a> SpecRehearsal<'a> {
    /// An `earlier` rehearsal of the same stacks is taken over, if its order has given the same plans.
    pub async fn of(
        spec: &'a WindowSpec,
        executor: &dyn Executor,
        is_wanted: impl Fn(&StepId) -> bool,
        method: Method<'_>,
        earlier: Option<&Rehearsed<'a>>,
    ) -> Result<Self> {
        let steps: Vec<_> = rehearsal_steps(spec).into_iter().filter(|step| is_wanted(&step.id)).collect();
        if let Some((rehearsed, order)) = earlier.and_then(|earlier| earlier.as_of(steps.clone())) {
            return Ok(Self { spec, rehearsed, order });
        }
        let order = (0..steps.len()).collect();
        Ok(Self { spec, rehearsed: rehearse(executor, steps, method).await?, order })
    }

    pub fn judge(
        &self,
        session: &Session,
        dropped_reads: &[DroppedRead],
        is_unattended: bool,
    ) -> (Rehearsal, Vec<Finding>) {
        report(session, &self.rehearsed, &self.order, Terms { spec: Some(self.spec), dropped_reads, is_unattended })
    }
}
