//! The lease by which one runner at a time works on a shared window, and by which others know that it is alive.
//!
//! Safety does not rest on it: a runner that has lost its lease finds its next record's number taken.

use std::time::Duration;

use jiff::Timestamp;
use object_store::{PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::bucket::{Bucket, Stored};
use crate::finding::{Finding, Result, error};
use crate::ids::{StackId, WindowName};

const VERSION: u32 = 1;
const RENEWALS_IN_A_TERM: u32 = 4;

/// What a lease says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LeaseRecord {
    pub version: u32,
    pub window: WindowName,
    pub holder: String,
    /// Tells this checkout from every other.
    pub checkout: String,
    pub applied: Vec<StackId>,
    pub watched: Vec<StackId>,
    /// How long it lasts after it was written. It is 0 once it has been given up.
    pub seconds: u64,
    pub renewed: Timestamp,
}

/// It is renewed until it is released.
pub struct Lease {
    bucket: Bucket,
    stop: oneshot::Sender<()>,
    renewals: JoinHandle<()>,
}

fn key(window: &str) -> String {
    format!("{window}/lease.json")
}

impl LeaseRecord {
    /// The lease on a window, unless it has run out by the store's clock. Only a write can tell that of a store which
    /// does not give the time.
    pub(super) async fn current(bucket: &Bucket, window: &str, term: u64) -> Result<Option<Self>> {
        let stored = bucket.get(&key(window)).await?;
        Ok(stored.and_then(|stored| Self::unexpired(&stored, stored.read_at.unwrap_or(stored.written), term)))
    }

    /// One that cannot be read lasts for `term`.
    fn unexpired(stored: &Stored, now: Timestamp, term: u64) -> Option<Self> {
        let read = serde_json::from_slice(&stored.bytes).ok().filter(|it: &Self| (1..=VERSION).contains(&it.version));
        let holder = "a runner whose lease cannot be read".into();
        let holding = read.unwrap_or(Self { holder, seconds: term, ..Self::default() });
        let age = now.duration_since(stored.written).as_secs().max(0).unsigned_abs();
        (holding.seconds > 0 && age <= holding.seconds).then_some(holding)
    }

    pub fn busy(&self, subject: &str) -> Finding {
        error!(WindowBusy, "another runner is working on {subject}")
            .evidence([format!("{}, for the window {}", self.holder, self.window)])
            .hint(format!("Wait for it to end. If it is gone, its lease runs out within {} seconds.", self.seconds + 1))
    }

    async fn write(&mut self, bucket: &Bucket, window: &str, mode: PutMode) -> Result<Option<UpdateVersion>> {
        (self.version, self.renewed) = (VERSION, Timestamp::now());
        bucket.put_unique(&key(window), &serde_json::to_vec(self).unwrap_or_default(), mode).await
    }

    /// Gives nothing once another runner has taken the lease over.
    async fn renew(&mut self, bucket: &Bucket, window: &str, version: UpdateVersion) -> Result<Option<UpdateVersion>> {
        if let Some(version) = self.write(bucket, window, PutMode::Update(version)).await? {
            return Ok(Some(version));
        }
        // An earlier renewal may have arrived without its answer.
        let is_ours = |bytes: &[u8]| serde_json::from_slice(bytes).is_ok_and(|it: Self| it.checkout == self.checkout);
        match bucket.get(&key(window)).await?.filter(|stored| is_ours(&stored.bytes)) {
            Some(stored) => self.write(bucket, window, PutMode::Update(stored.version)).await,
            None => Ok(None),
        }
    }
}

impl Lease {
    /// The caller holds this checkout's lock on the window, so a lease from this checkout is a dead process's.
    pub(super) async fn take(bucket: &Bucket, window: String, mut holding: LeaseRecord) -> Result<Self> {
        let (stop, mut stopped) = oneshot::channel();
        let renewals = bucket.call(|bucket| async move {
            let subject = format!("the window {}", holding.window);
            let (now, stored) = (probe(&bucket, &window, &holding.checkout).await?, bucket.get(&key(&window)).await?);
            let other = stored.as_ref().and_then(|stored| LeaseRecord::unexpired(stored, now, holding.seconds));
            if let Some(other) = other.filter(|other| other.checkout != holding.checkout) {
                return Err(LeaseRecord { window: holding.window, ..other }.busy(&subject).into());
            }
            let mode = stored.map_or(PutMode::Create, |stored| PutMode::Update(stored.version));
            let Some(mut version) = holding.write(&bucket, &window, mode).await? else {
                let rival = LeaseRecord { holder: "it began at the same moment".into(), ..holding };
                return Err(rival.busy(&subject).into());
            };
            let interval = Duration::from_secs(holding.seconds) / RENEWALS_IN_A_TERM;
            bucket.clone().spawn(async move {
                while tokio::time::timeout(interval, &mut stopped).await.is_err() {
                    match holding.renew(&bucket, &window, version.clone()).await {
                        Ok(Some(renewed)) => version = renewed,
                        Ok(None) => return,
                        // The store may be back before the term is over.
                        Err(_) => {}
                    }
                }
                holding.seconds = 0;
                let _ = holding.renew(&bucket, &window, version).await;
            })
        });
        Ok(Self { bucket: bucket.clone(), stop, renewals: renewals.await? })
    }

    pub async fn release(self) {
        drop(self.stop);
        // One that cannot be given up runs out.
        let _ = self.bucket.join(self.renewals).await;
    }
}

/// Refuses a store that passes over a write's condition, and gives the time by its clock.
async fn probe(bucket: &Bucket, window: &str, checkout: &str) -> Result<Timestamp> {
    // A store may limit the writes to one object, so runners that start together do not share it.
    let key = format!("{window}/probes/{checkout}");
    bucket.put(&key, Timestamp::now().to_string().as_bytes(), PutMode::Overwrite).await?;
    let outdated = PutMode::Update(UpdateVersion { e_tag: Some("\"0\"".into()), version: Some("1".into()) });
    for mode in [PutMode::Create, outdated] {
        if bucket.put(&key, b"", mode).await?.is_some() {
            return Err(bucket.lacks_conditions());
        }
    }
    Ok(bucket.get(&key).await?.map_or_else(Timestamp::now, |stored| stored.written))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(seconds: i64, bytes: &[u8]) -> Option<Vec<StackId>> {
        let version = UpdateVersion { e_tag: None, version: None };
        let stored = Stored { bytes: bytes.into(), version, written: Timestamp::UNIX_EPOCH, read_at: None };
        LeaseRecord::unexpired(&stored, Timestamp::from_second(seconds).unwrap(), 30).map(|it| it.applied)
    }

    #[test]
    fn a_lease_of_version_1_lasts_its_term_by_the_stores_clock() {
        let bytes = include_bytes!("../../tests/fixtures/v1-shared/lease.json");
        assert_eq!((after(60, bytes), after(61, bytes)), (Some(vec!["net".into()]), None));
    }

    #[test]
    fn a_lease_that_cannot_be_read_is_not_free_until_a_term_has_passed() {
        for bytes in ["", "junk", "{}", r#"{"version":2}"#].map(str::as_bytes) {
            assert_eq!((after(30, bytes), after(31, bytes)), (Some(Vec::new()), None));
        }
        assert_eq!(after(0, br#"{"version":1,"seconds":0}"#), None);
    }
}
