//! Things written in a module that are legal and risky.

use crate::finding::Place;

#[derive(Clone, Debug)]
pub struct Lint {
    pub kind: LintKind,
    /// The address of the block, or the name of the setting.
    pub subject: String,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LintKind {
    UnpinnedModule,
    UnprotectedData,
    IgnoresChanges,
    WrittenCredential,
}
