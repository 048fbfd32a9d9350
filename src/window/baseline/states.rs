//! Taking a baseline, in two parts: the states are pulled before a rehearsal, and planned after it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::backend::{locking_fault, unsupported};
use super::clean::{CleanCheck, CleanCode};
use super::shortcuts::Shortcut;
use crate::checks::{PublishedOutputs, moved_since_baseline};
use crate::executor::{Executor, Progress, Stage};
use crate::finding::{Code, Failure, Finding, Result, count};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::version_of;
use crate::rehearsal::Rehearsed;
use crate::sandbox::BaseCheckout;
use crate::spec::{Base, Recorded, StackSpec, WindowSpec};
use crate::tf::State;
use crate::window::bases::{check_out, is_new};
use crate::window::records::Records;

#[derive(Clone, Copy, PartialEq)]
pub enum BaselineMode {
    /// The states must be where the spec has them. The working tree holds the change, so it cannot stand in for a base.
    Compare,
    /// As `Compare`, for a stack that is first opened after others have been applied. No plan of it would be clean.
    Late,
    /// For a spec that is to get its baseline from this. A stack with no base must match the working tree.
    Record,
    /// As `Compare`, but no lock is taken.
    Look,
}

#[derive(Clone, Copy)]
pub struct BaselineRequest<'a> {
    pub executor: &'a dyn Executor,
    pub spec: &'a WindowSpec,
    pub records: &'a Records,
    /// The window's one base.
    pub base: Option<&'a BaseCheckout<'a>>,
    pub mode: BaselineMode,
}

/// For a runner that has one stack's credentials, and so cannot take the whole baseline again.
pub async fn baseline_of_one(request: BaselineRequest<'_>, id: &StackId) -> Result<Baseline> {
    let mut baseline = Baseline::take(request, &[id], None).await?;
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
    /// For a watched stack, as in `PinnedStack`.
    #[serde(skip)]
    pub drift: Vec<String>,
}

impl Baseline {
    pub async fn take(
        request: BaselineRequest<'_>,
        stacks: &[&StackId],
        rehearsed: Option<&Rehearsed<'_>>,
    ) -> Result<Self> {
        let mut baseline = Self::pull(request, stacks).await?;
        baseline.plan(request, stacks, rehearsed).await.map(|()| baseline)
    }

    pub async fn pull(request: BaselineRequest<'_>, stacks: &[&StackId]) -> Result<Self> {
        let (session, mut baseline) = (request.executor.session(), Self::default());
        let stacks: Vec<_> = stacks.iter().filter_map(|id| request.spec.stack(id)).collect();
        for it in stacks.iter().filter(|_| request.spec.has_bases && !request.spec.is_everyday()) {
            request.records.find_later_commit(&session.sources, request.executor.stack(&it.id));
        }
        for (stack, result) in stacks.iter().zip(session.each(&stacks, async |it| pull_one(request, it).await).await) {
            match result {
                Ok((row, fault)) => {
                    baseline.rows.insert(stack.id.clone(), row);
                    baseline.findings.extend(fault);
                }
                Err(failure) => baseline.findings.extend(failure.0),
            }
        }
        session.fail_if_interrupted().await.map(|()| baseline)
    }

    /// Checks those of `stacks` whose states are in order. A rehearsal may show that a stack needs no plan for that.
    pub async fn plan(
        &mut self,
        request: BaselineRequest<'_>,
        stacks: &[&StackId],
        rehearsed: Option<&Rehearsed<'_>>,
    ) -> Result<()> {
        let BaselineRequest { executor, spec, records, base, mode } = request;
        let (session, project) = (executor.session(), executor.project());
        let is_open = |it: &&StackSpec| self.rows.get(&it.id).is_some_and(|row| row.clean);
        let stacks: Vec<_> = stacks.iter().filter_map(|id| spec.stack(id)).filter(is_open).collect();
        let lock = (mode != BaselineMode::Look).then_some(spec.rules.lock_timeout);
        let check = |id: &StackId| CleanCheck { executor, spec, records, stack: project.stack(id), rehearsed, lock };
        let revision_of = |it: &'_ StackSpec| match &it.base {
            Base::Revision(_) if self.rows[&it.id].new || mode == BaselineMode::Late => None,
            Base::Revision(revision) => Some(base.map_or_else(|| revision.clone(), |base| base.commit.to_string())),
            _ => None,
        };
        let shortcut = async |it: &&StackSpec| Shortcut::find(&check(&it.id), revision_of(it).as_deref()).await;
        let shortcuts = session.each(&stacks, shortcut).await;

