//! Which outputs and reads a change adds and removes.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::{Stack, StackGraph};
use crate::ids::StackId;
use crate::journal::DroppedRead;
use crate::sandbox::BaseCheckout;

/// The names of the outputs in each state that has been looked at.
pub type PublishedOutputs = BTreeMap<StackId, BTreeSet<String>>;

/// The code at head, beside what the states were last applied from.
pub struct Revisions<'a> {
    pub head: &'a StackGraph,
    pub base: Option<&'a StackGraph>,
    pub published: &'a PublishedOutputs,
    /// The dropped reads that the records of the last applies tell of, where there is no one base.
    pub recorded: &'a [DroppedRead],
}

impl<'a> Revisions<'a> {
    pub fn new(head: &'a StackGraph, base: Option<&'a BaseCheckout>, published: &'a PublishedOutputs) -> Self {
        Self { head, base: base.map(|base| &base.graph), published, recorded: &[] }
    }

    fn declared_at_base(&self, stack: &StackId, output: &str) -> Option<bool> {
        self.base.map(|base| base.stacks.get(stack).is_some_and(|stack| stack.outputs.contains_key(output)))
    }

    fn is_published(&self, stack: &StackId, output: &str) -> Option<bool> {
        self.published.get(stack).map(|names| names.contains(output))
    }

    pub fn declares(&self, stack: &StackId, output: &str) -> bool {
        self.head.stacks.get(stack).is_some_and(|stack| stack.outputs.contains_key(output))
    }

    /// Whether consumers can have the output only once the producer is applied.
    pub fn adds(&self, stack: &StackId, output: &str) -> bool {
        let (at_base, published) = (self.declared_at_base(stack, output), self.is_published(stack, output));
        self.declares(stack, output) && published != Some(true) && at_base.or(published) == Some(false)
    }

    pub fn removes(&self, stack: &StackId, output: &str) -> bool {
        let now = self.head.stacks.get(stack);
        // What a state has may come from code that is not here.
        let is_in_state =
            self.is_published(stack, output) == Some(true) && !now.is_some_and(Stack::may_have_other_outputs);
        let existed = self.declared_at_base(stack, output) == Some(true) || is_in_state;
        existed && !self.declares(stack, output) && !now.is_some_and(Stack::has_unknown_outputs)
    }

    /// The consumer, the producer and the output of each read at base that head no longer makes.
    pub fn dropped_reads<'s, T: From<(&'s StackId, &'s StackId, &'s str)>>(&'s self) -> Vec<T> {
        let edges =
            self.base.iter().flat_map(|base| &base.edges).filter(|edge| self.head.stacks.contains_key(&edge.consumer));
        let reads =
            edges.flat_map(|edge| edge.outputs().into_iter().map(|output| (&edge.consumer, &edge.producer, output)));
        let is_dropped = |&(consumer, producer, output): &(&StackId, &StackId, &str)| {
            consumer != producer && self.head.edge(consumer, producer).is_none_or(|edge| edge.read_of(output).is_none())
        };
        let recorded = self.recorded.iter().map(|read| (&read.consumer, &read.producer, read.output.as_str()));
        reads.filter(is_dropped).chain(recorded).map(T::from).collect()
    }
}
