//! A private copy of the working tree, in which some folders can be rewritten and planned.
//!
//! Those folders are copies. Everything else is a link, so every relative path means what it means outside.
//! Git answers in it as in the working tree, from a private repository.

use std::collections::{BTreeSet, HashSet};
use std::io::{ErrorKind, Result};
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use fs_err::os::unix::fs::symlink;

use super::export::{copy_file, copy_folder_mode};
use super::private_git::{PrivateGit, Source, Status};
use super::revision_tree::{is_engine_cache, is_large, mirrored};
use crate::files::{TFORCH_DIR, safe_name};
use crate::git::Repo;

/// The folder in `home` for the private repositories, which serve one copy after another.
const REPOSITORIES: &str = "git";
/// So many uncommitted files of each kind are shown to git as they are. With more, the tree is dirty all the same.
const MOST_UNCOMMITTED: usize = 50;

pub struct WorktreeCopy {
    home: PathBuf,
    /// The real folders that are copied, with links resolved.
    copied: BTreeSet<PathBuf>,
    /// Further folders that are not links, since git looks behind none: those of checkouts and of uncommitted files.
    opened: BTreeSet<PathBuf>,
    /// The files that differ from HEAD, which are copies wherever they are.
    edited: BTreeSet<PathBuf>,
}

impl WorktreeCopy {
    /// `home` must be a canonical path. Those of `folders` that do not exist are passed over.
    ///
    /// `home` may hold an earlier copy. Its links are kept where they are still right, since a stack may have
    /// thousands of siblings, and all else in `home` is removed.
    pub fn lay_out(home: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let copied =
            folders.into_iter().filter_map(|folder| folder.canonicalize().ok()).filter(|it| it.is_dir()).collect();
        let mut copy = Self { home: home.into(), copied, opened: BTreeSet::new(), edited: BTreeSet::new() };
        let kept = [copy.of(Path::new("/")), home.join(REPOSITORIES)];
        entries_of(home)?.iter().filter(|it| !kept.contains(it)).try_for_each(|it| remove(it))?;
        let tops: BTreeSet<PathBuf> =
            copy.copied.iter().filter_map(|it| Some(Repo::holding(Utf8Path::from_path(it)?)?.top().into())).collect();
        for top in tops {
            let (_, Status { edited, untracked }) = copy.private_git(&top)?;
            let [edited, untracked] =
                [&edited, &untracked].map(|paths| paths.iter().take(MOST_UNCOMMITTED).map(|it| top.join(it)));
            copy.edited.extend(edited.clone());
            let is_folder = |path: &&Path| path.is_dir() && path.canonicalize().is_ok_and(|real| real == **path);
            copy.opened.extend(edited.chain(untracked).filter_map(|it| it.ancestors().find(is_folder).map(Into::into)));
            copy.opened.insert(top);
        }
        copy.fill(Path::new("/"), false)?;
        Ok(copy)
    }

    pub fn of(&self, real: &Path) -> PathBuf {
        // A slash at the end, as the root would get, makes the system follow a link.
        mirrored(&self.home, real).components().collect()
    }

    /// What stands in front of a real absolute path to make it one in this tree.
    pub fn prefix(&self) -> String {
        self.of(Path::new("/")).to_string_lossy().into()
    }

    /// The private repository for the checkout at `top`, and what is uncommitted there.
    fn private_git(&self, top: &Path) -> Result<(PathBuf, Status)> {
        let folder = self.home.join(REPOSITORIES).join(safe_name(&top.to_string_lossy()));
        let record = folder.with_added_extension("json");
        let create = || -> anyhow::Result<()> {
            // An earlier attempt may have been cut short.
            remove(&folder)?;
            let source = Source::at(top).ok_or_else(|| anyhow::anyhow!("{} is no checkout", top.display()))?;
            let (status, git) = (source.status(true)?, PrivateGit::create(&source, &folder, &source.head())?);
            git.start_as_source(&status.edited)?;
            git.show_untracked(&status.untracked)?;
            Ok(fs_err::write(&record, serde_json::to_vec(&status)?)?)
        };
        if !record.exists() {
            create().map_err(|error| std::io::Error::other(format!("{error:#}")))?;
        }
        Ok((folder, serde_json::from_slice(&fs_err::read(&record)?)?))
    }

    fn fill(&self, folder: &Path, is_within_copy: bool) -> Result<()> {
        let (own, copies) = (self.of(folder), is_within_copy || self.copied.contains(folder));
        // Through an earlier link, what follows would be done to the real folder.
        if copies || !own.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&own)?;
            fs_err::create_dir(&own)?;
            copy_folder_mode(folder, &own)?;
        }
        let mut earlier = entries_of(&own)?;
        let child_toward = |path: &PathBuf| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?));
        let leads_on: BTreeSet<_> = self.copied.union(&self.opened).filter_map(child_toward).collect();
        for next in &leads_on {
            earlier.remove(&self.of(next));
            self.fill(next, copies && !is_large(next))?;
        }
        // A folder that cannot be listed holds nothing that the code could have been told to find.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (real, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let name = entry.file_name();
            let (copy, is_gits) =
                (own.join(&name), matches!(name.to_str(), Some(".gitignore" | ".gitattributes" | ".mailmap")));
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
                () if leads_on.contains(&real) || name == ".terraform" || name == TFORCH_DIR => Ok(()),
                () if name == ".git" && (copies || self.opened.contains(folder)) => {
                    // Where git cannot read the original, as in a test's fixture, it needs no copy.
                    self.private_git(folder).map_or(Ok(()), |(private, _)| link(&private))
                }
                // A relative link leads to the copy of its target, if there is one.
                () if kind.is_symlink() => fs_err::read_link(&real).and_then(|target| link(&target)),
                // Git does not follow a link to `.gitignore` or its like.
                () if kind.is_file() && (copies || self.edited.contains(&real) || is_gits) => {
                    earlier.remove(&copy);
                    remove(&copy).map_err(std::io::Error::other).and_then(|()| copy_file(&real, &copy))
                }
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

    use super::WorktreeCopy;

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
            let lay_out = |home: &Path| WorktreeCopy::lay_out(home, [real.join(stack)]).unwrap().of(&real);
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
