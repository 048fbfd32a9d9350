//! The steps of a rehearsal, and what each of them comes to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use tokio::sync::{Semaphore, watch};

use crate::executor::{Executor, PrivateCopy};
use crate::finding::Finding;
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
    pub in_runbook: Option<(usize, &'a ApplyStep)>,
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
    /// Why the real plan may hold more.
    pub doubt: Option<Doubt>,
    /// What would fail at its turn too.
    pub faults: Vec<Finding>,
    /// Nothing that it reads changes, so it was not planned.
    pub is_passed_over: bool,
    /// The keys of the changes that hang on a value which is unknown until an earlier step is applied.
    pub uncertain: BTreeSet<String>,
    /// Another runner has a conclusive plan of it.
    pub(super) is_vouched_for: bool,
    /// What the policies say of its plan.
    pub(super) verdicts: Vec<Finding>,
    pub(super) planned_outputs: PlannedOutputs,
    /// The earlier steps whose planned outputs it was given.
    pub(super) inputs: BTreeSet<usize>,
}

pub struct Doubt {
    pub cause: String,
    pub warning: Finding,
}

pub struct Rehearsed<'a> {
    pub steps: Vec<RehearsalStep<'a>>,
    pub outcomes: Vec<Rc<Outcome>>,
    /// The stack graph with its flows.
    pub(super) traced: StackGraph,
}

/// A rehearsal under way. A step waits only for the steps that it reads.
pub struct Rehearser<'a> {
    pub(super) executor: &'a dyn Executor,
    pub(super) graph: &'a StackGraph,
    pub(super) steps: &'a [RehearsalStep<'a>],
    pub(super) outcomes: Vec<watch::Sender<Option<Rc<Outcome>>>>,
    /// A step holds a turn while it has a private copy, except when it waits for another step.
    pub(super) turns: Semaphore,
    pub(super) spent_copies: RefCell<Vec<PrivateCopy>>,
}

impl<'a> RehearsalStep<'a> {
    pub fn new(id: StepId, stack: &'a StackId, role: Role) -> Self {
        Self { id, stack, in_runbook: None, role, recorded: None }
    }

    pub(super) fn asserts_unchanged(&self, output: &str) -> bool {
        self.in_runbook.is_some_and(|(_, step)| step.asserts_unchanged(output))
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
    pub(super) fn stack(&self, index: usize) -> &Stack {
        &self.graph.stacks[self.steps[index].stack]
    }

    /// The last step before `index` that applies a stack.
    pub(super) fn latest_of(&self, stack: &StackId, index: usize) -> Option<usize> {
        self.steps[..index].iter().rposition(|step| step.stack == stack)
    }

    pub(super) async fn outcome(&self, index: usize) -> Rc<Outcome> {
        let mut receiver = self.outcomes[index].subscribe();
        receiver.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone()).unwrap_or_default()
    }
}
