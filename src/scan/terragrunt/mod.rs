//! Reading Terragrunt's units as stacks, without running anything. `estate.rs` has the order of the work.

mod config;
mod dependencies;
mod estate;
mod files;
mod functions;
mod generated;
mod handover;
mod includes;
mod merging;
mod patterns;
mod reading;
mod scope;
mod source;
mod stack_files;
mod unit;

pub use estate::Estate;
