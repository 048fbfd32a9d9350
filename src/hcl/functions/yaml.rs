//! `yamldecode`. The engines read scalars by rules of their own, which are those of no version of YAML and have changed
//! between releases. So a scalar is known only if it has a form on which all of them agree.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::hcl::{Evaluator, Value};

const DEEPEST: usize = 128;
const TRUE: [&str; 11] = ["y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"];
const FALSE: [&str; 11] = ["n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"];
const NULL: [&str; 5] = ["", "~", "null", "Null", "NULL"];

/// Nothing, unless the text is one document.
pub fn decode(evaluator: &Evaluator, text: &str) -> Option<Value> {
    let doubt = evaluator.unknown("engines may read a value in the YAML as a number, a time or text; put it in quotes");
    // Each collection that has begun, with its anchor, whether it has a tag, and its items so far.
    let mut open = vec![(0, false, Vec::new())];
    let mut anchors = HashMap::<usize, Value>::new();
    for event in Parser::new_from_str(text) {
        let (anchor, is_tagged, value) = match event.ok()?.0 {
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                open.push((anchor_id, tag.is_some(), Vec::new()));
                (open.len() <= DEEPEST).then_some(())?;
                continue;
            }
            Event::SequenceEnd { .. } => open.pop().map(|(anchor, tag, items)| (anchor, tag, Value::list(items)))?,
            Event::MappingEnd { .. } => {
                let (anchor, is_tagged, items) = open.pop()?;
                (anchor, is_tagged, mapping(&items).unwrap_or_else(|| doubt.clone()))
            }
            Event::Scalar { value, style: ScalarStyle::Plain { implicit, .. }, anchor_id, tag, .. } => {
                let plain = if implicit { Some(Value::Null) } else { plain_scalar(&value) };
                (anchor_id, tag.is_some(), plain.unwrap_or_else(|| doubt.clone()))
            }
            Event::Scalar { value, anchor_id, tag, .. } => (anchor_id, tag.is_some(), Value::text(&value)),
            Event::Alias { anchor_id, .. } => (0, false, anchors.get(&anchor_id)?.clone()),
            _ => continue,
        };
        let value = if is_tagged { doubt.clone() } else { value };
        anchors.insert(anchor, value.clone());
        open.last_mut()?.2.push(value);
    }
    match &open.pop()?.2[..] {
        [document] => Some(document.clone()),
        _ => None,
    }
}

/// `items` holds keys and values in turn. A later key wins, also one that `<<` brings in.
fn mapping(items: &[Value]) -> Option<Value> {
    let mut entries = Vec::new();
    for [key, value] in items.as_chunks().0 {
        match key.as_text()? {
            key if &*key == "<<" => entries.extend(value.as_map()?.clone()),
            key => entries.push((key, value.clone())),
        }
    }
    Some(Value::map(entries))
}

fn plain_scalar(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).to_ascii_lowercase();
    let has_only = |others: &str| unsigned.chars().all(|c| c.is_ascii_digit() || others.contains(c));
    let is_decimal = has_only("_.e+-:") && unsigned.matches('.').count() <= 1;
    let has_radix = ["0x", "0o", "0b"].iter().any(|start| unsigned.starts_with(start)) && has_only("_xoabcdef");
    let is_time = unsigned.get(4..5) == Some("-") && has_only("-:.+tz \t");
    let may_be_numeric = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == '_')
        && (is_decimal || has_radix || is_time || [".inf", ".nan"].contains(&&*unsigned));
    match text.parse::<f64>() {
        _ if TRUE.contains(&text) || FALSE.contains(&text) => Some(Value::Bool(TRUE.contains(&text))),
        _ if NULL.contains(&text) => Some(Value::Null),
        _ if !may_be_numeric => Some(Value::text(text)),
        Ok(number) if text.len() <= 15 && text != "-0" && number.to_string() == text => Some(Value::number(number)),
        _ => None,
    }
}
