//! A second process that puts folders back if tforch is killed, as soon as its engines have ended.
//!
//! Otherwise a command typed by hand in such a folder could find another environment's backend selected.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use crate::files::TforchDir;

/// Followed by the root, it makes the program the watcher.
pub const WATCHER_FLAG: &str = "--restore-folders-on-end-of-input";

pub(super) fn start(own: &TforchDir) {
    // It keeps the pipe open until this process ends, however it does.
    static WATCHER: OnceLock<Option<Child>> = OnceLock::new();
    // Without a watcher, the next command does the same.
    WATCHER.get_or_init(|| {
        let mut command = Command::new(std::env::current_exe().ok()?);
        command.arg(WATCHER_FLAG).arg(own.root()).current_dir("/").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    });
}
