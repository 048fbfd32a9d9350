//! Strict reading and safe writing of YAML, shared by the runbook and `tforch.yaml`.

mod scalars;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

pub use scalars::{Moment, Period, Version, comment, quote};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::files;
use crate::finding::{Code, Finding, Place, Result, nearest};

/// A value and the line that it stands on. The line takes no part in comparisons or digests.
#[derive(Clone, Debug)]
pub struct Lined<T> {
    pub value: T,
    pub line: u32,
}

impl<T> std::ops::Deref for Lined<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lined<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line() as u32, value: spanned.value })
    }
}

impl<T: serde::Serialize> serde::Serialize for Lined<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Lined<T> {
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
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value()
}

/// One YAML file, and how to report a fault in it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: Arc<str>,
    pub code: Code,
    /// The page that lists the keys.
    pub reference: &'static str,
}

impl Source {
    pub fn fault(&self, line: u32, message: impl Into<String>) -> Finding {
        Finding::error(self.code, message).at(&Place::new(&self.name, line.max(1)))
    }

    pub fn read(&self, path: &Path) -> Result<String> {
        files::read_text(path).map_err(|error| {
            let finding = Finding::error(self.code, format!("cannot read {}: {error}", self.name));
            finding.file(&self.name).hint("Check the path, and that it is a UTF-8 text file.").into()
        })
    }

    /// Reads a document whose `version` may be `newest` at most.
    pub fn parse<T: DeserializeOwned>(&self, text: &str, newest: u32) -> Result<T> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Lined<Version>,
        }
        // A newer format is named as such, before its new keys are taken for slips.
        if let Ok(Versioned { version }) = self.deserialize(text)
            && !(1..=newest).contains(&version.0)
        {
            let message = format!("version {} is not a format that this tforch knows", version.0);
            let hint = format!("Write `version: {newest}`, or use the newer tforch that wrote the file.");
            return Err(self.fault(version.line, message).hint(hint).into());
        }
        let document = self.deserialize(text)?;
        self.reworded_number(text).map_or(Ok(document), |fault| Err(fault.into()))
    }

    /// A value for a variable that reading it as a number would change: the version 1.10 is not 1.1.
    fn reworded_number(&self, text: &str) -> Option<Finding> {
        fn fractions(value: &Json, is_variable: bool) -> Vec<f64> {
            match value {
                Json::Number(number) if is_variable && number.is_f64() => number.as_f64().into_iter().collect(),
                Json::Array(items) => items.iter().flat_map(|item| fractions(item, is_variable)).collect(),
                Json::Object(fields) => {
                    fields.iter().flat_map(|(name, it)| fractions(it, is_variable || name == "vars")).collect()
                }
                _ => Vec::new(),
            }
        }
        let numbers = fractions(&self.deserialize(text).ok()?, false);
        text.lines().zip(1..).find_map(|(written, line)| {
            let mut words = written.split(" #").next()?.split([' ', ',', '[', ']', '{', '}']);
            let (word, number) = words.find_map(|word| {
                Some((word, word.parse().ok().filter(|it| numbers.contains(it) && it.to_string() != word)?))
                    .filter(|(word, _)| word.contains(['.', 'e', 'E']))
            })?;
            let hint = format!("Write \"{word}\" for the text, or {number} for the number.");
            Some(self.fault(line, format!("{word} would reach the engine as {number}")).hint(hint))
        })
    }

    fn deserialize<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
            return Err(self.fault(1, "the file is empty").hint(format!("See {}.", self.reference)).into());
        }
        let options = serde_saphyr::options! {
                    strict_booleans: true,
                    leading_zero_numbers_as_strings: true,
                    with_snippet: false,
        // Hundreds of steps may share one anchor. The limit on nodes still stops aliases that multiply.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
                };
        serde_saphyr::from_str_with_options(text, options).map_err(|error| self.explain(text, &error).into())
    }

    fn explain(&self, text: &str, error: &serde_saphyr::Error) -> Finding {
        let line = error.location().map_or(1, |location| location.line() as u32);
        let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let said = said.rsplit_once(" at line ").map_or(&*said, |(message, _)| message);
        let see = format!("See {}.", self.reference);
        let mut content =
            text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty() && !text.starts_with(['#', '%']));
        if let Some((_, line)) = content.clone().skip(1).find(|(text, _)| text.trim_end() == "---") {
            return self.fault(line, "a second document begins here").hint("The file holds one. Remove the `---`.");
        }
        if let Some((_, line)) = content.clone().find(|(text, _)| text.starts_with("```")) {
            return self.fault(line, "a Markdown fence was pasted with the text").hint("Remove the lines with ```.");
        }
        let is_pasted =
            |text: &str| text.trim_start_matches([' ', '-']).starts_with('\u{a0}') || text.contains(":\u{a0}");
        if let Some((_, line)) = content.find(|(text, _)| is_pasted(text)) {
            return self
                .fault(line, "the line has a no-break space where YAML needs a plain one")
                .hint("That comes from pasting. Type plain spaces in its place.");
        }
        if let Some((key, known)) = said.strip_prefix("unknown field `").and_then(|rest| rest.split_once('`')) {
            let known = known.trim_start_matches(", expected").trim_start_matches(" one of");
            let known: Vec<_> = known.split(',').map(|key| key.trim_matches([' ', '`'])).collect();
            let hint = match nearest(key, known.iter().copied()) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => format!("The keys here are {}. {see}", known.join(", ")),
            };
            return self.fault(line, format!("`{key}` is not a known key")).hint(hint);
        }
        let written = text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        // The parser blames the value that it was reading when it met the tab.
        let mut from_there = text.lines().zip(1..).skip((line as usize).saturating_sub(1)).take(2);
        if let Some((_, line)) = from_there.find(|(text, _)| text.trim_start_matches(' ').starts_with('\t')) {
            return self
                .fault(line, "the line is indented with a tab")
                .hint("Indent with spaces: YAML allows no tabs there.");
        }
        for (complaint, shape, example) in
            [("expected sequence start", "a list", "[a, b]"), ("expected mapping start", "a mapping", "{key: value}")]
        {
            if said.contains(complaint) {
                return self
                    .fault(line, format!("{shape} is needed here"))
                    .hint(format!("Write it like {example}, or remove the key if it has no entries."));
            }
        }
        let hint = match said {
            _ if said.contains("duplicate") => "Keep one of the two, so that neither is silently lost.".into(),
            _ if written.contains(": @") || written.contains("[*") || written.contains(": *") => {
                "Put a value that starts with @ or * in quotes.".into()
            }
            _ if written.contains(": [") && written.matches('[').count() > 1 => {
                "Inside [ ], put an address that has brackets in quotes.".into()
            }
            _ => see,
        };
        self.fault(line, said.replace("missing field", "missing key")).hint(hint)
    }
}
