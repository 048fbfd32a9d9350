//! What Terragrunt gives to a unit's module, beyond what the module's own folder says.

use std::collections::{BTreeMap, BTreeSet};

use super::bodies::Arguments;
use super::trace::Seen;
use crate::finding::Place;
use crate::hcl::{Body, Value};

pub struct Given {
    /// The first line of the unit's configuration.
    pub top: Place,
    pub dir: String,
    /// What evaluating the configuration brought to light, and whether that was cut short.
    pub seen: Seen,
    pub is_spent: bool,
    /// Any other assignment wins over these.
    pub inputs: Arguments,
    /// The names of the other files in the unit's folder, which take the place of the module's.
    pub files_beside: BTreeSet<String>,
    /// Variable files that are generated, by name.
    pub generated_values: BTreeMap<String, Body>,
    /// From the engine's command line.
    pub var_files: Vec<String>,
    pub vars: Arguments,
    pub workspace: Option<Value>,
    pub backend: Option<GivenBackend>,
    /// Code that is not read may have a backend block.
    pub may_have_unseen_backend: bool,
    /// The engine runs in a copy of the module, whose path is not known.
    pub runs_in_cache: bool,
}

pub struct GivenBackend {
    pub kind: Value,
    pub settings: Value,
    /// It takes the place of a backend block. Otherwise it completes one.
    pub is_generated: bool,
    pub place: Place,
}

impl Given {
    pub fn new(top: Place, dir: &str) -> Self {
        Self {
            top,
            dir: dir.into(),
            seen: Seen::default(),
            is_spent: false,
            inputs: Arguments::new(),
            files_beside: BTreeSet::new(),
            generated_values: BTreeMap::new(),
            var_files: Vec::new(),
            vars: Arguments::new(),
            workspace: None,
            backend: None,
            may_have_unseen_backend: false,
            runs_in_cache: false,
        }
    }

    /// The kind, the settings and the place of the unit's backend, unless the module's own block, if any, says it all.
    pub fn backend_over(&self, written: &Value) -> Option<(Value, Value, Place)> {
        let Some(GivenBackend { kind, settings, is_generated, place }) = &self.backend else {
            let unknown = Value::unknown("the backend may be in code that is not read", Some(self.top.clone()));
            let is_open = self.may_have_unseen_backend && *written == Value::Null;
            return is_open.then(|| (unknown, Value::Null, self.top.clone()));
        };
        let settings = match written.as_map().zip(settings.as_map()).filter(|_| !is_generated) {
            Some((written, given)) => Value::map(written.clone().into_iter().chain(given.clone())),
            None => settings.clone(),
        };
        Some((kind.clone(), settings, place.clone()))
    }
}
