//! The one transition function. A running window and a recovering one both go through it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::event::Record;
use super::{ApplyOutcome, Binding, Decision, Event, Mark, Marks, PlanSummary, Rehearsal, StartedApply, WayBack};
use crate::finding::Finding;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub records: usize,
    pub binding: Option<Binding>,
    /// The rehearsal that binds the plans still to come.
    pub rehearsal: Option<Rehearsal>,
    pub baseline: Marks,
    /// Where each state must be, if only this window has written to it.
    pub expected: Marks,
    /// Where states were found to be at the last stop.
    pub seen: Marks,
    pub standstill: Standstill,
    /// Who ran it last.
    pub runner: Option<String>,
    pub decisions: Vec<(Decision, String, String)>,
    pub deleted: Vec<String>,
    /// Present from a decision to go back until one to go forward.
    pub way_back: Option<WayBack>,
    steps: BTreeMap<String, StepHistory>,
}

/// Why the window is not moving.
#[derive(Clone, Debug, Default)]
pub enum Standstill {
    /// No record says: it has not begun, it is running, or its run was killed.
    #[default]
    None,
    Paused,
    Stopped {
        step: Option<String>,
        findings: Vec<Finding>,
        needs_decision: bool,
        held: bool,
    },
    Complete,
    RolledBack,
    Abandoned,
}

#[derive(Clone, Debug, Default)]
pub struct StepHistory {
    pub phase: Phase,
    /// The saved plan, and the state that it was made on.
    pub plan: Option<(PlanSummary, Mark)>,
    /// The digest that was approved, and by whom.
    pub approval: Option<(String, String)>,
    approval_lapses: bool,
    /// Each digest and name that a person has approved with.
    by_hand: Vec<(String, String)>,
    /// There is more than one only after a decision to go forward.
    pub applies: Vec<StartedApply>,
    pub after: Option<Mark>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Pending,
    Applying {
        since: Timestamp,
        pid: Option<u32>,
    },
    /// The engine has ended, and its work is not yet checked.
    Ended {
        outcome: ApplyOutcome,
        seconds: u64,
    },
    /// The state is accounted for. Convergence, outputs and `verify` remain.
    Accounted,
    Finished,
}

impl StepHistory {
    /// The different people who have approved a plan. Letter case and spaces make nobody a second person.
    pub fn approvers(&self, digest: &str) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let names = self.by_hand.iter().filter(|(approved, _)| approved == digest).map(|(_, name)| name.clone());
        names.filter(|name| seen.insert(name.to_lowercase().split_whitespace().collect::<String>())).collect()
    }
}

impl History {
    pub fn step(&self, id: &str) -> StepHistory {
        self.steps.get(id).cloned().unwrap_or_default()
    }

