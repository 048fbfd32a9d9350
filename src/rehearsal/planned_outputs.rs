//! The outputs that a step will publish, as expressions: known values exact and typed, unknown ones truly unknown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::model::{RehearsalStep, Rehearsed};
use super::unknown_parts::UNKNOWN;
use crate::finding::join;
use crate::graph::{Source, Stack};
use crate::hcl::quoted;
use crate::ids::StackId;
use crate::journal::{Planned, PlannedOutputs};
use crate::project::Secrets;
use crate::tf::{OutputChange, Plan, State, any_true};

impl Rehearsed<'_> {
    /// Whether an output is made from a state that no stack here writes, of which any value may be a secret.
    fn is_from_outside<'s>(
        &'s self,
        stack: &'s Stack,
        output: &'s str,
        seen: &mut BTreeSet<(&'s StackId, &'s str)>,
    ) -> bool {
        let is_passed_on = stack.references.iter().any(|it| it.producers().is_empty() && it.escape.is_some());
        let mut sources = stack.flows.all_sources(&format!("output.{output}")).into_iter();
        is_passed_on
            || seen.insert((&stack.id, output))
                && sources.any(|source| {
                    let Source::Output(reference, name) = source else { return false };
                    let producers = stack.references[*reference].producers();
                    producers.is_empty()
                        || producers.iter().any(|id| self.is_from_outside(&self.traced.stacks[id], name, seen))
                })
    }

    /// Planned outputs as they may leave this machine: a value is unknown if it may hold a secret, or no consumer needs it.
    pub fn planned_outputs_for_others(
        &self,
        index: usize,
        consumers: &[&StackId],
        secrets: &Secrets,
    ) -> PlannedOutputs {
        let (outcome, stack) = (&self.outcomes[index], self.stack(index));
        let mut planned_outputs = outcome.planned_outputs.clone();
        for (name, planned) in &mut planned_outputs.planned {
            let mut edges = consumers.iter().filter_map(|consumer| self.traced.edge(consumer, &stack.id));
            let is_read = edges.any(|it| it.may_read(name).is_some());
            let is_withheld = !is_read || self.is_from_outside(stack, name, &mut BTreeSet::new());
            let change = outcome.plan.as_ref().and_then(|plan| plan.outputs.get(name));
            let is_marked =
                change.is_some_and(|it| it.sensitive) || stack.outputs.get(name.as_str()).is_some_and(|it| it.secret);
            let has_secret = planned.hoped.iter().chain([&planned.code]).any(|code| secrets.mask(code) != *code);
            if is_marked || is_withheld || has_secret {
                let hoped =
                    (planned.may_differ && (planned.is_known || planned.hoped.is_some())).then(|| UNKNOWN.into());
                *planned = Planned { code: UNKNOWN.into(), is_known: false, may_differ: planned.may_differ, hoped };
            }
        }
        planned_outputs
    }
}

impl Planned {
    /// Whether an unknown part has no value today that it could come out as.
    pub fn stays_unknown(&self) -> bool {
        !self.is_known && self.hoped.as_ref().is_some_and(|code| code.contains(UNKNOWN))
    }
}

impl PlannedOutputs {
    /// Whether the old state's types are needed, since a plan gives none for a value that is partly unknown.
    pub fn needs_types(plan: &Plan) -> bool {
        plan.outputs.values().any(|it| !it.is_known() && (it.before.is_array() || it.before.is_object()))
    }

