//! Engines at work on the project's stacks: progress reported, secrets learnt, and failures turned into findings.

mod backups;
mod base_plan;
mod commands;
mod encryption;
mod engine_pins;
mod failures;
mod guards;
mod policies;
mod private_copy;
mod progress;
mod redirection;
mod rego;
mod setup;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

pub use backups::{Backup, BackupReason, Backups, Repair};
use failures::refuse_stray_state;
use futures_util::{StreamExt, stream};
pub use private_copy::PrivateCopy;
pub use progress::{Answer, Observer, Progress, Stage, Work};
use tempfile::TempDir;

use crate::files::{self, TforchDir};
use crate::finding::{Code, Failure, Finding, Result, Severity, join};
use crate::graph::Stack;
use crate::journal::{StateVersions, version_of};
use crate::project::{Project, Secrets, Sources, secret_sources};
use crate::tf::{
    Activity, Engine, EngineError, Interrupt, Plan, PlanRequest, Reservation, State, Workdir, ignored_variables,
    restore_folders,
};

/// The engine that is asked for, and the folder that settles its version.
type EngineKey = (Option<String>, PathBuf);

pub struct Workbench<'a> {
    pub project: &'a Project,
    pub sources: Sources<'a>,
    pub own: TforchDir,
    pub observer: &'a dyn Observer,
    pub interrupt: Interrupt,
    pub secrets: RefCell<Secrets>,
    /// Where each state was at its latest pull.
    pub seen: RefCell<StateVersions>,
    /// The stacks whose states were opened, or tried, only for their secrets.
    consulted: RefCell<HashSet<String>>,
    engines: RefCell<HashMap<EngineKey, Rc<Engine>>>,
    workdirs: RefCell<HashMap<String, Rc<Workdir>>>,
    /// Holds the data folders. A window's own outlasts the run, so that a saved plan finds its modules again.
    home: PathBuf,
    _scratch: Option<TempDir>,
    _sharing: std::fs::File,
}

impl<'a> Workbench<'a> {
    pub fn new(
        project: &'a Project,
        runbook: Option<&'a str>,
        home: Option<PathBuf>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let own = TforchDir::create(&project.home)?;
        restore_folders(&own);
        let _sharing = own.share_scratch()?;
        own.ensure_room(0)?;
        let scratch = home.is_none().then(|| own.scratch()).transpose()?;
        let bench = Self {
            project,
            sources: Sources::new(project, runbook)?,
            engines: RefCell::default(),
            consulted: RefCell::default(),
            own,
            observer,
            interrupt: Interrupt::listen()?,
            secrets: RefCell::new(Secrets::known_to(project)),
            seen: RefCell::default(),
            workdirs: RefCell::default(),
            home: home.or_else(|| Some(scratch.as_ref()?.path().into())).unwrap_or_default(),
            _scratch: scratch,
            _sharing,
        };
        let ignored: Vec<_> = ignored_variables(&project.options.environment).collect();
        if !ignored.is_empty() {
            let message = format!(
                "{} is not passed on to the engine, so that each plan is the one that the code describes",
                join(ignored)
            );
            bench.remark(Finding::note(Code::IgnoredSetting, message));
        }
        Ok(bench)
    }

    pub fn remark(&self, finding: Finding) {
        self.observer.notify(Progress::Remark(&finding));
    }

    /// Passes warnings and notes on, and fails if there are errors.
    pub fn fail_on_errors(&self, findings: Vec<Finding>) -> Result<()> {
        let (errors, remarks): (Vec<_>, Vec<_>) = findings.into_iter().partition(Finding::is_error);
        remarks.into_iter().for_each(|remark| self.remark(remark));
        Failure::if_errors(errors).map(drop)
    }

