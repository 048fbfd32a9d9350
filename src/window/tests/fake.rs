//! An executor that runs no engine. Each stack has one number, which it must take over from the stack before it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use camino::Utf8Path;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use crate::executor::{
    ApplyRequest, CommandFailure, CommandRequest, CopyBackend, Executor, Initialised, PrivateCopy, Session,
};
use crate::finding::{Failure, Finding, Result, error};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::{Journal, version_of};
use crate::sandbox::BaseCheckout;
use crate::spec::{Command, Poll};
use crate::testing::{PlanJson, StateJson, change};
use crate::tf::{Apply, Detached, Engine, EngineLog, Plan, PlanRequest, Reservation, State, StateRead, Workdir};

const ADDRESS: &str = "terraform_data.main";
const PLAN_JSON: &str = "plan.json";

/// The states, and what has been done to them.
#[derive(Default)]
pub struct World {
    pub states: RefCell<BTreeMap<String, Live>>,
    /// The stack of each apply that an engine has set about.
    pub applies: RefCell<Vec<String>>,
    pub calls: RefCell<Vec<Call>>,
    /// It strikes as the call with this index begins.
    pub fault: RefCell<Option<(usize, Fault)>>,
    pub killed: Notify,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Live {
    pub serial: u64,
    pub size: u64,
    /// It belongs to another resource, which no plan touches.
    pub other: u64,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub stack: String,
    /// How long the journal was when the call began.
    pub records: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The process ends.
    Kill,
    /// The call fails.
    Failure,
    /// Somebody else applies this stack.
    ForeignWrite(&'static str),
}

pub struct Fake<'a> {
    pub session: Session<'a>,
    pub world: &'a World,
    pub journal: &'a Journal,
}

impl World {
    pub fn write(&self, stack: &str, edit: impl FnOnce(&mut Live)) {
        let mut states = self.states.borrow_mut();
        let live = states.get_mut(stack).unwrap();
        live.serial += 1;
        edit(live);
    }

    fn live(&self, stack: &str) -> Live {
        self.states.borrow()[stack]
    }
}

impl Fake<'_> {
    async fn call(&self, name: &'static str, stack: &str) -> Result<()> {
        let (index, fault) = (self.world.calls.borrow().len(), *self.world.fault.borrow());
        if fault == Some((index, Fault::Kill)) {
            self.world.killed.notify_one();
            std::future::pending().await
        }
        self.world.calls.borrow_mut().push(Call { name, stack: stack.into(), records: self.journal.state().records });
        match fault.filter(|(at, _)| *at == index) {
            Some((_, Fault::ForeignWrite(stack))) => self.world.write(stack, |live| live.other += 1),
            Some(_) => return Err(error!(NoAccess, "{name} fails").stack(&stack.into()).into()),
            None => {}
        }
        Ok(())
    }

    /// `net` is to have 2, and a consumer what its producer has.
    fn wanted_size(&self, stack: &Stack) -> u64 {
        match self.session.project.graph.producers_of(&stack.id).first() {
            Some(edge) => self.world.live(&edge.producer).size,
            None if stack.id == *"net" => 2,
            None => self.world.live(&stack.id).size,
        }
    }

    /// The events of an apply. The plan's file holds the serial that it was made on, and the size that it sets.
    async fn engine_events(&self, stack: &str, folder: &Utf8Path) -> Vec<Json> {
        let error = |summary| json!({"type": "diagnostic", "diagnostic": {"severity": "error", "summary": summary}});
        let hook = |kind| json!({"type": kind, "hook": {"resource": {"addr": ADDRESS}, "action": "update"}});
        let has_failed = self.call("engine", stack).await.is_err();
        let file = std::fs::read(folder.join(Workdir::PLAN_FILE)).unwrap();
        let (serial, size): (u64, u64) = serde_json::from_slice(&file).unwrap();
        if serial != self.world.live(stack).serial {
            return vec![error("Saved plan is stale")];
        }
        self.world.applies.borrow_mut().push(stack.into());
        if has_failed {
            return vec![hook("apply_start"), hook("apply_errored"), error("The provider failed")];
        }
        self.world.write(stack, |live| live.size = size);
        let summary = json!({"type": "change_summary", "changes": {"operation": "apply"}});
        vec![hook("apply_start"), hook("apply_complete"), summary]
    }
}

