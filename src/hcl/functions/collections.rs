//! Functions on lists, sets and maps. They keep the elements, so that tracked objects stay followed.

use std::cmp::Ordering;

use crate::hcl::{Evaluator, Value};

const LONGEST_RANGE: i64 = 1024;

pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    exact(evaluator, name, arguments).or_else(|| inexact(evaluator, name, arguments))
}

/// The cases in which the shape of the result is known.
fn exact(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    let index = |value: &Value| usize::try_from(value.as_integer()?).ok();
    let chained = || Some(arguments.iter().map(Value::as_sequence).collect::<Option<Vec<_>>>()?.concat());
    Some(match (name, arguments) {
        ("length", [Value::List(items) | Value::Set(items)]) => Value::Number(items.len() as f64),
        ("length", [Value::Map(entries)]) => Value::Number(entries.len() as f64),
        ("keys", [Value::Map(entries)]) => Value::list(entries.keys().cloned().map(Value::Text)),
        ("values", [Value::Map(entries)]) => Value::list(entries.values().cloned()),
        ("merge", _) => {
            let maps = arguments.iter().filter(|map| !matches!(map, Value::Null)).map(Value::as_map);
            Value::map(maps.collect::<Option<Vec<_>>>()?.into_iter().flat_map(|map| map.clone()))
        }
        ("concat", [_, ..]) => Value::list(chained()?),
        ("flatten", [Value::List(items) | Value::Set(items)]) => {
            let mut flat = Vec::new();
            if flatten(items, &mut flat) { Value::list(flat) } else { Value::many(flat) }
        }
        ("tolist", [list]) => Value::list(unify(list.as_sequence()?.to_vec())),
        ("toset", [list]) => set_of(unify(list.as_sequence()?.to_vec())),
        ("tomap", [Value::Map(entries)]) => {
            Value::map(entries.keys().cloned().zip(unify(entries.values().cloned().collect())))
        }
        ("setunion", [_, ..]) => set_of(unify(chained()?)),
        ("setsubtract" | "setintersection", [left, right]) if left.is_known() && right.is_known() => {
            let (left, right) = (left.as_sequence()?, right.as_sequence()?);
            left.iter().chain(right).all(|item| matches!(item, Value::Text(_))).then_some(())?;
            set_of(left.iter().filter(|item| right.contains(item) == (name == "setintersection")).cloned().collect())
        }
        ("setproduct", [Value::List(left), Value::List(right)]) if left.len() * right.len() <= 10_000 => {
            let (left, right) = (unify(left.to_vec()), unify(right.to_vec()));
            Value::list(left.iter().flat_map(|a| right.iter().map(|b| Value::list([a.clone(), b.clone()]))))
        }
        ("distinct", [list]) if list.is_known() && list.weight() <= 2_000 => {
            let items = unify(list.as_sequence()?.to_vec());
            let firsts = (0..items.len()).filter(|&at| !items[..at].contains(&items[at]));
            Value::list(firsts.map(|at| items[at].clone()))
        }
        ("compact", [list]) if list.is_known() => {
            let present = list.as_sequence()?.iter().filter(|item| !matches!(item, Value::Null));
            let texts: Vec<_> = present.map(Value::as_text).collect::<Option<_>>()?;
            Value::list(texts.into_iter().filter(|text| !text.is_empty()).map(Value::Text))
        }
        ("sort", [list]) => {
            let mut texts: Vec<_> = list.as_sequence()?.iter().map(Value::as_text).collect::<Option<_>>()?;
            texts.sort();
            Value::list(texts.into_iter().map(Value::Text))
        }
        ("reverse", [list]) => Value::list(list.as_sequence()?.iter().rev().cloned()),
        ("slice", [Value::List(items), from, to]) => Value::list(items.get(index(from)?..index(to)?)?.to_vec()),
        ("contains", [list, item]) if list.is_known() && item.is_known() => {
            Value::Bool(list.as_sequence()?.contains(item))
        }
        ("index", [list @ Value::List(items), item]) if list.is_known() && item.is_known() => {
            Value::Number(items.iter().position(|other| other == item)? as f64)
        }
        ("zipmap", [Value::List(keys), Value::List(values)]) if keys.len() == values.len() => {
            evaluator.object(keys.iter().cloned().zip(values.iter().cloned()).collect())
        }
        ("range", [to]) => range(0, to.as_integer()?)?,
        ("range", [from, to]) => range(from.as_integer()?, to.as_integer()?)?,
        ("alltrue" | "anytrue", [list]) => {
            let bools: Vec<_> = list.as_sequence()?.iter().map(Value::as_bool).collect::<Option<_>>()?;
            Value::Bool(if name == "alltrue" { !bools.contains(&false) } else { bools.contains(&true) })
        }
        ("min" | "max", _) => {
            let numbers: Vec<_> = arguments.iter().map(Value::as_number).collect::<Option<_>>()?;
            Value::number(numbers.into_iter().reduce(if name == "min" { f64::min } else { f64::max })?)
        }
        _ => return None,
    })
}

