//! What a person can tell a window between runs: an approval, or a decision after a stop.

use super::Window;
use super::binding::{bind, bind_from_afar, bind_stack, bound_steps};
use super::standing::WindowStatus;
use crate::executor::{Observer, Workbench};
use crate::files::TforchDir;
use crate::finding::{Code, Failure, Finding, Result, without_escapes};
use crate::journal::{Decision, Event, Phase, PinnedInputs, Rollback, StateVersions, WindowState, version_of};
use crate::project::operator;

/// A shorter start of a digest could fit a plan that the approver has never seen.
const SHORTEST_DIGEST: usize = 6;

#[derive(Clone, Copy)]
pub struct DecisionRequest<'a> {
    pub decision: Decision,
    pub reason: &'a str,
    pub by: Option<&'a str>,
    /// Unrecorded objects that have been deleted by hand, and so may be created again.
    pub deleted: &'a [String],
}

impl Window {
    fn name_or_operator(&self, by: Option<&str>) -> String {
        without_escapes(&by.map_or_else(|| operator(&self.root, &self.options), String::from))
    }

    /// Approves the plan at the gate, if it is the one with this digest.
    pub fn approve(&self, digest: Option<&str>, by: Option<&str>) -> Result<WindowStatus> {
        let (_claim, mut journal) = self.claim_window()?;
        if let Some(back) = self.way_back(journal.history())?.filter(|_| !journal.history().is_closed()) {
            return self.with_way_back(
                self.standing(journal.history(), None, false),
                journal.history(),
                Some(back.approve(digest, by)?),
            );
        }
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

    pub async fn decide(&self, ruling: &DecisionRequest<'_>, observer: &dyn Observer) -> Result<WindowStatus> {
        let (claim, mut journal) = self.claim_window()?;
        let history = journal.history().clone();
        // That lifts the freeze of a window which is not going to be run after all.
        if ruling.decision == Decision::Abandon && !history.has_applied() && !history.held_stacks().is_empty() {
            journal.append(self.decided(ruling, None, None))?;
            self.let_go(claim, journal.history());
            return Ok(self.standing(journal.history(), None, false));
        }
        let binding = self.decidable(&history)?;
        let is_with_owner = binding.steps.iter().any(|step| history.phase(&step.id) == Phase::HandedOver);
        let back = self.way_back(&history)?;
        let mut back = back.map(|window| window.claim_window().map(|claimed| (window, claimed))).transpose()?;
        let begun = back.as_mut().filter(|(_, (_, journal))| journal.history().has_applied());
        let back_history = begun.as_ref().map(|(_, (_, journal))| journal.history());
        let deleted = self.deleted_by_decision(ruling.deleted, &history, back_history)?;
        let ruling = &DecisionRequest { deleted: &deleted, ..*ruling };
        let (mut accepted, mut way_back) = (None, None);
        match (ruling.decision, begun) {
            (Decision::Forward, Some(_)) => {
                return Err(refused(
                    "the way back has started an apply".into(),
                    "Decide `back` to go on with it, or abandon the window and plan a new one.",
                ));
            }
            (decision, Some((window, (_, journal)))) => {
                let history = journal.history().clone();
                let binding = window.decidable(&history)?;
                if decision == Decision::Back && history.needs_decision() {
                    let accepted = Some(window.accept_the_present(&history, binding, observer).await?);
                    journal.append(self.decided(
                        &DecisionRequest { decision: Decision::Forward, ..*ruling },
                        accepted,
                        None,
                    ))?;
                }
            }
            (Decision::Forward, None) if !history.needs_decision() && history.way_back.is_none() && !is_with_owner => {
                return Err(refused(
                    "the window is not waiting for a decision".into(),
                    &format!("Go on with `{}`.", self.command("run")),
                ));
            }
            (Decision::Forward, None) => accepted = Some(self.accept_the_present(&history, binding, observer).await?),
            (Decision::Back, None) => way_back = Some(self.plan_way_back(&history, binding, observer).await?),
            (Decision::Hold | Decision::Abandon, None) => {}
        }
        if accepted.is_some() || way_back.is_some() {
            // A way back that has applied nothing leaves nothing to keep, and there may never have been one.
            let _ = std::fs::remove_dir_all(TforchDir::way_back(&self.shelf.folder));
        }
        journal.append(self.decided(ruling, accepted, way_back))?;
        drop(back);
        self.let_go(claim, journal.history());
        self.with_way_back(self.standing(journal.history(), None, false), journal.history(), None)
    }

    fn decided(
        &self,
        ruling: &DecisionRequest,
        accepted: Option<(PinnedInputs, StateVersions)>,
        way_back: Option<Rollback>,
    ) -> Event {
        let (reason, by) = (without_escapes(ruling.reason), self.name_or_operator(ruling.by));
        Event::Decided { decision: ruling.decision, reason, by, accepted, deleted: ruling.deleted.to_vec(), way_back }
    }

    fn decidable<'h>(&self, history: &'h WindowState) -> Result<&'h PinnedInputs> {
        let is_applying = |binding: &PinnedInputs| {
            binding.steps.iter().any(|step| matches!(history.phase(&step.id), Phase::Applying { .. }))
        };
        match &history.binding {
            _ if history.is_closed() => {
                Err(refused("the window is closed".into(), "For a new change, write a new runbook."))
            }
            Some(binding) if is_applying(binding) => {
                let hint = format!("`{}` waits for it, and checks what it did.", self.command("run"));
                Err(refused("an apply of this window is still running, or has not been looked at".into(), &hint))
            }
            Some(binding) if history.has_applied() => Ok(binding),
            _ => Err(refused(
                "the window has started no apply, so there is nothing to decide".into(),
                "Nothing is bound yet: mend the cause and run it again, or leave it.",
            )),
        }
    }

    /// Binds the window to the runbook, the code and the states as they now are.
    async fn accept_the_present(
        &self,
        history: &WindowState,
        old: &PinnedInputs,
        observer: &dyn Observer,
    ) -> Result<(PinnedInputs, StateVersions)> {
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
            history.phase(&step.id) != Phase::Finished
                && !steps.iter().any(|kept| kept.stack == step.stack && history.phase(&kept.id) != Phase::Finished)
        }) {
            let is_listed = self.runbook.watched().any(|stack| stack == dropped.stack)
                || self.runbook.out_of_scope.iter().any(|entry| **entry.stack == dropped.stack);
            if let Some(edge) =
                project.graph.producers_of(&dropped.stack).iter().find(|edge| !is_listed && is_applied(&edge.producer))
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
        // The environments of one folder share the file, which belongs to the one that was applied last.
        let mut suspects = stacks.clone();
        suspects.sort_by_key(|id| {
            let applies =
                old.steps.iter().filter(|step| step.stack == *id).flat_map(|step| history.step(&step.id).applies);
            std::cmp::Reverse(applies.map(|apply| apply.at).max())
        });
        suspects.iter().try_for_each(|id| self.refuse_unsaved_state(&project, project.stack(id)))?;
        let (mut marks, mut bound) = (StateVersions::new(), Vec::new());
        let is_split = history.is_split || self.is_split;
        if is_split {
            // Whoever decides may have no credentials at all. A state in doubt is taken as it is when it is next opened.
            let doubtful = history.doubtful_stacks();
            marks.extend(history.expected.clone().into_iter().filter(|(id, _)| !doubtful.contains(id.as_str())));
        }
        let opened = if is_split { &[] } else { &stacks[..] };
        for (id, state) in opened.iter().zip(bench.each(opened, async |id| bench.pull(project.stack(id)).await).await) {
            let state = state?;
            self.remember(&version_of(&state), &state.digests());
            marks.insert(id.to_string(), version_of(&state));
        }
        // Going forward accepts the states and the code. Another account is never the same window.
        for stack in stacks.iter().map(|id| project.stack(id)) {
            let known = old.stacks.iter().find(|it| it.id == stack.id).cloned().unwrap_or_default();
            bound.push(if is_split {
                bind_from_afar(&bench, &self.runbook, stack, known)
            } else {
                bind_stack(&bench, &self.runbook, stack, known).await?
            });
        }
        let base = old.base.clone().map(|(_, commit)| commit);
        let dropped_reads = self.validate_fix(&bench, history, old, &marks)?;
        let binding = bind(&bench, &self.runbook, bound, base, dropped_reads);
        Ok((PinnedInputs { base_readers: old.base_readers.clone(), ..binding }, marks))
    }
}

fn refused(why: String, hint: &str) -> Failure {
    Finding::error(Code::DecisionRefused, why).hint(hint).into()
}
