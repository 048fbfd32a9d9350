//! One box of a checklist, with the edits that would tick it.

use std::ops::Range;

use serde::Serialize;

use crate::finding::{Finding, Place, Result};
use crate::graph::{Location, Stack, StackGraph};
use crate::ids::StackId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Expand,
    Migrate,
    Contract,
    Done,
}

#[derive(Serialize)]
pub struct Item {
    pub phase: Phase,
    pub stack: StackId,
    pub done: bool,
    pub text: String,
    pub owners: Vec<String>,
    /// What is still to be changed in the code.
    pub edits: Vec<Edit>,
    pub advice: Vec<String>,
    /// Why an item whose code is ready is not done.
    pub waiting: Option<String>,
    pub verify: String,
    /// It stands for a consumer that there may be.
    #[serde(skip)]
    pub is_doubt: bool,
    #[serde(skip)]
    pub(super) proofs: Vec<Proof>,
}

#[derive(Clone, Serialize)]
pub struct Edit {
    pub file: String,
    pub line: u32,
    pub action: String,
    /// The line as it is and as it will be, without what could be a secret.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Why no patch can make this edit.
    pub manual: Option<String>,
    #[serde(skip)]
    pub(super) splices: Vec<Splice>,
}

#[derive(Clone, PartialEq)]
pub struct Splice {
    /// With links resolved. It need not exist.
    pub file: String,
    pub range: Range<usize>,
    pub text: String,
}

/// What the stack's state must show for an item to count as applied.
pub enum Proof {
    Publishes(String),
    Lacks(String),
    /// The reference of this name has seen the output.
    HasSeen(String, String),
    /// No reference in the state names this place.
    HasLeft(Box<Location>),
    PlanIsEmpty,
}

serde_plain::derive_display_from_serialize!(Phase);

impl Item {
    /// It is done when it has no edits left.
    pub(super) fn new(phase: Phase, stack: &Stack, text: String, edits: Vec<Edit>, proofs: Vec<Proof>) -> Self {
        Self {
            phase,
            stack: stack.id.clone(),
            done: edits.is_empty(),
            text,
            owners: stack.owners.clone(),
            edits,
            advice: Vec::new(),
            waiting: None,
            verify: String::new(),
            is_doubt: false,
            proofs,
        }
    }

    /// An open box for something that may hide a consumer.
    pub(super) fn of_doubt(graph: &StackGraph, producer: &Stack, doubt: &Finding) -> Self {
        let stack = doubt.stack.as_ref().and_then(|id| graph.stacks.get(id)).unwrap_or(producer);
        let at =
            doubt.file.as_ref().map(|file| doubt.line.map_or(format!(" ({file})"), |line| format!(" ({file}:{line})")));
        let text = format!("Rule out one more consumer: {}{}", doubt.message, at.unwrap_or_default());
        let otherwise =
            "Pass on only the outputs that are needed, or declare what is read in a way that can be followed.";
        let advice = vec![doubt.hint.clone().unwrap_or(otherwise.into())];
        Self { done: false, is_doubt: true, advice, ..Self::new(Phase::Migrate, stack, text, Vec::new(), Vec::new()) }
    }
}

impl Edit {
    pub(super) fn new(place: &Place, action: String, splices: Result<Vec<Splice>, String>) -> Self {
        let (manual, splices) = (splices.as_ref().err().cloned(), splices.unwrap_or_default());
        Self { file: place.file.to_string(), line: place.line, action, before: None, after: None, manual, splices }
    }
}
