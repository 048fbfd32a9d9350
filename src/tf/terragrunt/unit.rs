//! The runs of Terragrunt for one unit: reading its dependencies, preparing its folder, and calling the engine.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::{Command, Stdio};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;

use super::arguments::{only, refuse_extra_arguments};
use super::call::{Call, EngineRun, Instructions, LOCK_FILE, MARKER, Read, SHIM, SUPERVISOR};
use super::generated::{Originals, note_skipped, remove_skipped};
use super::outputs::{Outputs, values_of};
use super::program::Terragrunt;
use crate::files;
use crate::graph::is_credential;
use crate::hcl::quoted;
use crate::tf::child::contents;
use crate::tf::environment::pass_environment;
use crate::tf::{Activity, EngineError, Interrupt, StateRead, Supervised, documents, plain_text};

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

    pub fn given_outputs(&self) -> BTreeMap<String, Json> {
        self.known.borrow().given.clone()
    }

    pub fn live_outputs(&self) -> BTreeMap<String, Outputs> {
        self.known.borrow().live.iter().map(|(name, read)| (name.clone(), read.outputs.clone())).collect()
    }

    /// The dependencies as a plan's reads, with what their states held.
    pub fn reads(&self) -> Vec<StateRead> {
        let read = |(name, outputs): (String, Outputs)| StateRead {
            address: name.clone(),
            name,
            arguments: None,
            outputs: Some(values_of(&outputs)),
        };
        self.live_outputs().into_iter().map(read).collect()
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

    /// Runs it with each of the stand-ins, until Terragrunt accepts some. The first failure is the one that is told.
    async fn with_stand_ins<T>(&self, mut attempt: impl AsyncFnMut(Instructions) -> Result<T>) -> Result<T> {
        let (mut first, start, count) = (None, self.known.borrow().stand_ins, self.setup.stand_ins.len().max(1));
        for at in (start..start + count).map(|at| at % count) {
            self.known.borrow_mut().stand_ins = at;
            match attempt(Instructions { answers: BTreeMap::new(), ..self.instructions(&BTreeMap::new()) }).await {
                Err(error @ EngineError::UnitFailed(_)) => first = first.or(Some(error)),
                done => return done,
            }
        }
        self.known.borrow_mut().stand_ins = start;
        Err(first.unwrap_or(EngineError::Interrupted))
    }

    /// Reads each dependency as Terragrunt does, through a configuration that has nothing else.
    pub async fn read_dependencies(&self, report: Report<'_>) -> Result<()> {
        for (name, file) in &self.setup.dependencies {
            let probe = camino_tempfile::tempdir_in(&self.home)?;
            let text = format!("dependency \"it\" {{\n  config_path = {}\n}}\n", quoted(file.as_str()));
            fs_err::write(probe.path().join("terragrunt.hcl"), text)?;
            let read = async |instructions: Instructions| {
                let (ended, result) = self.run(probe.path(), &instructions, report).await?;
                // Any earlier ones were those of its own dependencies.
                result.map(|_| ended.call.reads().pop())
            };
            let read = self.with_stand_ins(read).await?;
            let unread = || EngineError::from_terragrunt(&format!("It did not read the state of {name}."));
            self.known.borrow_mut().live.insert(name.clone(), read.ok_or_else(unread)?);
        }
        Ok(())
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

    /// Has Terragrunt download the source and generate its files, and gives the folder in which the engine is to run.
    pub async fn prepare(&self, report: Report<'_>) -> Result<Utf8PathBuf> {
        let mut rendered = Json::Null;
        if self.setup.needs_rendering {
            rendered = self.with_stand_ins(async |it| self.render_with(&it, report).await).await?;
        }
        // The shim would see those of `apply` only once that has been recorded as started.
        refuse_extra_arguments(&rendered)?;
        let (kept, found) = (["backend-config", "plugin-dir", "var", "var-file"], self.originals.look(&rendered));
        let dir = self
            .with_stand_ins(async |instructions| self.capture_call("init", instructions, &kept, report).await)
            .await?;
        let is_in_place = !dir.starts_with(&self.home);
        // A file of the user's own is theirs to keep, whatever its first line says.
        for (file, _) in found.iter().filter(|(_, content)| is_in_place && content.is_some()) {
            let blocks = rendered["generate"].as_object_mut().into_iter();
            blocks.for_each(|blocks| {
                blocks.retain(|_, it| it["path"].as_str().is_none_or(|path| self.setup.dir.join(path) != *file))
            });
        }
        if is_in_place {
            self.originals.keep(found);
        }
        note_skipped(&self.home, &dir, &rendered)?;
        Ok(dir)
    }

    /// Readies a plan that tforch makes by itself, as if dependencies had these outputs.
    pub async fn prepare_plan(&self, outputs: &BTreeMap<String, Outputs>, report: Report<'_>) -> Result<Utf8PathBuf> {
        self.capture_call("plan", self.instructions(outputs), &["var", "var-file", "parallelism"], report).await
    }

    /// Learns how Terragrunt would make a call, so that tforch can make it. A hook that comes after the call finds nothing
    /// done, so its failure does not count.
    async fn capture_call(
        &self,
        verb: &str,
        instructions: Instructions,
        kept: &[&str],
        report: Report<'_>,
    ) -> Result<Utf8PathBuf> {
        let instructions = Instructions { own: vec![verb.into()], ..instructions };
        remove_skipped(&self.home);
        let (ended, result) = self.run(&self.setup.dir, &instructions, report).await?;
        let Some(mut received) = ended.call.received().filter(|it| it.is_accepted) else {
            let skipped = "It did not run the engine. Look for `skip`, or for an `exclude` or `engine` block.";
            return Err(result.err().unwrap_or_else(|| EngineError::from_terragrunt(skipped)));
        };
        if let Some(text) = &received.lock_file {
            fs_err::write(received.dir.join(LOCK_FILE), text)?;
        }
        // In the environment, other users cannot read them.
        let name = format!("TF_CLI_ARGS_{verb}");
        let arguments = only(&received.all_arguments(verb), kept);
        let joined = shlex::try_join(arguments.iter().map(String::as_str)).map_err(io::Error::other)?;
        let is_ours = |name: &str| ["TF_CLI_ARGS", "TG_"].iter().any(|start| name.starts_with(start));
        received.environment.retain(|name, _| !is_ours(name) && !["TF_DATA_DIR", "PWD"].contains(&name.as_str()));
        let known = &mut self.known.borrow_mut().environment;
        known.retain(|name, _| name.starts_with("TF_CLI_ARGS"));
        known.extend(received.environment.into_iter().chain([(name, joined)]));
        Ok(received.dir)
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
