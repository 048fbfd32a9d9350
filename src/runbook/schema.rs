//! The keys of a runbook.
//!
//! A journal holds digests of the serialised steps. A key that is added later must be skipped when it is not set,
//! or every window that is open during an upgrade would stop with `config-changed`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::output_type::OutputType;
use crate::config::{AddressPattern, Tolerance};
use crate::files::relative;
use crate::yaml::{Lined, Moment, Period};

const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runbook {
    #[serde(rename = "version")]
    _version: u32,
    pub name: Lined<String>,
    pub description: Option<String>,
    pub ticket: Option<String>,
    pub owner: Option<String>,
    pub risk: Option<String>,
    pub recovery: Option<String>,
    pub engine: Option<String>,
    pub base: Option<Lined<String>>,
    pub window: Option<Lined<Hours>>,
    lock_timeout: Option<Period>,
    #[serde(default)]
    pub preflight: Vec<Lined<Command>>,
    #[serde(default)]
    pub baseline: BTreeMap<StackId, Lined<Recorded>>,
    pub steps: Lined<Vec<Step>>,
    #[serde(default)]
    pub watch: Vec<Lined<StackId>>,
    #[serde(default)]
    pub out_of_scope: Vec<LeftOut>,
}

/// A stack's id, however its path was typed: `./stacks/orders/` is `stacks/orders`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(from = "String")]
pub struct StackId(String);

impl From<String> for StackId {
    fn from(text: String) -> Self {
        Self(relative::join(".", &text.replace('\\', "/")))
    }
}

impl std::ops::Deref for StackId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    pub start: Option<Moment>,
    pub end: Option<Moment>,
}

/// A state as the baseline saw it. A stack with no state has serial 0 and no lineage.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub serial: u64,
    pub lineage: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    id: Option<Lined<String>>,
    pub stack: Lined<StackId>,
    #[serde(skip_serializing)]
    pub reason: Option<String>,
    #[serde(default)]
    pub new: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearse: Option<bool>,
    #[serde(default)]
    pub vars: BTreeMap<String, Lined<serde_json::Value>>,
    #[serde(default)]
    pub expect: Expect,
    #[serde(default)]
    pub outputs: Promises,
    #[serde(default)]
    pub allow: Allow,
    /// No window is bound to it, so that it can be written at the stop where it is needed.
    #[serde(default, skip_serializing)]
    pub allow_back: Allow,
    #[serde(default)]
    pub tolerate: Vec<Lined<Tolerance>>,
    #[serde(default)]
    pub verify: Vec<Lined<Command>>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub add: Option<Lined<usize>>,
    pub change: Option<Lined<usize>>,
    pub destroy: Option<Lined<usize>>,
    pub serial_delta: Option<Lined<u64>>,
}

/// What a step promises about its stack's outputs.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Promises {
    pub present: Vec<Lined<String>>,
    pub absent: Vec<Lined<String>>,
    pub changed: Vec<Lined<String>>,
    pub unchanged: Vec<Lined<String>>,
    pub types: BTreeMap<String, Lined<OutputType>>,
    pub retyped: Vec<Lined<String>>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Allow {
    pub replace: Vec<AddressPattern>,
    pub destroy: Vec<AddressPattern>,
    pub forget: Vec<AddressPattern>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub run: String,
    pub timeout: Option<Period>,
    #[serde(default)]
    pub retries: u32,
    pub interval: Option<Period>,
}

/// A reader that is knowingly left for later.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    pub stack: Lined<StackId>,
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
