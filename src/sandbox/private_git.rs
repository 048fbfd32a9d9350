//! A repository for a private tree, so that git answers there for that tree and never writes to the user's repository.
//!
//! It borrows the user's objects, and has copies of the refs and the settings. The user's repository does not know of
//! it, as it would of a `git worktree`, so a killed command leaves nothing behind there.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::git::Repo;
use crate::ids::CommitId;

/// Appended to the user's settings, where the last word counts.
const OWN_SETTINGS: &str = "
[core]
bare = false
sparseCheckout = false
splitIndex = false
fsmonitor = false
hooksPath = /dev/null
[gc]
auto = 0
[maintenance]
auto = false
";

/// The repository of a checkout or of a submodule.
pub(super) struct Source {
    pub repo: Repo,
    /// The options that select a submodule which has no folder in the working tree.
    pub selection: Vec<String>,
}

/// What HEAD is. A branch with no commit is one that is yet to be born.
pub(super) struct Head {
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
}

/// How a working tree differs from its HEAD. Paths are counted from its top.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Status {
    pub edited: BTreeSet<String>,
    /// A folder that is untracked as a whole ends with a slash.
    pub untracked: BTreeSet<String>,
}

impl Source {
    pub fn of(repo: &Repo) -> Self {
        Self { repo: repo.clone(), selection: Vec::new() }
    }

    /// The checkout whose top is this very folder.
    pub fn at(top: &Path) -> Option<Self> {
        Repo::holding(top.try_into().ok()?).filter(|repo| repo.top() == top).map(|repo| Self::of(&repo))
    }

    pub fn git(&self, arguments: &[&str]) -> Command {
        let mut git = self.repo.command();
        git.args(&self.selection).args(arguments);
        git
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        Repo::output(&mut self.git(arguments))
    }

    /// The answer to a question that git denies with its exit code.
    pub fn line(&self, arguments: &[&str]) -> Option<String> {
        self.ask(arguments).ok().map(|text| text.trim_end().to_owned())
    }

    /// Where git keeps what belongs to this working tree, and what all working trees share.
    pub fn git_dirs(&self) -> Result<(PathBuf, PathBuf)> {
        let answer = self.ask(&["rev-parse", "--absolute-git-dir", "--git-common-dir"])?;
        let (own, shared) = answer.trim_end().split_once('\n').context("git did not name its folders")?;
        Ok((own.into(), self.repo.top().join(shared).into()))
    }

    pub fn status(&self, lists_untracked: bool) -> Result<Status> {
        let untracked = if lists_untracked { "--untracked-files=normal" } else { "--untracked-files=no" };
        let mut status = Status::default();
        for entry in self.ask(&["status", "--porcelain", "-z", "--no-renames", untracked])?.split_terminator('\0') {
            let Some((code, path)) = entry.split_at_checked(3) else { continue };
            if code == "?? " { &mut status.untracked } else { &mut status.edited }.insert(path.into());
        }
        Ok(status)
    }

    pub fn head(&self) -> Head {
        Head {
            branch: self.line(&["symbolic-ref", "--quiet", "HEAD"]),
            commit: self.line(&["rev-parse", "--verify", "--quiet", "HEAD"]).map(CommitId::from),
        }
    }

    /// The branch that `commit` was most likely applied from. `revision` is how the user named the commit.
    pub fn branch_of(&self, revision: &str, commit: &str) -> Option<String> {
        let local = |name: &str| {
            let full = self.line(&["rev-parse", "--verify", "--quiet", "--symbolic-full-name", name])?;
            let remote = full.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/'));
            let name = remote.map(|(_, name)| name).or(full.strip_prefix("refs/heads/"))?;
            Some(format!("refs/heads/{name}"))
        };
        let holds_it = |branch: &String| self.line(&["merge-base", "--is-ancestor", commit, branch]).is_some();
        Some(revision).filter(|revision| !["HEAD", "@"].contains(revision)).and_then(local).or_else(|| {
            // Where the work is done on no branch, as in many pipelines, so was the last apply.
            let current = self.head().branch?;
            let likely = self.repo.default_branch().into_iter().chain([current]).find(holds_it);
            likely.and_then(|branch| local(&branch)).or_else(|| {
                let tips = self.line(&["for-each-ref", "--format=%(refname)", "--points-at", commit, "refs/heads"])?;
                tips.lines().next().map(String::from)
            })
        })
    }
}

pub(super) struct PrivateGit<'a> {
    source: &'a Source,
    folder: PathBuf,
    /// Where the source keeps its index.
    source_folder: PathBuf,
}

