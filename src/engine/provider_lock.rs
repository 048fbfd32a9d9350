//! `.terraform.lock.hcl`: one that only tforch needed is kept for the window, and not left in the working tree.

use std::io;
use std::path::{Path, PathBuf};

use crate::files::OwnDir;

/// The content of the user's own lock file in a folder, also while one of tforch's stands in for it.
pub fn users_lock_file(_own: &OwnDir, dir: &Path) -> Option<Vec<u8>> {
    std::fs::read(dir.join(".terraform.lock.hcl")).ok()
}

pub struct ProviderLock {
    in_stack: PathBuf,
    /// Where the file is kept between runs. Absent if the stack has a lock file of its own, or may be left one.
    kept: Option<PathBuf>,
}

impl ProviderLock {
    pub fn new(dir: &Path, keep: Option<PathBuf>) -> Self {
        let in_stack = dir.join(".terraform.lock.hcl");
        // A file that equals the kept one was left by a run that was killed, or by another state of the same folder.
        let is_ours = |kept: &PathBuf| {
            std::fs::read(&in_stack).map_or(true, |found| std::fs::read(kept).is_ok_and(|kept| kept == found))
        };
        Self { kept: keep.filter(is_ours), in_stack }
    }

    /// Puts the kept file in place. Another tforch command in the same folder may have just taken its own away.
    pub fn lay_out(&self) -> io::Result<()> {
        match &self.kept {
            Some(kept) if kept.exists() && !self.in_stack.exists() => fs_err::copy(kept, &self.in_stack).map(drop),
            _ => Ok(()),
        }
    }

    pub fn content(&self) -> io::Result<Option<Vec<u8>>> {
        self.lay_out()?;
        Ok(std::fs::read(&self.in_stack).ok())
    }

    pub fn adopt_if_absent(&self, other: &Self) -> io::Result<()> {
        match (self.content()?, other.content()?) {
            (None, Some(theirs)) => crate::files::write_whole(&self.in_stack, &theirs, 0o600),
            _ => Ok(()),
        }
    }

    pub fn keep(&self) -> io::Result<()> {
        match &self.kept {
            Some(kept) if self.in_stack.exists() => fs_err::copy(&self.in_stack, kept).map(drop),
            _ => Ok(()),
        }
    }
}

impl Drop for ProviderLock {
    fn drop(&mut self) {
        if self.kept.is_some() {
            // There is none for a stack that uses no provider.
            let _ = std::fs::remove_file(&self.in_stack);
        }
    }
}
