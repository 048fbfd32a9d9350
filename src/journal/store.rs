//! All the journals of a root: under `.tforch`, or in the store that `tforch.yaml` names.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use futures_util::{StreamExt, TryStreamExt, stream};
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
use crate::ids::{StackId, WindowName};
use crate::project::Project;

const DEFAULT_LEASE_SECONDS: u64 = 60;

#[derive(Clone)]
pub struct JournalStore {
    pub(super) root: Utf8PathBuf,
    pub(super) bucket: Option<Bucket>,
    lease_seconds: u64,
}

pub struct KnownWindow {
    /// The window's own, then that of its rollback if it has one.
    pub journals: Vec<(JournalLocation, WindowState)>,
    /// A live runner's lease, on a shared window.
    pub holding: Option<LeaseRecord>,
    /// With this, `journals` are replayed only as far as they could be read.
    damage: Option<Damage>,
}

impl KnownWindow {
    pub fn window_state(&self) -> &WindowState {
        &self.journals[0].1
    }

    pub fn location(&self) -> &JournalLocation {
        &self.journals[0].0
    }

    /// A window that has never opened is known only by its folder.
    pub fn name(&self) -> WindowName {
        self.window_state().name().cloned().unwrap_or_else(|| self.location().name.as_str().into())
    }

    /// Why its journal cannot be read.
    pub fn damage(&self) -> Option<Finding> {
        self.damage.as_ref()?.cause.first().cloned()
    }

    /// The error, if this window's journal cannot be read and the stack may be one of its own.
    pub fn unreadable_hold(&self, stack: &StackId) -> Option<Finding> {
        Some(self.damage.as_ref().filter(|damage| damage.holds(stack))?.finding(&self.journals[0].0.name, stack))
    }

    /// Whether a runner elsewhere, or an engine here, is at work for it. That takes no journal to tell.
    pub fn is_at_work(&self) -> bool {
        self.holding.is_some() || self.journals.iter().any(|(location, _)| location.has_live_log())
    }
}

