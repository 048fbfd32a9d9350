//! A plan as `show -json` prints it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::change::{Trigger, any_true};
use super::state::{object_key, same};
use super::{Action, Change, EngineError, OutputChange, State, without_indexes};
use crate::files::digest_of;

#[derive(Debug, Default)]
pub struct Plan {
    /// Everything that is not a no-op, the most dangerous first.
    pub changes: Vec<Change>,
    /// Every output, changed or not.
    pub outputs: BTreeMap<String, OutputChange>,
    /// The managed objects after the refresh, at their new addresses.
    pub prior_objects: BTreeMap<String, Json>,
    pub state_reads: Vec<StateRead>,
    /// Every data source that was read while planning, in child modules too.
    pub data_sources: Vec<DataSource>,
    /// The objects that were in the state, and that the refresh did not find.
    pub vanished: BTreeSet<String>,
    /// From the state to what the refresh found.
    pub drift: Vec<Change>,
    /// The whole document, for policies.
    pub json: Vec<u8>,
    /// How many times the apply may touch the state without changing a resource.
    pub side_steps: usize,
    /// Values that the engine marks as sensitive.
    pub secrets: Vec<Json>,
    /// Covers the changes and the variables.
    pub digest: String,
}

/// One instance of a data source, as the plan saw it.
#[derive(Clone, Debug)]
pub struct DataSource {
    pub address: String,
    /// Its type, such as `tfe_outputs`.
    pub kind: String,
    pub values: Json,
}

/// One instance of `terraform_remote_state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateRead {
    pub address: String,
    pub name: String,
    /// `backend`, `config`, `workspace` and `defaults`. Absent when they are unknown until the apply.
    pub arguments: Option<Json>,
    /// What the plan saw. Absent when the read is put off until the apply.
    pub outputs: Option<Json>,
}

/// A plan is known by having one of these. A wrapper's log line may be JSON too.
const SECTIONS: [&str; 4] = ["format_version", "planned_values", "resource_changes", "configuration"];

#[derive(Deserialize)]
#[serde(try_from = "serde_json::Map<String, Json>")]
struct Document(Json);

impl TryFrom<serde_json::Map<String, Json>> for Document {
    type Error = &'static str;

    fn try_from(sections: serde_json::Map<String, Json>) -> Result<Self, Self::Error> {
        let is_plan = SECTIONS.iter().any(|name| sections.contains_key(*name));
        is_plan.then(|| Self(sections.into())).ok_or("it is no plan")
    }
}

impl Plan {
    pub fn parse(printed: &[u8]) -> Option<Self> {
        Self::read(printed).ok()
    }

    pub fn read(printed: &[u8]) -> Result<Self, EngineError> {
        let cut_off = || EngineError::Failed(vec!["`show -json` printed no whole plan".into()]);
        let Document(mut document) = super::document(printed).ok_or_else(cut_off)?;
        check_format(&document["format_version"])?;
        if document["errored"] == true {
            return Err(cut_off());
        }
        let mut plan = Self::default();
        let mut configured = BTreeMap::new();
        arguments_in(&document["configuration"]["root_module"], "", &mut configured);
        plan.add_prior_module(&document["prior_state"]["values"]["root_module"]);
        for entry in document.get_mut("resource_changes").and_then(Json::as_array_mut).into_iter().flatten() {
            plan.add_change(entry, &configured);
        }
        plan.add_invocations(&document["action_invocations"]);
        // What a newer engine would do besides changing resources must not pass for an empty plan.
        for entry in
            ["deferred_action_invocations", "deferred_changes"].iter().flat_map(|section| items(&document[section]))
        {
            let address =
                entry["address"].as_str().or(entry["resource_change"]["address"].as_str()).unwrap_or("an action");
            let mut stand_in = serde_json::json!({"address": address, "change": {"actions": ["defer"]}});
            plan.add_change(&mut stand_in, &configured);
        }
        plan.changes.sort_by_key(|change| change.action);
        for (name, change) in document["output_changes"].as_object().into_iter().flatten() {
            let prior = &document["prior_state"]["values"]["outputs"][name];
            plan.add_output(name, change, prior, &document["planned_values"]["outputs"][name]);
        }
        for (name, variable) in document["variables"].as_object().into_iter().flatten() {
            if document["configuration"]["root_module"]["variables"][name]["sensitive"] == true {
                plan.secrets.push(variable["value"].clone());
            }
        }
        let mut refresh = Self::default();
        for entry in document.get_mut("resource_drift").and_then(Json::as_array_mut).into_iter().flatten() {
            refresh.add_change(entry, &configured);
        }
        plan.secrets.append(&mut refresh.secrets);
        plan.drift =
            refresh.changes.into_iter().filter(|it| it.action == Action::Destroy || it.before != it.after).collect();
        plan.vanished =
            plan.drift.iter().filter(|it| it.action == Action::Destroy).map(|it| it.address.clone()).collect();
        plan.json = super::document::<Box<RawValue>>(printed)
            .filter(|it| it.get().contains("format_version"))
            .map_or(printed.into(), |it| it.get().into());
        plan.side_steps += items(&document["checks"]).map(|check| items(&check["instances"]).count()).sum::<usize>();
        plan.digest = digest_of(&(&plan.changes, &plan.outputs, &document["variables"]));
        Ok(plan)
    }