    /// Does read-only work for several items at once. Every piece runs to its end, so that no lock is left behind.
    pub async fn each<I, T>(&self, items: impl IntoIterator<Item = I>, work: impl AsyncFn(I) -> T) -> Vec<T> {
        let work = &work;
        let numbered =
            stream::iter(items.into_iter().enumerate()).map(|(index, item)| async move { (index, work(item).await) });
        let mut results: Vec<_> = numbered.buffer_unordered(self.project.options.jobs).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Does one piece of work in view of the observer.
    pub async fn watched<T>(
        &self,
        subject: &str,
        work: Work,
        task: impl AsyncFnOnce(&mut dyn FnMut(Activity)) -> T,
    ) -> T {
        self.observer.notify(Progress::WorkBegan { subject, work: &work });
        let result = task(&mut |mut activity| {
            if let Activity::Refreshing { address }
            | Activity::Began { address, .. }
            | Activity::Ended { address, .. } = &mut activity
            {
                *address = self.secrets.borrow().mask_address(address);
            }
            self.observer.notify(Progress::Activity { subject, work: &work, activity });
        })
        .await;
        self.observer.notify(Progress::WorkEnded { subject, work: &work });
        result
    }

    /// The stack's folder in the working tree, initialised.
    pub async fn workdir(&self, stack: &Stack) -> Result<Rc<Workdir>> {
        let known = self.workdirs.borrow().get(&stack.id).cloned();
        let is_new = known.is_none();
        let workdir = match known {
            Some(workdir) => workdir,
            None => {
                refuse_stray_state(self.project, stack)?;
                let private = self.home.join(files::safe_name(&stack.id));
                let workdir = Rc::new(Workdir::new(self.project.root.join(&stack.dir), private, self.setup(stack)?)?);
                self.workdirs.borrow_mut().insert(stack.id.clone(), workdir.clone());
                workdir
            }
        };
        if !workdir.is_initialised() {
            self.init(&workdir, stack).await.inspect_err(|_| workdir.distrust())?;
        }
        if is_new {
            self.remark_on_setup(&workdir, stack);
        }
        Ok(workdir)
    }

    /// Keeps other plans and applies out of the stack's folder, and its downloaded modules in `.terraform`.
    pub async fn reserve(&self, stack: &Stack) -> Result<Rc<Reservation>> {
        let workdir = self.workdir(stack).await?;
        workdir.reserve(&mut self.waiting(stack)).await.map_err(|error| self.explain(stack, &Work::Plan, error))
    }

    /// Tells of a wait for the stack's folder that is no part of any watched work.
    pub fn waiting(&self, stack: &Stack) -> impl FnMut(Activity) {
        let message = format!("waiting for another tforch command's engine in {}", stack.dir);
        move |activity| {
            if matches!(activity, Activity::WaitingForFolder) {
                self.remark(Finding::note(Code::WindowBusy, message.clone()));
            }
        }
    }

    /// As `workdir`, but also if `init` fails now: a kept plan can be read while its backend is out of reach.
    pub async fn workdir_for_plans(&self, stack: &Stack) -> Option<Rc<Workdir>> {
        self.workdir(stack).await.ok().or_else(|| self.workdirs.borrow().get(&stack.id).cloned())
    }

    async fn init(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        self.init_unchecked(workdir, stack).await?;
        self.check_backend(workdir, stack)
    }

    /// Whether a private tree could take over the `init` of the stack's folder in the working tree.
    fn inherits_init(&self, workdir: &Workdir, stack: &Stack) -> Result<bool> {
        Ok(self.workdirs.borrow().get(&stack.id).map_or(Ok(false), |original| workdir.inherit_init(original))?)
    }

    async fn init_unchecked(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        let is_way_back = self.project.path_prefix().is_some();
        if is_way_back { self.init_earlier_code(workdir, stack).await } else { self.init_once(workdir, stack).await }
    }

    async fn init_once(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        let done = self.watched(&stack.id, Work::Init, async |report| workdir.init(report).await).await;
        done.map_err(|error| self.explain(stack, &Work::Init, error))
    }

    pub async fn pull(&self, stack: &Stack) -> Result<State> {
        let state = self.pull_in(&*self.workdir(stack).await?, stack).await?;
        self.seen.borrow_mut().insert(stack.id.clone(), version_of(&state));
        Ok(state)
    }

    pub async fn pull_in(&self, workdir: &Workdir, stack: &Stack) -> Result<State> {
        let pulled = self.watched(&stack.id, Work::Pull, async |report| workdir.pull(report).await).await;
        let state = pulled.map_err(|error| self.explain(stack, &Work::Pull, error))?;
        if state.lineage.is_none() {
            // On a full disk the engine's answer is lost, which looks just like having no state.
            self.own.ensure_room(0)?;
        }
        self.secrets.borrow_mut().learn_state(&self.project.graph, stack, &state);
        Ok(state)
    }

    pub async fn plan(&self, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        self.plan_in(&*self.workdir(stack).await?, stack, request).await
    }

    /// A plan after work that is already done, so that its failure is only a warning.
    pub async fn plan_for_information(
        &self,
        stack: &Stack,
        request: &PlanRequest<'_>,
        findings: &mut Vec<Finding>,
    ) -> Option<Plan> {
        let soften = |finding| Finding { severity: Severity::Warning, ..finding };
        self.plan(stack, request).await.map_err(|failure| findings.extend(failure.0.into_iter().map(soften))).ok()
    }

    /// Fails if the lock is held for longer than `timeout`, or may not be taken.
    pub async fn try_lock(&self, stack: &Stack, timeout: Duration) -> Result<()> {
        let workdir = self.workdir(stack).await?;
        let tried = self.watched(&stack.id, Work::Lock, async |report| workdir.try_lock(timeout, report).await).await;
        tried.map_err(|error| self.explain(stack, &Work::Lock, error))
    }

    pub async fn plan_in(&self, workdir: &Workdir, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        self.secrets.borrow_mut().learn_variables(stack, &request.variables);
        let planned = self.watched(&stack.id, Work::Plan, async |report| workdir.plan(request, report).await).await;
        if let Ok(plan) = &planned {
            self.secrets.borrow_mut().learn_plan(&self.project.graph, stack, plan);
        }
        // A plan holds its direct producers' outputs. An error does not, and neither says what those were made from.
        let shows_values = planned.as_ref().is_ok_and(|plan| {
            request.keep_in.is_some()
                || !plan.changes.is_empty()
                || !plan.drift.is_empty()
                || plan.rewritten_outputs().next().is_some()
        });
        if shows_values || matches!(planned, Err(EngineError::Failed(_))) {
            self.learn_secrets_of(secret_sources(&self.project.graph, &stack.id, planned.is_ok()).into_iter()).await;
        }
        planned.map_err(|error| self.explain(stack, &Work::Plan, error))
    }

    pub async fn validate(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        let verdict = self.watched(&stack.id, Work::Validate, async |report| workdir.validate(report).await).await;
        verdict.map_err(|error| self.explain(stack, &Work::Validate, error))
    }

    /// Learns the secret outputs of states that no plan has shown. One that cannot be opened is passed over.
    pub async fn learn_secrets_of(&self, stacks: impl Iterator<Item = &str>) {
        let with_secrets =
            stacks.map(|id| self.project.stack(id)).filter(|stack| stack.outputs.values().any(|output| output.secret));
        for stack in with_secrets {
            // Another task may be reading the stack at this moment, so this one takes a data folder of its own.
            let pulled = async {
                refuse_stray_state(self.project, stack).ok()?;
                let private = self.own.scratch().ok()?;
                let dir = self.project.root.join(&stack.dir);
                let workdir = Workdir::new(dir, private.path().into(), self.setup(stack).ok()?).ok()?;
                workdir.init(&mut |_| {}).await.ok()?;
                workdir.pull(&mut |_| {}).await.ok()
            };
            if !self.seen.borrow().contains_key(&stack.id) && !self.consulted.borrow().contains(&stack.id) {
                let state = pulled.await.unwrap_or_default();
                self.secrets.borrow_mut().learn_state(&self.project.graph, stack, &state);
                self.consulted.borrow_mut().insert(stack.id.clone());
            }
        }
    }
}
