//! One `run`: open the window or go on with it, take the steps in order, and record how it ended.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::Window;
use super::binding::{code_departures, engine_departures, runbook_departures};
use super::launch::{RunOptions, Selection};
use crate::executor::{Progress, Stage, Workbench};
use crate::finding::{Code, Failure, Finding, Place, Result};
use crate::journal::{ApplyOutcome, Event, Halt, Journal, Phase, PinnedInputs, WindowState};
use crate::spec::RunbookFile;
use crate::tf::State;

pub const QUEUE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    pub window: &'a Window,
    pub runbook: &'a RunbookFile,
    pub bench: &'a Workbench<'a>,
    pub options: &'a RunOptions,
    /// The one stack that may be opened, if the errand is not the whole window.
    pub only: Option<&'a str>,
    /// For each step that has had an apply, the state before its first one.
    pub earlier_states: RefCell<HashMap<String, Rc<State>>>,
    /// What closed windows created and did not record, each with its window's name.
    pub inherited_orphans: Vec<(String, Finding)>,
    pub journal: RefCell<Journal>,
    /// The step that a stop would be charged to.
    pub current: RefCell<Option<String>>,
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Onward,
    Paused,
}

impl Run<'_> {
    pub fn history(&self) -> WindowState {
        self.journal.borrow().history().clone()
    }

    pub fn with_history<T>(&self, look: impl FnOnce(&WindowState) -> T) -> T {
        look(self.journal.borrow().history())
    }

    /// In an outage of the store the record waits in this checkout, so that an apply that has begun is still checked.
    pub fn record(&self, event: Event) -> Result<()> {
        self.journal.borrow_mut().keep(event)
    }

    /// Fails unless the store has every record by the end of `lock_timeout`.
    pub async fn settle(&self) -> Result<()> {
        let began = std::time::Instant::now();
        loop {
            let sent = self.journal.borrow_mut().send();
            let may_pass = sent.as_ref().is_err_and(|failure| failure.has(Code::JournalUnreachable));
            if !may_pass || began.elapsed() >= self.runbook.lock_timeout() {
                return sent;
            }
            self.bench.remark(Finding::note(Code::JournalUnreachable, "waiting for the journal's store to answer"));
            if tokio::time::timeout(QUEUE_INTERVAL, self.bench.interrupt.requested()).await.is_ok() {
                return sent;
            }
        }
    }

    /// A record that ends the run, and that other runners go by.
    pub async fn conclude(&self, event: Event) -> Result<()> {
        self.settle().await?;
        self.journal.borrow_mut().append(event)
    }

    pub fn with_binding<T>(&self, look: impl FnOnce(&PinnedInputs) -> T) -> Result<T> {
        self.with_history(|history| history.binding.as_ref().map(look)).ok_or_else(|| {
            Finding::error(Code::InvalidJournal, "the journal has steps, and no record of the window's opening").into()
        })
    }

    pub fn opens(&self, stack: &str) -> bool {
        self.only.is_none_or(|only| only == stack)
    }

    pub async fn drive(&self, before: &WindowState, turn: Option<usize>, until: Option<usize>) -> Result<()> {
        self.recall_earlier_states().await;
        self.rejoin().await?;
        self.restore_built_files();
        let is_audit = matches!(self.options.errand, Selection::Audit(_));
        if self.with_history(WindowState::has_applied) || is_audit || turn > Some(0) {
            self.check_binding()?;
            let history = self.history();
            self.with_binding(|binding| self.window.validate_resume(self.bench.project, &history, binding))??;
            self.preflight().await?;
        } else {
            self.open(before).await?;
        }
        for (index, step) in
            self.runbook.steps.iter().enumerate().filter(|(at, _)| !is_audit && turn.is_none_or(|turn| turn == *at))
        {
            let was_pending = self.with_history(|history| history.phase(step.id()) != Phase::Finished);
            self.current.replace(Some(step.id().into()));
            let waits = was_pending && self.take_step(index).await? == Flow::Paused;
            let is_all = index + 1 == self.runbook.steps.len() && self.runbook.stacks().len() == 1;
            if waits || until == Some(index) || (turn.is_some() && !is_all) {
                self.current.take();
                return self.conclude(Event::Paused { step: step.id().into() }).await;
            }
        }
        self.current.take();
        self.check_hours()?;
        self.close().await
    }

    fn check_binding(&self) -> Result<()> {
        let departures = self.with_binding(|binding| {
            let code = code_departures(self.bench, binding, |id| self.opens(id));
            Ok::<_, Failure>(
                [runbook_departures(self.runbook, binding), code, engine_departures(self.bench, binding, self.only)?]
                    .concat(),
            )
        });
        let mut departures = departures??;
        for departure in departures.iter_mut().filter(|_| !self.with_history(WindowState::has_applied)) {
            departure.hint = Some("Nothing has been applied, so begin again at the first step.".into());
        }
        self.bench.fail_on_errors(departures)
    }

    pub async fn preflight(&self) -> Result<()> {
        if !self.runbook.preflight.is_empty() {
            self.bench.observer.notify(Progress::Stage(Stage::Preflight));
        }
        let engine = self.bench.engine(self.only.map_or(self.step(0).1, |id| self.bench.project.stack(id)))?;
        for command in &self.runbook.preflight {
            let prepare = |shell: &mut std::process::Command| {
                shell
                    .current_dir(&self.window.root)
                    .env("TFORCH_WINDOW", &self.runbook.name.value)
                    .env("TFORCH_ENGINE", &engine.program);
                Ok(())
            };
            if let Some(refusal) = self.bench.run_command("preflight", command, prepare).await? {
                self.bench.learn_secrets_of(self.runbook.stacks().into_iter().filter(|id| self.opens(id))).await;
                let finding = Finding::error(Code::PreflightFailed, format!("the preflight command {}", refusal.how));
                let finding = finding
                    .at(&Place::new(&self.runbook.source.name, command.line))
                    .evidence(self.bench.quote(&refusal));
                return Err(finding.hint("Bring about what it checks for.").into());
            }
        }
        Ok(())
    }

    /// The hours gate the first apply. Later, stopping half-way would be worse than running over.
    pub fn check_hours(&self) -> Result<()> {
        let Some(hours) = &self.runbook.window else { return Ok(()) };
        let now = jiff::Timestamp::now();
        let span = |other: jiff::Timestamp| {
            humantime::format_duration(std::time::Duration::from_secs(
                now.duration_since(other).as_secs().unsigned_abs().div_ceil(60) * 60,
            ))
        };
        let finding = match (
            hours.start.filter(|start| now < start.0),
            hours.end.filter(|end| now > end.0),
            self.with_history(WindowState::has_applied),
        ) {
            (_, Some(end), true) => {
                Finding::warning(Code::OutsideWindow, format!("the window has run past its end, {}", end.0))
                    .hint("It goes on, because stopping half-way is rarely safer. Tell those who expect it to be over.")
            }
            (_, Some(end), false) => {
                Finding::error(Code::OutsideWindow, format!("the window ended at {}, {} ago", end.0, span(end.0)))
                    .hint("Agree on a new time, and change `window` in the runbook.")
            }
            (Some(start), _, false) => {
                Finding::error(Code::OutsideWindow, format!("the window starts at {}, in {}", start.0, span(start.0)))
                    .hint("Run it then, or change `window` in the runbook.")
            }
            _ => return Ok(()),
        };
        self.bench.fail_on_errors(vec![finding.at(&Place::new(&self.runbook.source.name, hours.line))])
    }

    /// Records a stop. If even that fails, as on a full disk, the stop is still reported.
    pub async fn stop(&self, Failure(mut findings): Failure) -> WindowState {
        let mut history = self.history();
        let mut distinct = Vec::new();
        findings.retain(|finding| {
            !distinct.contains(finding) && {
                distinct.push(finding.clone());
                true
            }
        });
        let steps = history.binding.iter().flat_map(|binding| &binding.steps);
        let is_broken_off = |id: &str| {
            matches!(history.phase(id), Phase::Ended { outcome: ApplyOutcome::Failed | ApplyOutcome::CutShort, .. })
        };
        let broken_off = steps.map(|step| step.id.clone()).find(|id| is_broken_off(id));
        let lasts = findings.iter().any(|finding| finding.is_error() && !finding.code.clears_on_rerun());
        let needs_decision = history.has_applied() && (broken_off.is_some() || lasts);
        let (step, seen) = (broken_off.or(self.current.take()), self.bench.seen.take());
        let event =
            Event::Stopped { step: step.clone(), findings: findings.clone(), needs_decision, seen: seen.clone() };
        let has_waited = findings.iter().any(|finding| finding.code == Code::JournalUnreachable);
        let recorded = match self.record(event) {
            Ok(()) if !has_waited => self.settle().await,
            recorded => recorded,
        };
        let Err(Failure(unrecorded)) = recorded else { return self.history() };
        let needs_decision = self.with_history(WindowState::needs_decision);
        if !findings.iter().any(|finding| unrecorded.iter().any(|other| other.code == finding.code)) {
            findings.extend(unrecorded);
        }
        (history.halt, history.seen) = (Halt::Stopped { step, findings, needs_decision, held: false }, seen);
        history
    }
}
