//! Values that would reach the engine changed by being read as numbers: the version 1.10 is not 1.1.

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::Source;
use crate::finding::Finding;

/// The keys whose values go to the engine with the types that YAML gives them.
const UNTYPED: [&str; 2] = ["vars", "backend"];

enum Node {
    /// As the engine would get it.
    Number(String),
    /// The entries of a mapping, or those of a list, which have no key.
    Branch(Vec<(String, Spanned<Node>)>),
}

impl Source {
    pub(super) fn reworded_number(&self, text: &str) -> Option<Finding> {
        self.first_reworded(text, &self.deserialize(text).ok()?, false)
    }

    fn first_reworded(&self, text: &str, node: &Spanned<Node>, is_untyped: bool) -> Option<Finding> {
        match &node.value {
            Node::Branch(entries) => entries
                .iter()
                .find_map(|(key, node)| self.first_reworded(text, node, is_untyped || UNTYPED.contains(&key.as_str()))),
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
        deserializer.deserialize_any(Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Node;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number.to_string()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number.to_string()))
    }

    fn visit_i128<E: Error>(self, number: i128) -> Result<Node, E> {
        Ok(Node::Number(number.to_string()))
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<Node, E> {
        Ok(Node::Number(number.to_string()))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Node, E> {
        Ok(Node::Number(number.to_string()))
    }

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
