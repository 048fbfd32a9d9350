//! Evaluating an expression that names nothing.

use super::eval::{Budget, Evaluator, Guard, Host};
use super::parse::parse_expression;
use super::{Name, Value};
use crate::finding::Place;

#[derive(Default)]
struct Nothing(Budget);

impl Host for Nothing {
    fn lookup(&self, path: &[&str], _: &Place, _: Guard) -> (Value, usize) {
        (Value::unknown("it has no value here", None), path.len())
    }

    fn read(&self, _: usize, _: &Name, _: &Place, _: Guard) -> Value {
        Value::unknown("it has no value here", None)
    }

    fn escape(&self, _: usize, _: &Place) {}

    fn mention_path(&self, _: &Value, _: bool) {}

    fn read_file(&self, _: &str) -> Option<String> {
        None
    }

    fn budget(&self) -> &Budget {
        &self.0
    }
}

pub fn evaluate_constant(code: &str) -> Value {
    let Ok(expression) = parse_expression(code) else { return Value::unknown("it cannot be parsed", None) };
    Evaluator::new(&Nothing::default(), Place::new(&"".into(), 1), Guard::Plain).evaluate(&expression)
}
