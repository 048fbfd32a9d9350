//! What one reference comes to.

use crate::graph::Confidence;

/// In place of a producer, this says that no stack here writes the state.
pub const EXTERNAL: &str = "external";

pub enum Resolution {
    /// Several where stacks share one state, or where any environment of one folder may be meant.
    Producers(Vec<usize>, Confidence),
    External,
    /// As `External`, because the settings say so.
    DeclaredExternal,
    /// The stacks that fit as far as anything is known.
    Unresolved(Vec<usize>),
}
