//! Which Terragrunt to run, and what it is told and not told through its environment.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use crate::finding::{Result, error};
use crate::tf::program::{find_program, run_blocking};

const OLDEST: (u32, u32) = (0, 85);
/// Some builds call themselves `latest`, so a release is also known by a flag that older ones lack.
const FLAG_OF_OLDEST: &str = "--no-auto-provider-cache-dir";
const CHOICE: &str = "TFORCH_TERRAGRUNT";

/// They would have it run other units or other code, read a state past the shim, or create a bucket.
const IGNORED: [&str; 13] = [
    "ALL",
    "GRAPH",
    "CONFIG",
    "WORKING_DIR",
    "SOURCE",
    "SOURCE_MAP",
    "SOURCE_UPDATE",
    "DEPENDENCY_FETCH_OUTPUT_FROM_STATE",
    "FETCH_DEPENDENCY_OUTPUT_FROM_STATE",
    "PROVIDER_CACHE",
    "BACKEND_BOOTSTRAP",
    "INPUTS_DEBUG",
    "NO_AUTO_INIT",
];
const SWITCHED_ON: [&str; 7] = [
    "TG_NON_INTERACTIVE",
    "TG_NO_COLOR",
    "TG_NO_TIPS",
    "TG_NO_AUTO_RETRY",
    "TG_NO_AUTO_PROVIDER_CACHE_DIR",
    "TG_BACKEND_REQUIRE_BOOTSTRAP",
    "TG_DISABLE_BUCKET_UPDATE",
];

#[derive(Debug)]
pub struct Terragrunt {
    pub program: Utf8PathBuf,
}

impl Terragrunt {
    /// A version manager picks the version by the folder, which is `dir`.
    pub fn select(environment: &BTreeMap<String, String>, dir: &Utf8Path) -> Result<Self> {
        let (name, (major, minor)) = (environment.get(CHOICE).map_or("terragrunt", String::as_str), OLDEST);
        let hint = format!(
            "Install Terragrunt {major}.{minor} or later, or name one in ${CHOICE}. `graph` and `check` need none."
        );
        let Some(program) = find_program(name, environment.get("PATH").map_or("", String::as_str)) else {
            return Err(error!(NoEngine, "there are Terragrunt units here, and {name} cannot be found")
                .hint(hint)
                .into());
        };
        let ask = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command.args(arguments).current_dir(dir).stdin(Stdio::null());
            run_blocking(command).map(|(_, printed, _)| printed)
        };
        let said = ask(&["--version"])?;
        let version =
            said.split_once("version ").and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or_default();
        let mut numbers = version.trim_start_matches('v').split('.').map(|number| number.parse().ok());
        let name = match numbers.next().flatten().zip(numbers.next().flatten()) {
            Some(found) if found >= OLDEST => return Ok(Self { program }),
            Some(_) => format!("Terragrunt {version}"),
            None if ask(&["run", "--help"])?.contains(FLAG_OF_OLDEST) => return Ok(Self { program }),
            None => format!("the Terragrunt at {program}"),
        };
        Err(error!(NoEngine, "{name} is older than {major}.{minor}, the oldest that tforch supports").hint(hint).into())
    }

    pub(super) fn set_environment(command: &mut Command) {
        for name in IGNORED {
            command.env_remove(format!("TG_{name}")).env_remove(format!("TERRAGRUNT_{name}"));
        }
        command.envs(SWITCHED_ON.map(|name| (name, "true"))).env("TG_LOG_LEVEL", "error");
        command.env("TG_LOG_CUSTOM_FORMAT", "%msg").env_remove("TG_LOG_DISABLE");
    }
}
