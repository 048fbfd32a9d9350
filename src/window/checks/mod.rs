//! Judgements on code, plans and states. None of them runs an engine.

mod allowance;
mod attribution;
mod divergence;
mod handover;
mod limits;
mod movement;
mod noise;
mod promises;
mod readers;
mod risk;
mod scope;
mod slips;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use allowance::allow_entry;
pub use attribution::AppliedPlan;
pub use handover::{Turn, handover_faults, in_two_states, late_adoptions};
pub use limits::unprotected;
pub use movement::{moved, moved_since_baseline};
pub use noise::Noise;
pub use risk::rank;
pub use scope::{
    contract_faults, missing_submodules, moved_state_faults, runbook_faults, scan_faults, unreadable_consumers,
};
pub use slips::slips;
pub use summary::{describe, details, summarise};

use crate::engine::{OutputChange, Plan};
use crate::estate::Estate;
use crate::finding::{Finding, Place};
use crate::journal::DroppedRead;
use crate::runbook::{RunbookFile, Step};
use crate::workbench::Secrets;

/// One step, and what its checks need to know of the window around it.
pub struct StepChecks<'a> {
    pub estate: &'a Estate,
    pub runbook: &'a RunbookFile,
    pub index: usize,
    pub dropped_reads: &'a [DroppedRead],
    pub noise: &'a Noise<'a>,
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
        let stack = &self.estate.stacks[self.step().stack()];
        let limits = unprotected(stack, plan, &self.step().allow, self.secrets).into_iter().chain(limits).chain(slips(
            &stack.id,
            plan,
            self.secrets,
        ));
        let limits = limits.map(|finding| finding.stack(self.step().stack()).step(self.step().id()));
        // A plan that holds only noise is not applied, so its outputs reach nobody.
        let is_only_noise = self.noise.substance(plan).is_empty() && plan.rewritten_outputs().next().is_some();
        limits.chain(if is_only_noise { Vec::new() } else { self.outputs(outputs) }).collect()
    }

    /// Checks planned outputs as far as they are known, and applied ones in full.
    pub fn outputs(&self, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let findings = self.broken_promises(outputs).into_iter().chain(self.harmed_readers(outputs));
        findings.map(|finding| finding.step(self.step().id())).collect()
    }
}
