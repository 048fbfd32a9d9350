//! Engines and other programs at work on the project's stacks, behind one trait.

mod backend;
mod backups;
mod base_plan;
mod calls;
mod commands;
mod encryption;
mod engine_pins;
mod engines;
mod failures;
mod interface;
mod policies;
mod private_copy;
mod programs;
mod progress;
mod real;
mod redirection;
mod rego;
mod session;

pub use backups::{Backup, BackupReason, Backups, Repair};
pub use calls::{call, plan_in, pull_in};
pub use commands::quote_output;
pub use engines::Engines;
pub use failures::explain;
pub use interface::{ApplyRequest, CopyBackend, Executor};
pub use private_copy::PrivateCopy;
pub use progress::{Answer, Observer, Progress, Stage, Work};
pub use session::{Session, interrupted};
#[cfg(test)]
pub use {commands::CommandFailure, interface::Initialised};
