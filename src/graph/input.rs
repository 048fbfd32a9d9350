//! The files, other than code, that a stack's plan reads or writes.

use crate::files::relative;

/// A file or folder that the code names, or a family of files if the middle of the path is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub start: String,
    /// What follows the unknown part, if there is one.
    pub end: Option<String>,
    /// A function reads it, as opposed to an argument that holds the path.
    pub opened: bool,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// The code holds the path, for reading or for writing.
    Mentioned,
    /// A function or a provider reads it.
    Read,
    /// A data source writes it during each plan.
    Built,
    /// An apply writes it.
    Written,
    /// A link by which a module is called. The module's own files go by their real names.
    Link,
    /// Any file with this `end` may be read. `start` is the stack's folder.
    Unknown,
}

impl Input {
    pub fn covers(&self, file: &str) -> bool {
        match &self.end {
            Some(end) => file.starts_with(&self.start) && file.ends_with(end),
            None => relative::is_within(file, &self.start),
        }
    }

    /// As `covers`, but not for a pattern so loose that it fits any file in a folder.
    pub fn is_surely(&self, file: &str) -> bool {
        self.covers(file) && self.end.as_ref().is_none_or(|end| !end.is_empty())
    }

    /// Whether a plan or an apply is known to write it.
    pub fn is_product(&self) -> bool {
        matches!(self.usage, Usage::Built | Usage::Written)
    }

    /// Whether a plan may write it.
    pub fn may_be_written(&self) -> bool {
        matches!(self.usage, Usage::Mentioned | Usage::Built)
    }
}
