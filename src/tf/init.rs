//! `init`, made so that it never migrates a state, leaves a lock file changed or creates a workspace.

use std::fs::{File, TryLockError};
use std::io;
use std::process::Command;

use super::child::TICK;
use super::pins::{in_own_registry, pins_in};
use super::provider_lock::LockText;
use super::workdir::{Report, Result};
use super::{EngineError, Workdir};
use crate::files;

impl Workdir {
    pub async fn init(&self, report: Report<'_>) -> Result<()> {
        self.prepare_again(report).await?;
        // With a new data folder, `init` takes the local workspaces for states to migrate. So the backend is set up
        // from an empty folder, and the real one only has its modules and providers installed.
        let apart = self.setup.local_backend_block.as_ref().filter(|_| self.dir.join("terraform.tfstate.d").exists());
        if let Some(block) = apart {
            let empty = camino_tempfile::tempdir_in(&self.private)?;
            let code = format!("{{\"terraform\": {{\"backend\": {{\"local\": {block}}}}}}}");
            files::write_whole(empty.path().join("backend.tf.json"), code.as_bytes(), 0o600)?;
            let mut command = self.init_command(true)?;
            command.current_dir(empty.path()).env("PWD", empty.path());
            self.output(command, report).await?;
        }
        let cache_lock = self.lock_provider_cache().await?;
        let (start, afresh) = (self.provider_lock.start(true), self.provider_lock.start(false));
        match self.install(&start, apart.is_none(), report).await {
            // The code may rule out a version that was chosen for other code. The user's own pins always stay.
            Err(EngineError::Failed(_)) if start != afresh => self.install(&afresh, apart.is_none(), report).await?,
            done => done?,
        }
        drop(cache_lock);
        if let Some(name) = self.setup.workspace.as_ref().filter(|_| self.setup.has_default_workspace) {
            let mut list = self.backend_command(&["workspace", "list", "-no-color"])?;
            list.env_remove("TF_WORKSPACE");
            let listed = super::plain_text(&self.output(list, report).await?);
            self.lacks_workspace.set(!listed.lines().any(|line| line.trim_start_matches('*').trim() == name));
        }
        self.initialised.set(true);
        Ok(())
    }

    /// The providers, with their versions, that `init` had to choose although there is a lock file.
    pub fn unpinned_providers(&self) -> Vec<String> {
        let Some(users) = self.provider_lock.users().map(|text| pins_in(&text)) else { return Vec::new() };
        let twins = in_own_registry(&users, self.setup.engine.is_tofu);
        let in_use = pins_in(&self.provider_lock.in_use().unwrap_or_default()).into_iter();
        let chosen = in_use.filter(|(address, _)| !users.contains_key(address) && !twins.contains_key(address));
        chosen.map(|(name, pin)| format!("{} {}", name.split_once('/').unwrap_or_default().1, pin.version)).collect()
    }

    fn init_command(&self, sets_up_backend: bool) -> Result<Command> {
        let mut command = self.backend_command(&["init", "-input=false", "-no-color"])?;
        // With a mistyped name, any command would create the workspace. So it is first looked for from the default one.
        if self.setup.has_default_workspace {
            command.env_remove("TF_WORKSPACE");
        }
        if !sets_up_backend {
            command.arg("-backend=false");
            return Ok(command);
        }
        // Both engines refuse `-reconfigure` with a `cloud` block. Without a record there is nothing to migrate from.
        let is_recorded_as_cloud = self.backend_in_use().is_some_and(|(kind, _)| kind == "cloud");
        if self.setup.is_cloud || is_recorded_as_cloud {
            for name in ["terraform.tfstate", "environment"] {
                let _ = std::fs::remove_file(self.data().join(name));
            }
        }
        command.args((!self.setup.is_cloud).then_some("-reconfigure"));
        let values = Some(self.private.join("tforch.tfbackend")).filter(|_| !self.setup.backend_values.is_empty());
        if let Some(file) = &values {
            files::write_whole(file, self.setup.backend_text().as_bytes(), 0o600)?;
        }
        // They refuse `-backend-config` there too, and a rule may serve stacks of both kinds.
        let settings = self.setup.backend_files.iter().chain(&values).filter(|_| !self.setup.is_cloud);
        command.args(settings.map(|file| format!("-backend-config={file}")));
        // `init` empties `terraform.tfstate` after "migrating" it to the same file under another spelling, such as
        // `./terraform.tfstate`. Under the engine's own spelling it sees that the two are one.
        if self.setup.names_default_state_file {
            command.arg("-backend-config=path=terraform.tfstate");
        }
        Ok(command)
    }

    /// Never with `-upgrade`, so each version in the lock file stays.
    async fn install(&self, start: &LockText, sets_up_backend: bool, report: Report<'_>) -> Result<()> {
        let mut command = self.init_command(sets_up_backend)?;
        if let Some(cache) = &self.setup.provider_cache {
            command.env("TF_PLUGIN_CACHE_DIR", cache);
            // Without a lock file the engine would download again, over a binary that another plan is running.
            if self.provider_lock.users().is_none() {
                command.env("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "true");
            }
        }
        let session = self.init_session(start, report).await?;
        // The link is left where `.terraform` was deleted while the modules were in it.
        let modules = self.data().join("modules");
        if modules.is_symlink() && self.reservation.borrow().upgrade().is_none() {
            fs_err::remove_file(modules)?;
        }
        let done = self.run_in(&session, command, report).await;
        self.folder.lock_file().end_writes()?;
        done?.into_output()?;
        self.copy_written_files()?;
        Ok(self.provider_lock.record_init(self.folder.lock_file().found())?)
    }

    /// Two `init`s that fill one cache at once can corrupt it.
    async fn lock_provider_cache(&self) -> Result<Option<File>> {
        let Some(cache) = &self.setup.provider_cache else { return Ok(None) };
        let folder = fs_err::File::open(cache)?.into_file();
        while let Err(error) = folder.try_lock() {
            if let TryLockError::Error(error) = error {
                return Err(io::Error::new(error.kind(), format!("cannot lock {cache}: {error}")).into());
            }
            self.check_interrupt().await?;
            tokio::time::sleep(TICK / 4).await;
        }
        Ok(Some(folder))
    }
}
