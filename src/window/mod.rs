//! A window: working out its scope and order, and carrying it through one state at a time.
//!
//! `planning` proposes a window, `rehearsal` plans all its steps in advance, `running` carries one out, and `checks` judges what the engines return. Nothing here
//! prints: what happens goes to an observer.

mod baseline;
mod checks;
mod desk_check;
mod order;
mod planning;
mod rehearsal;
mod running;
mod validate;

pub use baseline::{Baseline, noise_of};
pub use checks::{details, rank};
pub use planning::{
    Proposal, ProposedStep, Verdict, check_runbook_path, propose, rehearse_change, retake_baseline, save_runbook,
};
pub use running::{
    Account, BackOutlook, Errand, Ruling, RunOptions, StaleReader, Standing, StateStanding, Status, StepStatus,
    Waiting, Window,
};
