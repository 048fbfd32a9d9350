//! A private tree of another revision's code, in which an engine can plan against the real states.
//!
//! The tree stands at the checkout's own absolute path below a private folder, and the checkout's neighbours are
//! linked in around it. So every relative path, even one that leaves the checkout, means what it means outside.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;
use fs_err::os::unix::fs::symlink;
use walkdir::WalkDir;

use super::export::{Export, Exported, copy_file, copy_folder_mode};
use super::moves::FolderMoves;
use super::private_git::{Head, Source};
use crate::files::{TFORCH_DIR, relative};
use crate::git::Repo;
use crate::ids::CommitId;

/// An ignored folder that no planned stack uses is linked, not copied, once it holds this much.
const MOST_COPIED_FILES: usize = 1_000;
const MOST_COPIED_BYTES: u64 = 32 << 20;

/// Paths that go in and out are counted from the root.
pub struct RevisionTree {
    home: Utf8TempDir,
    repo: Repo,
    real_root: Utf8PathBuf,
    root: Utf8PathBuf,
    exported: Exported,
    /// Nothing runs in it, so what git does not hold can be linked. Such files may be secret.
    is_only_read: bool,
    /// What git ignores in the working tree and in its submodules.
    pub ignored: BTreeSet<String>,
    pub moves: FolderMoves,
}

/// What the stacks that will be planned need from the working tree.
pub struct TreeNeeds<'a> {
    /// Whether a plan may use an ignored folder, which must then be a copy however large it is.
    pub may_use: &'a dyn Fn(&str) -> bool,
    /// Local states, which must be the real files so that their locks and content are the real ones.
    pub states: BTreeSet<String>,
    /// Files that git neither tracks nor ignores, and that an earlier apply may have written.
    pub untracked: BTreeSet<String>,
}

impl RevisionTree {
    /// Lays out all of `commit`, with a git that answers as in a checkout of it. `revision` is the user's name for it.
    pub fn for_plans(
        repo: &Repo,
        root: &Utf8Path,
        revision: &str,
        commit: &CommitId,
        home: Utf8TempDir,
    ) -> Result<Self> {
        let head = Head { branch: Source::of(repo).branch_of(revision, commit), commit: Some(commit.clone()) };
        Self::check_out(repo, root, &head, home, None)
    }

    /// Lays out the links of `commit`, and its files that are `wanted`.
    pub fn for_reading(
        repo: &Repo,
        root: &Utf8Path,
        commit: &CommitId,
        home: Utf8TempDir,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        Self::check_out(repo, root, &Head { branch: None, commit: Some(commit.clone()) }, home, Some(wanted))
    }

    fn check_out(
        repo: &Repo,
        root: &Utf8Path,
        head: &Head,
        home: Utf8TempDir,
        wanted: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<Self> {
        let (scratch, top) = (home.path().as_std_path(), repo.top().as_std_path());
        let mirror = |real: &Path| mirrored(scratch, real);
        let is_wanted = &|path: &Path| wanted.is_none_or(|wanted| wanted(&relative::of(root, path)));
        let mut export = Export { scratch, is_wanted, has_git: wanted.is_none(), done: Exported::default() };
        export.write(&Source::of(repo), top, head, &mirror(top))?;
        fs_err::create_dir_all(mirror(root.as_ref()))?;
        for folder in repo.top().ancestors().skip(1) {
            // A folder that cannot be listed holds nothing that the code could have been told to find.
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                if !repo.top().starts_with(entry.path()) {
                    symlink(entry.path(), mirror(&entry.path()))?;
                }
            }
        }
        let (exported, mut ignored) = (export.done, repo.ignored()?);
        for submodule in &exported.submodules {
            ignored.extend(submodule.ignored()?.iter().map(|path| relative::of(root, submodule.top().join(path))));
        }
        Ok(Self {
            repo: repo.clone(),
            real_root: root.into(),
            root: format!("{}/tree{root}", home.path()).into(),
            exported,
            is_only_read: wanted.is_some(),
            ignored,
            moves: FolderMoves::default(),
            home,
        })
    }

