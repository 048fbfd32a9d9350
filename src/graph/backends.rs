//! How each backend turns its settings and a workspace into the place of a state.

use std::collections::BTreeMap;

use super::location::{Location, Text};
use crate::files::relative;
use crate::finding::Place;
use crate::hcl::{Piece, Reason, Value};

/// The settings of a backend block or of a reference.
pub struct StateAddress<'a> {
    pub backend: &'a Value,
    pub settings: &'a Value,
    pub workspace: &'a Value,
    /// The variables that the stack's settings put into the engine's environment.
    pub environment: &'a BTreeMap<String, String>,
    /// The absolute folder in which the engine runs, and the absolute root.
    pub dir: &'a str,
    pub root: &'a str,
    pub place: Option<&'a Place>,
}

/// Whether a setting of this name can tell one state from another.
pub fn is_identifying(setting: &str) -> bool {
    let names =
        ["bucket", "key", "path", "address", "conn_str", "organization", "workspaces", "namespace", "secret_suffix"];
    names.contains(&setting)
        || setting.ends_with("prefix")
        || setting.ends_with("_name")
        || setting.starts_with("endpoint")
}

/// The setting by which the states in one bucket, or its like, are told apart.
pub fn key_setting(backend: &str) -> Option<&'static str> {
    Some(match backend {
        "local" | "consul" => "path",
        "s3" | "azurerm" | "oss" | "cos" | "oci" => "key",
        "gcs" => "prefix",
        "http" => "address",
        "pg" => "schema_name",
        "kubernetes" => "secret_suffix",
        _ => return None,
    })
}

/// What a backend lacks in order to lock its state. `has` tells whether a setting, or with `$` a variable of the
/// environment, is switched on.
pub fn missing_lock_setting(backend: &str, settings: &Value, has: impl Fn(&str) -> bool) -> Option<&'static str> {
    let lock = settings.as_map().and_then(|settings| settings.get("lock")?.as_bool());
    match backend {
        "s3" if !has("use_lockfile") && !has("dynamodb_table") && !has("lock_table") => Some("use_lockfile = true"),
        "http" if !has("lock_address") && !has("$TF_HTTP_LOCK_ADDRESS") => Some("lock_address and unlock_address"),
        "oss" if !has("tablestore_table") => Some("tablestore_endpoint and tablestore_table"),
        "consul" if lock == Some(false) => Some("lock = true"),
        _ => None,
    }
}

