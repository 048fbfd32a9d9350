//! Private copies of states: taking them, finding them, reading them, and letting the oldest go.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::encryption::{decrypt, encrypt};
use super::interface::Executor;
use crate::files::{self, TforchDir, relative};
use crate::finding::{Place, Result, error, nearest, shell_word};
use crate::graph::Stack;
use crate::ids::{StackId, StepId, WindowName};
use crate::journal::{JournalStore, applies_of};
use crate::project::Project;
use crate::tf::State;

const VERSION: u32 = 1;

/// The label beside a backup, which is a plain state file so that `state push` takes it.
#[derive(Serialize, Deserialize)]
pub struct Backup {
    version: u32,
    pub stack: StackId,
    pub location: String,
    pub serial: u64,
    pub lineage: String,
    #[serde(flatten)]
    pub cause: BackupReason,
    pub taken_at: Timestamp,
    #[serde(default)]
    pub encrypted: bool,
    /// Counts a stack's backups from 1. It gives their order, which the clock cannot be trusted to. Older labels have none.
    #[serde(default)]
    number: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before: Option<Repair>,
    /// The word `latest` means this one.
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    pub latest: bool,
    #[serde(skip_deserializing)]
    pub name: String,
    /// From the root.
    #[serde(skip_deserializing)]
    pub file: String,
}

/// A command that backs a state up because it is about to repair it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    Restore,
    Release,
}

/// Before a window's step, or for a reason.
#[derive(Default, Serialize, Deserialize)]
pub struct BackupReason {
    pub window: Option<WindowName>,
    pub step: Option<StepId>,
    pub reason: Option<String>,
}

pub struct Backups<'a> {
    pub project: &'a Project,
    pub stack: &'a Stack,
}

impl Backup {
    fn is_before_restore(&self) -> bool {
        // An older label says so only in its reason.
        let says_so = |reason: &String| reason.starts_with("before ") && reason.ends_with(" was restored");
        self.before == Some(Repair::Restore) || (self.number == 0 && self.cause.reason.as_ref().is_some_and(says_so))
    }

    /// Whether it is a state that somebody set out to replace. A restore that meets a lock is followed by a release.
    fn is_unwanted(&self, all: &[Self]) -> bool {
        let is_same = |other: &Self| (other.serial, &other.lineage) == (self.serial, &self.lineage);
        self.is_before_restore()
            || (self.before == Some(Repair::Release) && all.iter().any(|it| it.is_before_restore() && is_same(it)))
    }
}

impl BackupReason {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }
}

