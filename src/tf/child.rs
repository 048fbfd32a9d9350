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
pub fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

fn shown_arguments(command: &Command, first: usize) -> String {
    let own = command.get_args().skip(first).take_while(|word| *word != "--").count();
    let show = |(at, word): (usize, &std::ffi::OsStr)| match at >= first && at - first < own {
        true => format!(" {}", word.display()),
        false => " (hidden)".into(),
    };
    command.get_args().enumerate().map(show).collect()
}

impl Supervised {
    /// The caller sets its input, which is never the terminal. No argument is logged, since any may hold a secret.
    pub fn spawn(command: Command, stdout: File, stderr: File) -> io::Result<Self> {
        Self::spawn_showing(usize::MAX, command, stdout, stderr)
    }

    /// Logs the arguments from the `first` on, up to a `--`. Those must be tforch's own words.
    pub(super) fn spawn_showing(first: usize, mut command: Command, stdout: File, stderr: File) -> io::Result<Self> {
        remove_hook_variables(&mut command).stdout(stdout).stderr(stderr);
        // SAFETY: setsid is one system call, which allocates nothing and is safe between fork and exec.
        unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(Into::into)) };
        let program = command.get_program().to_string_lossy().into_owned();
        let mut command = tokio::process::Command::from(command);
        let child = command.spawn().map_err(|it| io::Error::new(it.kind(), format!("cannot start {program}: {it}")))?;
        let (pid, command) = (child.id().unwrap_or_default(), command.as_std());
        let folder = command.get_current_dir().unwrap_or(".".as_ref());
        tracing::info!("[{pid}] {program}{} (in {})", shown_arguments(command, first), folder.display());
        Ok(Self { pid, child })
    }

    /// For a child that no signal is passed on to. If the future is dropped first, its whole group is killed.
    pub async fn wait_or_kill(mut self) -> io::Result<ExitStatus> {
        struct Group(Option<u32>);
        impl Drop for Group {
            fn drop(&mut self) {
                self.0.into_iter().for_each(|pid| signal_group(pid, Signal::KILL));
            }
        }
        let mut group = Group(Some(self.pid));
        let status = self.child.wait().await;
        group.0.take();
        status
    }

    /// For a child that has said its last word.
    pub(super) async fn reap(mut self) {
        let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
    }

    /// Waits for the end, calling `tick` now and then with whether an interrupt was passed on.
    /// Only a child with a time `limit` is ever killed. An engine that may hold a lock has none.
    pub async fn wait(
        self,
        interrupt: &Interrupt,
        limit: Option<Duration>,
        tick: impl FnMut(bool),
    ) -> io::Result<Ending> {
        self.wait_passing(interrupt, limit, |pid| signal_group(pid, Signal::INT), tick).await
    }

    /// `pass_on` gets the child's process id, and sends the interrupt.
    pub(super) async fn wait_passing(
        mut self,
        interrupt: &Interrupt,
        limit: Option<Duration>,
        pass_on: impl Fn(u32),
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
                    let status = status?;
                    tracing::info!("[{}] ended after {:.2}s with {status}", self.pid, started.elapsed().as_secs_f64());
                    return Ok(Ending { status, interrupted, timed_out });
                }
                () = interrupt.requested(), if signalled.is_none() => {
                    (interrupted, signalled) = (true, Some(Instant::now()));
                    pass_on(self.pid);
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
