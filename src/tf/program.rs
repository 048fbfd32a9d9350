//! Which engine to run.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::panic::resume_unwind;
use std::process::{Command, Stdio};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::child::{Ending, contents};
use super::environment::pass_environment;
use super::{Interrupt, Supervised, plain_text};
use crate::finding::{Code, Finding, Result, error};

/// The minor versions from which windows have been run.
const OLDEST_TERRAFORM: u32 = 5;
const OLDEST_OPENTOFU: u32 = 9;
/// A version manager may first have to download the engine.
const VERSION_TIME_LIMIT: Duration = Duration::from_secs(300);
const INSTALL_HINT: &str =
    "Install OpenTofu or Terraform, or name one with --engine tofu, --engine terraform or --engine PATH.";

#[derive(Debug, derive_more::Display)]
#[display("{} {version}", if *is_tofu { "OpenTofu" } else { "Terraform" })]
pub struct Engine {
    pub program: Utf8PathBuf,
    pub is_tofu: bool,
    pub version: String,
}

impl Engine {
    /// `chosen` is a name or an absolute path. Without one, `evidence` settles between two engines on the PATH.
    /// A version manager picks the version by the folder, which is `dir`.
    pub fn select(
        chosen: Option<&str>,
        environment: &BTreeMap<String, String>,
        dir: &Utf8Path,
        evidence: impl FnOnce() -> Option<&'static str>,
    ) -> Result<Self> {
        let refuse = |message: String, hint: &str| Finding::error(Code::NoEngine, message).hint(hint);
        let find = |name: &str| find_program(name, environment.get("PATH").map_or("", String::as_str));
        let name = match (chosen, find("tofu").is_some(), find("terraform").is_some()) {
            (Some("opentofu"), ..) => "tofu",
            (Some(name), ..) => name,
            (None, false, false) => {
                return Err(refuse("neither tofu nor terraform is on the PATH".into(), INSTALL_HINT).into());
            }
            (None, true, false) => "tofu",
            (None, false, true) => "terraform",
            (None, true, true) => evidence().ok_or_else(|| {
                let hint = "Choose with --engine tofu or --engine terraform, or set `engine` in tforch.yaml.";
                let message =
                    "both tofu and terraform are on the PATH, and nothing here shows which one wrote these states";
                refuse(message.into(), hint)
            })?,
        };
        let program = find(name).ok_or_else(|| {
            let place = if name.contains('/') { "is not an executable file" } else { "is not on the PATH" };
            refuse(format!("the engine {name} {place}"), INSTALL_HINT)
        })?;
        Self::identify(program, environment, dir)
    }

    fn identify(program: Utf8PathBuf, environment: &BTreeMap<String, String>, dir: &Utf8Path) -> Result<Self> {
        let not_an_engine = |said: String| {
            let message = format!("{program} did not answer `version` as Terraform or OpenTofu does");
            Finding::error(Code::NoEngine, message).evidence(said.lines().map(String::from)).hint(INSTALL_HINT)
        };
        let mut command = Command::new(&program);
        pass_environment(&mut command, environment, &BTreeMap::new());
        command.arg("version").current_dir(dir).stdin(Stdio::null());
        let (ending, printed, said) = run_blocking(command).map_err(|error| not_an_engine(error.to_string()))?;
        if ending.interrupted {
            return Err(error!(Interrupted, "stopped by a signal while {program} was asked for its version").into());
        }
        let late = || format!("it did not end within {}", humantime::format_duration(VERSION_TIME_LIMIT));
        let identity = printed.lines().find_map(|line| match line.trim().split_once(" v")? {
            ("OpenTofu", version) => Some((true, version.to_owned())),
            ("Terraform", version) => Some((false, version.to_owned())),
            _ => None,
        });
        let (is_tofu, version) = identity.ok_or_else(|| not_an_engine(if ending.timed_out { late() } else { said }))?;
        let engine = Self { program, is_tofu, version };
        if !engine.is_at_least(if is_tofu { OLDEST_OPENTOFU } else { OLDEST_TERRAFORM }) {
            let hint = format!(
                "Use Terraform 1.{OLDEST_TERRAFORM} or later, or OpenTofu 1.{OLDEST_OPENTOFU} or later. `graph` and `check` need no engine."
            );
            return Err(error!(NoEngine, "{engine} is older than tforch supports").hint(hint).into());
        }
        Ok(engine)
    }

    /// The word that selects this kind of engine.
    pub fn keyword(&self) -> &'static str {
        if self.is_tofu { "tofu" } else { "terraform" }
    }

    /// Whether it saves a local state after each resource, and not only at intervals.
    pub fn saves_local_state_eagerly(&self) -> bool {
        !self.is_tofu || !self.is_at_least(11)
    }

    /// Whether it is version 1.`minor` or later.
    pub(super) fn is_at_least(&self, minor: u32) -> bool {
        let mut numbers = self.version.split(['.', '-']).map(|number| number.parse::<u32>().unwrap_or(0));
        (numbers.next(), numbers.next()) >= (Some(1), Some(minor))
    }
}

/// Runs a short command from code that cannot wait asynchronously, on a thread that can.
pub(super) fn run_blocking(command: Command) -> io::Result<(Ending, String, String)> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let wait = async {
        let interrupt = Interrupt::listen()?;
        let child = Supervised::spawn_showing(0, command, stdout.try_clone()?, stderr.try_clone()?)?;
        child.wait(&interrupt, Some(VERSION_TIME_LIMIT), |_| {}).await
    };
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(wait);
    let ending = std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| resume_unwind(panic))?;
    Ok((ending, plain_text(&contents(&stdout)?), plain_text(&contents(&stderr)?)))
}

pub(super) fn find_program(name: &str, search_path: &str) -> Option<Utf8PathBuf> {
    let runs =
        |path: &Utf8PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let found = match name.contains('/') {
        true => Some(Utf8PathBuf::from(name)).filter(runs),
        false => search_path.split(':').map(|folder| Utf8Path::new(folder).join(name)).find(runs),
    };
    // Links stay unresolved: a version manager's shim tells by its own name what to run.
    found.and_then(|path| camino::absolute_utf8(path).ok())
}