impl StateAddress<'_> {
    pub fn locate(&self) -> Location {
        let (kind, none) = (self.backend.as_text(), text(""));
        let [service, container, key] = match kind.as_deref() {
            Some("local") => [none.clone(), none, self.local()],
            Some("s3") => [self.s3_endpoint(), self.required("bucket"), self.s3_key()],
            Some("gcs") => [self.server_in(&["storage_custom_endpoint"]), self.required("bucket"), self.gcs_key()],
            Some("azurerm") => [
                map_known(&self.first_of(&["environment", "$ARM_ENVIRONMENT"]).unwrap_or(none), str::to_lowercase),
                joined("/", &[&self.required("storage_account_name"), &self.required("container_name")]),
                self.with_suffix(self.required("key"), "env:"),
            ],
            Some("pg") => self.pg(),
            Some("http") => self.http(),
            Some("consul") => [
                self.server_in(&["address", "$CONSUL_HTTP_ADDR"]),
                none,
                self.with_suffix(self.required("path"), "-env:"),
            ],
            Some("kubernetes") => [
                self.server_in(&["host", "$KUBE_HOST"]),
                self.first_of(&["namespace", "$KUBE_NAMESPACE"]).unwrap_or(text("default")),
                joined("-", &[&text("tfstate"), &self.workspace_name(), &self.required("secret_suffix")]),
            ],
            Some("remote" | "cloud") => self.remote(),
            Some("oss") => [self.server_in(&["endpoint"]), self.required("bucket"), self.prefixed_key("env:")],
            Some("cos") => [self.or("region", ""), self.required("bucket"), self.prefixed_key("")],
            Some("oci") => {
                [none, joined("/", &[&self.required("namespace"), &self.required("bucket")]), self.oci_key()]
            }
            Some(other) => [none.clone(), none, self.unknown(format!("tforch does not know the {other} backend"))],
            None => [none, self.backend.clone(), self.backend.clone()],
        };
        // A workspace that a `cloud` block writes is read through the `remote` backend.
        let backend = if kind.as_deref() == Some("cloud") { text("remote") } else { self.backend.clone() };
        let alias = match kind.as_deref() {
            Some("consul") => self.setting("datacenter"),
            // A host takes the place of the context's server.
            Some("kubernetes") if service == text("") => self.first_of(&["config_context", "$KUBE_CTX"]),
            _ => None,
        };
        Location {
            backend: Text::of(&backend),
            service: [Text::of(&service), Text::of(&alias.unwrap_or(text("")))],
            container: Text::of(&container),
            key: Text::of(&key),
            secrets: Default::default(),
        }
    }

    fn unknown(&self, reason: impl Into<Reason>) -> Value {
        Value::unknown(reason, self.place.cloned())
    }

    fn setting(&self, path: &str) -> Option<Value> {
        self.setting_or_empty(path).filter(|value| *value != text(""))
    }

    /// A setting by a dotted path, or with `$` a variable of the environment. Where the settings are not known, it is
    /// unknown rather than absent.
    fn setting_or_empty(&self, path: &str) -> Option<Value> {
        if let Some(variable) = path.strip_prefix('$') {
            return self.environment.get(variable).map(|value| text(value));
        }
        let mut value = self.settings;
        for name in path.split('.') {
            value = match value {
                Value::Map(entries) => entries.get(name)?,
                Value::List(blocks) => blocks.first()?.as_map()?.get(name)?,
                Value::Null => return None,
                // In `merge(unknown, { key = "k" })` the key is known.
                Value::Merged(parts)
                    if let Some(set) = parts.iter().rev().map_while(Value::as_map).find_map(|part| part.get(name)) =>
                {
                    set
                }
                other => return Some(Value::concatenate(other.pieces())),
            };
        }
        Some(value.clone()).filter(|value| !matches!(value, Value::Null))
    }

    fn first_of(&self, paths: &[&str]) -> Option<Value> {
        paths.iter().find_map(|path| self.setting(path))
    }

    fn required(&self, name: &str) -> Value {
        self.required_of(&[name])
    }

    fn required_of(&self, paths: &[&str]) -> Value {
        self.first_of(paths).unwrap_or_else(|| self.unknown(Reason::UnsetBackendSetting(paths[0].into())))
    }

    /// An optional setting. Whatever supplies a missing bucket may supply it too, so its default cannot be assumed then.
    fn beside_bucket(&self, name: &str) -> Option<Value> {
        self.setting(name).or_else(|| self.setting("bucket").is_none().then(|| self.required(name)))
    }

    fn or(&self, name: &str, default: &str) -> Value {
        self.setting(name).unwrap_or_else(|| text(default))
    }

    fn server_in(&self, paths: &[&str]) -> Value {
        match self.first_of(paths) {
            // A partly known URL could show a password.
            Some(url @ Value::Partial(_)) => Value::unknown_from(&[url], || text("")),
            Some(url) => map_known(&url, server),
            None => text(""),
        }
    }

    fn is_default_workspace(&self) -> bool {
        matches!(self.workspace, Value::Null) || matches!(self.workspace.as_text().as_deref(), Some("default" | ""))
    }

    fn workspace_name(&self) -> Value {
        if self.is_default_workspace() { text("default") } else { self.workspace.clone() }
    }

    fn with_suffix(&self, key: Value, separator: &str) -> Value {
        if self.is_default_workspace() { key } else { joined(separator, &[&key, self.workspace]) }
    }

    fn local(&self) -> Value {
        let path = match self.is_default_workspace() {
            true => self.or("path", "terraform.tfstate"),
            false => joined(
                "/",
                &[&self.or("workspace_dir", "terraform.tfstate.d"), self.workspace, &text("terraform.tfstate")],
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
        self.in_workspace(self.setting_or_empty("workspace_key_prefix").unwrap_or(text("env:")), self.required("key"))
    }

    fn oci_key(&self) -> Value {
        let key = self.beside_bucket("key").unwrap_or(text("terraform.tfstate"));
        self.in_workspace(self.or("workspace_key_prefix", "tf-state-env"), key)
    }

    fn in_workspace(&self, prefix: Value, key: Value) -> Value {
        if self.is_default_workspace() { key } else { below(Some(prefix), &joined("/", &[self.workspace, &key])) }
    }

    fn s3_endpoint(&self) -> Value {
        let host = self.server_in(&["endpoints.s3", "endpoint", "$AWS_ENDPOINT_URL_S3", "$AWS_S3_ENDPOINT"]);
        // Every regional and private endpoint of AWS leads to the same buckets.
        map_known(&host, |host| if host.contains("amazonaws.com") { String::new() } else { host.into() })
    }

    fn gcs_key(&self) -> Value {
        below(self.beside_bucket("prefix"), &joined("", &[&self.workspace_name(), &text(".tfstate")]))
    }

    fn prefixed_key(&self, default_prefix: &str) -> Value {
        let key = self.beside_bucket("key").unwrap_or(text("terraform.tfstate"));
        let key = if self.is_default_workspace() { key } else { joined("/", &[self.workspace, &key]) };
        below(Some(self.setting_or_empty("prefix").unwrap_or(text(default_prefix))), &key)
    }

    fn pg(&self) -> [Value; 3] {
        let connection = self.first_of(&["conn_str", "$PG_CONN_STR"]).unwrap_or(text(""));
        let database = match connection.as_text() {
            Some(connection) => text(&pg_database(&connection)),
            None => Value::unknown_from(&[connection], || text("")),
        };
        let schema = self.first_of(&["schema_name", "$PG_SCHEMA_NAME"]).unwrap_or(text("terraform_remote_state"));
        let table = self.first_of(&["table_name", "$PG_TABLE_NAME"]).unwrap_or(text("states"));
        [database, text(""), joined("/", &[&schema, &table, &self.workspace_name()])]
    }

    /// The whole URL is the key, less the scheme and any user and password.
    fn http(&self) -> [Value; 3] {
        let mut pieces = self.required_of(&["address", "$TF_HTTP_ADDRESS"]).pieces();
        let has_user = |piece: &Piece| matches!(piece, Piece::Text(part) if part.split("://").last().and_then(|rest| rest.split('/').next()).is_some_and(|start| start.contains('@')));
        pieces.drain(..pieces.iter().position(has_user).unwrap_or(0));
        let query = pieces.iter().position(|piece| matches!(piece, Piece::Text(part) if part.contains('?')));
        if let Some((at, Piece::Text(part))) = query.filter(|_| pieces.len() > 1).map(|at| (at, pieces[at].clone())) {
            // A query that is not wholly known cannot be hashed, and must not be shown either.
            pieces.truncate(at);
            pieces.push(Piece::Text(part.split('?').next().unwrap_or_default().into()));
            pieces.extend(self.unknown("the address has a query and is not wholly known").pieces());
        }
        if let Some(Piece::Text(start)) = pieces.first_mut() {
            let rest = start.split_once("://").map_or(&**start, |(_, rest)| rest);
            // What stands after a colon and is no port is a password, even if it has a slash in it.
            let after_colon = rest.split('/').next().and_then(|authority| authority.rsplit_once(':'));
            let has_password = after_colon.is_some_and(|(_, port)| port.parse::<u16>().is_err());
            let rest = rest.split_once('@').filter(|_| has_password).map_or(rest, |(_, host)| host);
            *start = format!("{}{}", server(rest), &rest[rest.find(['/', '?']).unwrap_or(rest.len())..]).into();
        }
        let address = map_known(&Value::concatenate(pieces), |url| match url.trim_end_matches('/').split_once('?') {
            // A query may name the state, and may as well hold a token.
            Some((path, query)) => format!("{path}?{}", &crate::files::digest(query)[..8]),
            None => url.trim_end_matches('/').into(),
        });
        [text(""), text(""), address]
    }

    /// Names in HCP Terraform are the same in any letter case.
    fn remote(&self) -> [Value; 3] {
        let outside = || self.unknown("the workspace is chosen outside the code");
        let chosen = match self.is_default_workspace() {
            true => self.setting("$TF_WORKSPACE").unwrap_or_else(outside),
            false => self.workspace.clone(),
        };
        let prefixed = || joined("", &[&self.or("workspaces.prefix", ""), &chosen]);
        let name = self.setting("workspaces.name").unwrap_or_else(prefixed);
        let organization = self.required_of(&["organization", "$TF_CLOUD_ORGANIZATION"]);
        let lowered = |value: Value| {
            Value::concatenate(value.pieces().into_iter().map(|piece| {
                if let Piece::Text(part) = piece { Piece::Text(part.to_lowercase().into()) } else { piece }
            }))
        };
        [self.server_in(&["hostname", "$TF_CLOUD_HOSTNAME"]), lowered(organization), lowered(name)]
    }
}

fn text(text: &str) -> Value {
    Value::text(text)
}

fn joined(separator: &str, parts: &[&Value]) -> Value {
    let pieces = parts.iter().flat_map(|part| [vec![Piece::Text(separator.into())], part.pieces()]).flatten();
    Value::concatenate(pieces.skip(1))
}

/// An object below a prefix, whose outer slashes do not count.
fn below(prefix: Option<Value>, name: &Value) -> Value {
    let mut pieces = prefix.map(|prefix| prefix.pieces()).unwrap_or_default();
    if let Some(Piece::Text(start)) = pieces.first_mut() {
        *start = start.trim_start_matches('/').into();
    }
    if let Some(Piece::Text(end)) = pieces.last_mut() {
        *end = end.trim_end_matches('/').into();
    }
    match Value::concatenate(pieces) {
        Value::Text(prefix) if prefix.is_empty() => name.clone(),
        prefix => joined("/", &[&prefix, name]),
    }
}

fn map_known(value: &Value, change: impl FnOnce(&str) -> String) -> Value {
    value.as_text().map_or_else(|| value.clone(), |known| text(&change(&known)))
}

/// The host and port of a URL, without the user and password.
fn server(url: &str) -> String {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default().to_lowercase();
    host.trim_end_matches(":443").replace("localhost", "127.0.0.1")
}

/// The server and the database, from a URL or from `host=... dbname=...`.
fn pg_database(connection: &str) -> String {
    let field = |name: &str| {
        connection.split_whitespace().find_map(|pair| pair.strip_prefix(name)).unwrap_or_default().trim_matches('\'')
    };
    let (host, database) = match connection.split_once("://") {
        _ if connection.is_empty() => return String::new(),
        Some((_, rest)) => {
            let location = rest.rsplit('@').next().unwrap_or_default().split('?').next().unwrap_or_default();
            (server(location), location.split_once('/').map_or("", |(_, database)| database))
        }
        None => (server(format!("{}:{}", field("host="), field("port=")).trim_end_matches(':')), field("dbname=")),
    };
    format!("{}/{database}", host.trim_end_matches(":5432"))
}
