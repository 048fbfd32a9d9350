//! The apply itself: recorded before it starts, followed to its end by whichever run is there, then accounted for.

use std::process::ExitStatus;

use super::run::Run;
use super::saved_plan::SavedPlan;
use crate::checks::AppliedPlan;
use crate::executor::{Progress, Work, Workbench};
use crate::files::{self, relative};
use crate::finding::{Code, Failure, Finding, Result, shell_word};
use crate::graph::Stack;
use crate::journal::{ApplyOutcome, Event, Phase, StartedApply, version_of};
use crate::tf::{Apply, EngineError, EngineLog, State, Workdir};

impl Run<'_> {
    pub async fn apply(&self, index: usize, saved: &SavedPlan, state: &State) -> Result<()> {
        let (step, stack) = self.step(index);
        // The backup, the engine's own copy, the new state and the pull that checks it.
        self.bench.own.ensure_room(4 * state.text.len() as u64)?;
        let (workdir, backup) = (self.bench.workdir(stack).await?, self.back_up(step, stack, state).await?);
        let logs = self.window.shelf.folder.join("logs");
        files::create_private_dir(&logs)?;
        let log = logs.join(format!(
            "{:03}-{}.jsonl",
            self.with_history(|history| history.records + 1),
            files::safe_name(step.id())
        ));
        let session = workdir.reserved_session(&mut self.bench.waiting(stack)).await;
        let session = session.map_err(|error| self.bench.explain(stack, &Work::Apply, error))?;
        self.settle().await?;
        if self.bench.interrupt.is_requested().await {
            return Err(Workbench::interrupted().into());
        }
        let apply = StartedApply {
            digest: saved.summary.digest.clone(),
            before: version_of(state),
            log: relative::of(&self.window.root, &log),
            backup,
            at: jiff::Timestamp::now(),
            plan: None,
            outcome: None,
        };
        self.record(Event::ApplyStarted { step: step.id().into(), apply })?;
        // Only the runner whose record the store has taken may start the engine.
        let start = |()| {
            Ok(workdir.start_apply(session, &saved.folder, &step.variables(), self.runbook.lock_timeout(), &log)?)
        };
        let apply = match self.settle().await.and_then(start) {
            Ok(apply) => apply,
            Err(failure) => {
                self.record(Event::ApplyEnded { step: step.id().into(), outcome: ApplyOutcome::NeverBegan })?;
                return Err(failure);
            }
        };
        // The engine is running now, and must be followed to its end even if this record cannot be written.
        let noted = apply.pid.map(|pid| self.record(Event::ApplySpawned { step: step.id().into(), pid }));
        let (transcript, interrupted) = self.follow(step.id(), &stack.id, Work::Apply, apply).await?;
        noted.transpose()?;
        match self.with_history(|history| history.phase(step.id())) {
            Phase::Pending => Err(self.turned_down(stack, &workdir, &transcript, interrupted)),
            _ => self.require_success(step.id(), Some(stack), &transcript, interrupted).await,
        }
    }

    /// Waits for an apply that an earlier run left behind, and stops the window if that one did not finish.
    pub async fn rejoin(&self) -> Result<()> {
        let history = self.history();
        for bound in history.binding.iter().flat_map(|binding| &binding.steps) {
            let step = history.step(&bound.id);
            let Some(log) = step.applies.last().map(|apply| self.window.shelf.log(&apply.log)) else { continue };
            let (transcript, interrupted) = match step.phase {
                Phase::Applying { pid, .. } => {
                    self.follow(&bound.id, &bound.stack, Work::Rejoin, Apply::adopt(log, pid)).await?
                }
                Phase::Ended { outcome, .. } if outcome != ApplyOutcome::Finished => {
                    (self.transcript_of(&bound.id), false)
                }
                _ => continue,
            };
            self.require_success(
                &bound.id,
                self.bench.project.graph.stacks.get(&bound.stack),
                &transcript,
                interrupted,
            )
            .await?;
        }
        Ok(())
    }

    async fn follow(&self, step: &str, stack: &str, work: Work, apply: Apply) -> Result<(EngineLog, bool)> {
        let log =
            self.with_history(|history| history.step(step).applies.pop()).map(|apply| apply.log).unwrap_or_default();
        // A later run may not know the secrets that the log holds, and so leaves the uploaded events as they are.
        let (uplink, mut extent) = (self.window.shelf.uplink(&log).filter(|_| work == Work::Apply), None);
        let mut upload = |said: &EngineLog| {
            if let Some(uplink) = uplink.as_ref().filter(|_| extent.replace(said.extent()) != Some(said.extent())) {
                let secrets = self.bench.secrets.borrow();
                uplink.send(said.copy(|address| secrets.mask_address(address), |text| secrets.mask(text)));
            }
        };
        let (transcript, status, interrupted) = self
            .bench
            .watched(stack, work, async |report| apply.follow(&self.bench.interrupt, report, &mut upload).await)
            .await?;
        upload(&transcript);
        uplink.into_iter().for_each(|uplink| uplink.finish());
        let outcome = outcome(&transcript, status, interrupted);
        self.record(Event::ApplyEnded { step: step.into(), outcome })?;
        if outcome != ApplyOutcome::NeverBegan {
            Workdir::spend_plan(&self.window.plan_folder(step));
        }
        Ok((transcript, interrupted))
    }

    pub fn transcript_of(&self, step: &str) -> EngineLog {
        let log = self
            .with_history(|history| history.step(step).applies.pop())
            .map(|apply| self.window.shelf.log(&apply.log));
        EngineLog::read(&log.unwrap_or_default())
    }

    fn turned_down(&self, stack: &Stack, workdir: &Workdir, transcript: &EngineLog, interrupted: bool) -> Failure {
        match workdir.error_in(transcript) {
            _ if interrupted => Workbench::interrupted().into(),
            locked @ EngineError::Locked(_) => self.bench.explain(stack, &Work::Apply, locked),
            _ if transcript.failed_to_lock() => self.bench.explain(stack, &Work::Pull, transcript.error()),
            _ => Finding::error(
                Code::ForeignWrite,
                format!(
                    "someone else wrote to the state of {}{} just before our apply, which did nothing",
                    stack.id,
                    stack.owned_by()
                ),
            )
            .stack(&stack.id)
            .hint("Ask its owners what was applied, and check that no pipeline is running.")
            .into(),
        }
    }

    /// Pulls the state after a finished apply, and records it if that apply explains it.
    pub async fn account(&self, index: usize) -> Result<State> {
        let (step, stack) = self.step(index);
        let history = self.with_history(|history| history.step(step.id()));
        // A backend that cannot be opened now is no reason to give the plan up for lost.
        self.bench.workdir(stack).await?;
        let (Phase::Ended { seconds, .. }, Some(apply), Some(plan)) =
            (history.phase, history.applies.last(), self.kept_plan(step.id(), stack).await)
        else {
            let message = format!(
                "the apply of {} finished, but its plan is gone, so the state cannot be checked against it",
                stack.id
            );
            let hint = format!("Look at the state in {} yourself before you go forward.", shell_word(&stack.dir));
            return Err(Finding::error(Code::ApplyInterrupted, message).stack(&stack.id).hint(hint).into());
        };
        let (transcript, state) = (self.transcript_of(step.id()), self.bench.pull(stack).await?);
        let applied = AppliedPlan {
            stack,
            engine: &*self.bench.engine(stack)?,
            plan: &plan,
            transcript: &transcript,
            before: &apply.before,
            seconds,
        };
        if let Some(finding) = applied.unexplained(&state, &self.bench.secrets.borrow()) {
            return Err(finding.into());
        }
        let mark = version_of(&state);
        self.window.remember(&mark, &state.digests());
        self.record(Event::StateAccounted { step: step.id().into(), state: mark })?;
        self.bench.observer.notify(Progress::StateAccounted { before: apply.before.serial, after: state.serial });
        Ok(state)
    }
}

/// `status` is absent for an apply that an earlier run started. A wrapper may turn any status into success, so the
/// engine must also have said that it finished.
fn outcome(transcript: &EngineLog, status: Option<ExitStatus>, interrupted: bool) -> ApplyOutcome {
    let is_untouched = transcript.completed.is_empty() && transcript.in_flight.is_empty() && !transcript.applied;
    if is_untouched && (transcript.failed_to_lock() || transcript.refused_plan()) {
        ApplyOutcome::NeverBegan
    } else if transcript.is_copy && !transcript.has_errors() {
        ApplyOutcome::CutShort
    } else if transcript.applied
        && !transcript.has_errors()
        && (interrupted || status.is_none_or(|status| status.success()))
    {
        ApplyOutcome::Finished
    } else if !interrupted
        && (transcript.has_errors()
            || status.is_some_and(|status| status.code().is_some_and(|code| (1..128).contains(&code))))
    {
        ApplyOutcome::Failed
    } else {
        ApplyOutcome::CutShort
    }
}
