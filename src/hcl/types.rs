//! Type constraints, such as `map(object({ id = optional(string, "x") }))`, and conversion to them.

use std::collections::BTreeMap;

use super::{Expr, Name, Value, functions};

#[derive(Clone, Debug)]
pub enum Type {
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<Name, Field>),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub kind: Type,
    /// The default of an optional field.
    pub default: Option<Expr>,
}

impl Type {
    pub fn parse(expression: &Expr) -> Option<Self> {
        let call = match expression {
            Expr::Name(name, steps, _) if steps.is_empty() => {
                return Some(match &**name {
                    "any" => Self::Any,
                    "string" => Self::String,
                    "number" => Self::Number,
                    "bool" => Self::Bool,
                    "list" => Self::List(Box::new(Self::Any)),
                    "map" => Self::Map(Box::new(Self::Any)),
                    _ => return None,
                });
            }
            Expr::Call(call) => call,
            _ => return None,
        };
        Some(match (&*call.name, &call.arguments[..]) {
            ("list", [element]) => Self::List(Box::new(Self::parse(element)?)),
            ("set", [element]) => Self::Set(Box::new(Self::parse(element)?)),
            ("map", [element]) => Self::Map(Box::new(Self::parse(element)?)),
            ("tuple", [Expr::Tuple(items)]) => Self::Tuple(items.iter().map(Self::parse).collect::<Option<_>>()?),
            ("object", [Expr::Object(fields)]) => Self::Object(fields.iter().map(field).collect::<Option<_>>()?),
            _ => return None,
        })
    }

    /// Converts as an engine converts a variable. What does not fit is left as it is, since the engine will say so.
    pub fn convert(&self, value: &Value, evaluate: &mut dyn FnMut(&Expr) -> Value) -> Value {
        let converted = match (self, value) {
            (Self::String, _) => value.as_text().map(Value::Text),
            (Self::Number, _) => value.as_number().map(Value::number),
            (Self::Bool, _) => value.as_bool().map(Value::Bool),
            (Self::List(element), Value::List(items) | Value::Set(items)) => {
                Some(Value::list(items.iter().map(|item| element.convert(item, evaluate))))
            }
            (Self::Set(element), Value::List(items) | Value::Set(items)) => {
                Some(functions::set_of(items.iter().map(|item| element.convert(item, evaluate)).collect()))
            }
            (Self::Tuple(kinds), Value::List(items)) if kinds.len() == items.len() => {
                Some(Value::list(kinds.iter().zip(items.iter()).map(|(kind, item)| kind.convert(item, evaluate))))
            }
            (Self::Map(element), Value::Map(entries)) => {
                Some(Value::map(entries.iter().map(|(key, item)| (key.clone(), element.convert(item, evaluate)))))
            }
            (Self::Object(fields), Value::Map(entries)) => Some(Value::map(fields.iter().map(|(name, field)| {
                let given = entries.get(name).filter(|item| !matches!(item, Value::Null)).cloned();
                let item = given.or_else(|| field.default.as_ref().map(&mut *evaluate)).unwrap_or(Value::Null);
                (name.clone(), field.kind.convert(&item, evaluate))
            }))),
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    }
}

fn field((name, kind): &(Expr, Expr)) -> Option<(Name, Field)> {
    let Expr::Literal(Value::Text(name)) = name else { return None };
    let field = match kind {
        Expr::Call(call) if &*call.name == "optional" => Field {
            kind: Type::parse(call.arguments.first()?)?,
            default: Some(call.arguments.get(1).cloned().unwrap_or(Expr::Literal(Value::Null))),
        },
        _ => Field { kind: Type::parse(kind)?, default: None },
    };
    Some((name.clone(), field))
}
