//! Which files of a folder are code, and which of its blocks read a state.

use std::collections::BTreeMap;

use crate::hcl::Name;

pub const CODE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
pub const REFERENCE_TYPES: [&str; 2] = ["terraform_remote_state", "tfe_outputs"];

/// What a rewrite of a folder needs to know of it.
pub struct Outline {
    /// The names of the files that the engine loads.
    pub files: Vec<Name>,
    pub state_references: BTreeMap<String, Repetition>,
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
pub enum Repetition {
    Single,
    Count,
    ForEach,
}

/// Engines pass over hidden files and editors' leftovers.
pub fn is_code_file(name: &str) -> bool {
    !name.starts_with(['.', '#']) && CODE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
