//! One step, and what its checks need to know of the window around it.

use std::collections::BTreeSet;

use super::tolerances::Tolerances;
use crate::config::{AddressPattern, Allow};
use crate::graph::{Stack, StackGraph};
use crate::journal::DroppedRead;
use crate::project::Secrets;
use crate::spec::{ApplyStep, WindowSpec};

pub struct StepChecks<'a> {
    pub graph: &'a StackGraph,
    pub spec: &'a WindowSpec,
    pub step: &'a ApplyStep,
    pub dropped_reads: &'a [DroppedRead],
    pub tolerances: &'a Tolerances<'a>,
    pub secrets: &'a Secrets,
    /// In a rehearsal, the keys of the changes that may not come about.
    pub uncertain: &'a BTreeSet<String>,
    /// An earlier apply of this step has done part of its work.
    pub is_retry: bool,
}

impl StepChecks<'_> {
    pub(super) fn later_steps(&self) -> impl Iterator<Item = &ApplyStep> + Clone {
        self.spec.applies().skip_while(|step| step.id() != self.step.id()).skip(1)
    }

    pub(super) fn stack(&self) -> &Stack {
        &self.graph.stacks[self.step.stack()]
    }

    /// All that the step may do: by its own lists, the window's, and the settings'.
    pub(super) fn allowance(&self) -> Allow {
        let mut allow = self.step.allow.clone();
        allow.extend(&self.spec.rules.allow);
        allow.extend(&self.stack().guards.allow);
        if self.step.destroy {
            allow.destroy.push(AddressPattern::new("*"));
        }
        allow
    }

    /// The key of the step's lists that hold in this direction.
    pub(super) fn allow_key(&self) -> &'static str {
        if self.spec.is_rollback() { "allow_back" } else { "allow" }
    }
}
