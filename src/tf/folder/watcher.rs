//! A second process that puts folders back if tforch is killed, as soon as its engines have ended.
//!
//! Otherwise a command typed by hand in such a folder could find another environment's backend selected.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::restore_folders;
use crate::files::TforchDir;
use crate::tf::child::TICK;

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

pub fn watch(root: &Path) {
    // An error is the end of the input too.
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    let own = TforchDir::at(root);
    // The pipe may close a moment before the kernel lets go of the locks, so a record is always looked at twice.
    if std::fs::read_dir(own.folders()).into_iter().flatten().flatten().any(|entry| entry.path().is_dir()) {
        restore_folders(&own);
        std::thread::sleep(TICK);
        while restore_folders(&own) {
            std::thread::sleep(TICK);
        }
    }
}
