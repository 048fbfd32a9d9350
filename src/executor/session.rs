//! What all the work of one command shares: the project, the observer, and the secrets and states seen so far.

use std::cell::RefCell;
use std::fs::File;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::progress::{Observer, Progress, Work};
use crate::files::TforchDir;
use crate::finding::{Failure, Finding, Result, error};
use crate::journal::StateVersions;
use crate::project::{Project, Secrets, Sources};
use crate::tf::{Activity, Interrupt, restore_folders};

pub struct Session<'a> {
    pub project: &'a Project,
    pub sources: Sources<'a>,
    pub own: TforchDir,
    pub observer: &'a dyn Observer,
    pub interrupt: Interrupt,
    pub secrets: RefCell<Secrets>,
    /// Where each state was at its latest pull.
    pub seen: RefCell<StateVersions>,
    _sharing: File,
}

pub fn interrupted() -> Failure {
    error!(Interrupted, "stopped by a signal while no apply was running").into()
}

impl<'a> Session<'a> {
    pub fn new(project: &'a Project, runbook: Option<&'a str>, observer: &'a dyn Observer) -> Result<Self> {
        let own = TforchDir::create(&project.home)?;
        restore_folders(&own);
        let _sharing = own.share_scratch()?;
        own.ensure_room(0)?;
        let (sources, interrupt) = (Sources::new(project, runbook)?, Interrupt::listen()?);
        let secrets = Secrets::known_to(project).into();
        Ok(Self { project, sources, own, observer, interrupt, secrets, seen: RefCell::default(), _sharing })
    }

    pub fn notify(&self, progress: Progress) {
        self.observer.notify(progress);
    }

    pub fn remark(&self, finding: Finding) {
        self.observer.notify(Progress::Remark(&finding));
    }

    /// Passes warnings and notes on, and fails if there are errors.
    pub fn fail_on_errors(&self, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        let (errors, remarks): (Vec<_>, Vec<_>) = findings.into_iter().partition(Finding::is_error);
        remarks.into_iter().for_each(|remark| self.remark(remark));
        Failure::if_errors(errors).map(drop)
    }

    pub async fn fail_if_interrupted(&self) -> Result<()> {
        if self.interrupt.is_requested().await { Err(interrupted()) } else { Ok(()) }
    }

    /// Waits, and says whether a signal cut the wait short.
    pub async fn is_interrupted_within(&self, interval: Duration) -> bool {
        tokio::time::timeout(interval, self.interrupt.requested()).await.is_ok()
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.borrow().mask(text)
    }

    pub fn mask_address(&self, address: &str) -> String {
        self.secrets.borrow().mask_address(address)
    }

    /// Does read-only work for several items at once. Every piece runs to its end, so that no lock is left behind.
    pub async fn each<I, T>(&self, items: impl IntoIterator<Item = I>, work: impl AsyncFn(I) -> T) -> Vec<T> {
        let work = &work;
        let numbered =
            stream::iter(items.into_iter().enumerate()).map(|(index, item)| async move { (index, work(item).await) });
        let mut results: Vec<_> = numbered.buffer_unordered(self.project.options.jobs).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Does one piece of work in view of the observer.
    pub async fn watched<T>(
        &self,
        subject: &str,
        work: Work,
        task: impl AsyncFnOnce(&mut dyn FnMut(Activity)) -> T,
    ) -> T {
        self.observer.notify(Progress::WorkBegan { subject, work: &work });
        let result = task(&mut |mut activity| {
            if let Activity::Refreshing { address }
            | Activity::Began { address, .. }
            | Activity::Ended { address, .. } = &mut activity
            {
                *address = self.secrets.borrow().mask_address(address);
            }
            self.observer.notify(Progress::Activity { subject, work: &work, activity });
        })
        .await;
        self.observer.notify(Progress::WorkEnded { subject, work: &work });
        result
    }
}
