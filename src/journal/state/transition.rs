//! The one transition function. A running window and a recovering one both go through it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::{DecisionMade, Deletion, Halt, Phase, WindowState};
use crate::finding::{Code, Finding};
use crate::journal::event::ApplyOutcome::Finished;
use crate::journal::event::{
    ApplyOutcome, Decision, Event, PinnedInputs, Record, Rollback, StartedApply, StateVersions, VERSION,
};
use crate::journal::everyday::{EverydayState, is_same_person};
use crate::journal::task::TaskPhase;
use crate::spec::TaskKind;

impl WindowState {
    /// Takes one more record in, or says why it cannot follow the ones before.
    pub(in crate::journal) fn advance(&mut self, record: Record) -> Result<(), String> {
        let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
        require(record.number == self.records + 1, "a record before it is missing or repeated")?;
        require(!self.is_closed(), "the window was already closed")?;
        require(
            !self.needs_decision() || matches!(record.event, Event::Decided { .. }),
            "the window needed a decision",
        )?;
        match record.event {
            Event::BaselineTaken { stack, baseline } => {
                self.once_clean.extend(baseline.errors.is_empty().then(|| stack.clone()));
                self.baselines.insert(stack, baseline);
                self.is_per_stack = true;
            }
            Event::StepRehearsed { rehearsal } => {
                // The later steps were rehearsed on what this one said before.
                let earlier = self.rehearsed.get(&rehearsal.index);
                if earlier.is_some_and(|earlier| earlier.planned_outputs != rehearsal.planned_outputs) {
                    self.rehearsed.split_off(&rehearsal.index);
                }
                self.rehearsed.insert(rehearsal.index, *rehearsal);
                self.is_per_stack = true;
            }
            Event::Joined { stack, state } => {
                self.baseline.entry(stack.id.clone()).or_insert_with(|| state.clone());
                self.expected.insert(stack.id.clone(), state);
                let mut stacks = self.pinned.iter_mut().flat_map(|pinned| &mut pinned.stacks);
                let pinned = stacks.find(|pinned| pinned.id == stack.id).ok_or("the window has no such stack")?;
                *pinned = stack;
            }
            Event::Audited { stack } => self.audited.extend([stack]),
            Event::RunBegan { by, only, deleted, separate } => {
                self.has_separate_approvers = separate;
                if separate {
                    self.void_approvals_of(&by);
                }
                let due = self.tasks.values_mut().filter(|task| task.phase != TaskPhase::Finished);
                due.for_each(|task| task.automatic = None);
                self.is_per_stack |= only.is_some();
                self.forget_untracked(deleted);
                (self.runner, self.halt, self.seen) = (Some(by), Halt::None, StateVersions::new());
                let lapsing =
                    self.steps.values_mut().filter(|step| step.approval_lapses && step.phase == Phase::Pending);
                lapsing.for_each(|step| step.approval = None);
                self.everyday.iter_mut().for_each(|everyday| everyday.automatic = None);
            }
            Event::Selected { selected } => {
                require(!self.has_step_under_way(), "the steps cannot change while one is under way")?;
                let everyday = self.everyday.get_or_insert_default();
                (everyday.selected, everyday.shown, self.waiting_step) = (*selected, None, None);
            }
            Event::Shown { shown } => self.everyday.as_mut().ok_or("the window has a runbook")?.shown = Some(shown),
            Event::WindowApproved { digest, by, automatic } => {
                let everyday = self.everyday.as_mut().ok_or("the window has a runbook")?;
                if automatic { everyday.automatic = Some(by) } else { everyday.by_hand.push((digest, by)) }
            }
            Event::Opened { pinned, states } if self.everyday.is_some() && self.has_applied() => {
                require(!self.has_step_under_way(), "the window cannot open again while a step is under way")?;
                self.steps.retain(|_, step| !step.applies.is_empty());
                self.go_on_from(pinned, states);
            }
            Event::Opened { pinned, states } => {
                require(!self.has_applied(), "the window cannot open again after an apply")?;
                self.keep_tasks_of(&pinned);
                self.steps.retain(|id, _| pinned.steps.iter().any(|step| step.id == *id));
                self.steps.values_mut().for_each(|step| (step.phase, step.after) = (Phase::Pending, None));
                (self.baseline, self.expected, self.pinned) = (states.clone(), states, Some(pinned));
                (self.rehearsal, self.audited) = (None, BTreeSet::new());
            }
            Event::Rehearsed { rehearsal } => (self.rehearsal, self.rehearsed_at) = (Some(rehearsal), record.at),
            Event::FilesRewritten { files } => {
                let fingerprints = self.pinned.iter_mut().flat_map(|pinned| &mut pinned.stacks);
                for (file, digest) in fingerprints.flat_map(|stack| &mut stack.fingerprint) {
                    files.get(file).into_iter().for_each(|new| digest.clone_from(new));
                }
            }
            Event::Paused { step } => {
                let has_plan = self.steps.get(&step).is_some_and(|it| it.phase == Phase::Pending && it.plan.is_some());
                (self.halt, self.waiting_step) = (Halt::Paused, has_plan.then_some(step).or(self.waiting_step.take()));
            }
            Event::Stopped { step, findings, needs_decision, seen } => {
                let is_new = |it: &&Finding| {
                    it.code == Code::Untracked
                        && !self.untracked.iter().any(|old| (&old.stack, &old.address) == (&it.stack, &it.address))
                };
                let untracked: Vec<_> = findings.iter().filter(is_new).cloned().collect();
                self.untracked.extend(untracked);
                if let Some(id) = step.clone().filter(|id| needs_decision && self.pinned_task(id).is_none()) {
                    self.steps.entry(id).or_default().has_failed = true;
                }
                if self.everyday.is_some() && !needs_decision {
                    self.prepare_to_select_again(&findings, &seen);
                }
                (self.halt, self.seen) = (Halt::Stopped { step, findings, needs_decision, held: false }, seen);
            }
            Event::RolledBack => self.halt = Halt::RolledBack,
            Event::Decided { decision, reason, by, accepted, deleted, rollback, skipped } => {
                self.decide(decision, accepted)?;
                if let Some(id) = &skipped {
                    let is_skippable = self.pinned_task(id).is_some_and(|task| task.kind != TaskKind::Manual);
                    require(is_skippable, "only a command or a wait can be skipped")?;
                    self.finish_task(id);
                    self.tasks.entry(id.clone()).or_default().is_skipped = true;
                }
                self.forget_untracked(deleted);
                let rollback = rollback.map(|rollback| Rollback { decision: record.number, ..rollback });
                self.rollback = rollback.or(self.rollback.take()).filter(|_| decision != Decision::Resume);
                self.decisions.push(DecisionMade { decision, reason, by, skipped });
            }
            Event::Closed { states } => (self.expected, self.halt) = (states, Halt::Complete),
            event => {
                self.note_shown_commands(&event);
                self.advance_step(event, record.at)?
            }
        }
        self.runbook = record.runbook.or(self.runbook.take());
        (self.records, self.updated) = (self.records + 1, Some(record.at));
        Ok(())
    }

