//! What a rehearsal showed, as it is stored and printed. It holds no value from a plan.

use serde::{Deserialize, Serialize};

use super::{ChangeLine, OutputLine};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rehearsal {
    pub steps: Vec<RehearsedStep>,
    /// The first step that applying the earlier code would not undo, and why, as a sentence.
    pub point_of_no_return: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RehearsedStep {
    pub id: String,
    pub stack: String,
    pub owners: Vec<String>,
    /// The real plan can hold no more than these changes.
    pub conclusive: bool,
    /// Why it is not conclusive.
    pub doubt: Option<String>,
    /// Whether any plan could be made.
    pub planned: bool,
    pub changes: Vec<RehearsedChange>,
    pub outputs: Vec<OutputLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RehearsedChange {
    #[serde(flatten)]
    pub line: ChangeLine,
    /// False if it hangs on a value that only an earlier step's apply will tell.
    pub certain: bool,
    /// For a replace, the causes from the nearest back to the edit.
    pub because: Vec<String>,
}
