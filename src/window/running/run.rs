//! One `run`: open the window or go on with it, take the steps in order, and record how it ended.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::binding::{code_departures, engine_departure, notes_of, runbook_departures};
use super::{Standing, Status, Window};
use crate::engine::{Interrupt, State};
use crate::finding::{Code, Failure, Finding, Place, Result, join, nearest};
use crate::journal::{ApplyOutcome, Binding, Event, History, Journal, Phase, Standstill};
use crate::runbook::RunbookFile;
use crate::workbench::{Observer, Progress, Stage, Workbench};

const QUEUE_INTERVAL: Duration = Duration::from_secs(1);

pub struct RunOptions {
    pub auto_approve: bool,
    pub rehearses: bool,
    /// Queue behind whoever has the window or one of its states.
    pub waits: bool,
    pub until: Option<String>,
    /// Show the engine's own rendering of each plan too.
    pub full_plan: bool,
}

pub(super) struct Run<'a> {
    pub window: &'a Window,
    pub runbook: &'a RunbookFile,
    pub bench: &'a Workbench<'a>,
    pub options: &'a RunOptions,
    /// For each step that has had an apply, the state before its first one.
    pub earlier_states: RefCell<HashMap<String, Rc<State>>>,
    journal: RefCell<Journal>,
    /// The step that a stop would be charged to.
    current: RefCell<Option<String>>,
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Onward,
    Paused,
}

impl Window {
    /// An error means that the run never began. A window that stops gives its standing.
    pub async fn run(&self, options: &RunOptions, observer: &dyn Observer) -> Result<Standing> {
        let interrupt = Interrupt::listen()?;
        loop {
            let busy = match self.run_either_way(options, observer, &interrupt).await {
                Err(failure) if options.waits && failure.has(Code::WindowBusy) => failure,
                result => return result,
            };
            for finding in busy.0 {
                observer.notify(Progress::Remark(&Finding::note(
                    Code::WindowBusy,
                    format!("waiting, because {}", finding.message),
                )));
            }
            if tokio::time::timeout(QUEUE_INTERVAL, interrupt.requested()).await.is_ok() {
                return Err(Workbench::interrupted().into());
            }
        }
    }

    async fn run_either_way(
        &self,
        options: &RunOptions,
        observer: &dyn Observer,
        interrupt: &Interrupt,
    ) -> Result<Standing> {
        let (claim, mut journal) = self.claim_window()?;
        let history = journal.history().clone();
        if history.way_back.is_none() {
            drop(claim);
            return self.run_steps(options, observer, interrupt).await;
        }
        let is_due = !history.is_closed() && !history.needs_decision();
        let mut back = None;
        if let Some(window) = self.way_back(&history)?.filter(|_| is_due) {
            let is_complete = Journal::read(&window.folder)?.history().is_closed();
            back = if is_complete { None } else { Some(window.run_steps(options, observer, interrupt).await?) };
        }
        if is_due && back.as_ref().is_none_or(|back| back.status == Status::Complete) {
            journal.append(Event::RolledBack)?;
            self.tidy_up();
        }
        self.with_way_back(self.standing(journal.history(), None, false), journal.history(), back)
    }

    async fn run_steps(
        &self,
        options: &RunOptions,
        observer: &dyn Observer,
        interrupt: &Interrupt,
    ) -> Result<Standing> {
        let project = self.project()?;
        let until = options.until.as_deref().map(|typed| self.find_step(typed)).transpose()?;
        let mut bench =
            Workbench::new(&project, Some(&self.runbook.source.name), Some(self.folder.join("work")), observer)?;
        bench.interrupt = interrupt.clone();
        let engines = bench.engines_of(&self.runbook.stacks())?;
        let (_claim, journal) = self.claim(&project)?;
        let before = journal.history().clone();
        if before.way_back.is_some() {
            return Err(Finding::error(Code::WindowBusy, "somebody has just decided to go back")
                .hint("Run the window again.")
                .into());
        }
        if let Some(binding) = before.binding.as_ref().filter(|_| before.is_closed()) {
            self.refuse_reuse(&bench, binding)?;
        }
        if before.is_closed() || before.needs_decision() {
            return Ok(self.standing(&before, Some(&project.estate), false));
        }
        let run = Run {
            window: self,
            runbook: &self.runbook,
            bench: &bench,
            options,
            earlier_states: RefCell::default(),
            journal: RefCell::new(journal),
            current: RefCell::default(),
        };
        let driven = async {
            run.record(Event::RunBegan { by: project.operator() })?;
            observer.notify(Progress::Window {
                name: &self.runbook.name,
                engine: &engines,
                notes: &notes_of(&self.runbook),
            });
            run.drive(&before, until).await
        };
        let history = match driven.await {
            Ok(()) => run.history(),
            Err(failure) => run.stop(failure),
        };
        if history.is_closed() {
            self.tidy_up();
        }
        Ok(self.standing(&history, Some(&project.estate), false))
    }

    /// A step's id, or a tail of it that no other step has.
    fn find_step(&self, typed: &str) -> Result<usize> {
        let ids: Vec<&str> = self.runbook.steps.iter().map(|step| step.id()).collect();
        let typed = typed.trim_end_matches('/');
        let by_tail: Vec<_> = (0..ids.len()).filter(|&at| ids[at].ends_with(&format!("/{typed}"))).collect();
        ids.iter().position(|id| *id == typed).or(by_tail.first().copied().filter(|_| by_tail.len() == 1)).ok_or_else(
            || {
                let hint = nearest(typed, ids.iter().copied())
                    .map_or_else(|| format!("The steps are {}.", join(&ids)), |meant| format!("Did you mean {meant}?"));
                Finding::error(Code::Usage, format!("--until names {typed}, which is not a step of this runbook"))
                    .hint(hint)
                    .into()
            },
        )
    }

