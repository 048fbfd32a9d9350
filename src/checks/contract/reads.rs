//! Every read in a stack graph against what its producer declares, and declared at base.

use super::breaks::broken_read;
use crate::finding::{Code, Finding, Place, Severity, join, nearest, shell_option, shell_word, warning};
use crate::graph::{Confidence, Edge, Guard, Output, Read, Stack, StackGraph, StackMatch, Target, TypeChange};
use crate::hcl::Value;

/// Each place that reads an output once, with the least protected read that is there.
pub fn distinct_reads(edge: &Edge) -> Vec<&Read> {
    let mut reads: Vec<_> = edge.reads.iter().collect();
    reads.dedup_by(|a, b| (&a.output, &a.place) == (&b.output, &b.place));
    reads
}

pub fn undeclared_reads(head: &StackGraph, stack_match: Option<&StackMatch>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for edge in &head.edges {
        let (consumer, producer) = (&head.stacks[&edge.consumer], &head.stacks[&edge.producer]);
        for read in distinct_reads(edge).into_iter().filter(|read| !producer.outputs.contains_key(&read.output)) {
            // Where a reference may mean several stacks, the one that it does mean may have the output.
            let references = consumer.references.iter().filter(|it| it.reads.contains(read));
            let references = references.filter(|it| it.producers().contains(&edge.producer));
            let rivals = || references.clone().flat_map(|reference| reference.producers()).map(|id| &head.stacks[id]);
            let then = stack_match.and_then(|stack_match| stack_match.then(producer));
            let is_removed = then.is_some_and(|then| then.outputs.contains_key(&read.output));
            let may_be_declared = |stack: &Stack| {
                head.is_partly_read(stack)
                    || stack.has_unknown_outputs()
                    || (!is_removed && stack.may_declare(&read.output))
            };
            if rivals().any(may_be_declared) {
                continue;
            }
            let finding = match then.filter(|_| is_removed) {
                Some(then) => removed(head, edge, read, then),
                None => {
                    let at_base = stack_match.zip(then).is_some_and(|(stack_match, then)| {
                        let edge = stack_match.then(consumer).and_then(|it| stack_match.base.edge(&it.id, &then.id));
                        edge.is_some_and(|edge| edge.read_of(&read.output).is_some_and(|old| old.guard <= read.guard))
                    });
                    Finding { at_base, ..never_declared(head, edge, read, at_base) }
                }
            };
            findings.push(finding);
        }
    }
    findings
}

fn removed(head: &StackGraph, edge: &Edge, read: &Read, then: &Stack) -> Finding {
    let producer = &head.stacks[&edge.producer];
    let old = &read.output;
    let (cause, change) = match new_name(old, then, producer) {
        Some(new) => (format!("which this change renames to {new}"), shell_option("--rename", &format!("{old}={new}"))),
        None => ("which this change removes".into(), shell_option("--remove", old)),
    };
    broken_read(head, edge, read, &cause).hint(format!(
        "Keep the output until its last consumer has moved. This lists the steps:\ntforch checklist {} {change}",
        shell_word(&producer.id)
    ))
}

/// The added output that takes the place of a removed one: the only one with the same expression.
pub fn new_name<'a>(old: &str, then: &Stack, now: &'a Stack) -> Option<&'a str> {
    let before = then.outputs.get(old)?;
    let added: Vec<_> = now.outputs.iter().filter(|(name, _)| !then.outputs.contains_key(*name)).collect();
    let same: Vec<_> = added.iter().filter(|(_, output)| output.formula == before.formula).collect();
    if let [(name, _)] = same[..] { Some(name) } else { None }
}

fn never_declared(head: &StackGraph, edge: &Edge, read: &Read, at_base: bool) -> Finding {
    let mut finding = broken_read(head, edge, read, "which is not declared there");
    let doubt = match (read.guard, edge.confidence) {
        (Guard::Conditional, _) => Some("the read may be switched off"),
        (Guard::Plain, Confidence::Inferred) => Some("the producer is inferred from part of its key"),
        _ => None,
    };
    if at_base || doubt.is_some() || read.guard > Guard::Plain {
        finding.severity = Severity::Warning;
    }
    let declared = head.stacks[&edge.producer].outputs.keys().map(|name| &**name);
    finding.evidence(doubt.map(String::from)).hint(match nearest(&read.output, declared) {
        Some(meant) => format!("Did you mean {meant}?"),
        None => format!("Declare it in {}, or stop reading it.", edge.producer),
    })
}

/// Outputs that are read, and that keep their name while their kind, their mark or their value changes.
pub fn altered_outputs(stack_match: &StackMatch) -> Vec<Finding> {
    let (head, mut findings) = (stack_match.head, Vec::new());
    for edge in head.edges.iter().filter(|edge| edge.consumer != edge.producer) {
        let (consumer, producer) = (&head.stacks[&edge.consumer], &head.stacks[&edge.producer]);
        let Some(then) = stack_match.then(producer).filter(|_| !producer.has_unknown_outputs()) else { continue };
        // A consumer that comes with this change was written for the outputs as they are now.
        let earlier = stack_match.then(consumer).and_then(|consumer| stack_match.base.edge(&consumer.id, &then.id));
        let named = distinct_reads(edge).into_iter().map(|read| (&read.output, &read.place, "reads"));
        let unnamed = then.outputs.keys().filter(|name| edge.read_of(name).is_none());
        let possible = edge.escape.iter().flat_map(|place| unnamed.clone().map(move |name| (name, place, "may read")));
        for (name, place, reads) in named.chain(possible) {
            let is_null = |stack: &Stack| stack.outputs.get(name).map(|output| output.known == Some(Value::Null));
            if let Some(read) = edge.reads.iter().find(|read| (&read.output, &read.place) == (name, place))
                && (is_null(then), is_null(producer)) == (Some(false), Some(true))
            {
                let mut finding =
                    broken_read(head, edge, read, "which this change makes null, and a null output is not published");
                finding.severity = if read.guard == Guard::Plain { Severity::Error } else { Severity::Warning };
                findings.push(
                    finding.hint("Give the output a value, or give the consumer a fallback with `defaults` or try()."),
                );
                continue;
            }
            let was_read = earlier.is_some_and(|edge| edge.may_read(name).is_some());
            let reading = Reading { consumer, producer, then, name, place, reads };
            findings.extend(reading.alteration(was_read));
        }
    }
    findings.extend(possible_consumers(stack_match));
    findings
}

