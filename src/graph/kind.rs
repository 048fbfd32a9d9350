//! Whether an output is a scalar, a sequence or a mapping.

use serde_json::Value as Json;

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
#[display(rename_all = "lowercase")]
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
}
