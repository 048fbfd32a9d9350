//! The exit codes. Scripts depend on them.

use std::process::ExitCode;

use crate::finding::Finding;
use crate::window::{Status, WindowStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done = 0,
    CannotStart = 1,
    /// A check said no, and the window has started no apply.
    Refused = 2,
    /// The window has started an apply, and is stopped part-way.
    Stopped = 3,
    Paused = 4,
    /// The window ended without its change.
    Ended = 5,
}

impl Exit {
    pub fn of_findings(findings: &[Finding]) -> Self {
        let errors = || findings.iter().filter(|finding| finding.is_error());
        match errors().next() {
            None => Self::Done,
            Some(_) if errors().any(|error| error.code.prevents_start()) => Self::CannotStart,
            Some(_) => Self::Refused,
        }
    }

    pub fn of_run(status: &WindowStatus) -> Self {
        match status.status {
            _ if status.is_selection_done => Self::Done,
            Status::Complete => Self::Done,
            Status::NotStarted => Self::of_findings(&status.findings),
            Status::Running | Status::Stopped | Status::Held => Self::Stopped,
            Status::Waiting => Self::Paused,
            Status::RolledBack | Status::Abandoned => Self::Ended,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
