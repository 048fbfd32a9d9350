//! Everything that a person or a script reads: tables, JSON, live progress, the prompt and generated runbooks.

mod annotations;
mod check;
mod checklist;
mod comment;
mod drift;
mod findings;
mod graph;
mod json;
mod live;
mod markdown;
mod page;
mod plan;
mod proposal;
mod readers;
mod record;
mod rehearsal;
mod runbook;
mod standing;
mod upkeep;
pub mod workflows;

pub use annotations::{github, sarif};
pub use check::check;
pub use checklist::{checklist, verified};
pub use comment::comment;
pub use drift::{drift, drift_markdown};
pub use graph::{GraphDocument, dot, graph, html, mermaid};
pub use json::document;
pub use live::Live;
pub use page::{Look, Page, Stream};
pub use proposal::{baseline, baseline_outcome, proposal};
pub use readers::readers;
pub use record::ChangeRecord;
pub use rehearsal::rehearsal;
pub use runbook::runbook;
pub use standing::{approval, audit, standing};
pub use upkeep::{backups, difference, freeze, locks, released, restore_outcome, restore_preview};
