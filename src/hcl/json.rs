//! The JSON syntax of HCL, read into the same tree as the native one.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lower::Lowering;
use super::{Attribute, Block, Body, Expr, Name, ParseError, Value, parse_expression};
use crate::finding::Place;

/// A file of variable values, whose strings are not templates.
pub fn parse_values(file: &Name, text: &str) -> Result<Body, ParseError> {
    let (document, root) = Document::parse(file, text)?;
    let attribute =
        |(name, raw): (String, _)| Attribute { name: name.into(), value: literal(raw), place: document.place(raw) };
    Ok(Body { attributes: members(root).into_iter().map(attribute).collect(), blocks: Vec::new() })
}

pub fn parse_code(file: &Name, text: &str) -> Result<Body, ParseError> {
    let (document, root) = Document::parse(file, text)?;
    document.body("", root)
}

pub fn parse_terragrunt(file: &Name, text: &str) -> Result<Body, ParseError> {
    let (document, root) = Document::parse(file, text)?;
    Document { label_count: terragrunt_label_count, ..document }.body("", root)
}

fn terragrunt_label_count(parent: &str, name: &str, raw: &RawValue) -> Option<usize> {
    let is_path = |(name, value): &(String, &RawValue)| name == "path" && value.get().starts_with('"');
    match (parent, name) {
        ("", "include") => Some(usize::from(!members(raw).iter().any(is_path))),
        ("", "dependency" | "generate" | "feature") => Some(1),
        ("", "locals" | "terraform" | "remote_state" | "dependencies") => Some(0),
        _ => None,
    }
}

/// JSON does not tell a block from an object, so the grammar of the enclosing block has to.
fn label_count(parent: &str, name: &str, _: &RawValue) -> Option<usize> {
    match (parent, name) {
        ("", "resource" | "data" | "ephemeral") | ("check", "data") => Some(2),
        ("", "variable" | "output" | "module" | "provider" | "check") => Some(1),
        ("terraform", "backend") | (_, "dynamic") => Some(1),
        ("", _) | ("terraform", "cloud") | ("dynamic", "content") => Some(0),
        _ => None,
    }
}

struct Document<'a> {
    file: &'a Name,
    text: &'a str,
    line_ends: Vec<usize>,
    label_count: fn(&str, &str, &RawValue) -> Option<usize>,
}

impl<'a> Document<'a> {
    fn parse(file: &'a Name, text: &'a str) -> Result<(Self, &'a RawValue), ParseError> {
        let explain = |error: serde_json::Error| match error.to_string() {
            message if message.contains("recursion limit") => {
                ParseError::limit(error.line(), "it nests more than 128 levels deep")
            }
            message => ParseError::at(error.line(), message),
        };
        // Only a full parse enforces the depth limit that the recursion below relies on.
        if !serde_json::from_str::<serde_json::Value>(text).map_err(explain)?.is_object() {
            return Err(ParseError::at(1, "the file must hold one JSON object"));
        }
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Ok((Self { file, text, line_ends, label_count }, serde_json::from_str(text).map_err(explain)?))
    }

    fn place(&self, raw: &RawValue) -> Place {
        let offset = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        Place::new(self.file, self.line_ends.partition_point(|&end| end < offset) as u32 + 1)
    }

    fn body(&self, kind: &str, object: &RawValue) -> Result<Body, ParseError> {
        let mut body = Body::default();
        for (name, raw) in members(object).into_iter().filter(|(name, _)| name != "//") {
            let value = match ((self.label_count)(kind, &name, raw), kind, name.as_str()) {
                (Some(labels), ..) => {
                    body.blocks.extend(self.blocks(&name, &[], labels, raw)?);
                    continue;
                }
                (_, "variable", "type") => {
                    let written = serde_json::from_str::<String>(raw.get()).unwrap_or_default();
                    parse_expression(&written).unwrap_or(Expr::Literal(Value::Null))
                }
                (_, "variable", _) | (_, _, "description") => literal(raw),
                _ => self.expression(raw)?,
            };
            body.attributes.push(Attribute { name: name.into(), value, place: self.place(raw) });
        }
        Ok(body)
    }

    fn blocks(&self, kind: &str, labels: &[&str], wanted: usize, raw: &RawValue) -> Result<Vec<Block>, ParseError> {
        let mut blocks = Vec::new();
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
            for item in items {
                blocks.extend(self.blocks(kind, labels, wanted, item)?);
            }
        } else if labels.len() < wanted {
            for (label, raw) in members(raw).into_iter().filter(|(label, _)| label != "//") {
                blocks.extend(self.blocks(kind, &[labels, &[&label]].concat(), wanted, raw)?);
            }
        } else {
            let labels = labels.iter().map(|&label| label.into()).collect();
            blocks.push(Block { kind: kind.into(), labels, body: self.body(kind, raw)?, place: self.place(raw) });
        }
        Ok(blocks)
    }

    fn expression(&self, raw: &RawValue) -> Result<Expr, ParseError> {
        if raw.get().starts_with('{') {
            let item = |(key, value): (String, &RawValue)| Ok((self.template(&key, value)?, self.expression(value)?));
            return members(raw).into_iter().map(item).collect::<Result<_, _>>().map(Expr::Object);
        }
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
            return items.into_iter().map(|item| self.expression(item)).collect::<Result<_, _>>().map(Expr::Tuple);
        }
        match serde_json::from_str(raw.get()).unwrap_or_default() {
            serde_json::Value::String(text) => self.template(&text, raw),
            scalar => Ok(Expr::Literal(Value::from_json(&scalar))),
        }
    }

    fn template(&self, text: &str, raw: &RawValue) -> Result<Expr, ParseError> {
        if !text.contains("${") && !text.contains("%{") {
            return Ok(Expr::Literal(Value::text(text)));
        }
        let line = self.place(raw).line;
        let template = super::parse::template_tree(text).map_err(|error| ParseError { line, ..error })?;
        // A JSON string is on one line of the file, whatever line breaks it holds.
        Ok(Lowering::of(self.file, "", line - 1).template(&template))
    }
}

fn literal(raw: &RawValue) -> Expr {
    Expr::Literal(serde_json::from_str(raw.get()).map_or(Value::Null, |json| Value::from_json(&json)))
}

/// An object's members in order. A name may repeat: that is how JSON writes two blocks of one kind.
fn members(object: &RawValue) -> Vec<(String, &RawValue)> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(String, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    serde_json::Deserializer::from_str(object.get()).deserialize_map(Members).unwrap_or_default()
}
