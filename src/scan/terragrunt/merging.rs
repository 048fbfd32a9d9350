//! How the values of an included file and of the file that includes it become one.

use std::collections::BTreeMap;

use crate::hcl::{Evaluator, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    NoMerge,
    Shallow,
    Deep,
}

/// Each key of `upper` takes the place of that of `lower`.
pub fn shallow(lower: &Value, upper: &Value) -> Value {
    let parts = |value: &Value| if let Value::Merged(parts) = value { parts.to_vec() } else { vec![value.clone()] };
    match (lower, upper) {
        (Value::Null, only) | (only, Value::Null) => only.clone(),
        (Value::Map(lower), Value::Map(upper)) => {
            Value::map(lower.iter().chain(upper.iter()).map(|(name, value)| (name.clone(), value.clone())))
        }
        _ => Value::merged([parts(lower), parts(upper)].concat()),
    }
}

/// Maps are merged key by key, lists are run together, and of anything else `upper` counts.
pub fn deep(evaluator: &Evaluator, lower: &Value, upper: &Value) -> Value {
    let is_scalar = |value: &Value| value.as_text().is_some() || matches!(value, Value::Partial(_));
    match (lower, upper) {
        (Value::Null, only) | (only, Value::Null) => only.clone(),
        _ if is_scalar(lower) || is_scalar(upper) => upper.clone(),
        (Value::Map(lower), Value::Map(upper)) => {
            let mut merged = BTreeMap::clone(lower);
            for (name, value) in upper.iter() {
                merged.insert(name.clone(), deep(evaluator, lower.get(name).unwrap_or(&Value::Null), value));
            }
            Value::map(merged)
        }
        (Value::List(lower) | Value::Set(lower), Value::List(upper) | Value::Set(upper)) => {
            Value::list(lower.iter().chain(upper.iter()).cloned())
        }
        _ if lower.is_known() && upper.is_known() => upper.clone(),
        // Whatever `lower` holds may be merged into each collection of `upper`.
        (_, Value::Map(upper)) => {
            let any = evaluator.give_up(std::slice::from_ref(lower), "the included value is not known");
            shallow(lower, &Value::map(upper.iter().map(|(name, it)| (name.clone(), deep(evaluator, &any, it)))))
        }
        _ => evaluator.give_up(&[lower.clone(), upper.clone()], "the merged values are not known"),
    }
}

/// Two `terraform` blocks. Hooks and `extra_arguments` replace each other by their labels, under either strategy.
pub fn terraform_blocks(lower: &Value, upper: &Value) -> Value {
    let (Some(below), Some(above)) = (lower.as_map(), upper.as_map()) else { return shallow(lower, upper) };
    let mut merged = below.clone();
    for (name, value) in above.iter().filter(|(_, value)| **value != Value::Null) {
        let both = below.get(name).filter(|it| it.as_map().is_some()).map(|labelled| shallow(labelled, value));
        merged.insert(name.clone(), both.unwrap_or_else(|| value.clone()));
    }
    Value::map(merged)
}
