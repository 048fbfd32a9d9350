//! What all the work of one command shares: the project, the observer, and the secrets and states seen so far.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::time::Duration;

use camino::Utf8PathBuf;
use camino_tempfile::Utf8TempDir;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::progress::{Observer, Progress, Work};
use crate::files::{self, TforchDir};
use crate::finding::{Failure, Finding, Result, error};
use crate::ids::StackId;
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
    /// A digest of each state's outputs at that pull. It covers secrets, so it is never stored.
    pub outputs_seen: RefCell<HashMap<StackId, String>>,
    /// The stacks whose locks a plan has had.
    pub locked: RefCell<HashSet<StackId>>,
    /// How many applies and commands have been started. Any of them may change what a plan would say.
    pub writes: Cell<usize>,
    pub prepared: RefCell<HashMap<StackId, PreparedPlan>>,
    _sharing: File,
}

/// When a plan was begun.
#[derive(Clone, Copy)]
pub struct PlanTime {
    pub writes: usize,
    pub at: Timestamp,
}

/// A plan that was made before its step's turn. It is deleted when this is dropped.
pub struct PreparedPlan {
    pub(super) _home: Utf8TempDir,
    pub folder: Utf8PathBuf,
    pub made: PlanTime,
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
        let (seen, outputs_seen, locked, writes, prepared) = Default::default();
        let session = Self {
            project,
            sources,
            own,
            observer,
            interrupt,
            secrets,
            seen,
            outputs_seen,
            locked,
            writes,
            prepared,
            _sharing,
        };
        session.remove_old_plans();
        Ok(session)
    }

    fn remove_old_plans(&self) {
        for file in files::entries(&self.own.plan_cache()) {
            let written = file.metadata().and_then(|it| it.modified()).ok().and_then(|at| Timestamp::try_from(at).ok());
            if written.is_some_and(|at| at < Timestamp::now() && !self.is_fresh(at)) {
                // Another command may have been quicker.
                let _ = std::fs::remove_file(file);
            }
        }
    }

    /// Whether a plan of that time is young enough to be reused.
    pub fn is_fresh(&self, at: Timestamp) -> bool {
        Duration::try_from(Timestamp::now().duration_since(at)).is_ok_and(|age| age < self.project.config.plan_age())
    }

    pub fn plan_time(&self) -> PlanTime {
        PlanTime { writes: self.writes.get(), at: Timestamp::now() }
    }

    /// Whether a plan is fresh, and nothing has been applied or run since.
    pub fn still_holds(&self, made: PlanTime) -> bool {
        made.writes == self.writes.get() && self.is_fresh(made.at)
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
