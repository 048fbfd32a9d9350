//! A value that the code alone does not tell, and why.

use std::fmt;

use super::{Name, Origin};
use crate::finding::Place;

#[derive(Clone, Debug)]
pub struct Unknown {
    pub reason: Reason,
    pub place: Option<Place>,
    /// The engine would report an error here, which `try` and `can` would catch.
    pub fails: bool,
    /// The tracked attributes that the value is made from.
    pub origins: Vec<Origin>,
}

/// Why a value is unknown does not change what follows from it.
impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        self.fails == other.fails && self.origins == other.origins
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    NoElement,
    /// An attribute of an archive or a written file. As a path, it names no further input.
    WrittenFile,
    UnsetVariable(Name),
    UnsetBackendSetting(Name),
    Other(Name),
}

impl<T: Into<Name>> From<T> for Reason {
    fn from(text: T) -> Self {
        Self::Other(text.into())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoElement => f.write_str("for_each is empty"),
            Self::WrittenFile => f.write_str("it comes from a file that a provider writes"),
            Self::UnsetVariable(name) => write!(f, "var.{name} has no value"),
            Self::UnsetBackendSetting(name) => write!(f, "`{name}` is not set in the code"),
            Self::Other(text) => f.write_str(text),
        }
    }
}
