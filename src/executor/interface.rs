//! Everything that a window asks of engines and other programs. Tests of its decisions put a fake here.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use camino::Utf8Path;
use futures_util::future::LocalBoxFuture;
use serde_json::Value as Json;

use super::commands::CommandFailure;
use super::private_copy::PrivateCopy;
use super::session::Session;
use crate::finding::{Failure, Finding, Result, join};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::project::Project;
use crate::sandbox::BaseCheckout;
use crate::spec::{Command, Poll};
use crate::tf::{Apply, Detached, Engine, EngineLog, Plan, PlanRequest, Reservation, State, StateRead};

/// All text comes back masked, and every failure as findings.
#[async_trait(?Send)]
pub trait Executor {
    fn session(&self) -> &Session<'_>;

    fn project(&self) -> &Project {
        self.session().project
    }

    fn stack(&self, id: &StackId) -> &Stack {
        self.project().stack(id)
    }

    fn engine(&self, stack: &Stack) -> Result<Rc<Engine>>;

    /// The folder in which the engine has planned the stack.
    fn engine_dir(&self, stack: &Stack) -> camino::Utf8PathBuf {
        self.project().root.join(&stack.dir)
    }

    /// Runs `init`, unless that has been done.
    async fn init(&self, stack: &Stack) -> Result<Initialised>;

    /// Notes the state's version in the session's `seen`.
    async fn pull(&self, stack: &Stack) -> Result<State>;

    /// Fails if the lock is held for longer than `timeout`, or may not be taken.
    async fn try_lock(&self, stack: &Stack, timeout: Duration) -> Result<()>;

    async fn plan(&self, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan>;

    /// Plans the code that the stack had at the base against the state that it has now.
    async fn plan_base(&self, base: &BaseCheckout<'_>, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan>;

    /// The plan that was kept in a folder. It can be read while the backend is out of reach.
    async fn read_plan(&self, stack: &Stack, folder: &Utf8Path) -> Option<Plan>;

    /// The engine's own rendering of that plan.
    async fn plan_text(&self, stack: &Stack, folder: &Utf8Path) -> Result<String>;

    /// The outputs that these reads of the stack would get now.
    async fn read_producers(&self, stack: &Stack, reads: &[&StateRead]) -> Result<Vec<Json>>;

    /// Keeps other plans and applies out of the stack's folder, for as long as the result is held.
    async fn reserve(&self, stack: &Stack) -> Result<Option<Rc<Reservation>>>;

    /// `intent` is awaited when nothing else is left to wait for, and the engine starts only if it succeeds.
    async fn start_apply(&self, request: &ApplyRequest<'_>, intent: LocalBoxFuture<'_, Result<()>>) -> Result<Apply>;

    /// Why an apply did nothing, if the state's lock is the reason.
    async fn lock_failure(&self, stack: &Stack, log: &EngineLog) -> Option<Failure>;

    /// Runs one of the user's commands until it passes or its retries are spent: in a stack's folder, or at the root.
    async fn shell(
        &self,
        command: &Command,
        stack: Option<&Stack>,
        variables: &[(&str, &OsStr)],
    ) -> Result<Option<CommandFailure>>;

    /// As `shell`, until it passes or its time is up.
    async fn poll(
        &self,
        poll: &Poll,
        stack: Option<&Stack>,
        variables: &[(&str, &OsStr)],
    ) -> Result<Option<CommandFailure>>;

    /// Starts a command that must not be repeated. `intent` is as for an apply.
    async fn start_command(
        &self,
        request: &CommandRequest<'_>,
        intent: LocalBoxFuture<'_, Result<()>>,
    ) -> Result<Detached>;

    /// What the stack's `identity` command prints, with the credentials that its engine gets.
    async fn identity(&self, stack: &Stack) -> Result<Option<String>>;

    /// What the project's policies say of a plan.
    async fn check_policies(&self, stack: &Stack, plan: &Plan) -> Result<Vec<Finding>>;

    /// An initialised copy of the stack's code.
    async fn private_copy(&self, stack: &Stack, backend: CopyBackend) -> Result<PrivateCopy>;

    /// Learns the secret outputs of states that no plan has shown. One that cannot be opened is passed over.
    async fn learn_secrets_of(&self, stacks: &[&StackId]);

    /// The names and versions of these stacks' engines. It fails if one of them is missing.
    fn engines_of(&self, stacks: &[&StackId]) -> Result<String> {
        let names = stacks.iter().map(|id| Ok(self.engine(self.stack(id))?.to_string()));
        Ok(join(names.collect::<Result<BTreeSet<_>>>()?))
    }
}

/// What `init` has found out about a stack's backend.
#[derive(Default)]
pub struct Initialised {
    pub lacks_workspace: bool,
    /// What the backend lacks in order to lock, whichever way its settings came.
    pub missing_lock_setting: Option<&'static str>,
}

pub struct ApplyRequest<'a> {
    pub stack: &'a Stack,
    pub plan_folder: &'a Utf8Path,
    pub variables: BTreeMap<&'a str, &'a Json>,
    pub lock_timeout: Duration,
    pub log: &'a Utf8Path,
}

pub struct CommandRequest<'a> {
    pub script: &'a str,
    pub stack: Option<&'a Stack>,
    pub variables: &'a [(&'a str, &'a OsStr)],
    /// Private, and for this one attempt.
    pub folder: &'a Utf8Path,
}

pub enum CopyBackend {
    /// The stack's own. The copy takes the place of a spent one, of any stack, which is quicker than starting afresh.
    Real { spent: Option<Box<PrivateCopy>> },
    /// An empty local one.
    Detached,
}
