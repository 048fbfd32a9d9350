//! What a window is to do, and the runbook that says so.

mod baseline_section;
mod output_type;
mod runbook;
mod step;
mod validate;
mod window;

pub use baseline_section::{baseline_section, replace_baseline};
pub use runbook::{Runbook, VERSION, load_runbook, runbook_source};
pub use step::{ApplyStep, Command, StackPath, StepSpec};
pub use window::{Base, DEFAULT_LOCK_TIMEOUT, LeftOut, Recorded, Rules, StackSpec, Tree, WindowKind, WindowSpec};
