//! The git checkout: revisions, what changed between them, who owns it, and private copies of it.

mod codeowners;
mod export;
mod git;
mod hook_variables;
mod likeness;
mod moves;
mod private_git;
mod shadow;

pub use codeowners::CodeOwners;
pub use git::{Commit, Repo};
pub use hook_variables::remove_hook_variables;
pub use likeness::Likeness;
pub use moves::{FolderMoves, likely_moves};
pub use shadow::{Shadow, ShadowNeeds};
