//! Where a window and each of its steps stand.

use jiff::Timestamp;
use serde::Serialize;

use crate::ids::{StackId, StepId};
use crate::journal::{ApplyOutcome, CommandOutcome, Phase, PinnedStep, PinnedTask, TaskPhase, WindowState};
use crate::spec::{TaskKind, WindowSpec};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepStatus {
    Pending,
    Waiting,
    Running,
    Applied,
    Unchanged,
    /// Of a step that applies no stack.
    Done,
    Failed,
    Unknown,
}

#[derive(Serialize)]
pub struct StepRow {
    pub id: StepId,
    /// The stack that it applies.
    pub stack: Option<StackId>,
    #[serde(flatten)]
    pub task: Option<TaskRow>,
    pub status: StepStatus,
    pub serial_before: Option<u64>,
    pub serial_after: Option<u64>,
    pub approved_by: Option<String>,
    #[serde(skip)]
    pub is_rollback: bool,
    #[serde(skip)]
    pub destroys: bool,
}

#[derive(Serialize)]
pub struct TaskRow {
    pub kind: TaskKind,
    #[serde(rename = "in")]
    pub within: Option<StackId>,
    /// When a wait that has begun is over, or gives up.
    pub until: Option<Timestamp>,
    /// A decision has taken it as done.
    pub skipped: bool,
}

serde_plain::derive_display_from_serialize!(StepStatus);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    NotStarted,
    Running,
    Waiting,
    Stopped,
    Held,
    Complete,
    RolledBack,
    Abandoned,
}

serde_plain::derive_display_from_serialize!(Status);

/// `is_focus` marks the step that is running, or at which the window stopped.
pub fn step_row(
    state: &WindowState,
    spec: &WindowSpec,
    pinned: &PinnedStep,
    window: Status,
    is_focus: bool,
) -> StepRow {
    let step = state.step(&pinned.id);
    let status = match step.phase {
        Phase::Finished if step.applies.is_empty() => StepStatus::Unchanged,
        Phase::Finished => StepStatus::Applied,
        _ if is_focus && window == Status::Running => StepStatus::Running,
        Phase::Applying { .. } | Phase::Ended { outcome: ApplyOutcome::CutShort, .. } => StepStatus::Unknown,
        Phase::Ended { outcome: ApplyOutcome::Failed, .. } => StepStatus::Failed,
        _ if is_focus && state.needs_decision() => StepStatus::Failed,
        Phase::Ended { .. } | Phase::StateVerified if step.has_failed => StepStatus::Failed,
        Phase::Ended { .. } | Phase::StateVerified => StepStatus::Applied,
        Phase::LeftToOwner => StepStatus::Waiting,
        Phase::Pending if step.has_failed && spec.is_everyday() => StepStatus::Failed,
        Phase::Pending if state.awaiting_approval().is_some_and(|(id, _)| id == pinned.id) => StepStatus::Waiting,
        Phase::Pending => StepStatus::Pending,
    };
    let seen = state
        .seen
        .get(&pinned.stack)
        .filter(|seen| matches!(step.phase, Phase::Ended { .. }) && Some(*seen) != state.expected.get(&pinned.stack));
    let serial_after = seen.or(step.after.as_ref()).map(|version| version.serial);
    let serial_before = step.applies.first().map(|apply| apply.before.serial).or(serial_after);
    let approved_by = step.approval.filter(|_| !step.applies.is_empty()).map(|(_, by)| by);
    let (id, stack) = (pinned.id.clone(), Some(pinned.stack.clone()));
    let destroys = spec.applies().any(|step| *step.id() == id && step.destroy);
    let is_rollback = spec.is_rollback();
    StepRow { id, stack, task: None, status, serial_before, serial_after, approved_by, is_rollback, destroys }
}

/// As `step_row`.
pub fn task_row(
    state: &WindowState,
    spec: &WindowSpec,
    pinned: &PinnedTask,
    window: Status,
    is_focus: bool,
) -> StepRow {
    let task = state.task(&pinned.id);
    let status = match task.phase {
        TaskPhase::Finished => StepStatus::Done,
        TaskPhase::Waiting { .. } if window == Status::Running && pinned.kind == TaskKind::Wait => StepStatus::Waiting,
        _ if is_focus && window == Status::Running => StepStatus::Running,
        TaskPhase::Ended(CommandOutcome::Exited(_) | CommandOutcome::TimedOut) => StepStatus::Failed,
        TaskPhase::Running { .. } | TaskPhase::Ended(_) => StepStatus::Unknown,
        TaskPhase::Waiting { .. } if is_focus && state.needs_decision() => StepStatus::Failed,
        TaskPhase::Waiting { .. } if !state.is_closed() => StepStatus::Waiting,
        _ => StepStatus::Pending,
    };
    let until = task.deadline(pinned).filter(|_| pinned.kind == TaskKind::Wait && status == StepStatus::Waiting);
    let until = until.filter(|until| *until > jiff::Timestamp::now());
    StepRow {
        id: pinned.id.clone(),
        stack: None,
        task: Some(TaskRow { kind: pinned.kind, within: pinned.stack.clone(), until, skipped: task.is_skipped }),
        status,
        serial_before: None,
        serial_after: None,
        approved_by: task.approved_by(pinned).filter(|_| status == StepStatus::Done || !task.runs.is_empty()),
        is_rollback: spec.is_rollback(),
        destroys: false,
    }
}
