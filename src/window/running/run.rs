//! One `run`: open the window or go on with it, take the steps in order, and record how it ended.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::binding::{code_departures, engine_departures, notes_of, runbook_departures};
use super::claim::Claim;
use super::{Standing, Status, Window};
use crate::engine::{Interrupt, State};
use crate::finding::{Code, Failure, Finding, Place, Result, join, nearest};
use crate::journal::{ApplyOutcome, Binding, Event, History, Journal, Phase, Standstill};
use crate::runbook::RunbookFile;
use crate::upkeep::left_by;
use crate::workbench::{Observer, Progress, Stage, Workbench};

const QUEUE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct RunOptions {
    pub errand: Errand,
    pub auto_approve: bool,
    /// Pause at the gate, also if the plan is approved.
    pub plan_only: bool,
    pub rehearses: bool,
    /// Queue behind whoever has the window or one of its states.
    pub waits: bool,
    pub until: Option<String>,
    /// Show the engine's own rendering of each plan too.
    pub full_plan: bool,
    /// Objects that an earlier window left unrecorded, and that have been deleted by hand.
    pub deleted: Vec<String>,
}

/// How much of the window a run is for.
#[derive(Default)]
pub enum Errand {
    #[default]
    Whole,
    /// One step, as it was typed.
    Step(String),
    /// The closing audit of one stack.
    Audit(String),
}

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
    journal: RefCell<Journal>,
    /// The step that a stop would be charged to.
    current: RefCell<Option<String>>,
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Onward,
    Paused,
}

/// Tries again for as long as somebody else has the window or one of its states.
pub(super) async fn queued<T>(
    observer: &dyn Observer,
    interrupt: &Interrupt,
    attempt: impl AsyncFn() -> Result<T>,
) -> Result<T> {
    loop {
        let busy = match attempt().await {
            Err(failure) if failure.has(Code::WindowBusy) => failure,
            result => return result,
        };
        for finding in busy.0 {
            observer.notify(Progress::Remark(&Finding::note(
                Code::WindowBusy,
                format!("waiting, because {}", finding.message),
            )));
        }
        // Two runners that turned each other away must not come back in step.
        let stagger = Duration::from_nanos(jiff::Timestamp::now().subsec_nanosecond().unsigned_abs().into()) / 2;
        if tokio::time::timeout(QUEUE_INTERVAL / 2 + stagger, interrupt.requested()).await.is_ok() {
            return Err(Workbench::interrupted().into());
        }
    }
}

impl Window {
    /// An error means that the run never began. A window that stops gives its standing.
    pub async fn run(&self, options: &RunOptions, observer: &dyn Observer) -> Result<Standing> {
        let interrupt = Interrupt::listen()?;
        let attempt = async || self.run_either_way(options, observer, &interrupt).await;
        if options.waits { queued(observer, &interrupt, attempt).await } else { attempt().await }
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
            return self.run_steps((claim, journal), options, observer, interrupt).await;
        }
        let is_due = !history.is_closed() && !history.needs_decision();
        let mut back = None;
        if let Some(window) = self.way_back(&history)?.filter(|_| is_due) {
            let claimed = window.claim_window()?;
            let is_complete = claimed.1.history().is_closed();
            back =
                if is_complete { None } else { Some(window.run_steps(claimed, options, observer, interrupt).await?) };
        }
        if is_due && back.as_ref().is_none_or(|back| back.status == Status::Complete) {
            journal.append(Event::RolledBack)?;
        }
        self.let_go(claim, journal.history());
        self.with_way_back(self.standing(journal.history(), None, false), journal.history(), back)
    }

    async fn run_steps(
        &self,
        (mut claim, journal): (Claim, Journal),
        options: &RunOptions,
        observer: &dyn Observer,
        interrupt: &Interrupt,
    ) -> Result<Standing> {
        let project = self.project()?;
        let until = options.until.as_deref().map(|typed| self.find_step("--until", typed)).transpose()?;
        let (turn, only) = match &options.errand {
            Errand::Whole => (None, None),
            Errand::Step(typed) => {
                self.find_step("--step", typed).map(|at| (Some(at), Some(self.runbook.steps[at].stack())))?
            }
            Errand::Audit(typed) => (None, Some(self.find_stack(typed)?)),
        };
        let mut bench =
            Workbench::new(&project, Some(&self.runbook.source.name), Some(self.shelf.folder.join("work")), observer)?;
        bench.interrupt = interrupt.clone();
        let engines = bench.engines_of(&only.map_or_else(|| self.runbook.stacks(), |only| vec![only]))?;
        let others = self.claim_states(&mut claim)?;
        let before = journal.history().clone();
        if let Some(binding) = before.binding.as_ref().filter(|_| before.is_closed()) {
            self.refuse_reuse(&bench, binding, only)?;
        }
        let is_done =
            |history: &History| turn.is_some_and(|at| history.phase(self.runbook.steps[at].id()) == Phase::Finished);
        let mut history = before.clone();
        if !(before.is_closed() || before.needs_decision() || (is_done(&before) && before.has_applied())) {
            turn.map_or(Ok(()), |turn| self.refuse_out_of_turn(&before, turn))?;
            let run = Run {
                window: self,
                runbook: &self.runbook,
                bench: &bench,
                options,
                only,
                earlier_states: RefCell::default(),
                inherited_orphans: left_by(&others),
                journal: RefCell::new(journal),
                current: RefCell::default(),
            };
            let began = Event::RunBegan {
                by: project.operator(),
                only: only.map(String::from),
                deleted: options.deleted.clone(),
            };
            run.journal.borrow_mut().append(began)?;
            observer.notify(Progress::Window {
                name: &self.runbook.name,
                engine: &engines,
                notes: &notes_of(&self.runbook),
            });
            project.warning_of_local_journal().into_iter().for_each(|warning| bench.remark(warning));
            history = match run.drive(&before, turn, until).await {
                Ok(()) => run.history(),
                Err(failure) => run.stop(failure).await,
            };
        }
        self.let_go(claim, &history);
        let standing = self.standing(&history, Some(&project.estate), false);
        let is_paused = standing.status == Status::Waiting;
        let is_errand_done = (options.plan_only && is_paused)
            || (is_done(&history)
                && (is_paused
                    || (is_done(&before) && before.has_applied() && !before.needs_decision() && !before.is_closed())));
        Ok(Standing { is_errand_done, ..standing })
    }

    /// A step's id, or a tail of it that no other step has.
    pub(super) fn find_step(&self, flag: &str, typed: &str) -> Result<usize> {
        let ids: Vec<&str> = self.runbook.steps.iter().map(|step| step.id()).collect();
        by_tail(&ids, typed).ok_or_else(|| unknown(flag, typed, "step", &ids))
    }

    /// One of the window's stacks, by its id, a tail of that, or one of its steps.
    pub(super) fn find_stack(&self, typed: &str) -> Result<&str> {
        let ids = self.runbook.stacks();
        let of_step = || self.find_step("", typed).ok().map(|at| self.runbook.steps[at].stack());
        by_tail(&ids, typed).map(|at| ids[at]).or_else(of_step).ok_or_else(|| unknown("--stack", typed, "stack", &ids))
    }

    fn refuse_reuse(&self, bench: &Workbench, binding: &Binding, only: Option<&str>) -> Result<()> {
        let departures = [
            runbook_departures(&self.runbook, binding),
            code_departures(bench, binding, |id| only.is_none_or(|only| only == id)),
        ]
        .concat();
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
}

