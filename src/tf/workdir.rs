//! The engine at work in one folder of code, with a data folder that no other revision or window shares.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Weak;
use std::time::Duration;

use serde_json::Value as Json;

use super::child::contents;
use super::environment::curate;
use super::events::{Diagnostic, Follower};
use super::folder::{Folder, MODULES_IN_PLACE};
use super::provider_lock::ProviderLock;
use super::{
    Activity, Apply, Engine, EngineError, EngineLog, LockHolder, Plan, Reservation, Session, Setup, State, Supervised,
    plain_text,
};
use crate::files;

const VARIABLES_FILE: &str = "tforch.tfvars.json";
pub(super) const BACKEND_RECORD: &str = "data/terraform.tfstate";
pub(super) const MODULE_MANIFEST: &str = "data/modules/modules.json";

pub(super) type Result<T> = std::result::Result<T, EngineError>;
pub(super) type Report<'a> = &'a mut dyn FnMut(Activity);

#[derive(Default)]
pub struct PlanRequest<'a> {
    pub variables: BTreeMap<&'a str, &'a Json>,
    /// How long to wait for the lock. Without this the plan takes none, and blocks nobody.
    pub lock: Option<Duration>,
    /// Where to keep the plan and its JSON. Otherwise it is deleted once read, since the engine would apply it.
    pub keep_in: Option<&'a Path>,
    /// Only its changes matter. One that has none is then not read, and tells nothing of the state or the outputs.
    pub for_changes_only: bool,
}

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
    pub fn listed_in(manifest: &Path) -> Vec<Self> {
        let manifest: Json = serde_json::from_slice(&std::fs::read(manifest).unwrap_or_default()).unwrap_or_default();
        serde::Deserialize::deserialize(&manifest["Modules"]).unwrap_or_default()
    }
}

/// How a command has ended.
pub(super) struct Answer {
    succeeded: bool,
    printed: Vec<u8>,
    complaints: Vec<String>,
}

impl Answer {
    pub fn into_output(self) -> Result<Vec<u8>> {
        if self.succeeded { Ok(self.printed) } else { Err(EngineError::Failed(self.complaints)) }
    }
}

pub struct Workdir {
    pub(super) dir: PathBuf,
    pub(super) folder: Folder,
    pub(super) reservation: RefCell<Weak<Reservation>>,
    pub(super) private: PathBuf,
    pub(super) setup: Setup,
    pub(super) provider_lock: ProviderLock,
    pub(super) initialised: Cell<bool>,
    pub(super) lacks_workspace: Cell<bool>,
    plan_errors: Cell<Vec<Diagnostic>>,
    /// The digest of a local state file, of which the engine has printed just what the file says.
    vouched_for: Cell<Option<String>>,
}

impl Workdir {
    pub const PLAN_FILE: &str = "plan.bin";
    const PLAN_JSON: &str = "plan.json";
    const SPENT_PLAN: &str = "spent.bin";

    pub fn new(dir: PathBuf, private: PathBuf, setup: Setup) -> io::Result<Self> {
        files::create_private_dir(&private)?;
        let folder = Folder::new(&setup.own, &dir);
        Ok(Self {
            provider_lock: ProviderLock::new(folder.clone(), &setup),
            folder,
            reservation: RefCell::default(),
            dir,
            private,
            setup,
            initialised: Cell::new(false),
            lacks_workspace: Cell::new(false),
            plan_errors: Cell::default(),
            vouched_for: Cell::default(),
        })
    }

    /// The same engine and environment in a private folder that needs no `init`.
    pub(super) fn beside(&self, dir: &Path) -> io::Result<Self> {
        Self::new(dir.into(), dir.join("private"), self.setup.bare())
    }

    pub fn engine(&self) -> &Engine {
        &self.setup.engine
    }

