//! Working out the kind and the type of an output from its value and from the form of its expression.

use std::cell::Cell;

use super::module::{Module, declared_type};
use crate::graph::{EvidentType, Kind, TypeName};
use crate::hcl::{Block, Expr, Name, Step, Type, Value};

/// Locals may refer to each other in a circle.
const MOST_HOPS: usize = 16;
/// Locals may refer to each other in a circle, or double in size at each turn.
const MOST_EXPRESSIONS: usize = 200;
/// Stands for every element of a list, a set or a map.
const ANY_ELEMENT: &str = "*";

impl Kind {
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
                "base64encode" | "cidrhost" | "cidrsubnet" | "format" | "join" | "jsonencode" | "length" | "lower"
                | "replace" | "templatefile" | "tobool" | "tonumber" | "tostring" | "trimspace" | "upper"
                | "yamlencode" => Some(Self::Scalar),
                "cidrsubnets" | "compact" | "concat" | "distinct" | "flatten" | "formatlist" | "keys" | "setunion"
                | "slice" | "sort" | "split" | "tolist" | "toset" | "values" => Some(Self::Sequence),
                "merge" | "tomap" | "zipmap" => Some(Self::Mapping),
                _ => None,
            },
            Expr::Name(_, steps, _) | Expr::Select(_, steps, _) if matches!(steps.last(), Some(Step::Splat(_))) => {
                Some(Self::Sequence)
            }
            Expr::Name(root, steps, _) => match (&**root, &steps[..]) {
                ("local", [Step::Attribute(name)]) => inner(&module.locals.get(name)?.value),
                ("var", [Step::Attribute(name)]) => Self::of_type(&declared_type(module.variable(name)?)?),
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

impl EvidentType {
    pub(super) fn of(module: &Module, output: &Block, value: &Value) -> Self {
        let inference = Inference { module, budget: Cell::new(MOST_EXPRESSIONS) };
        let written = Self::declared(output).or_else(|| Some(inference.read(&output.body.attribute("value")?.value)));
        written.filter(|written| written.name.is_some()).unwrap_or_else(|| Self::of_value(value))
    }

    fn named(name: TypeName) -> Self {
        Self { name: Some(name), parts: Vec::new() }
    }

    fn with_parts(name: TypeName, parts: impl Iterator<Item = (Name, Self)>) -> Self {
        Self { name: Some(name), parts: parts.filter(|(_, part)| part.name.is_some()).collect() }
    }

    fn tuple(parts: impl Iterator<Item = Self>) -> Self {
        Self::with_parts(TypeName::Tuple, parts.enumerate().map(|(at, part)| (at.to_string().into(), part)))
    }

    fn declared(block: &Block) -> Option<Self> {
        Some(Self::of_constraint(&declared_type(block)?))
    }

    fn of_constraint(constraint: &Type) -> Self {
        let of_each =
            |name, element| Self::with_parts(name, [(ANY_ELEMENT.into(), Self::of_constraint(element))].into_iter());
        match constraint {
            Type::Any => Self::default(),
            Type::String => Self::named(TypeName::String),
            Type::Number => Self::named(TypeName::Number),
            Type::Bool => Self::named(TypeName::Bool),
            Type::List(element) => of_each(TypeName::List, element),
            Type::Set(element) => of_each(TypeName::Set, element),
            Type::Map(element) => of_each(TypeName::Map, element),
            Type::Tuple(parts) => Self::tuple(parts.iter().map(Self::of_constraint)),
            Type::Object(fields) => Self::with_parts(
                TypeName::Object,
                fields.iter().map(|(key, field)| (key.clone(), Self::of_constraint(&field.kind))),
            ),
        }
    }

    /// The evaluator does not tell a list from a tuple, or a map from an object.
    fn of_value(value: &Value) -> Self {
        match value {
            Value::Text(_) | Value::Partial(_) => Self::named(TypeName::String),
            Value::Number(_) => Self::named(TypeName::Number),
            Value::Bool(_) => Self::named(TypeName::Bool),
            Value::List(_) => Self::named(TypeName::ListOrTuple),
            Value::Set(_) | Value::SomeOf(_) => Self::named(TypeName::Set),
            _ => Self::default(),
        }
    }

    fn of_function(name: &str) -> Self {
        Self::named(match name {
            "toset" | "setunion" | "setintersection" | "setsubtract" | "fileset" => TypeName::Set,
            "tolist" | "sort" | "split" | "compact" | "distinct" | "formatlist" | "cidrsubnets" | "range" => {
                TypeName::List
            }
            "keys" | "values" | "flatten" | "concat" | "slice" | "reverse" => TypeName::ListOrTuple,
            "tomap" => TypeName::Map,
            "tostring" | "format" | "join" | "jsonencode" | "yamlencode" | "lower" | "upper" => TypeName::String,
            "tonumber" | "length" | "parseint" => TypeName::Number,
            "tobool" => TypeName::Bool,
            _ => return Self::default(),
        })
    }
}

struct Inference<'m> {
    module: &'m Module,
    budget: Cell<usize>,
}

impl Inference<'_> {
    fn read(&self, expression: &Expr) -> EvidentType {
        let Some(left) = self.budget.get().checked_sub(1) else { return EvidentType::default() };
        self.budget.set(left);
        match expression {
            Expr::Literal(value) => EvidentType::of_value(value),
            // A template that is one interpolation has the type of what is in it.
            Expr::Template(parts) if parts.len() > 1 => EvidentType::named(TypeName::String),
            Expr::Tuple(items) => EvidentType::tuple(items.iter().map(|item| self.read(item))),
            Expr::Object(fields) => EvidentType::with_parts(
                TypeName::Object,
                fields.iter().filter_map(|(key, value)| match key {
                    Expr::Literal(key) => Some((key.as_text()?, self.read(value))),
                    _ => None,
                }),
            ),
            Expr::For(each) => EvidentType::named(if each.key.is_some() { TypeName::Object } else { TypeName::Tuple }),
            // The engine converts both branches to one type, which may be neither's.
            Expr::Conditional(parts) => match (self.read(&parts[1]).name, self.read(&parts[2]).name) {
                (Some(name), Some(other)) if name == other && !matches!(name, TypeName::Tuple | TypeName::Object) => {
                    EvidentType::named(name)
                }
                _ => EvidentType::default(),
            },
            Expr::Call(call) => match (&*call.name, &call.arguments[..]) {
                ("sensitive" | "nonsensitive", [inner]) => self.read(inner),
                ("try", [inner, Expr::Literal(Value::Null)]) => self.read(inner),
                (name, _) => EvidentType::of_function(name),
            },
            Expr::Name(_, steps, _) | Expr::Select(_, steps, _) if matches!(steps.last(), Some(Step::Splat(_))) => {
                EvidentType::named(TypeName::ListOrTuple)
            }
            Expr::Name(root, steps, _) => self.read_name(root, steps).unwrap_or_default(),
            _ => EvidentType::default(),
        }
    }

    fn read_name(&self, root: &str, steps: &[Step]) -> Option<EvidentType> {
        let [Step::Attribute(name), rest @ ..] = steps else { return None };
        let whole = match root {
            "local" => self.read(&self.module.locals.get(name)?.value),
            "var" => EvidentType::declared(self.module.variable(name)?)?,
            _ => return None,
        };
        rest.iter().try_fold(whole, |outer, step| {
            let Step::Attribute(name) = step else { return None };
            outer.parts.into_iter().find(|(key, _)| key == name || &**key == ANY_ELEMENT).map(|(_, part)| part)
        })
    }
}
