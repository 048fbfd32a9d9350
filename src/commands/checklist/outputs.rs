//! The items for outputs that are added, renamed or removed.

use std::collections::{BTreeMap, BTreeSet};

use super::history::earlier_graphs;
use super::item::{Edit, Item, Phase, Proof};
use super::rewrite::Subject;
use crate::checks::distinct_reads;
use crate::finding::{Code, Finding, Place, Result, join, nearest, warning};
use crate::graph::{Output, Stack, StackGraph};
use crate::ids::StackId;

type Names = (Option<String>, Option<String>);

pub fn describe(names: &Names) -> String {
    match names {
        (Some(old), Some(new)) => format!("rename {old} to {new}"),
        (Some(old), None) => format!("remove {old}"),
        (None, new) => format!("add {}", new.as_deref().unwrap_or_default()),
    }
}

pub fn items(subject: &Subject, changes: &[Names], findings: &mut Vec<Finding>) -> Result<Vec<Item>> {
    let (graph, first) = (&subject.project.graph, subject.producers[0]);
    let traced = changes.iter().filter(|(_, new)| new.is_none() || subject.is_thorough);
    let traced: Vec<_> = traced.filter_map(|(old, _)| old.as_deref()).collect();
    let earlier = if traced.is_empty() { Vec::new() } else { earlier_graphs(subject.project, &traced) };
    for names in changes {
        findings.extend(check_names(first, names, &earlier)?);
    }
    let mut items = Vec::new();
    for producer in &subject.producers {
        items.extend(expand(subject, producer, changes).into_iter().chain(contract(subject, producer, changes)));
    }
    let mut consumers = BTreeMap::<&StackId, BTreeSet<usize>>::new();
    let earlier_edges = earlier.iter().flat_map(|then| &then.edges).map(|edge| (true, edge));
    let edges = graph.edges.iter().map(|edge| (false, edge)).chain(earlier_edges);
    for (is_former, edge) in
        edges.filter(|(_, it)| subject.is_producer(&it.producer) && graph.stacks.contains_key(&it.consumer))
    {
        let reads = |name: &Option<String>| name.as_ref().is_some_and(|name| edge.read_of(name).is_some());
        for (index, _) in changes.iter().enumerate().filter(|(_, it)| reads(&it.0) || (reads(&it.1) && !is_former)) {
            consumers.entry(&edge.consumer).or_default().insert(index);
        }
    }
    for (id, indexes) in consumers {
        items.push(migrate(subject, &graph.stacks[id], &Vec::from_iter(indexes.into_iter().map(|at| &changes[at]))));
    }
    let mut doubts = Vec::new();
    for producer in &subject.producers {
        for doubt in
            changes.iter().flat_map(|(old, _)| old).flat_map(|old| graph.readers(&[producer], Some(old)).doubts)
        {
            doubts.extend((!doubts.contains(&doubt)).then_some(doubt));
        }
    }
    items.extend(doubts.iter().map(|doubt| Item::of_doubt(graph, first, doubt)));
    findings.extend(doubts);
    Ok(items)
}

/// After a typo in a name, a list with every box ticked would be a dangerous answer.
fn check_names(producer: &Stack, (old, new): &Names, earlier: &[StackGraph]) -> Result<Option<Finding>> {
    let Some(old) = old.as_deref().filter(|_| !producer.has_unknown_outputs()) else { return Ok(None) };
    let successor = new.as_deref().and_then(|new| Some((new, producer.outputs.get(new)?)));
    let existed =
        || earlier.iter().filter_map(|then| then.stacks.get(&producer.id)).any(|then| then.outputs.contains_key(old));
    let others = producer.outputs.keys().map(|name| &**name).filter(|name| Some(*name) != new.as_deref());
    let message = format!("{producer} declares no output {old}");
    let missing = Finding::warning(Code::MissingOutput, &message).stack(&producer.id);
    match (producer.outputs.get(old), successor, nearest(old, others)) {
        (Some(before), Some((new, after)), _) if before.formula != after.formula => {
            let finding = warning!(
                OutputChanged,
                "{new} of {producer} is not written like {old}, so a consumer that moves may get another value"
            );
            let hint = "Read each consumer's plan before it is applied.";
            Ok(Some(finding.stack(&producer.id).output(new).at(&after.place).hint(hint)))
        }
        (Some(_), ..) | (None, Some(_), None) => Ok(None),
        _ if existed() && (new.is_none() || successor.is_some()) => Ok(None),
        (None, Some(_), Some(meant)) => {
            Ok(Some(missing.hint(format!("It may be gone already. Or did you mean {meant}?"))))
        }
        (None, None, None) if new.is_none() => Ok(Some(missing.hint("It may be gone already. Check its spelling."))),
        (None, None, meant) => {
            let all = format!("Its outputs are {}.", join(producer.outputs.keys()));
            let hint = meant.map_or(all, |meant| format!("Did you mean {meant}?"));
            Err(Finding::error(Code::Usage, message).stack(&producer.id).hint(hint).into())
        }
    }
}

