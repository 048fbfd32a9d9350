//! Questions put to the `git` program. Paths going in and out are counted from tforch's root.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::files::relative;
use crate::finding::{Code, Finding, shell_word};
use crate::ids::CommitId;

const OLDEST_GIT: (u32, u32) = (2, 30);

#[derive(Clone, Debug)]
pub struct Repo {
    top: Utf8PathBuf,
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
    pub fn holding(root: &Utf8Path) -> Option<Self> {
        let top = root.ancestors().find(|folder| folder.join(".git").exists())?;
        Some(Self { top: top.into(), root: relative::of(top, root) })
    }

    pub fn top(&self) -> &Utf8Path {
        &self.top
    }

    pub fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.top).args(["-c", "log.showSignature=false", "-c", "core.quotePath=false"]);
        // In a group of its own, git is not cut off by a Ctrl-C that tforch means to handle in good order.
        git.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null()).process_group(0);
        super::remove_hook_variables(&mut git);
        git
    }

    pub fn output(git: &mut Command) -> Result<String> {
        let done = git.output().context("cannot run git; is it installed?")?;
        if !done.status.success() {
            let said = String::from_utf8_lossy(&done.stderr);
            match outdated_version() {
                Some(age) => bail!("{age}; install a newer one. It said: {}", said.lines().next().unwrap_or("nothing")),
                None => bail!("git failed: {}", said.trim()),
            }
        }
        Ok(String::from_utf8_lossy(&done.stdout).into())
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        tracing::debug!("git {}", arguments.join(" "));
        Self::output(self.command().args(arguments))
    }

    fn line(&self, arguments: &[&str]) -> Option<String> {
        tracing::debug!("git {}", arguments.join(" "));
        let done = self.command().args(arguments).output().ok().filter(|done| done.status.success())?;
        Some(String::from_utf8_lossy(&done.stdout).trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn paths(&self, arguments: &[&str]) -> Result<BTreeSet<String>> {
        Ok(self.ask(arguments)?.split_terminator('\0').map(|path| relative::between(&self.root, path)).collect())
    }

    pub fn commit(&self, revision: &str) -> Option<CommitId> {
        // Git would take it for an option, and no branch or tag may be named so.
        let revision = Some(revision).filter(|revision| !revision.starts_with('-'))?;
        self.line(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).map(CommitId::from)
    }

    /// The commit that a user's `base` names, or why there is none.
    pub fn resolve_base(&self, revision: &str) -> Result<CommitId, Box<Finding>> {
        if let Some(commit) = self.commit(revision) {
            return Ok(commit);
        }
        let remote = format!("origin/{revision}");
        let (message, hint) = match self.ask(&["rev-parse", "--is-shallow-repository"]) {
            _ if let Some(age) = outdated_version() => {
                (format!("cannot look up the base {revision}: {age}"), "Install a newer git.".into())
            }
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

    pub fn merge_base(&self, revision: &str) -> Option<CommitId> {
        self.line(&["merge-base", "HEAD", revision]).map(CommitId::from)
    }

    /// The files in which two commits differ.
    pub fn changed_between(&self, one: &CommitId, other: &CommitId) -> Result<BTreeSet<String>> {
        self.paths(&["diff", "--name-only", "--no-renames", "--no-relative", "-z", one, other, "--"])
    }

    /// Whether HEAD is this commit, with no tracked file edited.
    pub fn is_at(&self, commit: &CommitId) -> bool {
        self.commit("HEAD").as_deref() == Some(commit)
            && self.line(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked"]).is_none()
    }

    pub fn user(&self) -> Option<String> {
        self.line(&["config", "user.name"])
    }

    pub fn tracked(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--recurse-submodules"])
    }

    pub fn tracked_at(&self, commit: &CommitId) -> Result<BTreeSet<String>> {
        self.paths(&["ls-tree", "-r", "-z", "--name-only", commit])
    }

    pub fn has_path(&self, commit: &CommitId, path: &str) -> bool {
        self.line(&["rev-parse", "--verify", "--quiet", &format!("{commit}:{}", self.name_from_top(path))]).is_some()
    }

    /// The latest commit in HEAD's history that has a path.
    pub fn last_with(&self, path: &str) -> Option<CommitId> {
        let pathspec = format!(":(top,literal){}", self.name_from_top(path));
        let touched = self.line(&["log", "--max-count=1", "--format=%H %P", "HEAD", "--", &pathspec])?;
        touched.split_whitespace().map(CommitId::from).find(|commit| self.has_path(commit, path))
    }

    /// The commits since one in HEAD's history that touch these paths, the oldest first.
    pub fn touching<'p>(&self, since: &CommitId, paths: impl Iterator<Item = &'p String>) -> Vec<CommitId> {
        let paths: Vec<_> = paths.map(|path| format!(":(top,literal){}", self.name_from_top(path))).collect();
        let range = format!("{since}..HEAD");
        let arguments = ["rev-list", "--reverse", &range, "--"].into_iter().chain(paths.iter().map(String::as_str));
        self.line(&Vec::from_iter(arguments)).unwrap_or_default().lines().map(CommitId::from).collect()
    }

    /// A file as a checkout of the commit would have it.
    pub fn file_at(&self, commit: &CommitId, file: &str) -> Option<Vec<u8>> {
        let object = format!("{commit}:{}", self.name_from_top(file));
        let done = self.command().args(["cat-file", "--filters", &object]).output().ok()?;
        done.status.success().then_some(done.stdout)
    }

    /// The parents of the latest commits, within a year, that added or removed `text` in code or in settings.
    pub fn before_edits_of(&self, text: &str, most: usize) -> Result<Vec<CommitId>> {
        let (search, limit) = (format!("-S{text}"), format!("--max-count={most}"));
        let code = [
            "*.tf",
            "*.tofu",
            "*.tf.json",
            "*.tofu.json",
            "*.tfvars",
            "*.hcl",
            "*.hcl.json",
            "*backend*",
            "*tforch.yaml",
        ];
        let options = ["log", "--since=1.year", "--no-renames", "--format=%P", &search, &limit, "HEAD", "--"];
        let log = self.ask(&[&options[..], &code].concat())?;
        Ok(log.lines().filter_map(|parents| parents.split_whitespace().next()).map(CommitId::from).collect())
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

    /// Tracked files that a sparse checkout leaves out.
    pub fn left_out(&self) -> Result<BTreeSet<String>> {
        let entries = self.ask(&["ls-files", "-z", "-t", "--recurse-submodules"])?;
        let skipped = entries.split('\0').filter_map(|entry| entry.strip_prefix("S "));
        let absent = skipped.filter(|path| self.top.join(path).symlink_metadata().is_err());
        Ok(absent.map(|path| relative::between(&self.root, path)).collect())
    }

    /// The submodules that are not checked out, as after a plain `git clone`.
    pub fn empty_submodules(&self) -> Result<Vec<String>> {
        if !self.top.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let entries = self.ask(&["ls-files", "-z", "--stage"])?;
        let paths = entries.split('\0').filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
        let is_empty = |path: &&str| self.top.join(path).read_dir().map_or(true, |mut it| it.next().is_none());
        Ok(paths.filter(is_empty).map(|path| relative::between(&self.root, path)).collect())
    }

    /// The files in which the working tree differs from a commit, also within submodules. A submodule that cannot be
    /// compared file by file counts as one file.
    pub fn changed_since(&self, commit: &str) -> Result<BTreeSet<String>> {
        let scratch = camino_tempfile::Builder::new().prefix("tforch-").tempdir()?;
        let mut diff = self.command_on(&self.copy_index(scratch.path())?);
        diff.args(["diff", "--raw", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=none", "-z"]);
        let (listing, mut changed) = (Self::output(diff.args([commit, "--"]))?, self.untracked()?);
        let mut fields = listing.split_terminator('\0');
        while let Some((header, path)) = fields.next().zip(fields.next()) {
            let within = match header.split(' ').collect::<Vec<_>>()[..] {
                [":160000", "160000", pinned, ..] => self.changed_in_submodule(path, pinned),
                _ => None,
            };
            let paths = within.unwrap_or_else(|| vec![path.into()]);
            changed.extend(paths.iter().map(|path| relative::between(&self.root, path)));
        }
        Ok(changed)
    }

    /// Counted from the top of this checkout.
    fn changed_in_submodule(&self, path: &str, pinned: &str) -> Option<Vec<String>> {
        let folder = self.top.join(path);
        let changed = Self::holding(&folder).filter(|it| it.top == folder)?.changed_since(pinned).ok()?;
        Some(changed.iter().map(|file| relative::join(path, file)).collect())
    }

    fn command_on(&self, index: &Utf8Path) -> Command {
        let mut git = self.command();
        git.env("GIT_INDEX_FILE", index).args(["-c", "core.splitIndex=false", "-c", "core.ignoreStat=false"]);
        git
    }

    /// A copy of the index, which `git diff` may rewrite. In it, no file that is there is marked as not to be looked at:
    /// an engine reads such a file all the same.
    fn copy_index(&self, scratch: &Utf8Path) -> Result<Utf8PathBuf> {
        let original = self.top.join(self.ask(&["rev-parse", "--git-path", "index"])?.trim_end_matches('\n'));
        let copy = scratch.join("index");
        if let Ok(metadata) = original.metadata() {
            fs_err::write(&copy, fs_err::read(&original)?)?;
            // Git trusts a file's time only if the index is younger.
            std::fs::File::open(&copy)?.set_modified(metadata.modified()?)?;
        }
        let entries = self.ask(&["ls-files", "-z", "-v"])?;
        let tagged = entries.split('\0').filter_map(|entry| entry.split_once(' '));
        let marked: String = tagged
            .filter(|(tag, path)| matches!(*tag, "h" | "s" | "S") && self.top.join(path).symlink_metadata().is_ok())
            .flat_map(|(_, path)| [path, "\0"])
            .collect();
        if !marked.is_empty() {
            let list = scratch.join("marked");
            fs_err::write(&list, marked)?;
            for unmark in ["--no-assume-unchanged", "--no-skip-worktree"] {
                let list = std::fs::File::open(&list)?;
                Self::output(self.command_on(&copy).args(["update-index", unmark, "-z", "--stdin"]).stdin(list))?;
            }
        }
        Ok(copy)
    }

    /// The commits in `to` that are not in `from`, oldest first.
    pub fn commits(&self, from: &CommitId, to: &str) -> Result<Vec<Commit>> {
        let (range, format) = (format!("{from}..{to}"), "--format=%x1e%h%x1f%an%x1f%s");
        let options = ["log", "--reverse", "--no-merges", "--no-renames", "--ignore-submodules=none", "--name-only"];
        let log = self.ask(&[&options[..], &["-z", format, &range, "--"]].concat())?;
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

/// Says so if git is older than tforch needs, which is then the likely cause of its failure.
fn outdated_version() -> Option<String> {
    let said = Command::new("git").arg("version").stdin(Stdio::null()).output().ok()?.stdout;
    let version = std::str::from_utf8(&said).ok()?.split_whitespace().nth(2)?;
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    let (major, minor) = OLDEST_GIT;
    ((numbers.next()??, numbers.next()??) < OLDEST_GIT)
        .then(|| format!("this git is {version}, and tforch needs {major}.{minor} or later"))
}
