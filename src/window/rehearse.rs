//! Rehearsing a spec's steps.

use crate::executor::{Executor, Session};
use crate::finding::{Finding, Result};
use crate::ids::StepId;
use crate::journal::{DroppedRead, Rehearsal};
use crate::rehearsal::{Method, RehearsalStep, Rehearsed, Role, Terms, list_tasks, rehearse, report};
use crate::spec::{ApplyStep, StepSpec, Task, WindowSpec};

pub fn rehearsal_steps<'s>(spec: &'s WindowSpec) -> Vec<RehearsalStep<'s>> {
    let step = |(index, step): (usize, &'s ApplyStep)| {
        let role =
            if step.rehearse == Some(false) { Role::Unseen("its step has `rehearse: false`") } else { Role::Planned };
        let bare = RehearsalStep::new(step.id().clone(), step.stack(), role);
        let tasks_before = spec.steps_before(step.id()).iter().filter_map(StepSpec::as_task).collect();
        RehearsalStep { in_runbook: Some((index, step)), destroy: step.destroy, tasks_before, ..bare }
    };
    spec.applies().enumerate().map(step).collect()
}

/// The plans of some of a spec's steps.
pub struct SpecRehearsal<'a> {
    spec: &'a WindowSpec,
    pub rehearsed: Rehearsed<'a>,
    /// The place in that of each step.
    pub order: Vec<usize>,
    tasks: Vec<&'a Task>,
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
        let mut steps: Vec<_> = rehearsal_steps(spec).into_iter().filter(|step| is_wanted(&step.id)).collect();
        steps.iter_mut().for_each(|step| step.tasks_before.retain(|task| is_wanted(&task.id)));
        let tasks = spec.tasks().map(|(_, task)| task).filter(|task| is_wanted(&task.id)).collect();
        if let Some((rehearsed, order)) = earlier.and_then(|earlier| earlier.as_of(steps.clone())) {
            return Ok(Self { spec, rehearsed, order, tasks });
        }
        let order = (0..steps.len()).collect();
        Ok(Self { spec, rehearsed: rehearse(executor, steps, method).await?, order, tasks })
    }

    pub fn judge(
        &self,
        session: &Session,
        dropped_reads: &[DroppedRead],
        is_unattended: bool,
    ) -> (Rehearsal, Vec<Finding>) {
        let terms = Terms { spec: Some(self.spec), dropped_reads, is_unattended };
        let (mut rehearsal, findings) = report(session, &self.rehearsed, &self.order, terms);
        list_tasks(session, self.spec, &self.tasks, &mut rehearsal);
        (rehearsal, findings)
    }
}
