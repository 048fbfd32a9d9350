//! What has happened in a window, and the questions that are asked of it.

mod task_transition;
mod transition;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::event::{
    ApplyOutcome, Decision, PinnedInputs, PinnedStack, PinnedStep, Rollback, StackBaseline, StartedApply, StateVersion,
    StateVersions,
};
use super::everyday::{EverydayState, distinct_approvers};
use super::plan_summary::PlanSummary;
use super::rehearsal::{Rehearsal, StepRehearsal};
use super::task::{PinnedTask, TaskPhase, TaskState};
use crate::finding::{Code, Finding};
use crate::ids::{StackId, StepId, WindowName};
use crate::spec::TaskKind;
pub use transition::replay;

#[derive(Clone, Debug, Default)]
pub struct WindowState {
    pub records: usize,
    /// From the root. An older journal does not say.
    pub runbook: Option<String>,
    /// When the last record was made.
    pub updated: Option<Timestamp>,
    /// Present for a window of `apply` or `destroy`.
    pub everyday: Option<EverydayState>,
    pub pinned: Option<PinnedInputs>,
    /// The rehearsal that limits the plans still to come.
    pub rehearsal: Option<Rehearsal>,
    pub rehearsed_at: Timestamp,
    pub baseline: StateVersions,
    /// Where each state must be, if only this window has written to it.
    pub expected: StateVersions,
    /// Where states were found to be at the last stop.
    pub seen: StateVersions,
    pub halt: Halt,
    /// Who ran it last.
    pub runner: Option<String>,
    /// That person may not approve.
    pub has_separate_approvers: bool,
    pub decisions: Vec<DecisionMade>,
    pub deleted: Vec<Deletion>,
    /// Present from a decision to roll back until one to resume.
    pub rollback: Option<Rollback>,
    /// What applies have created and not recorded, until it is adopted or deleted.
    pub untracked: Vec<Finding>,
    /// Some of it has been run stack by stack, so no one machine can be expected to open every state.
    pub is_per_stack: bool,
    pub baselines: BTreeMap<StackId, StackBaseline>,
    /// By the step's place in the runbook.
    pub rehearsed: BTreeMap<usize, StepRehearsal>,
    pub audited: BTreeSet<StackId>,
    /// The stacks that have passed their baseline. Their change may have been merged since.
    once_clean: BTreeSet<StackId>,
    /// The step whose plan was last left waiting for approval, if nothing has been applied since.
    waiting_step: Option<StepId>,
    steps: BTreeMap<StepId, StepState>,
    tasks: BTreeMap<StepId, TaskState>,
    /// The digests of the commands in the rehearsal that stood when a person gave the window's first approval.
    pub shown_commands: BTreeSet<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct DecisionMade {
    pub decision: Decision,
    pub reason: String,
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<StepId>,
}

/// An operator's word that an object which no state records has been deleted.
#[derive(Clone, Debug)]
pub struct Deletion {
    /// `STACK:ADDRESS`. An older journal has the address alone.
    pub name: String,
    /// The logs of the applies that had ended by then. What a later one makes is another object.
    logs: BTreeSet<String>,
}

impl Deletion {
    pub fn name(stack: &StackId, address: &str) -> String {
        format!("{stack}:{address}")
    }

    pub fn fits(name: &str, stack: &StackId, address: &str) -> bool {
        name == address || name == Self::name(stack, address)
    }
}

/// Why the window is not moving.
#[derive(Clone, Debug, Default)]
pub enum Halt {
    /// No record says: it has not begun, it is running, or its run was killed.
    #[default]
    None,
    Paused,
    Stopped {
        step: Option<StepId>,
        findings: Vec<Finding>,
        needs_decision: bool,
        held: bool,
    },
    Complete,
    RolledBack,
    Abandoned,
}

#[derive(Clone, Debug, Default)]
pub struct StepState {
    pub phase: Phase,
    /// The saved plan, and the state that it was made on.
    pub plan: Option<(PlanSummary, StateVersion)>,
    pub planned_at: Timestamp,
    /// The digest that was approved, and by whom.
    pub approval: Option<(String, String)>,
    approval_lapses: bool,
    /// Each digest and name that a person has approved with.
    by_hand: Vec<(String, String)>,
    /// There is more than one only after a decision to resume.
    pub applies: Vec<StartedApply>,
    pub after: Option<StateVersion>,
    /// It has stopped the window, and nobody has decided to resume.
    pub has_failed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Pending,
    Applying {
        since: Timestamp,
        pid: Option<u32>,
    },
    /// Its owner is to apply it.
    LeftToOwner,
    /// The engine has ended, and its work is not yet checked.
    Ended {
        outcome: ApplyOutcome,
        seconds: u64,
    },
    /// The state is verified. Convergence, outputs and `verify` remain.
    StateVerified,
    Finished,
}

impl Phase {
    pub fn is_applying(self) -> bool {
        matches!(self, Self::Applying { .. })
    }

