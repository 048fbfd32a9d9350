//! The engine's commands that work on a state or its lock directly.

use std::io::{Seek, Write};
use std::time::Duration;

use super::workdir::{Report, Result, lock_argument};
use super::{EngineError, LockHolder, State, Workdir};

impl Workdir {
    pub async fn pull(&self, report: Report<'_>) -> Result<State> {
        if self.lacks_workspace() {
            return Ok(State::default());
        }
        let file = self.setup.local_state.as_ref().and_then(|path| std::fs::read(path).ok());
        let stored = match file.and_then(|bytes| State::parse(&bytes)) {
            // An encrypted file seems to be empty.
            Some(state) if !state.is_empty() && self.is_the_engines_file(&state) => return Ok(state),
            stored => stored.map(|state| (state.serial, state.digests(), state.lineage)),
        };
        self.verified_lineage.take();
        let printed = self.output(self.backend_command(&["state", "pull", "-no-color"])?, report).await?;
        let state = State::read(&printed)?;
        let agrees = stored.is_some_and(|stored| stored == (state.serial, state.digests(), state.lineage.clone()));
        self.verified_lineage.replace(state.lineage.clone().filter(|_| agrees));
        Ok(state)
    }

    /// Whether `init` has set the local backend up on the file that this was read from, or the engine has printed its state.
    fn is_the_engines_file(&self, stored: &State) -> bool {
        let is_plain = self.setup.workspace.is_none() && self.setup.command_prefix.is_empty();
        let set_up = || {
            let (_, settings) = self.backend_in_use().filter(|(kind, _)| is_plain && kind == "local")?;
            self.dir.join(settings["path"].as_str()?).canonicalize_utf8().ok()
        };
        (stored.lineage.is_some() && *self.verified_lineage.borrow() == stored.lineage)
            || set_up().is_some_and(|file| self.setup.local_state == Some(file))
    }

    /// Takes the lock and lets it go at once. No engine has a command that only looks at it, and this one writes nothing.
    pub async fn try_lock(&self, timeout: Duration, report: Report<'_>) -> Result<()> {
        if self.lacks_workspace() {
            return Ok(());
        }
        let mut command =
            self.backend_command(&["state", "rm", "-no-color", "-dry-run", &lock_argument(Some(timeout))])?;
        command.arg("terraform_data.tforch_lock_probe");
        let got_past_lock = |said: &[String]| {
            let says = |words: &str| said.iter().any(|line| line.contains(words));
            (says("No state file") || says("No matching") || says("Invalid target")) && !says("state lock")
        };
        match self.output(command, report).await.map_err(|error| self.as_lock_error(error)) {
            Err(EngineError::Failed(said)) if got_past_lock(&said) => Ok(()),
            done => done.map(drop),
        }
    }

    pub async fn force_unlock(&self, id: &str, report: Report<'_>) -> Result<()> {
        let mut command = self.backend_command(&["force-unlock", "-no-color", "-force"])?;
        command.args(["--", id]);
        self.output(command, report).await.map(drop)
    }

    /// Never forces. The state goes through a file that has no name, so it is not left on the disk.
    pub async fn push(&self, state: &str, timeout: Duration, report: Report<'_>) -> Result<()> {
        let mut input = tempfile::tempfile_in(&self.private)?;
        input.write_all(state.as_bytes())?;
        input.rewind()?;
        let mut command = self.backend_command(&["state", "push", "-no-color", &lock_argument(Some(timeout))])?;
        command.arg("-").stdin(input);
        self.output(command, report).await.map(drop).map_err(|error| self.as_lock_error(error))
    }

    fn as_lock_error(&self, error: EngineError) -> EngineError {
        let EngineError::Failed(said) = &error else { return error };
        LockHolder::from_error(&said.join("\n"))
            .map_or(error, |holder| self.with_local_holder(EngineError::Locked(holder.into())))
    }
}
