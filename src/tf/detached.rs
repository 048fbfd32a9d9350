//! A command of the user's that outlives tforch, and whose end a later process can still learn.
//!
//! Only a parent can wait for a child. So a small shell runs the command, and writes its exit status to a file.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::Signal;

use super::child::{TICK, signal_group};
use super::{Interrupt, Session, Supervised};
use crate::files;

/// It lets signals reach the command alone: a trap with an action, unlike an empty one, is not inherited.
const SUPERVISOR: &str = r#"trap : INT TERM; echo "pid $$" >>"$2"; sh -ec "$1"; echo "exit $?" >>"$2""#;
/// How long a command whose time is up gets to end by itself.
const GRACE: Duration = Duration::from_secs(10);
const OUTPUT: &str = "output";
const NOTES: &str = "status-v1";

pub struct Detached {
    folder: Utf8PathBuf,
    /// With its hold on a stack's folder. It is absent if an earlier process started it.
    child: Option<(Supervised, Option<Session>)>,
}

/// What the file of notes says, to which both the shell and tforch add lines.
#[derive(Debug, Default, PartialEq)]
pub struct Notes {
    pid: Option<u32>,
    /// As a shell gives it, so 128 and more stands for a signal.
    pub exit: Option<u8>,
    pub interrupted: bool,
    pub timed_out: bool,
}

impl Notes {
    fn parse(text: &str) -> Self {
        let whole_lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let value = |key: &str| whole_lines.clone().find_map(|line| line.strip_prefix(key));
        Self {
            pid: value("pid ").and_then(|pid| pid.parse().ok()),
            exit: value("exit ").and_then(|code| code.parse().ok()),
            interrupted: value("interrupted").is_some(),
            timed_out: value("timed out").is_some(),
        }
    }
}

impl Detached {
    /// The process to start. The caller gives it a folder and an environment.
    pub fn shell(script: &str, folder: &Utf8Path) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, "sh", script]).arg(folder.join(NOTES)).stdin(Stdio::null());
        shell
    }

    /// The output file stays locked for as long as any of its processes lives.
    pub fn start(shell: Command, folder: &Utf8Path, session: Option<Session>) -> io::Result<Self> {
        files::append_private(folder.join(NOTES))?;
        let output = files::append_private(folder.join(OUTPUT))?.into_file();
        output.lock()?;
        let child = Supervised::spawn(shell, output.try_clone()?, output)?;
        Ok(Self { folder: folder.into(), child: Some((child, session)) })
    }

    pub fn adopt(folder: Utf8PathBuf) -> Self {
        Self { folder, child: None }
    }

    fn notes(&self) -> Notes {
        Notes::parse(&std::fs::read_to_string(self.folder.join(NOTES)).unwrap_or_default())
    }

    pub fn is_running(&self) -> bool {
        self.notes().exit.is_none() && files::is_locked(self.folder.join(OUTPUT))
    }

    /// The note comes first, so that a later process knows of the signal too. A full disk must not keep it from being sent.
    fn signal(&self, pid: u32, signal: Signal, note: &str) {
        let _ = files::append_private(self.folder.join(NOTES)).and_then(|mut file| writeln!(file, "{note}"));
        signal_group(pid, signal);
    }

    /// Follows it to its end. `tick` gets what it has printed since the last call, and whether it is being stopped.
    pub async fn follow(
        self,
        interrupt: &Interrupt,
        time_left: Option<Duration>,
        mut tick: impl FnMut(&[u8], bool),
    ) -> Notes {
        let (began, mut output) = (Instant::now(), std::fs::File::open(self.folder.join(OUTPUT)).ok());
        let (mut interrupted, mut timed_out, mut buffer) = (false, None::<Instant>, vec![0; 1 << 16]);
        let mut read = |is_stopping: bool, most: usize| {
            for _ in 0..most {
                let length = output.as_mut().and_then(|file| file.read(&mut buffer).ok()).unwrap_or_default();
                tick(&buffer[..length], is_stopping);
                if length < buffer.len() {
                    break;
                }
            }
        };
        // A process that has left its group may hold the file for good.
        while self.is_running() && timed_out.is_none_or(|since| since.elapsed() < 2 * GRACE) {
            match (self.notes().pid, timed_out) {
                (Some(pid), Some(since)) if since.elapsed() > GRACE => signal_group(pid, Signal::KILL),
                (Some(pid), None) if time_left.is_some_and(|left| began.elapsed() > left) => {
                    timed_out = Some(Instant::now());
                    self.signal(pid, Signal::TERM, "timed out");
                }
                (Some(pid), _) if !interrupted && interrupt.is_requested().await => {
                    interrupted = true;
                    self.signal(pid, Signal::INT, "interrupted");
                }
                _ => {}
            }
            read(interrupted, 16);
            tokio::time::sleep(TICK / 2).await;
        }
        let notes = self.notes();
        // What it has started in the background must not go on beside a second attempt.
        notes.pid.filter(|_| timed_out.is_some()).into_iter().for_each(|pid| signal_group(pid, Signal::KILL));
        // A daemon that it has left behind may go on printing.
        let length = self.folder.join(OUTPUT).metadata().map_or(0, |it| it.len());
        read(false, usize::try_from(length >> 16).unwrap_or(usize::MAX).saturating_add(1));
        if let Some((child, _session)) = self.child {
            child.reap().await;
        }
        Notes {
            interrupted: notes.interrupted || interrupted,
            timed_out: notes.timed_out || timed_out.is_some(),
            ..notes
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Notes;

    #[test]
    fn a_status_that_is_half_written_is_none() {
        assert_eq!(Notes::parse("pid 41\nexit 1"), Notes { pid: Some(41), ..Notes::default() });
        let whole = Notes { pid: Some(41), exit: Some(130), interrupted: true, timed_out: false };
        assert_eq!(Notes::parse("pid 41\ninterrupted\nexit 130\n"), whole);
    }
}
