//! A window's append-only record. Its status is nothing but the replay of that record.

mod event;
mod history;
mod rehearsal;
mod store;

pub use event::{
    ApplyOutcome, BackStep, Binding, BoundStack, BoundStep, ChangeLine, Decision, DroppedRead, Event, Fingerprint,
    Mark, Marks, OutputLine, PlanSummary, Record, Risk, StartedApply, WayBack,
};
pub use history::{History, Phase, Standstill};
pub use rehearsal::{Rehearsal, RehearsedChange, RehearsedStep};
pub use store::Journal;
