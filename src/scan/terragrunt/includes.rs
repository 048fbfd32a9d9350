//! The other files that a configuration takes in: by `include`, by `read_terragrunt_config`, and its values.

use std::sync::Arc;

use super::config::{Config, OWN, Part, Scope, Symbol, object_of};
use super::files::ConfigFile;
use super::merging::Strategy;
use super::reading::{Reading, reasons, setting};
use crate::files::relative;
use crate::finding::{Finding, Place, error, warning};
use crate::hcl::{Block, Value};
use crate::scan::listing::{ADDED_FILE, STACK_FILE};

const VALUES_FILE: &str = "terragrunt.values.hcl";
/// Each file that reads the next takes room on the thread's stack.
const MOST_READ_AT_ONCE: usize = 100;

pub const GIVE_VARIABLES: &str =
    "If it comes from get_env(), give the variable under `env` in a stack rule in tforch.yaml.";

impl<'a> Config<'a> {
    pub fn of(reading: &'a Reading<'a>, file: Arc<ConfigFile>) -> Self {
        let alone = Self::alone(reading, file.clone());
        let mut parts: Vec<_> = file.blocks("include").filter_map(|block| alone.included(block)).collect();
        let added = relative::join(&alone.dir, ADDED_FILE);
        if reading.files.was_found(&added) && *file.name != *added {
            let part = |file| Part { file, label: None, strategy: Strategy::Shallow, overrides: true };
            parts.extend(reading.load(&added).map(part));
        }
        alone.with_parts(parts)
    }

    fn included(&self, block: &Block) -> Option<Part> {
        let settings = object_of(&mut self.scope(OWN).evaluator(&block.place), &block.body);
        let file =
            self.included_file(&settings).map_err(|fault| self.reading.report_unread(*fault, &block.place)).ok()?;
        if let Some(inner) = file.blocks("include").next() {
            let (outer, name) = (&block.place.file, &file.name);
            let finding = error!(ParseError, "{outer} includes {name}, which has an `include` of its own");
            let hint =
                "Terragrunt allows one level. Include both files from the unit, or use read_terragrunt_config().";
            self.reading.report_unread(finding.hint(hint), &inner.place);
        }
        if file.name == block.place.file {
            return None;
        }
        let strategy = match setting(&settings, "merge_strategy").and_then(|it| it.as_text()).as_deref() {
            Some("no_merge") => Strategy::NoMerge,
            Some("deep") => Strategy::Deep,
            _ => Strategy::Shallow,
        };
        self.reading.notes.borrow_mut().included.insert(file.name.clone());
        Some(Part { file, label: Some(block.label(0).into()), strategy, overrides: false })
    }

    fn included_file(&self, settings: &Value) -> Result<Arc<ConfigFile>, Box<Finding>> {
        let (reading, own) = (self.reading, &self.parts[OWN].file.name);
        let correct = "Correct the `path`. Until then, the dependencies and the backend in that file are not seen.";
        let path = setting(settings, "path").unwrap_or_else(|| Value::failure("it has no `path`", None));
        let Some(text) = path.as_text() else {
            reading.note_path(&self.dir, &path);
            let finding = match path.fails() {
                true => error!(MissingFile, "an `include` of {own} leads to no file").hint(correct),
                false => {
                    warning!(TerragruntFolder, "cannot tell which file {own} includes, so what is in it is not seen")
                        .hint(GIVE_VARIABLES)
                }
            };
            return Err(finding.evidence(reasons(&path)).into());
        };
        let file = reading.resolve(&self.dir, &text);
        reading.load(&file).ok_or_else(|| match reading.is_in_checkout(&file) {
            true => error!(MissingFile, "{own} includes {file}, which does not exist").hint(correct).into(),
            false => warning!(TerragruntFolder, "{own} includes a file outside the repository, which is not read")
                .hint("Move it into the repository, so that its dependencies are seen and a change to it is noticed.")
                .into(),
        })
    }

    /// What a `terragrunt.stack.hcl` has written beside the configuration.
    pub fn values(&self, place: &Place) -> Value {
        self.once(Symbol::Values, place, || match self.reading.load(&relative::join(&self.dir, VALUES_FILE)) {
            Some(file) => self.attributes_of(file, place),
            None => Value::failure(format!("there is no {VALUES_FILE} beside the unit"), Some(place.clone())),
        })
    }

    /// A file of values as an object.
    pub fn attributes_of(&self, file: Arc<ConfigFile>, place: &Place) -> Value {
        let config = Config::alone(self.reading, file.clone());
        let scope = config.scope(OWN);
        let key = format!("{} as values", file.name);
        self.read_once(&file, key, place, || object_of(&mut scope.evaluator(place), &file.body))
    }

