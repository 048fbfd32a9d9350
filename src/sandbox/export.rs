//! Writing a commit's files as a checkout of it would leave them in the working tree.
//!
//! A checkout does not touch the files that are the same in both revisions. So those are copied, with all that git
//! does not keep of them: their modes, their times, and the line endings that they happen to have.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::private_git::{Head, PrivateGit, Source, feed};
use crate::git::Repo;

const EXECUTABLE: u32 = 0o111;

pub(super) struct Export<'a> {
    pub scratch: &'a Path,
    /// Asked with the path that a file has in the working tree.
    pub is_wanted: &'a dyn Fn(&Path) -> bool,
    /// Whether git is to answer in the tree.
    pub has_git: bool,
    pub done: Exported,
}

/// Paths are those in the working tree.
#[derive(Default)]
pub(super) struct Exported {
    /// The files that came from git, and whether it has them as executable.
    pub from_git: Vec<(PathBuf, bool)>,
    pub folders: BTreeSet<PathBuf>,
    /// The submodules that are checked out in the working tree as well.
    pub submodules: Vec<Repo>,
    /// How many of the copied files have each mode, of those that are not executable.
    modes: BTreeMap<u32, usize>,
}

impl Export<'_> {
    /// `top` is where the source's files belong in the working tree.
    pub fn write(&mut self, source: &Source, top: &Path, head: &Head, into: &Path) -> Result<()> {
        let commit = head.commit.as_deref().unwrap_or("HEAD");
        fs_err::create_dir_all(into)?;
        let listing = source.ask(&["ls-tree", "-r", "-z", commit])?;
        let entries: Vec<_> = listing.split('\0').filter_map(|entry| entry.split_once('\t')).collect();
        let differing = source.selection.is_empty().then(|| differing_files(source, commit)).transpose()?;
        let mut left_out = Vec::new();
        for (entry, path) in entries.iter().filter(|(entry, _)| entry.starts_with("100")) {
            let real = top.join(path);
            let is_same = differing.as_ref().is_some_and(|differing| !differing.contains(*path));
            if !(self.is_wanted)(&real) || (is_same && self.copy(&real, &into.join(path))) {
                left_out.push(OsStr::new(path));
            } else {
                self.done.from_git.push((real, entry.starts_with("100755")));
            }
        }
        self.check_out(source, commit, &left_out, into)?;
        if self.has_git {
            let folders: BTreeSet<_> =
                entries.iter().flat_map(|(_, path)| Path::new(path).ancestors().skip(1)).collect();
            self.done.folders.extend(folders.into_iter().map(|folder| top.join(folder)));
            PrivateGit::create(source, &into.join(".git"), head)?.start_clean()?;
        }
        for (entry, path) in entries {
            let Some(pinned) = entry.strip_prefix("160000 commit ") else { continue };
            let Some(submodule) = self.submodule(source, commit, top, path, into)? else { continue };
            if submodule.line(&["cat-file", "-e", pinned]).is_none() {
                bail!("the submodule {path} lacks the commit {pinned}; run `git fetch` in it");
            }
            let head = Head { branch: None, commit: Some(pinned.into()) };
            self.write(&submodule, &top.join(path), &head, &into.join(path))?;
        }
        Ok(())
    }

    /// Whether it could. A sparse checkout lacks some files, and git has those too.
    fn copy(&mut self, real: &Path, copy: &Path) -> bool {
        let Some(found) = real.symlink_metadata().ok().filter(|found| found.is_file()) else { return false };
        let mode = found.permissions().mode();
        *self.done.modes.entry(mode).or_default() += usize::from(mode & EXECUTABLE == 0);
        copy.parent().map_or(Ok(()), fs_err::create_dir_all).and_then(|()| copy_file(real, copy)).is_ok()
    }

    /// Works through a throwaway index, which runs the checkout's filters and leaves it untouched.
    fn check_out(&self, source: &Source, commit: &str, left_out: &[&OsStr], into: &Path) -> Result<()> {
        let index = self.scratch.join("index");
        let git = |arguments: &[&str]| {
            let mut git = source.git(&["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
            git.args(["-c", "core.hooksPath=/dev/null"]).args(arguments);
            git.env("GIT_INDEX_FILE", &index).env("GIT_ATTR_SOURCE", commit);
            git
        };
        Repo::output(&mut git(&["read-tree", commit]))?;
        feed(&mut git(&["update-index", "--force-remove", "-z", "--stdin"]), left_out.iter().copied(), self.scratch)?;
        Repo::output(&mut git(&["checkout-index", "--all", "--force", &format!("--prefix={}/", into.display())]))?;
        Ok(fs_err::remove_file(&index)?)
    }

    fn submodule(
        &mut self,
        parent: &Source,
        commit: &str,
        top: &Path,
        path: &str,
        into: &Path,
    ) -> Result<Option<Source>> {
        let folder = top.join(path);
        if let Some(submodule) = Source::at(&folder) {
            self.done.submodules.push(submodule.repo.clone());
            return Ok(Some(submodule));
        }
        // A submodule that is not checked out is empty in the working tree as well.
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(None);
        }
        // The change moves or removes it. Git keeps its repository under its name.
        let paths = parent.line(&["config", "-z", "--blob", &format!("{commit}:.gitmodules"), "--list"]);
        let ending = format!(".path\n{path}");
        let mut entries = paths.iter().flat_map(|paths| paths.split('\0'));
        let Some(name) = entries.find_map(|entry| entry.strip_prefix("submodule.")?.strip_suffix(&ending)) else {
            return Ok(None);
        };
        let (git_dir, place) = (parent.git_dirs()?.0.join("modules").join(name), into.join(path));
        let selection = vec![
            "-C".into(),
            place.to_string_lossy().into(),
            format!("--git-dir={}", git_dir.display()),
            format!("--work-tree={}", place.display()),
        ];
        Ok(git_dir.exists().then(|| Source { repo: parent.repo.clone(), selection }))
    }
}