impl<'a> PrivateGit<'a> {
    /// It has no index yet, and sees no untracked file.
    pub fn create(source: &'a Source, folder: &Path, head: &Head) -> Result<Self> {
        let (source_folder, shared) = source.git_dirs()?;
        // The settings may hold a token.
        files::create_private_dir(folder)?;
        let this = Self { source, folder: folder.into(), source_folder };
        this.write("objects/info/alternates", shared.join("objects").as_os_str().as_encoded_bytes())?;
        for name in ["shallow", "info/attributes", "info/grafts"].iter().filter(|name| shared.join(name).exists()) {
            this.write(name, fs_err::read(shared.join(name))?)?;
        }
        this.copy_settings(&shared.join("config"))?;
        this.copy_refs(head)?;
        this.show_untracked(&BTreeSet::new())?;
        Ok(this)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let file = self.folder.join(name);
        fs_err::create_dir_all(file.parent().unwrap_or(&self.folder))?;
        Ok(fs_err::write(file, content)?)
    }

    fn copy_settings(&self, original: &Path) -> Result<()> {
        self.write("config", [fs_err::read(original)?, OWN_SETTINGS.into()].concat())?;
        for key in ["core.worktree", "extensions.refStorage"] {
            // It fails where the key is not set.
            let file = self.folder.join("config");
            self.source.git(&["config", "--file"]).arg(file).args(["--unset-all", key]).output()?;
        }
        Ok(())
    }

    fn copy_refs(&self, head: &Head) -> Result<()> {
        fs_err::create_dir_all(self.folder.join("refs/heads"))?;
        let mut packed = String::new();
        for line in self.source.ask(&["for-each-ref", "--format=%(objectname) %(refname) %(symref)"])?.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [object, name, ""] => packed += &format!("{object} {name}\n"),
                [_, name, target] => self.write(name, format!("ref: {target}\n"))?,
                _ => {}
            }
        }
        self.write("packed-refs", packed)?;
        let commit = head.commit.as_ref().map(|commit| format!("{commit}\n"));
        let Some(branch) = &head.branch else { return self.write("HEAD", commit.unwrap_or_default()) };
        self.write("HEAD", format!("ref: {branch}\n"))?;
        // Some code reads this file itself, in place of asking git.
        commit.map_or(Ok(()), |commit| self.write(branch, commit))
    }

    /// All else that is not tracked stays unseen: the tree's links, and what tforch and the engine put there.
    pub fn show_untracked(&self, paths: &BTreeSet<String>) -> Result<()> {
        let pattern = |path: &String| {
            let escape = |c: char| matches!(c, '\\' | '*' | '?' | '[' | ' ').then_some('\\').into_iter().chain([c]);
            let below = if path.ends_with('/') { "**" } else { "" };
            format!("!/{}{below}\n", path.chars().flat_map(escape).collect::<String>())
        };
        self.write("info/exclude", ["*\n!*/\n".into()].into_iter().chain(paths.iter().map(pattern)).collect::<String>())
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = self.source.repo.command();
        git.arg("-C").arg(&self.folder).args(["--git-dir=.", "--work-tree=."]).args(arguments);
        git
    }

    /// Gives it the index of its HEAD, and has every file count as unchanged.
    pub fn start_clean(&self) -> Result<()> {
        Repo::output(&mut self.git(&["read-tree", "HEAD"]))?;
        self.assume_unchanged(&BTreeSet::new())
    }

    /// Gives it the source's index, and has only the `edited` files looked at.
    pub fn start_as_source(&self, edited: &BTreeSet<String>) -> Result<()> {
        for entry in fs_err::read_dir(&self.source_folder)? {
            let name = entry?.file_name();
            if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
                fs_err::copy(self.source_folder.join(&name), self.folder.join(name))?;
            }
        }
        self.assume_unchanged(edited)
    }

    /// In a private tree a file may be rewritten, or lie behind a link, and is still no edit of the user's.
    fn assume_unchanged(&self, except: &BTreeSet<String>) -> Result<()> {
        let listed = self.git(&["ls-files", "-z"]).output()?.stdout;
        let is_edited = |path: &[u8]| std::str::from_utf8(path).is_ok_and(|path| except.contains(path));
        let paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty() && !is_edited(path));
        let paths = paths.map(OsStr::from_bytes);
        feed(&mut self.git(&["update-index", "--assume-unchanged", "-z", "--stdin"]), paths, &self.folder)
    }
}

/// Runs a command that reads paths from its input.
pub(super) fn feed<'p>(git: &mut Command, paths: impl Iterator<Item = &'p OsStr>, scratch: &Path) -> Result<()> {
    let mut input = tempfile::tempfile_in(scratch)?;
    input.write_all(&paths.flat_map(|path| [path.as_encoded_bytes(), b"\0"]).collect::<Vec<_>>().concat())?;
    input.rewind()?;
    Repo::output(git.stdin(input)).map(drop)
}
