//! Which engine to run, and the environment that it runs in.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::finding::{Code, Finding, Result};

/// The minor versions from which windows have been run.
const OLDEST_TERRAFORM: u32 = 5;
const OLDEST_OPENTOFU: u32 = 9;
const INSTALL_HINT: &str =
    "Install OpenTofu or Terraform, or name one with --engine tofu, --engine terraform or --engine PATH.";

#[derive(Debug)]
pub struct Engine {
    pub program: PathBuf,
    pub is_tofu: bool,
    pub version: String,
}

/// Inherited variables that would change what a plan means without showing in any review.
pub fn ignored_variables(environment: &BTreeMap<String, String>) -> impl Iterator<Item = &String> {
    let ignored =
        |name: &&String| name.starts_with("TF_CLI_ARGS") || matches!(name.as_str(), "TF_WORKSPACE" | "TF_DATA_DIR");
    environment.keys().filter(ignored)
}

impl Engine {
    /// `chosen` is a name or an absolute path. Without one, `evidence` settles between two engines on the PATH.
    /// A version manager picks the version by the folder, which is `dir`.
    pub fn select(
        chosen: Option<&str>,
        environment: &BTreeMap<String, String>,
        dir: &Path,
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
                let message =
                    "both tofu and terraform are on the PATH, and nothing here shows which one wrote these states";
                refuse(
                    message.into(),
                    "Choose with --engine tofu or --engine terraform, or set `engine` in tforch.yaml.",
                )
            })?,
        };
        let program = find(name).ok_or_else(|| {
            let place = if name.contains('/') { "is not an executable file" } else { "is not on the PATH" };
            refuse(format!("the engine {name} {place}"), INSTALL_HINT)
        })?;
        Self::identify(program, environment, dir)
    }

    fn identify(program: PathBuf, environment: &BTreeMap<String, String>, dir: &Path) -> Result<Self> {
        let unfit = |said: String| {
            let message = format!("{} did not answer `version` as Terraform or OpenTofu does", program.display());
            Finding::error(Code::NoEngine, message).evidence(said.lines().map(String::from)).hint(INSTALL_HINT)
        };
        let mut command = Command::new(&program);
        curate(&mut command, environment);
        let answer = command
            .arg("version")
            .current_dir(dir)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| unfit(error.to_string()))?;
        let printed = String::from_utf8_lossy(&answer.stdout);
        let identity = printed.lines().find_map(|line| match line.trim().split_once(" v")? {
            ("OpenTofu", version) => Some((true, version.to_owned())),
            ("Terraform", version) => Some((false, version.to_owned())),
            _ => None,
        });
        let (is_tofu, version) = identity.ok_or_else(|| unfit(String::from_utf8_lossy(&answer.stderr).into()))?;
        let engine = Self { program, is_tofu, version };
        if !engine.is_at_least(if is_tofu { OLDEST_OPENTOFU } else { OLDEST_TERRAFORM }) {
            let hint = format!(
                "Use Terraform 1.{OLDEST_TERRAFORM} or later, or OpenTofu 1.{OLDEST_OPENTOFU} or later. `graph` and `check` need no engine."
            );
            return Err(Finding::error(Code::NoEngine, format!("{engine} is older than tforch supports"))
                .hint(hint)
                .into());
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

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", if self.is_tofu { "OpenTofu" } else { "Terraform" }, self.version)
    }
}

pub(super) fn curate(command: &mut Command, environment: &BTreeMap<String, String>) {
    for name in ignored_variables(environment) {
        command.env_remove(name);
    }
    // Without a file of its own, a debug log would bury the engine's errors.
    if !environment.contains_key("TF_LOG_PATH") {
        command.env_remove("TF_LOG").env_remove("TF_LOG_CORE").env_remove("TF_LOG_PROVIDER");
    }
    command.env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0").env("CHECKPOINT_DISABLE", "1");
}

fn find_program(name: &str, search_path: &str) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let found = match name.contains('/') {
        true => Some(PathBuf::from(name)).filter(runs),
        false => std::env::split_paths(search_path).map(|folder| folder.join(name)).find(runs),
    };
    // Links stay unresolved: a version manager's shim tells by its own name what to run.
    found.and_then(|path| std::path::absolute(Path::new(&path)).ok())
}
