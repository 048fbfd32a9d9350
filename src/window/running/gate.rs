//! The gate: showing a plan, and getting it approved.

use super::run::{Flow, Run};
use super::saved_plan::SavedPlan;
use crate::executor::{Answer, Progress, Work, Workbench};
use crate::files;
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::Event;
use crate::spec::Step;

pub const PLAN_TEXT: &str = "plan.txt";

impl Run<'_> {
    pub fn is_approved(&self, step: &Step, saved: &SavedPlan) -> Option<String> {
        let (history, summary) = (self.with_history(|history| history.step(step.id())), &saved.summary);
        let has_enough = history.approvers(&summary.digest).len() >= summary.approvals_needed;
        history.approval.filter(|(digest, _)| *digest == summary.digest && has_enough).map(|(_, by)| by)
    }

    pub async fn gate(&self, index: usize, saved: &SavedPlan) -> Result<Flow> {
        let ((step, stack), observer) = (self.step(index), self.bench.observer);
        if let Some(made_on) = self.with_history(|history| {
            let recorded = history.step(step.id()).plan.map(|(plan, _)| plan.approvals_needed);
            (recorded != Some(saved.summary.approvals_needed)).then(|| history.expected.get(&stack.id).cloned())?
        }) {
            self.record(Event::Planned { step: step.id().into(), plan: saved.summary.clone(), made_on })?;
        }
        let approver = self.is_approved(step, saved);
        let is_automatic = self.options.auto_approve && saved.summary.approvals_needed == 0;
        let waits = self.options.plan_only
            || (approver.is_none() && !is_automatic && (self.options.auto_approve || !observer.can_ask()));
        if self.options.full_plan {
            observer.notify(Progress::FullPlan(&self.plan_text(stack, saved).await?));
        }
        // A plan that waits is the run's result, and is shown as that.
        if !waits {
            observer.notify(Progress::Plan(&saved.summary));
        }
        if let Some(by) = approver.filter(|_| !waits) {
            observer.notify(Progress::Approved { by: &by });
            return Ok(Flow::Onward);
        }
        let by = match is_automatic {
            true => format!("{} (--auto-approve)", self.bench.project.operator()),
            false if !waits && self.ask(stack, saved).await? => self.bench.project.operator(),
            false => return self.plan_text(stack, saved).await.map(|_| Flow::Paused),
        };
        self.record(Event::Approved {
            step: step.id().into(),
            digest: saved.summary.digest.clone(),
            by,
            automatic: is_automatic,
        })?;
        match self.is_approved(step, saved) {
            Some(_) => Ok(Flow::Onward),
            None => self.plan_text(stack, saved).await.map(|_| Flow::Paused),
        }
    }

    async fn ask(&self, stack: &Stack, saved: &SavedPlan) -> Result<bool> {
        loop {
            let answer = tokio::select! {
                answer = self.bench.observer.ask(&stack.id) => answer,
                () = self.bench.interrupt.requested() => return Err(Workbench::interrupted().into()),
            };
            match answer {
                Answer::ShowFullPlan => {
                    self.bench.observer.notify(Progress::FullPlan(&self.plan_text(stack, saved).await?))
                }
                answer => return Ok(answer == Answer::Apply),
            }
        }
    }

    /// The engine's rendering of the plan, masked. It is kept beside the plan for whoever is to approve it.
    async fn plan_text(&self, stack: &Stack, saved: &SavedPlan) -> Result<String> {
        let path = saved.folder.join(PLAN_TEXT);
        if let Ok(text) = std::fs::read_to_string(&path) {
            return Ok(text);
        }
        let text = self
            .bench
            .workdir(stack)
            .await?
            .plan_text(&saved.folder)
            .await
            .map_err(|error| self.bench.explain(stack, &Work::Plan, error))?;
        let text = self.bench.secrets.borrow().mask(&text);
        files::write_whole(&path, text.as_bytes(), 0o600)?;
        Ok(text)
    }
}
