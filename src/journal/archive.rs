//! All the journals of a root: under `.tforch`, or in the store that `tforch.yaml` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use object_store::PutMode;

use super::bucket::Bucket;
use super::{History, Holding, Journal, Lease, Shelf};
use crate::config::Config;
use crate::files::{self, OwnDir, relative};
use crate::finding::Result;

const DEFAULT_LEASE_SECONDS: u64 = 60;
/// Holds an empty object for each window that still matters to others, so that nobody has to read all the old ones.
const OPEN: &str = "open";

#[derive(Clone)]
pub struct Archive {
    root: PathBuf,
    bucket: Option<Bucket>,
    lease_seconds: u64,
}

pub struct KnownWindow {
    /// The window's own, then that of its way back if it has one.
    pub journals: Vec<(Shelf, History)>,
    /// A live runner's lease, on a shared window.
    pub holding: Option<Holding>,
}

impl KnownWindow {
    pub fn history(&self) -> &History {
        &self.journals[0].1
    }
}

impl Archive {
    pub fn new(root: &Path, config: &Config, environment: &BTreeMap<String, String>) -> Self {
        Self {
            root: root.into(),
            bucket: config.journal.0.clone().map(|address| Bucket::new(address, environment)),
            lease_seconds: config.lease.as_ref().map_or(DEFAULT_LEASE_SECONDS, |lease| lease.0.as_secs()),
        }
    }

    pub fn is_shared(&self) -> bool {
        self.bucket.is_some()
    }

    pub fn shelf(&self, window: &str) -> Shelf {
        self.shelf_at(OwnDir::at(&self.root).window(window))
    }

    fn shelf_at(&self, folder: PathBuf) -> Shelf {
        let key = format!("windows/{}", folder.file_name().unwrap_or_default().to_string_lossy());
        Shelf { root: self.root.clone(), folder, bucket: self.bucket.clone(), key }
    }

    /// Takes the lease on a shared window. The caller must hold this checkout's lock on it.
    pub fn lease(&self, holding: Holding) -> Result<Option<Lease>> {
        let (Some(bucket), shelf) = (&self.bucket, self.shelf(&holding.window)) else { return Ok(None) };
        let (checkout, marker) = (self.checkout(&shelf)?, marker(&shelf));
        let lease = Lease::take(bucket, shelf.key, Holding { checkout, seconds: self.lease_seconds, ..holding })?;
        bucket.wait(|bucket| async move { bucket.put(&marker, b"", PutMode::Overwrite).await })?;
        Ok(Some(lease))
    }

    /// No file holds this name, since a copy of the checkout or a restored cache must not inherit it.
    fn checkout(&self, shelf: &Shelf) -> Result<String> {
        use std::os::unix::fs::MetadataExt;
        let folder = fs_err::metadata(&shelf.folder)?;
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let born = folder.created().unwrap_or(std::time::SystemTime::UNIX_EPOCH);
        Ok(files::digest_of(&(machine, &shelf.folder, folder.dev(), folder.ino(), born))[..16].into())
    }

    /// The lease of a live runner in another checkout.
    pub fn holding(&self, shelf: &Shelf) -> Result<Option<Holding>> {
        let (Some(bucket), key) = (&self.bucket, shelf.key.clone()) else { return Ok(None) };
        let holding = bucket.wait(|bucket| async move { Holding::current(&bucket, &key, Timestamp::now()).await })?;
        Ok(holding.filter(|holding| self.checkout(shelf).ok().as_ref() != Some(&holding.checkout)))
    }

    /// Takes a shared window off the list of those that matter. The caller must hold its lease.
    pub fn retire(&self, window: &str) {
        if let Some((bucket, marker)) = self.bucket.as_ref().zip(Some(marker(&self.shelf(window)))) {
            // One that stays on the list is only read for nothing.
            let _ = bucket.wait(|bucket| async move { bucket.delete(&marker).await });
        }
    }

    /// Every window that may be open. A local journal that cannot be read tells of none.
    pub fn windows(&self) -> Result<Vec<KnownWindow>> {
        let Some(bucket) = &self.bucket else { return Ok(self.local_windows()) };
        let names = bucket.wait(|bucket| async move { bucket.list(OPEN).await })?;
        names
            .iter()
            .map(|name| self.known(self.shelf_at(OwnDir::at(&self.root).window("-").with_file_name(name))))
            .collect()
    }

    /// The windows as this checkout last saw them.
    pub fn local_windows(&self) -> Vec<KnownWindow> {
        let local = Self { bucket: None, ..self.clone() };
        OwnDir::at(&self.root)
            .windows()
            .into_iter()
            .filter_map(|folder| local.known(local.shelf_at(folder)).ok())
            .collect()
    }

    fn known(&self, shelf: Shelf) -> Result<KnownWindow> {
        let (holding, history) = (self.holding(&shelf)?, Journal::read(&shelf)?.into_history());
        let back = history.way_back.as_ref().map(|way_back| shelf.way_back(way_back.decision));
        let back =
            back.map(|shelf| Journal::read(&shelf).map(|journal| (shelf, journal.into_history()))).transpose()?;
        Ok(KnownWindow { journals: [(shelf, history)].into_iter().chain(back).collect(), holding })
    }
}

fn marker(shelf: &Shelf) -> String {
    format!("{OPEN}/{}", relative::name(&shelf.key))
}