    /// Where `apply` or `destroy` is stopped by a check or a failed apply, the next run rehearses the rest afresh, from the
    /// state that the failed apply left.
    fn prepare_to_select_again(&mut self, findings: &[Finding], seen: &StateVersions) {
        for pinned in self.pinned.iter().flat_map(|pinned| &pinned.steps) {
            let step = self.steps.get_mut(&pinned.id).filter(|step| step.phase.is_broken_off());
            if let Some((step, left)) = step.zip(seen.get(&pinned.stack)) {
                (step.phase, step.plan, step.has_failed) = (Phase::Pending, None, true);
                self.expected.insert(pinned.stack.clone(), left.clone());
            }
        }
        if findings.iter().any(|finding| finding.is_error() && !finding.code.clears_on_rerun()) {
            self.everyday.iter_mut().for_each(EverydayState::void_approval);
        }
    }

    /// Whoever runs the window cannot also be the one who approves. To confirm a manual step is no approval.
    fn void_approvals_of(&mut self, runner: &str) {
        let withdraw = |approvals: &mut Vec<(String, String)>| {
            let before = approvals.len();
            approvals.retain(|(_, name)| !is_same_person(name, runner));
            approvals.len() < before
        };
        for step in self.steps.values_mut().filter(|step| step.phase == Phase::Pending) {
            if withdraw(&mut step.by_hand) {
                let digest = step.approval.take().map(|(digest, _)| digest);
                let names = digest.iter().flat_map(|digest| step.approvers(digest)).collect::<Vec<_>>();
                step.approval = digest.filter(|_| !names.is_empty()).map(|digest| (digest, names.join(", ")));
            }
        }
        let commands = self.pinned.iter().flat_map(|pinned| &pinned.tasks).filter(|task| task.kind == TaskKind::Run);
        for command in commands {
            if let Some(task) = self.tasks.get_mut(&command.id).filter(|task| task.phase != TaskPhase::Finished) {
                withdraw(&mut task.by_hand);
            }
        }
        if let Some(everyday) = &mut self.everyday {
            withdraw(&mut everyday.by_hand);
        }
    }

