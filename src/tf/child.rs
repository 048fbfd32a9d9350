//! A child process that outlives tforch, writes only to files, and gets each interrupt exactly once.
//!
//! An engine whose terminal hangs up, or whose output pipe closes, dies without saving its state or releasing its
//! lock. A second interrupt does the same. So the child has a session of its own, and tforch alone signals it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::Interrupt;
use crate::git::remove_hook_variables;

pub(super) const TICK: Duration = Duration::from_millis(100);
/// How long a command that is not an engine gets to end by itself.
const GRACE: Duration = Duration::from_secs(5);

pub struct Supervised {
    child: tokio::process::Child,
    pub pid: u32,
}

pub struct Ending {
    pub status: ExitStatus,
    pub interrupted: bool,
    pub timed_out: bool,
}

pub(super) fn signal_group(pid: u32, signal: Signal) {
    if let Some(group) = i32::try_from(pid).ok().filter(|pid| *pid > 1).and_then(Pid::from_raw) {
        // The group may have ended a moment ago, which is as good as having been told to.
        let _ = kill_process_group(group, signal);
    }
}

/// What a child has written. It does not move the file's position, which a daemon that the child left behind shares.
pub(super) fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

impl Supervised {
    /// The caller settles its input, which is never the terminal.
    pub fn spawn(mut command: Command, stdout: File, stderr: File) -> io::Result<Self> {
        remove_hook_variables(&mut command).stdout(stdout).stderr(stderr);
        // SAFETY: setsid is one system call, which allocates nothing and is safe between fork and exec.
        unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(Into::into)) };
        let program = command.get_program().to_string_lossy().into_owned();
        let child = tokio::process::Command::from(command)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("cannot start {program}: {error}")))?;
        Ok(Self { pid: child.id().unwrap_or_default(), child })
    }

    /// Waits for the end, calling `tick` now and then with whether an interrupt was passed on.
    /// Only a child with a time `limit` is ever killed. An engine that may hold a lock has none.
    pub async fn wait(
        mut self,
        interrupt: &Interrupt,
        limit: Option<Duration>,
        mut tick: impl FnMut(bool),
    ) -> io::Result<Ending> {
        let started = Instant::now();
        let (mut interrupted, mut timed_out, mut signalled) = (false, false, None);
        loop {
            tokio::select! {
                status = self.child.wait() => {
                    if limit.is_some() && signalled.is_some() {
                        signal_group(self.pid, Signal::KILL);
                    }
                    return Ok(Ending { status: status?, interrupted, timed_out });
                }
                () = interrupt.requested(), if signalled.is_none() => {
                    (interrupted, signalled) = (true, Some(Instant::now()));
                    signal_group(self.pid, Signal::INT);
                }
                () = tokio::time::sleep(TICK) => {}
            }
            match (limit, signalled) {
                (Some(limit), None) if started.elapsed() > limit => {
                    (timed_out, signalled) = (true, Some(Instant::now()));
                    signal_group(self.pid, Signal::TERM);
                }
                (Some(_), Some(since)) if since.elapsed() > GRACE => signal_group(self.pid, Signal::KILL),
                _ => {}
            }
            tick(interrupted);
        }
    }
}
