//! The syntax tree. It keeps lines and drops layout, so that every file of a large repository fits in memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

pub use ::hcl::edit::expr::{BinaryOperator, UnaryOperator};

use super::Value;
use crate::finding::Place;

pub type Name = std::sync::Arc<str>;

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub value: Expr,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Name,
    pub labels: Vec<Name>,
    pub body: Body,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    Template(Box<[Expr]>),
    /// A template's `for` directive: the texts of a list, run together.
    Join(Box<Expr>),
    Tuple(Box<[Expr]>),
    Object(Box<[(Expr, Expr)]>),
    /// A bare name and the steps after it, such as `var.zones[0]`.
    Name(Name, Box<[Step]>, u32),
    /// Steps after any other expression.
    Select(Box<Expr>, Box<[Step]>, u32),
    Call(Box<Call>),
    Conditional(Box<[Expr; 3]>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub enum Step {
    Attribute(Name),
    Index(Expr),
    /// The steps inside apply to each element.
    Splat(Box<[Step]>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    pub expands_last: bool,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Expr,
    pub key: Option<Expr>,
    pub value: Expr,
    pub groups: bool,
    pub filter: Option<Expr>,
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| &*attribute.name == name)
    }

    /// The value of an attribute that is written as a literal.
    pub fn literal(&self, name: &str) -> Option<&Value> {
        match &self.attribute(name)?.value {
            Expr::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.attributes.iter().all(|it| it.value.is_constant()) && self.blocks.iter().all(|it| it.body.is_constant())
    }

    /// Whether the attribute is there, and is made of more than literals.
    pub fn computes(&self, name: &str) -> bool {
        self.attribute(name).is_some_and(|it| !it.value.is_constant())
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.literal(name).and_then(Value::as_bool) == Some(true)
    }
}

impl Block {
    pub fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", |label| label)
    }
}

impl Expr {
    /// A number that two expressions share if they are written alike, on whichever lines.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.feed(&mut hasher);
        hasher.finish()
    }

    fn feed(&self, hasher: &mut DefaultHasher) {
        fn steps(path: &[Step], hasher: &mut DefaultHasher) {
            for step in path {
                discriminant(step).hash(hasher);
                match step {
                    Step::Attribute(name) => name.hash(hasher),
                    Step::Index(index) => index.feed(hasher),
                    Step::Splat(inner) => steps(inner, hasher),
                }
            }
        }
        discriminant(self).hash(hasher);
        match self {
            Self::Literal(value) => value.as_text().hash(hasher),
            Self::Name(name, path, _) => {
                name.hash(hasher);
                steps(path, hasher);
            }
            Self::Select(_, path, _) => steps(path, hasher),
            Self::Call(call) => call.name.hash(hasher),
            Self::Unary(operator, _) => discriminant(operator).hash(hasher),
            Self::Binary(operator, _) => discriminant(operator).hash(hasher),
            _ => {}
        }
        self.operands().into_iter().for_each(|operand| operand.feed(hasher));
    }

    /// The expressions directly inside this one, other than indexes.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Name(..) => Vec::new(),
            Self::Template(parts) | Self::Tuple(parts) => parts.iter().collect(),
            Self::Join(inner) | Self::Select(inner, ..) | Self::Unary(_, inner) => vec![inner],
            Self::Object(items) => items.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Call(call) => call.arguments.iter().collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::Binary(_, parts) => parts.iter().collect(),
            Self::For(each) => {
                [&each.collection, &each.value].into_iter().chain(&each.key).chain(&each.filter).collect()
            }
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Literal(_) | Self::Name(..) => Vec::new(),
            Self::Template(parts) | Self::Tuple(parts) => parts.iter_mut().collect(),
            Self::Join(inner) | Self::Select(inner, ..) | Self::Unary(_, inner) => vec![inner],
            Self::Object(items) => items.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            Self::Call(call) => call.arguments.iter_mut().collect(),
            Self::Conditional(parts) => parts.iter_mut().collect(),
            Self::Binary(_, parts) => parts.iter_mut().collect(),
            Self::For(each) => {
                let For { collection, value, key, filter, .. } = &mut **each;
                [collection, value].into_iter().chain(key).chain(filter).collect()
            }
        }
    }

    /// Whether it is made of literals alone.
    fn is_constant(&self) -> bool {
        matches!(self, Self::Literal(_) | Self::Tuple(_) | Self::Object(_))
            && self.operands().into_iter().all(Self::is_constant)
    }

    /// A name on its own, which the JSON syntax writes as a string.
    pub fn bare_name(&self) -> Option<&str> {
        match self {
            Self::Name(name, steps, _) if steps.is_empty() => Some(name),
            Self::Literal(Value::Text(name)) => Some(name),
            _ => None,
        }
    }
}