impl Exported {
    /// The mode of a file that came from git, beside that of its successor in the working tree, if it has one.
    pub fn mode(&self, is_executable: bool, successor: Option<u32>) -> Option<u32> {
        // The usual mode shows the umask that the checkout was made with, which need not be this command's.
        let usual = || self.modes.iter().filter(|(_, n)| **n > 0).max_by_key(|(_, n)| **n).map(|(mode, _)| *mode);
        let mode = successor.or_else(usual)?;
        Some(match (is_executable, mode & 0o100 != 0) {
            (true, false) => mode | (mode & 0o444) >> 2,
            (false, true) => mode & !EXECUTABLE,
            _ => mode,
        })
    }
}

/// `git diff` would tell this in one call, but it rewrites the user's index.
fn differing_files(source: &Source, commit: &str) -> Result<HashSet<String>> {
    let staged = source.ask(&["diff-index", "--cached", "--name-only", "--no-renames", "-z", commit, "--"])?;
    Ok(staged.split_terminator('\0').map(String::from).chain(source.status(false)?.edited).collect())
}

/// With its mode and its time, which archives record and `make` compares.
pub(super) fn copy_file(real: &Path, copy: &Path) -> io::Result<()> {
    fs_err::copy(real, copy)?;
    File::open(copy)?.set_modified(fs_err::metadata(real)?.modified()?)
}

/// The copy stays open to its owner, who has to fill it and remove it.
pub(super) fn copy_folder_mode(real: &Path, copy: &Path) -> io::Result<()> {
    match real.metadata() {
        Ok(found) if found.is_dir() && copy.symlink_metadata().is_ok_and(|it| it.is_dir()) => {
            fs_err::set_permissions(copy, Permissions::from_mode(found.permissions().mode() | 0o700))
        }
        _ => Ok(()),
    }
}
