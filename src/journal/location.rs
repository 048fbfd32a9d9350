//! Where one journal is kept: a folder of this checkout, and for a shared one also a folder in the store.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use object_store::PutMode;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::bucket::Bucket;
use super::state::WindowState;
use crate::files::{self, TforchDir, relative};
use crate::finding::Result;
use crate::ids::StepId;
use crate::tf::EngineLog;

/// Holds an empty object for each window that still matters to others, so that nobody has to read all the old ones.
pub(super) const OPEN: &str = "open";

#[derive(Clone)]
pub struct JournalLocation {
    pub(super) root: Utf8PathBuf,
    pub folder: Utf8PathBuf,
    pub(super) bucket: Option<Bucket>,
    pub(super) key: String,
    /// The name of the window's folder, also for its rollback.
    pub name: String,
}

/// Sends an apply's events to the store as it goes, without ever holding the apply up.
pub struct LogUpload {
    latest: watch::Sender<Vec<u8>>,
    bucket: Bucket,
    uploads: JoinHandle<()>,
}

impl JournalLocation {
    /// The rollback has a journal of its own for each decision to take it. `decision` is that record's number.
    pub fn rollback(&self, decision: usize) -> Self {
        Self { folder: TforchDir::rollback(&self.folder), key: format!("{}/back-{decision}", self.key), ..self.clone() }
    }

    pub fn is_shared(&self) -> bool {
        self.bucket.is_some()
    }

    /// The place of the journal, for a person.
    pub fn address(&self) -> String {
        match &self.bucket {
            Some(bucket) => format!("{}/{}/", bucket.address(), self.key),
            None => relative::of(&self.root, self.file()),
        }
    }

    pub(super) fn marker(&self) -> String {
        format!("{OPEN}/{}", self.name)
    }

    /// What to do about a journal that cannot be read.
    pub(super) fn remedy(&self) -> String {
        let give_up = "To give the window up, make sure that none of its applies is running or half done, and";
        let (name, copy) = (&self.name, relative::of(&self.root, self.file()));
        match &self.bucket {
            None => format!(
                "Use the tforch that wrote it, or restore the file. {give_up} move the folder {name} out of .tforch/windows."
            ),
            Some(bucket) => format!(
                "Use the tforch that wrote it, or restore the record, which is that line of {copy} in the checkout that ran it last. {give_up} delete {}/{}. A new runbook then needs a new name.",
                bucket.address(),
                self.marker()
            ),
        }
    }

    /// Whether an engine that this checkout started still writes to one of the logs, or may.
    pub(super) fn has_live_log(&self) -> bool {
        match std::fs::read_dir(self.folder.join("logs")) {
            Ok(mut logs) => logs.any(|log| log.map_or(true, |log| files::is_locked(log.path()))),
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }

    pub(super) fn file(&self) -> Utf8PathBuf {
        self.folder.join("journal.jsonl")
    }

    /// Holds the key of the shared journal that the file is a copy of.
    pub(super) fn label(&self) -> Utf8PathBuf {
        self.folder.join("shared")
    }

    /// The log that a record names. Whatever a shared record says, it is in this window's folder.
    pub fn log(&self, recorded: &str) -> Utf8PathBuf {
        self.folder.join("logs").join(Utf8Path::new(recorded).file_name().unwrap_or("none"))
    }

    /// Where a command that writes this log keeps what it needs while it runs.
    pub fn command_folder(&self, log: &str) -> Utf8PathBuf {
        self.folder.join("commands").join(self.log(log).file_stem().unwrap_or("command"))
    }

    pub fn plan_folder(&self, step: &StepId) -> Utf8PathBuf {
        self.folder.join("plans").join(files::safe_name(step))
    }

    /// What the engines said in the applies that did not finish, as far as their logs are here.
    pub fn unfinished_logs(&self, state: &WindowState) -> EngineLogs {
        let unfinished = state.applies().filter(|it| !it.has_finished() && self.log(&it.log).is_file());
        unfinished.map(|apply| (apply.log.clone(), EngineLog::read(&self.log(&apply.log)))).collect()
    }

    fn events_key(&self, log: &str) -> String {
        format!("{}/events/{}", self.key, relative::name(log))
    }

    /// One line for each object. An object is never torn, so one that is empty or cut short is a damaged record.
    pub(super) async fn records(&self, bucket: &Bucket) -> Result<Vec<Vec<u8>>> {
        let folder = format!("{}/records", self.key);
        let objects = bucket.call(|bucket| async move { bucket.get_named(&folder).await }).await?;
        let line =
            |(_, object): (_, Vec<u8>)| object.into_iter().filter(|byte| *byte != b'\n').chain([b'\n']).collect();
        Ok(objects.into_iter().map(line).collect())
    }

    /// Whether the number was still free.
    pub(super) async fn send(&self, bucket: &Bucket, number: usize, line: &[u8]) -> Result<bool> {
        let (key, line) = (format!("{}/records/{number:08}.json", self.key), line.to_vec());
        bucket.call(|bucket| async move { Ok(bucket.put_unique(&key, &line, PutMode::Create).await?.is_some()) }).await
    }

    /// Keeps records whose numbers another runner has taken meanwhile. They are evidence, and are not replayed.
    pub(super) async fn set_aside(&self, bucket: &Bucket, lines: &[u8]) -> Result<()> {
        let name = format!("late-{}.jsonl", &files::digest(lines)[..8]);
        files::write_whole(self.folder.join(&name), lines, 0o600)?;
        let (key, lines) = (format!("{}/{name}", self.key), lines.to_vec());
        bucket.call(|bucket| async move { bucket.put(&key, &lines, PutMode::Overwrite).await.map(drop) }).await
    }

    /// Puts what another runner has uploaded of an apply where its log would be.
    pub(super) async fn fetch_events(&self, bucket: &Bucket, recorded: &str) -> Result<()> {
        let (log, key) = (self.log(recorded), self.events_key(recorded));
        if log.exists() && !EngineLog::is_copy_at(&log) {
            return Ok(());
        }
        let uploaded = bucket.call(|bucket| async move { bucket.get(&key).await }).await?;
        let events = uploaded.map_or_else(|| EngineLog::default().copy(str::to_owned, str::to_owned), |it| it.bytes);
        TforchDir::create(&self.root)?;
        files::create_private_dir(self.folder.join("logs"))?;
        Ok(files::write_whole(&log, &events, 0o600)?)
    }

    pub fn upload_log(&self, recorded: &str) -> Option<LogUpload> {
        let (bucket, key) = (self.bucket.clone()?, self.events_key(recorded));
        let (latest, mut news) = watch::channel(Vec::new());
        let uploader = bucket.clone();
        let upload = async move {
            let mut is_behind = false;
            while (is_behind && news.has_changed().is_ok()) || news.changed().await.is_ok() {
                let events = news.borrow_and_update().clone();
                is_behind = uploader.put(&key, &events, PutMode::Overwrite).await.is_err();
                if is_behind {
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                }
            }
        };
        bucket.spawn(upload).ok().map(|uploads| LogUpload { latest, bucket, uploads })
    }
}

impl LogUpload {
    pub fn send(&self, events: Vec<u8>) {
        self.latest.send_replace(events);
    }

    /// Waits for the last upload.
    pub async fn finish(self) {
        drop(self.latest);
        // The log itself is in this checkout.
        let _ = self.bucket.join(self.uploads).await;
    }
}

/// In a plan's folder, the engine's rendering of it.
pub const PLAN_TEXT: &str = "plan.txt";

/// By the names that the records give them.
pub type EngineLogs = BTreeMap<String, EngineLog>;
