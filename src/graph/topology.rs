//! What follows from the edges as a whole.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::StackGraph;
use crate::finding::{Finding, join, warning};
use crate::ids::StackId;

pub fn cycles(graph: &StackGraph) -> Vec<Finding> {
    let ids: Vec<&StackId> = graph.stacks.keys().collect();
    let nodes: HashMap<&StackId, u32> = ids.iter().copied().zip(0..).collect();
    let edges =
        DiGraph::<(), ()>::from_edges(graph.edges.iter().map(|edge| (nodes[&edge.consumer], nodes[&edge.producer])));
    let cycle = |mut members: Vec<petgraph::graph::NodeIndex>| {
        members.sort();
        let members: Vec<_> = members.iter().map(|member| ids[member.index()]).collect();
        let inside = graph.producers_of(members[0]).iter().find(|edge| members[1..].contains(&&edge.producer));
        let finding = warning!(Cycle, "{} read each other's outputs", join(&members))
            .stack(members[0])
            .hint("They cannot be built from nothing, and some changes need a stack applied twice.");
        finding.at(inside.and_then(|edge| edge.references.first()))
    };
    kosaraju_scc(&edges).into_iter().filter(|members| members.len() > 1).map(cycle).collect()
}

/// A state reference drops the sensitive mark. This puts it back on every output that is made from a marked one.
pub fn spread_secrecy(graph: &mut StackGraph) {
    loop {
        let mut newly_secret = Vec::new();
        for stack in graph.stacks.values() {
            let is_secret = |(reference, output): &(usize, crate::hcl::Name)| {
                let producers = stack.references.get(*reference).into_iter().flat_map(|it| it.producers());
                producers.filter_map(|id| graph.stacks[id].outputs.get(output)).any(|output| output.secret)
            };
            let tainted =
                stack.outputs.iter().filter(|(_, output)| !output.secret && output.origins.iter().any(is_secret));
            newly_secret.extend(tainted.map(|(name, _)| (stack.id.clone(), name.clone())));
        }
        if newly_secret.is_empty() {
            return;
        }
        for (stack, name) in newly_secret {
            if let Some(output) = graph.stacks.get_mut(&stack).and_then(|stack| stack.outputs.get_mut(&name)) {
                output.secret = true;
            }
        }
    }
}
