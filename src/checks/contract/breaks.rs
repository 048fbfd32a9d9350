//! Reads of outputs that their producers do not declare.

use super::revisions::Revisions;
use crate::finding::{Code, Finding, Severity, error, nearest};
use crate::graph::{Edge, Guard, Read, StackGraph};

/// The broken reads on one edge. `consumer_is_planned` tells that the consumer's code at head is going to run.
pub fn broken_reads(revisions: &Revisions, edge: &Edge, consumer_is_planned: bool) -> Vec<Finding> {
    let producer = &revisions.head.stacks[&edge.producer];
    let is_undeclared = |output: &&str| !producer.may_declare(output) || revisions.removes(&edge.producer, output);
    let undeclared = edge.outputs().into_iter().filter(is_undeclared);
    let report = |read: &Read| {
        let removed = revisions.removes(&edge.producer, &read.output);
        let cause = if removed { "which this change removes" } else { "which is not declared there" };
        let is_sure_to_fail = read.guard == Guard::Plain && consumer_is_planned;
        let mut finding = broken_read(revisions.head, edge, read, cause);
        finding.severity = if removed || is_sure_to_fail { Severity::Error } else { Severity::Warning };
        let declared = producer.outputs.keys().map(|name| &**name);
        match nearest(&read.output, declared).filter(|_| !removed) {
            Some(meant) => finding.hint(format!("Did you mean {meant}?")),
            None if removed => finding.hint(format!(
                "Keep the output until {} has stopped reading it, or change that consumer in this window too.",
                edge.consumer
            )),
            None => finding.hint(format!("Declare it in {}, or stop reading it.", edge.producer)),
        }
    };
    undeclared.filter_map(|output| edge.read_of(output)).map(report).collect()
}

/// The error for one read that will find nothing. `cause` goes on from the output's name.
pub fn broken_read(graph: &StackGraph, edge: &Edge, read: &Read, cause: &str) -> Finding {
    let consumer = &graph.stacks[&edge.consumer];
    let fact = format!("{} reads {} of {}, {cause}", consumer.with_owners(), read.output, edge.producer);
    let finding = match read.guard {
        Guard::Plain | Guard::Conditional => Finding::error(Code::MissingOutput, fact),
        Guard::Fallback | Guard::IfPresent => {
            error!(SilentFallback, "{fact}; it would take its fallback value without any error")
        }
    };
    finding.stack(&consumer.id).output(&read.output).at(&read.place)
}
