//! Where one state stands, in a few words.

use serde::Serialize;

use super::steps::{StepRow, StepStatus};
use crate::finding::{Code, Finding};
use crate::ids::StackId;
use crate::journal::{ApplyOutcome, Phase, WindowState};

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
#[display("{}", self.in_words("rollback"))]
pub struct StateSummary {
    /// Absent where an audit has found trouble, which is then all that is said.
    pub progress: Option<StackProgress>,
    pub trouble: Option<&'static str>,
    /// The progress is that of a rollback.
    pub is_rollback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StackProgress {
    Watched,
    NotApplied,
    PlanWaiting,
    InProgress,
    WithOwner,
    ApplyUnchecked,
    PartlyApplied,
    Unverified,
    StepsDone(usize, usize),
    Applied,
    Destroyed,
    Unchanged,
}

impl StateSummary {
    pub fn of(state: &WindowState, steps: &[StepRow], findings: &[Finding], stack: &StackId) -> Self {
        let own: Vec<_> = steps.iter().filter(|step| step.stack.as_ref() == Some(stack)).collect();
        let is_done = |step: &&&StepRow| state.is_finished(&step.id) && step.status != StepStatus::Pending;
        let done = own.iter().filter(is_done).count();
        let progress = match own.iter().find(|step| !is_done(step)).map(|step| (step.status, state.step(&step.id))) {
            None if own.is_empty() => StackProgress::Watched,
            None if own.last().is_some_and(|step| step.status == StepStatus::Applied && step.destroys) => {
                StackProgress::Destroyed
            }
            None if own.iter().any(|step| step.status == StepStatus::Applied) => StackProgress::Applied,
            None => StackProgress::Unchanged,
            Some((StepStatus::Running, _)) => StackProgress::InProgress,
            Some((status, step)) => match step.phase {
                Phase::StateVerified | Phase::Ended { outcome: ApplyOutcome::Finished, .. } => {
                    StackProgress::Unverified
                }
                Phase::LeftToOwner => StackProgress::WithOwner,
                Phase::Applying { .. } => StackProgress::ApplyUnchecked,
                Phase::Pending if step.after.is_some() && !step.applies.is_empty() => StackProgress::Unverified,
                _ if !step.applies.is_empty() => StackProgress::PartlyApplied,
                _ if status == StepStatus::Waiting => StackProgress::PlanWaiting,
                _ if done > 0 => StackProgress::StepsDone(done, own.len()),
                _ => StackProgress::NotApplied,
            },
        };
        Self { progress: Some(progress), trouble: trouble(findings, stack), is_rollback: false }
    }

    pub fn is_rolled_back(&self) -> bool {
        let is_done = matches!(self.progress, Some(StackProgress::Applied | StackProgress::Unchanged));
        self.is_rollback && is_done && self.trouble.is_none()
    }

    /// `rollback` is the word that goes before a rollback's progress.
    fn in_words(&self, rollback: &str) -> String {
        let progress = self.progress.map(|progress| match progress {
            StackProgress::Watched => "watched".into(),
            StackProgress::NotApplied => "not applied".into(),
            StackProgress::PlanWaiting => "plan waiting".into(),
            StackProgress::InProgress => "in progress".into(),
            StackProgress::WithOwner => "with its owner".into(),
            StackProgress::ApplyUnchecked => "apply not yet checked".into(),
            StackProgress::PartlyApplied => "partly applied".into(),
            StackProgress::Unverified => "applied, not verified".into(),
            StackProgress::StepsDone(done, of) => format!("{done} of {of} steps done"),
            StackProgress::Applied => "applied".into(),
            StackProgress::Destroyed => "destroyed".into(),
            StackProgress::Unchanged => "unchanged".into(),
        });
        let words = Vec::from_iter(progress.as_deref().into_iter().chain(self.trouble)).join("; ");
        match self.is_rollback {
            _ if self.is_rolled_back() => "rolled back".into(),
            true => format!("{rollback}: {words}"),
            false => words,
        }
    }
}

/// Scripts may compare this text, so it keeps the words of version 1.
impl Serialize for StateSummary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.in_words("way back").serialize(serializer)
    }
}

pub fn trouble(findings: &[Finding], stack: &StackId) -> Option<&'static str> {
    let mut errors = findings.iter().filter(|it| it.is_error() && it.stack.as_ref() == Some(stack));
    errors.find_map(|finding| match finding.code {
        Code::ForeignWrite => Some("written by someone else"),
        Code::LineageChanged => Some("another state"),
        Code::LockHeld => Some("locked"),
        Code::BaselineDirty => Some("not clean"),
        Code::NotConverged => Some("plan not empty"),
        Code::NoAccess => Some("cannot be opened"),
        Code::PlanFailed => Some("cannot be planned"),
        _ => None,
    })
}