    /// Pins the window to the present, and leaves each step that is not finished to be planned again.
    fn go_on_from(&mut self, pinned: PinnedInputs, states: StateVersions) {
        self.keep_tasks_of(&pinned);
        self.retry_commands();
        for step in self.steps.values_mut().filter(|step| step.phase != Phase::Finished) {
            (step.phase, step.plan, step.approval, step.by_hand) = (Phase::Pending, None, None, Vec::new());
            step.has_failed = false;
        }
        for (stack, version) in states.iter().chain(&self.seen) {
            self.baseline.entry(stack.clone()).or_insert_with(|| version.clone());
        }
        (self.pinned, self.expected, self.seen) = (Some(pinned), states, StateVersions::new());
        (self.rehearsal, self.audited) = (None, BTreeSet::new());
    }

    fn forget_untracked(&mut self, deleted: Vec<String>) {
        self.untracked.retain(|object| {
            let place = object.stack.as_ref().zip(object.address.as_ref());
            !place.is_some_and(|(stack, address)| deleted.iter().any(|name| Deletion::fits(name, stack, address)))
        });
        let logs: BTreeSet<_> = self.applies().filter(|it| it.outcome.is_some()).map(|it| it.log.clone()).collect();
        self.deleted.extend(deleted.into_iter().map(|name| Deletion { name, logs: logs.clone() }));
    }

    fn decide(&mut self, decision: Decision, accepted: Option<(PinnedInputs, StateVersions)>) -> Result<(), String> {
        let halt = std::mem::take(&mut self.halt);
        self.everyday.iter_mut().for_each(EverydayState::void_approval);
        self.halt = match (decision, accepted, halt) {
            (Decision::Rollback, ..) => {
                self.steps.values_mut().for_each(|step| step.plan = None);
                Halt::Paused
            }
            (Decision::Abandon, ..) => Halt::Abandoned,
            (Decision::Hold, _, Halt::Stopped { step, findings, .. }) => {
                Halt::Stopped { step, findings, needs_decision: true, held: true }
            }
            (Decision::Hold, ..) => {
                Halt::Stopped { step: None, findings: Vec::new(), needs_decision: true, held: true }
            }
            (Decision::Resume, None, _) => return Err("a decision to resume names no states".into()),
            (Decision::Resume, Some((pinned, states)), _) => {
                self.go_on_from(pinned, states);
                Halt::Paused
            }
        };
        Ok(())
    }

