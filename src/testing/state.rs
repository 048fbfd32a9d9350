//! States and the events of an apply, written as engines print them and read as any other.

use serde_json::{Value as Json, json};

use super::plan::type_of;
use crate::tf::{EngineLog, State};

#[derive(Clone)]
pub struct StateJson(Json);

impl StateJson {
    pub fn new(lineage: &str, serial: u64) -> Self {
        Self(json!({"version": 4, "serial": serial, "lineage": lineage, "outputs": {}, "resources": []}))
    }

    /// An object of the root module, as `TYPE.NAME` or `TYPE.NAME[KEY]`.
    pub fn object(self, address: &str, attributes: Json) -> Self {
        self.instance(address, json!({"attributes": attributes}))
    }

    pub fn tainted(self, address: &str, attributes: Json) -> Self {
        self.instance(address, json!({"attributes": attributes, "status": "tainted"}))
    }

    fn instance(mut self, address: &str, mut instance: Json) -> Self {
        let (block, key) = address.split_once('[').unwrap_or((address, ""));
        if let Some(key) = key.strip_suffix(']') {
            instance["index_key"] = serde_json::from_str(key).unwrap();
        }
        let (kind, name) = block.split_once('.').unwrap();
        let resource = json!({"mode": "managed", "type": kind, "name": name, "instances": [instance]});
        self.0["resources"].as_array_mut().unwrap().push(resource);
        self
    }

    pub fn output(mut self, name: &str, value: Json) -> Self {
        self.0["outputs"][name] = json!({"type": type_of(&value), "value": value});
        self
    }

    pub fn build(&self) -> State {
        State::parse(self.0.to_string().as_bytes()).unwrap()
    }
}

/// The event by which an apply reports a new object.
pub fn created(address: &str, id: &str) -> Json {
    let hook = json!({"resource": {"addr": address}, "action": "create", "id_key": "id", "id_value": id});
    json!({"type": "apply_complete", "hook": hook})
}

pub fn engine_log(events: &[Json]) -> EngineLog {
    let file = camino_tempfile::NamedUtf8TempFile::new().unwrap();
    std::fs::write(&file, events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
    EngineLog::read(file.path())
}
