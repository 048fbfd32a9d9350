//! An asserted type, such as `map(string)`, and whether an output's real type meets the assertion.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::finding::Result;
use crate::hcl::{Type, parse_expression};

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct OutputType {
    pub written: String,
    #[serde(skip)]
    parsed: Type,
}

impl TryFrom<String> for OutputType {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match parse_expression(&written).ok().as_ref().and_then(Type::parse) {
            Some(parsed) => Ok(Self { written, parsed }),
            None => Err(format!("`{written}` is not a type; write it as for a variable, such as list(string)")),
        }
    }
}

impl OutputType {
    /// `actual` is a type as a state or a plan writes it.
    pub fn admits(&self, actual: &Json) -> bool {
        admits(&self.parsed, actual)
    }
}

/// A literal `["a"]` is a tuple and `{a = "x"}` an object, and to their consumers they are a list and a map.
fn admits(asserted: &Type, actual: &Json) -> bool {
    let (kind, inner) = (actual.as_str().or(actual[0].as_str()).unwrap_or_default(), &actual[1]);
    match (asserted, kind) {
        (Type::Any, _)
        | (_, "dynamic")
        | (Type::String, "string")
        | (Type::Number, "number")
        | (Type::Bool, "bool") => true,
        (Type::List(element), "list") | (Type::Set(element), "set") | (Type::Map(element), "map") => {
            admits(element, inner)
        }
        (Type::List(element), "tuple") => inner.as_array().into_iter().flatten().all(|item| admits(element, item)),
        (Type::Map(element), "object") => {
            inner.as_object().into_iter().flatten().all(|(_, item)| admits(element, item))
        }
        (Type::Tuple(elements), "tuple") => inner.as_array().is_some_and(|items| {
            items.len() == elements.len() && elements.iter().zip(items).all(|(element, item)| admits(element, item))
        }),
        (Type::Object(fields), "object") => fields
            .iter()
            .all(|(name, field)| inner.get(&**name).map_or(field.default.is_some(), |item| admits(&field.kind, item))),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::OutputType;

    #[test]
    fn literals_keep_the_assertion_of_their_kind() {
        let cases = [
            ("map(string)", json!(["object", {"a": "string"}]), true),
            ("map(string)", json!(["object", {"a": "number"}]), false),
            ("list(string)", json!(["tuple", ["string", "string"]]), true),
            ("list(string)", json!(["set", "string"]), false),
            ("object({id = string, zone = optional(string)})", json!(["object", {"id": "string"}]), true),
            ("object({id = string})", json!(["object", {}]), false),
            ("string", json!("number"), false),
        ];
        for (asserted, actual, kept) in cases {
            assert_eq!(OutputType::try_from(asserted.to_owned()).unwrap().admits(&actual), kept, "{asserted} {actual}");
        }
    }
}
