//! Keeping two commands from working on one window, or on one state, at once.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::Window;
use crate::files::{self, TforchDir, relative};
use crate::finding::{Code, Failure, Finding, Result, Severity};
use crate::journal::{Journal, KnownWindow, Lease, LeaseRecord, OwnApply, WindowState, applies_of};
use crate::project::operator;

const LOCK_FILE: &str = "lock";
const NO_LOCKS: &str = "tforch needs file locks in .tforch. On a network file system, check its lock service, or use a checkout on a local disk.";

/// It ends when it is dropped. If the process dies, the kernel releases the locks, and the lease runs out.
pub struct WindowLock {
    lease: Option<Lease>,
    locks: Vec<File>,
}

impl Window {
    /// Takes the window, and reads its journal.
    pub fn claim_window(&self) -> Result<(WindowLock, Journal)> {
        TforchDir::create(&self.root)?;
        files::create_private_dir(&self.shelf.folder)?;
        let mut claim = WindowLock { lease: None, locks: Vec::new() };
        self.take(
            &mut claim,
            &self.shelf.folder.join(LOCK_FILE),
            &format!("the window {}", self.runbook.name.value),
            true,
        )?;
        // A way back runs under the lease of its window.
        if self.back_to.is_none() && self.shelf.is_shared() {
            let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
            claim.lease = self.archive.lease(LeaseRecord {
                window: self.runbook.name.value.clone(),
                holder: format!("{} on {machine}", operator(&self.root, &self.options)),
                applied: self.runbook.steps.iter().map(|step| step.stack().into()).collect(),
                watched: self.runbook.watched().map(String::from).collect(),
                ..LeaseRecord::default()
            })?;
        }
        let mut journal = Journal::resume(&self.shelf)?;
        self.name_clash(journal.history()).map_or(Ok(()), Err)?;
        // A copy of the runbook does not take the window from the original.
        if journal.history().held_stacks().is_empty() || !self.has_runbook_elsewhere(journal.history()) {
            journal.belong_to(&self.runbook.source.name);
        }
        if claim.lease.is_some() {
            self.archive.enlist(&self.runbook.name)?;
        }
        Ok((claim, journal))
    }

    /// Takes the window's states too, and gives the other windows. Several may watch one state.
    pub fn claim_states(&self, claim: &mut WindowLock) -> Result<Vec<KnownWindow>> {
        let own = TforchDir::at(&self.root);
        own.folder("claims")?;
        for id in self.runbook.stacks() {
            self.take(claim, &own.claim(id), id, self.runbook.has_step(id))?;
        }
        // Our own lease was written first, so of two runners that start together at least one sees the other.
        let windows = self.archive.windows()?;
        let unreadable =
            |window: &KnownWindow| self.runbook.steps.iter().find_map(|it| window.unreadable_hold(it.stack()));
        Failure::if_errors(windows.iter().filter_map(unreadable).collect())?;
        for other in windows.iter().flat_map(|window| &window.holding).filter(|it| it.window != self.runbook.name.value)
        {
            let applied = other.applied.iter().filter(|id| self.runbook.stacks().contains(&id.as_str()));
            let mut shared = applied.chain(other.watched.iter().filter(|id| self.runbook.has_step(id)));
            if let Some(id) = shared.next() {
                return Err(other.busy(id).stack(id).into());
            }
        }
        // A claim ends with its run, whereas an apply may outlive that, or leave objects outside the state.
        let is_in_the_way =
            |it: &OwnApply| it.is_unsettled && it.window != self.runbook.name.value && self.runbook.has_step(&it.stack);
        match applies_of(&windows).into_iter().find(is_in_the_way) {
            None => Ok(windows),
            Some(apply) => {
                let standing = if apply.is_alive() { "is still applying" } else { "has broken off in" };
                let finding =
                    Finding::error(Code::WindowBusy, format!("the window {} {standing} {}", apply.window, apply.stack));
                Err(finding
                    .stack(&apply.stack)
                    .hint("Run that window's runbook to see what its apply did, and finish or abandon it first.")
                    .into())
            }
        }
    }