    pub fn has_applied(&self) -> bool {
        self.steps.values().any(|step| !step.applies.is_empty())
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.standstill, Standstill::Complete | Standstill::RolledBack | Standstill::Abandoned)
    }

    pub fn needs_decision(&self) -> bool {
        matches!(self.standstill, Standstill::Stopped { needs_decision: true, .. })
    }

    /// The step whose saved plan is at the gate.
    pub fn at_gate(&self) -> Option<(&str, &PlanSummary)> {
        let mut pending = self.steps.iter().filter(|(_, step)| step.phase == Phase::Pending);
        let waiting = pending.find_map(|(id, step)| Some((id.as_str(), &step.plan.as_ref()?.0)));
        waiting.filter(|_| matches!(self.standstill, Standstill::Paused))
    }

    /// Takes one more record in, or says why it cannot follow the ones before.
    pub(super) fn advance(&mut self, record: Record) -> Result<(), String> {
        let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
        require(record.number == self.records + 1, "a record before it is missing or repeated")?;
        require(!self.is_closed(), "the window was already closed")?;
        require(
            !self.needs_decision() || matches!(record.event, Event::Decided { .. }),
            "the window needed a decision",
        )?;
        match record.event {
            Event::RunBegan { by } => {
                (self.runner, self.standstill, self.seen) = (Some(by), Standstill::None, Marks::new());
                let lapsing =
                    self.steps.values_mut().filter(|step| step.approval_lapses && step.phase == Phase::Pending);
                lapsing.for_each(|step| step.approval = None);
            }
            Event::Opened { binding, states } => {
                require(!self.has_applied(), "the window cannot open again after an apply")?;
                self.steps.retain(|id, _| binding.steps.iter().any(|step| step.id == *id));
                self.steps.values_mut().for_each(|step| (step.phase, step.after) = (Phase::Pending, None));
                (self.baseline, self.expected, self.binding) = (states.clone(), states, Some(binding));
                self.rehearsal = None;
            }
            Event::Rehearsed { rehearsal } => self.rehearsal = Some(rehearsal),
            Event::FilesRewritten { files } => {
                let fingerprints = self.binding.iter_mut().flat_map(|binding| &mut binding.stacks);
                for (file, digest) in fingerprints.flat_map(|stack| &mut stack.fingerprint) {
                    files.get(file).into_iter().for_each(|new| digest.clone_from(new));
                }
            }
            Event::Paused { .. } => self.standstill = Standstill::Paused,
            Event::Stopped { step, findings, needs_decision, seen } => {
                (self.standstill, self.seen) =
                    (Standstill::Stopped { step, findings, needs_decision, held: false }, seen);
            }
            Event::RolledBack => self.standstill = Standstill::RolledBack,
            Event::Decided { decision, reason, by, accepted, deleted, way_back } => {
                self.decide(decision, accepted)?;
                self.deleted.extend(deleted);
                self.way_back = way_back.or(self.way_back.take()).filter(|_| decision != Decision::Forward);
                self.decisions.push((decision, reason, by));
            }
            Event::Closed { states } => (self.expected, self.standstill) = (states, Standstill::Complete),
            event => self.advance_step(event, record.at)?,
        }
        self.records += 1;
        Ok(())
    }

    fn decide(&mut self, decision: Decision, accepted: Option<(Binding, Marks)>) -> Result<(), String> {
        let standstill = std::mem::take(&mut self.standstill);
        self.standstill = match (decision, accepted, standstill) {
            (Decision::Back, ..) => {
                self.steps.values_mut().for_each(|step| step.plan = None);
                Standstill::Paused
            }
            (Decision::Abandon, ..) => Standstill::Abandoned,
            (Decision::Hold, _, Standstill::Stopped { step, findings, .. }) => {
                Standstill::Stopped { step, findings, needs_decision: true, held: true }
            }
            (Decision::Hold, ..) => {
                Standstill::Stopped { step: None, findings: Vec::new(), needs_decision: true, held: true }
            }
            (Decision::Forward, None, _) => return Err("a decision to go forward names no states".into()),
            (Decision::Forward, Some((binding, states)), _) => {
                for step in self.steps.values_mut().filter(|step| step.phase != Phase::Finished) {
                    (step.phase, step.plan, step.approval, step.by_hand) = (Phase::Pending, None, None, Vec::new());
                }
                for (stack, mark) in &states {
                    self.baseline.entry(stack.clone()).or_insert_with(|| mark.clone());
                }
                (self.binding, self.expected, self.seen) = (Some(binding), states, Marks::new());
                self.rehearsal = None;
                Standstill::Paused
            }
        };
        Ok(())
    }

    fn advance_step(&mut self, event: Event, at: Timestamp) -> Result<(), String> {
        let (Event::Planned { step: id, .. }
        | Event::PlanDropped { step: id }
        | Event::Approved { step: id, .. }
        | Event::ApplyStarted { step: id, .. }
        | Event::ApplySpawned { step: id, .. }
        | Event::ApplyEnded { step: id, .. }
        | Event::StateAccounted { step: id, .. }
        | Event::StepFinished { step: id }) = &event
        else {
            return Err("the event belongs to no step".into());
        };
        let bound = self.binding.iter().flat_map(|binding| &binding.steps).find(|step| step.id == *id);
        let stack = bound.ok_or_else(|| format!("the window has no step {id}"))?.stack.clone();
        let step = self.steps.entry(id.clone()).or_default();
        match (event, step.phase) {
            (Event::Planned { plan, made_on, .. }, Phase::Pending) => step.plan = Some((plan, made_on)),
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
                step.phase = Phase::Applying { since: at, pid: None };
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
            (Event::StateAccounted { state, .. }, Phase::Ended { outcome: ApplyOutcome::Finished, .. }) => {
                self.expected.insert(stack, state.clone());
                (step.phase, step.after) = (Phase::Accounted, Some(state));
            }
            (Event::StepFinished { .. }, Phase::Pending | Phase::Accounted) => {
                (step.phase, step.plan, step.after) = (Phase::Finished, None, self.expected.get(&stack).cloned());
            }
            (_, phase) => return Err(format!("it cannot happen to a step that is {phase:?}")),
        }
        Ok(())
    }
}
