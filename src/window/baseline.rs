//! The baseline: where each state stands before the change, and whether its code at base describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use super::bases::{base_of, is_new};
use super::tolerated::{show_tolerated, tolerances_of};
use crate::checks::{PublishedOutputs, describe, moved_since_baseline};
use crate::executor::{Executor, Progress, Session, Stage};
use crate::finding::{Code, Failure, Finding, Result, count, error};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::version_of;
use crate::sandbox::BaseCheckout;
use crate::spec::{Base, Recorded, StackSpec, WindowSpec};
use crate::tf::{PlanRequest, State};

#[derive(Clone, Copy, PartialEq)]
pub enum BaselineMode {
    /// The states must be where the spec has them. The working tree holds the change, so it cannot stand in for a base.
    Compare,
    /// For a spec that is to get its baseline from this. A stack with no base must match the working tree.
    Record,
}

/// The code that a state has to match in order to be clean.
#[derive(Clone, Copy)]
enum CleanCode<'a> {
    Base(&'a BaseCheckout<'a>),
    WorkingTree,
    None,
}

/// For a runner that has one stack's credentials, and so cannot take the whole baseline again.
pub async fn baseline_of_one(
    executor: &dyn Executor,
    spec: &WindowSpec,
    bases: &[BaseCheckout<'_>],
    id: &StackId,
) -> Result<Baseline> {
    let mut baseline = Baseline::take(executor, spec, bases, &[id], BaselineMode::Compare).await?;
    let serial = baseline.rows.get(id).map_or(0, |row| row.serial);
    let hint = format!("Ask its owners what was applied. Then write serial {serial} under `baseline` in the runbook.");
    baseline.findings = Failure(baseline.findings).hint_for(Code::ForeignWrite, &hint).0;
    Ok(baseline)
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Baseline {
    /// A stack that could not be opened has no row.
    pub rows: BTreeMap<StackId, Row>,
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
    pub digests: BTreeMap<String, String>,
}

impl Baseline {
    pub async fn take(
        executor: &dyn Executor,
        spec: &WindowSpec,
        bases: &[BaseCheckout<'_>],
        stacks: &[&StackId],
        mode: BaselineMode,
    ) -> Result<Self> {
        let session = executor.session();
        session.notify(Progress::Stage(Stage::Baseline { stacks: stacks.len() }));
        bases.iter().try_for_each(|base| base.furnish(&session.project.graph, stacks))?;
        let stacks: Vec<_> = stacks.iter().filter_map(|id| spec.stack(id)).collect();
        let results =
            session.each(&stacks, async |stack| stack_baseline(executor, spec, bases, stack, mode).await).await;
        let mut baseline = Self::default();
        for (stack, result) in stacks.iter().zip(results) {
            match result {
                Ok((row, findings)) => {
                    baseline.rows.insert(stack.id.clone(), row);
                    baseline.findings.extend(findings);
                }
                Err(failure) => baseline.findings.extend(failure.0),
            }
        }
        session.fail_if_interrupted().await.map(|()| baseline)
    }

    /// The names of the outputs in each state.
    pub fn published(&self) -> PublishedOutputs {
        self.rows.iter().map(|(id, row)| (id.clone(), row.outputs.clone())).collect()
    }

    /// What a runbook records. A state that is not clean is left out, so that its serial does not vouch for it.
    pub fn recorded(&self) -> BTreeMap<StackId, Recorded> {
        let clean = self.rows.iter().filter(|(_, row)| row.clean);
        clean.map(|(id, row)| (id.clone(), Recorded { serial: row.serial, lineage: row.lineage.clone() })).collect()
    }
}

async fn stack_baseline(
    executor: &dyn Executor,
    spec: &WindowSpec,
    bases: &[BaseCheckout<'_>],
    wanted: &StackSpec,
    mode: BaselineMode,
) -> Result<(Row, Vec<Finding>)> {
    let project = executor.project();
    let (stack, is_applied) = (project.stack(&wanted.id), spec.steps_of(&wanted.id).any(|step| !step.is_owners()));
    if is_applied && stack.runs_remotely() {
        return Err(unsupported(stack).into());
    }
    let state = executor.pull(stack).await?;
    let (marked_new, new) = (wanted.base == Base::New, is_new(wanted, &project.graph, bases));
    let fallback = if mode == BaselineMode::Record { CleanCode::WorkingTree } else { CleanCode::None };
    let code = base_of(wanted, bases).map_or(fallback, CleanCode::Base);
    let recorded = wanted.baseline.as_ref().filter(|_| mode == BaselineMode::Compare);
    let mut findings = match recorded.and_then(|recorded| moved_since_baseline(stack, recorded, &version_of(&state))) {
        Some(moved) => vec![moved],
        None if new => occupied(stack, &state, marked_new).into_iter().collect(),
        None => dirty_plan(executor, spec, stack, &state, code).await.map_or_else(|failure| failure.0, Vec::from_iter),
    };
    let (digests, outputs) = (state.digests(), state.outputs.into_keys().collect());
    let row = Row { serial: state.serial, lineage: state.lineage, clean: findings.is_empty(), new, outputs, digests };
    if is_applied && row.clean {
        // Where no plan has taken the lock, a held one or a lack of write access would otherwise show only mid-window.
        let has_locked = !new && !matches!(code, CleanCode::None);
        findings.extend(locking_fault(executor, stack, (!has_locked).then_some(spec.rules.lock_timeout)).await?);
    }
    Ok((row, findings))
}

fn unsupported(stack: &Stack) -> Finding {
    let finding = error!(
        UnsupportedBackend,
        "{stack} has the {} backend, whose plans run remotely and cannot be saved and checked here", stack.backend.kind
    )
    .stack(&stack.id);
    finding.at(&stack.backend.place)
        .hint("Give its step `applied_by: owner`, so that the window waits while its workspace applies it. Or only `watch` it.")
}

/// Why the stack's backend rules an apply out: its plans run remotely, or it does not lock.
pub async fn unfit_backend(executor: &dyn Executor, stack: &Stack) -> Result<Option<Finding>> {
    if stack.runs_remotely() {
        return Ok(Some(unsupported(stack)));
    }
    let Some(lacking) = executor.init(stack).await?.missing_lock_setting else { return Ok(None) };
    let finding =
        error!(NoLocking, "the backend of {stack} does not lock, so another apply could overwrite ours unseen")
            .stack(&stack.id)
            .hint(format!(
                "Set {lacking}. Or accept the risk, with `allow_no_locking: true` in a stack rule of tforch.yaml."
            ));
    // In a rollback, the rules know a stack whose folder has moved by its old name.
    let by_folder = stack.env.iter().fold(stack.dir.clone(), |dir, env| format!("{dir}@{env}"));
    let is_allowed =
        executor.project().config.allows_no_locking(&[&stack.id, stack.folder_id(), &stack.dir, &by_folder]);
    Ok((!is_allowed).then(|| finding.at(&stack.backend.place)))
}

async fn locking_fault(executor: &dyn Executor, stack: &Stack, try_for: Option<Duration>) -> Result<Option<Finding>> {
    if executor.init(stack).await?.missing_lock_setting.is_some() {
        return unfit_backend(executor, stack).await;
    }
    // Locking a local state that does not exist yet would create its folder.
    let is_there = stack.location.local_path().is_none_or(|path| executor.project().root.join(path).exists());
    let Some(timeout) = try_for.filter(|_| is_there) else { return Ok(None) };
    Ok(executor.try_lock(stack, timeout).await.err().and_then(|failure| failure.0.into_iter().next()))
}

fn occupied(stack: &Stack, state: &State, marked_new: bool) -> Option<Finding> {
    let message =
        format!("{stack} is new, but {} already holds {}", stack.location, count(state.objects.len(), "resource"));
    let hint = match marked_new {
        true => "Check that the state is not another stack's. If it is this one's, remove `new: true`.",
        false => {
            "Check that its backend key was not copied from another stack. If it is already applied, or its state was moved to it, use a base that has it."
        }
    };
    (!state.is_empty()).then(|| Finding::error(Code::BaselineDirty, message).stack(&stack.id).hint(hint))
}

async fn dirty_plan(
    executor: &dyn Executor,
    spec: &WindowSpec,
    stack: &Stack,
    state: &State,
    clean: CleanCode<'_>,
) -> Result<Option<Finding>> {
    let request = PlanRequest::for_changes(BTreeMap::new(), Some(spec.rules.lock_timeout));
    if !matches!(clean, CleanCode::None) && executor.init(stack).await?.lacks_workspace {
        let hint = "Check its name in tforch.yaml. If it is to be created, give its step `new: true`.";
        return Ok(Some(error!(BaselineDirty, "the workspace of {stack} does not exist").stack(&stack.id).hint(hint)));
    }
    let (plan, code) = match clean {
        _ if stack.runs_remotely() => return Ok(None),
        // The base is a revision of this repository only.
        CleanCode::Base(_) if stack.is_in_another_repository => {
            (executor.plan(stack, &request).await?, "its own checkout".into())
        }
        CleanCode::Base(base) => {
            (executor.plan_base(base, stack, &request).await?, format!("its code at {}", base.short_commit()))
        }
        CleanCode::WorkingTree => (executor.plan(stack, &request).await?, "the working tree".into()),
        CleanCode::None => return Ok(None),
    };
    let tolerances = tolerances_of(Some(spec), stack);
    show_tolerated(executor.session(), stack, &tolerances, &plan);
    let effective = match clean {
        CleanCode::Base(base) => tolerances.effective(&plan).without_moved_paths(&base.path_prefix()),
        _ => tolerances.effective(&plan),
    };
    if effective.is_empty() {
        return Ok(None);
    }
    let hint = match clean {
        _ if state.lineage.is_none() => format!(
            "There is no state at {}. Check the backend, the account and the workspace; tforch migrates no state. If the stack was never applied, give its step `new: true`.",
            stack.location
        ),
        CleanCode::WorkingTree => "If this is your own change, name the revision before it with --base. Otherwise have its owners apply or revert it first.".into(),
        _ => "That would ride along with your change. Have its owners apply or revert it first, or correct the base. If it shows on every plan, list it under `tolerate`.".into(),
    };
    let message = format!("{} is not clean: a plan of {code} has changes", stack.with_owners());
    let Session { sources, secrets, .. } = executor.session();
    let mut evidence = describe(&effective, &secrets.borrow());
    if let CleanCode::Base(base) = clean {
        evidence.extend(sources.untracked_configuration(stack));
        evidence.extend(base.ignored_code(&stack.id));
        let ignored = sources.ignored_inputs(stack).into_iter();
        evidence.extend(ignored.map(|file| format!("git ignores {file}, so the base is planned with it as it is now")));
    }
    Ok(Some(Finding::error(Code::BaselineDirty, message).stack(&stack.id).evidence(evidence).hint(hint)))
}
