//! Running Terragrunt for one unit, and what those runs have shown.

mod dependencies;
mod prepare;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::{Command, Stdio};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;

use super::call::{Call, EngineRun, Instructions, MARKER, Read, SHIM, SUPERVISOR};
use super::generated::{Originals, remove_skipped};
use super::outputs::{Outputs, values_of};
use super::program::Terragrunt;
use crate::files;
use crate::graph::is_credential;
use crate::tf::child::contents;
use crate::tf::environment::pass_environment;
use crate::tf::{Activity, EngineError, Interrupt, Supervised, documents, plain_text};

type Result<T> = std::result::Result<T, EngineError>;
type Report<'a> = &'a mut dyn FnMut(Activity);

const VARIABLE: &str = "TF_VAR_";

pub struct UnitSetup {
    pub terragrunt: Rc<Terragrunt>,
    pub dir: Utf8PathBuf,
    /// The configuration file of each dependency whose state it reads, by the name of the reference.
    pub dependencies: BTreeMap<String, Utf8PathBuf>,
    /// Terragrunt evaluates `inputs` for every command, so outputs that do not exist yet need some value before the unit's
    /// state can be opened. These are tried in turn.
    pub stand_ins: Vec<Outputs>,
    pub secret_variables: BTreeSet<String>,
    /// It has `extra_arguments`, or generates files that need care.
    pub needs_rendering: bool,
}

/// What Terragrunt shares with the engine.
pub struct Launcher {
    pub engine: Utf8PathBuf,
    pub command_prefix: Vec<String>,
    pub inherited: Rc<BTreeMap<String, String>>,
    pub environment: BTreeMap<String, String>,
    pub workspace: Option<String>,
    pub interrupt: Interrupt,
}

pub struct Unit {
    pub setup: Rc<UnitSetup>,
    launcher: Launcher,
    home: Utf8PathBuf,
    known: RefCell<Observed>,
    originals: Rc<Originals>,
}

#[derive(Default)]
struct Observed {
    /// The index of the stand-ins that Terragrunt has accepted.
    stand_ins: usize,
    /// By the name of the reference.
    live: BTreeMap<String, Read>,
    /// What Terragrunt was given for each dependency that it asked for in its latest run.
    given: BTreeMap<String, Json>,
    /// What it sets for the engine, which tforch's direct calls need too.
    environment: BTreeMap<String, String>,
    secrets: Vec<Json>,
}

impl Unit {
    pub fn new(setup: Rc<UnitSetup>, launcher: Launcher, private: &Utf8Path) -> io::Result<Self> {
        let home = files::canonicalize(private)?.join("terragrunt");
        files::create_private_dir(home.join("download"))?;
        Ok(Self { originals: Originals::in_folder(&setup.dir), setup, launcher, home, known: RefCell::default() })
    }

    pub fn environment(&self) -> BTreeMap<String, String> {
        self.known.borrow().environment.clone()
    }

    /// With no value, the engine is not given it.
    pub fn set_input(&self, name: &str, value: Option<String>) {
        let (environment, name) = (&mut self.known.borrow_mut().environment, format!("{VARIABLE}{name}"));
        environment.remove(&name);
        environment.extend(value.map(|value| (name, value)));
    }

    /// For an `init` with another backend than the unit's.
    pub fn forget_backend(&self) {
        self.known.borrow_mut().environment.remove("TF_CLI_ARGS_init");
    }

    pub fn take_secrets(&self) -> Vec<Json> {
        std::mem::take(&mut self.known.borrow_mut().secrets)
    }

    /// The live outputs of each dependency, unless it is among these `others`.
    fn instructions(&self, others: &BTreeMap<String, Outputs>) -> Instructions {
        let known = self.known.borrow();
        let mut answers: BTreeMap<_, _> =
            known.live.values().map(|it| (it.identity.clone(), it.outputs.clone())).collect();
        answers
            .extend(others.iter().filter_map(|(name, it)| Some((known.live.get(name)?.identity.clone(), it.clone()))));
        Instructions {
            engine: self.launcher.engine.clone(),
            download_dir: self.home.join("download"),
            data_dirs: self.home.join("dependencies"),
            answers,
            stand_ins: self.setup.stand_ins.get(known.stand_ins).cloned().unwrap_or_default(),
            workspace: self.launcher.workspace.clone(),
            ..Instructions::default()
        }
    }

    /// `first` stands before the command prefix.
    fn command(&self, first: &[&str], call: &Call, dir: &Utf8Path, arguments: &[String]) -> Command {
        let Launcher { command_prefix, inherited, environment, .. } = &self.launcher;
        let prefix = first.iter().copied().chain(command_prefix.iter().map(String::as_str));
        let mut words = prefix.chain([self.setup.terragrunt.program.as_str()]);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(dir).env("PWD", dir).stdin(Stdio::null());
        pass_environment(&mut command, inherited, environment);
        Terragrunt::set_environment(&mut command);
        command.env("TG_TF_PATH", call.folder.join(SHIM)).env("TG_DOWNLOAD_DIR", self.home.join("download"));
        match arguments.split_first() {
            // A dependency may need an `init` of its own, unless the shim answers for it.
            Some((verb, _)) if verb == "init" => command.args(["run", "--", verb, MARKER]),
            Some((verb, rest)) => command.args(["run", "--no-auto-init", "--", verb, MARKER]).args(rest),
            None => command.args(["render", "--json"]),
        };
        command
    }

