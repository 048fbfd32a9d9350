//! Whether an output is a scalar, a sequence or a mapping.

use std::fmt;

use serde_json::Value as Json;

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
