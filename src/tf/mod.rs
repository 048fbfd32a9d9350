//! Terraform or OpenTofu as a child process, and what it prints as typed plans, states, events and locks.

mod apply;
mod change;
mod child;
mod environment;
mod events;
mod folder;
mod inheritance;
mod init;
mod interrupt;
mod lock;
mod pins;
mod plan;
mod probe;
mod program;
mod provider_lock;
mod reservation;
mod setup;
mod state;
mod state_commands;
mod workdir;
mod written_files;

use std::io;

pub use apply::Apply;
pub use change::{Action, Change, Difference, OutputChange, any_true, object_identity, resource_type, without_indexes};
pub use child::Supervised;
pub use environment::ignored_variables;
pub use events::{Activity, Completed, Diagnostic, EngineLog};
pub use folder::{WATCHER_FLAG, restore_folders, users_lock_file, watch};
pub use interrupt::Interrupt;
pub use lock::{LockHolder, engine_process_in};
pub use plan::{DataSource, Plan, StateRead};
pub use program::Engine;
pub use reservation::{Reservation, Session};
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

/// What a program printed, without colour codes. They go before any masking, since one may stand inside a secret.
pub fn plain_text(printed: &[u8]) -> String {
    crate::finding::without_escapes(&String::from_utf8_lossy(printed)).to_string()
}
