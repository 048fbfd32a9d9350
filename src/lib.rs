//! tforch carries one change safely across many Terraform or OpenTofu states.
//!
//! The command line and the file formats are the product, and this library has no other user than the binary.
//! `docs/architecture.md` is the map of its modules.

mod checks;
mod cli;
mod commands;
mod config;
mod executor;
mod files;
mod finding;
#[cfg(test)]
mod fuzz;
mod git;
mod graph;
mod hcl;
mod ids;
mod journal;
mod project;
mod rehearsal;
mod sandbox;
mod scan;
mod spec;
#[cfg(test)]
mod testing;
mod tf;
mod ui;
mod window;
mod yaml;

#[doc(hidden)]
pub use cli::main;