    fn read_once(&self, file: &ConfigFile, key: String, place: &Place, evaluate: impl FnOnce() -> Value) -> Value {
        let (notes, name) = (&self.reading.notes, &file.name);
        let unknown = |reason: String| Value::unknown(reason, Some(place.clone()));
        if file.fault.is_some() {
            return unknown(format!("{name} cannot be read"));
        }
        let earlier = notes.borrow().read.get(&key).cloned();
        let open = notes.borrow().read.values().filter(|value| value.is_none()).count();
        let fault = match earlier {
            Some(Some(value)) => return value,
            Some(None) => error!(ParseError, "{name} reads itself, directly or through other files")
                .hint("Move what the files share into one that reads none of them."),
            None if open >= MOST_READ_AT_ONCE => {
                error!(LimitExceeded, "files read each other more than {MOST_READ_AT_ONCE} levels deep")
                    .hint("Shorten the chain, or list the unit's folder under `exclude` in tforch.yaml.")
            }
            None => {
                notes.borrow_mut().read.insert(key.clone(), None);
                let value = evaluate();
                notes.borrow_mut().read.insert(key, Some(value.clone()));
                return value;
            }
        };
        self.reading.report_unread(fault, place);
        unknown(format!("{name} is not read"))
    }
}

impl Scope<'_> {
    /// `read_terragrunt_config`.
    pub fn read_config(&self, path: &str, default: Option<&Value>, place: &Place) -> Value {
        let (config, reading) = (self.config, self.config.reading);
        let path = reading.resolve(&config.dir, path);
        if !reading.is_in_checkout(&path) {
            reading.notes.borrow_mut().has_outside_values = true;
            return Value::unknown("the file is outside the repository", Some(place.clone()));
        }
        let Some(file) = reading.load(&reading.files.config_at(&path).unwrap_or_else(|| path.clone())) else {
            let missing = || Value::failure(format!("{path} does not exist"), Some(place.clone()));
            return default.cloned().unwrap_or_else(missing);
        };
        match relative::name(&file.name) {
            VALUES_FILE => config.attributes_of(file, place),
            STACK_FILE => Value::unknown(format!("the values in {STACK_FILE} are not followed"), Some(place.clone())),
            _ => config.read_once(&file, file.name.to_string(), place, || Config::of(reading, file.clone()).as_value()),
        }
    }

    /// What follows `include.`, and how many of the names that took.
    pub fn exposed(&self, path: &[&str], place: &Place) -> (Value, usize) {
        let config = self.config;
        let includes = || {
            let scopes = (0..config.parts.len()).rev().map(|part| config.scope(part));
            scopes.filter_map(|scope| Some((scope.own().label.clone()?, scope)))
        };
        let is_bare = includes().count() == 1 && includes().all(|(label, _)| label.is_empty());
        let (label, rest) = match path {
            _ if is_bare => ("", path),
            [label, rest @ ..] => (*label, rest),
            [] => return (Value::map(includes().map(|(label, scope)| (label, scope.as_value()))), 0),
        };
        let Some((_, scope)) = includes().find(|(other, _)| **other == *label) else {
            return (self.undeclared(&format!("include.{label}"), place), path.len());
        };
        let (value, taken) = match *rest {
            _ if scope.file().fault.is_some() => (None, 0),
            ["locals", name, ..] => (scope.local(name), 2),
            ["locals"] => (Some(scope.locals()), 1),
            ["dependency", name, ..] => (config.dependency(name), 2),
            [name, ..] if scope.field_names().any(|field| **field == *name) => (Some(scope.field(name)), 1),
            _ => (Some(scope.as_value()), 0),
        };
        let value = value.unwrap_or_else(|| self.undeclared(&format!("include.{}", path.join(".")), place));
        (value, path.len() - rest.len() + taken)
    }

    fn as_value(&self) -> Value {
        let fields = self.field_names().map(|name| (name.clone(), self.field(name)));
        let labels = self.file().blocks("dependency").map(|block| block.label(0));
        let dependencies = Value::map(labels.filter_map(|label| Some((label.into(), self.config.dependency(label)?))));
        let own = [("locals", self.locals()), ("dependency", dependencies), ("feature", self.config.features())];
        Value::map(
            [("inputs".into(), Value::Null)].into_iter().chain(fields).chain(own.map(|(name, it)| (name.into(), it))),
        )
    }

    /// It is an error, unless a file that is not read may declare it.
    pub fn undeclared(&self, name: &str, place: &Place) -> Value {
        let (reason, place) = (format!("{name} is not declared"), Some(place.clone()));
        match self.config.reading.notes.borrow().has_unread_config {
            true => Value::unknown(reason, place),
            false => Value::failure(reason, place),
        }
    }
}
