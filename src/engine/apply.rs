//! Following an apply to its end, whether this process started it or an earlier one did.

use std::io;
use std::path::PathBuf;

use rustix::process::Signal;

use super::child::{TICK, signal_group};
use super::events::Follower;
use super::{Activity, Interrupt, Supervised, Transcript};
use crate::files;

pub struct Apply {
    pub(super) child: Option<Supervised>,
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
        mut so_far: impl FnMut(&Transcript),
    ) -> io::Result<(Transcript, Option<std::process::ExitStatus>, bool)> {
        let Ok(mut follower) = Follower::open(&self.log) else { return Ok((Transcript::default(), None, false)) };
        if let Some(child) = self.child {
            let tick = |stopping| {
                follower.tick(stopping, report);
                so_far(&follower.transcript);
            };
            let ending = child.wait(interrupt, None, tick).await?;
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
            tokio::time::sleep(TICK).await;
        }
        Ok((follower.finish(report), None, interrupted))
    }
}
