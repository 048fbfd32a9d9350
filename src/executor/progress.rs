//! What a window reports while it works, and the one question that it asks. All text in it is already masked.

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;

use crate::finding::Finding;
use crate::ids::{StackId, StepId, WindowName};
use crate::journal::{PinnedTask, PlanSummary, Rehearsal};
use crate::tf::Activity;

pub trait Observer {
    fn notify(&self, progress: Progress);

    /// Whether there is a person to ask.
    fn can_ask(&self) -> bool;

    /// Asks whether to apply what was just shown.
    fn ask(&self, question: Question) -> LocalBoxFuture<'_, Answer>;
}

#[derive(Clone, Copy)]
pub enum Question<'a> {
    Plan(&'a StackId),
    /// Whether to run the command of this step.
    Command(&'a StepId),
    /// Whether this manual step has been done.
    Manual(&'a StepId),
    /// The whole rehearsal, in which this many stacks change.
    Window {
        stacks: usize,
        destroy: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Apply,
    ShowFullPlan,
    NotNow,
}

/// A `Remark` is a warning or a note, reported when it arises.
pub enum Progress<'a> {
    Window {
        name: &'a WindowName,
        engine: &'a str,
        notes: &'a [(&'a str, String)],
    },
    Stage(Stage),
    Step {
        number: usize,
        of: usize,
        id: &'a StepId,
        stack: Option<&'a StackId>,
        owners: &'a [String],
        reason: Option<&'a str>,
    },
    WorkBegan {
        subject: &'a str,
        work: &'a Work,
    },
    Activity {
        subject: &'a str,
        work: &'a Work,
        activity: Activity,
    },
    WorkEnded {
        subject: &'a str,
        work: &'a Work,
    },
    Remark(&'a Finding),
    Rehearsed(&'a Rehearsal),
    Plan(&'a PlanSummary),
    FullPlan(&'a str),
    Approved {
        by: &'a str,
    },
    NothingToApply,
    StateVerified {
        before: u64,
        after: u64,
    },
    AppliedByOwner {
        before: u64,
        after: u64,
    },
    Converged,
    CommandPassed {
        command: &'a str,
    },
    CommandOutput(&'a str),
    /// The command or the instruction that a question is about.
    Task(&'a PinnedTask),
    TaskDone(&'a str),
}

#[derive(Clone, Copy)]
pub enum Stage {
    Preflight,
    Baseline { stacks: usize },
    Rehearsal,
    Audit { stacks: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Init,
    Pull,
    Push,
    Lock,
    Unlock,
    Validate,
    Plan,
    ReadProducers,
    Apply,
    /// Following an apply that an earlier run started.
    Rejoin,
    Command {
        command: String,
        attempt: u32,
        attempts: u32,
    },
    /// The command of a `run` step, which an earlier run may have started.
    Task {
        command: String,
        is_rejoined: bool,
    },
    /// For a time, or for a command to pass before then.
    Wait {
        command: Option<String>,
        until: Timestamp,
    },
}