    /// Where the root is, in a tree that was laid out in the folder `tree` within `home`.
    pub fn place_of(home: &Utf8Path, root: &Utf8Path) -> Utf8PathBuf {
        format!("{home}/tree/tree{root}").into()
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    pub fn real_root(&self) -> &Utf8Path {
        &self.real_root
    }

    /// What stands in front of a real absolute path to make it one in this tree.
    pub fn prefix(&self) -> String {
        self.home.path().join("tree").into()
    }

    fn real(&self, path: &str) -> PathBuf {
        relative::join(self.real_root.as_str(), path).into()
    }

    fn own(&self, path: &str) -> PathBuf {
        mirrored(self.home.path().as_ref(), &self.real(path))
    }

    /// The revision's files that the working tree has in another version, or not at all.
    pub fn differing_files(&self) -> impl Iterator<Item = String> {
        self.exported.from_git.iter().map(|(real, _)| relative::of(&self.real_root, real))
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        let mut above = std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(parent, _)| parent));
        above.any(|path| self.ignored.contains(path))
    }

    /// Where a file of the revision is in the working tree: where it was, or else in the new place of its folder.
    pub fn successor(&self, path: &str) -> String {
        let moved = self.moves.now(path);
        if moved != path && !self.real(path).exists() && self.real(&moved).exists() { moved } else { path.into() }
    }

    /// Brings in what the scan has to see: these ignored files, and the small ones that have moved with a folder.
    pub fn bring_for_scan<'p>(&'p self, files: impl Iterator<Item = &'p str>) -> Result<()> {
        let has_moved = |path: &&String| self.moves.then(path) != **path && !is_large(&self.real(path));
        let mut paths = self.ignored.iter().filter(has_moved).map(String::as_str).chain(files);
        paths.try_for_each(|path| self.copy(path, &self.moves.then(path)))
    }

    /// Brings in what git does not hold, so that stacks can be planned here.
    pub fn furnish(&self, needs: &TreeNeeds) -> Result<()> {
        self.restore_modes()?;
        for state in needs.states.iter().filter(|state| self.real(state).starts_with(self.repo.top())) {
            // A state that was committed at that revision is out of date.
            self.replace(state, |real, link| symlink(real, link))?;
        }
        // Git lists a folder that holds only ignored things, and then those as well.
        let outermost = self.ignored.iter().filter(|path| !self.is_ignored(relative::parent(path)));
        for path in outermost.chain(&needs.untracked) {
            let (real, then) = (self.real(path), self.moves.then(path));
            let was_there_too = then != *path && real.parent().is_some_and(|it| self.exported.folders.contains(it));
            let mut parts = self.ignored.range(format!("{path}/")..format!("{path}0")).chain([path]);
            let is_linked = is_large(&real) && !parts.any(|part| (needs.may_use)(&self.moves.then(part)));
            for place in [&then].into_iter().chain(was_there_too.then_some(path)) {
                if is_linked { self.link(&real, &self.own(place)) } else { self.copy(path, place) }?;
            }
        }
        Ok(())
    }

    /// Makes a file of the checkout what it is in the working tree, or takes it away if it is not there.
    pub fn take_from_working_tree(&self, path: &str) -> Result<()> {
        if self.real(path).starts_with(self.repo.top()) { self.replace(path, copy_file) } else { Ok(()) }
    }

    fn replace(&self, path: &str, make: fn(&Path, &Path) -> std::io::Result<()>) -> Result<()> {
        let (real, own) = (self.real(&self.successor(path)), self.own(path));
        if !self.holds_parent_of(&own)? {
            return Ok(());
        }
        if own.symlink_metadata().is_ok() {
            fs_err::remove_file(&own)?;
        }
        Ok(if real.exists() { make(&real, &own) } else { Ok(()) }?)
    }

    /// Git keeps only whether a file is executable. The rest of its mode is taken to be as in the working tree.
    fn restore_modes(&self) -> Result<()> {
        let setting = Source::of(&self.repo).line(&["config", "--type=bool", "core.fileMode"]);
        let is_bit_tracked = setting.as_deref() != Some("false");
        for (real, is_executable) in &self.exported.from_git {
            let path = relative::of(&self.real_root, real);
            let found = self.real(&self.successor(&path)).symlink_metadata().ok().filter(|found| found.is_file());
            let found = found.map(|found| found.permissions().mode());
            let mode = found.filter(|_| !is_bit_tracked).or_else(|| self.exported.mode(*is_executable, found));
            if let Some(mode) = mode.filter(|_| self.own(&path).symlink_metadata().is_ok_and(|it| it.is_file())) {
                fs_err::set_permissions(self.own(&path), Permissions::from_mode(mode))?;
            }
        }
        for folder in self.exported.folders.iter().map(|real| relative::of(&self.real_root, real)) {
            copy_folder_mode(&self.real(&self.successor(&folder)), &self.own(&folder))?;
        }
        Ok(())
    }

    /// Makes the folder that `path` is to be in, and tells whether it is the tree's own. Through a link it may be a
    /// real one, which must not be written to.
    fn holds_parent_of(&self, path: &Path) -> Result<bool> {
        let parent = path.parent().context("a path in the base checkout has no parent")?;
        let existing = parent.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(parent);
        let home = fs_err::canonicalize(self.home.path())?;
        if !existing.canonicalize().is_ok_and(|folder| folder.starts_with(home) && folder.is_dir()) {
            return Ok(false);
        }
        fs_err::create_dir_all(parent)?;
        Ok(true)
    }

    /// Where the tree already has a part of the folder, the other parts are linked.
    fn link(&self, real: &Path, own: &Path) -> Result<()> {
        match own.symlink_metadata() {
            _ if own.file_name().is_some_and(|name| is_engine_cache(&name.to_string_lossy())) => Ok(()),
            _ if !self.holds_parent_of(own)? => Ok(()),
            Err(_) => Ok(symlink(real, own)?),
            Ok(found) if found.is_dir() => {
                let mut entries = std::fs::read_dir(real).into_iter().flatten().flatten();
                entries.try_for_each(|entry| self.link(&entry.path(), &own.join(entry.file_name())))
            }
            _ => Ok(()),
        }
    }

    /// Copies a file or a folder of the working tree to `place`. What the tree already has stays.
    fn copy(&self, path: &str, place: &str) -> Result<()> {
        let (real, own) = (self.real(path), self.own(place));
        if path.split('/').any(is_engine_cache) {
            return Ok(());
        }
        for entry in walk(&real) {
            let copy: PathBuf = own.join(entry.path().strip_prefix(&real)?).components().collect();
            let name = entry.file_name().to_string_lossy();
            let is_code = [".tf", ".tf.json", ".tofu", ".tofu.json", "terragrunt.hcl", "terragrunt.hcl.json"]
                .iter()
                .any(|ending| name.ends_with(ending));
            // Code that git would take in is part of the change. A lock file fits the working tree's providers.
            let stays_behind = (is_code && !self.is_ignored(path)) || name == ".terraform.lock.hcl";
            if stays_behind || copy.symlink_metadata().is_ok() || !self.holds_parent_of(&copy)? {
                continue;
            }
            if entry.file_type().is_dir() {
                fs_err::create_dir(&copy)?;
                copy_folder_mode(entry.path(), &copy)?;
            } else if entry.file_type().is_symlink() {
                let target = fs_err::read_link(entry.path())?;
                // As it is written, it would lead a plan out of this tree and into the working tree.
                let is_inside = target.starts_with(self.repo.top());
                symlink(if is_inside { mirrored(self.home.path().as_ref(), &target) } else { target }, copy)?;
            } else if self.is_only_read {
                symlink(entry.path(), copy)?;
            } else if entry.file_type().is_file() {
                match copy_file(entry.path(), &copy) {
                    // A plan in the working tree could not read such a file either.
                    Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {}
                    copied => copied?,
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
    matches!(name, ".terraform" | ".terragrunt-cache" | ".git" | TFORCH_DIR)
}
