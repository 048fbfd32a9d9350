//! What a window is to do, and the runbook that says so.

mod baseline_section;
mod output_type;
pub mod remarks;
mod runbook;
mod stack_path;
mod step;
mod task;
mod validate;
mod window;
mod written_step;

pub use baseline_section::{baseline_section, replace_baseline};
pub use runbook::{Runbook, VERSION, load_runbook, parse_runbook, runbook_source};
pub use stack_path::StackPath;
pub use step::{ApplyStep, Command, StepSpec};
pub use task::{DEFAULT_CHECK_TIMEOUT, Poll, Task, TaskAction, TaskKind};
pub use window::{Base, DEFAULT_LOCK_TIMEOUT, LeftOut, Recorded, Rules, StackSpec, Tree, WindowKind, WindowSpec};
