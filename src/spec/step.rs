//! The kinds of step, and what each says.
//!
//! A journal holds digests of the serialised steps. A key that is added later must be skipped when it is not set,
//! or every window that is open during an upgrade would stop with `config-changed`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output_type::OutputType;
use super::stack_path::StackPath;
use super::task::Task;
use crate::config::{Allow, Tolerance};
use crate::ids::{StackId, StepId};
use crate::yaml::{Period, Spanned};

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum StepSpec {
    /// Plan one stack, apply that plan, and verify the result.
    Apply(Box<ApplyStep>),
    Task(Task),
}

impl StepSpec {
    pub fn id(&self) -> &StepId {
        match self {
            Self::Apply(step) => step.id(),
            Self::Task(task) => &task.id,
        }
    }

    /// The stack that it applies, or that its command runs in.
    pub fn stack(&self) -> Option<&StackId> {
        match self {
            Self::Apply(step) => Some(step.stack()),
            Self::Task(task) => task.stack(),
        }
    }

    pub fn line(&self) -> u32 {
        match self {
            Self::Apply(step) => step.stack.line,
            Self::Task(task) => task.id.line,
        }
    }

    pub(super) fn id_line(&self) -> u32 {
        self.as_apply().and_then(|step| step.id.as_ref()).map_or(self.line(), |id| id.line)
    }

    pub fn as_apply(&self) -> Option<&ApplyStep> {
        if let Self::Apply(step) = self { Some(step) } else { None }
    }

    pub fn as_task(&self) -> Option<&Task> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }
}

impl From<ApplyStep> for StepSpec {
    fn from(step: ApplyStep) -> Self {
        Self::Apply(step.into())
    }
}

/// `WrittenStep` says what each key means.
#[derive(Debug, Default, Serialize)]
pub struct ApplyStep {
    pub(super) id: Option<Spanned<StepId>>,
    #[serde(skip)]
    pub(super) default_id: std::sync::OnceLock<StepId>,
    pub stack: Spanned<StackPath>,
    #[serde(skip)]
    pub reason: Option<String>,
    pub new: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub destroy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reconcile: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearse: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_by: Option<Applier>,
    pub vars: BTreeMap<String, Spanned<serde_json::Value>>,
    pub expect: Expect,
    pub outputs: OutputAssertions,
    pub allow: Allow,
    #[serde(skip)]
    pub allow_back: Allow,
    pub tolerate: Vec<Spanned<Tolerance>>,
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

    pub fn variables(&self) -> BTreeMap<&str, &serde_json::Value> {
        self.vars.iter().map(|(name, value)| (name.as_str(), &value.value)).collect()
    }

    pub fn asserts_unchanged(&self, output: &str) -> bool {
        self.outputs.unchanged.iter().any(|name| name.value == output)
    }
}
