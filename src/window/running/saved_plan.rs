//! A step's saved plan: making it, keeping it between runs, and dropping it.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::Window;
use super::plan_inputs::{Origin, PlanInputs};
use super::run::Run;
use super::staleness::used_outputs;
use crate::checks::{Tolerances, rank, summarise};
use crate::files;
use crate::finding::{Code, Finding, Result};
use crate::graph::Stack;
use crate::journal::{Event, PlanSummary, version_of};
use crate::project::is_first_version;
use crate::spec::Step;
use crate::tf::{Action, DataSource, Plan, PlanRequest, State, StateRead, Workdir};

const READS_FILE: &str = "reads.json";

pub struct SavedPlan {
    pub plan: Plan,
    pub summary: PlanSummary,
    pub folder: PathBuf,
    pub inputs: PlanInputs,
    /// The plan's reads. For one that is put off until the apply, `outputs` is what it would have seen at plan time.
    reads: Vec<StateRead>,
}

impl SavedPlan {
    /// The reads that can be compared with their producers.
    pub fn known_reads(&self) -> impl Iterator<Item = &StateRead> {
        self.reads.iter().filter(|read| read.outputs.is_some())
    }

    /// The reads of other workspaces' outputs.
    pub fn workspace_reads(&self) -> impl Iterator<Item = &DataSource> {
        self.plan.data_sources.iter().filter(|source| source.kind == "tfe_outputs")
    }
}

impl Window {
    pub(super) fn plan_folder(&self, step: &str) -> PathBuf {
        self.shelf.folder.join("plans").join(files::safe_name(step))
    }
}

