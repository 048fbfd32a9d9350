//! The type of an output, as far as the code shows it. Two values that print alike may differ in nothing else.

use std::cell::Cell;
use std::fmt;

use super::module::{Module, position};
use crate::hcl::{Block, Expr, Name, Step, Type, Value};

/// Locals may refer to each other in a circle, or double in size at each turn.
const MOST_EXPRESSIONS: usize = 200;
/// Stands for every element of a list, a set or a map.
const ANY_ELEMENT: &str = "*";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EvidentType {
    name: Option<TypeName>,
    /// By key, or by position.
    parts: Vec<(Name, EvidentType)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum TypeName {
    String,
    Number,
    Bool,
    List,
    Tuple,
    ListOrTuple,
    Set,
    Map,
    Object,
}

/// The first place in an output where the type is evidently another.
pub struct TypeChange {
    path: Vec<Name>,
    old: TypeName,
    new: TypeName,
}

impl EvidentType {
    pub(super) fn of(module: &Module, output: &Block, value: &Value) -> Self {
        let reader = Reader { module, budget: Cell::new(MOST_EXPRESSIONS) };
        let written = Self::declared(output).or_else(|| Some(reader.read(&output.body.attribute("value")?.value)));
        written.filter(|written| written.name.is_some()).unwrap_or_else(|| Self::of_value(value))
    }

    pub fn change_to(&self, new: &Self) -> Option<TypeChange> {
        use TypeName::{List, ListOrTuple, Tuple};
        match self.name.zip(new.name)? {
            (ListOrTuple, List | Tuple) | (List | Tuple, ListOrTuple) => None,
            (old, new) if old != new => Some(TypeChange { path: Vec::new(), old, new }),
            _ => self.parts.iter().find_map(|(key, old)| {
                let mut change = old.change_to(&new.parts.iter().find(|(other, _)| other == key)?.1)?;
                change.path.insert(0, key.clone());
                Some(change)
            }),
        }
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
        Some(Self::of_constraint(&Type::parse(&block.body.attribute("type")?.value)?))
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

struct Reader<'m> {
    module: &'m Module,
    budget: Cell<usize>,
}

impl Reader<'_> {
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
            "var" => EvidentType::declared(&self.module.variables[position(&self.module.variables, &[name])?])?,
            _ => return None,
        };
        rest.iter().try_fold(whole, |outer, step| {
            let Step::Attribute(name) = step else { return None };
            outer.parts.into_iter().find(|(key, _)| key == name || &**key == ANY_ELEMENT).map(|(_, part)| part)
        })
    }
}

impl TypeChange {
    /// A set has no positions, and its keys are its members. A reader converts the other types as it needs them.
    pub fn involves_a_set(&self) -> bool {
        [self.old, self.new].contains(&TypeName::Set)
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "a bool",
            Self::List | Self::ListOrTuple => "a list",
            Self::Tuple => "a tuple",
            Self::Set => "a set",
            Self::Map => "a map",
            Self::Object => "an object",
        })
    }
}

impl fmt::Display for TypeChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.old, self.new)?;
        if self.path.is_empty() { Ok(()) } else { write!(f, " at {}", self.path.join(".")) }
    }
}
