//! The graph as DOT and as Mermaid. An arrow runs from a producer to its consumer, as the values do.

use std::collections::BTreeMap;

use super::{EdgeEntry, GraphDocument};
use crate::graph::Confidence;
use crate::ids::StackId;
use crate::ui::page::inert;

const MOST_LABELLED_OUTPUTS: usize = 4;

fn label_lines(edge: &EdgeEntry) -> Vec<String> {
    if edge.reads_all_at.is_some() {
        return vec!["any output".into()];
    }
    let more = edge.outputs.len().saturating_sub(MOST_LABELLED_OUTPUTS);
    let named = edge.outputs.iter().take(MOST_LABELLED_OUTPUTS).map(|name| name.to_string());
    named.chain((more > 0).then(|| format!("and {more} more"))).collect()
}

pub fn dot(graph: &GraphDocument) -> String {
    // DOT reads an HTML entity even in a quoted string.
    let escape = |text: &str| inert(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut text =
        String::from("digraph tforch {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n  edge [fontsize=10];\n");
    for stack in &graph.stacks {
        let lines: Vec<_> =
            [stack.id.as_str()].into_iter().chain(stack.owners.iter().map(String::as_str)).map(escape).collect();
        text += &format!("  \"{}\" [label=\"{}\"];\n", escape(stack.id), lines.join("\\n"));
    }
    for edge in &graph.edges {
        let label: Vec<_> = label_lines(edge).iter().map(|line| escape(line)).collect();
        let style = if edge.confidence == Confidence::Inferred { ", style=dashed" } else { "" };
        let (from, to) = (escape(edge.producer), escape(edge.consumer));
        text += &format!("  \"{from}\" -> \"{to}\" [label=\"{}\"{style}];\n", label.join("\\n"));
    }
    text + "}\n"
}

pub fn mermaid(graph: &GraphDocument) -> String {
    // Anything but a plain character becomes a numbered entity, since Mermaid takes both HTML and Markdown in labels.
    let plain = |c: char| c.is_alphanumeric() || " /.-_@,".contains(c);
    let escape = |text: &str| {
        inert(text).chars().map(|c| if plain(c) { c.into() } else { format!("#{};", c as u32) }).collect::<String>()
    };
    let numbers: BTreeMap<&StackId, usize> =
        graph.stacks.iter().zip(0..).map(|(stack, number)| (stack.id, number)).collect();
    let mut text = String::from("flowchart LR\n");
    for (id, number) in &numbers {
        text += &format!("  s{number}[\"{}\"]\n", escape(id));
    }
    for edge in &graph.edges {
        let arrow = if edge.confidence == Confidence::Inferred { "-.->" } else { "-->" };
        let label = label_lines(edge).join(", ");
        let label = if label.is_empty() { label } else { format!("|\"{}\"|", escape(&label)) };
        text += &format!("  s{} {arrow}{label} s{}\n", numbers[edge.producer], numbers[edge.consumer]);
    }
    text
}
