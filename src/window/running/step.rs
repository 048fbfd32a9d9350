//! One step, from the first look at its state to its last check. It resumes at the phase that the journal has.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join;

use super::binding::{code_departures, identity_departure};
use super::look::StateSnapshot;
use super::run::{Flow, Run};
use super::saved_plan::SavedPlan;
use crate::checks::{StepChecks, Tolerances, Turn, late_adoptions, state_move_faults};
use crate::executor::Progress;
use crate::finding::{Code, Finding, Result};
use crate::graph::Stack;
use crate::journal::{DroppedRead, Event, Phase, PinnedStack};
use crate::sandbox::version_note;
use crate::spec::Step;
use crate::tf::{Action, OutputChange, Plan, State};
use crate::window::baseline::{show_tolerated, unfit_backend};

/// A producer that moves this many times between a plan and its apply is not going to hold still.
const MOST_STALE_PLANS: usize = 3;

impl<'a> Run<'a> {
    pub fn step(&self, index: usize) -> (&'a Step, &'a Stack) {
        let step = &self.runbook.steps[index];
        (step, self.bench.project.stack(step.stack()))
    }

    pub fn noise(&self, index: usize) -> Tolerances<'a> {
        let (step, stack) = self.step(index);
        Tolerances::of_step(stack, Some(step))
    }

    pub fn with_checks<T>(
        &self,
        index: usize,
        dropped_reads: &[DroppedRead],
        check: impl FnOnce(&StepChecks) -> T,
    ) -> T {
        check(&StepChecks {
            graph: &self.bench.project.graph,
            runbook: self.runbook,
            index,
            dropped_reads,
            noise: &self.noise(index),
            secrets: &self.bench.secrets.borrow(),
            uncertain: &BTreeSet::new(),
            is_way_back: self.window.back_to.is_some(),
            is_retry: self.with_history(|history| !history.step(self.runbook.steps[index].id()).applies.is_empty()),
        })
    }

    pub async fn take_step(&self, index: usize) -> Result<Flow> {
        let (step, stack) = self.step(index);
        let (number, of) = (index + 1, self.runbook.steps.len());
        self.bench.observer.notify(Progress::Step {
            number,
            of,
            id: step.id(),
            stack: &stack.id,
            owners: &stack.owners,
            reason: step.reason.as_deref(),
        });
        self.check_code(stack)?;
        self.join(stack).await?;
        self.check_identity(stack).await?;
        // A step that a decision has added, or whose backend a fix has changed, was not there for the baseline.
        if !step.is_owners() && self.with_history(|history| history.phase(step.id()) == Phase::Pending) {
            self.bench.fail_on_errors(unfit_backend(self.bench, stack).await?.into_iter().collect())?;
        }
        let versions = self.bound_stack(&stack.id).map(|bound| bound.versions).unwrap_or_default();
        self.bench.fail_on_errors(versions.iter().map(|change| version_note(&stack.id, change)).collect())?;
        let taken = self.advance(index).await;
        // Also after a stop, or the next run would blame the operator for what the engine wrote.
        let has_acted = self.with_history(|history| history.phase(step.id()) != Phase::Pending)
            || matches!(taken, Ok(Flow::Onward));
        let absorbed = if has_acted { self.absorb_rewrites(stack) } else { Ok(()) };
        let flow = taken.map_err(|mut failure| {
            for finding in &mut failure.0 {
                finding.step.get_or_insert_with(|| step.id().into());
            }
            failure
        })?;
        absorbed?;
        if flow == Flow::Onward {
            self.record(Event::StepFinished { step: step.id().into() })?;
            self.discard_plan(step);
        }
        Ok(flow)
    }

    async fn advance(&self, index: usize) -> Result<Flow> {
        let (step, stack) = self.step(index);
        let phase = || self.with_history(|history| history.phase(step.id()));
        let mut stale_plans = 0;
        while phase() == Phase::Pending {
            if step.is_owners() && stack.runs_remotely() {
                return self.advance_remote(index).await;
            }
            let (look, saved) = self.look_and_plan(index).await?;
            let state = &look.state;
            self.recall_outputs(step, state);
            self.bench.fail_on_errors(self.moved_producers(stack, &saved.plan))?;
            let outputs = self.since_first_apply(step, &saved.plan, state);
            self.bench.fail_on_errors(
                self.duplicates(index, &saved.plan)
                    .into_iter()
                    .chain(
                        self.stored_shadow_path(stack, &saved.plan)
                            .or_else(|| self.stored_own_path(stack, &saved.plan)),
                    )
                    .collect(),
            )?;
            let rehearsed = self.with_history(|history| {
                history.rehearsal.as_ref()?.steps.iter().find(|it| it.id == step.id() && it.conclusive).cloned()
            });
            self.bench.fail_on_errors(self.with_checks(index, &self.dropped_reads()?, |checks| {
                let divergences = rehearsed.iter().flat_map(|rehearsed| checks.divergences(&saved.plan, rehearsed));
                divergences.chain(checks.plan(&saved.plan, &outputs)).collect()
            }))?;
            if self.noise(index).effective(&saved.plan).is_empty() {
                self.bench.observer.notify(Progress::NothingToApply);
                show_tolerated(self.bench, stack, &self.noise(index), &saved.plan);
                // Tolerated changes were not applied, so it is the state that must keep the promises.
                let earlier = self.state_before_first_apply(step);
                self.check_outputs(index, state, earlier.as_deref().unwrap_or(state))?;
                self.check_serial_delta(index, state.serial)?;
                return self.verify(index).await.map(|()| Flow::Onward);
            }
            self.bench.fail_on_errors(self.handover(index, &saved))?;
            self.bench.fail_on_errors(self.bench.judge_by_policy(stack, &saved.plan).await?)?;
            let is_gated = !step.is_owners() || saved.summary.approvals_needed > 0;
            if is_gated && self.gate(index, &saved).await? == Flow::Paused {
                return Ok(Flow::Paused);
            }
            if step.is_owners() {
                return self.hand_over(index, state, Some(&saved.summary)).await;
            }
            if let Some(stale) = self.apply_unless_stale(index, &saved, &look, stale_plans == 0).await? {
                stale_plans += 1;
                if stale_plans == MOST_STALE_PLANS {
                    let message = format!(
                        "what {} reads changed {MOST_STALE_PLANS} times between a plan and its apply",
                        stack.id
                    );
                    return Err(Finding::error(Code::PlanFailed, message)
                        .stack(&stack.id)
                        .evidence([stale.message].into_iter().chain(stale.evidence))
                        .hint("Wait until its producers hold still.")
                        .into());
                }
                self.drop_plan(step, stale)?;
            }
        }
        if phase() == Phase::HandedOver && self.take_back(index).await? == Flow::Paused {
            return Ok(Flow::Paused);
        }
        self.check_result(index).await.map(|()| Flow::Onward)
    }

    /// With no plan to tell whether it is done, a step that was handed over before counts as done by the decision since.
    async fn advance_remote(&self, index: usize) -> Result<Flow> {
        let (step, stack) = self.step(index);
        let state = self.look(stack).await?.state;
        if self.with_history(|history| history.step(step.id()).applies.is_empty()) {
            return self.hand_over(index, &state, None).await;
        }
        self.recall_outputs(step, &state);
        self.check_outputs(index, &state, &self.state_before_first_apply(step).unwrap_or_default())?;
        self.verify(index).await.map(|()| Flow::Onward)
    }

    /// Where the states have been read before, their secrets are known, and the plan need not wait for them.
    async fn look_and_plan(&self, index: usize) -> Result<(StateSnapshot<'a>, SavedPlan)> {
        let (step, stack) = self.step(index);
        let is_fresh = self.with_history(|history| history.step(step.id()).plan.is_none());
        let is_familiar = self.bench.seen.borrow().get(&stack.id).is_some_and(|mark| mark.lineage.is_some());
        let (look, saved) = if is_fresh && is_familiar && self.needs_one_look(index) {
            let saved = self.new_plan(index).await;
            (self.look_after_plan(stack).await, saved)
        } else if is_fresh && is_familiar {
            self.bench.workdir(stack).await?;
            join(self.look(stack), self.new_plan(index)).await
        } else {
            let look = self.look(stack).await?;
            let saved = self.saved_or_new_plan(index, &look.state).await;
            (Ok(look), saved)
        };
        self.absorb_rewrites(stack)?;
        Ok((look?, saved?))
    }

    fn check_code(&self, stack: &Stack) -> Result<()> {
        self.bench
            .fail_on_errors(self.with_binding(|binding| code_departures(self.bench, binding, |id| id == stack.id))?)
    }

    pub fn dropped_reads(&self) -> Result<Vec<DroppedRead>> {
        self.with_binding(|binding| binding.dropped_reads.clone())
    }

    pub fn bound_stack(&self, id: &str) -> Option<PinnedStack> {
        self.with_history(|history| history.binding.as_ref()?.stacks.iter().find(|bound| bound.id == id).cloned())
    }

    async fn check_identity(&self, stack: &Stack) -> Result<()> {
        let now = self.bench.identity(stack).await?;
        self.bench.fail_on_errors(
            self.bound_stack(&stack.id)
                .and_then(|bound| identity_departure(&bound, now.as_deref()))
                .into_iter()
                .collect(),
        )
    }

    /// The earlier steps count as they were applied, and the later ones as they were rehearsed.
    fn handover(&self, index: usize, saved: &SavedPlan) -> Vec<Finding> {
        if saved.summary.changes.iter().all(|change| change.object.is_none() && !change.imports) {
            return Vec::new();
        }
        let rehearsal = self.with_history(|history| history.rehearsal.clone()).unwrap_or_default();
        let applied = |step: &Step| {
            self.with_history(|it| it.step(step.id()).applies)
                .into_iter()
                .flat_map(|it| it.plan)
                .flat_map(|it| it.changes)
                .collect()
        };
        let applied: Vec<Vec<_>> = self.runbook.steps[..index].iter().map(applied).collect();
        let turn = |(at, step): (usize, &'a Step)| {
            let rehearsed =
                rehearsal.steps.iter().filter(|it| it.id == step.id()).flat_map(|it| &it.changes).map(|it| &it.line);
            let changes = match applied.get(at) {
                Some(lines) => lines.iter().collect(),
                None if at == index => saved.summary.changes.iter().collect(),
                None => rehearsed.collect(),
            };
            Turn { step: step.id(), stack: step.stack(), changes }
        };
        let turns: Vec<_> = self.runbook.steps.iter().enumerate().map(turn).collect();
        let is_unseen = |step: &&Step| {
            step.stack() != turns[index].stack && rehearsal.steps.iter().all(|it| it.id != step.id() || !it.planned)
        };
        let unseen: Vec<_> = self.runbook.steps[index + 1..].iter().filter(is_unseen).collect();
        let blind = saved.summary.changes.iter().filter(|line| line.action <= Action::Forget).filter_map(|line| {
            let target = format!("{}.", line.resource_type());
            let taker = unseen.iter().find(|step| {
                self.bench.project.stack(step.stack()).import_targets.iter().any(|it| it.contains(&target))
            })?;
            let message = format!(
                "{} would {} {} before {} has run its imports, one of which may be of that object",
                turns[index].stack,
                line.action,
                line.address,
                taker.id()
            );
            let hint = "If it is, move that step above this one, and let go of the object with a `removed` block.";
            Some(
                Finding::warning(Code::HandoverBroken, message)
                    .stack(turns[index].stack)
                    .address(&line.address)
                    .hint(hint),
            )
        });
        state_move_faults(&turns, index).into_iter().chain(late_adoptions(&turns, index)).chain(blind).collect()
    }

    async fn apply_unless_stale(
        &self,
        index: usize,
        saved: &SavedPlan,
        look: &StateSnapshot<'_>,
        is_first_plan: bool,
    ) -> Result<Option<Finding>> {
        let (_, stack) = self.step(index);
        let _reservation = self.bench.reserve(stack).await?;
        self.restore_products(stack, &saved.inputs, &saved.folder);
        self.check_code(stack)?;
        self.check_hours()?;
        self.check_identity(stack).await?;
        if let Some(stale) = self.changed_inputs(index, saved, is_first_plan) {
            return Ok(Some(stale));
        }
        let pulled;
        let state = if self.vouches_for(look, stack, saved) {
            &look.state
        } else {
            let expected = self.with_history(|history| history.expected.get(&stack.id).cloned());
            let pull = self.window.pull_unmoved(self.bench, stack, expected.as_ref());
            let (state, stale) = join(pull, self.staleness(index, saved)).await;
            pulled = state?;
            // Reading the producers may have taken a plan, which builds the stack's archives again.
            if let Some(stale) = stale?.or_else(|| self.changed_inputs(index, saved, false)) {
                return Ok(Some(stale));
            }
            &pulled
        };
        self.apply(index, saved, state).await?;
        self.warn_of_overwritten_products(stack, saved);
        Ok(None)
    }

    /// The plan's output changes, counted from before the step began, so that a second attempt keeps the same promises.
    fn since_first_apply(&self, step: &Step, plan: &Plan, state: &State) -> BTreeMap<String, OutputChange> {
        let mut outputs = plan.outputs_against(state);
        if let Some(earlier) = self.state_before_first_apply(step) {
            for (name, removal) in State::default().output_changes(&earlier) {
                outputs.entry(name).or_insert(removal);
            }
            for (name, change) in &mut outputs {
                change.before = earlier.outputs.get(name).map(|output| output.value.clone()).unwrap_or_default();
                change.compare_type(earlier.outputs.get(name));
            }
        }
        outputs
    }

    fn absorb_rewrites(&self, stack: &Stack) -> Result<()> {
        match self
            .bound_stack(&stack.id)
            .map(|bound| self.bench.sources.rewritten(stack, &bound.fingerprint))
            .filter(|files| !files.is_empty())
        {
            Some(files) => self.record(Event::FilesRewritten { files }),
            None => Ok(()),
        }
    }
}
