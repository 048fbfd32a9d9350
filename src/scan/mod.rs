//! Finding stacks, references and reads in the code. `pipeline.rs` has the order of the work.

mod bodies;
mod candidate;
mod catalog;
mod discover;
mod given;
mod inputs;
mod installed;
mod instance;
mod link;
mod lints;
mod listing;
mod module;
mod output_types;
mod pipeline;
mod scanner;
mod sparse;
mod templates;
mod terragrunt;
mod trace;
mod variables;
mod variants;

pub use listing::{Listing, SKIPPED};
pub use scanner::Scanner;
pub use variants::usual_rank;
