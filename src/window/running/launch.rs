//! Starting a run: taking the window, choosing between its own steps and its way back, and letting go again.

use std::cell::RefCell;
use std::time::Duration;

use super::Window;
use super::binding::notes_of;
use super::claim::WindowLock;
use super::run::{QUEUE_INTERVAL, Run};
use super::standing::{Status, WindowStatus};
use crate::checks::left_by;
use crate::executor::{Observer, Progress, Workbench};
use crate::finding::{Code, Finding, Result};
use crate::journal::{Event, Journal, Phase, WindowState};
use crate::tf::Interrupt;

#[derive(Default)]
pub struct RunOptions {
    pub errand: Selection,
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
pub enum Selection {
    #[default]
    Whole,
    /// One step, as it was typed.
    Step(String),
    /// The closing audit of one stack.
    Audit(String),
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
    pub async fn run(&self, options: &RunOptions, observer: &dyn Observer) -> Result<WindowStatus> {
        let interrupt = Interrupt::listen()?;
        let attempt = async || self.run_either_way(options, observer, &interrupt).await;
        if options.waits { queued(observer, &interrupt, attempt).await } else { attempt().await }
    }

    async fn run_either_way(
        &self,
        options: &RunOptions,
        observer: &dyn Observer,
        interrupt: &Interrupt,
    ) -> Result<WindowStatus> {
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
        (mut claim, journal): (WindowLock, Journal),
        options: &RunOptions,
        observer: &dyn Observer,
        interrupt: &Interrupt,
    ) -> Result<WindowStatus> {
        let project = self.project()?;
        let until = options.until.as_deref().map(|typed| self.find_step("--until", typed)).transpose()?;
        let (turn, only) = match &options.errand {
            Selection::Whole => (None, None),
            Selection::Step(typed) => {
                self.find_step("--step", typed).map(|at| (Some(at), Some(self.runbook.steps[at].stack())))?
            }
            Selection::Audit(typed) => (None, Some(self.find_stack(typed)?)),
        };
        let mut bench =
            Workbench::new(&project, Some(&self.runbook.source.name), Some(self.shelf.folder.join("work")), observer)?;
        bench.interrupt = interrupt.clone();
        let engines = bench.engines_of(&only.map_or_else(|| self.runbook.stacks(), |only| vec![only]))?;
        let others = self.claim_states(&mut claim)?;
        let before = journal.history().clone();
        if before.is_closed() {
            self.refuse_reuse(&bench, &before, only).await?;
        }
        let is_done = |history: &WindowState| {
            turn.is_some_and(|at| history.phase(self.runbook.steps[at].id()) == Phase::Finished)
        };
        let mut history = before.clone();
        if !(before.is_closed() || before.needs_decision() || (is_done(&before) && before.has_applied())) {
            turn.map_or(Ok(()), |turn| self.refuse_out_of_turn(&before, turn))?;
            bench.fail_on_errors(self.trespasses(&others))?;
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
                deleted: self.deleted_by_run(&options.deleted, &before, &others, only)?,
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
        let standing = self.standing(&history, Some(&project.graph), false);
        let is_paused = standing.status == Status::Waiting;
        let is_errand_done = (options.plan_only && is_paused)
            || (is_done(&history)
                && (is_paused
                    || (is_done(&before) && before.has_applied() && !before.needs_decision() && !before.is_closed())));
        Ok(WindowStatus { is_errand_done, ..standing })
    }
}