    pub fn of_plan(step: &RehearsalStep, stack: &Stack, plan: &Plan, state: Option<&State>) -> Self {
        let is_stateless = plan.prior_objects.is_empty()
            && plan.vanished.is_empty()
            && plan.outputs.values().all(|it| it.before.is_null());
        let mut planned_outputs = Self { is_stateless, ..Self::default() };
        for (name, change) in plan.rewritten_outputs() {
            if change.is_unpublished() {
                planned_outputs.gone.insert(name.clone());
            } else if change.is_known()
                || change.before.is_null()
                || change.surely_differs()
                || !step.asserts_unchanged(name)
            {
                let is_retyped =
                    step.in_runbook.is_some_and(|(_, step)| step.outputs.retyped.iter().any(|it| it.value == *name));
                let old_type =
                    state.and_then(|state| state.outputs.get(name)).map(|output| &output.kind).filter(|_| !is_retyped);
                let is_set = stack.outputs.get(name.as_str()).and_then(|output| output.is_set);
                let kind =
                    &change.kind.clone().filter(|_| change.is_known()).unwrap_or_else(|| likely_type(old_type, is_set));
                planned_outputs.planned.insert(name.clone(), planned(change, kind, is_retyped));
            }
        }
        planned_outputs
    }

    /// For a step with no plan: each output may become anything.
    pub fn of_unseen(step: &RehearsalStep, stack: &Stack, state: &State) -> Self {
        let unknown = |name: &str| {
            let hoped = (!state.outputs.contains_key(name)).then(|| UNKNOWN.into());
            (name.to_owned(), Planned { code: UNKNOWN.into(), is_known: false, may_differ: true, hoped })
        };
        let declared =
            stack.outputs.keys().filter(|name| !(step.asserts_unchanged(name) && state.outputs.contains_key(&***name)));
        let unseen = state.outputs.keys().map(String::as_str).filter(|name| {
            !stack.outputs.contains_key(*name) && stack.may_declare(name) && !step.asserts_unchanged(name)
        });
        Self {
            is_stateless: state.lineage.is_none(),
            planned: declared.map(|name| &**name).chain(unseen).map(unknown).collect(),
            gone: state.outputs.keys().filter(|name| !stack.may_declare(name)).cloned().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.planned.is_empty() && self.gone.is_empty() && !self.is_stateless
    }

    pub fn changing(&self) -> impl Iterator<Item = &String> {
        self.planned.iter().filter(|(_, planned)| planned.may_differ).map(|(name, _)| name).chain(&self.gone)
    }
}

/// The old type, corrected by what the code shows: an order must not be assumed in a set, nor denied to a list.
fn likely_type(old: Option<&Json>, is_set: Option<bool>) -> Json {
    let old = old.cloned().unwrap_or_default();
    match (is_set, old[0] == "set") {
        (Some(true), false) => serde_json::json!(["set", null]),
        (Some(false), true) => Json::Null,
        _ => old,
    }
}

fn planned(change: &OutputChange, kind: &Json, is_retyped: bool) -> Planned {
    let before = if is_retyped { &Json::Null } else { &change.before };
    let write = |hopes| Writer { hopes }.value(&change.after, &change.unknown, kind, before);
    let comes_back = !change.is_known() && !change.before.is_null() && !change.surely_differs();
    Planned {
        code: write(false),
        is_known: change.is_known(),
        may_differ: change.may_differ(),
        hoped: (!comes_back).then(|| write(true)),
    }
}

struct Writer {
    /// Whether an unknown part takes the value that it has today.
    hopes: bool,
}

impl Writer {
    /// `kind` is a type as a plan writes it. It is only a hint, and is passed over where the value does not fit it.
    fn value(&self, value: &Json, unknown: &Json, kind: &Json, before: &Json) -> String {
        if *unknown == true {
            return self.unknown(kind, before);
        }
        let (collection, inner) = (kind[0].as_str().unwrap_or_default(), &kind[1]);
        let element = |of_own: &'_ Json| {
            if matches!(collection, "list" | "set" | "map") { inner.clone() } else { of_own.clone() }
        };
        let (code, is_empty, conversion) = if let Json::Array(items) = value {
            // Today's elements say nothing of the unknown ones if the list has shifted.
            let is_in_place = |(at, item): (usize, &Json)| any_true(&unknown[at]) || *item == before[at];
            let is_unshifted = before.as_array().is_some_and(|old| old.len() == items.len())
                && items.iter().enumerate().all(is_in_place);
            let before = if is_unshifted { before } else { &Json::Null };
            let item = |(at, item): (usize, &Json)| self.value(item, &unknown[at], &element(&inner[at]), &before[at]);
            let code = format!("[{}]", join(items.iter().enumerate().map(item)));
            (code, items.is_empty(), matches!(collection, "list" | "set"))
        } else if let Json::Object(known) = value {
            let mut fields: BTreeMap<_, _> = known.iter().collect();
            // An unknown field is left out of the value, and is only among the marks.
            for name in unknown.as_object().into_iter().flat_map(|marks| marks.keys()) {
                fields.entry(name).or_insert(&Json::Null);
            }
            let field = |(name, item): (&&String, &&Json)| {
                let value = self.value(item, &unknown[name], &element(&inner[name]), &before[name]);
                format!("{} = {value}", quoted(name))
            };
            (format!("{{{}}}", join(fields.iter().map(field))), fields.is_empty(), collection == "map")
        } else {
            return match value {
                Json::String(text) => quoted(text),
                Json::Null => typed("null", kind),
                _ => value.to_string(),
            };
        };
        // An element of unknown type would leave the whole list or map unknown. A set's size and order are so anyway.
        match conversion && fits(value, kind) {
            _ if collection == "set" && conversion && code.contains(UNKNOWN) => UNKNOWN.into(),
            true if code.contains(UNKNOWN) => code,
            true if is_empty => typed(&format!("to{collection}({code})"), kind),
            true => format!("to{collection}({code})"),
            false => code,
        }
    }

