//! A private likeness of the working tree, in which some folders can be rewritten and planned.
//!
//! Those folders are copies. Everything else is a link, so every relative path means what it means outside.

use std::collections::{BTreeSet, HashSet};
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
    ///
    /// `home` may hold an earlier likeness. Its links are kept where they are still right, since a stack may have
    /// thousands of siblings, and all else in `home` is removed.
    pub fn lay_out(home: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let copied =
            folders.into_iter().filter_map(|folder| folder.canonicalize().ok()).filter(|it| it.is_dir()).collect();
        let likeness = Self { home: home.into(), copied };
        entries_of(home)?.iter().filter(|it| **it != likeness.of(Path::new("/"))).try_for_each(|it| remove(it))?;
        likeness.fill(Path::new("/"), false)?;
        Ok(likeness)
    }

    pub fn of(&self, real: &Path) -> PathBuf {
        // A slash at the end, as the root would get, makes the system follow a link.
        mirrored(&self.home, real).components().collect()
    }

    /// What stands in front of a real absolute path to make it one in this tree.
    pub fn prefix(&self) -> String {
        self.of(Path::new("/")).to_string_lossy().into()
    }

    fn fill(&self, folder: &Path, is_within_copy: bool) -> Result<()> {
        let (own, copies) = (self.of(folder), is_within_copy || self.copied.contains(folder));
        // Through an earlier link, what follows would be done to the real folder.
        if copies || !own.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&own)?;
            fs_err::create_dir(&own)?;
        }
        let mut earlier = entries_of(&own)?;
        let leads_on: BTreeSet<_> = self
            .copied
            .iter()
            .filter_map(|it| Some(folder.join(it.strip_prefix(folder).ok()?.iter().next()?)))
            .collect();
        for next in &leads_on {
            earlier.remove(&self.of(next));
            self.fill(next, copies && !is_large(next))?;
        }
        // A folder that cannot be listed holds nothing that the code could have been told to find.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (real, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let name = entry.file_name();
            let copy = own.join(&name);
            let mut link = |target: &Path| {
                if earlier.remove(&copy) {
                    if std::fs::read_link(&copy).is_ok_and(|found| found == target) {
                        return Ok(());
                    }
                    // Unlike a file that cannot be read, this is never passed over.
                    remove(&copy).map_err(std::io::Error::other)?;
                }
                symlink(target, &copy)
            };
            let made = match () {
                () if leads_on.contains(&real) || name == ".terraform" || name == OWN_DIR => Ok(()),
                // A relative link leads to the copy of its target, if there is one.
                () if kind.is_symlink() => fs_err::read_link(&real).and_then(|target| link(&target)),
                () if copies && kind.is_file() => fs_err::copy(&real, &copy).map(drop),
                () if copies && kind.is_dir() && !is_engine_cache(&name.to_string_lossy()) && !is_large(&real) => {
                    self.fill(&real, true)
                }
                () => link(&real),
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
        earlier.iter().try_for_each(|left_over| remove(left_over))
    }
}

fn entries_of(folder: &Path) -> Result<HashSet<PathBuf>> {
    fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// Never follows a link.
fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::Likeness;

    /// Each entry, with its content or its target.
    fn listing(top: &Path) -> Vec<(PathBuf, Option<PathBuf>, Option<String>)> {
        let describe = |entry: walkdir::DirEntry| {
            let text = entry.file_type().is_file().then(|| fs::read_to_string(entry.path()).unwrap());
            (entry.path().strip_prefix(top).unwrap().into(), fs::read_link(entry.path()).ok(), text)
        };
        walkdir::WalkDir::new(top).sort_by_file_name().into_iter().map(|entry| describe(entry.unwrap())).collect()
    }

    #[test]
    fn one_that_replaces_another_equals_a_fresh_one_and_leaves_the_real_tree_alone() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let [real, used, fresh] = folders.each_ref().map(|folder| folder.path().canonicalize().unwrap());
        for stack in ["apps/a", "apps/b", "core/c", "core/d"] {
            fs::create_dir_all(real.join(stack)).unwrap();
            fs::write(real.join(stack).join("main.tf"), stack).unwrap();
        }
        let before = listing(&real);
        for stack in ["apps/a", "apps/a", "apps/b", "core/c", "apps", "apps/a"] {
            let lay_out = |home: &Path| Likeness::lay_out(home, [real.join(stack)]).unwrap().of(&real);
            fs::remove_dir_all(&fresh).and_then(|()| fs::create_dir(&fresh)).unwrap();
            let tree = lay_out(&used);
            assert_eq!(listing(&tree), listing(&lay_out(&fresh)), "{stack}");
            assert!(!used.join("stub").exists());
            // What a rehearsal and its plan may do.
            for file in [tree.join(stack).join("main.tf"), tree.join(stack).join("../built.zip"), used.join("stub")] {
                fs::write(file, "written").unwrap();
            }
            if fs::remove_file(tree.join("core")).is_ok() {
                std::os::unix::fs::symlink(real.join("apps"), tree.join("core")).unwrap();
            }
        }
        assert_eq!(listing(&real), before);
    }
}
