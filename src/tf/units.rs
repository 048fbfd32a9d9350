//! What is different for a Terragrunt unit: its folder is prepared for it, and its plans and applies go through Terragrunt.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::io::{FdFlags, fcntl_setfd};

use super::folder::Folder;
use super::provider_lock::ProviderLock;
use super::workdir::{Report, Result};
use super::{EngineError, Outputs, Session, Supervised, Workdir};
use crate::files;
use crate::graph::is_code_file;

/// Where the engine writes a state that its backend did not take.
const UNSAVED_STATE: &str = "errored.tfstate";

impl Workdir {
    /// Moves to the folder in which Terragrunt runs the engine. It does nothing for a plain stack.
    pub async fn enter_unit(&mut self, report: Report<'_>) -> Result<()> {
        let Some(unit) = &self.unit else { return Ok(()) };
        let dir = unit.prepare(report).await?;
        self.is_prepared.set(true);
        self.move_to(dir);
        Ok(())
    }

    pub fn move_to(&mut self, dir: Utf8PathBuf) {
        self.folder = Folder::new(&self.setup.own, &dir);
        self.provider_lock = ProviderLock::new(self.folder.clone(), &self.setup);
        self.dir = dir;
    }

    /// For a private copy, whose code is rewritten after Terragrunt has done its part.
    pub fn plan_directly(&self) {
        self.plans_directly.set(true);
    }

    /// Has Terragrunt do its part of a plan, as if dependencies had these outputs.
    pub async fn prepare_plan(&self, outputs: &BTreeMap<String, Outputs>, report: Report<'_>) -> Result<()> {
        let Some(unit) = &self.unit else { return Ok(()) };
        let dir = unit.prepare_plan(outputs, report).await?;
        // It has generated its files in the unit's own folder, of which this is a copy.
        for file in files::entries(&dir).filter(|file| dir != self.dir && file.is_file()) {
            let (copy, content) = (self.dir.join(file.file_name().unwrap_or_default()), fs_err::read(&file)?);
            if is_code_file(file.file_name().unwrap_or_default()) || !copy.exists() {
                let _ = std::fs::remove_file(&copy);
                files::write_whole(copy, &content, 0o600)?;
            }
        }
        Ok(())
    }

    /// Whether the engine runs in a copy that Terragrunt has made, and that tforch will delete.
    pub fn is_downloaded(&self) -> bool {
        let private = self.private.canonicalize_utf8().unwrap_or_else(|_| self.private.clone());
        self.unit.is_some() && self.dir.starts_with(private)
    }

    /// Before an `init` other than the first, since the outputs that it was prepared with may have changed.
    pub(super) async fn prepare_again(&self, report: Report<'_>) -> Result<()> {
        match &self.unit {
            Some(unit)
                if !self.is_prepared.take()
                    && !self.plans_directly.get()
                    && unit.prepare(report).await? != self.dir =>
            {
                Err(EngineError::from_terragrunt("The unit's `source` has changed. Run the command again."))
            }
            _ => Ok(()),
        }
    }

    /// Starts a plan or an apply that writes its events to `log`, which `output` has open.
    pub(super) fn spawn_logged(
        &self,
        session: &Session,
        command: Command,
        (log, output): (&Utf8Path, &File),
        withheld_inputs: &[String],
    ) -> io::Result<Supervised> {
        let Some(unit) = self.unit.as_ref().filter(|_| !self.plans_directly.get()) else {
            return self.spawn(command, output.try_clone()?, output.try_clone()?);
        };
        if self.is_downloaded() && !self.dir.join(UNSAVED_STATE).is_symlink() {
            let users = self.setup.users_folder.as_ref().unwrap_or(&unit.setup.dir);
            fs_err::os::unix::fs::symlink(users.join(UNSAVED_STATE), self.dir.join(UNSAVED_STATE))?;
        }
        let mut command = unit.wrap(&command, log, self.provider_lock.in_use(), withheld_inputs)?;
        session.cover(&mut command)?;
        // Terragrunt gives the engine other streams, so the lock on the log has to reach it in this way.
        let inherited = output.try_clone()?;
        // SAFETY: it is one system call.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&inherited, FdFlags::empty())?)) };
        Supervised::spawn(command, output.try_clone()?, output.try_clone()?)
    }
}
