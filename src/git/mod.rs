//! The git checkout: revisions, what changed between them, and who owns it.

mod codeowners;
mod hook_variables;
mod repo;

pub use codeowners::CodeOwners;
pub use hook_variables::remove_hook_variables;
pub use repo::{Commit, Repo};
