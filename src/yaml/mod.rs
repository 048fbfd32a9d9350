//! Strict reading and safe writing of YAML, shared by the runbook and `tforch.yaml`.

mod aliases;
mod diagnosis;
mod numbers;
mod outline;
mod outline_reader;
mod scalars;
mod source;

use std::borrow::Cow;

pub use aliases::without_aliases;
pub use outline::{Entry, Line, Outline};
pub use outline_reader::read_outline;
pub use scalars::{Moment, Period, Version, comment, quote};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_saphyr::options::NonFiniteFloatPolicy;
pub use source::Source;

use crate::finding::Result;

/// A value and the line that it stands on. The line takes no part in comparisons or digests.
#[derive(Clone, Debug, Default, derive_more::Deref)]
pub struct Spanned<T> {
    #[deref]
    pub value: T,
    pub line: u32,
}

impl<T> Spanned<T> {
    /// A value that stands in no file. A finding about it points at the file's top.
    pub fn unplaced(value: T) -> Self {
        Self { value, line: 1 }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line() as u32, value: spanned.value })
    }
}

impl<T: serde::Serialize> serde::Serialize for Spanned<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The JSON Schema of a format, in the draft that editors know best.
pub fn schema<T: JsonSchema>() -> Json {
    // Where text is expected, a bare number or boolean is read as the text that was written.
    let widen = RecursiveTransform(|schema: &mut Schema| {
        let kinds = schema.get("type").map(|kinds| kinds.as_array().cloned().unwrap_or(vec![kinds.clone()]));
        if let Some(mut kinds) = kinds.filter(|kinds| kinds.contains(&"string".into()) && schema.get("enum").is_none())
        {
            kinds.extend(["number".into(), "boolean".into()]);
            schema.insert("type".into(), kinds.into());
        }
    });
    SchemaSettings::draft07().with_transform(widen).into_generator().into_root_schema_for::<T>().to_value()
}

impl Source {
    /// Reads a document whose `version` may be `newest` at most.
    pub fn parse<T: DeserializeOwned>(&self, text: &str, newest: u32) -> Result<T> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Spanned<Version>,
        }
        // A newer format is named as such, before its new keys are taken for typos.
        if let Ok(Versioned { version }) = self.deserialize(text)
            && !(1..=newest).contains(&version.0)
        {
            let message = format!("version {} is not a format that this tforch knows", version.0);
            let hint = format!("Write `version: {newest}`, or use the newer tforch that wrote the file.");
            return Err(self.fault(version.line, message).hint(hint).into());
        }
        let document = self.deserialize(text)?;
        let reworded = self.deserialize(text).ok().and_then(|tree| self.reworded_number(text, &tree, false));
        reworded.or_else(|| self.lost_as_comment(text)).map_or(Ok(document), |fault| Err(fault.into()))
    }

    /// A second reading of a valid document, which passes over most values. A hash such as `123e456` is then no bad number.
    pub fn parse_keys<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        self.deserialize_with(text, NonFiniteFloatPolicy::AsString)
    }

    fn deserialize<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        self.deserialize_with(text, NonFiniteFloatPolicy::default())
    }

    fn deserialize_with<T: DeserializeOwned>(&self, text: &str, infinities: NonFiniteFloatPolicy) -> Result<T> {
        if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
            return Err(self.fault(1, "the file is empty").hint(self.schema_hint()).into());
        }
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false,
            non_finite_float_policy: infinities,
            // Hundreds of steps may share one anchor. The limit on nodes still stops aliases that multiply.
            budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
        };
        serde_saphyr::from_str_with_options(text, options).map_err(|error| self.explain(text, &error).into())
    }
}
