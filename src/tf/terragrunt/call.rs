//! The private folder through which tforch and the shim talk during one run of Terragrunt.

use std::collections::BTreeMap;
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::arguments::from_environment;
use super::outputs::Outputs;
use crate::files;
use crate::tf::Interrupt;
use crate::tf::child::{Ending, Supervised, TICK, signal_group};
use crate::tf::folder::is_running;

/// The name of the link to tforch, by which it knows that it is to be the shim.
pub(super) const SHIM: &str = "tforch-engine";
/// Tells the call that tforch asked for from those that Terragrunt and its hooks make by themselves.
pub(super) const MARKER: &str = "-tforch-call";
pub(super) const LOCK_FILE: &str = ".terraform.lock.hcl";
const INSTRUCTIONS: &str = "instructions.json";
const RECEIVED: &str = "received.json";
const READS: &str = "reads.jsonl";
const ENGINE_PID: &str = "engine-pid";
const ENGINE_EXIT: &str = "engine-exit";
const CANCELLED: &str = "cancelled";

/// Runs Terragrunt, and ends as the engine did. If only Terragrunt or a hook failed, it says so in the engine's log.
/// An engine that leaves no status was killed, which must not pass for one that reported a failure.
pub(super) const SUPERVISOR: &str = r#"trap : INT; call=$1; said=$2; shift 2
"$@" >"$said" 2>&1; code=$?
if [ -f "$call/engine-pid" ]; then
  engine=$(cat "$call/engine-exit" 2>/dev/null) || exit 137
  [ "$engine" = 0 ] || [ "$engine" = 2 -a -f "$call/allows-2" ] || exit "$engine"
  [ "$code" = 0 -o "$code" = "$engine" ] && exit "$engine"
  summary="Terragrunt or one of its hooks failed after the engine had finished"
elif [ "$code" = 0 ]; then summary="Terragrunt did not run the engine, perhaps for a skip, an exclude or an engine block"
else summary="Terragrunt or one of its hooks failed before the engine was started"
fi
printf '{"type":"diagnostic","diagnostic":{"severity":"error","summary":"%s"}}\n' "$summary"
tail -n 40 "$said" | sed 's/^/terragrunt: /'; exit 1"#;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Instructions {
    pub engine: Utf8PathBuf,
    pub download_dir: Utf8PathBuf,
    /// Holds the data folders for reading dependencies.
    pub data_dirs: Utf8PathBuf,
    /// Just what each state is to publish, by its identity.
    pub answers: BTreeMap<String, Outputs>,
    /// What any other state seems to publish besides its own outputs.
    pub stand_ins: Outputs,
    /// The arguments that tforch gave.
    pub own: Vec<String>,
    pub workspace: Option<String>,
    /// Without this, the call is only noted.
    pub run: Option<EngineRun>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct EngineRun {
    /// Where `init` was run.
    pub dir: Utf8PathBuf,
    pub log: Utf8PathBuf,
    /// A variable with no value is removed.
    pub environment: BTreeMap<String, Option<String>>,
    /// Terragrunt has put the user's in its place.
    pub lock_file: Option<String>,
}

/// How Terragrunt made the call that tforch asked for.
#[derive(Serialize, Deserialize)]
pub(super) struct Received {
    pub dir: Utf8PathBuf,
    /// Beyond tforch's own.
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// The lock file that the shim has taken away, so that Terragrunt does not copy it into the working tree.
    pub lock_file: Option<String>,
    /// False if the shim has refused the call.
    pub is_accepted: bool,
}

impl Received {
    /// What Terragrunt has added for this command, in the environment and on the command line.
    pub fn all_arguments(&self, verb: &str) -> Vec<String> {
        [from_environment(verb, |name| self.environment.get(name).map(String::as_str)), self.arguments.clone()].concat()
    }
}

/// What a state really publishes, or the answer that it was given.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Read {
    pub identity: String,
    pub outputs: Outputs,
}

pub struct Call {
    pub(super) folder: Utf8PathBuf,
}

/// The folder of the call whose engine writes to this log.
fn beside(log: &Utf8Path) -> Utf8PathBuf {
    log.with_extension("call")
}

