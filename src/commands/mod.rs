//! What each command does, apart from its flags and its screen.

mod check;
mod checklist;
mod drift;
mod lines;
mod lock;
mod plan_window;
mod repair_log;
mod state;

pub use check::{Checked, check, freezes};
pub use checklist::{Checklist, Evidence, Item, Phase, checklist};
pub use drift::{Class, Drifted, Sweep, SweepStatus, Swept, sweep};
pub use lock::{Holder, LockState, LockStatus, Released, lock_status, release};
pub use plan_window::{
    Proposal, ProposedStep, Verdict, check_runbook_path, propose, rehearse_change, retake_baseline, save_runbook,
};
pub use state::{Restoration, RestoreRequest, StateDifference, diff, restore};
