//! Work outside any window: the gate for pull requests, checklists that make a window unnecessary, and drift.

mod check;
mod checklist;
mod drift;
mod lines;

pub use check::{Checked, check};
pub use checklist::{Checklist, Evidence, Item, Phase, checklist};
pub use drift::{Class, Drifted, Sweep, SweepStatus, Swept, sweep};