    /// The engine has ended, and not with success.
    pub fn is_broken_off(self) -> bool {
        matches!(self, Self::Ended { outcome: ApplyOutcome::Failed | ApplyOutcome::CutShort, .. })
    }

    /// An apply has started, and its state has not been verified.
    pub fn is_unverified(self) -> bool {
        matches!(self, Self::Applying { .. } | Self::Ended { .. })
    }
}

impl StepState {
    /// Who has approved this plan, if they are enough.
    pub fn approved_by(&self, plan: &PlanSummary) -> Option<String> {
        let has_enough = self.approvers(&plan.digest).len() >= plan.approvals_needed;
        self.approval.clone().filter(|(digest, _)| *digest == plan.digest && has_enough).map(|(_, by)| by)
    }

    /// The different people who have approved a plan.
    pub fn approvers(&self, digest: &str) -> Vec<String> {
        distinct_approvers(&self.by_hand, digest)
    }
}

impl WindowState {
    pub fn name(&self) -> Option<&WindowName> {
        let selected = self.everyday.as_ref().map(|everyday| &everyday.selected.name);
        let examined = self.baselines.values().next().map(|baseline| &baseline.window);
        selected.or(self.pinned.as_ref().map(|pinned| &pinned.name)).or(examined)
    }

    /// Whether an apply has started whose step has been neither finished nor given up.
    pub fn has_step_under_way(&self) -> bool {
        self.steps.values().any(|step| !matches!(step.phase, Phase::Pending | Phase::Finished))
    }

    /// The window of `apply` or `destroy`, if it waits for the one approval of all its steps or has just had that.
    pub fn awaiting_window_approval(&self) -> Option<&EverydayState> {
        let waits = matches!(self.halt, Halt::Paused) && self.awaiting_approval().is_none();
        self.everyday.as_ref().filter(|everyday| waits && everyday.shown.is_some())
    }

    pub fn step(&self, id: &StepId) -> StepState {
        self.steps.get(id).cloned().unwrap_or_default()
    }

    /// The steps that the window opened with, or that the last decision accepted.
    pub fn pinned_steps(&self) -> impl DoubleEndedIterator<Item = &PinnedStep> + Clone {
        self.pinned.iter().flat_map(|pinned| &pinned.steps)
    }

    pub fn pinned_tasks(&self) -> impl DoubleEndedIterator<Item = &PinnedTask> + Clone {
        self.pinned.iter().flat_map(|pinned| &pinned.tasks)
    }

    pub fn pinned_task(&self, id: &StepId) -> Option<&PinnedTask> {
        self.pinned_tasks().find(|task| task.id == id)
    }

    pub fn task(&self, id: &StepId) -> TaskState {
        self.tasks.get(id).cloned().unwrap_or_default()
    }

    /// The first step, of any kind, that is not finished.
    pub fn turn(&self) -> Option<&StepId> {
        self.pinned.as_ref()?.order().into_iter().map(|(id, _)| id).find(|id| !self.is_finished(id))
    }

    /// A command that has started, and whose end has not been recorded.
    pub fn running_command(&self) -> Option<&PinnedTask> {
        self.pinned_tasks().find(|task| matches!(self.task(&task.id).phase, TaskPhase::Running { .. }))
    }

    /// A command that has not ended well, and that may not be run again without a decision.
    pub fn broken_command(&self) -> Option<&PinnedTask> {
        self.pinned_tasks().find(|task| !task.repeatable && matches!(self.task(&task.id).phase, TaskPhase::Ended(_)))
    }

