//! Terragrunt as the program that stands between tforch and the engine.
//!
//! Terragrunt is given tforch itself as its engine, through a link. That process, the shim, passes most calls on to the real
//! engine. It also answers for dependencies with the outputs that tforch has checked, refuses arguments that would change a
//! plan unseen, and keeps the engine's output apart from that of hooks. `docs/terragrunt.md` has the whole method.

mod arguments;
mod call;
mod generated;
mod outputs;
mod program;
mod shim;
mod unit;

pub use call::{Call, engine_of, wait_for_engine};
pub use outputs::{Outputs, published, values_of};
pub use program::Terragrunt;
pub use shim::run_as_shim;
pub use unit::{Launcher, Unit, UnitSetup};