fn by_tail(ids: &[&str], typed: &str) -> Option<usize> {
    let typed = typed.trim_end_matches('/').trim_start_matches("./");
    let fits = |at: &usize| ids[*at].strip_suffix(typed).is_some_and(|start| start.ends_with('/') || start == "back:");
    let fitting: Vec<_> = (0..ids.len()).filter(fits).collect();
    ids.iter().position(|id| *id == typed).or(fitting.first().copied().filter(|_| fitting.len() == 1))
}

fn unknown(flag: &str, typed: &str, noun: &str, ids: &[&str]) -> Failure {
    let hint = nearest(typed, ids.iter().copied())
        .map_or_else(|| format!("The {noun}s are {}.", join(ids)), |meant| format!("Did you mean {meant}?"));
    Finding::error(Code::Usage, format!("{flag} names {typed}, which is not a {noun} of this window")).hint(hint).into()
}

impl Run<'_> {
    pub fn history(&self) -> History {
        self.journal.borrow().history().clone()
    }

    pub fn with_history<T>(&self, look: impl FnOnce(&History) -> T) -> T {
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

    pub fn with_binding<T>(&self, look: impl FnOnce(&Binding) -> T) -> Result<T> {
        self.with_history(|history| history.binding.as_ref().map(look)).ok_or_else(|| {
            Finding::error(Code::InvalidJournal, "the journal has steps, and no record of the window's opening").into()
        })
    }

    pub fn opens(&self, stack: &str) -> bool {
        self.only.is_none_or(|only| only == stack)
    }

    async fn drive(&self, before: &History, turn: Option<usize>, until: Option<usize>) -> Result<()> {
        self.recall_earlier_states().await;
        self.rejoin().await?;
        let is_audit = matches!(self.options.errand, Errand::Audit(_));
        if self.with_history(History::has_applied) || is_audit || turn > Some(0) {
            turn.map_or(Ok(()), |turn| self.with_history(|history| self.window.refuse_out_of_turn(history, turn)))?;
            self.check_binding()?;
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
        for departure in departures.iter_mut().filter(|_| !self.with_history(History::has_applied)) {
            departure.hint = Some("Nothing has been applied, so begin again at the first step.".into());
        }
        self.bench.weigh(departures)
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
    async fn stop(&self, Failure(mut findings): Failure) -> History {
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
        let needs_decision = self.with_history(History::needs_decision);
        if !findings.iter().any(|finding| unrecorded.iter().any(|other| other.code == finding.code)) {
            findings.extend(unrecorded);
        }
        (history.standstill, history.seen) =
            (Standstill::Stopped { step, findings, needs_decision, held: false }, seen);
        history
    }
}
