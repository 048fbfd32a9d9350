//! Carrying a window through, one state at a time.
//!
//! `schedule` says what comes next, `driver` has one of the `actions` do it, and `status` says where that has led.
//! Nothing here prints: what happens goes to an observer.

mod actions;
mod applied_changes;
mod baseline;
mod bases;
mod deleted;
mod driver;
mod final_check;
mod handle;
mod lock;
mod names;
mod pins;
mod rehearse;
mod resume;
mod reuse;
mod revalidate;
mod rollback;
mod same_name;
mod schedule;
mod state_digests;
mod status;
#[cfg(test)]
mod tests;
mod tolerated;
mod unsaved;
mod validate;

pub use actions::{Context, QUEUE_INTERVAL, RunOptions};
pub use baseline::{Baseline, BaselineMode, baseline_of_one};
pub use bases::check_out_bases;
pub use deleted::deleted_by_decision;
pub use driver::drive;
pub use final_check::FinalCheck;
pub use handle::{CommandLine, Window};
pub use lock::{WindowLock, lock_states, lock_warning, locking_window, tidy_up, with_lock};
pub use names::{find_stack, find_step};
pub use pins::basis;
pub use rehearse::{rehearsal_steps, rehearse_steps};
pub use resume::{accept_the_present, refused};
pub use reuse::refuse_reuse;
pub use rollback::{RollbackPreview, plan_rollback, rollback_window};
pub use same_name::{name_clash, read_state};
pub use schedule::{AsTyped, Selection};
pub use status::{
    Liveness, StackProgress, StaleConsumer, StateStatus, StateSummary, Status, StepStatus, Waiting, WindowStatus,
    liveness, status_of, trouble, with_rollback,
};
pub use tolerated::tolerances_of;
pub use validate::{Validation, same_subject, validate};
