//! The estate as its code describes it: stacks, where their states are, and who reads which output of whom.

mod backends;
mod candidate;
mod catalog;
mod discover;
mod graph;
mod installed;
mod instance;
mod link;
mod location;
mod model;
mod module;
mod readers;
mod scan;
mod trace;
mod variables;
mod variants;

use std::collections::BTreeMap;

pub use backends::{StateAddress, is_credential};
pub use location::Location;
pub use model::{Confidence, Edge, Input, Output, Read, Reference, Stack, Target};
pub use module::is_code_file;
pub use readers::Readers;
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
        let is_tail =
            |path: &str| path.strip_suffix(&name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', ':']));
        let fits = |stack: &&Stack| is_tail(&stack.id) || is_tail(&stack.dir);
        match self.stacks.values().filter(fits).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(self.unknown_stack(typed).into()),
            ref several => Err(Finding::error(Code::UnknownStack, format!("{typed} could be several stacks"))
                .hint(format!("Name one of {}.", join(several.iter().map(|stack| &stack.id))))
                .into()),
        }
    }

    pub fn unknown_stack(&self, typed: &str) -> Finding {
        let states: Vec<_> =
            self.stacks.keys().filter(|id| id.split_once('@').is_some_and(|(folder, _)| folder == typed)).collect();
        let hint = match nearest(typed, self.stacks.keys().map(String::as_str)) {
            _ if !states.is_empty() => format!("That folder stands for several states. Name one of {}.", join(states)),
            Some(meant) => format!("Did you mean {meant}?"),
            None => {
                "`tforch graph` lists the stacks. A folder is one if it has a backend, a state or a state reference."
                    .into()
            }
        };
        Finding::error(Code::UnknownStack, format!("there is no stack {typed}")).hint(hint)
    }
}
