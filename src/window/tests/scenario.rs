//! A window over fake stacks: `app` reads `net`, and `dns` is watched.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;

use super::fake::{Call, Fake, Fault, Live, World};
use crate::executor::{Answer, Observer, Progress, Question, Session};
use crate::finding::{Code, Result};
use crate::journal::{Event, Halt, Journal, WindowState};
use crate::testing::{TestProject, consumer, outputs, project};
use crate::window::{
    CommandLine, Context, Liveness, Records, RunOptions, Selection, Window, drive, status_of, with_lock,
};

pub const STACKS: [&str; 3] = ["net", "app", "dns"];
pub const STEPS: &str = "[{stack: net, verify: [{run: ping}]}, {stack: app}]";

pub struct Scenario {
    pub world: World,
    window: Window,
    project: TestProject,
}

struct Nobody;

impl Observer for Nobody {
    fn notify(&self, _: Progress) {}

    fn can_ask(&self) -> bool {
        false
    }

    fn ask(&self, _: Question) -> LocalBoxFuture<'_, Answer> {
        unreachable!("nobody is there to ask")
    }
}

pub fn approving(selection: Selection) -> RunOptions {
    RunOptions { selection, auto_approve: true, ..RunOptions::default() }
}

/// The codes of the errors at which the window has stopped.
pub fn stop_codes(state: &WindowState) -> Vec<Code> {
    let Halt::Stopped { findings, .. } = &state.halt else { return Vec::new() };
    findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.code).collect()
}

impl Scenario {
    pub fn new(steps: &str) -> Self {
        let baseline = STACKS.map(|id| format!("{id}: {{serial: 1, lineage: {id}}}")).join(", ");
        let runbook = format!("version: 1\nname: test\nbaseline: {{{baseline}}}\nsteps: {steps}\nwatch: [dns]");
        let (plain, app) = (outputs("id"), consumer("net", "OUTPUTS.id") + &outputs("id"));
        let project = project(&[("net", &plain), ("app", &app), ("dns", &plain), ("runbook.yaml", &runbook)]);
        let commands = CommandLine { window: "runbook.yaml".into(), ..CommandLine::default() };
        let window = Window::load(&project.root.join("runbook.yaml"), &project.options, commands).unwrap();
        let states = STACKS.map(|id| (id.into(), Live { serial: 1, size: 1, other: 1 }));
        Self {
            world: World { states: std::collections::BTreeMap::from(states).into(), ..World::default() },
            window,
            project,
        }
    }

    /// The calls of a run in which nothing goes wrong.
    pub async fn calls_of_a_whole_run() -> Vec<Call> {
        Self::calls_of(STEPS).await
    }

    pub async fn calls_of(steps: &str) -> Vec<Call> {
        let scenario = Self::new(steps);
        scenario.run_all().await;
        scenario.world.calls.take()
    }

    /// Gives nothing if the run was killed.
    pub async fn run_with(&self, at: usize, fault: Fault) -> Option<Rc<WindowState>> {
        self.world.fault.replace(Some((at, fault)));
        let state = tokio::select! {
            state = self.run_all() => Some(state),
            () = self.world.killed.notified() => None,
        };
        self.world.fault.take();
        state
    }

    pub async fn run_all(&self) -> Rc<WindowState> {
        self.run(approving(Selection::All)).await.unwrap()
    }

    pub async fn run(&self, options: RunOptions) -> Result<Rc<WindowState>> {
        with_lock(&self.window, async |_, journal| {
            let fake = Fake { session: Session::new(&self.project, None, &Nobody)?, world: &self.world, journal };
            drive(&Context::new(&self.window, &fake, journal, &[], &Records::default(), &options)).await
        })
        .await
    }

    pub async fn record(&self, event: Event) {
        with_lock(&self.window, async |_, journal| journal.append(event).await).await.unwrap();
    }

    /// The name that each record is stored under.
    pub async fn events(&self) -> String {
        let records = Journal::read(&self.window.location).await.unwrap().records();
        let name = |record| serde_json::json!(record)["event"].as_str().unwrap().to_owned();
        records.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    pub fn cut_journal(&self, records: usize) {
        let file = self.window.location.folder.join("journal.jsonl");
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        std::fs::write(file, text.split_inclusive('\n').take(records).collect::<String>()).unwrap();
    }

    /// What commands have written to this file at the root.
    pub fn written(&self, file: &str) -> String {
        std::fs::read_to_string(self.project.root.join(file)).unwrap_or_default()
    }

    pub fn applies(&self) -> String {
        self.world.applies.borrow().join(" ")
    }

    pub fn says_what_to_do_next(&self, state: &WindowState) -> bool {
        !status_of(&self.window, state, Some(&self.project.graph), Liveness::Idle).next.is_empty()
    }
}
