//! Private trees of code, at another revision or as a copy of the working tree, in which an engine can plan.

mod base_checkout;
mod earlier_project;
mod export;
mod ignored_folders;
mod moves;
mod private_git;
mod revision_tree;
mod versions;
mod worktree_copy;

pub use base_checkout::BaseCheckout;
pub use versions::version_note;
pub use worktree_copy::WorktreeCopy;
