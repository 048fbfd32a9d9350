//! Functions that hand one of their arguments, or a part of one, back.

use crate::hcl::{Evaluator, Guard, Value};

pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("try", _) => first_that(evaluator, arguments, |value| if value.fails() { Some(false) } else { sound(value) }),
        ("can", [value]) => match (value.fails(), sound(value)) {
            (true, _) => Value::Bool(false),
            (_, Some(_)) => Value::Bool(true),
            _ => Value::unknown_from(arguments, || evaluator.unknown("the expression may fail")),
        },
        ("coalesce", _) => {
            let value = first_that(evaluator, arguments, |value| match value {
                Value::Null => Some(false),
                Value::Text(text) => Some(!text.is_empty()),
                Value::Unknown(_) | Value::OneOf(_) => None,
                _ => Some(true),
            });
            let any_text = arguments.iter().any(|value| matches!(value, Value::Text(_) | Value::Partial(_)));
            value.as_text().filter(|_| any_text).map_or(value, Value::Text)
        }
        ("coalescelist", _) => {
            first_that(evaluator, arguments, |value| value.as_sequence().map(|items| !items.is_empty()))
        }
        ("lookup", [map, key]) => evaluator.select(map, key, Guard::Plain),
        ("lookup", [Value::Map(entries), key, default]) if key.is_known() => {
            entries.get(&key.as_text()?).unwrap_or(default).clone()
        }
        ("lookup", [map, key, default]) if !map.is_known() || !key.is_known() => {
            Value::one_of(vec![evaluator.select(map, key, Guard::Fallback), default.clone()], key)
        }
        ("element", [Value::List(items), index]) if index.is_known() && !items.is_empty() => {
            items[usize::try_from(index.as_integer()?).ok()? % items.len()].clone()
        }
        ("element", [list, index]) if !list.is_known() || !index.is_known() => any_element(evaluator, list, index),
        ("one", [Value::List(items) | Value::Set(items)]) => match &items[..] {
            [] => Value::Null,
            [only] => only.clone(),
            _ => return None,
        },
        ("one", [list]) if !list.is_known() => any_element(evaluator, list, &Value::Null),
        ("sensitive" | "nonsensitive" | "ephemeralasnull", [value]) => value.clone(),
        _ => return None,
    })
}

/// A value that cannot turn out to be an error once more is known.
fn sound(value: &Value) -> Option<bool> {
    value.is_known().then_some(true)
}

/// The first argument that passes, or else all that may be the first. `None` from the test means "it depends".
fn first_that(evaluator: &Evaluator, arguments: &[Value], passes: impl Fn(&Value) -> Option<bool>) -> Value {
    let mut options = Vec::new();
    for value in arguments {
        let verdict = passes(value);
        options.extend((verdict != Some(false)).then(|| value.clone()));
        if verdict == Some(true) {
            break;
        }
    }
    if options.is_empty() {
        return evaluator.fail("no argument qualifies");
    }
    Value::one_of(options, &Value::Null)
}

fn any_element(evaluator: &Evaluator, list: &Value, index: &Value) -> Value {
    let elements = evaluator.elements(list).0.into_iter().map(|(_, element)| element);
    let doubt = Value::unknown_from(std::slice::from_ref(index), || evaluator.unknown("the list is not known"));
    Value::one_of(elements.chain([doubt]).collect(), index)
}
