//! The baseline: where each state stands before the change, and whether its code at base describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use crate::checks::{Tolerances, describe, moved_since_baseline};
use crate::executor::{Progress, Stage, Workbench};
use crate::finding::{Code, Finding, Result, count};
use crate::graph::Stack;
use crate::journal::version_of;
use crate::sandbox::BaseCheckout;
use crate::spec::{Recorded, Runbook};
use crate::tf::{Plan, PlanRequest, State};

/// The code that a state has to match in order to be clean.
#[derive(Clone, Copy)]
pub enum Yardstick<'a> {
    Base(&'a BaseCheckout<'a>),
    WorkingTree,
    /// There is no base, and the working tree already holds the change.
    None,
}

pub struct BaselineRequest<'a> {
    pub stacks: &'a [&'a str],
    /// Those of them that have a step.
    pub applied: &'a [&'a str],
    pub yardstick: Yardstick<'a>,
    pub runbook: Option<&'a Runbook>,
    /// Whether the runbook's recorded serials must still hold.
    pub compares: bool,
    pub lock_timeout: Duration,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Baseline {
    /// A stack that could not be opened has no row.
    pub rows: BTreeMap<String, Row>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Row {
    pub serial: u64,
    pub lineage: Option<String>,
    pub clean: bool,
    /// The stack is expected to have no state yet.
    pub new: bool,
    #[serde(skip)]
    outputs: BTreeSet<String>,
    #[serde(skip)]
    pub(super) digests: BTreeMap<String, String>,
}

impl Baseline {
    pub async fn take(bench: &Workbench<'_>, request: &BaselineRequest<'_>) -> Result<Self> {
        bench.observer.notify(Progress::Stage(Stage::Baseline { stacks: request.stacks.len() }));
        if let Yardstick::Base(base) = request.yardstick {
            base.furnish(&bench.project.graph, request.stacks)?;
        }
        let examined =
            bench.each(request.stacks, async |id| examine(bench, bench.project.stack(id), request).await).await;
        let mut baseline = Self::default();
        for (id, examined) in request.stacks.iter().zip(examined) {
            match examined {
                Ok((row, findings)) => {
                    baseline.rows.insert(id.to_string(), row);
                    baseline.findings.extend(findings);
                }
                Err(failure) => baseline.findings.extend(failure.0),
            }
        }
        if bench.interrupt.is_requested().await {
            return Err(Workbench::interrupted().into());
        }
        Ok(baseline)
    }

    /// The names of the outputs in each state.
    pub fn published(&self) -> BTreeMap<String, BTreeSet<String>> {
        self.rows.iter().map(|(id, row)| (id.clone(), row.outputs.clone())).collect()
    }

    /// What a runbook records. A state that is not clean is left out, so that its serial does not vouch for it.
    pub fn recorded(&self) -> BTreeMap<String, Recorded> {
        let clean = self.rows.iter().filter(|(_, row)| row.clean);
        clean.map(|(id, row)| (id.clone(), Recorded { serial: row.serial, lineage: row.lineage.clone() })).collect()
    }
}

/// The known noise of a stack: from `tforch.yaml`, and from all its steps.
pub fn tolerances_of<'a>(runbook: Option<&'a Runbook>, stack: &'a Stack) -> Tolerances<'a> {
    let steps = runbook.into_iter().flat_map(|runbook| runbook.steps_of(&stack.id));
    Tolerances::new(stack, steps.flat_map(|step| &step.tolerate).map(|entry| &entry.value))
}

/// Tolerated changes are always shown.
pub fn show_tolerated(bench: &Workbench, stack: &Stack, noise: &Tolerances, plan: &Plan) {
    for (address, reason) in noise.tolerated(plan) {
        let address = bench.secrets.borrow().mask_address(&address);
        let message = format!("a change to {address} in {} is tolerated: {reason}", stack.id);
        bench.remark(Finding::note(Code::Tolerated, message).stack(&stack.id).address(&address));
    }
}

async fn examine(bench: &Workbench<'_>, stack: &Stack, request: &BaselineRequest<'_>) -> Result<(Row, Vec<Finding>)> {
    let is_owners = request.runbook.is_some_and(|runbook| runbook.steps_of(&stack.id).all(|step| step.is_owners()));
    let is_applied = request.applied.contains(&stack.id.as_str()) && !is_owners;
    if is_applied && stack.runs_remotely() {
        return Err(unsupported(stack).into());
    }
    let state = bench.pull(stack).await?;
    let marked_new = request.runbook.is_some_and(|runbook| runbook.steps_of(&stack.id).any(|step| step.new));
    let new = marked_new
        || matches!(request.yardstick, Yardstick::Base(base) if !stack.is_in_another_repository && !base.graph.stacks.contains_key(&stack.id));
    let recorded =
        request.runbook.filter(|_| request.compares).and_then(|runbook| runbook.baseline.get(&stack.id.clone().into()));
    let mut findings = match recorded.and_then(|recorded| moved_since_baseline(stack, recorded, &version_of(&state))) {
        Some(moved) => vec![moved],
        None if new => occupied(stack, &state, marked_new).into_iter().collect(),
        None => uncleanliness(bench, stack, &state, request).await.map_or_else(|failure| failure.0, Vec::from_iter),
    };
    let (digests, outputs) = (state.digests(), state.outputs.into_keys().collect());
    let row = Row { serial: state.serial, lineage: state.lineage, clean: findings.is_empty(), new, outputs, digests };
    if is_applied && row.clean {
        // Where no plan has taken the lock, a held one or a lack of write access would otherwise show only mid-window.
        let has_locked = !new && !matches!(request.yardstick, Yardstick::None);
        findings.extend(locking_fault(bench, stack, (!has_locked).then_some(request.lock_timeout)).await?);
    }
    Ok((row, findings))
}

fn unsupported(stack: &Stack) -> Finding {
    let message = format!(
        "{} has the {} backend, whose plans run remotely and cannot be saved and checked here",
        stack.id, stack.backend.kind
    );
    let finding = Finding::error(Code::UnsupportedBackend, message).stack(&stack.id);
    stack
        .backend
        .place
        .iter()
        .fold(finding, Finding::at)
        .hint("Give its step `applied_by: owner`, so that the window waits while its workspace applies it. Or only `watch` it.")
}

/// Why the stack's backend rules an apply out: its plans run remotely, or it does not lock.
pub async fn unfit_backend(bench: &Workbench<'_>, stack: &Stack) -> Result<Option<Finding>> {
    if stack.runs_remotely() {
        return Ok(Some(unsupported(stack)));
    }
    let Some(lacking) = bench.missing_lock_setting(&*bench.workdir(stack).await?, stack) else { return Ok(None) };
    let finding = Finding::error(
        Code::NoLocking,
        format!("the backend of {} does not lock, so another apply could overwrite ours unseen", stack.id),
    )
    .stack(&stack.id)
    .hint(format!("Set {lacking}. Or accept the risk, with `allow_no_locking: true` in a stack rule of tforch.yaml."));
    // On the way back, the rules know a stack whose folder has moved by its old name.
    let by_folder = stack.env.iter().fold(stack.dir.clone(), |dir, env| format!("{dir}@{env}"));
    let is_allowed = bench.project.config.allows_no_locking(&[&stack.id, stack.folder_id(), &stack.dir, &by_folder]);
    Ok((!is_allowed).then(|| stack.backend.place.iter().fold(finding, Finding::at)))
}

async fn locking_fault(bench: &Workbench<'_>, stack: &Stack, try_for: Option<Duration>) -> Result<Option<Finding>> {
    if bench.missing_lock_setting(&*bench.workdir(stack).await?, stack).is_some() {
        return unfit_backend(bench, stack).await;
    }
    // Locking a local state that does not exist yet would create its folder.
    let is_there = stack.location.local_path().is_none_or(|path| bench.project.root.join(path).exists());
    let Some(timeout) = try_for.filter(|_| is_there) else { return Ok(None) };
    Ok(bench.try_lock(stack, timeout).await.err().and_then(|failure| failure.0.into_iter().next()))
}

fn occupied(stack: &Stack, state: &State, marked_new: bool) -> Option<Finding> {
    let message =
        format!("{} is new, but {} already holds {}", stack.id, stack.location, count(state.objects.len(), "resource"));
    let hint = match marked_new {
        true => "Check that the state is not another stack's. If it is this one's, remove `new: true`.",
        false => {
            "Check that its backend key was not copied from another stack. If it is already applied, or its state was moved to it, use a base that has it."
        }
    };
    (!state.is_empty()).then(|| Finding::error(Code::BaselineDirty, message).stack(&stack.id).hint(hint))
}

async fn uncleanliness(
    bench: &Workbench<'_>,
    stack: &Stack,
    state: &State,
    request: &BaselineRequest<'_>,
) -> Result<Option<Finding>> {
    let plan_request = PlanRequest { lock: Some(request.lock_timeout), for_changes_only: true, ..Default::default() };
    if !matches!(request.yardstick, Yardstick::None) && bench.workdir(stack).await?.lacks_workspace() {
        let finding = Finding::error(Code::BaselineDirty, format!("the workspace of {} does not exist", stack.id))
            .stack(&stack.id);
        return Ok(Some(
            finding.hint("Check its name in tforch.yaml. If it is to be created, give its step `new: true`."),
        ));
    }
    let (plan, code) = match request.yardstick {
        _ if stack.runs_remotely() => return Ok(None),
        // The base is a revision of this repository only.
        Yardstick::Base(_) if stack.is_in_another_repository => {
            (bench.plan(stack, &plan_request).await?, "its own checkout".into())
        }
        Yardstick::Base(base) => {
            (bench.plan_base(base, stack, &plan_request).await?, format!("its code at {}", base.short_commit()))
        }
        Yardstick::WorkingTree => (bench.plan(stack, &plan_request).await?, "the working tree".into()),
        Yardstick::None => return Ok(None),
    };
    let noise = tolerances_of(request.runbook, stack);
    show_tolerated(bench, stack, &noise, &plan);
    let effective = match request.yardstick {
        Yardstick::Base(base) => noise.effective(&plan).without_moved_paths(&base.path_prefix()),
        _ => noise.effective(&plan),
    };
    if effective.is_empty() {
        return Ok(None);
    }
    let hint = match request.yardstick {
        _ if state.lineage.is_none() => format!(
            "There is no state at {}. Check the backend, the account and the workspace; tforch migrates no state. If the stack was never applied, give its step `new: true`.",
            stack.location
        ),
        Yardstick::WorkingTree => "If this is your own change, name the revision before it with --base. Otherwise have its owners apply or revert it first.".into(),
        _ => "That would ride along with your change. Have its owners apply or revert it first, or correct the base. If it is known noise, list it under `tolerate`.".into(),
    };
    let message = format!("{}{} is not clean: a plan of {code} has changes", stack.id, stack.owned_by());
    let mut evidence = describe(&effective, &bench.secrets.borrow());
    if let Yardstick::Base(base) = request.yardstick {
        evidence.extend(bench.sources.untracked_configuration(stack));
        evidence.extend(base.ignored_code(&stack.id));
        let ignored = bench.sources.ignored_inputs(stack).into_iter();
        evidence.extend(ignored.map(|file| format!("git ignores {file}, so the base is planned with it as it is now")));
    }
    Ok(Some(Finding::error(Code::BaselineDirty, message).stack(&stack.id).evidence(evidence).hint(hint)))
}
