//! The parts of `show -json` that tforch reads, under the engine's names. The engine leaves out what is empty.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::{Reason, StateRead};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanJson {
    pub errored: bool,
    /// The plan's digest covers it as it is.
    pub variables: Json,
    pub configuration: Configuration,
    pub prior_state: PriorState,
    pub planned_values: Values<IgnoredAny>,
    pub resource_changes: Option<Vec<ResourceChange>>,
    pub resource_drift: Option<Vec<ResourceChange>>,
    pub output_changes: Option<BTreeMap<String, Delta>>,
    pub action_invocations: Option<Vec<Invocation>>,
    pub deferred_action_invocations: Option<Vec<Deferred>>,
    pub deferred_changes: Option<Vec<Deferred>>,
    pub checks: Option<Vec<Check>>,
    /// tforch adds it for a Terragrunt unit.
    pub tforch_dependencies: Vec<StateRead>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    /// A call has its module under the shorter name.
    #[serde(alias = "module")]
    pub root_module: ModuleCode,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModuleCode {
    pub resources: Vec<ResourceCode>,
    pub module_calls: BTreeMap<String, Configuration>,
    pub variables: BTreeMap<String, Variable>,
}

#[derive(Deserialize)]
pub struct ResourceCode {
    pub address: String,
    pub expressions: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct Variable {
    pub sensitive: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct PriorState {
    pub values: Option<Values<Module>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Values<M: Default> {
    pub outputs: BTreeMap<String, Output>,
    pub root_module: M,
}

#[derive(Deserialize)]
pub struct Output {
    pub value: Option<Json>,
    pub r#type: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Module {
    pub resources: Vec<Resource>,
    pub child_modules: Vec<Module>,
}

#[derive(Deserialize)]
pub struct Resource {
    pub address: String,
    pub mode: String,
    pub r#type: String,
    pub name: String,
    pub deposed_key: Option<String>,
    pub values: Option<Json>,
    pub sensitive_values: Option<Json>,
}

#[derive(Deserialize)]
pub struct ResourceChange {
    pub address: String,
    pub previous_address: Option<String>,
    pub mode: String,
    pub r#type: String,
    pub name: String,
    pub deposed: Option<String>,
    pub action_reason: Option<Reason>,
    pub change: Delta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Delta {
    pub actions: Vec<String>,
    pub before: Json,
    pub after: Json,
    pub after_unknown: Json,
    pub before_sensitive: Json,
    pub after_sensitive: Json,
    pub replace_paths: Vec<Vec<Json>>,
    pub importing: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Invocation {
    pub address: String,
    pub config_values: Json,
    pub config_sensitive: Json,
    pub config_unknown: Json,
    pub lifecycle_action_trigger: Option<ActionTrigger>,
}

#[derive(Deserialize)]
pub struct ActionTrigger {
    pub triggering_resource_address: String,
    pub action_trigger_event: String,
}

#[derive(Deserialize)]
pub struct Deferred {
    pub address: Option<String>,
    pub resource_change: Option<Box<Deferred>>,
}

#[derive(Deserialize)]
pub struct Check {
    pub instances: Option<Vec<IgnoredAny>>,
}