    /// The manual step or the command at which the window has paused for a person.
    pub fn awaiting_person(&self) -> Option<&PinnedTask> {
        let task = self.pinned_task(self.turn()?).filter(|task| task.kind != TaskKind::Wait)?;
        let waits = matches!(self.task(&task.id).phase, TaskPhase::Waiting { .. });
        (waits && matches!(self.halt, Halt::Paused)).then_some(task)
    }

    pub fn pinned_stack(&self, id: &StackId) -> Option<&PinnedStack> {
        self.pinned.as_ref()?.stacks.iter().find(|stack| stack.id == id)
    }

    pub fn applies_of(&self, step: &StepId) -> &[StartedApply] {
        self.steps.get(step).map_or(&[], |step| &step.applies)
    }

    pub fn has_begun(&self, step: &StepId) -> bool {
        !self.applies_of(step).is_empty() || self.tasks.get(step).is_some_and(|task| !task.runs.is_empty())
    }

    pub fn is_finished(&self, step: &StepId) -> bool {
        match self.pinned_task(step) {
            Some(_) => self.task(step).phase == TaskPhase::Finished,
            None => self.phase(step) == Phase::Finished,
        }
    }

    /// A command that has started counts as an apply.
    pub fn has_applied(&self) -> bool {
        self.steps.values().any(|step| !step.applies.is_empty())
            || self.tasks.values().any(|task| !task.runs.is_empty())
    }

    pub fn applies(&self) -> impl Iterator<Item = &StartedApply> {
        self.steps.values().flat_map(|step| &step.applies)
    }

    pub fn phase(&self, id: &StepId) -> Phase {
        self.steps.get(id).map(|step| step.phase).unwrap_or_default()
    }

    /// What the window is pinned to. Until an apply starts, a refusal pins nothing.
    pub fn pinned(&self) -> Option<&PinnedInputs> {
        self.pinned.as_ref().filter(|_| self.has_applied() || !matches!(self.halt, Halt::Stopped { .. }))
    }

    /// The stacks whose states may not be where `expected` has them.
    pub fn doubtful_stacks(&self) -> BTreeSet<&StackId> {
        let is_doubtful = |phase: Phase| phase.is_unverified() || phase == Phase::LeftToOwner;
        let unverified = self.pinned_steps().filter(|step| is_doubtful(self.phase(&step.id)));
        let findings = if let Halt::Stopped { findings, .. } = &self.halt { &findings[..] } else { &[] };
        let moved = findings.iter().filter(|it| {
            matches!(it.code, Code::ForeignWrite | Code::LineageChanged | Code::NotConverged | Code::VerifyFailed)
        });
        unverified.map(|step| &step.stack).chain(moved.filter_map(|it| it.stack.as_ref())).collect()
    }

    /// The stacks that nobody else should apply for now.
    pub fn held_stacks(&self) -> Vec<&StackId> {
        match self.pinned() {
            _ if self.is_closed() => Vec::new(),
            Some(pinned) => pinned.stacks.iter().map(|stack| &stack.id).collect(),
            None => self.once_clean.iter().collect(),
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.halt, Halt::Complete | Halt::RolledBack | Halt::Abandoned)
    }

    pub fn has_only_audit_left(&self) -> bool {
        self.pinned.is_some() && self.turn().is_none()
    }

    pub fn needs_decision(&self) -> bool {
        matches!(self.halt, Halt::Stopped { needs_decision: true, .. })
    }

    /// Whether an object is said to be deleted. `made_by` is absent for one that is older than this window's applies.
    pub fn is_deleted(&self, stack: &StackId, address: &str, made_by: Option<&StartedApply>) -> bool {
        let mut named = self.deleted.iter().filter(|it| Deletion::fits(&it.name, stack, address));
        named.any(|deletion| made_by.is_none_or(|apply| deletion.logs.contains(&apply.log)))
    }

    /// The step whose saved plan waits for approval. Later steps may still have plans from an earlier opening.
    pub fn awaiting_approval(&self) -> Option<(&StepId, &PlanSummary)> {
        let next = self.turn()?;
        let waits = matches!(self.halt, Halt::Paused) && self.waiting_step.as_ref() == Some(next);
        let step = self.steps.get(next).filter(|step| waits && step.phase == Phase::Pending)?;
        Some((next, &step.plan.as_ref()?.0))
    }
}