/// The cases in which only the possible elements of the result are known.
fn inexact(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    if arguments.iter().all(Value::is_known) {
        return None;
    }
    let elements = |collections: &[Value]| {
        collections.iter().flat_map(|collection| evaluator.elements(collection).0).map(|(_, item)| item).collect()
    };
    Some(match (name, arguments) {
        ("merge", _) => Value::merged(arguments.to_vec()),
        ("tomap", [map]) => map.clone(),
        ("keys", [map]) if !matches!(map, Value::Tracked(_)) => {
            Value::many(evaluator.elements(map).0.into_iter().map(|(key, _)| key).collect())
        }
        ("length", [collection]) if !matches!(collection, Value::Tracked(_)) => {
            Value::unknown_from(arguments, || evaluator.unknown("the length is not known"))
        }
        ("flatten", [list]) => {
            let mut flat = Vec::new();
            flatten(std::slice::from_ref(list), &mut flat);
            Value::many(flat)
        }
        ("toset", [_]) => Value::some_of(elements(arguments)),
        ("concat" | "setunion", _) => Value::many(elements(arguments)),
        ("values" | "tolist" | "distinct" | "compact" | "reverse" | "slice" | "sort", [list, ..]) => {
            Value::many(elements(std::slice::from_ref(list)))
        }
        ("zipmap", [_, values]) => Value::many(elements(std::slice::from_ref(values))),
        _ => return None,
    })
}

/// Returns whether the result is exact: an unknown element may itself be a list of any length.
fn flatten(items: &[Value], flat: &mut Vec<Value>) -> bool {
    let mut exact = true;
    for item in items {
        match item {
            Value::List(inner) | Value::Set(inner) => exact &= flatten(inner, flat),
            Value::Many(inner) | Value::SomeOf(inner) | Value::OneOf(inner) => {
                flatten(inner, flat);
                exact = false;
            }
            _ => {
                exact &= !matches!(item, Value::Unknown(_));
                flat.push(item.clone());
            }
        }
    }
    exact
}

/// Where strings are mixed with numbers or bools, an engine makes strings of them all.
fn unify(items: Vec<Value>) -> Vec<Value> {
    if !items.iter().any(|item| matches!(item, Value::Text(_) | Value::Partial(_))) {
        return items;
    }
    items.into_iter().map(|item| item.as_text().map_or(item, Value::Text)).collect()
}

/// A set. Its order and size are known only if its elements are known scalars.
pub fn set_of(mut items: Vec<Value>) -> Value {
    if items.len() > 1 && items.iter().any(|item| item.as_text().is_none()) {
        return Value::some_of(items);
    }
    items.sort_by(|a, b| match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.total_cmp(b),
        (Value::Number(_), _) => Ordering::Less,
        (_, Value::Number(_)) => Ordering::Greater,
        _ => a.as_text().cmp(&b.as_text()),
    });
    items.dedup();
    Value::sorted_set(items)
}

fn range(from: i64, to: i64) -> Option<Value> {
    let step = if to < from { -1 } else { 1 };
    let length = (to - from).abs();
    (length <= LONGEST_RANGE).then(|| Value::list((0..length).map(|at| Value::Number((from + at * step) as f64))))
}
