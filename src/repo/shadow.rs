//! A private tree of another revision's code, in which an engine can plan against the real states.
//!
//! The tree stands at the checkout's own absolute path below a private folder, and the checkout's neighbours are
//! linked in around it. So every relative path, even one that leaves the checkout, means what it means outside.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fs_err::os::unix::fs::symlink;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Repo;
use crate::files::{OWN_DIR, relative};

/// An ignored folder that no planned stack uses is linked, not copied, once it holds this much.
const MOST_COPIED_FILES: usize = 1_000;
const MOST_COPIED_BYTES: u64 = 32 << 20;

pub struct Shadow {
    home: TempDir,
    real_root: PathBuf,
    root: PathBuf,
}

/// What the stacks that will be planned need from the working tree. Paths are counted from the root.
#[derive(Default)]
pub struct ShadowNeeds {
    /// Where a plan may write, so that ignored files there must be copies.
    pub writable: BTreeSet<String>,
    /// Local states, which must be the real files so that their locks and content are the real ones.
    pub states: BTreeSet<String>,
    /// Files that git neither tracks nor ignores, and that an earlier apply may have written.
    pub untracked: BTreeSet<String>,
}

impl Shadow {
    /// Lays out the links of `commit`, and its files that are `wanted` by their paths from the root.
    pub fn check_out(
        repo: &Repo,
        root: &Path,
        commit: &str,
        home: TempDir,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let shadow = Self { real_root: root.into(), root: mirrored(home.path(), root), home };
        let is_wanted = |path: &Path| wanted(&relative::of(root, path));
        export(repo, commit, &shadow.mirror(repo.top()), shadow.home.path(), &is_wanted)?;
        fs_err::create_dir_all(&shadow.root)?;
        for folder in repo.top().ancestors().skip(1) {
            // A folder that cannot be listed holds nothing that the code could have been told to find.
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                if !repo.top().starts_with(entry.path()) {
                    symlink(entry.path(), shadow.mirror(&entry.path()))?;
                }
            }
        }
        Ok(shadow)
    }

    /// Where the root is, in a tree that was laid out in the folder `tree` within `home`.
    pub fn place_of(home: &Path, root: &Path) -> PathBuf {
        mirrored(&home.join("tree"), root)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What stands in front of a real absolute path to make it one in this tree.
    pub fn prefix(&self) -> String {
        self.home.path().join("tree").to_string_lossy().into()
    }

    fn mirror(&self, real: &Path) -> PathBuf {
        mirrored(self.home.path(), real)
    }

    fn real(&self, path: &str) -> PathBuf {
        relative::join(&self.real_root.to_string_lossy(), path).into()
    }

    /// Brings in what git does not hold, so that stacks can be planned here.
    pub fn furnish(&self, repo: &Repo, needs: &ShadowNeeds) -> Result<()> {
        for state in needs.states.iter().map(|state| self.real(state)).filter(|state| state.starts_with(repo.top())) {
            let link = self.mirror(&state);
            if !self.holds_parent_of(&link)? {
                continue;
            }
            // A state that was committed at that revision is out of date.
            if link.symlink_metadata().is_ok() {
                fs_err::remove_file(&link)?;
            }
            if state.exists() {
                symlink(&state, &link)?;
            }
        }
        for path in repo.ignored()?.iter().chain(&needs.untracked).filter(|path| !path.split('/').any(is_engine_cache))
        {
            let used = |used: &String| relative::is_within(path, used) || relative::is_within(used, path);
            self.bring(&self.real(path), needs.writable.iter().any(used))?;
        }
        Ok(())
    }

    /// Makes the folder that `path` is to be in, and tells whether it is the tree's own. Through a committed link it
    /// may be a real one, which must not be written to.
    fn holds_parent_of(&self, path: &Path) -> Result<bool> {
        let parent = path.parent().context("a path in the shadow tree has no parent")?;
        let existing = parent.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(parent);
        let home = fs_err::canonicalize(self.home.path())?;
        if !existing.canonicalize().is_ok_and(|folder| folder.starts_with(home) && folder.is_dir()) {
            return Ok(false);
        }
        fs_err::create_dir_all(parent)?;
        Ok(true)
    }

    fn bring(&self, real: &Path, must_copy: bool) -> Result<()> {
        let link = self.mirror(real);
        if !must_copy && is_large(real) && link.symlink_metadata().is_err() && self.holds_parent_of(&link)? {
            return Ok(symlink(real, link)?);
        }
        for entry in walk(real) {
            let (copy, name) = (self.mirror(entry.path()), entry.file_name().to_string_lossy());
            let is_code = [".tf", ".tf.json", ".tofu", ".tofu.json"].iter().any(|ending| name.ends_with(ending));
            // An untracked lock file fits the working tree's providers, not those of the other revision.
            let stays_behind = is_code || name == ".terraform.lock.hcl";
            if stays_behind || copy.symlink_metadata().is_ok() || !self.holds_parent_of(&copy)? {
                continue;
            }
            if entry.file_type().is_dir() {
                fs_err::create_dir(copy)?;
            } else if entry.file_type().is_symlink() {
                symlink(fs_err::read_link(entry.path())?, copy)?;
            } else if entry.file_type().is_file() {
                match fs_err::copy(entry.path(), copy) {
                    // A plan in the working tree could not read such a file either.
                    Err(error)
                        if matches!(
                            error.kind(),
                            std::io::ErrorKind::PermissionDenied | std::io::ErrorKind::NotFound
                        ) => {}
                    copied => drop(copied?),
                }
            }
        }
        Ok(())
    }
}