    fn advance_step(&mut self, event: Event, at: Timestamp) -> Result<(), String> {
        let (Event::Planned { step: id, .. }
        | Event::PlanDropped { step: id }
        | Event::Approved { step: id, .. }
        | Event::ApplyStarted { step: id, .. }
        | Event::LeftToOwner { step: id, .. }
        | Event::ApplySpawned { step: id, .. }
        | Event::ApplyEnded { step: id, .. }
        | Event::StateVerified { step: id, .. }
        | Event::WaitBegan { step: id, .. }
        | Event::CommandStarted { step: id, .. }
        | Event::CommandEnded { step: id, .. }
        | Event::StepFinished { step: id }) = &event
        else {
            return Err("the event belongs to no step".into());
        };
        let id = &id.clone();
        if let Some(task) = self.pinned_task(id) {
            return self.advance_task(id, task.kind, event, at);
        }
        if matches!(event, Event::ApplyStarted { .. } | Event::LeftToOwner { .. }) {
            self.reopen_tasks_after(id);
        }
        let pinned = self.pinned_steps().find(|step| step.id == *id);
        let stack = pinned.ok_or_else(|| format!("the window has no step {id}"))?.stack.clone();
        let step = self.steps.entry(id.clone()).or_default();
        match (event, step.phase) {
            (Event::Planned { plan, made_on, .. }, Phase::Pending) => {
                (step.plan, step.planned_at) = (Some((plan, made_on)), at)
            }
            (Event::PlanDropped { .. }, Phase::Pending) => step.plan = None,
            (Event::Approved { digest, by, automatic, .. }, Phase::Pending) => {
                step.by_hand.extend((!automatic).then(|| (digest.clone(), by.clone())));
                let (names, needed) =
                    (step.approvers(&digest), step.plan.as_ref().map_or(0, |(plan, _)| plan.approvals_needed));
                if names.len() >= needed {
                    let by = if automatic { by } else { names.join(", ") };
                    (step.approval, step.approval_lapses) = (Some((digest, by)), automatic)
                }
            }
            (Event::ApplyStarted { apply, .. }, Phase::Pending)
                if step.approval.as_ref().is_some_and(|approved| approved.0 == apply.digest) =>
            {
                step.applies.push(StartedApply { at, plan: step.plan.clone().map(|(plan, _)| plan), ..apply });
                (step.phase, self.waiting_step) = (Phase::Applying { since: at, pid: None }, None);
            }
            (Event::LeftToOwner { apply, .. }, Phase::Pending) => {
                step.applies.push(StartedApply { at, plan: step.plan.take().map(|(plan, _)| plan), ..apply });
                (step.phase, self.waiting_step) = (Phase::LeftToOwner, None);
            }
            (Event::ApplySpawned { pid, .. }, Phase::Applying { since, .. }) => {
                step.phase = Phase::Applying { since, pid: Some(pid) }
            }
            (Event::ApplyEnded { outcome: ApplyOutcome::NeverBegan, .. }, Phase::Applying { .. }) => {
                step.applies.pop();
                step.phase = Phase::Pending;
            }
            (Event::ApplyEnded { outcome, .. }, Phase::Applying { since, .. }) => {
                step.applies.last_mut().into_iter().for_each(|apply| apply.outcome = Some(outcome));
                step.phase = Phase::Ended { outcome, seconds: at.duration_since(since).as_secs().unsigned_abs() };
            }
            (Event::StateVerified { state, .. }, Phase::Ended { outcome: Finished, .. } | Phase::LeftToOwner) => {
                step.applies.last_mut().into_iter().for_each(|apply| apply.outcome = Some(Finished));
                self.expected.insert(stack, state.clone());
                (step.phase, step.after) = (Phase::StateVerified, Some(state));
            }
            (Event::StepFinished { .. }, Phase::Pending | Phase::StateVerified) => {
                self.untracked.retain(|object| object.stack.as_ref() != Some(&stack));
                (step.phase, step.plan, step.after) = (Phase::Finished, None, self.expected.get(&stack).cloned());
            }
            (_, phase) => return Err(format!("it cannot happen to a step that is {phase:?}")),
        }
        Ok(())
    }
}

/// The state, or the line that is wrong and why.
pub fn replay(lines: &[Vec<u8>]) -> Result<WindowState, (usize, String)> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut window_state = WindowState::default();
    for (index, line) in lines.iter().enumerate() {
        let record = match serde_json::from_slice::<Versioned>(line) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(format!("it has version {version}, from a newer tforch"))
            }
            _ => serde_json::from_slice::<Record>(line).map_err(|error| error.to_string()),
        };
        record.and_then(|record| window_state.advance(record)).map_err(|problem| (index + 1, problem))?;
    }
    Ok(window_state)
}
