//! Questions put to the `git` program. Paths going in and out are counted from tforch's root.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::files::relative;
use crate::finding::{Code, Finding, shell_word};

#[derive(Clone, Debug)]
pub struct Repo {
    top: PathBuf,
    /// The root, counted from the top of the checkout.
    root: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
    #[serde(skip)]
    pub files: Vec<String>,
}

impl Repo {
    /// The checkout that holds `root`, which must be a canonical path.
    pub fn holding(root: &Path) -> Option<Self> {
        let top = root.ancestors().find(|folder| folder.join(".git").exists())?;
        Some(Self { top: top.into(), root: relative::of(top, root) })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub(super) fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.top).args(["-c", "log.showSignature=false", "-c", "core.quotePath=false"]);
        // In a group of its own, git is not cut off by a Ctrl-C that tforch means to handle in good order.
        git.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null()).process_group(0);
        // A git hook sets these for its own repository, which need not be this one.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git
    }

    pub(super) fn output(git: &mut Command) -> Result<String> {
        let done = git.output().context("cannot run git; is it installed?")?;
        if !done.status.success() {
            bail!("git failed: {}", String::from_utf8_lossy(&done.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&done.stdout).into())
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        Self::output(self.command().args(arguments))
    }

    fn line(&self, arguments: &[&str]) -> Option<String> {
        self.ask(arguments).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn paths(&self, arguments: &[&str]) -> Result<BTreeSet<String>> {
        Ok(self.ask(arguments)?.split_terminator('\0').map(|path| relative::between(&self.root, path)).collect())
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// The commit that a user's `base` names, or why there is none.
    pub fn resolve_base(&self, revision: &str) -> Result<String, Box<Finding>> {
        if let Some(commit) = self.commit(revision) {
            return Ok(commit);
        }
        let remote = format!("origin/{revision}");
        let (message, hint) = match self.ask(&["rev-parse", "--is-shallow-repository"]) {
            Err(error) => (format!("cannot look up the base {revision}: {error:#}"), "Check that `git status` works here.".into()),
            Ok(_) if self.commit(&remote).is_some() => (
                format!("the base {revision} is not a local branch of this checkout"),
                format!("Use {} as the base.", shell_word(&remote)),
            ),
            Ok(shallow) if shallow.trim() == "true" => (
                format!("the base {revision} is not in this checkout, which is a shallow clone"),
                "Fetch the history: git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*' \
                 (in GitHub Actions, check out with fetch-depth: 0)."
                    .into(),
            ),
            Ok(_) => (
                format!("the base {revision} is not a revision of this repository"),
                "Check its spelling, or run `git fetch`. The base is the revision that the states were last applied from."
                    .into(),
            ),
        };
        Err(Box::new(Finding::error(Code::UnknownBase, message).hint(hint)))
    }

    pub fn default_branch(&self) -> Option<String> {
        let remote_head = self.line(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]);
        let usual = ["main", "master", "origin/main", "origin/master"].map(String::from);
        remote_head.into_iter().chain(usual).find(|branch| self.commit(branch).is_some())
    }

    pub fn merge_base(&self, revision: &str) -> Option<String> {
        self.line(&["merge-base", "HEAD", revision])
    }

    /// Whether HEAD is this commit, with no tracked file edited.
    pub fn is_at(&self, commit: &str) -> bool {
        self.commit("HEAD").as_deref() == Some(commit)
            && self.line(&["status", "--porcelain", "--untracked-files=no"]).is_none()
    }

    pub fn user(&self) -> Option<String> {
        self.line(&["config", "user.name"])
    }

    pub fn tracked(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--recurse-submodules"])
    }

    pub fn tracked_at(&self, commit: &str) -> Result<BTreeSet<String>> {
        self.paths(&["ls-tree", "-r", "-z", "--name-only", commit])
    }

    /// The parents of the latest commits, within a year, that added or removed `text` in code or in settings.
    pub fn before_edits_of(&self, text: &str, most: usize) -> Result<Vec<String>> {
        let (search, limit) = (format!("-S{text}"), format!("--max-count={most}"));
        let code = ["*.tf", "*.tofu", "*.tf.json", "*.tofu.json", "*.tfvars", "*backend*", "*tforch.yaml"];
        let options = ["log", "--since=1.year", "--no-renames", "--format=%P", &search, &limit, "HEAD", "--"];
        let log = self.ask(&[&options[..], &code].concat())?;
        Ok(log.lines().filter_map(|parents| parents.split_whitespace().next()).map(String::from).collect())
    }

    /// Names a file from the top of the checkout, as patches and code hosts do.
    pub fn name_from_top(&self, file: &str) -> String {
        relative::join(&self.root, file)
    }

    /// Files that git neither tracks nor ignores.
    pub fn untracked(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    /// Ignored files, and folders that are ignored whole.
    pub fn ignored(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
    }

    /// The files in which the working tree differs from a commit. A submodule counts as one file.
    pub fn changed_since(&self, commit: &str) -> Result<BTreeSet<String>> {
        let mut changed = self.paths(&["diff", "--name-only", "--no-renames", "--no-relative", "-z", commit, "--"])?;
        changed.extend(self.untracked()?);
        Ok(changed)
    }

    /// The commits in `to` that are not in `from`, oldest first.
    pub fn commits(&self, from: &str, to: &str) -> Result<Vec<Commit>> {
        let (range, format) = (format!("{from}..{to}"), "--format=%x1e%h%x1f%an%x1f%s");
        let log =
            self.ask(&["log", "--reverse", "--no-merges", "--no-renames", "--name-only", "-z", format, &range, "--"])?;
        let commit = |entry: &str| {
            let (header, files) = entry.split_once('\0').unwrap_or((entry, ""));
            let mut fields = header.splitn(3, '\x1f').map(String::from);
            let files = files.trim_start_matches('\n').split_terminator('\0');
            let files = files.map(|path| relative::between(&self.root, path)).collect();
            Some(Commit { id: fields.next()?, author: fields.next()?, subject: fields.next()?, files })
        };
        Ok(log.split('\x1e').filter_map(commit).collect())
    }
}
