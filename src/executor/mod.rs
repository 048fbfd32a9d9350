//! Engines and other programs at work on the project's stacks, behind one trait.

mod backend;
mod backups;
mod base_plan;
mod calls;
mod command_log;
mod commands;
mod copying;
mod encryption;
mod engine_pins;
mod engines;
mod failures;
mod interface;
mod plan_cache;
mod plan_inputs;
mod policies;
mod prepared;
mod private_copy;
mod programs;
mod progress;
mod real;
mod redirection;
mod rego;
mod session;
mod stand_ins;
mod units;

pub use backups::{Backup, BackupReason, Backups, Repair};
pub use calls::{call, learn_from_plan, plan_in, pull_in};
pub use command_log::follow_command;
pub use commands::{quote_output, wait_until};
pub use engines::Engines;
pub use failures::explain;
pub use interface::{ApplyRequest, CommandRequest, CopyBackend, Executor};
pub use plan_cache::{CacheSlot, CachedPlan, forget_plans, has_same_upstream};
pub use plan_inputs::PlanInputs;
pub use prepared::{plan_into, prepare_plan};
pub use private_copy::PrivateCopy;
pub use progress::{Answer, Observer, Progress, Question, Stage, Work};
pub use session::{PlanTime, Session, interrupted};
pub use stand_ins::{GUESSES, StandIns, sample};
pub use units::refuse_mocks;
#[cfg(test)]
pub use {commands::CommandFailure, interface::Initialised};
