//! What a person can tell a window between runs: an approval, or a decision after a stop.

use super::apply::unsaved_state;
use super::binding::{bind, bound_steps};
use super::{Standing, Window};
use crate::finding::{Code, Failure, Finding, Result};
use crate::journal::{Binding, Decision, Event, History, Marks, Phase};
use crate::workbench::operator;
use crate::workbench::{Observer, Workbench, mark_of};

/// A shorter start of a digest could fit a plan that the approver has never seen.
const SHORTEST_DIGEST: usize = 6;

impl Window {
    fn name_or_operator(&self, by: Option<&str>) -> String {
        by.map_or_else(|| operator(&self.root, &self.options), String::from)
    }

    /// Approves the plan at the gate, if it is the one with this digest.
    pub fn approve(&self, digest: Option<&str>, by: Option<&str>) -> Result<Standing> {
        let (_claim, mut journal) = self.claim_window()?;
        let Some((step, plan)) = journal.history().at_gate() else {
            let finding = Finding::error(
                Code::NothingWaiting,
                format!("no plan of the window {} is waiting for approval", self.runbook.name.value),
            );
            return Err(finding.hint(format!("`{}` shows what comes next.", self.command("status"))).into());
        };
        if let Some(digest) = digest.filter(|digest| digest.len() < SHORTEST_DIGEST || !plan.digest.starts_with(digest))
        {
            let finding =
                Finding::error(Code::StalePlan, format!("the plan that is waiting is {}, not {digest}", plan.digest))
                    .step(step);
            return Err(finding
                .hint(format!("Read that plan with `{}`, and approve it by its own digest.", self.command("status")))
                .into());
        }
        journal.append(Event::Approved {
            step: step.into(),
            digest: plan.digest.clone(),
            by: self.name_or_operator(by),
            automatic: false,
        })?;
        Ok(self.standing(journal.history(), None, false))
    }

    pub async fn decide(
        &self,
        decision: Decision,
        reason: &str,
        by: Option<&str>,
        observer: &dyn Observer,
    ) -> Result<Standing> {
        let (_claim, mut journal) = self.claim_window()?;
        let history = journal.history().clone();
        let is_applying = |binding: &Binding| {
            binding.steps.iter().any(|step| matches!(history.step(&step.id).phase, Phase::Applying { .. }))
        };
        let binding = match &history.binding {
            _ if history.is_closed() => {
                return Err(refused("the window is closed".into(), "For a new change, write a new runbook."));
            }
            Some(binding) if is_applying(binding) => {
                let hint = format!("`{}` waits for it, and checks what it did.", self.command("run"));
                return Err(refused(
                    "an apply of this window is still running, or has not been looked at".into(),
                    &hint,
                ));
            }
            Some(binding) if history.has_applied() => binding,
            _ => {
                return Err(refused(
                    "the window has started no apply, so there is nothing to decide".into(),
                    "Nothing is bound yet: mend the cause and run it again, or leave it.",
                ));
            }
        };
        let accepted = match decision {
            Decision::Forward if !history.needs_decision() => {
                return Err(refused(
                    "the window is not waiting for a decision".into(),
                    &format!("Go on with `{}`.", self.command("run")),
                ));
            }
            Decision::Forward => Some(self.accept_the_present(&history, binding, observer).await?),
            Decision::Hold | Decision::Abandon => None,
        };
        journal.append(Event::Decided { decision, reason: reason.into(), by: self.name_or_operator(by), accepted })?;
        if decision == Decision::Abandon {
            self.tidy_up();
        }
        Ok(self.standing(journal.history(), None, false))
    }

    /// Binds the window to the runbook, the code and the states as they now are.
    async fn accept_the_present(
        &self,
        history: &History,
        old: &Binding,
        observer: &dyn Observer,
    ) -> Result<(Binding, Marks)> {
        let (project, steps) = (self.project()?, bound_steps(&self.runbook));
        for begun in old.steps.iter().filter(|step| !history.step(&step.id).applies.is_empty()) {
            if !steps.iter().any(|step| step.id == begun.id && step.stack == begun.stack) {
                return Err(refused(
                    format!("the step {} has been applied, and is no longer in the runbook", begun.id),
                    "Put it back: the window's record depends on it.",
                ));
            }
        }
        let is_applied = |stack: &str| {
            old.steps.iter().any(|step| step.stack == stack && !history.step(&step.id).applies.is_empty())
        };
        for dropped in old.steps.iter().filter(|step| {
            history.step(&step.id).phase != Phase::Finished
                && !steps.iter().any(|kept| kept.stack == step.stack && history.step(&kept.id).phase != Phase::Finished)
        }) {
            let is_listed = self.runbook.watched().any(|stack| stack == dropped.stack)
                || self.runbook.out_of_scope.iter().any(|entry| **entry.stack == dropped.stack);
            if let Some(edge) =
                project.estate.producers_of(&dropped.stack).iter().find(|edge| !is_listed && is_applied(&edge.producer))
            {
                let why = format!(
                    "{} reads {}, which has been applied, and its step is no longer in the runbook",
                    dropped.stack, edge.producer
                );
                return Err(refused(why, "Put the step back, or list the stack under `out_of_scope` with a reason."));
            }
        }
        let bench = Workbench::new(&project, Some(&self.runbook.source.name), None, observer)?;
        let stacks = self.runbook.stacks();
        if let Some((file, id)) = stacks.iter().find_map(|id| Some((unsaved_state(&self.root, project.stack(id))?, id)))
        {
            let hint = format!(
                "Run `{} state push errored.tfstate` in that folder, then delete the file.",
                bench.keyword(project.stack(id))
            );
            return Err(refused(format!("{file} holds a state that the backend does not have"), &hint));
        }
        let mut marks = Marks::new();
        for (id, state) in stacks.iter().zip(bench.each(&stacks, async |id| bench.pull(project.stack(id)).await).await)
        {
            let state = state?;
            self.remember(&mark_of(&state), &state.digests());
            marks.insert(id.to_string(), mark_of(&state));
        }
        Ok((bind(&bench, &self.runbook, old.base.clone().map(|(_, commit)| commit), old.dropped_reads.clone())?, marks))
    }
}

fn refused(why: String, hint: &str) -> Failure {
    Finding::error(Code::DecisionRefused, why).hint(hint).into()
}
