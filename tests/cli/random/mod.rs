//! Seeded tests: a few rounds here, and hundreds in `scripts/bench`.

mod command_kills;
mod kills;
mod rehearsal;
mod repository;
mod unit_edges;

/// A number from the environment.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
