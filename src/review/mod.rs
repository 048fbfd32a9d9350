//! Work on a change before any window: the gate for pull requests, and checklists that make a window unnecessary.

mod check;
mod checklist;
mod lines;

pub use check::{Checked, check};
pub use checklist::{Checklist, Evidence, Item, Phase, checklist};