/// Reads through unresolved references, of a name that a stack which they may mean no longer declares.
fn possible_consumers(stack_match: &StackMatch) -> Vec<Finding> {
    let (stacks, mut findings) = (stack_match.head.stacks.values(), Vec::new());
    let references =
        stacks.clone().flat_map(|consumer| consumer.references.iter().map(move |reference| (consumer, reference)));
    for (consumer, reference) in references.filter(|(_, reference)| reference.target == Target::Unknown) {
        let producers = stacks.clone().filter(|it| reference.could_read(it) && !it.has_unknown_outputs());
        for (producer, then) in producers.filter_map(|it| Some((it, stack_match.then(it)?))) {
            let is_removed =
                |it: &&Read| then.outputs.contains_key(&it.output) && !producer.outputs.contains_key(&it.output);
            for read in reference.reads.iter().filter(is_removed) {
                let (owned, output) = (consumer.with_owners(), &read.output);
                let finding =
                    warning!(MissingOutput, "{owned} may read {output} of {producer}, which this change removes");
                let finding = finding.stack(&consumer.id).output(&read.output).at(&read.place);
                findings.push(finding.hint(
                    "Its reference is unresolved. `tforch check --only unresolved-reference` shows how to settle it.",
                ));
            }
        }
    }
    findings
}

/// How an output's type differs between two revisions of a stack, where the code of both shows it.
pub fn type_change(then: &Stack, now: &Stack, name: &str) -> Option<TypeChange> {
    let [before, after] = [then, now].map(|stack| stack.outputs.get(name).filter(|it| it.known != Some(Value::Null)));
    before?.evident_type.change_to(&after?.evident_type)
}

struct Reading<'a> {
    consumer: &'a Stack,
    producer: &'a Stack,
    then: &'a Stack,
    name: &'a str,
    place: &'a Place,
    reads: &'a str,
}

impl Reading<'_> {
    fn alteration(&self, was_read: bool) -> Option<Finding> {
        let Self { consumer, producer, name, reads, .. } = *self;
        let before = self.then.outputs.get(name)?;
        let fact = |change: &str| format!("{} {reads} {name} of {producer}, which {change}", consumer.with_owners());
        let is_named = reads == "reads";
        let Some(after) = producer.outputs.get(name) else {
            let finding = Finding::warning(Code::MissingOutput, fact("this change removes"))
                .hint("It passes on all the outputs at once. Look at where they go, before you remove this one.");
            return (!is_named).then(|| finding.stack(&consumer.id).output(name).at(self.place));
        };
        let finding = match before.kind.zip(after.kind).filter(|(old, new)| was_read && old != new) {
            Some((old, new)) => {
                let severity = if is_named { Severity::Error } else { Severity::Warning };
                let message = fact(&format!("changes from a {old} to a {new}"));
                let mut finding = Finding::new(severity, Code::OutputTypeChanged, message).stack(&producer.id).hint(
                    "Publish the new shape under a new name. Or carry both in a window: list the output under `outputs.retyped`, and check with that runbook.",
                );
                finding.owners = consumer.owners.clone();
                finding
            }
            None if after.sensitive && !before.sensitive => Finding::warning(Code::OutputNowSensitive, fact("becomes sensitive"))
                .stack(&consumer.id)
                .hint("A state reference drops the mark, so the consumer's plans go on showing the value. Wrap the read in sensitive()."),
            None if was_read && is_named => {
                let (severity, change) = self.change(before, after)?;
                Finding::new(severity, Code::OutputChanged, fact(&change))
                    .stack(&consumer.id)
                    .hint("The consumer keeps the old value until it is applied too. `tforch plan-window` works out the order.")
            }
            None => return None,
        };
        Some(finding.output(name).at(self.place))
    }

    /// What becomes of an output that keeps its kind, and how likely that is to break a consumer.
    fn change(&self, before: &Output, after: &Output) -> Option<(Severity, String)> {
        let values = before.known.as_ref().zip(after.known.as_ref());
        let maps = values.and_then(|(old, new)| old.as_map().zip(new.as_map())).filter(|_| !before.secret);
        let lost: Vec<_> =
            maps.iter().flat_map(|(old, new)| old.keys().filter(|key| !new.contains_key(*key))).collect();
        match type_change(self.then, self.producer, self.name) {
            _ if !lost.is_empty() => Some((Severity::Warning, format!("loses {}", join(lost)))),
            Some(change) => {
                let severity = if change.involves_a_set() { Severity::Warning } else { Severity::Note };
                // The place of the change is named by keys, which are a part of the value.
                Some((severity, if after.secret { "changes its type".into() } else { format!("changes {change}") }))
            }
            None => values.filter(|(old, new)| old != new).map(|_| (Severity::Note, "gets another value".into())),
        }
    }
}