#[async_trait(?Send)]
impl Executor for Fake<'_> {
    fn session(&self) -> &Session<'_> {
        &self.session
    }

    fn engine(&self, _: &Stack) -> Result<Rc<Engine>> {
        Ok(Engine { program: "tofu".into(), is_tofu: true, version: "1.11.0".into() }.into())
    }

    async fn init(&self, stack: &Stack) -> Result<Initialised> {
        self.call("init", &stack.id).await.map(|()| Initialised::default())
    }

    async fn pull(&self, stack: &Stack) -> Result<State> {
        self.call("pull", &stack.id).await?;
        let Live { serial, size, other } = self.world.live(&stack.id);
        let state = StateJson::new(&stack.id, serial).object(ADDRESS, json!({"id": "i-1", "size": size}));
        let state = state.object("terraform_data.other", json!({"size": other})).output("id", size.into()).build();
        self.session.seen.borrow_mut().insert(stack.id.clone(), version_of(&state));
        Ok(state)
    }

    async fn try_lock(&self, stack: &Stack, _: Duration) -> Result<()> {
        self.call("try_lock", &stack.id).await
    }

    async fn plan(&self, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        self.call("plan", &stack.id).await?;
        let (live, wanted) = (self.world.live(&stack.id), self.wanted_size(stack));
        let object = |size| json!({"id": "i-1", "size": size});
        let main = change(if live.size == wanted { "no-op" } else { "update" }, ADDRESS);
        let other = json!({"size": live.other});
        let other = change("no-op", "terraform_data.other").values(other.clone(), other);
        let plan = PlanJson::of([main.values(object(live.size), object(wanted)), other]);
        let plan = plan.output("id", live.size.into(), wanted.into()).build();
        if let Some(folder) = request.keep_in {
            std::fs::write(folder.join(Workdir::PLAN_FILE), json!([live.serial, wanted]).to_string())?;
            std::fs::write(folder.join(PLAN_JSON), &plan.json)?;
        }
        Ok(plan)
    }

    async fn plan_base(&self, _: &BaseCheckout<'_>, _: &Stack, _: &PlanRequest<'_>) -> Result<Plan> {
        unreachable!("these windows have no base")
    }

    async fn read_plan(&self, stack: &Stack, folder: &Utf8Path) -> Option<Plan> {
        self.call("read_plan", &stack.id).await.ok()?;
        Plan::parse(&std::fs::read(folder.join(PLAN_JSON)).ok()?)
    }

    async fn plan_text(&self, stack: &Stack, _: &Utf8Path) -> Result<String> {
        self.call("plan_text", &stack.id).await.map(|()| "the plan".into())
    }

    async fn read_producers(&self, _: &Stack, _: &[&StateRead]) -> Result<Vec<Json>> {
        Ok(Vec::new())
    }

    async fn reserve(&self, stack: &Stack) -> Result<Option<Rc<Reservation>>> {
        self.call("reserve", &stack.id).await.map(|()| None)
    }

    async fn start_apply(&self, request: &ApplyRequest<'_>, intent: LocalBoxFuture<'_, Result<()>>) -> Result<Apply> {
        let stack = &request.stack.id;
        self.call("start_apply", stack).await?;
        intent.await?;
        self.call("spawn", stack).await?;
        let events = self.engine_events(stack, request.plan_folder).await;
        std::fs::write(request.log, events.iter().map(|event| format!("{event}\n")).collect::<String>())?;
        // No process has this id, so the apply counts as ended.
        Ok(Apply::adopt(request.log.into(), Some(i32::MAX as u32)))
    }

    async fn lock_failure(&self, _: &Stack, _: &EngineLog) -> Option<Failure> {
        None
    }

    async fn shell(&self, _: &Command, stack: Option<&Stack>, _: &[(&str, &OsStr)]) -> Result<Option<CommandFailure>> {
        self.call("shell", stack.map_or("", |stack| &stack.id)).await.map(|()| None)
    }

    async fn poll(&self, _: &Poll, stack: Option<&Stack>, _: &[(&str, &OsStr)]) -> Result<Option<CommandFailure>> {
        self.call("poll", stack.map_or("", |stack| &stack.id)).await.map(|()| None)
    }

    /// The command is a real one, since only its shell can leave what a later run reads.
    async fn start_command(
        &self,
        request: &CommandRequest<'_>,
        intent: LocalBoxFuture<'_, Result<()>>,
    ) -> Result<Detached> {
        intent.await?;
        self.call("start_command", "").await?;
        let mut shell = Detached::shell(request.script, request.folder);
        shell.current_dir(&self.session.project.root);
        Ok(Detached::start(shell, request.folder, None)?)
    }

    async fn identity(&self, stack: &Stack) -> Result<Option<String>> {
        self.call("identity", &stack.id).await.map(|()| None)
    }

    async fn check_policies(&self, stack: &Stack, _: &Plan) -> Result<Vec<Finding>> {
        self.call("check_policies", &stack.id).await.map(|()| Vec::new())
    }

    async fn private_copy(&self, _: &Stack, _: CopyBackend) -> Result<PrivateCopy> {
        unreachable!("these windows are not rehearsed")
    }

    async fn learn_secrets_of(&self, _: &[&StackId]) {}
}
