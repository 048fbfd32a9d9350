//! A stack as a runbook names it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files::relative;
use crate::ids::StackId;

/// A stack's id, however its path was typed: `./stacks/orders/` is `stacks/orders`.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema, derive_more::Deref,
)]
#[serde(from = "String")]
#[schemars(with = "String", rename = "StackId")]
pub struct StackPath(pub StackId);

impl From<String> for StackPath {
    fn from(text: String) -> Self {
        Self(relative::join(".", &relative::as_typed(&text)).into())
    }
}
