//! Plans, written as `show -json` prints them and read as any other.

use serde_json::{Value as Json, json};

use crate::tf::{Plan, resource_type, without_indexes};

/// One entry of `resource_changes`.
#[derive(Clone)]
pub struct ChangeJson(Json);

/// `actions` are the engine's, such as `delete create`. Unless `values` says otherwise, `size` goes from 1 to 2.
pub fn change(actions: &str, address: &str) -> ChangeJson {
    let object = |size: u32| json!({"id": "i-1", "size": size});
    let (before, after) = match actions {
        "create" => (Json::Null, object(2)),
        "delete" | "forget" => (object(1), Json::Null),
        "no-op" => (object(1), object(1)),
        _ => (object(1), object(2)),
    };
    let mut entry = resource(address);
    entry["change"] = json!({
        "actions": actions.split(' ').collect::<Vec<_>>(),
        "before": before, "after": after, "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {},
    });
    ChangeJson(entry)
}

impl ChangeJson {
    fn with(mut self, key: &str, value: Json) -> Self {
        self.0["change"][key] = value;
        self
    }

    pub fn values(self, before: Json, after: Json) -> Self {
        self.with("before", before).with("after", after)
    }

    /// The code sets this argument to a value that only the apply will tell.
    pub fn unknown(mut self, argument: &str) -> Self {
        self.0["change"]["after"].as_object_mut().unwrap().remove(argument);
        self.0["change"]["after_unknown"][argument] = true.into();
        self
    }

    pub fn sensitive(self, argument: &str) -> Self {
        self.with("after_sensitive", json!({argument: true}))
    }

    pub fn forced_by(self, argument: &str) -> Self {
        self.with("replace_paths", json!([[argument]]))
    }

    pub fn imported(self) -> Self {
        self.with("importing", json!({"id": "i-1"}))
    }

    pub fn reason(mut self, reason: &str) -> Self {
        self.0["action_reason"] = reason.into();
        self
    }

    pub fn moved_from(mut self, address: &str) -> Self {
        self.0["previous_address"] = address.into();
        self
    }

    pub fn deposed(mut self) -> Self {
        self.0["deposed"] = "00000001".into();
        self
    }
}

/// A plan of these changes alone.
pub fn plan(changes: impl IntoIterator<Item = ChangeJson>) -> Plan {
    PlanJson::of(changes).build()
}

#[derive(Clone)]
pub struct PlanJson(Json);

impl PlanJson {
    pub fn empty() -> Self {
        Self(json!({
            "format_version": "1.2",
            "planned_values": {"outputs": {}, "root_module": {}},
            "prior_state": {"values": {"outputs": {}, "root_module": {"resources": []}}},
            "configuration": {"root_module": {"resources": []}},
            "resource_changes": [], "resource_drift": [], "action_invocations": [], "output_changes": {},
        }))
    }

    pub fn of(changes: impl IntoIterator<Item = ChangeJson>) -> Self {
        changes.into_iter().fold(Self::empty(), Self::change)
    }

    fn push(mut self, list: &str, entry: Json) -> Self {
        self.0.pointer_mut(list).and_then(Json::as_array_mut).unwrap().push(entry);
        self
    }

    fn change(mut self, ChangeJson(entry): ChangeJson) -> Self {
        let (address, change) = (entry["address"].as_str().unwrap(), &entry["change"]);
        if !change["before"].is_null() {
            let mut prior = resource(address);
            prior["values"] = change["before"].clone();
            entry.get("deposed").into_iter().for_each(|key| prior["deposed_key"] = key.clone());
            self = self.push("/prior_state/values/root_module/resources", prior);
        }
        let arguments = [&change["after"], &change["after_unknown"]].into_iter().filter_map(Json::as_object).flatten();
        let mut block = resource(&without_indexes(address));
        block["expressions"] = arguments.map(|(name, _)| (name.as_str(), json!({}))).collect();
        self.push("/configuration/root_module/resources", block).push("/resource_changes", entry)
    }

    /// What the refresh found to have happened outside the code.
    pub fn drift(self, ChangeJson(entry): ChangeJson) -> Self {
        self.push("/resource_drift", entry)
    }

    /// A data source that is read during the apply.
    pub fn deferred_read(self, name: &str) -> Self {
        let ChangeJson(mut entry) = change("read", &format!("data.http.{name}"));
        entry["mode"] = "data".into();
        self.push("/resource_changes", entry)
    }

    /// An action that runs after the resource `trigger` is created.
    pub fn invocation(self, address: &str, trigger: &str) -> Self {
        let trigger = json!({"triggering_resource_address": trigger, "action_trigger_event": "AfterCreate"});
        let entry =
            json!({"address": address, "config_values": {"command": "ls"}, "lifecycle_action_trigger": trigger});
        self.push("/action_invocations", entry)
    }

    /// A null stands for an output that is not published.
    pub fn output(self, name: &str, before: Json, after: Json) -> Self {
        self.partly_known_output(name, before, after, false.into())
    }

    pub fn unknown_output(self, name: &str, before: Json) -> Self {
        self.partly_known_output(name, before, Json::Null, true.into())
    }

    pub fn partly_known_output(mut self, name: &str, before: Json, after: Json, unknown: Json) -> Self {
        let action = match (before.is_null(), after.is_null() && unknown == false) {
            _ if before == after && unknown == false => "no-op",
            (true, _) => "create",
            (_, true) => "delete",
            _ => "update",
        };
        if unknown == false && !after.is_null() {
            self.0["planned_values"]["outputs"][name] =
                json!({"sensitive": false, "value": after, "type": type_of(&after)});
        }
        self.0["output_changes"][name] = json!({
            "actions": [action], "before": before, "after": after, "after_unknown": unknown,
            "before_sensitive": false, "after_sensitive": false,
        });
        self
    }

    /// An output that keeps its value and is written again, with another type or with the sensitive mark.
    pub fn rewritten_output(mut self, name: &str, value: Json, kind: Json, sensitive: bool) -> Self {
        self = self.output(name, value.clone(), value);
        self.0["planned_values"]["outputs"][name]["type"] = kind;
        self.0["output_changes"][name]["actions"] = json!(["update"]);
        self.0["output_changes"][name]["after_sensitive"] = sensitive.into();
        self
    }

    pub fn build(&self) -> Plan {
        Plan::parse(self.0.to_string().as_bytes()).unwrap()
    }
}

fn resource(address: &str) -> Json {
    let name = without_indexes(address).rsplit('.').next().map(String::from);
    json!({"address": address, "mode": "managed", "type": resource_type(address), "name": name})
}

/// The type that an engine gives to a literal.
pub(super) fn type_of(value: &Json) -> Json {
    match value {
        Json::Null => "dynamic".into(),
        Json::Bool(_) => "bool".into(),
        Json::Number(_) => "number".into(),
        Json::String(_) => "string".into(),
        Json::Array(items) => json!(["tuple", items.iter().map(type_of).collect::<Json>()]),
        Json::Object(fields) => {
            json!(["object", fields.iter().map(|(name, it)| (name, type_of(it))).collect::<Json>()])
        }
    }
}
