//! The `.tforch` folder at the root: private, and invisible to git.

use std::io;
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use super::{create_private_dir, free_bytes, safe_name, write_whole};

pub const TFORCH_DIR: &str = ".tforch";

/// Room for a small plan, its logs and the journal's records.
const WORKING_ROOM: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct TforchDir(Utf8PathBuf);

impl TforchDir {
    /// Names the folder without creating it.
    pub fn at(root: &Utf8Path) -> Self {
        Self(root.join(TFORCH_DIR))
    }

    pub fn create(root: &Utf8Path) -> io::Result<Self> {
        let own = Self::at(root);
        create_private_dir(&own.0)?;
        fs_err::set_permissions(&own.0, PermissionsExt::from_mode(0o700))?;
        let ignore = own.0.join(".gitignore");
        if !ignore.exists() {
            write_whole(&ignore, b"*\n", 0o600)?;
        }
        Ok(own)
    }

    pub fn root(&self) -> &Utf8Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// Who is at work in each folder of code, and what has to be put back there.
    pub fn folders(&self) -> Utf8PathBuf {
        self.0.join("folders")
    }

    /// The checksums that providers have on this platform.
    pub fn checksums(&self) -> Utf8PathBuf {
        self.0.join("checksums")
    }

    /// For a path whose links are resolved.
    pub fn is_scratch(&self, path: &Utf8Path) -> bool {
        self.0.join("tmp").canonicalize_utf8().is_ok_and(|scratch| path.starts_with(scratch))
    }

    pub fn window(&self, name: &str) -> Utf8PathBuf {
        self.0.join("windows").join(safe_name(name))
    }

    /// A window's rollback is a window of its own, within its folder.
    pub fn rollback(window: &Utf8Path) -> Utf8PathBuf {
        window.join("back")
    }

    pub fn backups(&self, stack: &str) -> Utf8PathBuf {
        self.0.join("backups").join(safe_name(stack))
    }

    /// The file that a command locks while it works on a stack's state.
    pub fn stack_lock(&self, stack: &str) -> Utf8PathBuf {
        self.0.join("claims").join(safe_name(stack))
    }

    /// The record of each stack's last apply, where the journal is local.
    pub fn records(&self) -> Utf8PathBuf {
        self.0.join("applied")
    }

    /// The part of a stack's record that never leaves the checkout.
    pub fn private_record(&self, stack: &str) -> Utf8PathBuf {
        self.0.join("applied-inputs").join(format!("{}.json", safe_name(stack)))
    }

    pub fn plan_cache(&self) -> Utf8PathBuf {
        self.0.join("plan-cache")
    }

    pub fn runbook_schema(&self) -> Utf8PathBuf {
        self.0.join("runbook.schema.json")
    }

    pub fn repair_log(&self) -> Utf8PathBuf {
        self.0.join("upkeep.jsonl")
    }

    /// Marks the scratch folders as in use until the file is dropped. Those that a killed command has left, which may
    /// hold plans and secrets, are first removed if no other command is running.
    pub fn share_scratch(&self) -> io::Result<std::fs::File> {
        let folder = self.folder("tmp")?;
        let marker = fs_err::File::open(&folder)?.into_file();
        if marker.try_lock().is_ok() {
            // What cannot be removed now is tried again next time.
            std::fs::read_dir(&folder)?.flatten().for_each(|entry| drop(std::fs::remove_dir_all(entry.path())));
        }
        marker.lock_shared().map(|()| marker)
    }

    pub fn folder(&self, name: &str) -> io::Result<Utf8PathBuf> {
        let folder = self.0.join(name);
        create_private_dir(&folder).map(|()| folder)
    }

    /// A folder that is removed when the value is dropped.
    pub fn scratch(&self) -> io::Result<Utf8TempDir> {
        camino_tempfile::Builder::new().prefix("work-").tempdir_in(self.folder("tmp")?)
    }

    /// Fails unless `bytes` more would fit. An engine that meets a full disk can leave a cut-off state behind.
    pub fn ensure_room(&self, bytes: u64) -> io::Result<()> {
        match free_bytes(&self.0) {
            Some(free) if free < WORKING_ROOM + bytes => {
                let needed = (WORKING_ROOM + bytes) / 1024;
                let message = format!("{} has {} KiB free, and {needed} KiB are needed", self.0, free / 1024);
                Err(io::Error::new(io::ErrorKind::StorageFull, message))
            }
            _ => Ok(()),
        }
    }
}
