//! Arithmetic, comparison and logic.

use super::syntax::{BinaryOperator, UnaryOperator};
use super::{Evaluator, Value};

pub fn unary(evaluator: &Evaluator, operator: UnaryOperator, operand: Value) -> Value {
    let result = match operator {
        UnaryOperator::Not => operand.as_bool().map(|value| Value::Bool(!value)),
        UnaryOperator::Neg => operand.as_number().map(|number| Value::number(-number)),
    };
    result.unwrap_or_else(|| undecided(evaluator, &[operand]))
}

pub fn binary(evaluator: &Evaluator, operator: BinaryOperator, operands: &[Value; 2]) -> Value {
    use BinaryOperator::*;
    let [left, right] = operands;
    let numbers = || left.as_number().zip(right.as_number());
    let bools = || left.as_bool().zip(right.as_bool());
    // Fractions are rounded differently at 64 bits than in an engine, so only whole numbers are computed.
    let whole = |compute: fn(f64, f64) -> f64| {
        numbers().map(|(a, b)| match compute(a, b) {
            result if result == 0.0 && result.is_sign_negative() => {
                evaluator.unknown("an engine writes a negative zero as -0")
            }
            result if [a, b, result].iter().all(|number| number.fract() == 0.0) => Value::number(result),
            _ => evaluator.unknown("a fraction cannot be computed exactly"),
        })
    };
    let result = match operator {
        // A tuple and a list with the same elements differ, and values here do not keep those apart.
        Eq | NotEq if left == right && (left.as_sequence().is_some() || left.as_map().is_some()) && left.is_known() => {
            Some(evaluator.unknown("whether two collections are equal depends on their types"))
        }
        Eq | NotEq if left.is_known() && right.is_known() => Some(Value::Bool((left == right) == (operator == Eq))),
        // Comparing with null looks at no attribute, so a tracked object does not escape.
        Eq | NotEq if operands.contains(&Value::Null) && !left.fails() && !right.fails() => {
            Some(Value::unknown_from(operands, || evaluator.unknown("the value may be null")))
        }
        Eq | NotEq => None,
        And => bools().map(|(a, b)| Value::Bool(a && b)),
        Or => bools().map(|(a, b)| Value::Bool(a || b)),
        Less => numbers().map(|(a, b)| Value::Bool(a < b)),
        LessEq => numbers().map(|(a, b)| Value::Bool(a <= b)),
        Greater => numbers().map(|(a, b)| Value::Bool(a > b)),
        GreaterEq => numbers().map(|(a, b)| Value::Bool(a >= b)),
        Plus => whole(|a, b| a + b),
        Minus => whole(|a, b| a - b),
        Mul => whole(|a, b| a * b),
        Div => whole(|a, b| a / b),
        Mod => whole(|a, b| a % b),
    };
    result.unwrap_or_else(|| match operator {
        // Whether the other side of `&&` or `||` may fail differs between engine versions.
        And | Or if !operands.iter().all(Value::is_known) => {
            evaluator.give_up(&operands.clone().map(without_failure), "one side of the condition is not known")
        }
        _ => undecided(evaluator, operands),
    })
}

fn without_failure(value: Value) -> Value {
    if value.fails() { Value::Null } else { value }
}

fn undecided(evaluator: &Evaluator, operands: &[Value]) -> Value {
    if operands.iter().all(Value::is_known) {
        return evaluator.fail("an operator is given a value of the wrong type");
    }
    evaluator.give_up(operands, "an operand is not known")
}