    fn add_prior_module(&mut self, module: &Json) {
        for resource in items(&module["resources"]) {
            let (address, values) = (text(&resource["address"]), &resource["values"]);
            collect_marked(values, &resource["sensitive_values"], &mut self.secrets);
            if resource["mode"] == "data" {
                let kind = text(&resource["type"]);
                self.data_sources.push(DataSource { address: address.clone(), kind, values: values.clone() });
            }
            if resource["mode"] == "managed" {
                self.prior_objects.insert(object_key(&address, resource["deposed_key"].as_str()), values.clone());
            } else if resource["type"] == "terraform_remote_state" {
                let (name, outputs) = (text(&resource["name"]), Some(values["outputs"].clone()));
                self.state_reads.push(StateRead { address, name, arguments: Some(read_arguments(values)), outputs });
            }
        }
        items(&module["child_modules"]).for_each(|child| self.add_prior_module(child));
    }

    fn add_change(&mut self, entry: &mut Json, configured: &BTreeMap<String, BTreeSet<String>>) {
        let (address, change) = (text(&entry["address"]), entry["change"].take());
        collect_marked(&change["before"], &change["before_sensitive"], &mut self.secrets);
        collect_marked(&change["after"], &change["after_sensitive"], &mut self.secrets);
        if entry["mode"] == "data" {
            self.side_steps += 1;
            if change["actions"][0] == "read" {
                self.data_sources.retain(|source| source.address != address);
            }
            if entry["type"] == "terraform_remote_state" && change["actions"][0] == "read" {
                let is_known = !any_true(&read_arguments(&change["after_unknown"]));
                let arguments = is_known.then(|| read_arguments(&change["after"]));
                self.state_reads.retain(|read| read.address != address);
                self.state_reads.push(StateRead { address, name: text(&entry["name"]), arguments, outputs: None });
            }
            return;
        }
        let verbs: Vec<String> = items(&change["actions"]).map(text).collect();
        let moved_from = entry["previous_address"].as_str().filter(|previous| *previous != address).map(String::from);
        let imports = !change["importing"].is_null();
        let action = match verbs.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["no-op"] if imports => Action::Import,
            ["no-op"] if moved_from.is_some() => Action::Move,
            ["no-op"] => return,
            // An ephemeral resource is opened and closed, and never stored.
            _ if entry["mode"] == "ephemeral" => return,
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Destroy,
            ["forget"] => Action::Forget,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            _ => Action::Unknown,
        };
        self.changes.push(Change {
            key: object_key(&address, entry["deposed"].as_str()),
            configured: configured.get(&without_indexes(&address)).cloned().unwrap_or_default(),
            address,
            action,
            verbs,
            reason: entry["action_reason"].as_str().map(String::from),
            moved_from,
            imports,
            forced_by: items(&change["replace_paths"])
                .map(attribute_path)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            before: change["before"].clone(),
            after: change["after"].clone(),
            unknown: change["after_unknown"].clone(),
            sensitive: [change["before_sensitive"].clone(), change["after_sensitive"].clone()],
            triggers: Vec::new(),
        });
    }

    /// One change for each action, however often it runs. The engine's order is not the same in every plan.
    fn add_invocations(&mut self, invocations: &Json) {
        let mut actions = BTreeMap::new();
        for entry in items(invocations) {
            let (address, settings) = (text(&entry["address"]), &entry["config_values"]);
            collect_marked(settings, &entry["config_sensitive"], &mut self.secrets);
            let unknown_names = entry["config_unknown"].as_object().into_iter().flat_map(|marks| marks.keys());
            let change = actions.entry(address.clone()).or_insert_with(|| Change {
                key: address.clone(),
                address,
                action: Action::Invoke,
                verbs: vec![Action::Invoke.to_string()],
                reason: None,
                moved_from: None,
                imports: false,
                forced_by: Vec::new(),
                before: serde_json::json!({}),
                after: if settings.is_null() { serde_json::json!({}) } else { settings.clone() },
                unknown: entry["config_unknown"].clone(),
                sensitive: [Json::Null, entry["config_sensitive"].clone()],
                configured: unknown_names.cloned().collect(),
                triggers: Vec::new(),
            });
            change.triggers.extend(entry.get("lifecycle_action_trigger").map(|trigger| {
                Trigger {
                    resource: text(&trigger["triggering_resource_address"]),
                    event: text(&trigger["action_trigger_event"])
                        .replace("Before", "before_")
                        .replace("After", "after_")
                        .to_lowercase(),
                }
            }));
        }
        actions.values_mut().for_each(|change| change.triggers.sort());
        self.changes.extend(actions.into_values());
    }

    fn add_output(&mut self, name: &str, change: &Json, prior: &Json, planned: &Json) {
        let mut output = OutputChange {
            before: change["before"].clone(),
            after: change["after"].clone(),
            unknown: change["after_unknown"].clone(),
            kind: planned.get("type").cloned(),
            sensitive: any_true(&change["before_sensitive"]) || any_true(&change["after_sensitive"]),
            rewritten: change["actions"][0] != "no-op",
            retyped: false,
        };
        output.rewritten &= !(output.before.is_null() && output.is_unpublished());
        // A plan file shortens a fraction such as 2^-30, and then lists an update where the engine says "No changes".
        let is_only_shortened = output.keeps_value()
            && prior["value"] != output.before
            && same(&prior["value"], &output.before)
            && prior["type"] == planned["type"]
            && change["before_sensitive"] == change["after_sensitive"];
        output.rewritten &= !is_only_shortened;
        if output.sensitive {
            self.secrets.extend([output.before.clone(), output.after.clone()]);
        }
        self.outputs.insert(name.into(), output);
    }

    /// The arguments that were changed outside the code, and that this change sets again.
    pub fn drift_undone_by(&self, change: &Change) -> BTreeSet<String> {
        let Some(drift) = self.drift.iter().find(|it| it.key == change.key && it.action == Action::Update) else {
            return BTreeSet::new();
        };
        let (drifted, planned) = (drift.differences(), change.differences());
        let overlaps = |ours: &str, theirs: &str| {
            ours.strip_prefix(theirs).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let undone = planned.iter().filter(|it| {
            drifted.iter().any(|other| overlaps(&it.path, &other.path) || overlaps(&other.path, &it.path))
        });
        undone
            .filter(|_| matches!(change.action, Action::Update | Action::Replace))
            .map(|it| it.argument().into())
            .collect()
    }

    /// The outputs, with their types compared with those in the state that the plan starts from.
    pub fn outputs_against(&self, state: &State) -> BTreeMap<String, OutputChange> {
        let mut outputs = self.outputs.clone();
        outputs.iter_mut().for_each(|(name, output)| output.compare_type(state.outputs.get(name)));
        outputs
    }

    pub fn rewritten_outputs(&self) -> impl Iterator<Item = (&String, &OutputChange)> {
        self.outputs.iter().filter(|(_, output)| output.rewritten)
    }
}

