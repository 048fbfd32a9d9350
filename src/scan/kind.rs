//! Whether an output is a scalar, a sequence or a mapping, where the code shows it.

use std::fmt;

use serde_json::Value as Json;

use super::module::{Module, position};
use crate::hcl::{Expr, Step, Type, Value};

const SCALAR_FUNCTIONS: [&str; 16] = [
    "base64encode",
    "cidrhost",
    "cidrsubnet",
    "format",
    "join",
    "jsonencode",
    "length",
    "lower",
    "replace",
    "templatefile",
    "tobool",
    "tonumber",
    "tostring",
    "trimspace",
    "upper",
    "yamlencode",
];
const SEQUENCE_FUNCTIONS: [&str; 14] = [
    "cidrsubnets",
    "compact",
    "concat",
    "distinct",
    "flatten",
    "formatlist",
    "keys",
    "setunion",
    "slice",
    "sort",
    "split",
    "tolist",
    "toset",
    "values",
];
const MAPPING_FUNCTIONS: [&str; 3] = ["merge", "tomap", "zipmap"];
/// Locals may refer to each other in a circle.
const MOST_HOPS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Scalar,
    Sequence,
    Mapping,
}

impl Kind {
    pub fn of_json(value: &Json) -> Option<Self> {
        match value {
            Json::Null => None,
            Json::Array(_) => Some(Self::Sequence),
            Json::Object(_) => Some(Self::Mapping),
            _ => Some(Self::Scalar),
        }
    }

    pub(super) fn of_value(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(_) | Value::Number(_) | Value::Text(_) | Value::Partial(_) => Some(Self::Scalar),
            Value::List(_) | Value::Set(_) | Value::SomeOf(_) => Some(Self::Sequence),
            Value::Map(_) | Value::Merged(_) | Value::Tracked(_) => Some(Self::Mapping),
            _ => None,
        }
    }

    /// From the form of the expression, for a value that only the engine can know.
    pub(super) fn of_expression(module: &Module, expression: &Expr, hops: usize) -> Option<Self> {
        let inner = |expression| Self::of_expression(module, expression, hops + 1);
        match expression {
            _ if hops > MOST_HOPS => None,
            Expr::Literal(value) => Self::of_value(value),
            Expr::Template(_) | Expr::Join(_) | Expr::Unary(..) | Expr::Binary(..) => Some(Self::Scalar),
            Expr::Tuple(_) => Some(Self::Sequence),
            Expr::Object(_) => Some(Self::Mapping),
            Expr::For(each) => Some(if each.key.is_some() { Self::Mapping } else { Self::Sequence }),
            Expr::Conditional(parts) => inner(&parts[1]).or_else(|| inner(&parts[2])),
            Expr::Call(call) => match &*call.name {
                "sensitive" | "nonsensitive" | "try" | "coalesce" => inner(call.arguments.first()?),
                name if SCALAR_FUNCTIONS.contains(&name) => Some(Self::Scalar),
                name if SEQUENCE_FUNCTIONS.contains(&name) => Some(Self::Sequence),
                name => MAPPING_FUNCTIONS.contains(&name).then_some(Self::Mapping),
            },
            Expr::Name(_, steps, _) | Expr::Select(_, steps, _) if matches!(steps.last(), Some(Step::Splat(_))) => {
                Some(Self::Sequence)
            }
            Expr::Name(root, steps, _) => match (&**root, &steps[..]) {
                ("local", [Step::Attribute(name)]) => inner(&module.locals.get(name)?.value),
                ("var", [Step::Attribute(name)]) => {
                    let variable = &module.variables[position(&module.variables, &[name])?];
                    Self::of_type(&Type::parse(&variable.body.attribute("type")?.value)?)
                }
                ("local" | "var" | "module" | "data", _) => None,
                // Whatever the provider, these attributes of a resource are strings.
                (_, [_, Step::Attribute(name)] | [_, Step::Index(_), Step::Attribute(name)]) => {
                    matches!(&**name, "id" | "arn" | "name" | "self_link").then_some(Self::Scalar)
                }
                _ => None,
            },
            Expr::Select(..) => None,
        }
    }

    fn of_type(constraint: &Type) -> Option<Self> {
        match constraint {
            Type::Any => None,
            Type::String | Type::Number | Type::Bool => Some(Self::Scalar),
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some(Self::Sequence),
            Type::Map(_) | Type::Object(_) => Some(Self::Mapping),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Scalar => "scalar",
            Self::Sequence => "sequence",
            Self::Mapping => "mapping",
        })
    }
}
