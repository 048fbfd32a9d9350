//! A window: working out its scope and order, and carrying it through one state at a time.
//!
//! `workbench` runs engines on stacks, `checks` judges what they return, `planning` proposes a window, and `running`
//! carries one out. Nothing here prints: what happens goes to an [`Observer`].

mod baseline;
mod checks;
mod order;
mod planning;
mod progress;
mod project;
mod running;
mod sources;
mod workbench;

pub use baseline::Baseline;
pub use planning::{Proposal, ProposedStep, Verdict, check_runbook_path, propose, retake_baseline, save_runbook};
pub use progress::{Answer, Observer, Progress, Stage, Work};
pub use project::{Options, Project};
pub use running::{RunOptions, Standing, Status, StepStatus, Window};
pub use workbench::allow_pattern;
