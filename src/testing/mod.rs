//! Builders for unit tests: code, runbooks, and the documents that engines print. None of them runs an engine.

mod code;
mod findings;
mod plan;
mod runbook;
mod state;

pub use code::{TestProject, consumer, outputs, project, reference, with_backend};
pub use findings::brief;
pub use plan::{ChangeJson, PlanJson, change, plan};
pub use runbook::{runbook, steps};
pub use state::{StateJson, created, engine_log};
