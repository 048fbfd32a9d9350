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
#[cfg(test)]
mod fuzz;
mod hcl;
mod journal;
mod render;
mod repo;
mod review;
mod runbook;
mod upkeep;
mod window;
mod workbench;
mod yaml;

/// A scan makes millions of small allocations on several threads, where the system's allocator takes a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
