//! Starting an apply, and following one to its end, also if an earlier process started it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;

use super::child::TICK;
use super::events::Follower;
use super::folder::is_running;
use super::terragrunt::{Call, engine_of, wait_for_engine};
use super::workdir::lock_argument;
use super::{Activity, EngineLog, Interrupt, Plan, Session, Supervised, Workdir};
use crate::files;

pub struct Apply {
    /// With its hold on the folder, and its locked log.
    child: Option<(Supervised, Session, File)>,
    pub pid: Option<u32>,
    log: Utf8PathBuf,
}

impl Workdir {
    /// Starts to apply a kept plan. The log stays locked for as long as the engine lives, which is how a later
    /// process can tell that it still does.
    pub fn start_apply(
        &self,
        session: Session,
        folder: &Utf8Path,
        variables: &BTreeMap<&str, &Json>,
        lock_timeout: Duration,
        log: &Utf8Path,
    ) -> io::Result<Apply> {
        let mut command = self.command(&["apply", "-input=false", "-json", &lock_argument(Some(lock_timeout))]);
        self.attach_to(&session, &mut command)?;
        // OpenTofu refuses a plan whose values differ from those in terraform.tfvars, unless they are given again.
        if self.setup.engine.is_at_least(10) {
            self.pass_variables(&mut command, folder, variables)?;
        }
        command.arg(folder.join(Self::PLAN_FILE));
        let output = files::append_private(log)?.into_file();
        output.lock()?;
        // Terragrunt works the inputs out again. The plan has the ones that were approved, and lacks only ephemeral ones.
        let planned = self.unit.as_ref().and_then(|_| std::fs::read(folder.join(Self::PLAN_JSON)).ok());
        let planned = planned.filter(|_| !self.setup.needs_variables_early).and_then(|json| Plan::parse(&json));
        let child = self.spawn_logged(&session, command, (log, &output), &planned.unwrap_or_default().variables)?;
        Ok(Apply { pid: Some(child.pid), child: Some((child, session, output)), log: log.into() })
    }
}

impl Apply {
    pub fn adopt(log: Utf8PathBuf, pid: Option<u32>) -> Self {
        Self { child: None, pid, log }
    }

    /// Follows the apply to its end. Gives what it said, its exit status if that is ours to see, and whether it was
    /// interrupted.
    pub async fn follow(
        self,
        interrupt: &Interrupt,
        report: &mut dyn FnMut(Activity),
        mut so_far: impl FnMut(&EngineLog),
    ) -> io::Result<(EngineLog, Option<std::process::ExitStatus>, bool)> {
        let Ok(mut follower) = Follower::open(&self.log) else { return Ok((EngineLog::default(), None, false)) };
        if let Some((child, _session, log)) = self.child {
            let tick = |stopping| {
                follower.tick(stopping, report);
                so_far(&follower.log);
            };
            let ending = wait_for_engine(child, &self.log, interrupt, tick).await?;
            Call::of_log(&self.log).remove();
            // A daemon that a wrapper has left behind would keep it locked.
            let _ = log.unlock();
            return Ok((follower.finish(report), Some(ending.status), ending.interrupted));
        }
        let mut interrupted = false;
        while files::is_locked(&self.log) {
            if !interrupted && interrupt.is_requested().await {
                interrupted = true;
                self.pid.into_iter().for_each(|pid| Call::interrupt(&self.log, pid));
            }
            follower.tick(interrupted, report);
            so_far(&follower.log);
            // Only a daemon can be left. Without the engine's last word, it may be the wrapper alone that has died.
            let has_concluded = follower.log.applied || follower.log.has_errors();
            if has_concluded && self.pid.is_some_and(|pid| !is_running(pid)) && engine_of(&self.log).is_none() {
                break;
            }
            tokio::time::sleep(TICK).await;
        }
        Call::of_log(&self.log).remove();
        Ok((follower.finish(report), None, interrupted))
    }
}
