//! A step's saved plan: making it, keeping it between runs, and dropping it.

use camino::Utf8Path;
use serde_json::Value as Json;

use super::context::Context;
use super::staleness::{SavedPlan, changed_inputs, restore_products, staleness, used_outputs};
use crate::checks::{Tolerances, rank, summarise};
use crate::executor::{PlanInputs, PlanTime, plan_into};
use crate::files;
use crate::finding::{Code, Finding, Result, note, warning};
use crate::journal::{Event, PlanSummary, version_of};
use crate::project::is_first_version;
use crate::spec::ApplyStep;
use crate::tf::{Action, Plan, PlanRequest, State, StateRead, Workdir};

const READS_FILE: &str = "reads.json";

pub async fn saved_or_new_plan(cx: &Context<'_>, step: &ApplyStep, state: &State) -> Result<SavedPlan> {
    let stack = cx.stack(step);
    if let Some((summary, made_on)) = cx.state().step(step.id()).plan {
        let dropped = |why: &str| warning!(StalePlan, "the saved plan of {stack} is dropped: {why}").stack(&stack.id);
        let _reservation = cx.executor.reserve(stack).await?;
        let stale = match load_plan(cx, step).await {
            None if cx.window.location.is_shared() && !cx.plan_folder(step.id()).exists() => {
                note!(StalePlan, "the waiting plan of {stack} was made in another checkout").stack(&stack.id)
            }
            None if cx.plan_folder(step.id()).join(Workdir::PLAN_FILE).exists() => {
                dropped("it cannot be read, or nothing records what it was made from")
            }
            None => dropped("its file is gone"),
            Some(_) if made_on != version_of(state) => dropped("the state has changed since"),
            Some(saved) if saved.summary.digest != summary.digest => {
                dropped("the code, the variables or the engine have changed since")
            }
            Some(saved) if let Some(stale) = changed_inputs(cx, step, &saved, true) => stale,
            // An approved plan is compared with its producers after the approval in any case.
            Some(saved) if cx.state().step(step.id()).approved_by(&saved.summary).is_some() => return Ok(saved),
            Some(saved) => match staleness(cx, step, &saved).await? {
                Some(stale) => stale,
                None => return Ok(saved),
            },
        };
        drop_plan(cx, step, stale).await?;
    }
    new_plan(cx, step).await
}

pub async fn new_plan(cx: &Context<'_>, step: &ApplyStep) -> Result<SavedPlan> {
    let stack = cx.stack(step);
    let folder = cx.plan_folder(step.id());
    discard_plan(cx, step);
    let (plan, inputs, made) = match take_prepared(cx, step).await {
        Some(prepared) => prepared,
        None => {
            let (lock, made) = (Some(cx.spec.rules.lock_timeout), cx.session.plan_time());
            let request =
                PlanRequest { variables: step.variables(), lock, destroy: step.destroy, ..PlanRequest::default() };
            let (plan, inputs) = plan_into(cx.executor, stack, request, &folder).await?;
            (plan, inputs, made)
        }
    };
    let mut reads = plan.state_reads.clone();
    let is_deferred = |read: &StateRead| read.outputs.is_none() && read.arguments.is_some();
    let deferred: Vec<_> = plan.state_reads.iter().filter(|read| is_deferred(read)).collect();
    // A deferred read may be of a state that this very apply brings into reach.
    let live = match cx.executor.read_producers(stack, &deferred).await {
        Err(failure) if failure.has(Code::NoAccess) => Vec::new(),
        live => live?,
    };
    for (read, outputs) in reads.iter_mut().filter(|read| is_deferred(read)).zip(live) {
        read.outputs = Some(outputs);
    }
    for read in reads.iter().filter(|read| read.outputs.is_none()) {
        let address = cx.session.mask_address(&read.address);
        let finding = warning!(
            UncheckedRead,
            "{stack} reads {address} only during the apply, so the plan does not show what it will get"
        );
        cx.session.remark(
            finding.stack(&stack.id).address(&address).hint("Make sure that nobody changes that producer meanwhile."),
        );
    }
    let put_off: Vec<_> =
        reads.iter().zip(&plan.state_reads).filter(|(_, it)| it.outputs.is_none()).map(|(read, _)| read).collect();
    files::write_whole(folder.join(READS_FILE), serde_json::json!(put_off).to_string().as_bytes(), 0o600)?;
    Ok(SavedPlan { made: Some(made), ..assemble(cx, step, plan, reads, inputs) })
}

/// Moves a plan that was made before the step's turn into its folder, if nothing speaks against that plan.
async fn take_prepared(cx: &Context<'_>, step: &ApplyStep) -> Option<(Plan, PlanInputs, PlanTime)> {
    let (stack, folder) = (cx.stack(step), cx.plan_folder(step.id()));
    let prepared = cx.session.prepared.borrow_mut().remove(&stack.id).filter(|it| cx.session.still_holds(it.made))?;
    let inputs = PlanInputs::load(&prepared.folder)?;
    let is_outdated = !inputs.changed_inputs(&cx.session.sources.fingerprint(stack)).is_empty();
    if is_outdated || inputs.changed_files().next().is_some() {
        return None;
    }
    let plan = cx.executor.read_plan(stack, &prepared.folder).await?;
    files::create_private_dir(folder.parent()?).and_then(|()| fs_err::rename(&prepared.folder, &folder)).ok()?;
    tracing::info!("{stack}: the step takes the plan that was made before its turn");
    Some((plan, inputs, prepared.made))
}

