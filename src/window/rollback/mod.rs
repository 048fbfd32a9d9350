//! A rollback: a window of its own, from head to the base, over the stacks that another began to apply.
//!
//! Its code is a checkout of the base, and its spec is made from the journal. It runs as any other window does.

mod order;
mod plan;
mod preview;
mod spec;
#[cfg(test)]
mod tests;
mod undo;

pub use plan::plan_rollback;
pub use preview::{RollbackPreview, rollback_preview};
pub use spec::rollback_window;
