//! Replacing the user's `.terraform.lock.hcl` for a while. No engine can be told to look for that file anywhere else.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::moves::{move_path, remove};
use crate::files;

// These are in the folder's record.
/// A copy of the user's file.
const USERS: &str = "users.lock.hcl";
/// A copy of the link, if the user's file is one.
const USERS_LINK: &str = "users.link";
/// Marks that the user has no file.
const NONE: &str = "users.none";
/// What was left in the file's place. It is absent while `init` may write there.
const OURS: &str = "ours.lock.hcl";

pub struct LockFile<'a> {
    pub(super) dir: &'a Utf8Path,
    pub(super) record: &'a Utf8Path,
}

impl LockFile<'_> {
    fn place(&self) -> Utf8PathBuf {
        self.dir.join(".terraform.lock.hcl")
    }

    fn is_saved(&self) -> bool {
        [USERS, NONE].iter().any(|name| self.record.join(name).exists())
    }

    /// Whether somebody else has written the file since tforch did.
    fn is_edited(&self) -> bool {
        let (ours, found) = (std::fs::read(self.record.join(OURS)), std::fs::read(self.place()));
        matches!((ours, found), (Ok(ours), Ok(found)) if ours != found)
    }

    pub fn users(&self) -> Option<Vec<u8>> {
        std::fs::read(if self.is_saved() && !self.is_edited() { self.record.join(USERS) } else { self.place() }).ok()
    }

    pub fn found(&self) -> Option<String> {
        std::fs::read(self.place()).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
    }

    /// Leaves the user's file untouched if it has that text.
    pub fn put(&self, text: &Option<String>) -> io::Result<()> {
        if self.found() == *text {
            return Ok(());
        }
        self.expect_writes()?;
        if text.is_none() || self.place().is_symlink() {
            remove(&self.place())?;
        }
        text.iter().try_for_each(|text| files::write_whole(self.place(), text.as_bytes(), 0o644))?;
        self.end_writes()
    }

    /// From here on, whatever is in the file's place counts as tforch's.
    pub fn expect_writes(&self) -> io::Result<()> {
        if !self.is_saved() {
            self.save()?;
        }
        remove(&self.record.join(OURS))
    }

    pub fn end_writes(&self) -> io::Result<()> {
        let Ok(found) = std::fs::read(self.place()) else { return Ok(()) };
        files::write_whole(self.record.join(OURS), &found, 0o600)
    }

    fn save(&self) -> io::Result<()> {
        let (place, link) = (self.place(), self.record.join(USERS_LINK));
        remove(&link)?;
        if let Ok(target) = place.read_link() {
            fs_err::os::unix::fs::symlink(target, link)?;
        }
        let Ok(original) = place.metadata() else { return files::append_private(self.record.join(NONE)).map(drop) };
        let copy = tempfile::NamedTempFile::new_in(self.record)?;
        fs_err::copy(&place, copy.path())?;
        copy.as_file().set_modified(original.modified()?)?;
        copy.as_file().sync_all()?;
        copy.persist(self.record.join(USERS)).map(drop).map_err(Into::into)
    }

    pub(super) fn restore(&self) -> io::Result<()> {
        if !self.is_saved() {
            return Ok(());
        }
        let (place, users, link) = (self.place(), self.record.join(USERS), self.record.join(USERS_LINK));
        let is_untouched = place.read_link().ok() == link.read_link().ok()
            && (link.is_symlink() || std::fs::read(&place).ok() == std::fs::read(&users).ok());
        match () {
            () if is_untouched || self.is_edited() => {}
            () if link.is_symlink() => {
                remove(&place)?;
                fs_err::os::unix::fs::symlink(link.read_link()?, place)?;
            }
            () if users.exists() => move_path(&users, &place)?,
            () => remove(&place)?,
        }
        [USERS, NONE, USERS_LINK, OURS].iter().try_for_each(|name| remove(&self.record.join(name)))
    }
}
