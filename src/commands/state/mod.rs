//! `state diff` and `state restore`.

mod difference;
mod restore;

pub use difference::{StateDifference, diff};
pub use restore::{Restoration, RestoreRequest, restore};
