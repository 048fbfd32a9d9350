//! Values that would reach the engine changed by being read as numbers: the version 1.10 is not 1.1.

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::Source;
use crate::finding::Finding;

/// The keys whose values go to the engine with the types that YAML gives them.
const UNTYPED: [&str; 2] = ["vars", "backend"];

pub(super) enum Node {
    /// As the engine would get it.
    Number(String),
    /// The entries of a mapping, or those of a list, which have no key.
    Branch(Vec<(String, Spanned<Node>)>),
}

impl Source {
    pub(super) fn reworded_number(&self, text: &str, node: &Spanned<Node>, is_untyped: bool) -> Option<Finding> {
        match &node.value {
            Node::Branch(entries) => entries.iter().find_map(|(key, node)| {
                self.reworded_number(text, node, is_untyped || UNTYPED.contains(&key.as_str()))
            }),
            Node::Number(number) => {
                let span = node.defined.span();
                let written = text.get(span.byte_offset()? as usize..)?.get(..span.byte_len()? as usize)?;
                let is_numeral = written.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
                (is_untyped && is_numeral && written != number).then(|| {
                    self.fault(node.defined.line() as u32, format!("{written} would reach the engine as {number}"))
                        .hint(format!("Write \"{written}\" for the text, or {number} for the number."))
                })
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E: Error>(self, number: $kind) -> Result<Node, E> {
            Ok(Node::Number(number.to_string()))
        }
    )*};
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        Ok(Node::Branch(Vec::new()))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let entries = std::iter::from_fn(|| items.next_element().transpose()).map(|item| Ok((String::new(), item?)));
        entries.collect::<Result<_, _>>().map(Node::Branch)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Branch)
    }
}
