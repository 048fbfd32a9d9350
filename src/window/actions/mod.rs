//! What the driver can be asked to do. Each action runs engines through the executor, and records what came of it.

mod apply;
mod approve;
mod approve_window;
mod audit;
mod backup;
mod context;
mod duplicates;
mod failed_apply;
mod lookahead;
mod open;
mod own_paths;
mod owner;
mod per_stack;
mod plan;
mod record;
mod rules;
mod saved_plan;
mod snapshot;
mod staleness;
mod start;
mod step;
mod verify;

pub use apply::{apply, rejoin};
pub use approve::approve;
pub use approve_window::approve_window;
pub use audit::audit_opened;
pub use context::{Context, QUEUE_INTERVAL, RunOptions};
pub use lookahead::Lookahead;
pub use open::open;
pub use owner::{await_owner, leave_to_owner};
pub use plan::plan;
pub use snapshot::StateSnapshot;
pub use staleness::SavedPlan;
pub use start::{recheck, start};
pub use step::{absorb_rewrites, begin, finish};
pub use verify::{verify_applied, verify_unchanged};
