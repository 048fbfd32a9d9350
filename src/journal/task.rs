//! What the journal keeps of a step that applies no stack.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::everyday::distinct_approvers;
use crate::files;
use crate::ids::{StackId, StepId};
use crate::spec::TaskKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedTask {
    pub id: StepId,
    pub kind: TaskKind,
    /// Its place among the steps of every kind.
    pub position: usize,
    #[serde(rename = "in")]
    pub stack: Option<StackId>,
    pub reason: Option<String>,
    /// The command, the length of the wait or the instruction, masked.
    pub text: String,
    /// Of everything that the runbook says about the step.
    pub digest: String,
    /// The digest of each file that its command names.
    pub scripts: BTreeMap<String, String>,
    pub repeatable: bool,
    /// The longest that it may take, in milliseconds.
    pub limit: Option<u64>,
}

impl PinnedTask {
    /// What an approval names, as long as a plan's digest.
    pub fn short_digest(&self) -> String {
        files::digest_of(&(&self.digest, &self.scripts))[..16].into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandOutcome {
    Succeeded,
    Exited(u8),
    TimedOut,
    /// It died of this signal, which tforch did not send.
    Killed(u8),
    /// tforch passed the operator's signal on. Even if it then exited with 0, it may have done only a part.
    Interrupted,
    /// It is gone, and left no exit status.
    Unknown,
    /// Its shell could not be started.
    NeverBegan,
}

#[derive(Clone, Debug)]
pub struct StartedCommand {
    /// From the root.
    pub log: String,
    pub outcome: Option<CommandOutcome>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TaskPhase {
    #[default]
    Pending,
    /// For time to pass, for a person to do it, or for the approval of its command.
    Waiting {
        since: Timestamp,
    },
    Running {
        since: Timestamp,
    },
    /// Its command has ended, and not with success.
    Ended(CommandOutcome),
    Finished,
}

#[derive(Clone, Debug, Default)]
pub struct TaskState {
    pub phase: TaskPhase,
    /// There is more than one only after a decision to resume, or if it is repeatable.
    pub runs: Vec<StartedCommand>,
    /// How many different people the settings ask for.
    pub approvals_needed: usize,
    /// Each digest and name that a person has approved or confirmed it with.
    pub(super) by_hand: Vec<(String, String)>,
    /// By `--auto-approve`, which holds for one run only.
    pub(super) automatic: Option<String>,
    /// Who had approved or confirmed it when it ended. The runbook may have been edited since.
    pub(super) finished_by: Option<String>,
    /// A decision has taken it as done.
    pub is_skipped: bool,
}

impl TaskState {
    pub fn approvers(&self, pinned: &PinnedTask) -> Vec<String> {
        distinct_approvers(&self.by_hand, &pinned.short_digest())
    }

    /// Who has approved or confirmed it, if they are enough.
    pub fn approved_by(&self, pinned: &PinnedTask) -> Option<String> {
        let names = self.approvers(pinned);
        let by_hand = (names.len() >= self.approvals_needed.max(1)).then(|| names.join(", "));
        self.finished_by.clone().or(by_hand).or(self.automatic.clone())
    }

    /// When a wait that has begun is over, or gives up.
    pub fn deadline(&self, pinned: &PinnedTask) -> Option<Timestamp> {
        let TaskPhase::Waiting { since } = self.phase else { return None };
        since.checked_add(Duration::from_millis(pinned.limit?)).ok()
    }
}

/// Puts each of `others` at its place among the steps that apply a stack. The places must ascend.
pub fn interleave<T>(applies: impl IntoIterator<Item = T>, others: impl IntoIterator<Item = (usize, T)>) -> Vec<T> {
    let mut all = Vec::from_iter(applies);
    others.into_iter().for_each(|(at, other)| all.insert(at.min(all.len()), other));
    all
}
