//! The kinds of step, and what each says.
//!
//! A journal holds digests of the serialised steps. A key that is added later must be skipped when it is not set,
//! or every window that is open during an upgrade would stop with `config-changed`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output_type::OutputType;
use crate::config::{Allow, Tolerance};
use crate::files::relative;
use crate::ids::{StackId, StepId};
use crate::yaml::{Period, Spanned};

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum StepSpec {
    /// Plan one stack, apply that plan, and verify the result.
    Apply(ApplyStep),
}

impl StepSpec {
    pub fn id(&self) -> &StepId {
        match self {
            Self::Apply(step) => step.id(),
        }
    }
}

/// A stack's id, however its path was typed: `./stacks/orders/` is `stacks/orders`.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema, derive_more::Deref,
)]
#[serde(from = "String")]
#[schemars(with = "String", rename = "StackId")]
pub struct StackPath(pub StackId);

impl From<String> for StackPath {
    fn from(text: String) -> Self {
        Self(relative::join(".", &relative::as_typed(&text)).into())
    }
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename = "Step", deny_unknown_fields)]
pub struct ApplyStep {
    /// Defaults to the stack's id, and is needed when a stack has several steps.
    #[schemars(with = "Option<Spanned<String>>")]
    id: Option<Spanned<StepId>>,
    #[serde(skip)]
    default_id: std::sync::OnceLock<StepId>,
    pub stack: Spanned<StackPath>,
    #[serde(skip_serializing)]
    pub reason: Option<String>,
    /// The stack has no state yet.
    #[serde(default)]
    pub new: bool,
    /// Destroy everything in the stack's state. No `allow` is needed for that, but `protect` holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destroy: bool,
    /// Let the step undo changes that were made outside the code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reconcile: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearse: Option<bool>,
    /// With `owner`, tforch pauses while somebody else applies, and then checks the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_by: Option<Applier>,
    #[serde(default)]
    pub vars: BTreeMap<String, Spanned<serde_json::Value>>,
    #[serde(default)]
    pub expect: Expect,
    #[serde(default)]
    pub outputs: OutputAssertions,
    /// Any other replace, destroy, forget or invocation of an action stops the run.
    #[serde(default)]
    pub allow: Allow,
    /// As `allow`, for the rollback. It may be added at a stop.
    #[serde(default, skip_serializing)]
    pub allow_back: Allow,
    #[serde(default)]
    pub tolerate: Vec<Spanned<Tolerance>>,
    /// Commands that must pass in the stack's folder after the apply.
    #[serde(default)]
    pub verify: Vec<Spanned<Command>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Applier {
    Tforch,
    Owner,
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub add: Option<Spanned<usize>>,
    pub change: Option<Spanned<usize>>,
    pub destroy: Option<Spanned<usize>>,
    pub serial_delta: Option<Spanned<u64>>,
}

/// What a step asserts about its stack's outputs.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename = "Promises", deny_unknown_fields, default)]
pub struct OutputAssertions {
    pub present: Vec<Spanned<String>>,
    pub absent: Vec<Spanned<String>>,
    pub changed: Vec<Spanned<String>>,
    pub unchanged: Vec<Spanned<String>>,
    pub types: BTreeMap<String, Spanned<OutputType>>,
    pub retyped: Vec<Spanned<String>>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub run: String,
    pub timeout: Option<Period>,
    #[serde(default)]
    pub retries: u32,
    pub interval: Option<Period>,
}

impl ApplyStep {
    /// A step that allows nothing and asserts nothing, and stands in no file.
    pub fn new(id: &StepId, stack: &StackId) -> Self {
        Self {
            id: Some(Spanned::unplaced(id.clone())),
            stack: Spanned::unplaced(StackPath(stack.clone())),
            ..Self::default()
        }
    }

    pub fn id(&self) -> &StepId {
        self.id.as_deref().unwrap_or_else(|| self.default_id.get_or_init(|| self.stack.as_str().into()))
    }

    pub fn stack(&self) -> &StackId {
        &self.stack
    }

    pub fn is_owners(&self) -> bool {
        self.applied_by == Some(Applier::Owner)
    }

    pub(super) fn id_line(&self) -> u32 {
        self.id.as_ref().map_or(self.stack.line, |id| id.line)
    }

    pub fn variables(&self) -> BTreeMap<&str, &serde_json::Value> {
        self.vars.iter().map(|(name, value)| (name.as_str(), &value.value)).collect()
    }

    pub fn asserts_unchanged(&self, output: &str) -> bool {
        self.outputs.unchanged.iter().any(|name| name.value == output)
    }
}