    fn unknown(&self, kind: &Json, before: &Json) -> String {
        match self.hopes && !before.is_null() {
            true => self.value(before, &Json::Null, kind, &Json::Null),
            // It is given no type. The old one may be wrong, and then `try` and `==` would give a known, wrong answer.
            false => UNKNOWN.into(),
        }
    }
}

/// Whether a value, whose unknown parts are null or missing, may have this type.
fn fits(value: &Json, kind: &Json) -> bool {
    match (value, kind[0].as_str().or(kind.as_str()).unwrap_or_default()) {
        (Json::Null, _) | (_, "") => true,
        (Json::String(_), "string") | (Json::Number(_), "number") | (Json::Bool(_), "bool") => true,
        (Json::Array(items), "list" | "set") => items.iter().all(|item| fits(item, &kind[1])),
        (Json::Array(items), "tuple") => items.iter().enumerate().all(|(at, item)| fits(item, &kind[1][at])),
        (Json::Object(fields), "map") => fields.values().all(|item| fits(item, &kind[1])),
        (Json::Object(fields), "object") => fields.iter().all(|(name, item)| fits(item, &kind[1][name])),
        _ => false,
    }
}

/// A null or an empty collection has no type of its own, and takes that of a conditional's other branch.
fn typed(code: &str, kind: &Json) -> String {
    match sample(kind).as_str() {
        "null" => code.into(),
        sample => format!("(true ? {code} : {sample})"),
    }
}

/// Any value of a type.
fn sample(kind: &Json) -> String {
    match (kind[0].as_str().or(kind.as_str()).unwrap_or_default(), &kind[1]) {
        ("string", _) => "\"\"".into(),
        ("number", _) => "0".into(),
        ("bool", _) => "false".into(),
        (collection @ ("list" | "set"), element) => format!("to{collection}([{}])", sample(element)),
        ("map", element) => format!("tomap({{k = {}}})", sample(element)),
        ("tuple", Json::Array(items)) => format!("[{}]", join(items.iter().map(sample))),
        ("object", Json::Object(fields)) => {
            format!("{{{}}}", join(fields.iter().map(|(name, it)| format!("{} = {}", quoted(name), sample(it)))))
        }
        _ => "null".into(),
    }
}
