//! The engine at work in one folder of code, with a data folder that no other revision or window shares.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::process::{Command, Stdio};
use std::rc::Weak;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;

use super::environment::pass_environment;
use super::folder::{Folder, Hold, MODULES_IN_PLACE};
use super::provider_lock::ProviderLock;
use super::terragrunt::{Launcher, Unit};
use super::{Activity, Diagnostic, Engine, EngineError, EngineLog, LockHolder, Setup, Supervised};
use crate::files;

const VARIABLES_FILE: &str = "tforch.tfvars.json";
pub(super) const BACKEND_RECORD: &str = "data/terraform.tfstate";
pub(super) const MODULE_MANIFEST: &str = "data/modules/modules.json";

pub(super) type Result<T> = std::result::Result<T, EngineError>;
pub(super) type Report<'a> = &'a mut dyn FnMut(Activity);

/// A module as `init` has recorded it.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct InstalledModule {
    /// The names of the calls that lead to it, joined by dots. Empty for the root module.
    pub key: String,
    pub source: String,
    pub version: String,
    pub dir: String,
}

impl InstalledModule {
    pub fn listed_in(manifest: &Utf8Path) -> Vec<Self> {
        let manifest: Json = serde_json::from_slice(&std::fs::read(manifest).unwrap_or_default()).unwrap_or_default();
        serde::Deserialize::deserialize(&manifest["Modules"]).unwrap_or_default()
    }
}

/// No other plan or apply runs in the folder while this lasts, since each may write archives there.
pub struct Reservation {
    pub(super) hold: Hold,
    /// The backend and the workspace are selected in `.terraform`.
    pub(super) is_selected: bool,
}

pub struct Workdir {
    pub(super) dir: Utf8PathBuf,
    pub(super) folder: Folder,
    pub(super) reservation: RefCell<Weak<Reservation>>,
    pub(super) private: Utf8PathBuf,
    pub(super) setup: Setup,
    pub(super) provider_lock: ProviderLock,
    pub(super) initialised: Cell<bool>,
    pub(super) lacks_workspace: Cell<bool>,
    pub(super) plan_errors: Cell<Vec<Diagnostic>>,
    /// The lineage in a local state file, once the engine has printed just what the file says. Then the file is the state.
    pub(super) verified_lineage: RefCell<Option<String>>,
    pub(super) unit: Option<Unit>,
    /// Terragrunt has prepared the folder, and no `init` has followed yet.
    pub(super) is_prepared: Cell<bool>,
    /// It plans with what Terragrunt was last seen to set, and not through Terragrunt.
    pub(super) plans_directly: Cell<bool>,
}

impl Workdir {
    pub fn new(dir: Utf8PathBuf, private: Utf8PathBuf, setup: Setup) -> io::Result<Self> {
        files::create_private_dir(&private)?;
        let folder = Folder::new(&setup.own, &dir);
        let launcher = || Launcher {
            engine: setup.engine.program.clone(),
            command_prefix: setup.command_prefix.clone(),
            inherited: setup.inherited.clone(),
            environment: setup.environment.clone(),
            workspace: setup.workspace.clone(),
            interrupt: setup.interrupt.clone(),
        };
        Ok(Self {
            unit: setup.unit.clone().map(|unit| Unit::new(unit, launcher(), &private)).transpose()?,
            is_prepared: Cell::new(false),
            plans_directly: Cell::new(false),
            provider_lock: ProviderLock::new(folder.clone(), &setup),
            folder,
            reservation: RefCell::default(),
            dir,
            private,
            setup,
            initialised: Cell::new(false),
            lacks_workspace: Cell::new(false),
            plan_errors: Cell::default(),
            verified_lineage: RefCell::default(),
        })
    }

    /// The same engine and environment in a private folder that needs no `init`.
    pub(super) fn beside(&self, dir: &Utf8Path) -> io::Result<Self> {
        let mut setup = self.setup.bare();
        setup
            .environment
            .extend(self.unit.iter().flat_map(Unit::environment).filter(|(name, _)| !name.starts_with("TF_")));
        Self::new(dir.into(), dir.join("private"), setup)
    }

    /// Where the engine runs, which for a unit may be Terragrunt's copy of its code.
    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    pub fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    pub fn engine(&self) -> &Engine {
        &self.setup.engine
    }

