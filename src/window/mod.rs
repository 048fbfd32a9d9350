//! A window: working out its scope and order, and carrying it through one state at a time.
//!
//! `planning` proposes a window, `rehearsal` plans all its steps in advance, `running` carries one out, and `checks` judges what the engines return. Nothing here
//! prints: what happens goes to an observer.

mod baseline;
mod desk_check;
mod running;
mod validate;

pub use baseline::{Baseline, BaselineRequest, Yardstick, tolerances_of};
pub use running::{
    Account, DecisionRequest, RollbackPreview, RunOptions, Selection, StaleConsumer, StateStatus, Status, StepStatus,
    Waiting, Window, WindowStatus,
};
pub use validate::Validation;
