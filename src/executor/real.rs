//! The executor that runs real engines.

use std::ffi::OsStr;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use camino::{Utf8Path, Utf8PathBuf};
use futures_util::future::LocalBoxFuture;
use serde_json::Value as Json;

use super::backend::lock_setting_to_add;
use super::base_plan::plan_base;
use super::calls::{call, plan_in, pull_in};
use super::commands::{CommandFailure, poll_command, run_command};
use super::copying::lay_out_copy;
use super::engines::Engines;
use super::failures::{explain, refuse_stray_state};
use super::interface::{ApplyRequest, CommandRequest, CopyBackend, Executor, Initialised};
use super::policies::judge_by_policy;
use super::private_copy::PrivateCopy;
use super::programs::identity;
use super::progress::Work;
use super::session::Session;
use crate::finding::{Code, Failure, Finding, Result};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::version_of;
use crate::sandbox::BaseCheckout;
use crate::spec::{Command, Poll};
use crate::tf::{
    Activity, Apply, Detached, Engine, EngineError, EngineLog, Plan, PlanRequest, Reservation, State, StateRead,
    Workdir,
};

#[async_trait(?Send)]
impl Executor for Engines<'_> {
    fn session(&self) -> &Session<'_> {
        &self.session
    }

    fn engine(&self, stack: &Stack) -> Result<Rc<Engine>> {
        self.program(stack)
    }

    fn engine_dir(&self, stack: &Stack) -> Utf8PathBuf {
        let prepared = self.workdirs.borrow().get(&stack.id).map(|workdir| workdir.dir().into());
        prepared.unwrap_or_else(|| self.session.project.root.join(&stack.dir))
    }

    async fn init(&self, stack: &Stack) -> Result<Initialised> {
        let workdir = self.workdir(stack).await?;
        let missing_lock_setting = lock_setting_to_add(&self.session, &workdir, stack);
        Ok(Initialised { lacks_workspace: workdir.lacks_workspace(), missing_lock_setting })
    }

    async fn pull(&self, stack: &Stack) -> Result<State> {
        let state = pull_in(&self.session, &*self.workdir(stack).await?, stack).await?;
        self.session.seen.borrow_mut().insert(stack.id.clone(), version_of(&state));
        let outputs: Json = state.outputs.iter().map(|(name, output)| (name, output.value.clone())).collect();
        self.session.outputs_seen.borrow_mut().insert(stack.id.clone(), crate::files::digest_of(&outputs));
        Ok(state)
    }

    async fn try_lock(&self, stack: &Stack, timeout: Duration) -> Result<()> {
        let workdir = self.workdir(stack).await?;
        call(&self.session, &workdir, stack, Work::Lock, async |report| workdir.try_lock(timeout, report).await).await
    }

    async fn plan(&self, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        plan_in(self, &*self.workdir(stack).await?, stack, request).await
    }

    async fn plan_base(&self, base: &BaseCheckout<'_>, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        plan_base(self, base, stack, request).await
    }

    async fn read_plan(&self, stack: &Stack, folder: &Utf8Path) -> Option<Plan> {
        let workdir = self.workdir(stack).await.ok().or_else(|| self.workdirs.borrow().get(&stack.id).cloned())?;
        let plan = workdir.kept_plan(folder).await?;
        self.session.secrets.borrow_mut().learn_plan(&self.session.project.graph, stack, &plan);
        Some(plan)
    }

    async fn plan_text(&self, stack: &Stack, folder: &Utf8Path) -> Result<String> {
        let (session, workdir) = (&self.session, self.workdir(stack).await?);
        let text = workdir.plan_text(folder).await;
        Ok(session.mask(&text.map_err(|error| explain(session, stack, &workdir, &Work::Plan, error))?))
    }

    async fn read_producers(&self, stack: &Stack, reads: &[&StateRead]) -> Result<Vec<Json>> {
        if reads.is_empty() {
            return Ok(Vec::new());
        }
        let (session, workdir) = (&self.session, self.workdir(stack).await?);
        let live =
            session.watched("producers", Work::ReadProducers, async |_| workdir.read_producers(reads).await).await;
        let live = live.map_err(|error| explain(session, stack, &workdir, &Work::ReadProducers, error))?;
        for (read, outputs) in reads.iter().zip(&live) {
            session.secrets.borrow_mut().learn_copied(&session.project.graph, stack, &read.name, outputs);
        }
        Ok(live)
    }

    async fn reserve(&self, stack: &Stack) -> Result<Option<Rc<Reservation>>> {
        let (session, workdir) = (&self.session, self.workdir(stack).await?);
        let reserved = workdir.reserve(&mut waiting(session, stack)).await;
        reserved.map(Some).map_err(|error| explain(session, stack, &workdir, &Work::Plan, error))
    }

    async fn start_apply(&self, request: &ApplyRequest<'_>, intent: LocalBoxFuture<'_, Result<()>>) -> Result<Apply> {
        let (session, stack, workdir) = (&self.session, request.stack, self.workdir(request.stack).await?);
        let hold = workdir.reserved_session(&mut waiting(session, stack)).await;
        let hold = hold.map_err(|error| explain(session, stack, &workdir, &Work::Apply, error))?;
        intent.await?;
        // A unit whose backend or generated code comes from outputs may have been prepared with others.
        let rests_on_outputs =
            |id: &StackId| self.stack(id).unit.as_ref().is_some_and(|unit| !unit.other_origins.is_empty());
        let workdirs = self.workdirs.borrow();
        workdirs.iter().filter(|(id, _)| **id != stack.id && rests_on_outputs(id)).for_each(|(_, it)| it.distrust());
        Ok(workdir.start_apply(hold, request.plan_folder, &request.variables, request.lock_timeout, request.log)?)
    }

    async fn lock_failure(&self, stack: &Stack, log: &EngineLog) -> Option<Failure> {
        let workdir = self.workdir(stack).await.ok()?;
        let (work, error) = match workdir.error_in(log) {
            locked @ EngineError::Locked(_) => (Work::Apply, locked),
            _ if log.failed_to_lock() => (Work::Pull, log.error()),
            _ => return None,
        };
        Some(explain(&self.session, stack, &workdir, &work, error))
    }

    async fn shell(
        &self,
        command: &Command,
        stack: Option<&Stack>,
        variables: &[(&str, &OsStr)],
    ) -> Result<Option<CommandFailure>> {
        let (place, subject) = (self.command_place(stack, variables).await?, stack.map_or("preflight", |it| &it.id));
        run_command(&self.session, subject, command, |shell| place.prepare(shell)).await
    }

    async fn poll(
        &self,
        poll: &Poll,
        stack: Option<&Stack>,
        variables: &[(&str, &OsStr)],
    ) -> Result<Option<CommandFailure>> {
        let place = self.command_place(stack, variables).await?;
        poll_command(&self.session, poll, |shell| place.prepare(shell)).await
    }

    async fn start_command(
        &self,
        request: &CommandRequest<'_>,
        intent: LocalBoxFuture<'_, Result<()>>,
    ) -> Result<Detached> {
        let mut place = self.command_place(request.stack, request.variables).await?;
        let mut shell = Detached::shell(request.script, request.folder);
        place.prepare(&mut shell)?;
        intent.await?;
        Ok(Detached::start(shell, request.folder, place.hold.take())?)
    }

    async fn identity(&self, stack: &Stack) -> Result<Option<String>> {
        let Some(script) = &stack.guards.identity else { return Ok(None) };
        identity(&self.session, stack, &self.engine_setup(stack)?.command_prefix, script).await.map(Some)
    }

    async fn check_policies(&self, stack: &Stack, plan: &Plan) -> Result<Vec<Finding>> {
        judge_by_policy(&self.session, stack, plan).await
    }

    async fn private_copy(&self, stack: &Stack, backend: CopyBackend) -> Result<PrivateCopy> {
        let (project, own) = (self.session.project, &self.session.own);
        if let CopyBackend::Real { spent } = backend {
            refuse_stray_state(project, stack)?;
            // A plan may have left something behind that cannot be cleared away.
            let reused = match spent.filter(|_| stack.unit.is_none()) {
                Some(spent) => lay_out_copy(self, stack, spent.into_home(), false).await.ok(),
                None => None,
            };
            let copy = match reused {
                Some(copy) => copy,
                None => lay_out_copy(self, stack, own.scratch()?, false).await?,
            };
            if !self.inherits_init(&copy.workdir, stack)? {
                self.init_checked(&copy.workdir, stack).await?;
            }
            // A plan would create the missing workspace. With no state there, any empty backend does as well.
            if !copy.workdir.lacks_workspace() {
                return Ok(copy);
            }
        }
        let copy = lay_out_copy(self, stack, own.scratch()?, true).await?;
        self.init_unchecked(&copy.workdir, stack).await.map(|()| copy)
    }

    async fn learn_secrets_of(&self, stacks: &[&StackId]) {
        let stacks = stacks.iter().map(|id| self.stack(id));
        for stack in stacks.filter(|stack| stack.outputs.values().any(|output| output.secret)) {
            // Another task may be reading the stack at this moment, so this one takes a data folder of its own.
            let pulled = async {
                refuse_stray_state(self.session.project, stack).ok()?;
                let private = self.session.own.scratch().ok()?;
                let dir = self.session.project.root.join(&stack.dir);
                let workdir = self.open(stack, dir, private.path().into(), self.setup(stack).ok()?).await.ok()?;
                workdir.init(&mut |_| {}).await.ok()?;
                workdir.pull(&mut |_| {}).await.ok()
            };
            if !self.session.seen.borrow().contains_key(&stack.id) && !self.consulted.borrow().contains(&stack.id) {
                let state = pulled.await.unwrap_or_default();
                self.session.secrets.borrow_mut().learn_state(&self.session.project.graph, stack, &state);
                self.consulted.borrow_mut().insert(stack.id.clone());
            }
        }
    }
}

