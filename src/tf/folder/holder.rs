//! One piece of work in a folder, which lasts as long as tforch holds it or a child that it started lives.

use camino::{Utf8Path, Utf8PathBuf};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::files;

/// The ending of the file that tforch locks, and of the one in which its children note their process ids.
pub const HOLDER: &str = "holder";
pub const CHILDREN: &str = "children";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// May change the lock file.
    Init,
    /// Needs the lock file to stay as it is.
    Command,
    /// Has the folder to itself, for a plan, an apply or a user's command.
    Reserve,
}

#[derive(Serialize, Deserialize)]
pub struct Holder {
    pub purpose: Purpose,
    pub process: u32,
    /// Its private data folder.
    pub data: String,
    /// It has moved the downloaded modules out of that folder.
    pub moves_modules: bool,
    #[serde(skip)]
    pub children: Vec<u32>,
    /// Its tforch is gone.
    #[serde(skip)]
    pub is_orphan: bool,
}

impl Holder {
    pub fn new(purpose: Purpose, data: &Utf8Path, moves_modules: bool) -> Self {
        let (process, data) = (std::process::id(), data.as_str().into());
        Self { purpose, process, data, moves_modules, children: Vec::new(), is_orphan: false }
    }

    pub(super) fn all_in(record: &Utf8Path) -> Vec<Self> {
        files::entries(record).filter(|file| file.extension() == Some(HOLDER)).filter_map(Self::if_alive).collect()
    }

    fn if_alive(file: Utf8PathBuf) -> Option<Self> {
        let (noted, is_orphan) = (file.with_extension(CHILDREN), !files::is_locked(&file));
        let children: Vec<_> =
            std::fs::read_to_string(&noted).unwrap_or_default().split_whitespace().flat_map(str::parse).collect();
        // The lock alone may be a daemon's that a wrapper left behind, and the id alone may have been used again.
        if is_orphan && !(files::is_locked(&noted) && children.iter().any(|pid| is_running(*pid))) {
            [file, noted].iter().for_each(|file| drop(std::fs::remove_file(file)));
            return None;
        }
        Some(Self { children, is_orphan, ..serde_json::from_slice(&std::fs::read(file).ok()?).ok()? })
    }

    /// Whether this process was started by one of its children, which is then waiting for it.
    pub fn is_our_caller(&self) -> bool {
        // In a container the session's leader may be outside, and its id is then 0, on which rustix's `getsid` panics.
        // SAFETY: it takes a number and returns one.
        let session = unsafe { libc::getsid(0) };
        u32::try_from(session).is_ok_and(|session| self.children.contains(&session))
    }
}

pub fn is_running(pid: u32) -> bool {
    let exists = i32::try_from(pid).ok().and_then(Pid::from_raw).map(test_kill_process);
    // In a container, there may be nobody to collect an orphaned process that has ended.
    let has_ended = |status: String| status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
    exists.is_some_and(|it| it != Err(Errno::SRCH))
        && !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(has_ended)
}
