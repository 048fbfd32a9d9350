//! `lock status` and `lock release`.

mod release;
mod status;

pub use release::{Released, release};
pub use status::{Holder, LockState, LockStatus, lock_status};
