//! References and outputs that nothing reads.

use std::collections::{BTreeMap, HashSet};

use crate::finding::{Code, Finding, Place, note, warning};
use crate::graph::{Reference, Stack, StackGraph, Target};

/// One finding for each block, however many stacks and instances it has.
pub fn unused_references(graph: &StackGraph) -> Vec<Finding> {
    let mut blocks = BTreeMap::<&Place, (bool, &Stack, &Reference)>::new();
    for stack in graph.stacks.values() {
        let may_read_more = graph.is_partly_read(stack);
        // A dependency that is not read still gives an order.
        for reference in stack.references.iter().filter(|reference| reference.dependency.is_none()) {
            let is_read = may_read_more || !reference.reads.is_empty() || reference.escape.is_some();
            blocks.entry(&reference.place).or_insert((false, stack, reference)).0 |= is_read;
        }
    }
    let finding = |(_, stack, reference): &(bool, &Stack, &Reference)| {
        warning!(UnusedReference, "{stack} reads nothing from the reference \"{}\"", reference.name)
        .stack(&stack.id)
        .address(&reference.name)
        .at(&reference.place)
        .hint(
            "Delete the block. It copies every output of that state into this one, and each plan needs access to both.",
        )
    };
    blocks.values().filter(|(is_read, ..)| !is_read).map(finding).collect()
}

/// Left out wherever something that could not be worked out may be a consumer.
pub fn unused_outputs(graph: &StackGraph) -> Vec<Finding> {
    if graph.findings.iter().any(|finding| finding.is_error() || finding.code == Code::TerragruntFolder) {
        return Vec::new();
    }
    let mut read = HashSet::<&Place>::new();
    for edge in &graph.edges {
        let outputs = graph.stacks[&edge.producer].outputs.iter();
        read.extend(outputs.filter(|(name, _)| edge.may_read(name).is_some()).map(|(_, output)| &output.place));
    }
    let references = graph.stacks.values().flat_map(|stack| &stack.references);
    for reference in references.filter(|reference| reference.target == Target::Unknown) {
        let outputs =
            graph.stacks.values().filter(|stack| reference.could_read(stack)).flat_map(|stack| &stack.outputs);
        let may_read =
            |name: &str| reference.escape.is_some() || reference.reads.iter().any(|read| *read.output == *name);
        read.extend(outputs.filter(|(name, _)| may_read(name)).map(|(_, output)| &output.place));
    }
    let mut findings = Vec::new();
    for stack in graph.stacks.values() {
        // The environments of a folder share its blocks, so each is told once.
        for (name, output) in stack.outputs.iter().filter(|(_, output)| read.insert(&output.place)) {
            let finding = note!(UnusedOutput, "no stack here reads {name} of {stack}")
                .hint("People, scripts or other repositories may. If none does, it can go.");
            findings.push(finding.stack(&stack.id).output(name).at(&output.place));
        }
    }
    findings
}
