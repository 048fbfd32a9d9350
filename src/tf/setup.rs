//! How the engine is to be run for one stack.

use std::collections::BTreeMap;
use std::rc::Rc;

use camino::Utf8PathBuf;
use serde_json::Value as Json;

use super::{Engine, Interrupt, UnitSetup};
use crate::files::TforchDir;

#[derive(Clone)]
pub struct Setup {
    pub engine: Rc<Engine>,
    pub own: TforchDir,
    /// Words that stand before the engine on its command line.
    pub command_prefix: Vec<String>,
    pub inherited: Rc<BTreeMap<String, String>>,
    pub environment: BTreeMap<String, String>,
    pub interrupt: Interrupt,
    /// Absent for the default workspace.
    pub workspace: Option<String>,
    /// False for HCP Terraform, where `init` needs to be told the workspace.
    pub has_default_workspace: bool,
    /// It has a `cloud` block in place of a backend.
    pub is_cloud: bool,
    pub backend_files: Vec<Utf8PathBuf>,
    pub backend_values: BTreeMap<String, Json>,
    pub var_files: Vec<Utf8PathBuf>,
    pub vars: BTreeMap<String, Json>,
    /// The code has expressions that the engine evaluates for every command, and not only for a plan.
    pub needs_variables_early: bool,
    /// Where providers are kept, if the stack needs any.
    pub provider_cache: Option<Utf8PathBuf>,
    /// Where the versions that `init` chooses are kept, so that they stay the same through a window.
    pub lock_file_keep: Option<Utf8PathBuf>,
    /// The stack's folder in the working tree, also when the engine runs in a private one.
    pub users_folder: Option<Utf8PathBuf>,
    /// The real state file, if the backend is `local`.
    pub local_state: Option<Utf8PathBuf>,
    /// A `backend "local"` block names `terraform.tfstate` in the stack's own folder.
    pub names_default_state_file: bool,
    /// The engine encrypts, so a kept plan gets no JSON beside it, which would hold the state in clear.
    pub keeps_plans_sealed: bool,
    /// The settings in a `backend "local"` block, as JSON.
    pub local_backend_block: Option<String>,
    /// Present if Terragrunt runs the engine.
    pub unit: Option<Rc<UnitSetup>>,
}

impl Setup {
    /// The same program and credentials, for a configuration with no backend, variables or providers.
    pub(super) fn bare(&self) -> Self {
        Self {
            workspace: None,
            var_files: Vec::new(),
            vars: BTreeMap::new(),
            needs_variables_early: false,
            provider_cache: None,
            lock_file_keep: None,
            users_folder: None,
            local_state: None,
            unit: None,
            ..self.clone()
        }
    }

    /// The backend's values as a file for `-backend-config`. On a command line, other users could read them.
    pub(super) fn backend_text(&self) -> String {
        let literal = |value: &Json| value.to_string().replace("${", "$${").replace("%{", "%%{");
        let setting = |(name, value): (&String, &Json)| format!("{name} = {}\n", literal(value));
        let entry = |(name, value): (&String, &Json)| match value.as_object().filter(|_| name == "workspaces") {
            Some(fields) => format!("{name} {{\n{}}}\n", fields.iter().map(setting).collect::<String>()),
            None => setting((name, value)),
        };
        self.backend_values.iter().map(entry).collect()
    }
}
