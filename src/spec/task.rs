//! The steps that apply no stack: commands, waits, and work for a person.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stack_path::StackPath;
use crate::ids::{StackId, StepId};
use crate::yaml::{Period, Spanned};

/// For a command that only looks.
pub const DEFAULT_CHECK_TIMEOUT: Duration = Duration::from_mins(10);

/// What is skipped in its JSON is not pinned, and so may be edited while the window is open.
#[derive(Debug, Serialize)]
pub struct Task {
    pub id: Spanned<StepId>,
    /// The stack whose folder, environment and outputs its command gets.
    pub within: Option<Spanned<StackPath>>,
    pub action: TaskAction,
    #[serde(skip)]
    pub reason: Option<String>,
    /// For a rollback: a command, or for a manual step an instruction.
    #[serde(skip)]
    pub undo: Option<Spanned<String>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskAction {
    Run { command: String, timeout: Option<Period>, repeatable: bool },
    Wait(Period),
    Poll(Poll),
    Manual(String),
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// It is run again and again until it passes, so it must change nothing.
    pub run: String,
    /// The pause between two attempts.
    pub interval: Option<Period>,
    /// For all the attempts together.
    pub timeout: Option<Period>,
}

impl Poll {
    pub fn limit(&self) -> Duration {
        self.timeout.map_or(DEFAULT_CHECK_TIMEOUT, |period| period.0)
    }
}

/// A task's kind, by its key in the runbook.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskKind {
    Run,
    Wait,
    Manual,
}

serde_plain::derive_display_from_serialize!(TaskKind);

impl Task {
    pub fn stack(&self) -> Option<&StackId> {
        self.within.as_ref().map(|stack| &stack.0)
    }

    pub fn kind(&self) -> TaskKind {
        match self.action {
            TaskAction::Run { .. } => TaskKind::Run,
            TaskAction::Wait(_) | TaskAction::Poll(_) => TaskKind::Wait,
            TaskAction::Manual(_) => TaskKind::Manual,
        }
    }

    /// The command, the length of the wait, or the instruction. It is not yet masked.
    pub fn text(&self) -> String {
        match &self.action {
            TaskAction::Run { command: text, .. } | TaskAction::Manual(text) => text.trim().into(),
            TaskAction::Wait(length) => length.to_string(),
            TaskAction::Poll(poll) => format!("until `{}` passes", poll.run.trim()),
        }
    }
}
