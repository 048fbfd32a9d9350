//! A window's status, as `--json` prints it.

use serde::Serialize;

use super::stale_consumers::StaleConsumer;
use super::steps::{Status, StepRow};
use super::summary::StateSummary;
use crate::finding::Finding;
use crate::ids::{StackId, StepId, WindowName};
use crate::journal::{DecisionMade, PlanSummary, Rehearsal};
use crate::window::rollback::RollbackPreview;

#[derive(Serialize)]
pub struct WindowStatus {
    pub name: WindowName,
    pub status: Status,
    pub needs_decision: bool,
    pub steps: Vec<StepRow>,
    pub states: Vec<StateStatus>,
    pub waiting: Option<Waiting>,
    /// The step that its owner is to apply.
    pub waiting_for_owner: Option<StepId>,
    /// Once every step is done, the stacks that the final check has not passed yet.
    pub unaudited: Vec<StackId>,
    pub decisions: Vec<DecisionMade>,
    pub next: Vec<NextCommand>,
    #[serde(rename = "going_back")]
    pub is_rolling_back: bool,
    /// At a stop, and in a window that was abandoned.
    #[serde(rename = "stale_readers")]
    pub stale_consumers: Vec<StaleConsumer>,
    /// At a stop.
    #[serde(rename = "back")]
    pub rollback: Option<RollbackPreview>,
    /// The step at which it stopped.
    pub stopped_at: Option<StepId>,
    #[serde(skip)]
    pub notes: Vec<(String, String)>,
    #[serde(skip)]
    pub liveness: Liveness,
    #[serde(skip)]
    pub has_applied: bool,
    /// A run that was for one step, or for one plan, has done that much.
    #[serde(skip)]
    pub is_selection_done: bool,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

/// What is at work on a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Liveness {
    Idle,
    Run,
    /// An apply that has outlived its run.
    ApplyOnly,
    /// The same of a command.
    CommandOnly,
}

#[derive(Serialize)]
pub struct StateStatus {
    pub stack: StackId,
    pub owners: Vec<String>,
    pub baseline_serial: Option<u64>,
    /// Where it was last seen.
    pub final_serial: Option<u64>,
    pub delta: Option<i64>,
    #[serde(rename = "standing")]
    pub summary: StateSummary,
}

#[derive(Default, Serialize)]
pub struct Waiting {
    pub step: StepId,
    pub approved_by: Option<String>,
    /// Those who have approved so far, whether or not they are enough.
    pub approvers: Vec<String>,
    #[serde(flatten)]
    pub plan: PlanSummary,
    /// The file with the engine's own rendering, from the root.
    pub full_plan: String,
    /// The approval is of the whole rehearsal, and not of one step's plan.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole_window: bool,
    /// The command that waits for approval, in place of a plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The instruction of a manual step that waits to be confirmed, in place of a plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manual: Option<String>,
    /// Whoever runs the window may not approve.
    #[serde(skip)]
    pub separate: bool,
    /// That file is in this checkout.
    #[serde(skip)]
    pub is_here: bool,
    /// At the first approval, where the window can still be left unopened.
    pub rehearsal: Option<Rehearsal>,
}

#[derive(Serialize)]
pub struct NextCommand {
    #[serde(skip)]
    pub command: String,
    /// A script may pick a decision by its word, so here that is the one of version 1.
    #[serde(rename = "command")]
    pub in_json: String,
    pub purpose: &'static str,
}

impl NextCommand {
    pub fn new(command: String, purpose: &'static str) -> Self {
        Self { in_json: command.clone(), command, purpose }
    }
}
