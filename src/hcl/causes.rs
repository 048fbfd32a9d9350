//! Keeping what decides a collection's shape among its origins.
//!
//! `flag ? ["a"] : ["b"]` is one of two known lists, and nothing in either tells that it changes with `flag`.

use std::collections::BTreeSet;

use super::{Evaluator, Expr, Unknown, Value};

impl Evaluator<'_> {
    /// The value of an expression, with one more unknown part for the causes since `start` that it does not hold.
    pub(super) fn with_causes(&mut self, expression: &Expr, value: Value, start: usize) -> Value {
        let is_name = matches!(expression, Expr::Name(..) | Expr::Select(..));
        let is_open = matches!(value, Value::OneOf(_) | Value::Many(_) | Value::SomeOf(_) | Value::Merged(_));
        let (mut held, mut missing) = (BTreeSet::new(), BTreeSet::new());
        if is_name || is_open {
            self.charge(&value);
            value.visit_unknowns(&mut |unknown| held.extend(unknown.origins.iter().cloned()));
            missing.extend(self.causes.drain(start..).filter(|origin| !held.contains(origin)));
            self.causes.extend(held.into_iter().chain(missing.iter().cloned()));
        }
        if missing.is_empty() || !is_open {
            return value;
        }
        let (reason, origins) = ("it depends on the output of another state".into(), missing.into_iter().collect());
        let cause = Value::Unknown(Unknown { reason, place: Some(self.place.clone()), fails: false, origins }.into());
        let parts = value.children().into_iter().cloned().chain([cause.clone()]).collect();
        match value {
            Value::OneOf(_) => Value::one_of(parts, &cause),
            Value::Merged(_) => Value::merged(parts),
            Value::SomeOf(_) => Value::some_of(parts),
            _ => Value::many(parts),
        }
    }
}
