//! `.terraform.lock.hcl`: a committed one is never rewritten, and one that only tforch needed is not left behind.

use std::io;
use std::path::{Path, PathBuf};

const NAME: &str = ".terraform.lock.hcl";

pub struct ProviderLock {
    in_stack: PathBuf,
    /// Where a lock file that `init` made is kept between runs, so that a window keeps its provider versions.
    kept: PathBuf,
    /// The stack had no lock file of its own.
    borrowed: bool,
}

impl ProviderLock {
    pub fn new(dir: &Path, private: &Path) -> Self {
        let (in_stack, kept) = (dir.join(NAME), private.join(NAME));
        // A file that equals the kept one was left by a run that was killed.
        let is_leftover =
            std::fs::read(&kept).is_ok_and(|kept| std::fs::read(&in_stack).is_ok_and(|found| found == kept));
        Self { borrowed: is_leftover || in_stack.symlink_metadata().is_err(), in_stack, kept }
    }

    /// Puts the kept file in place. Another tforch command in the same folder may have just taken its own away.
    pub fn lay_out(&self) -> io::Result<()> {
        if self.borrowed && self.kept.exists() && !self.in_stack.exists() {
            fs_err::copy(&self.kept, &self.in_stack)?;
        }
        Ok(())
    }

    pub fn keep(&self) -> io::Result<()> {
        if self.borrowed && self.in_stack.exists() {
            fs_err::copy(&self.in_stack, &self.kept)?;
        }
        Ok(())
    }
}

impl Drop for ProviderLock {
    fn drop(&mut self) {
        if self.borrowed {
            // There is none for a stack that uses no provider.
            let _ = std::fs::remove_file(&self.in_stack);
        }
    }
}
