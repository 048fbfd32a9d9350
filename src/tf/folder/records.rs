//! The record of who is at work in a folder: entering it, leaving it, and putting back what nobody holds.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::getpid;

use super::holder::{CHILDREN, HOLDER};
use super::{DataDir, Holder, LockFile, Purpose, watcher};
use crate::files::{self, TforchDir};
use crate::tf::child::TICK;

/// In a record, a link whose target names the folder from the root.
const NAME: &str = "folder";

#[derive(Clone)]
pub struct Folder {
    own: TforchDir,
    dir: Utf8PathBuf,
    record: Utf8PathBuf,
}

/// The content of the user's own lock file in a folder, also while one of tforch's replaces it.
pub fn users_lock_file(own: &TforchDir, dir: &Utf8Path) -> Option<Vec<u8>> {
    Folder::new(own, dir).lock_file().users()
}

/// Puts back what killed commands have left in any folder, and tells whether an engine of theirs still holds one.
pub fn restore_folders(own: &TforchDir) -> bool {
    let Ok(_records) = lock_records(own) else { return false };
    let mut is_held = false;
    for record in files::entries(&own.folders()) {
        let Ok(name) = record.join(NAME).read_link_utf8() else { continue };
        // A folder that cannot be put back fails the first command that needs it.
        let holders = Folder { own: own.clone(), dir: own.root().join(name), record }.restore(true).unwrap_or_default();
        is_held |= holders.iter().any(|holder| holder.is_orphan);
    }
    is_held
}

/// What the watcher does.
pub fn watch(root: &Utf8Path) {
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

/// The records change only under this lock, which is never held across a wait.
fn lock_records(own: &TforchDir) -> io::Result<File> {
    let file = files::append_private(own.folders().join("lock"))?.into_file();
    file.lock().map(|()| file)
}

impl Folder {
    pub fn new(own: &TforchDir, dir: &Utf8Path) -> Self {
        let dir = dir.canonicalize_utf8().unwrap_or_else(|_| dir.into());
        let name = dir.strip_prefix(own.root()).unwrap_or(&dir).as_str();
        Self { own: own.clone(), record: own.folders().join(files::safe_name(&format!("/{name}"))), dir }
    }

    /// Whether it is in a tree that is thrown away.
    pub fn is_scratch(&self) -> bool {
        self.own.is_scratch(&self.dir)
    }

    pub fn lock_file(&self) -> LockFile<'_> {
        LockFile { dir: &self.dir, record: &self.record }
    }

    pub fn data_dir(&self) -> DataDir {
        DataDir::of(&self.dir)
    }

    /// Takes a hold, unless `admits` finds that those who are there are in the way. `arrange` then puts files in place.
    pub fn enter(
        &self,
        holder: &Holder,
        admits: impl FnOnce(&[Holder]) -> bool,
        arrange: impl FnOnce(&[Holder]) -> io::Result<()>,
    ) -> io::Result<Option<Hold>> {
        files::create_private_dir(self.own.folders())?;
        let records = lock_records(&self.own)?;
        let others = self.restore(true)?;
        if !admits(&others) {
            return Ok(None);
        }
        // The folder may also be a stack of another root, which has records of its own.
        let mut folder_lock = None;
        if holder.purpose == Purpose::Reserve && !others.iter().any(|other| other.purpose == Purpose::Reserve) {
            let folder = fs_err::File::open(&self.dir)?.into_file();
            if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(None);
            }
            folder_lock = Some(folder);
        }
        if !self.record.join(NAME).is_symlink() {
            files::create_private_dir(&self.record)?;
            let name = Utf8Path::new(".").join(self.dir.strip_prefix(self.own.root()).unwrap_or(&self.dir));
            fs_err::os::unix::fs::symlink(name, self.record.join(NAME))?;
        }
        watcher::start(&self.own);
        let hold = Hold::new(self, holder, folder_lock)?;
        let arranged = arrange(&others);
        // Dropping the hold takes this lock again.
        drop(records);
        arranged.map(|()| Some(hold))
    }

    /// Puts back what nobody needs any longer, and gives those who are still there. It `is_late` unless it comes from
    /// one who is leaving.
    fn restore(&self, is_late: bool) -> io::Result<Vec<Holder>> {
        let holders = Holder::all_in(&self.record);
        let data_dir = self.data_dir();
        let is_reserved = holders.iter().any(|holder| holder.purpose == Purpose::Reserve);
        if !is_reserved && data_dir.is_replaced() && !files::is_locked(&self.dir) {
            data_dir.restore(is_late)?;
        }
        if holders.iter().all(|holder| holder.purpose == Purpose::Reserve) && self.dir.exists() {
            self.lock_file().restore()?;
        }
        if holders.is_empty() && self.record.exists() {
            fs_err::remove_dir_all(&self.record)?;
        }
        Ok(holders)
    }
}

pub struct Hold {
    folder: Folder,
    /// The holder's file, and for a reservation the folder itself.
    locks: Vec<File>,
    children: File,
}

impl Hold {
    fn new(folder: &Folder, holder: &Holder, folder_lock: Option<File>) -> io::Result<Self> {
        let named =
            camino_tempfile::Builder::new().prefix("at-").suffix(&format!(".{HOLDER}")).tempfile_in(&folder.record)?;
        let (mut file, path) = named.keep()?;
        file.write_all(&serde_json::to_vec(holder)?)?;
        let children = files::append_private(path.with_extension(CHILDREN))?.into_file();
        file.lock()?;
        children.lock()?;
        Ok(Self { folder: folder.clone(), locks: [file].into_iter().chain(folder_lock).collect(), children })
    }

    /// Makes the hold last while the command runs, even if tforch is killed.
    pub fn cover(&self, command: &mut Command) -> io::Result<()> {
        let children = self.children.try_clone()?;
        let note = move || {
            let mut line = [b' '; 12];
            write!(&mut line[..], "{}", getpid().as_raw_nonzero())?;
            (&children).write_all(&line)?;
            Ok(fcntl_setfd(&children, FdFlags::empty())?)
        };
        // SAFETY: it formats a number on the stack and makes three system calls, so it neither allocates nor locks.
        unsafe { command.pre_exec(note) };
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let records = lock_records(&self.folder.own);
        self.locks.iter().for_each(|lock| drop(lock.unlock()));
        // What cannot be put back now stays on record, for the next command.
        let _ = records.and_then(|_records| self.folder.restore(false));
    }
}
