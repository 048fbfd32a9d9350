//! Order belongs to each edge: what a change does to the outputs on it decides which end goes first.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::contract::Revisions;
use crate::finding::{Code, Finding, join};
use crate::graph::Guard;
use crate::ids::StackId;

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// The consumer cannot be planned before the producer is applied.
    ReadsAdded,
    /// The consumer needs a step before the producer.
    StopsReading,
    /// The "consumer" forgets objects that the "producer" imports, whether or not either reads the other.
    MovesObject,
    /// The consumer needs a step after the producer.
    ReadsChanged,
    MayChange,
    /// Nothing on the edge changes.
    Reads,
    /// A Terragrunt dependency from which nothing is read.
    Follows,
}

#[derive(Debug)]
pub struct Constraint {
    pub consumer: StackId,
    pub producer: StackId,
    pub rule: Rule,
    pub outputs: Vec<String>,
}

/// What is known of how a stack's outputs will change.
#[derive(Clone, Debug, Default)]
pub struct ExpectedOutputs {
    pub changing: BTreeSet<String>,
    /// No plan could be made yet, so any output may change.
    pub unseen: bool,
}

impl Constraint {
    pub fn new(consumer: &StackId, producer: &StackId, rule: Rule, outputs: Vec<String>) -> Self {
        Self { consumer: consumer.clone(), producer: producer.clone(), rule, outputs }
    }

    /// The stack that goes first, and the one that follows.
    pub fn direction(&self) -> (&StackId, &StackId) {
        let Self { consumer, producer, .. } = self;
        if self.rule == Rule::StopsReading { (consumer, producer) } else { (producer, consumer) }
    }

    pub fn is_required(&self) -> bool {
        self.rule <= Rule::ReadsChanged
    }

    /// The reason, with the consumer as its unspoken subject.
    pub fn reason(&self) -> String {
        let (outputs, producer) =
            (if self.outputs.is_empty() { "the outputs".into() } else { join(&self.outputs) }, &self.producer);
        match self.rule {
            Rule::ReadsAdded => format!("reads {outputs}, which {producer} adds"),
            Rule::StopsReading => format!("stops reading {outputs}, which {producer} removes"),
            Rule::MovesObject => format!("forgets {outputs}, which {producer} adopts"),
            Rule::ReadsChanged => format!("reads {outputs}, which {producer} changes"),
            Rule::MayChange => format!("reads {outputs}, which {producer} may change"),
            Rule::Reads => format!("reads {outputs}, which {producer} leaves as it is"),
            Rule::Follows => format!("depends on {producer}"),
        }
    }
}

/// The constraints on every edge, and a warning for each rename that is made in one go.
pub fn order_constraints(
    revisions: &Revisions,
    expected_outputs: &BTreeMap<StackId, ExpectedOutputs>,
) -> (Vec<Constraint>, Vec<Finding>) {
    let mut by_rule = BTreeMap::<(&StackId, &StackId, Rule), Vec<String>>::new();
    let nothing = ExpectedOutputs::default();
    for edge in revisions.head.edges.iter().filter(|edge| edge.consumer != edge.producer) {
        let expected = expected_outputs.get(&edge.producer).unwrap_or(&nothing);
        let mut outputs = edge.outputs();
        if edge.escape.is_some() {
            outputs.extend(revisions.head.stacks[&edge.producer].outputs.keys().map(|name| &**name));
            outputs.extend(expected.changing.iter().map(String::as_str));
        }
        if outputs.is_empty() && edge.is_dependency {
            by_rule.entry((&edge.consumer, &edge.producer, Rule::Follows)).or_default();
        }
        for output in outputs {
            let is_needed = edge.read_of(output).is_some_and(|read| read.guard < Guard::Fallback);
            let rule = match revisions.adds(&edge.producer, output) {
                true if is_needed => Rule::ReadsAdded,
                true => Rule::ReadsChanged,
                false if expected.changing.contains(output) => Rule::ReadsChanged,
                false if expected.unseen => Rule::MayChange,
                false => Rule::Reads,
            };
            by_rule.entry((&edge.consumer, &edge.producer, rule)).or_default().push(output.into());
        }
    }
    let mut warnings = Vec::new();
    for (consumer, producer, output) in revisions.dropped_reads() {
        if !revisions.removes(producer, output) || !revisions.head.stacks.contains_key(producer) {
            continue;
        }
        match by_rule.get(&(consumer, producer, Rule::ReadsAdded)) {
            None => by_rule.entry((consumer, producer, Rule::StopsReading)).or_default().push(output.into()),
            Some(added) => {
                let hint = "That is safe while nobody else applies it. To avoid the gap, add the new output first and remove the old one later.";
                let added = join(added);
                let message = format!(
                    "{producer} replaces {output} with {added} in one step, so the applied code of {consumer} cannot be planned until its own step"
                );
                warnings
                    .push(Finding::warning(Code::RenamedInOneStep, message).stack(consumer).output(output).hint(hint));
            }
        }
    }
    let constraint = |((consumer, producer, rule), outputs)| Constraint::new(consumer, producer, rule, outputs);
    (by_rule.into_iter().map(constraint).collect(), warnings)
}
