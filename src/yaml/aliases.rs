//! Writing out aliases, for text whose anchors are about to be moved or removed.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::scalars::quote;

/// A collection that is being read.
struct Open {
    anchor: usize,
    is_mapping: bool,
    nodes: Vec<String>,
}

/// The text with each alias replaced by its value in flow style, so that every line keeps its number.
///
/// The text must have been parsed before, since the parser's limits are what keeps aliases from multiplying.
pub fn without_aliases(text: &str) -> Option<String> {
    let (mut anchored, mut open) = (BTreeMap::<usize, String>::new(), Vec::<Open>::new());
    let (mut written, mut done) = (String::new(), 0);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let (anchor, node) = match event {
            Event::MappingStart { anchor_id: anchor, .. } | Event::SequenceStart { anchor_id: anchor, .. } => {
                open.push(Open { anchor, is_mapping: matches!(event, Event::MappingStart { .. }), nodes: Vec::new() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop().map(|it| (it.anchor, it.in_flow_style()))?
            }
            Event::Scalar { value, style, anchor_id, .. } => (anchor_id, scalar(&value, style)),
            Event::Alias { anchor_id, .. } => {
                let (value, bytes) = (anchored.get(&anchor_id)?, span.byte_range()?);
                written.extend([text.get(done..bytes.start)?, value]);
                done = bytes.end;
                (0, value.clone())
            }
            _ => continue,
        };
        anchored.insert(anchor, node.clone());
        open.last_mut().into_iter().for_each(|parent| parent.nodes.push(node.clone()));
    }
    Some(written + text.get(done..)?)
}

impl Open {
    fn in_flow_style(&self) -> String {
        match self.is_mapping {
            true => format!("{{{}}}", Vec::from_iter(self.nodes.chunks(2).map(|pair| pair.join(": "))).join(", ")),
            false => format!("[{}]", self.nodes.join(", ")),
        }
    }
}

/// Numbers, booleans, null and the merge key would be text in quotes.
fn scalar(value: &str, style: ScalarStyle) -> String {
    match style {
        ScalarStyle::Plain { .. } if value.is_empty() => "null".into(),
        ScalarStyle::Plain { .. } if value.chars().all(|c| c.is_ascii_alphanumeric() || "+-._~<".contains(c)) => {
            value.into()
        }
        _ => quote(value),
    }
}
