//! Looking after single states: their locks, their backups, and what a broken apply left outside them.

mod applies;
mod backups;
mod difference;
mod freeze;
mod locks;
mod orphans;
mod record;
mod release;
mod restore;

pub use applies::{OwnApply, applies_of, visible_windows};
pub use backups::{Backup, Backups, Occasion};
pub use difference::{StateDifference, diff};
pub use freeze::freezes;
pub use locks::{Holder, LockStanding, LockState, lock_status};
pub use orphans::{left_by, orphan, unrecorded};
pub use release::{Released, release};
pub use restore::{Restoration, RestoreRequest, restore};
