//! `init`, made so that it never migrates a state, rewrites a committed lock file or creates a workspace.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::child::TICK;
use super::workdir::{Report, Result};
use super::{EngineError, Workdir};
use crate::files;

impl Workdir {
    pub async fn init(&self, report: Report<'_>) -> Result<()> {
        let mut command = self.backend_command(&["init", "-input=false", "-no-color", "-reconfigure"])?;
        let values = Some(self.private.join("tforch.tfbackend")).filter(|_| !self.setup.backend_values.is_empty());
        if let Some(file) = &values {
            files::write_whole(file, self.setup.backend_text().as_bytes(), 0o600)?;
        }
        command.args(
            self.setup.backend_files.iter().chain(&values).map(|file| format!("-backend-config={}", file.display())),
        );
        // With a mistyped name, any command would create the workspace. So it is first looked for from the default one.
        if self.setup.has_default_workspace {
            command.env_remove("TF_WORKSPACE");
        }
        // `init` empties `terraform.tfstate` after "migrating" it to the same file under another spelling, such as
        // `./terraform.tfstate`. Under the engine's own spelling it sees that the two are one.
        if self.setup.names_default_state_file {
            command.arg("-backend-config=path=terraform.tfstate");
        }
        // With a new data folder, `init` takes the local workspaces for states to migrate. So the backend is set up
        // from an empty folder, and the real one only has its modules and providers installed.
        if let Some(block) =
            self.setup.local_backend_block.as_ref().filter(|_| self.dir.join("terraform.tfstate.d").exists())
        {
            let empty = tempfile::tempdir_in(&self.private)?;
            let code = format!("{{\"terraform\": {{\"backend\": {{\"local\": {block}}}}}}}");
            files::write_whole(&empty.path().join("backend.tf.json"), code.as_bytes(), 0o600)?;
            command.current_dir(empty.path()).env("PWD", empty.path());
            self.output(command, report).await?;
            command = self.backend_command(&["init", "-input=false", "-no-color", "-backend=false"])?;
            command.env_remove("TF_WORKSPACE");
        }
        if self.setup.lock_file_is_committed {
            command.arg("-lockfile=readonly");
        }
        let mut cache_lock = None;
        if let Some(cache) = &self.setup.provider_cache {
            command.env("TF_PLUGIN_CACHE_DIR", cache);
            // Without a lock file the engine would download again, over a binary that another plan is running.
            if !self.setup.lock_file_is_committed {
                command.env("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "true");
            }
            cache_lock = Some(self.take_turn(cache).await?);
        }
        self.output(command, report).await?;
        drop(cache_lock);
        self.provider_lock.keep()?;
        if let Some(name) = self.setup.workspace.as_ref().filter(|_| self.setup.has_default_workspace) {
            let mut list = self.backend_command(&["workspace", "list"])?;
            list.env_remove("TF_WORKSPACE");
            let listed = self.output(list, report).await?;
            self.lacks_workspace
                .set(!String::from_utf8_lossy(&listed).lines().any(|line| line.trim_start_matches('*').trim() == name));
        }
        self.initialised.set(true);
        Ok(())
    }

    /// Two `init`s that fill one cache at once can corrupt it.
    async fn take_turn(&self, cache: &Path) -> Result<File> {
        let folder = fs_err::File::open(cache)?.into_file();
        while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            if self.setup.interrupt.is_requested().await {
                return Err(EngineError::Interrupted);
            }
            tokio::time::sleep(TICK / 4).await;
        }
        Ok(folder)
    }
}