    /// The steps' stacks that another window holds part-way through. Shared windows have no runner between their jobs, and
    /// their owners are not at this terminal, so there it is an error.
    pub(super) fn trespasses(&self, others: &[KnownWindow]) -> Vec<Finding> {
        let trespass = |history: &WindowState| {
            let name = &history.bound().filter(|it| history.has_applied() && it.name != self.runbook.name.value)?.name;
            let stack = history.held_stacks().into_iter().find(|id| self.runbook.has_step(id))?;
            let severity = if self.shelf.is_shared() { Severity::Error } else { Severity::Warning };
            let finding = Finding::new(
                severity,
                Code::WindowBusy,
                format!("the window {name} is part-way through, and holds {stack}"),
            );
            Some(finding.stack(stack).hint("An apply here would stop that window. Finish or abandon it first."))
        };
        others.iter().map(KnownWindow::history).filter_map(trespass).collect()
    }

    pub(super) fn is_claimed(&self) -> bool {
        files::is_locked(&self.shelf.folder.join(LOCK_FILE))
            || self.archive.holding(&self.archive.shelf(&self.runbook.name)).map_or(true, |holding| holding.is_some())
    }

    /// A warning if the window counts as claimed only because its lock cannot be probed.
    pub(super) fn doubt_of_lock(&self) -> Option<Finding> {
        let error = files::probe_lock(&self.shelf.folder.join(LOCK_FILE)).err()?;
        let finding = Finding::warning(Code::IoError, "whether a run is still at work on the window cannot be told");
        Some(finding.evidence([error.to_string()]).hint(NO_LOCKS))
    }

    /// Saved plans and data folders hold secrets, and are of no use once the window is closed.
    pub(super) fn tidy_up(&self) {
        let code = self.unsaved_on_way_back().is_none().then_some("back/code");
        for name in ["work", "plans", "seen", "back/work", "back/plans", "back/seen"].into_iter().chain(code) {
            // Each exists only if it was needed.
            let _ = std::fs::remove_dir_all(self.shelf.folder.join(name));
        }
    }

    /// The last thing to do with a claim. Other windows need not read one that is closed and has left nothing behind.
    pub(super) fn let_go(&self, claim: WindowLock, history: &WindowState) {
        if history.is_closed() {
            self.tidy_up();
        }
        let may_have_left = !history.orphans.is_empty() || !history.deleted.is_empty() || history.way_back.is_some();
        if claim.lease.is_some() && history.held_stacks().is_empty() && !may_have_left {
            self.archive.retire(&self.runbook.name);
        }
    }

    fn take(&self, claim: &mut WindowLock, path: &Path, subject: &str, exclusive: bool) -> Result<()> {
        let mut file = files::append_private(path)?;
        let attempt = || if exclusive { file.file().try_lock() } else { file.file().try_lock_shared() };
        let mut taken = attempt();
        // `status` holds the lock for an instant to see whether it is free.
        for _ in 0..10 {
            if matches!(taken, Err(TryLockError::WouldBlock)) {
                std::thread::sleep(Duration::from_millis(20));
                taken = attempt();
            }
        }
        match taken {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let holder = std::fs::read_to_string(path).unwrap_or_default();
                let hint = format!("Wait for it to end. `{}` shows where this window stands.", self.command("status"));
                let finding =
                    Finding::error(Code::WindowBusy, format!("another tforch command is working on {subject}"));
                return Err(finding.evidence(holder.lines().map(String::from)).hint(hint).into());
            }
            Err(TryLockError::Error(error)) => {
                let message = format!("{subject} cannot be locked, so another command may be working on it");
                let cause = format!("{}: {error}", relative::of(&self.root, path));
                return Err(Finding::error(Code::IoError, message).evidence([cause]).hint(NO_LOCKS).into());
            }
        }
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        let since = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC");
        file.write_all(
            format!("process {}, for the window {}, since {since}\n", std::process::id(), self.runbook.name.value)
                .as_bytes(),
        )?;
        claim.locks.push(file.into_file());
        Ok(())
    }
}
