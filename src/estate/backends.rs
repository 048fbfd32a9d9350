//! How each backend turns its settings and a workspace into the place of a state.

use super::location::{Location, Text};
use crate::files::relative;
use crate::finding::Place;
use crate::hcl::{Piece, Value};

/// The settings of a backend block or of a reference.
pub struct StateAddress<'a> {
    pub backend: &'a Value,
    pub settings: &'a Value,
    pub workspace: &'a Value,
    /// The absolute folder in which the engine runs, and the absolute root.
    pub dir: &'a str,
    pub root: &'a str,
    pub place: Option<&'a Place>,
}

/// Whether a setting of this name holds a secret.
pub fn is_credential(setting: &str) -> bool {
    let words = ["secret", "password", "token", "access_key", "conn_str", "credentials", "private_key"];
    let keys = ["encryption_key", "sse_customer_key", "client_key", "client_certificate"];
    let harmless = setting == "secret_suffix"
        || setting.starts_with("skip_")
        || setting.contains("file")
        || setting.ends_with("_path");
    !harmless && (words.iter().any(|word| setting.contains(word)) || keys.contains(&setting))
}

impl StateAddress<'_> {
    pub fn locate(&self) -> Location {
        let none = Value::text("");
        let (service, container, key) = match self.backend.as_text().as_deref() {
            Some("local") => (none.clone(), none, self.local()),
            Some("s3") => (self.s3_endpoint(), self.required("bucket"), self.s3_key()),
            Some(other) => (none.clone(), none, self.unknown(&format!("the {other} backend is not understood"))),
            None => (none, self.backend.clone(), self.backend.clone()),
        };
        let text = |value| Text::of(&[value]);
        Location { backend: text(self.backend), service: text(&service), container: text(&container), key: text(&key) }
    }

    fn unknown(&self, reason: &str) -> Value {
        Value::unknown(reason, self.place.cloned())
    }

    /// A setting, by a dotted path. Where the settings are not known, it is unknown rather than absent.
    fn setting(&self, path: &str) -> Option<Value> {
        let mut value = self.settings;
        for name in path.split('.') {
            value = match value {
                Value::Map(entries) => entries.get(name)?,
                Value::List(blocks) => blocks.first()?.as_map()?.get(name)?,
                Value::Null => return None,
                other => return Some(Value::concatenate(other.pieces())),
            };
        }
        Some(value.clone()).filter(|value| !matches!(value, Value::Null) && value.as_text().as_deref() != Some(""))
    }

    fn required(&self, name: &str) -> Value {
        self.setting(name).unwrap_or_else(|| self.unknown(&format!("`{name}` is not set in the code")))
    }

    fn or(&self, name: &str, default: &str) -> Value {
        self.setting(name).unwrap_or_else(|| Value::text(default))
    }

    fn is_default_workspace(&self) -> bool {
        matches!(self.workspace, Value::Null) || matches!(self.workspace.as_text().as_deref(), Some("default" | ""))
    }

    fn local(&self) -> Value {
        let path = match self.is_default_workspace() {
            true => self.or("path", "terraform.tfstate"),
            false => joined(
                "/",
                &[&self.or("workspace_dir", "terraform.tfstate.d"), self.workspace, &Value::text("terraform.tfstate")],
            ),
        };
        let mut pieces = path.pieces();
        let is_known = pieces.len() == 1;
        if let Some(Piece::Text(start)) = pieces.first_mut() {
            // In a partly known path, only the folders before the gap can be resolved.
            let (folder, rest) =
                start.split_at(if is_known { start.len() } else { start.rfind('/').map_or(0, |last| last + 1) });
            let folder = relative::between(self.root, &relative::join(self.dir, folder));
            *start = match (is_known, folder.as_str()) {
                (true, _) => folder.into(),
                (false, ".") => rest.into(),
                (false, _) => format!("{folder}/{rest}").into(),
            };
        }
        Value::concatenate(pieces)
    }

    fn s3_key(&self) -> Value {
        match self.is_default_workspace() {
            true => self.required("key"),
            false => joined("/", &[&self.or("workspace_key_prefix", "env:"), self.workspace, &self.required("key")]),
        }
    }

    fn s3_endpoint(&self) -> Value {
        let endpoint = self.setting("endpoints.s3").or_else(|| self.setting("endpoint")).unwrap_or(Value::text(""));
        // Every regional and private endpoint of AWS leads to the same buckets.
        map_known(&endpoint, |url| Some(server(url)).filter(|host| !host.contains("amazonaws.com")).unwrap_or_default())
    }
}

fn joined(separator: &str, parts: &[&Value]) -> Value {
    let pieces = parts.iter().flat_map(|part| [vec![Piece::Text(separator.into())], part.pieces()]).flatten();
    Value::concatenate(pieces.skip(1))
}

fn map_known(value: &Value, change: impl FnOnce(&str) -> String) -> Value {
    value.as_text().map_or_else(|| value.clone(), |text| Value::text(&change(&text)))
}

/// The host and port of a URL, without the user and password.
fn server(url: &str) -> String {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default().to_lowercase();
    host.trim_end_matches(":443").replace("localhost", "127.0.0.1")
}
