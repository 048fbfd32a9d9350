//! What a window is to do. A runbook, a rollback and a proposal all become one of these.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stack_path::StackPath;
use super::step::{ApplyStep, Command, StepSpec};
use super::task::Task;
use crate::config::{Allow, Notify};
use crate::finding::Place;
use crate::graph::FormerIds;
use crate::ids::{CommitId, StackId, StepId, WindowName};
use crate::yaml::{Moment, Spanned};

pub const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct WindowSpec {
    pub name: Spanned<WindowName>,
    pub kind: WindowKind,
    /// The runbook's path from the root, for findings to point at.
    pub file: Arc<str>,
    /// `description`, `ticket`, `owner`, `risk` and `recovery`, where they are given.
    pub notes: Vec<(&'static str, String)>,
    /// The revision that the change as a whole is compared with, to learn which outputs and reads it adds or removes.
    pub base: Option<Spanned<String>>,
    /// Each stack has a base of its own, or none, from the record of its last apply.
    pub has_bases: bool,
    pub target: Tree,
    /// Each stack once: those of the steps in their order, then the watched ones.
    pub stacks: Vec<StackSpec>,
    pub steps: Spanned<Vec<StepSpec>>,
    pub watch: Vec<Spanned<StackPath>>,
    pub out_of_scope: Vec<LeftOut>,
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WindowKind {
    #[default]
    Change,
    /// It undoes another window, under that one's name and lease.
    Rollback,
    /// `apply` or `destroy` has made it, and it has no runbook.
    Everyday,
}

/// The code that a window applies.
#[derive(Debug, Default)]
pub enum Tree {
    #[default]
    Working,
    Commit {
        commit: CommitId,
        former_ids: FormerIds,
    },
}

#[derive(Debug)]
pub struct StackSpec {
    pub id: StackId,
    pub base: Base,
    /// Where its state must be when the window opens.
    pub baseline: Option<Recorded>,
    /// What its `identity` command must print.
    pub identity: Option<String>,
}

/// The code that a stack's state was last applied from.
#[derive(Debug, PartialEq)]
pub enum Base {
    Revision(String),
    /// It has no state yet.
    New,
    Unknown,
}

#[derive(Debug, Default)]
pub struct Rules {
    pub engine: Option<String>,
    pub hours: Option<Spanned<Hours>>,
    pub lock_timeout: Duration,
    pub preflight: Vec<Spanned<Command>>,
    /// No one machine can be expected to open every state.
    pub is_per_stack: bool,
    /// What every step may do, besides its own `allow`. It never lifts `protect`.
    pub allow: Allow,
    /// Every step may undo changes that were made outside the code.
    pub reconcile: bool,
    pub notify: Vec<Spanned<Notify>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    pub start: Option<Moment>,
    pub end: Option<Moment>,
}

/// A state as the baseline saw it. A stack with no state has serial 0 and no lineage.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub serial: u64,
    pub lineage: Option<String>,
}

/// A consumer that is knowingly left for later.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    pub stack: Spanned<StackPath>,
    pub outputs: Option<Vec<String>>,
    pub reason: Option<String>,
}

impl WindowSpec {
    /// A window in which every stack that is not new has the same base.
    pub fn new(steps: Spanned<Vec<StepSpec>>, watch: Vec<Spanned<StackPath>>, base: Option<Spanned<String>>) -> Self {
        let (mut seen, applies) = (BTreeSet::new(), || steps.iter().filter_map(StepSpec::as_apply));
        let ids = applies().map(ApplyStep::stack).chain(watch.iter().map(|id| &id.0)).filter(|id| seen.insert(*id));
        let stack = |id: &StackId| {
            let base = match &base {
                _ if applies().any(|step| step.new && step.stack() == id) => Base::New,
                Some(revision) => Base::Revision(revision.value.clone()),
                None => Base::Unknown,
            };
            StackSpec { id: id.clone(), base, baseline: None, identity: None }
        };
        let stacks = ids.map(stack).collect();
        Self { stacks, steps, watch, base, ..Self::default() }
    }

    /// The steps that apply a stack, in their order.
    pub fn applies(&self) -> impl DoubleEndedIterator<Item = &ApplyStep> + Clone {
        self.steps.iter().filter_map(StepSpec::as_apply)
    }

    /// The other steps, each with its place among all.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = (usize, &Task)> {
        self.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.as_task()?)))
    }

    pub fn task(&self, id: &StepId) -> Option<&Task> {
        self.tasks().map(|(_, task)| task).find(|task| task.id.value == id)
    }

    /// The steps of every kind that come before this one.
    pub fn steps_before(&self, id: &StepId) -> &[StepSpec] {
        &self.steps[..self.steps.iter().take_while(|step| step.id() != id).count()]
    }

    /// A step's place among `applies`.
    pub fn position(&self, step: &ApplyStep) -> usize {
        self.applies().take_while(|other| other.id() != step.id()).count()
    }

    pub fn steps_of(&self, stack: &StackId) -> impl DoubleEndedIterator<Item = &ApplyStep> {
        self.applies().filter(move |step| step.stack() == stack)
    }

    pub fn has_step(&self, stack: &StackId) -> bool {
        self.steps_of(stack).next().is_some()
    }

    pub fn stack(&self, id: &StackId) -> Option<&StackSpec> {
        self.stacks.iter().find(|stack| stack.id == id)
    }

    pub fn stack_ids(&self) -> Vec<&StackId> {
        self.stacks.iter().map(|stack| &stack.id).collect()
    }

    pub fn watched(&self) -> impl Iterator<Item = &StackId> {
        self.watch.iter().map(|stack| &stack.0)
    }

    pub fn is_out_of_scope(&self, stack: &StackId) -> bool {
        self.out_of_scope.iter().any(|entry| entry.stack.0 == stack)
    }

    /// Whether `out_of_scope` leaves this consumer of this output for later.
    pub fn leaves_out(&self, consumer: &StackId, output: &str) -> bool {
        let covers =
            |entry: &LeftOut| entry.outputs.as_ref().is_none_or(|names| names.iter().any(|name| name == output));
        self.out_of_scope.iter().any(|entry| entry.stack.0 == consumer && covers(entry))
    }

    /// Whether a step declares that an output is meant to change its kind.
    pub fn retypes(&self, stack: &StackId, output: &str) -> bool {
        self.steps_of(stack).flat_map(|step| &step.outputs.retyped).any(|name| name.value == output)
    }

    pub fn is_rollback(&self) -> bool {
        self.kind == WindowKind::Rollback
    }

    pub fn is_everyday(&self) -> bool {
        self.kind == WindowKind::Everyday
    }

    /// Whether the records of the last applies stand in for one base.
    pub fn goes_by_records(&self) -> bool {
        self.has_bases || self.is_everyday()
    }

    pub fn reconciles(&self, stack: &StackId) -> bool {
        self.steps_of(stack).any(|step| step.reconcile || self.rules.reconcile)
    }

    pub fn destroys(&self, stack: &StackId) -> bool {
        self.steps_of(stack).next_back().is_some_and(|step| step.destroy)
    }

    /// Gives each stack that is listed, and is not new, its own base.
    pub fn set_bases(&mut self, bases: &BTreeMap<StackId, String>) {
        self.has_bases = true;
        for stack in self.stacks.iter_mut().filter(|stack| stack.base != Base::New) {
            bases.get(&stack.id).into_iter().for_each(|revision| stack.base = Base::Revision(revision.clone()));
        }
    }

    pub fn place(&self, line: u32) -> Place {
        Place::new(&self.file, line)
    }
}
