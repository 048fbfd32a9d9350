//! tforch carries one change safely across many Terraform or OpenTofu states.
//!
//! `docs/architecture.md` is the map of these modules.

mod cli;
mod config;
mod contract;
mod engine;
mod estate;
mod files;
mod finding;
mod hcl;
mod journal;
mod render;
mod repo;
mod runbook;
mod window;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
