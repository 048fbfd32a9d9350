//! All the journals of a root: under `.tforch`, or in the store that `tforch.yaml` names.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use object_store::PutMode;

use super::bucket::Bucket;
use super::damage::{Damage, salvage};
use super::lease::{Lease, LeaseRecord};
use super::location::{JournalLocation, OPEN};
use super::log::Journal;
use super::state::WindowState;
use crate::config::Config;
use crate::files::{self, TforchDir};
use crate::finding::{Code, Failure, Finding, Result};
use crate::project::Project;

const DEFAULT_LEASE_SECONDS: u64 = 60;

#[derive(Clone)]
pub struct JournalStore {
    root: PathBuf,
    bucket: Option<Bucket>,
    lease_seconds: u64,
}

pub struct KnownWindow {
    /// The window's own, then that of its way back if it has one.
    pub journals: Vec<(JournalLocation, WindowState)>,
    /// A live runner's lease, on a shared window.
    pub holding: Option<LeaseRecord>,
    /// With this, the histories go only as far as they could be read.
    damage: Option<Damage>,
}

impl KnownWindow {
    pub fn history(&self) -> &WindowState {
        &self.journals[0].1
    }

    /// The error, if this window's journal cannot be read and the stack may be one of its own.
    pub fn unreadable_hold(&self, stack: &str) -> Option<Finding> {
        Some(self.damage.as_ref().filter(|damage| damage.holds(stack))?.finding(&self.journals[0].0.name, stack))
    }

    /// Whether a runner elsewhere, or an engine here, is at work for it. That takes no journal to tell.
    pub fn is_at_work(&self) -> bool {
        self.holding.is_some() || self.journals.iter().any(|(shelf, _)| shelf.has_live_log())
    }
}

impl JournalStore {
    pub fn new(root: &Path, config: &Config, environment: &BTreeMap<String, String>) -> Self {
        Self {
            root: root.into(),
            bucket: config.journal.0.clone().map(|address| Bucket::new(address, environment)),
            lease_seconds: config.lease.as_ref().map_or(DEFAULT_LEASE_SECONDS, |lease| lease.0.as_secs()),
        }
    }

    pub fn of(project: &Project) -> Self {
        Self::new(&project.home, &project.config, &project.options.environment)
    }

    pub fn is_shared(&self) -> bool {
        self.bucket.is_some()
    }

    pub fn shelf(&self, window: &str) -> JournalLocation {
        self.shelf_at(TforchDir::at(&self.root).window(window))
    }

    fn shelf_at(&self, folder: PathBuf) -> JournalLocation {
        let name: String = folder.file_name().unwrap_or_default().to_string_lossy().into();
        JournalLocation {
            root: self.root.clone(),
            folder,
            bucket: self.bucket.clone(),
            key: format!("windows/{name}"),
            name,
        }
    }

    /// Takes the lease on a shared window. The caller must hold this checkout's lock on it.
    pub fn lease(&self, holding: LeaseRecord) -> Result<Option<Lease>> {
        let (Some(bucket), shelf) = (&self.bucket, self.shelf(&holding.window)) else { return Ok(None) };
        let checkout = self.checkout(&shelf)?;
        Lease::take(bucket, shelf.key, LeaseRecord { checkout, seconds: self.lease_seconds, ..holding }).map(Some)
    }

    /// Puts a shared window on the list of those that matter. The caller must hold its lease.
    pub fn enlist(&self, window: &str) -> Result<()> {
        let (Some(bucket), marker) = (&self.bucket, self.shelf(window).marker()) else { return Ok(()) };
        bucket.wait(|bucket| async move { bucket.put(&marker, b"", PutMode::Overwrite).await.map(drop) })
    }

    /// No file holds this name, since a copy of the checkout or a restored cache must not inherit it.
    fn checkout(&self, shelf: &JournalLocation) -> Result<String> {
        use std::os::unix::fs::MetadataExt;
        let folder = fs_err::metadata(&shelf.folder)?;
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let born = folder.created().unwrap_or(std::time::SystemTime::UNIX_EPOCH);
        Ok(files::digest_of(&(machine, &shelf.folder, folder.dev(), folder.ino(), born))[..16].into())
    }

    /// The lease of a live runner in another checkout.
    pub fn holding(&self, shelf: &JournalLocation) -> Result<Option<LeaseRecord>> {
        let (Some(bucket), key) = (&self.bucket, shelf.key.clone()) else { return Ok(None) };
        let term = self.lease_seconds;
        let holding = bucket.wait(|bucket| async move { LeaseRecord::current(&bucket, &key, term).await })?;
        Ok(holding.filter(|holding| self.checkout(shelf).ok().as_ref() != Some(&holding.checkout)))
    }

    /// Takes a shared window off the list of those that matter. The caller must hold its lease.
    pub fn retire(&self, window: &str) {
        if let Some((bucket, marker)) = self.bucket.as_ref().zip(Some(self.shelf(window).marker())) {
            // One that stays on the list is only read for nothing.
            let _ = bucket.wait(|bucket| async move { bucket.delete(&marker).await });
        }
    }

    /// Every window that may be open.
    pub fn windows(&self) -> Result<Vec<KnownWindow>> {
        let Some(bucket) = &self.bucket else { return self.local_windows() };
        let names = bucket.wait(|bucket| async move { bucket.list(OPEN).await })?;
        names.iter().map(|name| self.known(self.shelf_at(self.windows_folder().join(name)))).collect()
    }

    /// The windows as this checkout last saw them.
    pub fn local_windows(&self) -> Result<Vec<KnownWindow>> {
        let entries = match fs_err::read_dir(self.windows_folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<std::io::Result<Vec<_>>>()?,
        };
        let local = Self { bucket: None, ..self.clone() };
        let folders = entries.iter().map(fs_err::DirEntry::path).filter(|path| !path.is_file());
        folders.map(|folder| local.known(local.shelf_at(folder))).collect()
    }

    fn windows_folder(&self) -> PathBuf {
        TforchDir::at(&self.root).window("any").with_file_name("")
    }

    fn known(&self, shelf: JournalLocation) -> Result<KnownWindow> {
        let (holding, (history, mut damage)) = (self.holding(&shelf)?, read_or_salvage(&shelf)?);
        let mut back = None;
        if let Some(shelf) = history.way_back.as_ref().map(|way_back| shelf.way_back(way_back.decision)) {
            let (back_history, back_damage) = read_or_salvage(&shelf)?;
            // The way back has no stack that its window lacks.
            let stacks = Some(history.held_stacks().into_iter().map(String::from).collect());
            damage = damage.or(back_damage.map(|damage| Damage { stacks, ..damage }));
            back = Some((shelf, back_history));
        }
        Ok(KnownWindow { journals: [(shelf, history)].into_iter().chain(back).collect(), holding, damage })
    }
}

/// Damage to a window that is known to be closed matters to no other.
fn read_or_salvage(shelf: &JournalLocation) -> Result<(WindowState, Option<Damage>)> {
    match Journal::read(shelf) {
        Ok(journal) => Ok((journal.into_history(), None)),
        Err(failure) if failure.has(Code::JournalUnreachable) || failure.has(Code::DiskFull) => Err(failure),
        Err(Failure(cause)) => {
            let (history, stacks) = salvage(&Journal::remains(shelf)?);
            let damage = (!history.is_closed()).then(|| Damage { cause, stacks, remedy: shelf.remedy() });
            Ok((history, damage))
        }
    }
}
