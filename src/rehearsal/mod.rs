//! Every step's plan before any step is applied.
//!
//! Each stack is planned in a private copy of its code, in which its state references give the outputs that earlier
//! steps plan to publish. `docs/rehearsal.md` has the method and its limits.

mod causes;
mod certainty;
mod dependencies;
mod failure;
mod overlay;
mod planned_outputs;
mod report;
mod routes;
mod step_planner;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;
pub use report::{Terms, report};
use tokio::sync::{Semaphore, watch};

use crate::executor::{Executor, PrivateCopy, Progress, Stage};
use crate::finding::{Finding, Result};
use crate::graph::{Stack, StackGraph};
use crate::ids::{StackId, StepId};
use crate::journal::{PlannedOutputs, StepRehearsal};
use crate::spec::ApplyStep;
use crate::tf::Plan;

/// One step to rehearse.
pub struct RehearsalStep<'a> {
    pub id: StepId,
    pub stack: &'a StackId,
    /// Its place in the runbook, and what that says of it.
    pub step: Option<(usize, &'a ApplyStep)>,
    pub role: Role,
    /// What another runner has rehearsed of it.
    pub recorded: Option<&'a StepRehearsal>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Planned,
    /// It is a step only if an output that it reads changes.
    IfReached,
    /// It is not planned, for this reason, so any of its outputs may change.
    Unseen(&'static str),
    /// It is another runner's to plan.
    Elsewhere,
}

#[derive(Default)]
pub struct Outcome {
    pub plan: Option<Plan>,
    /// The warning that says why the real plan may hold more.
    pub doubt: Option<Finding>,
    /// What would fail at its turn too.
    pub faults: Vec<Finding>,
    /// Nothing that it reads changes, so it was not planned.
    pub is_passed_over: bool,
    /// The keys of the changes that hang on a value which is unknown until an earlier step is applied.
    pub uncertain: BTreeSet<String>,
    /// Another runner has a conclusive plan of it.
    is_vouched_for: bool,
    /// What the policies say of its plan.
    verdicts: Vec<Finding>,
    planned_outputs: PlannedOutputs,
    /// The earlier parts whose planned outputs it was given.
    inputs: BTreeSet<usize>,
}

pub struct Rehearsed<'a> {
    pub parts: Vec<RehearsalStep<'a>>,
    pub outcomes: Vec<Rc<Outcome>>,
    /// The stack graph with its flows.
    traced: StackGraph,
}

/// A rehearsal under way. A part waits only for the parts that it reads.
struct Rehearser<'a> {
    executor: &'a dyn Executor,
    graph: &'a StackGraph,
    parts: &'a [RehearsalStep<'a>],
    outcomes: Vec<watch::Sender<Option<Rc<Outcome>>>>,
    /// A part holds a turn while it has a private copy, except when it waits for another part.
    turns: Semaphore,
    spent_copies: RefCell<Vec<PrivateCopy>>,
}

pub async fn rehearse<'a>(executor: &dyn Executor, parts: Vec<RehearsalStep<'a>>) -> Result<Rehearsed<'a>> {
    if parts.is_empty() {
        return Ok(Rehearsed { parts, outcomes: Vec::new(), traced: StackGraph::default() });
    }
    executor.session().observer.notify(Progress::Stage(Stage::Rehearsal));
    let traced = executor.session().project.traced()?;
    if let Some(part) = parts.iter().find(|part| !traced.stacks.contains_key(part.stack)) {
        return Err(traced.unknown_stack(part.stack).into());
    }
    let outcomes = parts.iter().map(|_| watch::Sender::new(None)).collect();
    let rehearser = Rehearser {
        executor,
        graph: &traced,
        parts: &parts,
        outcomes,
        turns: Semaphore::new(executor.session().project.options.jobs),
        spent_copies: RefCell::default(),
    };
    let perform = async |index: usize| {
        let outcome = Rc::new(step_planner::rehearse_step(&rehearser, index).await);
        rehearser.outcomes[index].send_replace(Some(outcome.clone()));
        outcome
    };
    let outcomes = join_all((0..parts.len()).map(perform)).await;
    executor.session().fail_if_interrupted().await?;
    Ok(Rehearsed { parts, outcomes, traced })
}

impl RehearsalStep<'_> {
    fn asserts_unchanged(&self, output: &str) -> bool {
        self.step.is_some_and(|(_, step)| step.asserts_unchanged(output))
    }
}

impl Outcome {
    pub fn is_conclusive(&self) -> bool {
        self.is_vouched_for || (self.plan.is_some() && self.doubt.is_none())
    }

    /// The outputs that its consumers may get another value of.
    pub fn changing_outputs(&self) -> impl Iterator<Item = &String> {
        self.planned_outputs.changing()
    }
}

impl Rehearser<'_> {
    fn stack(&self, index: usize) -> &Stack {
        &self.graph.stacks[self.parts[index].stack]
    }

    /// The last part before `index` that applies a stack.
    fn latest_of(&self, stack: &StackId, index: usize) -> Option<usize> {
        self.parts[..index].iter().rposition(|part| part.stack == stack)
    }

    async fn outcome(&self, index: usize) -> Rc<Outcome> {
        let mut receiver = self.outcomes[index].subscribe();
        receiver.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone()).unwrap_or_default()
    }
}
