//! The estate as its code describes it: stacks, where their states are, and who reads which output of whom.

mod backends;
mod catalog;
mod discover;
mod graph;
mod instance;
mod link;
mod location;
mod model;
mod module;
mod scan;
mod trace;
mod variables;

use std::collections::BTreeMap;

pub use backends::{StateAddress, is_credential};
pub use location::Location;
pub use model::{Confidence, Edge, Input, Output, Read, Reference, Stack};
pub use module::is_code_file;
pub use scan::Scanner;

use crate::finding::{Code, Finding, Result, join, nearest};
pub use crate::hcl::Guard;

#[derive(Debug)]
pub struct Estate {
    pub stacks: BTreeMap<String, Stack>,
    /// One for each pair, sorted by consumer and then producer.
    pub edges: Vec<Edge>,
    pub findings: Vec<Finding>,
}

impl Estate {
    /// The edges from which `consumer` reads.
    pub fn producers_of(&self, consumer: &str) -> &[Edge] {
        let start = self.edges.partition_point(|edge| *edge.consumer < *consumer);
        let length = self.edges[start..].partition_point(|edge| edge.consumer == consumer);
        &self.edges[start..start + length]
    }

    /// The edges on which other stacks read `producer`.
    pub fn readers_of(&self, producer: &str) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.producer == producer && edge.consumer != producer)
    }

    pub fn edge(&self, consumer: &str, producer: &str) -> Option<&Edge> {
        self.producers_of(consumer).iter().find(|edge| edge.producer == producer)
    }

    /// The stack that a name on the command line means: its id, or a tail that no other id has.
    pub fn find(&self, typed: &str) -> Result<&Stack> {
        let name = crate::files::relative::join(".", typed);
        if let Some(stack) = self.stacks.get(&name) {
            return Ok(stack);
        }
        let tail = format!("/{name}");
        let fits = |stack: &&Stack| [&stack.id, &stack.dir].iter().any(|path| **path == name || path.ends_with(&tail));
        match self.stacks.values().filter(fits).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(self.unknown_stack(typed).into()),
            ref several => Err(Finding::error(Code::UnknownStack, format!("{typed} could be several stacks"))
                .hint(format!("Name one of {}.", join(several.iter().map(|stack| &stack.id))))
                .into()),
        }
    }

    pub fn unknown_stack(&self, typed: &str) -> Finding {
        let hint = match nearest(typed, self.stacks.keys().map(String::as_str)) {
            Some(meant) => format!("Did you mean {meant}?"),
            None => {
                "`tforch graph` lists the stacks. A folder is one if it has a backend, a state or a state reference."
                    .into()
            }
        };
        Finding::error(Code::UnknownStack, format!("there is no stack {typed}")).hint(hint)
    }
}