    fn refuse_reuse(&self, bench: &Workbench, binding: &Binding) -> Result<()> {
        let departures = [runbook_departures(&self.runbook, binding), code_departures(bench, binding, None)].concat();
        if departures.is_empty() {
            return Ok(());
        }
        Err(Finding::error(
            Code::WindowReused,
            format!("a finished window was named {}, and it had other steps or code", binding.name),
        )
        .at(&Place::new(&self.runbook.source.name, self.runbook.name.line))
        .evidence(departures.into_iter().map(|departure| departure.message))
        .hint("Give this runbook a new `name`, or write a new one with `tforch plan-window`.")
        .into())
    }

    /// Saved plans and data folders hold secrets, and are of no use once the window is closed.
    pub(super) fn tidy_up(&self) {
        for name in ["work", "plans", "seen", "back/work", "back/plans", "back/seen", "back/code"] {
            // Each exists only if it was needed.
            let _ = std::fs::remove_dir_all(self.folder.join(name));
        }
    }
}

impl Run<'_> {
    pub fn history(&self) -> History {
        self.journal.borrow().history().clone()
    }

    pub fn with_history<T>(&self, look: impl FnOnce(&History) -> T) -> T {
        look(self.journal.borrow().history())
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.journal.borrow_mut().append(event)
    }

    pub fn binding(&self) -> Result<Binding> {
        let binding = self.with_history(|history| history.binding.clone());
        binding.ok_or_else(|| {
            Finding::error(Code::InvalidJournal, "the journal has steps, and no record of the window's opening").into()
        })
    }

    async fn drive(&self, before: &History, until: Option<usize>) -> Result<()> {
        self.recall_earlier_states().await;
        self.rejoin().await?;
        if self.with_history(History::has_applied) {
            let binding = self.binding()?;
            let runbook = runbook_departures(self.runbook, &binding).into_iter();
            self.bench.weigh(
                runbook
                    .chain(code_departures(self.bench, &binding, None))
                    .chain(engine_departure(&self.bench.engines_of(&self.runbook.stacks())?, &binding))
                    .collect(),
            )?;
            self.preflight().await?;
        } else {
            self.open(before).await?;
        }
        for (index, step) in self.runbook.steps.iter().enumerate() {
            let was_pending = self.with_history(|history| history.step(step.id()).phase != Phase::Finished);
            self.current.replace(Some(step.id().into()));
            let waits = was_pending && self.take_step(index).await? == Flow::Paused;
            if waits || until == Some(index) {
                return self.record(Event::Paused { step: step.id().into() });
            }
        }
        self.current.take();
        self.check_hours()?;
        let findings = self.window.audit_states(self.bench, &self.history(), Some(self.runbook.lock_timeout())).await;
        self.bench.weigh(findings)?;
        let seen = self.bench.seen.borrow();
        self.record(Event::Closed {
            states: self
                .runbook
                .stacks()
                .into_iter()
                .filter_map(|id| Some((id.to_owned(), seen.get(id)?.clone())))
                .collect(),
        })
    }

    pub async fn preflight(&self) -> Result<()> {
        if !self.runbook.preflight.is_empty() {
            self.bench.observer.notify(Progress::Stage(Stage::Preflight));
        }
        let engine = self.bench.engine(self.step(0).1)?;
        for command in &self.runbook.preflight {
            let prepare = |shell: &mut std::process::Command| {
                shell
                    .current_dir(&self.window.root)
                    .env("TFORCH_WINDOW", &self.runbook.name.value)
                    .env("TFORCH_ENGINE", &engine.program);
                Ok(())
            };
            if let Some(refusal) = self.bench.run_command("preflight", command, prepare).await? {
                self.bench.learn_secrets_of(self.runbook.stacks().into_iter()).await;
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
            self.with_history(History::has_applied),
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
        self.bench.weigh(vec![finding.at(&Place::new(&self.runbook.source.name, hours.line))])
    }

    /// Records a stop. If even that fails, as on a full disk, the stop is still reported.
    fn stop(&self, Failure(mut findings): Failure) -> History {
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
            matches!(
                history.step(id).phase,
                Phase::Ended { outcome: ApplyOutcome::Failed | ApplyOutcome::CutShort, .. }
            )
        };
        let broken_off = steps.map(|step| step.id.clone()).find(|id| is_broken_off(id));
        let lasts = findings.iter().any(|finding| finding.is_error() && !finding.code.clears_on_rerun());
        let needs_decision = history.has_applied() && (broken_off.is_some() || lasts);
        let (step, seen) = (broken_off.or(self.current.take()), self.bench.seen.take());
        let event =
            Event::Stopped { step: step.clone(), findings: findings.clone(), needs_decision, seen: seen.clone() };
        let Err(Failure(unrecorded)) = self.record(event) else { return self.history() };
        if !findings.iter().any(|finding| unrecorded.iter().any(|other| other.code == finding.code)) {
            findings.extend(unrecorded);
        }
        (history.standstill, history.seen) =
            (Standstill::Stopped { step, findings, needs_decision: false, held: false }, seen);
        history
    }
}
