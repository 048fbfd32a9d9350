//! Where a window stands: what happened, where each state is, and what to type next.

mod from_journal;
mod model;
mod next_commands;
mod stale_consumers;
mod steps;
mod summary;
mod waiting;
mod with_rollback;

pub use from_journal::{liveness, status_of};
pub use model::{Liveness, StateStatus, Waiting, WindowStatus};
pub use stale_consumers::StaleConsumer;
pub use steps::{Status, StepRow, StepStatus};
pub use summary::{StackProgress, StateSummary, trouble};
pub use waiting::waiting_of;
pub use with_rollback::with_rollback;
