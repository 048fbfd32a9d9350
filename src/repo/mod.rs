//! The git checkout: revisions, what changed between them, who owns it, and private copies of it.

mod codeowners;
mod git;
mod likeness;
mod shadow;

pub use codeowners::CodeOwners;
pub use git::{Commit, Repo};
pub use likeness::Likeness;
pub use shadow::{Shadow, ShadowNeeds};
