//! The keys of a runbook.
//!
//! A journal holds digests of the serialised steps. A key that is added later must be skipped when it is not set,
//! or every window that is open during an upgrade would stop with `config-changed`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output_type::OutputType;
use crate::config::{AddressPattern, Tolerance};
use crate::files::relative;
use crate::yaml::{Moment, Period, Spanned, Version};

const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runbook {
    #[serde(rename = "version")]
    _version: Version,
    /// Names the window and its journal.
    pub name: Spanned<String>,
    pub description: Option<String>,
    pub ticket: Option<String>,
    pub owner: Option<String>,
    pub risk: Option<String>,
    /// Shown at every stop.
    pub recovery: Option<String>,
    /// `tofu`, `terraform`, or a path from the root.
    pub engine: Option<String>,
    /// The git revision that the states were last applied from.
    pub base: Option<Spanned<String>>,
    /// The hours in which the first apply may start.
    pub window: Option<Spanned<Hours>>,
    /// How long to wait for a state's lock, or for the journal's store.
    lock_timeout: Option<Period>,
    /// Commands that must pass at the start of every run.
    #[serde(default)]
    pub preflight: Vec<Spanned<Command>>,
    /// Written by `plan-window` and `baseline`.
    #[serde(default)]
    pub baseline: BTreeMap<StackId, Spanned<Recorded>>,
    /// Applied in this order, one at a time.
    pub steps: Spanned<Vec<Step>>,
    /// Stacks that are never applied, whose states must not move and whose plans must stay empty.
    #[serde(default)]
    pub watch: Vec<Spanned<StackId>>,
    /// Readers that are knowingly left for later.
    #[serde(default)]
    pub out_of_scope: Vec<LeftOut>,
}

/// A stack's id, however its path was typed: `./stacks/orders/` is `stacks/orders`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct StackId(String);

impl From<String> for StackId {
    fn from(text: String) -> Self {
        Self(relative::join(".", &relative::as_typed(&text)))
    }
}

impl std::ops::Deref for StackId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    pub start: Option<Moment>,
    pub end: Option<Moment>,
}

/// A state as the baseline saw it. A stack with no state has serial 0 and no lineage.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub serial: u64,
    pub lineage: Option<String>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Defaults to the stack's id, and is needed when a stack has several steps.
    id: Option<Spanned<String>>,
    pub stack: Spanned<StackId>,
    #[serde(skip_serializing)]
    pub reason: Option<String>,
    /// The stack has no state yet.
    #[serde(default)]
    pub new: bool,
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
    pub outputs: Promises,
    /// Any other replace, destroy, forget or invocation of an action stops the run.
    #[serde(default)]
    pub allow: Allow,
    /// As `allow`, for the way back. It may be added at a stop.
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

/// What a step promises about its stack's outputs.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Promises {
    pub present: Vec<Spanned<String>>,
    pub absent: Vec<Spanned<String>>,
    pub changed: Vec<Spanned<String>>,
    pub unchanged: Vec<Spanned<String>>,
    pub types: BTreeMap<String, Spanned<OutputType>>,
    pub retyped: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Allow {
    pub replace: Vec<AddressPattern>,
    pub destroy: Vec<AddressPattern>,
    pub forget: Vec<AddressPattern>,
    /// The `action` blocks that may run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invoke: Vec<AddressPattern>,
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

/// A reader that is knowingly left for later.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    pub stack: Spanned<StackId>,
    pub outputs: Option<Vec<String>>,
    pub reason: Option<String>,
}

impl Allow {
    pub fn all(&self) -> impl Iterator<Item = &AddressPattern> {
        self.replace.iter().chain(&self.destroy).chain(&self.forget)
    }
}

impl Step {
    pub fn id(&self) -> &str {
        self.id.as_ref().map_or(self.stack(), |id| id)
    }

    pub fn stack(&self) -> &str {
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

    pub fn promises_unchanged(&self, output: &str) -> bool {
        self.outputs.unchanged.iter().any(|name| name.value == output)
    }
}

impl Runbook {
    pub fn lock_timeout(&self) -> Duration {
        self.lock_timeout.map_or(DEFAULT_LOCK_TIMEOUT, |period| period.0)
    }

    pub fn steps_of(&self, stack: &str) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.stack() == stack)
    }

    pub fn has_step(&self, stack: &str) -> bool {
        self.steps_of(stack).next().is_some()
    }

    pub fn watched(&self) -> impl Iterator<Item = &str> {
        self.watch.iter().map(|stack| &***stack)
    }

    /// Each stack of the window once: those of the steps in their order, then the watched ones.
    pub fn stacks(&self) -> Vec<&str> {
        let mut seen = std::collections::BTreeSet::new();
        self.steps.iter().map(Step::stack).chain(self.watched()).filter(|stack| seen.insert(*stack)).collect()
    }

    /// Whether `out_of_scope` leaves this reader of this output for later.
    pub fn leaves_out(&self, reader: &str, output: &str) -> bool {
        let covers =
            |entry: &LeftOut| entry.outputs.as_ref().is_none_or(|names| names.iter().any(|name| name == output));
        self.out_of_scope.iter().any(|entry| &**entry.stack == reader && covers(entry))
    }
}
