//! The closing audit: every state in the window is planned and pulled once more.

use std::time::Duration;

use super::Window;
use super::launch::{RunOptions, Selection};
use super::run::Run;
use super::standing::WindowStatus;
use crate::checks::{describe, in_two_states, moved_since_baseline};
use crate::executor::{Observer, Progress, Stage, Workbench};
use crate::finding::{Code, Finding, Result};
use crate::graph::Stack;
use crate::journal::{Event, Halt, Phase, WindowState, version_of};
use crate::spec::Step;
use crate::tf::{PlanRequest, object_identity};
use crate::window::baseline::{show_tolerated, tolerances_of};

impl Run<'_> {
    /// Audits the stacks that this run opens, and closes the window once all have passed.
    pub async fn close(&self) -> Result<()> {
        let (all, lock) = (self.runbook.stacks(), Some(self.runbook.lock_timeout()));
        let stacks: Vec<_> = all.iter().copied().filter(|id| self.opens(id)).collect();
        for id in &stacks {
            self.join(self.bench.project.stack(id)).await?;
        }
        self.bench.fail_on_errors(self.window.audit_states(self.bench, &self.history(), &stacks, lock).await)?;
        if let Some(stack) = self.only {
            self.record(Event::Audited { stack: stack.into() })?;
            if self.with_history(|history| all.iter().any(|id| !history.audited.contains(*id))) {
                return self.conclude(Event::Paused { step: "the closing audit".into() }).await;
            }
        }
        self.conclude(Event::Closed { states: self.with_history(|history| history.expected.clone()) }).await
    }
}

impl Window {
    /// The audit on its own. It takes no lock and writes no record, and the standing has only its findings.
    /// Of one stack, when only the closing audit remains, it is that stack's part of it, and is recorded.
    pub async fn audit(&self, stack: Option<&str>, observer: &dyn Observer) -> Result<WindowStatus> {
        let history = self.history()?;
        let back = self.way_back(&history)?;
        let latest = back.as_ref().map_or_else(|| Ok(history.clone()), Window::history)?;
        let is_open = |history: &WindowState| !history.is_closed() && !history.needs_decision();
        if let Some(stack) = stack.filter(|_| is_open(&history) && is_open(&latest) && latest.has_only_audit_left()) {
            let options = RunOptions { errand: Selection::Audit(stack.into()), waits: true, ..RunOptions::default() };
            return self.run(&options, observer).await;
        }
        if let Some(back) = back {
            let standing = Box::pin(back.audit(stack, observer)).await;
            if history.is_closed() {
                self.tidy_up();
            }
            return Ok(WindowStatus { status: self.status()?.status, ..standing? });
        }
        let project = self.project()?;
        let bench = Workbench::new(&project, Some(&self.runbook.source.name), None, observer)?;
        let stacks =
            stack.map_or_else(|| Ok(self.runbook.stacks()), |typed| self.find_stack(typed).map(|id| vec![id]))?;
        bench.engines_of(&stacks)?;
        let mut history = history;
        if self.is_running(&history) {
            let finding = Finding::error(
                Code::WindowBusy,
                format!("the window {} is running, so its states are on the move", self.runbook.name.value),
            );
            return Err(finding.hint(format!("`{}` shows where it stands.", self.command("status"))).into());
        }
        let findings = self.audit_states(&bench, &history, &stacks, None).await;
        history.seen = bench.seen.take();
        Ok(self.standing(&history, Some(&project.graph), false).audited(findings))
    }

    pub(super) async fn audit_states(
        &self,
        bench: &Workbench<'_>,
        history: &WindowState,
        stacks: &[&str],
        lock: Option<Duration>,
    ) -> Vec<Finding> {
        bench.observer.notify(Progress::Stage(Stage::Audit { stacks: stacks.len() }));
        let audit = async |id: &&str| {
            let stack = bench.project.stack(id);
            // The pull comes last: a writer that was waiting for the lock gets it the moment that we let go.
            let planned = self.audit_plan(bench, history, stack, lock).await;
            let pulled = self.audit_state(bench, history, stack).await;
            let mut findings: Vec<_> =
                [pulled, planned].into_iter().filter_map(Result::err).flat_map(|failure| failure.0).collect();
            findings.dedup();
            findings
        };
        let mut findings = bench.each(stacks, audit).await.concat();
        findings.extend(self.audit_adoptions(bench, history, stacks).await);
        findings
    }