impl JournalStore {
    pub fn new(root: &Utf8Path, config: &Config, environment: &BTreeMap<String, String>) -> Self {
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

    pub fn location(&self, window: &WindowName) -> JournalLocation {
        self.location_at(TforchDir::at(&self.root).window(window))
    }

    fn location_at(&self, folder: Utf8PathBuf) -> JournalLocation {
        let name: String = folder.file_name().unwrap_or_default().into();
        let key = format!("windows/{name}");
        JournalLocation { root: self.root.clone(), folder, bucket: self.bucket.clone(), key, name }
    }

    /// Takes the lease on a shared window. The caller must hold this checkout's lock on it.
    pub async fn lease(&self, holding: LeaseRecord) -> Result<Option<Lease>> {
        let (Some(bucket), location) = (&self.bucket, self.location(&holding.window)) else { return Ok(None) };
        let checkout = self.checkout(&location)?;
        let holding = LeaseRecord { checkout, seconds: self.lease_seconds, ..holding };
        Lease::take(bucket, location.key, holding).await.map(Some)
    }

    /// Puts a shared window on the list of those that matter. The caller must hold its lease.
    pub async fn enlist(&self, window: &WindowName) -> Result<()> {
        let (Some(bucket), marker) = (&self.bucket, self.location(window).marker()) else { return Ok(()) };
        bucket.call(|bucket| async move { bucket.put(&marker, b"", PutMode::Overwrite).await.map(drop) }).await
    }

    /// No file holds this name, since a copy of the checkout or a restored cache must not inherit it.
    fn checkout(&self, location: &JournalLocation) -> Result<String> {
        use std::os::unix::fs::MetadataExt;
        let folder = fs_err::metadata(&location.folder)?;
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let born = folder.created().unwrap_or(std::time::SystemTime::UNIX_EPOCH);
        Ok(files::digest_of(&(machine, &location.folder, folder.dev(), folder.ino(), born))[..16].into())
    }

    /// The lease of a live runner in another checkout.
    pub async fn holding(&self, location: &JournalLocation) -> Result<Option<LeaseRecord>> {
        let (Some(bucket), key) = (&self.bucket, location.key.clone()) else { return Ok(None) };
        let term = self.lease_seconds;
        let holding = bucket.call(|bucket| async move { LeaseRecord::current(&bucket, &key, term).await }).await?;
        Ok(holding.filter(|holding| self.checkout(location).ok().as_ref() != Some(&holding.checkout)))
    }

    /// Takes a shared window off the list of those that matter. The caller must hold its lease.
    pub async fn retire(&self, window: &WindowName) {
        let (Some(bucket), marker) = (&self.bucket, self.location(window).marker()) else { return };
        // One that stays on the list is only read for nothing.
        let _ = bucket.call(|bucket| async move { bucket.delete(&marker).await }).await;
    }

    /// Every window that may be open.
    pub async fn windows(&self) -> Result<Vec<KnownWindow>> {
        let Some(bucket) = &self.bucket else { return self.local_windows().await };
        let names = bucket.call(|bucket| async move { bucket.list(OPEN).await }).await?;
        self.all_known(names.iter().map(|name| self.windows_folder().join(name))).await
    }

    /// The windows as this checkout last saw them.
    pub async fn local_windows(&self) -> Result<Vec<KnownWindow>> {
        let entries = match fs_err::read_dir(self.windows_folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<std::io::Result<Vec<_>>>()?,
        };
        let local = Self { bucket: None, ..self.clone() };
        let folders =
            entries.iter().filter_map(|it| Utf8PathBuf::try_from(it.path()).ok()).filter(|path| !path.is_file());
        local.all_known(folders).await
    }

    /// The place of every journal, also of the closed windows, in the order of their names.
    pub async fn locations(&self) -> Result<Vec<JournalLocation>> {
        let mut folders: Vec<_> = match &self.bucket {
            Some(bucket) => {
                let names = bucket.call(|bucket| async move { bucket.subfolders("windows").await }).await?;
                names.iter().map(|name| self.windows_folder().join(name)).collect()
            }
            None => files::entries(&self.windows_folder()).filter(|path| path.is_dir()).collect(),
        };
        folders.sort();
        Ok(folders.into_iter().map(|folder| self.location_at(folder)).collect())
    }

    /// Removes a window's journal, its logs and its plans, here and in the store.
    pub async fn remove(&self, location: &JournalLocation) -> Result<()> {
        if let (Some(bucket), key) = (&self.bucket, location.key.clone()) {
            bucket.call(|bucket| async move { bucket.delete_folder(&key).await }).await?;
        }
        // Another checkout may have run it.
        let _ = std::fs::remove_dir_all(&location.folder);
        Ok(())
    }

    async fn all_known(&self, folders: impl Iterator<Item = Utf8PathBuf>) -> Result<Vec<KnownWindow>> {
        stream::iter(folders).then(|folder| self.known(self.location_at(folder))).try_collect().await
    }

    fn windows_folder(&self) -> Utf8PathBuf {
        TforchDir::at(&self.root).window("any").with_file_name("")
    }

    pub async fn known(&self, location: JournalLocation) -> Result<KnownWindow> {
        let (holding, (window_state, mut damage)) = (self.holding(&location).await?, read_or_salvage(&location).await?);
        let mut rollback = None;
        if let Some(location) = window_state.rollback.as_ref().map(|rollback| location.rollback(rollback.decision)) {
            let (rollback_state, back_damage) = read_or_salvage(&location).await?;
            // The rollback has no stack that its window lacks.
            let stacks = Some(window_state.held_stacks().into_iter().cloned().collect());
            damage = damage.or(back_damage.map(|damage| Damage { stacks, ..damage }));
            rollback = Some((location, rollback_state));
        }
        Ok(KnownWindow { journals: [(location, window_state)].into_iter().chain(rollback).collect(), holding, damage })
    }
}

/// Damage to a window that is known to be closed matters to no other.
async fn read_or_salvage(location: &JournalLocation) -> Result<(WindowState, Option<Damage>)> {
    match Journal::read(location).await {
        Ok(journal) => Ok((Rc::unwrap_or_clone(journal.state()), None)),
        Err(failure) if failure.has(Code::JournalUnreachable) || failure.has(Code::DiskFull) => Err(failure),
        Err(Failure(cause)) => {
            let (window_state, stacks) = salvage(&Journal::remains(location).await?);
            let damage = (!window_state.is_closed()).then(|| Damage { cause, stacks, remedy: location.remedy() });
            Ok((window_state, damage))
        }
    }
}
