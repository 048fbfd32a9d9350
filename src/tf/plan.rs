//! A saved plan: what it changes, what it has read, and its digest.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::change::{Trigger, any_true};
use super::plan_json::{Delta, Invocation, Module, ModuleCode, Output, PlanJson, ResourceChange};
use super::state::{object_key, same};
use super::{Action, Change, Document, EngineError, OutputChange, State, StateRead, unknown_format, without_indexes};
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
    /// The names of the variables that it has a value for.
    pub variables: Vec<String>,
}

/// One instance of a data source, as the plan saw it.
#[derive(Clone, Debug)]
pub struct DataSource {
    pub address: String,
    /// Its type, such as `tfe_outputs`.
    pub kind: String,
    pub values: Json,
}

/// A plan is known by having one of these. A wrapper's log line may be JSON too.
const SECTIONS: [&str; 4] = ["format_version", "planned_values", "resource_changes", "configuration"];

fn is_plan(document: &Document) -> bool {
    SECTIONS.iter().any(|name| document.fields.contains_key(*name))
}

impl Plan {
    pub fn parse(printed: &[u8]) -> Option<Self> {
        Self::read(printed).ok()
    }

    pub fn read(printed: &[u8]) -> Result<Self, EngineError> {
        let cut_off = || EngineError::Failed(vec!["`show -json` printed no whole plan".into()]);
        let found = super::documents(printed).flatten().find(is_plan).ok_or_else(cut_off)?;
        check_format(found.fields.get("format_version").map(|version| version.get()))?;
        // The parser's own message would quote a value, which may be a secret.
        let document: PlanJson = serde_json::from_slice(found.text).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            unknown_format(format!("the plan that `show -json` printed has an unknown shape at {line}:{column}"))
        })?;
        if document.errored {
            return Err(cut_off());
        }
        let mut plan = Self { json: found.text.into(), ..Self::default() };
        let (code, prior) = (document.configuration.root_module, document.prior_state.values.unwrap_or_default());
        let mut configured = BTreeMap::new();
        arguments_in(&code, "", &mut configured);
        plan.add_prior_module(prior.root_module);
        document.resource_changes.into_iter().flatten().for_each(|entry| plan.add_change(entry, &configured));
        plan.add_invocations(document.action_invocations.unwrap_or_default());
        // What a newer engine would do besides changing resources must not pass for an empty plan.
        for entry in document.deferred_action_invocations.into_iter().chain(document.deferred_changes).flatten() {
            let address = entry.address.or_else(|| entry.resource_change?.address).unwrap_or("an action".into());
            let configured = configured.get(&without_indexes(&address)).cloned().unwrap_or_default();
            let verbs = vec!["defer".into()];
            plan.changes.push(Change { key: address.clone(), address, verbs, configured, ..Change::default() });
        }
        plan.changes.sort_by_key(|change| change.action);
        for (name, change) in document.output_changes.unwrap_or_default() {
            plan.add_output(&name, change, prior.outputs.get(&name), document.planned_values.outputs.get(&name));
        }
        let sensitive = code.variables.iter().filter(|(_, variable)| variable.sensitive == Some(true));
        plan.secrets.extend(sensitive.filter_map(|(name, _)| document.variables.get(name)?.get("value").cloned()));
        let mut refresh = Self::default();
        document.resource_drift.into_iter().flatten().for_each(|entry| refresh.add_change(entry, &configured));
        plan.secrets.append(&mut refresh.secrets);
        plan.drift =
            refresh.changes.into_iter().filter(|it| it.action == Action::Destroy || it.before != it.after).collect();
        plan.vanished =
            plan.drift.iter().filter(|it| it.action == Action::Destroy).map(|it| it.address.clone()).collect();
        plan.side_steps += document.checks.into_iter().flatten().filter_map(|check| check.instances).flatten().count();
        plan.state_reads.extend(document.tforch_dependencies);
        let given = document.variables.as_object().into_iter().flatten().filter(|(_, it)| !it["value"].is_null());
        plan.variables = given.map(|(name, _)| name.clone()).collect();
        plan.digest = digest_of(&(&plan.changes, &plan.outputs, &document.variables));
        Ok(plan)
    }

    /// What `show -json` printed, with a unit's reads as a further field, so that they go wherever the document does.
    pub(super) fn with_dependencies(printed: &[u8], reads: &[u8]) -> Vec<u8> {
        let found = super::documents(printed).flatten().find(is_plan);
        found.map_or(printed.into(), |found| [b"{\"tforch_dependencies\":", reads, b",", &found.text[1..]].concat())
    }

    fn add_prior_module(&mut self, module: Module) {
        for resource in module.resources {
            let (address, values) = (resource.address, resource.values.unwrap_or_default());
            collect_marked(&values, &resource.sensitive_values.unwrap_or_default(), &mut self.secrets);
            if resource.mode == "managed" {
                self.prior_objects.insert(object_key(&address, resource.deposed_key.as_deref()), values);
            } else if resource.mode == "data" {
                if resource.r#type == "terraform_remote_state" {
                    let (arguments, outputs) = (Some(read_arguments(&values)), Some(values["outputs"].clone()));
                    let (address, name) = (address.clone(), resource.name);
                    self.state_reads.push(StateRead { address, name, arguments, outputs });
                }
                self.data_sources.push(DataSource { address, kind: resource.r#type, values });
            }
        }
        module.child_modules.into_iter().for_each(|child| self.add_prior_module(child));
    }

    fn add_change(&mut self, entry: ResourceChange, configured: &BTreeMap<String, BTreeSet<String>>) {
        let (address, change) = (entry.address, entry.change);
        collect_marked(&change.before, &change.before_sensitive, &mut self.secrets);
        collect_marked(&change.after, &change.after_sensitive, &mut self.secrets);
        if entry.mode == "data" {
            self.side_steps += 1;
            if change.actions.first().is_some_and(|verb| verb == "read") {
                self.data_sources.retain(|source| source.address != address);
                if entry.r#type == "terraform_remote_state" {
                    let is_known = !any_true(&read_arguments(&change.after_unknown));
                    let arguments = is_known.then(|| read_arguments(&change.after));
                    self.state_reads.retain(|read| read.address != address);
                    self.state_reads.push(StateRead { address, name: entry.name, arguments, outputs: None });
                }
            }
            return;
        }
        let moved_from = entry.previous_address.filter(|previous| *previous != address);
        let imports = change.importing.is_some();
        let action = match change.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["no-op"] if imports => Action::Import,
            ["no-op"] if moved_from.is_some() => Action::Move,
            ["no-op"] => return,
            // An ephemeral resource is opened and closed, and never stored.
            _ if entry.mode == "ephemeral" => return,
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Destroy,
            ["forget"] => Action::Forget,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            _ => Action::Unknown,
        };
        let forced_by: BTreeSet<_> = change.replace_paths.iter().map(|steps| attribute_path(steps)).collect();
        self.changes.push(Change {
            key: object_key(&address, entry.deposed.as_deref()),
            configured: configured.get(&without_indexes(&address)).cloned().unwrap_or_default(),
            address,
            action,
            verbs: change.actions,
            reason: entry.action_reason,
            moved_from,
            imports,
            forced_by: forced_by.into_iter().collect(),
            before: change.before,
            after: change.after,
            unknown: change.after_unknown,
            sensitive: [change.before_sensitive, change.after_sensitive],
            triggers: Vec::new(),
        });
    }

    /// One change for each action, however often it runs. The engine's order is not the same in every plan.
    fn add_invocations(&mut self, invocations: Vec<Invocation>) {
        let mut actions = BTreeMap::new();
        for entry in invocations {
            collect_marked(&entry.config_values, &entry.config_sensitive, &mut self.secrets);
            let change = actions.entry(entry.address.clone()).or_insert_with(|| Change {
                key: entry.address.clone(),
                address: entry.address,
                action: Action::Invoke,
                verbs: vec![Action::Invoke.to_string()],
                before: json!({}),
                after: if entry.config_values.is_null() { json!({}) } else { entry.config_values },
                configured: entry.config_unknown.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect(),
                unknown: entry.config_unknown,
                sensitive: [Json::Null, entry.config_sensitive],
                ..Change::default()
            });
            if let Some(trigger) = entry.lifecycle_action_trigger {
                let event = trigger.action_trigger_event.replace("Before", "before_").replace("After", "after_");
                let resource = trigger.triggering_resource_address;
                change.triggers.push(Trigger { resource, event: event.to_lowercase() });
            }
        }
        actions.values_mut().for_each(|change| change.triggers.sort());
        self.changes.extend(actions.into_values());
    }

    fn add_output(&mut self, name: &str, change: Delta, prior: Option<&Output>, planned: Option<&Output>) {
        let mut output = OutputChange {
            before: change.before,
            after: change.after,
            unknown: change.after_unknown,
            kind: planned.and_then(|planned| planned.r#type.clone()),
            sensitive: any_true(&change.before_sensitive) || any_true(&change.after_sensitive),
            rewritten: change.actions.first().is_none_or(|verb| verb != "no-op"),
            retyped: false,
        };
        output.rewritten &= !(output.before.is_null() && output.is_unpublished());
        // A plan file shortens a fraction such as 2^-30, and then lists an update where the engine says "No changes".
        let stored = prior.filter(|prior| prior.r#type == output.kind).and_then(|prior| prior.value.as_ref());
        let is_only_shortened = output.keeps_value()
            && stored.is_some_and(|stored| *stored != output.before && same(stored, &output.before))
            && change.before_sensitive == change.after_sensitive;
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
        let is_edit = matches!(change.action, Action::Update | Action::Replace);
        undone.filter(|_| is_edit).map(|it| it.argument().into()).collect()
    }

    /// Whether a change only puts back, or also puts back, what was changed outside the code.
    pub fn undoes_drift(&self, change: &Change) -> bool {
        (change.action == Action::Create && self.vanished.contains(&change.address))
            || !self.drift_undone_by(change).is_empty()
    }

    /// The outputs, with their types compared with those in the state that the plan starts from.
    pub fn outputs_against(&self, state: &State) -> BTreeMap<String, OutputChange> {
        let mut outputs = self.outputs.clone();
        outputs.iter_mut().for_each(|(name, output)| output.compare_type(state.outputs.get(name)));
        outputs
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.rewritten_outputs().next().is_none()
    }

    pub fn rewritten_outputs(&self) -> impl Iterator<Item = (&String, &OutputChange)> {
        self.outputs.iter().filter(|(_, output)| output.rewritten)
    }
}

/// The version is JSON, and so in quotes.
fn check_format(version: Option<&str>) -> Result<(), EngineError> {
    let problem = match version {
        Some(version) if version == "\"1\"" || version.starts_with("\"1.") => return Ok(()),
        Some(version) => format!("has the format_version {version:.20}"),
        None => "names no format_version".into(),
    };
    Err(unknown_format(format!("the plan that `show -json` printed {problem}, and tforch reads only 1.x")))
}

fn read_arguments(values: &Json) -> Json {
    ["backend", "config", "workspace", "defaults"].iter().map(|&name| (name, values[name].clone())).collect()
}

fn attribute_path(steps: &[Json]) -> String {
    let step = |step: &Json| step.as_str().map_or_else(|| format!("[{step}]"), |name| format!(".{name}"));
    steps.iter().map(step).collect::<String>().trim_start_matches('.').into()
}

fn arguments_in(module: &ModuleCode, prefix: &str, found: &mut BTreeMap<String, BTreeSet<String>>) {
    for resource in &module.resources {
        let names = resource.expressions.iter().flat_map(|arguments| arguments.keys().cloned());
        found.insert(format!("{prefix}{}", resource.address), names.collect());
    }
    for (name, call) in &module.module_calls {
        arguments_in(&call.root_module, &format!("{prefix}module.{name}."), found);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Approvals are stored by the first digest. The second covers all else that is read.
    #[test]
    fn real_plans_keep_their_digests() {
        let digests = ["plan", "opentofu-plan", "terraform-plan"].map(|name| {
            let file = format!("{}/tests/fixtures/engine/{name}.json", env!("CARGO_MANIFEST_DIR"));
            let plan = Plan::read(&std::fs::read(file).unwrap()).unwrap();
            let sources: Vec<_> = plan.data_sources.iter().map(|it| (&it.address, &it.kind, &it.values)).collect();
            let refresh = (&plan.prior_objects, &plan.state_reads, sources, &plan.vanished, &plan.drift);
            let rest = digest_of(&(refresh, &plan.secrets, plan.side_steps, &plan.json));
            format!("{} {}", plan.digest, &rest[..16])
        });
        assert_eq!(
            digests,
            [
                "db7279c8a6e8631df22463c7db29cfa4be8f2de874447e3c06e733bae86e769e 8913622cbbd87bfd",
                "fb00c7ebbeeefbf53100969325f9f210d8e4a8cf85e016d13619cb10c16783e3 cdf125004529c0ef",
                "000e0413e5d233ed56a432d7d56f464d50500666bafa899afa9c3a2896e76083 baa18866fe0586f5"
            ]
        );
    }

    fn with_change(entry: &str) -> Result<Plan, EngineError> {
        let entry = format!(r#"{{"address": "a.b", "mode": "managed", "type": "a", "name": "b", {entry}}}"#);
        let document = format!(r#"{{"format_version": "1.9", "novel": 1, "resource_changes": [{entry}]}}"#);
        Plan::read(format!("{{\"level\": \"info\"}}\n{document}\nbye\n").as_bytes())
    }

    #[test]
    fn what_a_newer_engine_adds_is_kept_or_passed_over() {
        let plan = with_change(r#""action_reason": "novel", "change": {"actions": ["melt"], "novel": []}"#).unwrap();
        assert_eq!((plan.changes[0].action, json!(plan.changes[0].reason)), (Action::Unknown, json!("novel")));
        assert!(serde_json::from_slice::<Json>(&plan.json).unwrap()["novel"] == 1);
    }

    #[test]
    fn a_wrong_shape_is_refused_without_being_quoted() {
        for entry in [r#""change": "hunter2""#, r#""change": {"actions": "hunter2"}"#, r#""renamed": "hunter2""#] {
            let refusal = format!("{:?}", with_change(entry).unwrap_err());
            assert!(refusal.contains("unknown shape") && !refusal.contains("hunter2"), "{refusal}");
        }
        assert!(Plan::parse(br#"{"format_version": "1.2", "resource_changes": {"a.b": {}}}"#).is_none());
    }
}
