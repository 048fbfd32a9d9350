//! The scheduler and the driver, on a fake executor. What an engine does is tested in `tests/cli/`.

mod crashes;
mod fake;
mod faults;
mod runs;
mod scenario;
mod schedule;
mod validate;