    /// Sets a user's command up to run in the folder, where the engine then finds this backend and these providers.
    pub fn prepare(&self, session: &Session, command: &mut Command) -> io::Result<()> {
        self.set_environment(command);
        self.launch_in(session, command)
    }

    fn set_environment(&self, command: &mut Command) {
        curate(command, &self.setup.inherited, &self.setup.environment);
        command.envs(self.setup.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
        command.current_dir(&self.dir).env("PWD", &self.dir).env("TF_DATA_DIR", self.data());
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut words = self.setup.command_prefix.iter().map(Path::new).chain([self.setup.engine.program.as_path()]);
        let mut command = Command::new(words.next().unwrap_or(&self.setup.engine.program));
        self.set_environment(command.args(words).args(arguments).stdin(Stdio::null()));
        command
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
    fn pass_variables(&self, command: &mut Command, folder: &Path, further: &BTreeMap<&str, &Json>) -> io::Result<()> {
        let mut values: BTreeMap<&str, &Json> =
            self.setup.vars.iter().map(|(name, value)| (name.as_str(), value)).collect();
        values.extend(further);
        let file = Some(folder.join(VARIABLES_FILE)).filter(|_| !values.is_empty());
        if let Some(file) = &file {
            files::write_whole(file, serde_json::json!(values).to_string().as_bytes(), 0o600)?;
        }
        command.args(self.setup.var_files.iter().chain(&file).map(|file| format!("-var-file={}", file.display())));
        Ok(())
    }

    async fn run(&self, command: Command, report: Report<'_>) -> Result<Answer> {
        let session = self.session(report).await?;
        self.run_in(&session, command, report).await
    }

    pub(super) async fn run_in(&self, session: &Session, mut command: Command, report: Report<'_>) -> Result<Answer> {
        session.cover(&mut command)?;
        if self.setup.interrupt.is_requested().await {
            return Err(EngineError::Interrupted);
        }
        let (stdout, stderr) = (tempfile::tempfile_in(&self.private)?, tempfile::tempfile_in(&self.private)?);
        let child = Supervised::spawn(command, stdout.try_clone()?, stderr.try_clone()?)?;
        let ending = child.wait(&self.setup.interrupt, None, |_| report(Activity::Tick)).await?;
        if ending.interrupted {
            return Err(EngineError::Interrupted);
        }
        let (printed, complaints) = (contents(&stdout)?, contents(&stderr)?);
        let said = plain_text(&complaints);
        // Source snippets are numbered lines of the user's code, which may hold a credential.
        let is_snippet =
            |line: &str| line.trim_start().split_once(':').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        let lines = said.lines().skip_while(|line| said.contains("Error") && !line.contains("Error"));
        let mut lines: Vec<String> =
            lines.filter(|line| !line.trim().is_empty() && !is_snippet(line)).map(String::from).collect();
        if lines.is_empty() {
            lines.push(format!("the engine ended with {}", ending.status));
        }
        Ok(Answer { succeeded: ending.status.success(), printed, complaints: lines })
    }

    pub(super) async fn output(&self, command: Command, report: Report<'_>) -> Result<Vec<u8>> {
        self.run(command, report).await?.into_output()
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

    pub async fn pull(&self, report: Report<'_>) -> Result<State> {
        if self.lacks_workspace() {
            return Ok(State::default());
        }
        let file = self.setup.local_state.as_ref().and_then(|path| std::fs::read(path).ok());
        let (digest, stored) = (file.as_ref().map(files::digest), file.and_then(|bytes| State::parse(&bytes)));
        let is_vouched_for = digest.is_some() && self.vouched_for.take() == digest;
        let stored = match stored {
            Some(state) if is_vouched_for => {
                self.vouched_for.set(digest);
                return Ok(state);
            }
            stored => stored.map(|state| (state.serial, state.digests(), state.lineage)),
        };
        let printed = self.output(self.backend_command(&["state", "pull", "-no-color"])?, report).await?;
        let state = State::read(&printed)?;
        let agrees = stored.is_some_and(|stored| stored == (state.serial, state.digests(), state.lineage.clone()));
        self.vouched_for.set(digest.filter(|_| agrees));
        Ok(state)
    }

    /// Checks the code alone, without reading any state.
    pub async fn validate(&self, report: Report<'_>) -> Result<()> {
        #[derive(serde::Deserialize)]
        struct Verdict {
            diagnostics: Vec<Diagnostic>,
        }
        let Answer { succeeded, printed, complaints } =
            self.run(self.backend_command(&["validate", "-json"])?, report).await?;
        let diagnostics = super::document::<Verdict>(&printed).map(|verdict| verdict.diagnostics);
        let errors: Vec<_> =
            diagnostics.iter().flatten().filter(|said| said.is_error()).flat_map(Diagnostic::lines).collect();
        match (succeeded, errors.is_empty()) {
            (true, true) => Ok(()),
            (false, true) => Err(EngineError::Failed(complaints)),
            (_, false) => Err(EngineError::Failed(errors)),
        }
    }

    pub async fn plan(&self, request: &PlanRequest<'_>, report: Report<'_>) -> Result<Plan> {
        if self.setup.interrupt.is_requested().await {
            return Err(EngineError::Interrupted);
        }
        let scratch = tempfile::Builder::new().prefix("plan-").tempdir_in(&self.private)?;
        let folder = request.keep_in.unwrap_or(scratch.path());
        let (file, log) = (folder.join(Self::PLAN_FILE), scratch.path().join("plan.log"));
        let mut command = self.command(&["plan", "-input=false", "-json", &lock_argument(request.lock)]);
        command.arg(format!("-out={}", file.display())).args(request.for_changes_only.then_some("-detailed-exitcode"));
        self.pass_variables(&mut command, folder, &request.variables)?;
        let session = self.reserved_session(report).await?;
        self.launch_in(&session, &mut command)?;
        // Planning in a workspace creates it.
        self.assume_workspace();
        let output = files::append_private(&log)?.into_file();
        let mut follower = Follower::open(&log)?;
        let child = Supervised::spawn(command, output.try_clone()?, output)?;
        let ending = child.wait(&self.setup.interrupt, None, |stopping| follower.tick(stopping, report)).await?;
        drop(session);
        let transcript = follower.finish(report);
        if ending.interrupted {
            return Err(EngineError::Interrupted);
        }
        let has_changes = request.for_changes_only && transcript.planned && ending.status.code() == Some(2);
        if !(ending.status.success() || has_changes) || transcript.has_errors() {
            self.plan_errors.set(transcript.errors.clone());
            return Err(self.error_in(&transcript));
        }
        if transcript.is_targeted {
            return Err(EngineError::Failed(vec![
                "The engine was given -target or -exclude, so its plan leaves part of the stack out.".into(),
                "tforch passes neither. Look for TF_CLI_ARGS in what the `command_prefix` or a wrapper loads.".into(),
            ]));
        }
        // Wrappers lose the exit code that tells of changes, so the events must say that there are none, too.
        if request.for_changes_only && !has_changes && transcript.planned && !transcript.has_news {
            return Ok(Plan::default());
        }
        let printed = self.show(&file, report).await?;
        if request.keep_in.is_some() && !self.setup.keeps_plans_sealed {
            files::write_whole(&folder.join(Self::PLAN_JSON), &printed, 0o600)?;
        }
        Plan::read(&printed)
    }

    async fn show(&self, file: &Path, report: Report<'_>) -> Result<Vec<u8>> {
        let mut show = self.backend_command(&["show", "-json", "-no-color"])?;
        show.arg(file);
        self.output(show, report).await
    }

    /// The plan that is kept in a folder, also after it has been spent.
    pub async fn kept_plan(&self, folder: &Path) -> Option<Plan> {
        if let Ok(printed) = std::fs::read(folder.join(Self::PLAN_JSON)) {
            return Plan::parse(&printed);
        }
        let file =
            [Self::PLAN_FILE, Self::SPENT_PLAN].map(|name| folder.join(name)).into_iter().find(|file| file.exists())?;
        Plan::parse(&self.show(&file, &mut |_| {}).await.ok()?)
    }

    /// An engine accepts a plan again if the first apply died before saving, and would repeat its work. So the file
    /// is deleted, or put aside if nothing else tells what it held.
    pub fn spend_plan(folder: &Path) {
        let file = folder.join(Self::PLAN_FILE);
        // An earlier run may have done so already.
        let _ = if folder.join(Self::PLAN_JSON).exists() {
            std::fs::remove_file(file)
        } else {
            std::fs::rename(file, folder.join(Self::SPENT_PLAN))
        };
    }

    /// What the engine said of the latest plan that failed.
    pub fn take_plan_errors(&self) -> Vec<Diagnostic> {
        self.plan_errors.take()
    }

    /// The root module's folder, and those that `init` found for the modules that it calls.
    pub fn module_folders(&self) -> Vec<PathBuf> {
        let folders = self.installed_modules().into_iter().map(|module| module.dir);
        folders.chain([".".into()]).map(|folder| self.dir.join(folder)).collect()
    }

    /// The folder of each module by the names of the calls that lead to it, joined by dots. The root module has none.
    pub fn modules(&self) -> BTreeMap<String, PathBuf> {
        let called = self.installed_modules().into_iter().map(|module| (module.key, self.dir.join(module.dir)));
        called.chain([(String::new(), self.dir.clone())]).collect()
    }

    /// Where a file is that a plan has named. Between plans, downloaded modules are not in `.terraform`.
    pub fn locate(&self, named: &str) -> PathBuf {
        match Path::new(named).strip_prefix(MODULES_IN_PLACE) {
            Ok(within) => self.private.join("data/modules").join(within),
            Err(_) => self.dir.join(named),
        }
    }

    pub(super) fn installed_modules(&self) -> Vec<InstalledModule> {
        InstalledModule::listed_in(&self.private.join(MODULE_MANIFEST))
    }

    /// The engine's own rendering of a kept plan.
    pub async fn plan_text(&self, folder: &Path) -> Result<String> {
        let mut command = self.backend_command(&["show", "-no-color"])?;
        command.arg(folder.join(Self::PLAN_FILE));
        Ok(plain_text(&self.output(command, &mut |_| {}).await?))
    }

    pub fn error_in(&self, transcript: &EngineLog) -> EngineError {
        self.with_local_holder(transcript.error())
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

    /// Starts to apply a kept plan. The log stays locked for as long as the engine lives, which is how a later
    /// process can tell that it still does.
    pub fn start_apply(
        &self,
        session: Session,
        folder: &Path,
        variables: &BTreeMap<&str, &Json>,
        lock_timeout: Duration,
        log: &Path,
    ) -> io::Result<Apply> {
        let mut command = self.command(&["apply", "-input=false", "-json", &lock_argument(Some(lock_timeout))]);
        self.launch_in(&session, &mut command)?;
        // OpenTofu refuses a plan whose values differ from those in terraform.tfvars, unless they are given again.
        if self.setup.engine.is_at_least(10) {
            self.pass_variables(&mut command, folder, variables)?;
        }
        command.arg(folder.join(Self::PLAN_FILE));
        let output = files::append_private(log)?.into_file();
        output.lock()?;
        let child = Supervised::spawn(command, output.try_clone()?, output.try_clone()?)?;
        Ok(Apply { pid: Some(child.pid), child: Some((child, session, output)), log: log.into() })
    }
}

pub(super) fn lock_argument(timeout: Option<Duration>) -> String {
    timeout.map_or_else(|| "-lock=false".into(), |timeout| format!("-lock-timeout={}ms", timeout.as_millis()))
}
