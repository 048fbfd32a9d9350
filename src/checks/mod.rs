//! Judgements on code, plans and states. None of them runs an engine.

mod allowance;
mod attribution;
mod consumers;
mod contract;
mod divergence;
mod limits;
mod movement;
mod order;
mod output_assertions;
mod plan_lints;
mod risk;
mod scope;
mod state_moves;
mod summary;
mod tolerances;
mod untracked;

use std::collections::{BTreeMap, BTreeSet};

pub use allowance::allow_entry;
pub use attribution::AppliedPlan;
pub use contract::{
    Evolution, Revisions, altered_outputs, distinct_reads, moved_states, new_name, type_change, undeclared_reads,
    unused_outputs, unused_references,
};
pub use limits::unprotected;
pub use movement::{moved, moved_since_baseline};
pub use order::{Constraint, Outlook, Rule, arrange, order_constraints, order_faults};
pub use plan_lints::plan_lints;
pub use risk::rank;
pub use scope::{
    contract_faults, missing_submodules, moved_state_faults, runbook_faults, scan_faults, unreadable_consumers,
};
pub use state_moves::{Turn, in_two_states, late_adoptions, state_move_faults};
pub use summary::{describe, details, summarise};
pub use tolerances::Tolerances;
pub use untracked::{left_by, orphan, unrecorded};

use crate::finding::{Finding, Place};
use crate::graph::StackGraph;
use crate::journal::DroppedRead;
use crate::project::Secrets;
use crate::spec::{RunbookFile, Step};
use crate::tf::{OutputChange, Plan};

/// One step, and what its checks need to know of the window around it.
pub struct StepChecks<'a> {
    pub graph: &'a StackGraph,
    pub runbook: &'a RunbookFile,
    pub index: usize,
    pub dropped_reads: &'a [DroppedRead],
    pub noise: &'a Tolerances<'a>,
    pub secrets: &'a Secrets,
    /// In a rehearsal, the keys of the changes that may not come about.
    pub uncertain: &'a BTreeSet<String>,
    pub is_way_back: bool,
    /// An earlier apply of this step has done part of its work.
    pub is_retry: bool,
}

impl StepChecks<'_> {
    fn step(&self) -> &Step {
        &self.runbook.steps[self.index]
    }

    fn runbook_line(&self, line: u32) -> Place {
        Place::new(&self.runbook.source.name, line)
    }

    /// `outputs` are the plan's, counted from the state before the step's first apply.
    pub fn plan(&self, plan: &Plan, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let limits = self.unallowed(plan).into_iter().chain(self.miscounted(plan)).chain(self.vanished(plan));
        let stack = &self.graph.stacks[self.step().stack()];
        let limits = unprotected(stack, plan, &self.step().allow, self.secrets)
            .into_iter()
            .chain(limits)
            .chain(plan_lints(&stack.id, plan, self.secrets));
        let limits = limits.map(|finding| finding.stack(self.step().stack()).step(self.step().id()));
        // A plan that holds only noise is not applied, so its outputs reach nobody.
        let is_only_noise = self.noise.effective(plan).is_empty() && plan.rewritten_outputs().next().is_some();
        limits.chain(if is_only_noise { Vec::new() } else { self.outputs(outputs) }).collect()
    }

    /// Checks planned outputs as far as they are known, and applied ones in full.
    pub fn outputs(&self, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let findings = self.broken_promises(outputs).into_iter().chain(self.harmed_readers(outputs));
        findings.map(|finding| finding.step(self.step().id())).collect()
    }
}
