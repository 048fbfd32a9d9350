//! Keeping two commands on this machine from working on one window, or on one state, at once.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::Window;
use crate::files::{self, OwnDir};
use crate::finding::{Code, Finding, Result};
use crate::journal::Journal;
use crate::upkeep::{OwnApply, own_applies};
use crate::workbench::Project;

const LOCK_FILE: &str = "lock";

/// Locks that the kernel releases when this is dropped, or when the process dies.
pub struct Claim(Vec<File>);

impl Window {
    /// Takes the window, and reads its journal.
    pub(super) fn claim_window(&self) -> Result<(Claim, Journal)> {
        OwnDir::create(&self.root)?;
        files::create_private_dir(&self.folder)?;
        let mut claim = Claim(Vec::new());
        self.take(&mut claim, &self.folder.join(LOCK_FILE), &format!("the window {}", self.runbook.name.value), true)?;
        Ok((claim, Journal::read(&self.folder)?))
    }

    /// Takes the window and its states. Several windows may watch one state.
    pub(in crate::window) fn claim(&self, project: &Project) -> Result<(Claim, Journal)> {
        let (mut claim, journal) = self.claim_window()?;
        let own = OwnDir::at(&self.root);
        own.folder("claims")?;
        for id in self.runbook.stacks() {
            self.take(&mut claim, &own.claim(&project.stack(id).id), id, self.runbook.has_step(id))?;
        }
        // A claim ends with its run, whereas an apply may outlive that, or leave objects outside the state.
        let is_in_the_way =
            |it: &OwnApply| it.is_unsettled && it.window != self.runbook.name.value && self.runbook.has_step(&it.stack);
        match own_applies(&self.root).into_iter().find(is_in_the_way) {
            None => Ok((claim, journal)),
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

    pub(super) fn is_claimed(&self) -> bool {
        files::is_locked(&self.folder.join(LOCK_FILE))
    }

    fn take(&self, claim: &mut Claim, path: &Path, subject: &str, exclusive: bool) -> Result<()> {
        let mut file = files::append_private(path)?;
        let is_held = || {
            let attempt = if exclusive { file.file().try_lock() } else { file.file().try_lock_shared() };
            matches!(attempt, Err(TryLockError::WouldBlock))
        };
        // `status` holds the lock for an instant to see whether it is free.
        let stays_held = (0..10).all(|_| {
            is_held() && {
                std::thread::sleep(Duration::from_millis(20));
                true
            }
        });
        if stays_held {
            let holder = std::fs::read_to_string(path).unwrap_or_default();
            let hint = format!("Wait for it to end. `{}` shows where this window stands.", self.command("status"));
            let finding = Finding::error(Code::WindowBusy, format!("another tforch command is working on {subject}"));
            return Err(finding.evidence(holder.lines().map(String::from)).hint(hint).into());
        }
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        let since = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC");
        file.write_all(
            format!("process {}, for the window {}, since {since}\n", std::process::id(), self.runbook.name.value)
                .as_bytes(),
        )?;
        claim.0.push(file.into_file());
        Ok(())
    }
}
