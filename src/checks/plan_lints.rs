//! Plans that are valid, and probably not what their author meant.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::attribution::is_empty;
use crate::finding::{Finding, count, warning};
use crate::ids::StackId;
use crate::project::Secrets;
use crate::tf::{Action, Change, Plan};

pub fn plan_lints(stack: &StackId, plan: &Plan, secrets: &Secrets) -> Vec<Finding> {
    let rename = |(old, new): (&Change, &Change)| {
        let [from, to] = [old, new].map(|change| secrets.mask_address(&change.address));
        warning!(
            MissingMoved,
            "{stack} would destroy {from} and create {to} with the same settings, which looks like a rename"
        )
        .address(&from)
        .hint(format!("To keep the object, add this block:\nmoved {{\n  from = {from}\n  to   = {to}\n}}"))
    };
    let shift = |(block, shifted): (&str, usize)| {
        warning!(
            IndexShift,
            "in {stack}, {} of {block} would take the values of a neighbour, because a list has shifted under `count`",
            count(shifted, "instance")
        )
        .address(block)
        .hint("Use `for_each`, whose keys do not shift, with a `moved` block from each index to its key.")
    };
    let shifts: Vec<_> =
        index_shifts(plan).into_iter().map(|(block, shifted)| shift((&secrets.mask_address(block), shifted))).collect();
    renames(plan).into_iter().map(rename).chain(shifts).map(|finding| finding.stack(stack)).collect()
}

/// Each destroy that fits exactly one create, which fits no other destroy.
pub fn renames(plan: &Plan) -> Vec<(&Change, &Change)> {
    let of = |action: Action| {
        plan.changes.iter().filter(move |change| change.action == action && change.key == change.address)
    };
    let mut by_type = BTreeMap::<String, Vec<&Change>>::new();
    of(Action::Create)
        .filter(|it| !plan.vanished.contains(&it.address))
        .for_each(|new| by_type.entry(new.resource_type()).or_default().push(new));
    let mut pairs = Vec::new();
    for old in of(Action::Destroy) {
        let fitting: Vec<_> =
            by_type.get(&old.resource_type()).into_iter().flatten().filter(|new| is_like(old, new)).collect();
        let rivals = of(Action::Destroy).filter(|other| other.resource_type() == old.resource_type());
        if let [new] = fitting[..]
            && rivals.filter(|other| is_like(other, new)).count() == 1
        {
            pairs.push((old, *new));
        }
    }
    pairs
}

/// Whether the new object has settings, and the old one has each of them.
fn is_like(old: &Change, new: &Change) -> bool {
    let is_blank = |value: &Json| is_empty(value) || *value == false;
    let known: Vec<_> =
        new.after.as_object().into_iter().flatten().filter(|(name, _)| !new.has_unknown_in(name)).collect();
    let has_it =
        |name: &str, value: &Json| old.before[name] == *value || (is_blank(value) && is_blank(&old.before[name]));
    known.iter().any(|(_, value)| !is_blank(value)) && known.iter().all(|(name, value)| has_it(name, value))
}

/// For each counted block, how many of its instances become what another of them was.
fn index_shifts(plan: &Plan) -> BTreeMap<&str, usize> {
    let mut shifts = BTreeMap::new();
    for change in plan.changes.iter().filter(|change| matches!(change.action, Action::Update | Action::Replace)) {
        // The innermost index counts, which may be a module's.
        let counted = |(at, _): (usize, &str)| {
            let (index, rest) = change.address[at + 1..].split_once(']')?;
            index.parse::<usize>().ok().map(|_| (&change.address[..at], rest))
        };
        let Some((block, rest)) = change.address.rmatch_indices('[').find_map(counted) else { continue };
        let differences = change.differences();
        let mut arguments: Vec<_> =
            differences.iter().map(|it| it.argument()).filter(|it| !change.has_unknown_in(it)).collect();
        arguments.retain(|argument| !change.after[argument].is_null() && !change.after[argument].is_boolean());
        let prefix = format!("{block}[");
        let mut siblings =
            plan.prior_objects.range(prefix.clone()..).take_while(|(address, _)| address.starts_with(&prefix));
        // A sibling that keeps those values is only being matched, and has not passed them on.
        let passes_on = |(address, values): (&String, &Json)| {
            address.ends_with(rest)
                && arguments.iter().all(|it| values[it] == change.after[it])
                && plan.changes.iter().any(|other| other.address == *address)
        };
        if !arguments.is_empty() && siblings.any(passes_on) {
            *shifts.entry(block).or_default() += 1;
        }
    }
    shifts
}