    pub(super) fn set_environment(&self, command: &mut Command) {
        pass_environment(command, &self.setup.inherited, &self.setup.environment);
        command.envs(self.unit.iter().flat_map(Unit::environment));
        command.envs(self.setup.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
        command.current_dir(&self.dir).env("PWD", &self.dir).env("TF_DATA_DIR", self.data());
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut words =
            self.setup.command_prefix.iter().map(Utf8Path::new).chain([self.setup.engine.program.as_path()]);
        let mut command = Command::new(words.next().unwrap_or(&self.setup.engine.program));
        self.set_environment(command.args(words).args(arguments).stdin(Stdio::null()));
        command
    }

    /// Starts what `command` has built. tforch passes values to an engine in files, so its own arguments can be logged.
    pub(super) fn spawn(&self, command: Command, stdout: File, stderr: File) -> io::Result<Supervised> {
        Supervised::spawn_showing(self.setup.command_prefix.len().saturating_sub(1), command, stdout, stderr)
    }

    pub(super) async fn check_interrupt(&self) -> Result<()> {
        if self.setup.interrupt.is_requested().await { Err(EngineError::Interrupted) } else { Ok(()) }
    }

    pub(super) fn data(&self) -> Utf8PathBuf {
        self.private.join("data")
    }

    /// A command that takes variables only if the code needs them early.
    pub(super) fn backend_command(&self, arguments: &[&str]) -> io::Result<Command> {
        let mut command = self.command(arguments);
        let engine = &self.setup.engine;
        // Terraform has such variables from 1.15 on, and refuses them for the commands that load no module.
        let takes_variables =
            engine.is_tofu || engine.is_at_least(15) && !matches!(arguments, ["workspace" | "force-unlock", ..]);
        if self.setup.needs_variables_early && takes_variables {
            self.pass_variables(&mut command, &self.private, &BTreeMap::new())?;
        }
        Ok(command)
    }

    /// Passes the stack's variables and then `further` ones, in a file in `folder`.
    pub(super) fn pass_variables(
        &self,
        command: &mut Command,
        folder: &Utf8Path,
        further: &BTreeMap<&str, &Json>,
    ) -> io::Result<()> {
        let mut values: BTreeMap<&str, &Json> =
            self.setup.vars.iter().map(|(name, value)| (name.as_str(), value)).collect();
        values.extend(further);
        let file = Some(folder.join(VARIABLES_FILE)).filter(|_| !values.is_empty());
        if let Some(file) = &file {
            files::write_whole(file, serde_json::json!(values).to_string().as_bytes(), 0o600)?;
        }
        command.args(self.setup.var_files.iter().chain(&file).map(|file| format!("-var-file={file}")));
        Ok(())
    }

    pub fn is_initialised(&self) -> bool {
        self.initialised.get()
    }

    /// Makes the next use run `init` again, after a user's command had the data folder in its hands.
    pub fn distrust(&self) {
        self.initialised.set(false);
    }

    /// Whether `init` found that the stack's workspace does not exist.
    pub fn lacks_workspace(&self) -> bool {
        self.lacks_workspace.get()
    }

    /// For a workspace that has come into being since `init`.
    pub fn assume_workspace(&self) {
        self.lacks_workspace.set(false);
    }

    /// The type and the settings of the backend that `init` set up. A stack with no backend block has none.
    pub fn backend_in_use(&self) -> Option<(String, Json)> {
        let mut record: Json = serde_json::from_slice(&std::fs::read(self.private.join(BACKEND_RECORD)).ok()?).ok()?;
        Some((record["backend"]["type"].as_str()?.into(), record["backend"].get_mut("config")?.take()))
    }

    /// The root module's folder, and those that `init` found for the modules that it calls.
    pub fn module_folders(&self) -> Vec<Utf8PathBuf> {
        let folders = self.installed_modules().into_iter().map(|module| module.dir);
        folders.chain([".".into()]).map(|folder| self.dir.join(folder)).collect()
    }

    /// The folder of each module by the names of the calls that lead to it, joined by dots. The root module has none.
    pub fn modules(&self) -> BTreeMap<String, Utf8PathBuf> {
        let called = self.installed_modules().into_iter().map(|module| (module.key, self.dir.join(module.dir)));
        called.chain([(String::new(), self.dir.clone())]).collect()
    }

    /// Where a file is that a plan has named. Between plans, downloaded modules are not in `.terraform`.
    pub fn locate(&self, named: &str) -> Utf8PathBuf {
        match Utf8Path::new(named).strip_prefix(MODULES_IN_PLACE) {
            Ok(within) => self.private.join("data/modules").join(within),
            Err(_) => self.dir.join(named),
        }
    }

    pub(super) fn installed_modules(&self) -> Vec<InstalledModule> {
        InstalledModule::listed_in(&self.private.join(MODULE_MANIFEST))
    }

    pub fn error_in(&self, events: &EngineLog) -> EngineError {
        self.with_local_holder(events.error())
    }

    pub(super) fn with_local_holder(&self, error: EngineError) -> EngineError {
        match (error, &self.setup.local_state) {
            // Through a link to the state, the engine looks for the holder's record in the wrong folder.
            (EngineError::Locked(holder), Some(state)) if holder.id.is_empty() => {
                EngineError::Locked(LockHolder::beside(state).map_or(holder, Box::new))
            }
            (error, _) => error,
        }
    }
}

pub(super) fn lock_argument(timeout: Option<Duration>) -> String {
    timeout.map_or_else(|| "-lock=false".into(), |timeout| format!("-lock-timeout={}ms", timeout.as_millis()))
}