/// Where one of the user's commands runs: in a stack's folder, which is then held, or at the root.
struct CommandPlace<'a> {
    root: &'a Utf8Path,
    workdir: Option<Rc<Workdir>>,
    hold: Option<crate::tf::Session>,
    variables: &'a [(&'a str, &'a OsStr)],
}

impl Engines<'_> {
    async fn command_place<'a>(
        &'a self,
        stack: Option<&Stack>,
        variables: &'a [(&'a str, &'a OsStr)],
    ) -> Result<CommandPlace<'a>> {
        let session = &self.session;
        let mut place = CommandPlace { root: &session.project.home, workdir: None, hold: None, variables };
        if let Some(stack) = stack {
            let workdir = self.workdir(stack).await?;
            let hold = workdir.users_session(&mut waiting(session, stack)).await;
            place.hold = Some(hold.map_err(|error| explain(session, stack, &workdir, &Work::Plan, error))?);
            place.workdir = Some(workdir);
        }
        Ok(place)
    }
}

impl CommandPlace<'_> {
    fn prepare(&self, shell: &mut std::process::Command) -> std::io::Result<()> {
        shell.current_dir(self.root).envs(self.variables.iter().copied());
        self.workdir.iter().zip(&self.hold).try_for_each(|(workdir, hold)| workdir.prepare(hold, shell))
    }
}

/// The command may have run the engine in that folder.
impl Drop for CommandPlace<'_> {
    fn drop(&mut self) {
        self.workdir.iter().for_each(|workdir| workdir.distrust());
    }
}

/// Tells of a wait for the stack's folder that is no part of any watched work.
fn waiting(session: &Session<'_>, stack: &Stack) -> impl FnMut(Activity) {
    let message = format!("waiting for another tforch command's engine in {}", stack.dir);
    move |activity| {
        if matches!(activity, Activity::WaitingForFolder) {
            session.remark(Finding::note(Code::WindowBusy, message.clone()));
        }
    }
}