impl Run<'_> {
    pub async fn saved_or_new_plan(&self, index: usize, state: &State) -> Result<SavedPlan> {
        let (step, stack) = self.step(index);
        if let Some((summary, made_on)) = self.with_history(|history| history.step(step.id()).plan) {
            let dropped = |why: &str| {
                Finding::warning(Code::StalePlan, format!("the saved plan of {} is dropped: {why}", stack.id))
                    .stack(&stack.id)
            };
            let _reservation = self.bench.reserve(stack).await?;
            let stale = match self.load_plan(index).await {
                None if self.window.shelf.is_shared() && !self.window.plan_folder(step.id()).exists() => Finding::note(
                    Code::StalePlan,
                    format!("the waiting plan of {} was made in another checkout", stack.id),
                )
                .stack(&stack.id),
                None if self.window.plan_folder(step.id()).join(Workdir::PLAN_FILE).exists() => {
                    dropped("it cannot be read, or nothing records what it was made from")
                }
                None => dropped("its file is gone"),
                Some(_) if made_on != version_of(state) => dropped("the state has changed since"),
                Some(saved) if saved.summary.digest != summary.digest => {
                    dropped("the code, the variables or the engine have changed since")
                }
                Some(saved) if let Some(stale) = self.changed_inputs(index, &saved, true) => stale,
                // An approved plan is compared with its producers after the gate in any case.
                Some(saved) if self.is_approved(step, &saved).is_some() => return Ok(saved),
                Some(saved) => match self.staleness(index, &saved).await? {
                    Some(stale) => stale,
                    None => return Ok(saved),
                },
            };
            self.drop_plan(step, stale)?;
        }
        self.new_plan(index).await
    }

    pub async fn new_plan(&self, index: usize) -> Result<SavedPlan> {
        let (step, stack) = self.step(index);
        let folder = self.window.plan_folder(step.id());
        self.discard_plan(step);
        files::create_private_dir(&folder)?;
        let request = PlanRequest {
            variables: step.variables(),
            lock: Some(self.runbook.lock_timeout()),
            keep_in: Some(&folder),
            for_changes_only: false,
        };
        // Another environment's plan must not overwrite an archive before its copy is made.
        let reservation = self.bench.reserve(stack).await?;
        let began = fs_err::File::create(folder.join(READS_FILE))?.metadata()?.modified()?;
        let plan = self.bench.plan(stack, &request).await?;
        let root = &self.bench.project.root;
        let origin = Origin { root, stack_dir: &root.join(&stack.dir), began };
        let inputs = PlanInputs::record(&plan, self.bench.sources.fingerprint(stack), &origin, &folder)?;
        drop(reservation);
        let mut reads = plan.state_reads.clone();
        let deferred: Vec<_> =
            plan.state_reads.iter().filter(|read| read.outputs.is_none() && read.arguments.is_some()).collect();
        // A deferred read may be of a state that this very apply brings into reach.
        let live = match self.read_producers(stack, &deferred).await {
            Err(failure) if failure.has(Code::NoAccess) => Vec::new(),
            live => live?,
        };
        for (read, outputs) in
            reads.iter_mut().filter(|read| read.outputs.is_none() && read.arguments.is_some()).zip(live)
        {
            read.outputs = Some(outputs);
        }
        for read in reads.iter().filter(|read| read.outputs.is_none()) {
            let address = self.bench.secrets.borrow().mask_address(&read.address);
            let message = format!(
                "{} reads {address} only during the apply, so the plan does not show what it will get",
                stack.id
            );
            self.bench.remark(
                Finding::warning(Code::UncheckedRead, message)
                    .stack(&stack.id)
                    .address(&address)
                    .hint("Make sure that nobody changes that producer meanwhile."),
            );
        }
        let put_off: Vec<_> =
            reads.iter().zip(&plan.state_reads).filter(|(_, it)| it.outputs.is_none()).map(|(read, _)| read).collect();
        files::write_whole(
            &folder.join(READS_FILE),
            &serde_json::to_vec(&put_off).map_err(anyhow::Error::from)?,
            0o600,
        )?;
        Ok(self.assemble(index, plan, reads, inputs))
    }

    async fn load_plan(&self, index: usize) -> Option<SavedPlan> {
        let (step, stack) = self.step(index);
        let folder =
            Some(self.window.plan_folder(step.id())).filter(|folder| folder.join(Workdir::PLAN_FILE).exists())?;
        let deferred: Vec<StateRead> = serde_json::from_slice(&std::fs::read(folder.join(READS_FILE)).ok()?).ok()?;
        let inputs = PlanInputs::load(&folder)?;
        self.restore_products(stack, &inputs, &folder);
        let plan = self.kept_plan(step.id(), stack).await?;
        let as_kept =
            |read: &StateRead| deferred.iter().find(|kept| kept.address == read.address).unwrap_or(read).clone();
        let reads = plan.state_reads.iter().map(as_kept).collect();
        Some(self.assemble(index, plan, reads, inputs))
    }

    /// The step's saved plan, which can be read until the step is finished.
    pub async fn kept_plan(&self, step: &str, stack: &Stack) -> Option<Plan> {
        let plan = self.bench.workdir_for_plans(stack).await?.kept_plan(&self.window.plan_folder(step)).await?;
        self.bench.secrets.borrow_mut().learn_plan(&self.bench.project.graph, stack, &plan);
        Some(plan)
    }

    fn assemble(&self, index: usize, plan: Plan, reads: Vec<StateRead>, inputs: PlanInputs) -> SavedPlan {
        let (step, stack) = self.step(index);
        let is_deferred = |read: &&StateRead| {
            plan.state_reads.iter().any(|planned| planned.address == read.address && planned.outputs.is_none())
        };
        let deferred: Vec<_> = reads
            .iter()
            .filter(is_deferred)
            .map(|read| used_outputs(stack, read, read.outputs.as_ref().unwrap_or(&Json::Null)))
            .collect();
        let engine = self.bench.engines_of(&[&stack.id]).unwrap_or_default();
        let bound = self.bound_stack(&stack.id);
        let fingerprint = self.bench.sources.approval_fingerprint(stack, bound.as_ref().map(|it| &it.fingerprint));
        let digest = files::digest_of(&(&stack.id, &plan.digest, deferred, fingerprint, &step.vars, &engine));
        // In a window of the first version, an approval covers what it did then.
        let is_older = bound.as_ref().is_some_and(|it| !it.fingerprint.is_empty() && is_first_version(&it.fingerprint));
        let digest =
            if is_older || inputs.uploads.is_empty() { digest } else { files::digest_of(&(digest, &inputs.uploads)) };
        let (mut changes, outputs) =
            summarise(self.bench.project, &stack.id, &plan, &self.noise(index), &self.bench.secrets.borrow());
        changes.sort_by_key(rank);
        // A runbook must not be able to weaken a guard of the settings, so its own `tolerate` does not count.
        let is_destructive = Tolerances::of_step(stack, None)
            .effective(&plan)
            .changes
            .iter()
            .any(|change| change.action <= Action::Forget);
        let rules = &self.bench.project.config.approvals;
        let identity = bound.and_then(|bound| bound.identity);
        let digest = identity.iter().fold(digest, |digest, identity| files::digest_of(&(digest, identity)));
        let summary = PlanSummary {
            identity,
            approvals_needed: rules.default.max(if is_destructive { rules.destructive } else { 0 }),
            digest: digest[..16].into(),
            folder: stack.dir.clone(),
            workspace: stack.settings.workspace.clone().unwrap_or("default".into()),
            variable_files: stack.var_files.iter().map(|file| file.to_string()).collect(),
            variables: step.vars.keys().cloned().collect(),
            engine,
            changes,
            outputs,
        };
        SavedPlan { plan, summary, folder: self.window.plan_folder(step.id()), inputs, reads }
    }

    pub fn drop_plan(&self, step: &Step, why: Finding) -> Result<()> {
        self.bench
            .remark(why.step(step.id()).hint("It is planned again. An approval stands if the new plan is the same."));
        self.discard_plan(step);
        self.record(Event::PlanDropped { step: step.id().into() })
    }

    pub fn discard_plan(&self, step: &Step) {
        // There is none before a step's first plan.
        let _ = std::fs::remove_dir_all(self.window.plan_folder(step.id()));
    }
}
