//! A value that the code alone does not tell, and why.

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

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Reason {
    #[display("for_each is empty")]
    NoElement,
    /// An attribute of an archive or a written file. As a path, it names no further input.
    #[display("it comes from a file that a provider writes")]
    WrittenFile,
    #[display("var.{_0} has no value")]
    UnsetVariable(Name),
    #[display("`{_0}` is not set in the code")]
    UnsetBackendSetting(Name),
    Other(Name),
}

impl<T: Into<Name>> From<T> for Reason {
    fn from(text: T) -> Self {
        Self::Other(text.into())
    }
}