/// A new major version may move or rename anything, so that a plan full of changes would look empty.
fn check_format(version: &Json) -> Result<(), EngineError> {
    let problem = match version {
        Json::String(version) if version.split('.').next() == Some("1") => return Ok(()),
        Json::Null => "names no format_version".into(),
        version => format!("has the format_version {version}"),
    };
    Err(EngineError::Failed(vec![
        format!("the plan that `show -json` printed {problem}, and tforch reads only 1.x"),
        "Use an engine that writes that format, or a newer tforch.".into(),
    ]))
}

fn items(array: &Json) -> impl Iterator<Item = &Json> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Json) -> String {
    value.as_str().unwrap_or_default().into()
}

fn read_arguments(values: &Json) -> Json {
    ["backend", "config", "workspace", "defaults"].iter().map(|&name| (name, values[name].clone())).collect()
}

fn attribute_path(steps: &Json) -> String {
    let step = |step: &Json| step.as_str().map_or_else(|| format!("[{step}]"), |name| format!(".{name}"));
    items(steps).map(step).collect::<String>().trim_start_matches('.').into()
}

fn arguments_in(module: &Json, prefix: &str, found: &mut BTreeMap<String, BTreeSet<String>>) {
    for resource in items(&module["resources"]) {
        let names = resource["expressions"].as_object().into_iter().flat_map(|arguments| arguments.keys().cloned());
        found.insert(format!("{prefix}{}", text(&resource["address"])), names.collect());
    }
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        arguments_in(&call["module"], &format!("{prefix}module.{name}."), found);
    }
}

fn collect_marked(value: &Json, marks: &Json, found: &mut Vec<Json>) {
    match marks {
        Json::Bool(true) => found.push(value.clone()),
        Json::Array(items) => items.iter().enumerate().for_each(|(at, marks)| collect_marked(&value[at], marks, found)),
        Json::Object(fields) => fields.iter().for_each(|(name, marks)| collect_marked(&value[name], marks, found)),
        _ => {}
    }
}