    /// With no arguments in the instructions, it renders the configuration. The call is over, but not yet removed.
    async fn run(
        &self,
        dir: &Utf8Path,
        instructions: &Instructions,
        report: Report<'_>,
    ) -> Result<(FinishedCall, Result<Vec<u8>>)> {
        let scratch = camino_tempfile::tempdir_in(&self.home)?;
        let call = Call::create(scratch.path().join("call"), instructions)?;
        let (stdout, stderr) = (tempfile::tempfile_in(&self.home)?, tempfile::tempfile_in(&self.home)?);
        let command = self.command(&[], &call, dir, &instructions.own);
        let hidden = self.launcher.command_prefix.len();
        let child = Supervised::spawn_showing(hidden, command, stdout.try_clone()?, stderr.try_clone()?)?;
        let ending = child.wait(&self.launcher.interrupt, None, |_| report(Activity::Tick)).await?;
        if ending.interrupted {
            return Err(EngineError::Interrupted);
        }
        self.learn_from(&call);
        let failed = || Ok::<_, io::Error>(EngineError::from_terragrunt(&plain_text(&contents(&stderr)?)));
        let result = if ending.status.success() { Ok(contents(&stdout)?) } else { Err(failed()?) };
        Ok((FinishedCall { call, _scratch: scratch }, result))
    }

    /// Notes which dependencies it asked for, and each secret that has passed through the shim.
    pub fn learn_from(&self, call: &Call) {
        let (reads, known) = (call.reads(), &mut *self.known.borrow_mut());
        let given = |(name, live): (&String, &Read)| {
            Some((name.clone(), values_of(&reads.iter().find(|read| read.identity == live.identity)?.outputs)))
        };
        known.given = known.live.iter().filter_map(given).collect();
        let sensitive = reads.iter().flat_map(|read| read.outputs.values()).filter(|output| output.sensitive);
        known.secrets.extend(sensitive.map(|output| output.value.clone()));
        let Some(received) = call.received() else { return };
        let settings = received.arguments.iter().filter_map(|it| it.strip_prefix("-backend-config=")?.split_once('='));
        let variables = received.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let is_secret = |(name, value): &(&str, &str)| {
            let input = name.strip_prefix(VARIABLE);
            input.is_some_and(|name| self.setup.secret_variables.contains(name))
                || (input.is_none()
                    && is_credential(name)
                    && self.launcher.inherited.get(*name).is_none_or(|it| it != value))
        };
        known.secrets.extend(settings.chain(variables).filter(is_secret).map(|(_, value)| value.into()));
    }

    /// The configuration as Terragrunt evaluates it, if dependencies had these outputs.
    pub async fn render(&self, outputs: &BTreeMap<String, Outputs>, report: Report<'_>) -> Result<Json> {
        self.render_with(&self.instructions(outputs), report).await
    }

    async fn render_with(&self, instructions: &Instructions, report: Report<'_>) -> Result<Json> {
        let printed = self.run(&self.setup.dir, instructions, report).await?.1?;
        // What `run_cmd` prints comes before it.
        let rendered = documents(&printed).flatten().filter(|it| it.fields.contains_key("inputs")).last();
        let rendered = rendered.and_then(|it| serde_json::from_slice(it.text).ok());
        rendered.ok_or_else(|| EngineError::from_terragrunt("`render --json` printed no configuration."))
    }

    /// The command that has Terragrunt make an `engine` call, with its hooks. The engine writes to `log`, and gets none
    /// of the `withheld` inputs.
    pub fn wrap(
        &self,
        engine: &Command,
        log: &Utf8Path,
        lock_file: Option<String>,
        withheld: &[String],
    ) -> io::Result<Command> {
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let own: Vec<_> = engine.get_args().skip(self.launcher.command_prefix.len()).map(text).collect();
        let ours = engine.get_envs().filter(|(name, _)| *name == "TF_DATA_DIR" || *name == "TF_WORKSPACE");
        let mut environment: BTreeMap<_, _> = ours.map(|(name, value)| (text(name), value.map(text))).collect();
        environment.extend(withheld.iter().map(|name| (format!("{VARIABLE}{name}"), None)));
        let dir = engine.get_current_dir().and_then(Utf8Path::from_path).unwrap_or(&self.setup.dir).to_owned();
        let run = Some(EngineRun { dir, log: log.into(), environment, lock_file });
        let mut instructions = Instructions { own, run, ..self.instructions(&BTreeMap::new()) };
        if instructions.answers.is_empty() {
            instructions.stand_ins.clear();
        }
        let (call, said) =
            (Call::create(Call::of_log(log).folder, &instructions)?, log.with_extension("terragrunt.log"));
        files::append_private(&said)?;
        if instructions.own[0] == "plan" {
            remove_skipped(&self.home);
        }
        let supervisor = ["sh", "-c", SUPERVISOR, "sh", call.folder.as_str(), said.as_str()];
        Ok(self.command(&supervisor, &call, &self.setup.dir, &instructions.own))
    }
}

struct FinishedCall {
    call: Call,
    _scratch: camino_tempfile::Utf8TempDir,
}
