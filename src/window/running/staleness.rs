//! Whether a saved plan is still the plan that it was.
//!
//! An engine refuses a saved plan when the stack's own state has moved. When a producer's has, or a file, it applies the
//! plan all the same. So those are compared here.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value as Json;

use super::plan_inputs::PlanInputs;
use super::run::Run;
use super::saved_plan::SavedPlan;
use crate::executor::Work;
use crate::finding::{Code, Finding, Result, join};
use crate::graph::Stack;
use crate::journal::Phase;
use crate::tf::{DataSource, EngineError, PlanRequest, StateRead};

impl Run<'_> {
    pub async fn read_producers(&self, stack: &Stack, reads: &[&StateRead]) -> Result<Vec<Json>> {
        if reads.is_empty() {
            return Ok(Vec::new());
        }
        let workdir = self.bench.workdir(stack).await?;
        let live: Result<_, EngineError> =
            self.bench.watched("producers", Work::ReadProducers, async |_| workdir.read_producers(reads).await).await;
        let live = live.map_err(|error| self.bench.explain(stack, &Work::ReadProducers, error))?;
        for (read, outputs) in reads.iter().zip(&live) {
            self.bench.secrets.borrow_mut().learn_copied(&self.bench.project.graph, stack, &read.name, outputs);
        }
        Ok(live)
    }

    /// Compares the producers' outputs that the plan used with the live ones.
    pub async fn staleness(&self, index: usize, saved: &SavedPlan) -> Result<Option<Finding>> {
        let (step, stack) = self.step(index);
        let reads: Vec<_> = saved.known_reads().collect();
        let mut moved = BTreeSet::new();
        let live = match self.read_producers(stack, &reads).await {
            // The read may need more of the consumer than its data source, such as the keys to an encrypted state.
            Err(failure) if failure.has(Code::NoAccess) => {
                let fresh = self
                    .bench
                    .plan(stack, &PlanRequest { variables: step.variables(), ..Default::default() })
                    .await?
                    .state_reads;
                let outputs =
                    |read: &&StateRead| fresh.iter().find(|other| other.address == read.address)?.outputs.clone();
                reads.iter().map(outputs).collect::<Option<_>>().ok_or(failure)?
            }
            live => live?,
        };
        for (read, live) in reads.iter().zip(live) {
            let (then, now) = (
                used_outputs(stack, read, read.outputs.as_ref().unwrap_or(&Json::Null)),
                used_outputs(stack, read, &live),
            );
            moved.extend(
                then.keys()
                    .chain(now.keys())
                    .filter(|name| then.get(*name) != now.get(*name))
                    .map(|name| format!("{}.{name}", read.name)),
            );
        }
        moved.extend(self.moved_workspaces(index, saved).await?);
        let message =
            format!("the saved plan of {} is dropped: it read {}, which has changed since", stack.id, join(&moved));
        Ok((!moved.is_empty()).then(|| Finding::warning(Code::StalePlan, message).stack(&stack.id)))
    }

    /// `tfe_outputs` needs the stack's own provider, so only a second plan can read it again.
    async fn moved_workspaces(&self, index: usize, saved: &SavedPlan) -> Result<Vec<String>> {
        let (step, stack) = self.step(index);
        if saved.workspace_reads().next().is_none() {
            return Ok(Vec::new());
        }
        let fresh = self.bench.plan(stack, &PlanRequest { variables: step.variables(), ..Default::default() }).await?;
        let is_same = |read: &DataSource| {
            fresh.data_sources.iter().any(|live| live.address == read.address && live.values == read.values)
        };
        // Outputs that the stack does not use may move freely.
        let moved = saved.workspace_reads().filter(|read| !is_same(read) && fresh.digest != saved.plan.digest);
        Ok(moved.map(|read| self.bench.secrets.borrow().mask_address(&read.address)).collect())
    }

    /// Puts back what the plan built, and says what else is no longer as the plan found it. A file that another program
    /// keeps writing would drop every plan, so without `with_other_files` only inputs and products are compared.
    pub fn changed_inputs(&self, index: usize, saved: &SavedPlan, with_other_files: bool) -> Option<Finding> {
        let ((_, stack), inputs) = (self.step(index), &saved.inputs);
        self.restore_products(stack, inputs, &saved.folder);
        let others = with_other_files.then(|| inputs.changed_files()).into_iter().flatten();
        let mut changed: BTreeSet<_> = inputs.changed_products().chain(others).map(|file| self.shown(file)).collect();
        changed.extend(inputs.changed_inputs(&self.bench.sources.fingerprint(stack)).into_iter().cloned());
        let message = format!("the saved plan of {} is dropped: what it read or built has changed since", stack.id);
        (!changed.is_empty()).then(|| Finding::warning(Code::StalePlan, message).stack(&stack.id).evidence(changed))
    }

    /// An archive that a waiting plan built may be one of the files that the window is pinned to.
    pub fn restore_built_files(&self) {
        for (step, stack) in (0..self.runbook.steps.len()).map(|index| self.step(index)) {
            let folder = self.window.plan_folder(step.id());
            let is_waiting = self.with_history(|history| history.phase(step.id()) == Phase::Pending);
            if let Some(inputs) = PlanInputs::load(&folder).filter(|_| is_waiting && self.opens(&stack.id)) {
                // The folder is not reserved yet, so the modules in `.terraform` are the user's.
                self.restore_if(stack, &inputs, &folder, |file| file.iter().all(|part| part != ".terraform"));
            }
        }
    }

    pub fn restore_products(&self, stack: &Stack, inputs: &PlanInputs, folder: &Path) {
        self.restore_if(stack, inputs, folder, |_| true);
    }

    fn restore_if(&self, stack: &Stack, inputs: &PlanInputs, folder: &Path, is_wanted: fn(&Path) -> bool) {
        for file in inputs.restore(folder, is_wanted) {
            let message = format!(
                "{} was overwritten or removed after the plan of {} built it, and has been put back",
                self.shown(file),
                stack.id
            );
            self.bench.remark(Finding::note(Code::StalePlan, message).stack(&stack.id));
        }
    }

    /// A provisioner may well remove an archive, but one with other content may have been uploaded.
    pub fn warn_of_overwritten_products(&self, stack: &Stack, saved: &SavedPlan) {
        for file in saved.inputs.changed_products().filter(|file| file.exists()) {
            let message = format!("{} was overwritten during the apply of {}", self.shown(file), stack.id);
            let hint =
                "Unless the apply did that itself, check what was uploaded: a plan may have been running beside it.";
            self.bench.remark(Finding::warning(Code::StalePlan, message).stack(&stack.id).hint(hint));
        }
    }

    fn shown(&self, file: &Path) -> String {
        let name = file.strip_prefix(&self.bench.project.root).unwrap_or(file);
        self.bench.secrets.borrow().mask(&name.to_string_lossy())
    }
}

/// The outputs that the code takes from a read: all of them, unless the scan has seen every use.
pub fn used_outputs(stack: &Stack, read: &StateRead, outputs: &Json) -> serde_json::Map<String, Json> {
    let references: Vec<_> = stack.references.iter().filter(|reference| *reference.name == read.name).collect();
    let may_be_unscanned = stack.has_unscanned_modules && read.address.starts_with("module.");
    let uses_all =
        references.is_empty() || may_be_unscanned || references.iter().any(|reference| reference.escape.is_some());
    let is_used = |name: &str| {
        uses_all || references.iter().flat_map(|reference| &reference.reads).any(|read| &*read.output == name)
    };
    outputs
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| is_used(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
