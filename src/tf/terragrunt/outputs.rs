//! A dependency's outputs, in the form that `output -json` prints and Terragrunt reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

pub type Outputs = BTreeMap<String, Output>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    #[serde(default)]
    pub sensitive: bool,
    #[serde(rename = "type")]
    pub kind: Json,
    pub value: Json,
}

pub fn values_of(outputs: &Outputs) -> Json {
    outputs.iter().map(|(name, output)| (name, output.value.clone())).collect()
}

/// An output with the type that its value would have if it were written out. With `is_set`, a list is a set.
pub fn published(value: Json, is_set: bool) -> Output {
    let kind = match type_of(&value) {
        kind if is_set && kind[1].as_array().is_some_and(|items| items.iter().all(|it| *it == items[0])) => {
            json!(["set", kind[1].get(0).unwrap_or(&"string".into())])
        }
        kind => kind,
    };
    Output { sensitive: false, kind, value }
}

fn type_of(value: &Json) -> Json {
    match value {
        Json::Null => "dynamic".into(),
        Json::String(_) => "string".into(),
        Json::Bool(_) => "bool".into(),
        Json::Number(_) => "number".into(),
        Json::Array(items) => json!(["tuple", Json::from_iter(items.iter().map(type_of))]),
        Json::Object(fields) => json!(["object", Json::from_iter(fields.iter().map(|(name, it)| (name, type_of(it))))]),
    }
}
