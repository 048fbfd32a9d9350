//! The type of an output, as far as the code shows it. Two values that print alike may differ in nothing else.

use std::fmt;

use crate::hcl::Name;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EvidentType {
    pub name: Option<TypeName>,
    /// By key, or by position.
    pub parts: Vec<(Name, EvidentType)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeName {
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
}

impl TypeChange {
    /// A set has no positions, and its keys are its members. A consumer converts the other types as it needs them.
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
