//! One root: its settings, its stacks, the digests of their inputs, and the secrets that must not be shown.

mod root;
mod secrets;
mod sources;

pub use root::{Options, Project, operator};
pub use secrets::{MASK, Secrets, secret_sources};
pub use sources::{Fingerprint, RecordedInputs, Sources, StackInput, is_first_version};
