//! Terraform or OpenTofu as a child process, and what it prints as typed plans, states, events and locks.

mod apply;
mod change;
mod child;
mod events;
mod inheritance;
mod init;
mod interrupt;
mod lock;
mod plan;
mod probe;
mod program;
mod provider_lock;
mod setup;
mod state;
mod state_commands;
mod workdir;

use std::io;

pub use apply::Apply;
pub use change::{Action, Change, Difference, OutputChange, any_true, object_identity, resource_type, without_indexes};
pub use child::Supervised;
pub use events::{Activity, Completed, Diagnostic, Transcript};
pub use interrupt::Interrupt;
pub use lock::{LockHolder, engine_process_in};
pub use plan::{DataSource, Plan, StateRead};
pub use program::{Engine, ignored_variables};
pub use provider_lock::users_lock_file;
pub use setup::Setup;
pub use state::{Object, Published, State};
pub use workdir::{PlanRequest, Workdir};

#[derive(Debug)]
pub enum EngineError {
    /// The engine said no, in these words. They may hold secrets.
    Failed(Vec<String>),
    Locked(Box<LockHolder>),
    Interrupted,
    Io(io::Error),
}

impl From<io::Error> for EngineError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The first JSON document in what an engine printed. Wrappers and version managers print lines around it.
fn document<T: serde::de::DeserializeOwned>(printed: &[u8]) -> Option<T> {
    let line_starts = printed.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
    let mut starts = [0].into_iter().chain(line_starts).filter(|&at| printed.get(at) == Some(&b'{'));
    starts.find_map(|at| serde_json::Deserializer::from_slice(&printed[at..]).into_iter().next()?.ok())
}
