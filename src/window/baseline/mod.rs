//! The baseline: where each state stands before the change, and whether anything would ride along with that.

mod backend;
mod clean;
mod drift;
mod shortcuts;
mod states;

pub use backend::unfit_backend;
pub use states::{Baseline, BaselineMode, BaselineRequest, baseline_of_one};