fn walk(real: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let entries = WalkDir::new(real).follow_root_links(false).into_iter();
    entries.filter_entry(|entry| !is_engine_cache(&entry.file_name().to_string_lossy())).flatten()
}

pub(super) fn is_large(real: &Path) -> bool {
    let mut bytes = 0;
    walk(real).enumerate().any(|(count, entry)| {
        bytes += entry.metadata().map_or(0, |metadata| metadata.len());
        count > MOST_COPIED_FILES || bytes > MOST_COPIED_BYTES
    })
}

pub(super) fn mirrored(home: &Path, real: &Path) -> PathBuf {
    home.join("tree").join(real.strip_prefix("/").unwrap_or(real))
}

/// A shared `.terraform` would let one revision's `init` change the other's modules.
pub(super) fn is_engine_cache(name: &str) -> bool {
    matches!(name, ".terraform" | ".terragrunt-cache" | ".git" | OWN_DIR)
}

/// Writes a commit's files through a throwaway index, which runs the checkout's filters and leaves it untouched.
fn export(repo: &Repo, commit: &str, into: &Path, scratch: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    fs_err::create_dir_all(into)?;
    let index = scratch.join("index");
    let git = |arguments: &[&str]| {
        let mut git = repo.command();
        git.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
        git.env("GIT_INDEX_FILE", &index).args(arguments);
        git
    };
    Repo::output(&mut git(&["read-tree", commit]))?;
    let entries = Repo::output(&mut git(&["ls-files", "--stage", "-z"]))?;
    let mut unwanted = tempfile::tempfile_in(scratch)?;
    let files = entries.split('\0').filter(|entry| entry.starts_with("100")).filter_map(|entry| entry.split_once('\t'));
    let left_out: String =
        files.filter(|(_, path)| !is_wanted(&repo.top().join(path))).flat_map(|(_, path)| [path, "\0"]).collect();
    unwanted.write_all(left_out.as_bytes())?;
    unwanted.rewind()?;
    Repo::output(git(&["update-index", "--force-remove", "-z", "--stdin"]).stdin(unwanted))?;
    Repo::output(&mut git(&["checkout-index", "--all", &format!("--prefix={}/", into.display())]))?;
    fs_err::remove_file(&index)?;
    for entry in entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")) {
        let (Some((pinned, _)), Some((_, path))) = (entry.split_once(' '), entry.split_once('\t')) else { continue };
        let folder = repo.top().join(path);
        // A submodule that is not checked out is empty in the working tree as well.
        if let Some(submodule) = Repo::holding(&folder).filter(|submodule| submodule.top() == folder) {
            if submodule.commit(pinned).is_none() {
                bail!("the submodule {path} lacks the commit {pinned}; run `git fetch` in it");
            }
            export(&submodule, pinned, &into.join(path), scratch, is_wanted)?;
        }
    }
    Ok(())
}