    /// An object that the window has imported must be in no other of its states.
    async fn audit_adoptions(&self, bench: &Workbench<'_>, history: &WindowState, stacks: &[&str]) -> Vec<Finding> {
        let deeds = self.deeds(history);
        let adopted: Vec<_> = deeds.iter().filter(|it| it.change.imports && it.change.object.is_some()).collect();
        let stacks = stacks.iter().copied().filter(|_| !adopted.is_empty());
        let look = async |id: &str| {
            // A state that cannot be pulled has been reported.
            let state = bench.pull(bench.project.stack(id)).await.unwrap_or_default();
            let held: Vec<_> =
                state.objects.iter().map(|(address, object)| object_identity(address, &object.attributes)).collect();
            let is_apart = |other: &str| {
                bench.project.graph.stacks.get(other).is_some_and(|it| it.dir != bench.project.stack(id).dir)
            };
            // What a stack still holds under the id that it has let go of is another object, in another cluster perhaps.
            let has_let_go =
                |object| deeds.iter().any(|it| it.stack == id && it.change.forgets() && it.change.object == object);
            let shared = adopted.iter().filter(|it| {
                is_apart(&it.stack) && held.contains(&it.change.object) && !has_let_go(it.change.object.clone())
            });
            shared.map(|it| in_two_states(&it.stack, &it.change.address, id)).collect::<Vec<_>>()
        };
        bench.each(stacks, look).await.concat()
    }

    async fn audit_state(&self, bench: &Workbench<'_>, history: &WindowState, stack: &Stack) -> Result<()> {
        let is_unaccounted = self
            .runbook
            .steps_of(&stack.id)
            .any(|step| matches!(history.phase(step.id()), Phase::Applying { .. } | Phase::Ended { .. }));
        if is_unaccounted {
            bench.pull(stack).await?;
            let finding = Finding::error(
                Code::ApplyInterrupted,
                format!("this window's apply of {} was never accounted for", stack.id),
            );
            return Err(finding.stack(&stack.id).hint(format!("See `{}`.", self.command("status"))).into());
        }
        match self.runbook.baseline.get(&stack.id.clone().into()) {
            // Until an apply starts, the runbook's baseline is the reference.
            Some(recorded)
                if !history.has_applied()
                    && !history.is_closed()
                    && !matches!(history.halt, Halt::None if history.binding.is_some()) =>
            {
                moved_since_baseline(stack, recorded, &version_of(&bench.pull(stack).await?))
                    .map_or(Ok(()), |finding| Err(finding.into()))
            }
            _ => self.pull_unmoved(bench, stack, history.expected.get(&stack.id)).await.map(drop),
        }
    }

    async fn audit_plan(
        &self,
        bench: &Workbench<'_>,
        history: &WindowState,
        stack: &Stack,
        lock: Option<Duration>,
    ) -> Result<()> {
        let last_step = self.runbook.steps_of(&stack.id).next_back();
        // A watched stack that is knowingly left behind is expected to have a plan.
        if stack.runs_remotely()
            || (last_step.is_none() && self.runbook.out_of_scope.iter().any(|entry| **entry.stack == stack.id))
        {
            return Ok(());
        }
        let plan = bench
            .plan(
                stack,
                &PlanRequest {
                    variables: last_step.map(Step::variables).unwrap_or_default(),
                    lock,
                    keep_in: None,
                    for_changes_only: true,
                },
            )
            .await?;
        let noise = tolerances_of(Some(&self.runbook), stack);
        show_tolerated(bench, stack, &noise, &plan);
        let effective = noise.effective(&plan);
        let (situation, hint) = match last_step {
            _ if effective.is_empty() => return Ok(()),
            None => {
                ("is watched", "Something that it depends on has changed. Give it a step, or have its owners apply it.")
            }
            Some(step) if history.phase(step.id()) != Phase::Finished => {
                ("has a step still to come", "That is to be expected until the window is complete.")
            }
            Some(_) => (
                "has had its last step",
                "Something changed after that step. Add another step for it at the end, or have its owners apply it.",
            ),
        };
        let finding = Finding::error(
            Code::NotConverged,
            format!("{}{} {situation}, and its plan is not empty", stack.id, stack.owned_by()),
        );
        Err(finding.stack(&stack.id).evidence(describe(&effective, &bench.secrets.borrow())).hint(hint).into())
    }
}