        let mut by_revision = BTreeMap::<String, Vec<&StackId>>::new();
        for (stack, _) in stacks.iter().zip(&shortcuts).filter(|(_, shortcut)| shortcut.needs_base_plan()) {
            revision_of(stack)
                .into_iter()
                .for_each(|revision| by_revision.entry(revision).or_default().push(&stack.id));
        }
        if !spec.is_everyday() || !by_revision.is_empty() {
            session.notify(Progress::Stage(Stage::Baseline { stacks: stacks.len() }));
        }
        let own = by_revision.keys().filter(|_| base.is_none()).map(|it| Ok(check_out(project, spec, it)?.named(it)));
        let own = own.collect::<Result<Vec<_>>>()?;
        let checkout = |revision: &String| base.or_else(|| own.iter().find(|it| it.revision == *revision));
        for (revision, planned) in &by_revision {
            checkout(revision).into_iter().try_for_each(|it| it.furnish(&project.graph, planned))?;
        }

        let judge = async |(wanted, shortcut): (&&StackSpec, &Shortcut<'_>)| {
            let (check, is_watched) = (check(&wanted.id), !spec.has_step(&wanted.id));
            let code = match revision_of(wanted).filter(|_| shortcut.needs_base_plan()).and_then(|it| checkout(&it)) {
                Some(checkout) => Some(CleanCode::Base(checkout)),
                None if matches!(shortcut, Shortcut::RehearsalIsBase) => Some(CleanCode::Rehearsed),
                None if self.rows[&wanted.id].new || wanted.base != Base::Unknown => None,
                None if mode == BaselineMode::Late => None,
                None if mode == BaselineMode::Record && !spec.has_bases => Some(CleanCode::WorkingTree),
                None => is_watched.then_some(CleanCode::WorkingTree),
            };
            let (mut findings, drift) = match code {
                Some(code) => check.run(code).await.unwrap_or_else(|failure| (failure.0, Vec::new())),
                None => Default::default(),
            };
            if findings.is_empty() && code.is_some() {
                shortcut.remember_clean();
            }
            let is_clean = !findings.iter().any(Finding::is_error);
            if let Some(timeout) = lock.filter(|_| is_clean && is_applied(spec, &wanted.id)) {
                let fault = locking_fault(executor, check.stack, timeout).await;
                findings.extend(fault.map_or_else(|failure| failure.0, Vec::from_iter));
            }
            (is_clean, findings, drift)
        };
        let results = session.each(stacks.iter().zip(&shortcuts), judge).await;
        for (stack, (is_clean, findings, drift)) in stacks.iter().zip(results) {
            self.findings.extend(findings);
            self.rows
                .entry(stack.id.clone())
                .and_modify(|row| (row.clean, row.drift) = (is_clean && drift.is_empty(), drift));
        }
        session.fail_if_interrupted().await
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// The names of the outputs in each state.
    pub fn published(&self) -> PublishedOutputs {
        self.rows.iter().map(|(id, row)| (id.clone(), row.outputs.clone())).collect()
    }

    /// What a runbook records. A state that is not clean is left out, so that its serial does not vouch for it.
    pub fn recorded(&self) -> BTreeMap<StackId, Recorded> {
        let clean = self.rows.iter().filter(|(_, row)| row.clean || !row.drift.is_empty());
        clean.map(|(id, row)| (id.clone(), Recorded { serial: row.serial, lineage: row.lineage.clone() })).collect()
    }
}

fn is_applied(spec: &WindowSpec, stack: &StackId) -> bool {
    spec.steps_of(stack).any(|step| !step.is_owners())
}

async fn pull_one(request: BaselineRequest<'_>, wanted: &StackSpec) -> Result<(Row, Option<Finding>)> {
    let BaselineRequest { executor, spec, records, base, mode } = request;
    let (project, stack) = (executor.project(), executor.stack(&wanted.id));
    if is_applied(spec, &stack.id) && stack.runs_remotely() {
        return Err(unsupported(stack).into());
    }
    let state = executor.pull(stack).await?;
    let (marked_new, new) = (wanted.base == Base::New, is_new(wanted, &project.graph, base));
    let recorded = wanted.baseline.as_ref().filter(|_| mode != BaselineMode::Record);
    let unlike_record = || records.fault(&stack.id).or_else(|| records.other_state(stack, state.lineage.as_ref()));
    let fault = (spec.goes_by_records().then(unlike_record).flatten())
        .or_else(|| moved_since_baseline(stack, recorded?, &version_of(&state)))
        .or_else(|| occupied(stack, &state, marked_new).filter(|_| new));
    let (digests, outputs) = (state.digests(), state.outputs.into_keys().collect());
    let (serial, lineage, drift) = (state.serial, state.lineage, Vec::new());
    Ok((Row { serial, lineage, clean: fault.is_none(), new, outputs, digests, drift }, fault))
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
