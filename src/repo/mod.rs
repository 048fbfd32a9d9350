//! The git checkout: revisions, what changed between them, who owns it, and private copies of it.

mod codeowners;
mod git;
mod shadow;

pub use codeowners::CodeOwners;
pub use git::{Commit, Repo};
pub use shadow::{Shadow, ShadowNeeds};