fn expand(subject: &Subject, producer: &Stack, changes: &[Names]) -> Option<Item> {
    let added: Vec<_> = changes.iter().filter_map(|(old, new)| Some((old.as_deref(), new.as_deref()?))).collect();
    added.first()?;
    let edit = |&(old, new): &(Option<&str>, &str)| match old.zip(old.and_then(|old| producer.outputs.get(old))) {
        Some((old, Output { place, .. })) => Edit::new(
            place,
            format!("copy the output {old} under the name {new}"),
            subject.copy_output(old, place, new),
        ),
        None => {
            let last = producer.outputs.values().map(|output| &output.place).max().or(producer.backend.place.as_ref());
            let place = last.cloned().unwrap_or_else(|| Place::new(&producer.dir.as_str().into(), 1));
            Edit::new(&place, format!("declare the output {new}"), Err("only you know its value".into()))
        }
    };
    let edits = unseen_edit(subject, producer, format!("declare {}", join(added.iter().map(|(_, new)| new))))
        .unwrap_or_else(|| added.iter().filter(|(_, new)| !producer.outputs.contains_key(*new)).map(edit).collect());
    let text = join(added.iter().map(|(old, new)| old.map_or(new.to_string(), |old| format!("{new} beside {old}"))));
    let proofs = added.iter().map(|(_, new)| Proof::Publishes(new.to_string())).collect();
    let mut item = Item::new(Phase::Expand, producer, format!("Publish {text}, and apply"), edits, proofs);
    if let Some((Some(old), new)) = added.iter().find(|(old, _)| old.is_some()) {
        let mark = format!("add deprecated = \"Use {new}.\" to {old}, and each consumer's plan will warn");
        let comment = format!("mark {old} in its description");
        item.advice.push(match subject.project.engine_name(producer) {
            Some("tofu") => format!("With OpenTofu 1.10 or later, {mark}."),
            Some(_) => format!("Terraform refuses `deprecated` on a root output, so {comment}."),
            None => format!(
                "With OpenTofu 1.10 or later, {mark}. Terraform refuses that on a root output: there, {comment}."
            ),
        });
    }
    Some(item)
}

/// The edits for a unit whose module is not here. The code cannot tell that they are made, but the state can.
fn unseen_edit(subject: &Subject, producer: &Stack, action: String) -> Option<Vec<Edit>> {
    let unit = producer.unit.as_ref().filter(|_| producer.has_unknown_outputs())?;
    let refusal = "its module is not here, so only --live can tell that this is done";
    let edit = Edit::new(&Place::new(&unit.file, 1), format!("{action} in its module"), Err(refusal.into()));
    Some(if subject.is_thorough { Vec::new() } else { vec![edit] })
}

fn migrate(subject: &Subject, consumer: &Stack, changes: &[&Names]) -> Item {
    let (graph, mut edits, mut proofs, mut tasks) = (&subject.project.graph, Vec::new(), Vec::new(), Vec::new());
    let references = || consumer.references.iter().filter(|it| it.producers().iter().any(|id| subject.is_producer(id)));
    for (old, new) in changes.iter().map(|(old, new)| (old.as_deref(), new.as_deref())) {
        let reading = references().filter(|it| !it.dormant && it.reads.iter().any(|read| Some(&*read.output) == new));
        proofs.extend(
            reading.map(|reference| Proof::HasSeen(reference.name.to_string(), new.unwrap_or_default().into())),
        );
        let Some(old) = old else {
            tasks.push(format!("read {}", new.unwrap_or_default()));
            continue;
        };
        let task = new.map_or(format!("stop reading {old}"), |new| format!("read {new} in place of {old}"));
        let edges = graph.producers_of(&consumer.id).iter().filter(|edge| subject.is_producer(&edge.producer));
        let places: BTreeSet<_> =
            edges.flat_map(distinct_reads).filter(|read| *read.output == *old).map(|read| &read.place).collect();
        let kind = |name: &str| subject.producers[0].outputs.get(name)?.kind;
        let names: Vec<_> = [old].into_iter().chain(new).collect();
        for place in &places {
            let splices = match (new, kind(old).zip(new.and_then(kind))) {
                (None, _) => Err("only its owners know what takes the value's place".into()),
                (Some(new), Some((was, is))) if was != is => Err(format!("{old} is a {was}, and {new} is a {is}")),
                (Some(new), _) => subject.rename_read(old, place, new),
            };
            let is_partial = splices.as_ref().is_ok_and(|splices| subject.names_again(old, place, splices));
            edits.push(subject.code.line_edit(place, task.clone(), splices, &names));
            let rest = || Err(format!("the line names {old} once more, which may be a read that comes another way"));
            edits.extend(is_partial.then(|| Edit::new(place, task.clone(), rest())));
        }
        let blocks: BTreeMap<_, _> = references().filter(|_| !places.is_empty()).map(|it| (&it.place, it)).collect();
        for (place, splices) in
            blocks.into_iter().filter_map(|(place, it)| Some((place, subject.rename_default(old, it, new?)?)))
        {
            let is_dependency = references().any(|it| it.place == *place && it.dependency.is_some());
            let action = format!(
                "carry the entry for {old} in `{}` over",
                if is_dependency { "mock_outputs" } else { "defaults" }
            );
            edits.push(subject.code.line_edit(place, action, splices, &names));
        }
        tasks.push(task);
    }
    proofs.push(Proof::PlanIsEmpty);
    edits.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let tasks = join(tasks);
    Item::new(
        Phase::Migrate,
        consumer,
        format!("{}{}, and apply", tasks[..1].to_uppercase(), &tasks[1..]),
        edits,
        proofs,
    )
}

fn contract(subject: &Subject, producer: &Stack, changes: &[Names]) -> Option<Item> {
    let removed: Vec<_> = changes.iter().filter_map(|(old, _)| old.as_deref()).collect();
    removed.first()?;
    let edit = |old: &&str| {
        let place = &producer.outputs.get(*old)?.place;
        Some(Edit::new(place, format!("delete the output {old}"), subject.delete_output(old, place)))
    };
    let edits = unseen_edit(subject, producer, format!("delete {}", join(&removed)))
        .unwrap_or_else(|| removed.iter().filter_map(edit).collect());
    let proofs = removed.iter().map(|old| Proof::Lacks(old.to_string())).collect();
    Some(Item::new(Phase::Contract, producer, format!("Remove {}, and apply", join(&removed)), edits, proofs))
}
