//! Following an apply to its end, whether this process started it or an earlier one did.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rustix::process::Signal;

use super::child::{TICK, signal_group};
use super::events::Follower;
use super::folder::is_running;
use super::{Activity, EngineLog, Interrupt, Session, Supervised};
use crate::files;

pub struct Apply {
    /// With its hold on the folder, and its locked log.
    pub(super) child: Option<(Supervised, Session, File)>,
    pub pid: Option<u32>,
    pub(super) log: PathBuf,
}

impl Apply {
    pub fn adopt(log: PathBuf, pid: Option<u32>) -> Self {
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
                so_far(&follower.transcript);
            };
            let ending = child.wait(interrupt, None, tick).await?;
            // A daemon that a wrapper has left behind would keep it locked.
            let _ = log.unlock();
            return Ok((follower.finish(report), Some(ending.status), ending.interrupted));
        }
        let mut interrupted = false;
        while files::is_locked(&self.log) {
            if !interrupted && interrupt.is_requested().await {
                interrupted = true;
                self.pid.into_iter().for_each(|pid| signal_group(pid, Signal::INT));
            }
            follower.tick(interrupted, report);
            so_far(&follower.transcript);
            // Only a daemon can be left. Without the engine's last word, it may be the wrapper alone that has died.
            let has_concluded = follower.transcript.applied || follower.transcript.has_errors();
            if has_concluded && self.pid.is_some_and(|pid| !is_running(pid)) {
                break;
            }
            tokio::time::sleep(TICK).await;
        }
        Ok((follower.finish(report), None, interrupted))
    }
}