/// The engine that writes to this log through Terragrunt, while it runs. It leads a process group of its own.
pub fn engine_of(log: &Utf8Path) -> Option<u32> {
    let folder = beside(log);
    let pid = std::fs::read_to_string(folder.join(ENGINE_PID)).ok()?.trim().parse().ok()?;
    (!folder.join(ENGINE_EXIT).exists() && is_running(pid)).then_some(pid)
}

impl Call {
    pub fn of_log(log: &Utf8Path) -> Self {
        Self { folder: beside(log) }
    }

    pub(super) fn create(folder: Utf8PathBuf, instructions: &Instructions) -> io::Result<Self> {
        let call = Self { folder };
        call.remove();
        files::create_private_dir(&call.folder)?;
        fs_err::os::unix::fs::symlink(std::env::current_exe()?, call.folder.join(SHIM))?;
        if instructions.own.iter().any(|it| it == "-detailed-exitcode") {
            files::append_private(call.folder.join("allows-2"))?;
        }
        files::write_whole(call.folder.join(INSTRUCTIONS), &serde_json::to_vec(instructions)?, 0o600).map(|()| call)
    }

    /// It holds outputs and inputs in clear.
    pub fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        // The parser's own message would quote a value.
        serde_json::from_slice(&fs_err::read(self.folder.join(name))?)
            .map_err(|_| io::Error::other(format!("{name} is damaged")))
    }

    pub(super) fn instructions(&self) -> io::Result<Instructions> {
        self.load(INSTRUCTIONS)
    }

    pub(super) fn received(&self) -> Option<Received> {
        self.load(RECEIVED).ok()
    }

    pub(super) fn note_received(&self, received: &Received) -> io::Result<()> {
        files::write_whole(self.folder.join(RECEIVED), &serde_json::to_vec(received)?, 0o600)
    }

    /// In the order in which they ended.
    pub(super) fn reads(&self) -> Vec<Read> {
        let text = std::fs::read_to_string(self.folder.join(READS)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn note_read(&self, read: &Read) -> io::Result<()> {
        let mut file = files::append_private(self.folder.join(READS))?.into_file();
        file.lock()?;
        file.write_all((serde_json::to_string(read)? + "\n").as_bytes())
    }

    /// Fails the second time, since Terragrunt may be set to try again. Tells whether the engine is still wanted.
    pub(super) fn claim_engine(&self) -> io::Result<bool> {
        writeln!(fs_err::File::create_new(self.folder.join(ENGINE_PID))?, "{}", std::process::id())?;
        Ok(!self.folder.join(CANCELLED).exists())
    }

    pub(super) fn note_exit(&self, code: i32) -> io::Result<()> {
        files::write_whole(self.folder.join(ENGINE_EXIT), code.to_string().as_bytes(), 0o600)
    }

    /// Terragrunt passes an interrupt on after some seconds, and a second one makes the engine quit without saving. So a
    /// running engine is signalled alone, and otherwise the group of Terragrunt, which is `pid`'s.
    pub fn interrupt(log: &Utf8Path, pid: u32) {
        // The note comes first, so that an engine which is about to start either sees it or is seen.
        let _ = std::fs::write(beside(log).join(CANCELLED), "");
        signal_group(engine_of(log).unwrap_or(pid), Signal::INT);
    }
}

/// Waits for a plan or an apply, through Terragrunt or not. An engine may outlive a Terragrunt that was killed.
pub async fn wait_for_engine(
    child: Supervised,
    log: &Utf8Path,
    interrupt: &Interrupt,
    mut tick: impl FnMut(bool),
) -> io::Result<Ending> {
    let (pid, pass_on) = (child.pid, |pid| Call::interrupt(log, pid));
    let mut ending = child.wait_passing(interrupt, None, pass_on, &mut tick).await?;
    while engine_of(log).is_some() {
        if !ending.interrupted && interrupt.is_requested().await {
            ending.interrupted = true;
            pass_on(pid);
        }
        tick(ending.interrupted);
        tokio::time::sleep(TICK).await;
    }
    Ok(ending)
}
