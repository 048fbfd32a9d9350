//! What a Terragrunt unit has beyond a plain stack.

use std::collections::BTreeSet;

use crate::hcl::{Name, Origin, Value};

#[derive(Debug)]
pub struct Unit {
    /// Its `terragrunt.hcl`, or `terragrunt.hcl.json`.
    pub file: Name,
    /// Its own configuration, and each one that it includes or reads. They are among the stack's `code_files` too.
    pub config_files: BTreeSet<Name>,
    pub source: UnitSource,
    /// Its `inputs`, merged with those of its includes. Each unknown part has the outputs that it is made from as its origins.
    pub inputs: Value,
    /// The outputs that reach anything else that the engine gets: a `generate` block, the backend, `source`, a hook or
    /// `extra_arguments`.
    pub other_origins: BTreeSet<Origin>,
    /// False if none of its module's code is here. With a `Remote` source it is true where the checkout has a folder
    /// that the source may be, or is another revision of.
    pub is_module_read: bool,
    /// One of its configurations, or code that it generates, cannot be read.
    pub has_unread_code: bool,
    /// A value comes from `run_cmd`, sops, a cloud account, the clock, or one of `environment_variables`.
    pub has_outside_values: bool,
    pub has_hooks: bool,
    /// The names that it gives to `get_env`, apart from those that its settings have.
    pub environment_variables: BTreeSet<Name>,
}

/// Where the unit's root module is.
#[derive(Debug, PartialEq)]
pub enum UnitSource {
    /// It has no `terraform.source`, and so is its own module.
    Own,
    /// This folder, from the root. It is among the stack's `modules` too.
    Local(String),
    /// It has to be downloaded, or its address cannot be worked out. Its variables and outputs are not known.
    Remote,
}

/// A `dependency` block, or one of the `paths` of a `dependencies` block.
#[derive(Debug)]
pub struct Dependency {
    /// The configuration file that it names, from the root. Absent if that cannot be worked out.
    pub config_file: Option<String>,
    /// False for a path in `dependencies`, and where `skip_outputs` is known to be set or `enabled` to be off.
    pub reads_state: bool,
    /// `mock_outputs`, or null.
    pub mocks: Value,
    /// The mocks fill in for outputs that the state lacks, and not only for a state with no outputs at all.
    pub merges_mocks: bool,
    /// They also fill in the keys that a map lacks.
    pub merges_deeply: bool,
}
