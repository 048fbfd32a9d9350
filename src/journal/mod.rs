//! A window's append-only record. Its status is nothing but the replay of that record.

mod archive;
mod bucket;
mod connection;
mod damage;
mod event;
mod history;
mod lease;
mod log;
mod rehearsal;
mod shelf;
mod store_clock;

pub use archive::{Archive, KnownWindow};
pub use event::{
    ApplyOutcome, BackStep, Binding, BoundStack, BoundStep, ChangeLine, Decision, DroppedRead, Event, Examination,
    Fingerprint, Mark, Marks, OutputLine, PlanSummary, Record, Risk, StartedApply, WayBack,
};
pub use history::{Deletion, History, Phase, Standstill};
pub use lease::{Holding, Lease};
pub use log::Journal;
pub use rehearsal::{Forecast, Planned, Rehearsal, RehearsedChange, RehearsedStep, StepRehearsal};
pub use shelf::Shelf;