impl Backups<'_> {
    fn folder(&self) -> Utf8PathBuf {
        TforchDir::at(&self.project.home).backups(&self.stack.id)
    }

    /// Nothing, if there is no state yet.
    pub async fn take(
        &self,
        executor: &dyn Executor,
        state: &State,
        cause: BackupReason,
        before: Option<Repair>,
    ) -> Result<Option<Backup>> {
        let Some(lineage) = state.lineage.clone() else { return Ok(None) };
        let encrypted = self.project.encrypts(self.stack) && !self.project.config.backups.in_clear;
        let text = if encrypted { encrypt(executor, self.stack, state).await? } else { state.text.clone() };
        let taken_at = Timestamp::now();
        let name = format!("{}-serial-{}", taken_at.strftime("%Y%m%dT%H%M%S%.3fZ"), state.serial);
        let path = self.folder().join(format!("{name}.tfstate"));
        files::create_private_dir(self.folder())?;
        files::write_whole(&path, text.as_bytes(), 0o600)?;
        let (stack, location, file) =
            (self.stack.id.clone(), self.stack.location.to_string(), relative::of(&self.project.home, &path));
        let backup = Backup {
            version: VERSION,
            stack,
            location,
            serial: state.serial,
            lineage,
            cause,
            taken_at,
            encrypted,
            number: self.list().first().map_or(0, |newest| newest.number) + 1,
            before,
            latest: false,
            name,
            file,
        };
        files::write_whole(path.with_extension("json"), &serde_json::to_vec_pretty(&backup)?, 0o600)?;
        Ok(Some(backup))
    }

    /// Deletes the oldest beyond the number to keep, other than `latest` and those that an open window has taken.
    pub async fn prune(&self) {
        let backups = self.list();
        if backups.len() <= self.project.config.backups.keep.get() {
            return;
        }
        // What a journal that cannot be read would need is not known.
        let Ok(windows) = JournalStore::of(self.project).local_windows().await else { return };
        if windows.iter().any(|window| window.unreadable_hold(&self.stack.id).is_some()) {
            return;
        }
        let needed = applies_of(&windows).into_iter().filter(|it| it.is_current).filter_map(|it| it.backup);
        let needed: Vec<_> = needed.map(|file| self.project.home.join(file)).collect();
        let surplus = backups.into_iter().skip(self.project.config.backups.keep.get()).filter(|it| !it.latest);
        for path in surplus.map(|it| self.project.home.join(it.file)).filter(|path| !needed.contains(path)) {
            // One that cannot be deleted only takes up room.
            let _ = std::fs::remove_file(&path).and_then(|()| std::fs::remove_file(path.with_extension("json")));
        }
    }

    /// The newest first. Those of a newer tforch are not ours to list or to delete.
    pub fn list(&self) -> Vec<Backup> {
        let read = |path: Utf8PathBuf| {
            let label: Backup = serde_json::from_slice(&std::fs::read(path.with_extension("json")).ok()?).ok()?;
            let (name, file) = (path.file_stem()?.into(), relative::of(&self.project.home, &path));
            (label.version <= VERSION).then_some(Backup { name, file, ..label })
        };
        let mut backups: Vec<_> = self.files().filter_map(read).collect();
        backups.sort_by_key(|backup| std::cmp::Reverse((backup.number, backup.taken_at)));
        // Or a restore that is tried again would take the very state that it is to replace.
        if let Some(at) = backups.iter().position(|backup| !backup.is_unwanted(&backups)) {
            backups[at].latest = true;
        }
        backups
    }

    fn files(&self) -> impl Iterator<Item = Utf8PathBuf> {
        files::entries(&self.folder()).filter(|path| path.extension().is_some_and(|it| it == "tfstate"))
    }

    /// Fails if a newer file has no label that can be read, since that may be the one that is meant.
    fn latest<'b>(&self, backups: &'b [Backup]) -> Result<Option<&'b Backup>> {
        let latest = backups.iter().find(|backup| backup.latest);
        let files = self.files().map(|path| relative::of(&self.project.home, &path));
        let unlabelled = files.filter(|file| backups.iter().all(|backup| backup.file != *file)).max();
        let why = match unlabelled.filter(|file| Some(file) > latest.map(|backup| &backup.file)) {
            Some(file) => format!("the label of {file} cannot be read"),
            None if latest.is_none() && !backups.is_empty() => "each was taken by a restore".into(),
            None => return Ok(latest),
        };
        let finding = error!(Usage, "`latest` means none of the backups of {}: {why}", self.stack.id);
        let id = shell_word(&self.stack.id);
        let hint = format!("Name a backup or a file. These are the backups:\ntforch state list {id}");
        Err(finding.stack(&self.stack.id).hint(hint).into())
    }

    /// The file that a word on the command line means: a path, a backup's name, its serial, or `latest`.
    pub fn find(&self, word: &str) -> Result<Utf8PathBuf> {
        let backups = self.list();
        let fitting = backups.iter().filter(|backup| backup.name == word || backup.serial.to_string() == word);
        let named = fitting.min_by_key(|backup| backup.is_unwanted(&backups));
        match if word == "latest" { self.latest(&backups)? } else { named } {
            Some(backup) => Ok(self.project.home.join(&backup.file)),
            None if Utf8Path::new(word).is_file() => Ok(camino::absolute_utf8(word)?),
            // Messages name files from the root.
            None if self.project.home.join(word).is_file() => Ok(self.project.home.join(word)),
            None if word == "latest" && backups.is_empty() => {
                let finding = error!(Usage, "there is no backup of {} in this checkout", self.stack.id);
                let hint =
                    format!("Name a state file, or take a backup:\ntforch state backup {}", shell_word(&self.stack.id));
                Err(finding.hint(hint).into())
            }
            None => {
                let otherwise = format!("`tforch state list {}` shows them.", shell_word(&self.stack.id));
                let meant = nearest(word, backups.iter().map(|backup| &*backup.name))
                    .map(|meant| format!("Did you mean {meant}?"));
                let finding = error!(Usage, "{word} is neither a file nor a backup of {}", self.stack.id);
                Err(finding.hint(meant.unwrap_or(otherwise)).into())
            }
        }
    }

    /// Reads a state file, through the engine if it is encrypted.
    pub async fn read(&self, executor: &dyn Executor, path: &Utf8Path) -> Result<State> {
        let file = relative::of(&self.project.home, path);
        let fault = |line: usize, problem: &str| {
            let finding = error!(InvalidState, "{file} is not a state: {problem}")
                .at(&Place::new(&file.as_str().into(), line as u32));
            finding.hint("Give a whole state file, as `state pull` prints it or as the backend stores it.")
        };
        let text = files::read_text(path).map_err(|error| fault(1, &error.to_string()))?;
        let document: serde_json::Value =
            serde_json::from_str(&text).map_err(|error| fault(error.line().max(1), "it is not whole JSON"))?;
        let mut state = match (document.get("encrypted_data"), document["version"].as_u64()) {
            (Some(_), _) => decrypt(executor, self.stack, &text).await?,
            (_, Some(4)) if document["lineage"].is_string() => {
                State::parse(text.trim_start().as_bytes()).ok_or_else(|| fault(1, "its fields are not those of one"))?
            }
            _ => return Err(fault(1, "it lacks `\"version\": 4` or a lineage").into()),
        };
        // Encrypting a backup raises the serial within it.
        state.serial =
            self.list().iter().find(|backup| backup.file == file).map_or(state.serial, |backup| backup.serial);
        executor.session().secrets.borrow_mut().learn_state(&self.project.graph, self.stack, &state);
        Ok(state)
    }
}
