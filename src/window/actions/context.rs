//! What every action is given: the window, its journal, and the executor.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::checks::{StepChecks, Tolerances};
use crate::executor::{Executor, PlanTime, Session};
use crate::finding::{Code, Finding, Result, error, note};
use crate::graph::Stack;
use crate::ids::{StackId, StepId};
use crate::journal::{Event, Journal, KnownWindow, PinnedInputs, StateVersion, WindowState};
use crate::project::Project;
use crate::spec::{ApplyStep, WindowSpec};
use crate::tf::State;
use crate::window::everyday::Survey;
use crate::window::handle::Window;
use crate::window::hints::with_fitting_hint;
use crate::window::notify::Notifier;
use crate::window::records::Records;
use crate::window::schedule::Selection;

pub const QUEUE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct RunOptions<S = Selection> {
    pub selection: S,
    pub auto_approve: bool,
    /// Pause for approval, also if the plan is approved.
    pub plan_only: bool,
    pub rehearses: bool,
    /// Queue behind whoever has the window or one of its states.
    pub waits: bool,
    /// Show the engine's own rendering of each plan too.
    pub full_plan: bool,
    /// Objects that an earlier window left untracked, and that have been deleted by hand.
    pub deleted: Vec<String>,
}

pub struct Context<'a> {
    pub window: &'a Window,
    pub spec: &'a WindowSpec,
    pub project: &'a Project,
    pub executor: &'a dyn Executor,
    pub session: &'a Session<'a>,
    pub options: &'a RunOptions,
    pub journal: &'a Journal,
    /// The windows that may be open, or have left something behind.
    pub others: &'a [KnownWindow],
    pub records: &'a Records,
    /// Present if `apply` or `destroy` has just selected the steps.
    pub survey: Option<&'a Survey<'a>>,
    pub notifier: Option<&'a Notifier>,
    /// The stacks that may be opened, if not all may.
    pub only: Option<&'a [StackId]>,
    /// The state that this run found.
    pub before: Rc<WindowState>,
    /// For each step that has had an apply, the state before its first one.
    pub earlier_states: RefCell<HashMap<StepId, Rc<State>>>,
    /// For each step, when a plan of it was last found empty.
    pub converged: RefCell<HashMap<StepId, PlanTime>>,
    /// An apply has failed, and its engine has saved all that it did.
    pub has_failed_plainly: Cell<bool>,
}

impl<'a> Context<'a> {
    pub fn new(
        window: &'a Window,
        executor: &'a dyn Executor,
        journal: &'a Journal,
        others: &'a [KnownWindow],
        records: &'a Records,
        options: &'a RunOptions,
    ) -> Self {
        let (spec, session, before) = (&window.spec, executor.session(), journal.state());
        session.secrets.replace(session.secrets.take().with_webhooks(&spec.rules.notify, &window.options));
        journal.keeps_values.set(window.location.is_shared() && session.project.config.approvals.share_values);
        Self {
            window,
            spec,
            project: session.project,
            executor,
            session,
            options,
            journal,
            others,
            records,
            survey: None,
            notifier: None,
            only: options.selection.only(spec),
            before,
            earlier_states: RefCell::default(),
            converged: RefCell::default(),
            has_failed_plainly: false.into(),
        }
    }

    pub fn state(&self) -> Rc<WindowState> {
        self.journal.state()
    }

    pub fn stack(&self, step: &ApplyStep) -> &'a Stack {
        self.project.stack(step.stack())
    }

    pub fn opens(&self, stack: &StackId) -> bool {
        self.only.is_none_or(|only| only.contains(stack))
    }

    pub fn opened_stacks(&self) -> Vec<&'a StackId> {
        self.only.map_or_else(|| self.spec.stack_ids(), |only| only.iter().collect())
    }

    /// Whether the person at the terminal is there to approve, and may.
    pub fn may_ask_for_approval(&self) -> bool {
        !self.options.auto_approve && !self.project.config.approvals.separate && self.session.observer.can_ask()
    }

    /// Where the stack's state must be, if only this window has written to it.
    pub fn expected(&self, stack: &StackId) -> Option<StateVersion> {
        self.state().expected.get(stack).cloned()
    }

    pub fn plan_folder(&self, step: &StepId) -> Utf8PathBuf {
        self.window.location.plan_folder(step)
    }

    /// In an outage of the store the record waits in this checkout, so that an apply that has begun is still checked.
    pub async fn record(&self, event: Event) -> Result<()> {
        self.journal.keep(event).await
    }

    /// Fails unless the store has every record by the end of `lock_timeout`.
    pub async fn settle(&self) -> Result<()> {
        let began = std::time::Instant::now();
        loop {
            let sent = self.journal.send().await;
            let may_pass = sent.as_ref().is_err_and(|failure| failure.has(Code::JournalUnreachable));
            if !may_pass || began.elapsed() >= self.spec.rules.lock_timeout {
                return sent;
            }
            self.session.remark(note!(JournalUnreachable, "waiting for the journal's store to answer"));
            if self.session.is_interrupted_within(QUEUE_INTERVAL).await {
                return sent;
            }
        }
    }

    /// A record that ends the run, and that other runners go by.
    pub async fn conclude(&self, event: Event) -> Result<()> {
        self.settle().await?;
        self.journal.append(event).await
    }

    pub fn with_pinned<T>(&self, look: impl FnOnce(&PinnedInputs) -> T) -> Result<T> {
        let missing = || error!(InvalidJournal, "the journal has steps, and no record of the window's opening").into();
        self.state().pinned.as_ref().map(look).ok_or_else(missing)
    }

    /// Fails if the step's checks find an error, and passes their other findings on.
    pub fn check(&self, step: &ApplyStep, check: impl FnOnce(&StepChecks) -> Vec<Finding>) -> Result<()> {
        self.fail_on_errors(self.with_checks(step, check)?)
    }

    pub fn with_checks<T>(&self, step: &ApplyStep, check: impl FnOnce(&StepChecks) -> T) -> Result<T> {
        self.with_pinned(|pinned| {
            check(&StepChecks {
                graph: &self.session.project.graph,
                spec: self.spec,
                step,
                dropped_reads: &pinned.dropped_reads,
                tolerances: &Tolerances::of_step(self.stack(step), Some(step)),
                secrets: &self.session.secrets.borrow(),
                uncertain: &BTreeSet::new(),
                is_retry: self.state().has_begun(step.id()),
            })
        })
    }

    pub fn fail_on_errors(&self, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        self.session.fail_on_errors(findings.into_iter().map(|finding| with_fitting_hint(self.spec, finding)))
    }
}
