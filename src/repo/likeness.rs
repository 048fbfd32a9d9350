//! A private likeness of the working tree, in which some folders can be rewritten and planned.
//!
//! Those folders are copies. Everything else is a link, so every relative path means what it means outside.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Result};
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;

use super::shadow::{is_engine_cache, is_large, mirrored};
use crate::files::OWN_DIR;

pub struct Likeness {
    home: PathBuf,
    /// The real folders that are copied, with links resolved.
    copied: BTreeSet<PathBuf>,
}

impl Likeness {
    /// `home` must be a canonical path. Those of `folders` that do not exist are passed over.
    pub fn lay_out(home: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let copied =
            folders.into_iter().filter_map(|folder| folder.canonicalize().ok()).filter(|it| it.is_dir()).collect();
        let likeness = Self { home: home.into(), copied };
        likeness.fill(Path::new("/"), false)?;
        Ok(likeness)
    }

    pub fn of(&self, real: &Path) -> PathBuf {
        mirrored(&self.home, real)
    }

    /// What stands in front of a real absolute path to make it one in this tree.
    pub fn prefix(&self) -> String {
        self.of(Path::new("/")).to_string_lossy().trim_end_matches('/').into()
    }

    fn fill(&self, folder: &Path, is_within_copy: bool) -> Result<()> {
        fs_err::create_dir_all(self.of(folder))?;
        let copies = is_within_copy || self.copied.contains(folder);
        let leads_on: BTreeSet<_> = self
            .copied
            .iter()
            .filter_map(|it| Some(folder.join(it.strip_prefix(folder).ok()?.iter().next()?)))
            .collect();
        leads_on.iter().try_for_each(|next| self.fill(next, copies && !is_large(next)))?;
        // A folder that cannot be listed holds nothing that the code could have been told to find.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (real, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let (name, copy) = (entry.file_name(), self.of(&real));
            let made = match () {
                () if leads_on.contains(&real) || name == ".terraform" || name == OWN_DIR => Ok(()),
                // A relative link leads to the copy of its target, if there is one.
                () if kind.is_symlink() => fs_err::read_link(&real).and_then(|target| symlink(target, &copy)),
                () if copies && kind.is_file() => fs_err::copy(&real, &copy).map(drop),
                () if copies && kind.is_dir() && !is_engine_cache(&name.to_string_lossy()) && !is_large(&real) => {
                    self.fill(&real, true)
                }
                () => symlink(&real, &copy),
            };
            // A plan in the working tree could not read such a file either.
            made.or_else(|error| {
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(())
    }
}
