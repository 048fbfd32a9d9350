//! What each command does, apart from its flags and its screen.

mod approve;
mod audit;
mod baseline;
mod check;
mod checklist;
mod ci;
mod decide;
mod drift;
mod everyday;
mod init;
mod lines;
mod lock;
mod per_stack;
mod plan_afterwards;
mod plan_window;
mod reach;
mod record_checks;
mod rehearse;
mod repair_log;
mod run;
mod scope;
mod stacks;
mod state;
mod status;
mod windows;

pub use approve::{ApprovalRequest, approve};
pub use audit::audit;
pub use baseline::retake_baseline;
pub use check::{Checked, check, freezes};
pub use checklist::{Checklist, Evidence, Item, Phase, checklist};
pub use ci::{
    Job, JobOutcome, Promotion, Service, ShownPlan, Stage, Subject, environment_of, promotion, refuse_unknown_stacks,
};
pub use decide::{DecisionRequest, decide};
pub use drift::{Class, Drifted, Sweep, SweepStatus, Swept, sweep};
pub use everyday::{
    EverydayOutcome, EverydayRequest, apply, destroy, gone_stacks, own_environment, plan, resolve_patterns,
};
pub use init::{Initialised, Tally, init, is_environment_folder, may_lack_settings};
pub use lock::{Holder, LockState, LockStatus, Released, lock_status, release};
pub use per_stack::{baseline_one_stack, decided_rollback, fitness_for_jobs, rehearse_one_step, unshared_journal};
pub use plan_window::{
    Proposal, ProposedStep, Since, Verdict, check_runbook_path, propose, rehearse_change, save_runbook,
};
pub use rehearse::rehearse_runbook;
pub use run::run;
pub use stacks::{StackRow, forget, stacks};
pub use state::{Restoration, RestoreRequest, StateDifference, diff, restore};
pub use status::{WindowHistory, report, status};
pub use windows::{WindowRow, Windows};