async fn load_plan(cx: &Context<'_>, step: &ApplyStep) -> Option<SavedPlan> {
    let stack = cx.stack(step);
    let folder = Some(cx.plan_folder(step.id())).filter(|folder| folder.join(Workdir::PLAN_FILE).exists())?;
    let inputs = PlanInputs::load(&folder)?;
    restore_products(cx, stack, &inputs, &folder);
    let plan = cx.executor.read_plan(stack, &folder).await?;
    let reads = reads_of(&plan, &folder)?;
    Some(assemble(cx, step, plan, reads, inputs))
}

fn reads_of(plan: &Plan, folder: &Utf8Path) -> Option<Vec<StateRead>> {
    let deferred: Vec<StateRead> = serde_json::from_slice(&std::fs::read(folder.join(READS_FILE)).ok()?).ok()?;
    let as_kept = |read: &StateRead| deferred.iter().find(|kept| kept.address == read.address).unwrap_or(read).clone();
    Some(plan.state_reads.iter().map(as_kept).collect())
}

/// What the plan that the step has applied read. An owner's plan is not here.
pub async fn kept_reads(cx: &Context<'_>, step: &ApplyStep, known: Option<Plan>) -> Vec<StateRead> {
    let (stack, folder) = (cx.stack(step), cx.plan_folder(step.id()));
    let plan = if known.is_some() || stack.references.is_empty() {
        known
    } else {
        cx.executor.read_plan(stack, &folder).await
    };
    plan.and_then(|plan| reads_of(&plan, &folder)).unwrap_or_default()
}

fn assemble(cx: &Context<'_>, step: &ApplyStep, plan: Plan, reads: Vec<StateRead>, inputs: PlanInputs) -> SavedPlan {
    let stack = cx.stack(step);
    let is_deferred = |read: &&StateRead| {
        plan.state_reads.iter().any(|planned| planned.address == read.address && planned.outputs.is_none())
    };
    let used = |read: &StateRead| used_outputs(stack, read, read.outputs.as_ref().unwrap_or(&Json::Null));
    let deferred: Vec<_> = reads.iter().filter(is_deferred).map(used).collect();
    let engine = cx.executor.engines_of(&[&stack.id]).unwrap_or_default();
    let pinned = cx.state().pinned_stack(&stack.id).cloned();
    let fingerprint = cx.session.sources.approval_fingerprint(stack, pinned.as_ref().map(|it| &it.fingerprint));
    let digest = files::digest_of(&(&stack.id, &plan.digest, deferred, fingerprint, &step.vars, &engine));
    // In a window of the first version, an approval covers what it did then.
    let is_older = pinned.as_ref().is_some_and(|it| !it.fingerprint.is_empty() && is_first_version(&it.fingerprint));
    let digest =
        if is_older || inputs.uploads.is_empty() { digest } else { files::digest_of(&(digest, &inputs.uploads)) };
    let tolerances = Tolerances::of_step(stack, Some(step));
    let (mut changes, outputs) = summarise(cx.project, &stack.id, &plan, &tolerances, &cx.session.secrets.borrow());
    changes.sort_by_key(rank);
    // A runbook must not be able to weaken a guard of the settings, so its own `tolerate` does not count.
    let is_destructive =
        Tolerances::of_step(stack, None).effective(&plan).changes.iter().any(|change| change.action <= Action::Forget);
    let identity = pinned.and_then(|pinned| pinned.identity);
    let digest = identity.iter().fold(digest, |digest, identity| files::digest_of(&(digest, identity)));
    let summary = PlanSummary {
        identity,
        approvals_needed: cx.project.config.approvals.needed(is_destructive || step.destroy),
        digest: digest[..16].into(),
        folder: stack.dir.clone(),
        workspace: stack.settings.workspace.clone().unwrap_or("default".into()),
        variable_files: stack.var_files.iter().map(|file| file.to_string()).collect(),
        variables: step.vars.keys().cloned().collect(),
        engine,
        changes,
        outputs,
    };
    SavedPlan { plan, summary, folder: cx.plan_folder(step.id()), inputs, reads, made: None }
}

pub async fn drop_plan(cx: &Context<'_>, step: &ApplyStep, why: Finding) -> Result<()> {
    cx.session.remark(why.step(step.id()).hint("It is planned again. An approval stands if the new plan is the same."));
    discard_plan(cx, step);
    cx.record(Event::PlanDropped { step: step.id().clone() }).await
}

pub fn discard_plan(cx: &Context<'_>, step: &ApplyStep) {
    // There is none before a step's first plan.
    let _ = std::fs::remove_dir_all(cx.plan_folder(step.id()));
}
