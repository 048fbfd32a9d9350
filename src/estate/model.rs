//! What the scan knows about one stack and one edge.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Guard, Location};
use crate::config::{Settings, Tolerance};
use crate::files::relative;
use crate::finding::Place;
use crate::hcl::{Name, Origin};

#[derive(Debug)]
pub struct Stack {
    pub id: String,
    pub dir: String,
    /// The environment or workspace, where the folder stands for several states.
    pub env: Option<String>,
    /// Its place in the order of promotion.
    pub rank: usize,
    pub is_in_another_repository: bool,
    pub settings: Settings,
    pub tolerances: Vec<Tolerance>,
    pub backend: Backend,
    pub location: Location,
    pub owners: Vec<String>,
    pub outputs: BTreeMap<Name, Output>,
    pub variables: BTreeMap<Name, Variable>,
    pub references: Vec<Reference>,
    /// The folders of the local modules that it calls, at any depth.
    pub modules: BTreeSet<String>,
    /// The code of the stack and of those modules.
    pub code_files: BTreeSet<Name>,
    /// Variable files, in the order in which the engine reads them.
    pub var_files: Vec<Name>,
    /// Other paths that the code names.
    pub inputs: BTreeSet<Input>,
    /// Secrets that are written in the settings of its backend or of a reference.
    pub credentials: Vec<Name>,
    pub needs_providers: bool,
    /// It calls a remote module, whose code is not here or may be another version, so there may be more references.
    pub has_unscanned_modules: bool,
}

#[derive(Debug)]
pub struct Backend {
    pub kind: Name,
    /// The settings in the block as JSON, if they are known. They may hold secrets.
    pub written: Option<String>,
    /// OpenTofu lets the block use variables, and then needs their values for every command.
    pub uses_variables: bool,
    /// It is `local`, and its `path` leads to `terraform.tfstate` in the stack's own folder.
    pub names_default_state_file: bool,
    /// Absent when the stack has no backend block.
    pub place: Option<Place>,
}

#[derive(Debug)]
pub struct Output {
    pub place: Place,
    /// Marked as sensitive, or made from another stack's output that is.
    pub secret: bool,
    /// The references, by index, and their outputs that the value is made from.
    pub(super) origins: Vec<Origin>,
}

#[derive(Debug)]
pub struct Variable {
    /// Sensitive or ephemeral.
    pub secret: bool,
}

/// One instance of a data source that reads a state.
#[derive(Debug)]
pub struct Reference {
    pub name: Name,
    pub place: Place,
    pub location: Location,
    /// Switched off by `count` or `for_each`, with the variables as they are.
    pub dormant: bool,
    /// Its `for_each` is empty, so its address is made of stand-ins.
    pub is_phantom: bool,
    pub reads: BTreeSet<Read>,
    /// Where the whole of its outputs goes out of sight.
    pub escape: Option<Place>,
    pub target: Target,
}

#[derive(Debug, PartialEq)]
pub enum Target {
    Stacks(Vec<String>),
    /// No stack here writes the state.
    Nothing,
    Unknown,
}

impl Reference {
    pub fn producers(&self) -> &[String] {
        if let Target::Stacks(ids) = &self.target { ids } else { &[] }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub output: Name,
    pub place: Place,
    pub guard: Guard,
}

/// A file or folder that the code names, or a family of files if the middle of the path is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub start: String,
    /// What follows the unknown part, if there is one.
    pub end: Option<String>,
    /// A function reads it, as opposed to an argument that merely holds the path.
    pub opened: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Exact,
    Inferred,
}

#[derive(Debug)]
pub struct Edge {
    pub consumer: String,
    pub producer: String,
    pub confidence: Confidence,
    pub references: BTreeSet<Place>,
    pub reads: BTreeSet<Read>,
    /// If set, any output may be read.
    pub escape: Option<Place>,
}

impl Input {
    pub fn covers(&self, file: &str) -> bool {
        match &self.end {
            Some(end) => file.starts_with(&self.start) && file.ends_with(end),
            None => relative::is_within(file, &self.start),
        }
    }
}

impl Edge {
    /// The outputs that are read by name.
    pub fn outputs(&self) -> BTreeSet<&str> {
        self.reads.iter().map(|read| &*read.output).collect()
    }

    /// The read of `output` that is least protected against its absence.
    pub fn read_of(&self, output: &str) -> Option<&Read> {
        self.reads.iter().filter(|read| &*read.output == output).min_by_key(|read| read.guard)
    }

    /// Where the consumer reads `output`, or may.
    pub fn may_read(&self, output: &str) -> Option<&Place> {
        self.read_of(output).map(|read| &read.place).or(self.escape.as_ref())
    }
}

impl Stack {
    /// Its owners for a sentence: " (@acme/orders)", or nothing.
    pub fn owned_by(&self) -> String {
        if self.owners.is_empty() { String::new() } else { format!(" ({})", self.owners.join(", ")) }
    }
}
