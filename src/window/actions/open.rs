//! Opening a window: everything that can be known before the first apply, checked before it.

use std::collections::{BTreeMap, BTreeSet};

use super::approve_window::{is_unattended, to_be_approved, will_wait};
use super::context::Context;
use super::per_stack::{recorded_baselines, recorded_rehearsal};
use super::rules::{check_hours, preflight};
use super::staleness::restore_built_files;
use crate::checks::{PublishedOutputs, Revisions, Rule, describe, order_constraints, scan_faults};
use crate::executor::Progress;
use crate::finding::{Code, Failure, Finding, Result, error, join, warning};
use crate::graph::Stack;
use crate::ids::{CommitId, StackId, StepId};
use crate::journal::{DroppedRead, Event, Halt, PinnedInputs, PinnedStack, Rehearsal, Shown, StateVersions};
use crate::rehearsal::Method;
use crate::sandbox::{BaseCheckout, version_note};
use crate::spec::Base;
use crate::tf::PlanRequest;
use crate::window::baseline::{Baseline, BaselineMode, BaselineRequest};
use crate::window::bases::{check_out_base, common_base, is_new};
use crate::window::pins::{base_consumers, basis, pin, pin_stack, pin_unopened};
use crate::window::rehearse::SpecRehearsal;
use crate::window::revalidate::published_in;
use crate::window::schedule::RunStage;
use crate::window::state_digests::keep_digests;
use crate::window::tolerated::tolerances_of;
use crate::window::validate::validate;

pub async fn open(cx: &Context<'_>) -> Result<RunStage> {
    restore_built_files(cx);
    let (session, spec, before, graph) = (cx.session, cx.spec, &*cx.before, &cx.project.graph);
    let stacks = spec.stack_ids();
    let (applied, watched): (Vec<&StackId>, Vec<&StackId>) = stacks.iter().partition(|id| spec.has_step(id));
    // No engine is started on code that cannot be read. The warnings come with the rest of the validation.
    Failure::if_errors(scan_faults(graph, &applied, &watched))?;
    // A window that waits for its first approval keeps its base, even if the branch that named it has moved on.
    let is_waiting = matches!(before.halt, Halt::Paused);
    let pinned_base = before.pinned.as_ref().filter(|_| is_waiting).and_then(|it| it.base.as_ref());
    let checkout = check_out_base(cx.project, spec, pinned_base)?;
    let base = checkout.as_ref();
    check_hours(cx)?;
    preflight(cx).await?;

    let opened = cx.opened_stacks();
    let request =
        BaselineRequest { executor: cx.executor, spec, records: cx.records, base, mode: BaselineMode::Compare };
    let mut baseline = Baseline::pull(request, &opened).await?;
    let mut states = session.seen.borrow().clone();
    states.retain(|id, _| opened.contains(&id));
    let mut findings = cx.survey.map(|survey| survey.findings.clone()).unwrap_or_default();
    findings.extend(unchecked_warning(cx, &baseline));
    let kept: Vec<_> = applied.iter().copied().filter(|id| spec.steps_of(id).any(|step| !step.destroy)).collect();
    findings.extend(session.sources.unpublished(&kept)?);
    let basis = cx.only.map(|_| basis(session, spec, base.map(|base| &base.commit)));
    findings.extend(basis.iter().flat_map(|basis| recorded_baselines(cx, before, basis, &mut states)));

    let recorded = if spec.goes_by_records() { cx.records.dropped_reads(graph) } else { Vec::new() };
    let published = published_outputs(cx, &states, base).await;
    let revisions = Revisions { recorded: &recorded, ..Revisions::new(graph, base, &published) };
    let mut dropped: Vec<DroppedRead> = revisions.dropped_reads();
    dropped.retain(|read| spec.has_step(&read.producer));
    findings.extend(validate(spec, &revisions, &dropped, &|step| is_ahead(cx, step.id())).before_plans());
    // With one step in a runbook there is nothing to foresee: its real plan comes next anyway.
    let rehearses = cx.options.rehearses && (spec.steps.len() > 1 || spec.is_everyday());
    let is_refused = baseline.has_errors() || findings.iter().any(Finding::is_error);
    let plans = if rehearses && basis.is_none() && !is_refused { Some(rehearse_all(cx).await?) } else { None };
    // `apply` has rehearsed already, which spares most plans of a base also where it is refused.
    let rehearsed = plans.as_ref().map(|it| &it.rehearsed).or(cx.survey.and_then(|it| it.rehearsed.as_ref()));
    let is_still_to_check = |id: &&StackId| !spec.has_step(id) || spec.steps_of(id).any(|step| is_ahead(cx, step.id()));
    baseline.plan(request, &Vec::from_iter(opened.iter().copied().filter(is_still_to_check)), rehearsed).await?;
    cx.fail_on_errors(baseline_findings(cx, &mut baseline).into_iter().chain(findings))?;

    let changed = base.map(|base| base.repo.changed_since(&base.commit)).transpose()?.unwrap_or_default();
    let known = what_is_known(cx, base, &baseline, basis.as_ref());
    session
        .fail_on_errors(known.iter().flat_map(|it| it.versions.iter().map(|change| version_note(&it.id, change))))?;
    let base_consumers = base.map(|base| base_consumers(spec, graph, &base.graph)).unwrap_or_default();
    let commit = base.map(|base| base.commit.clone()).or_else(|| base_for_rollback(cx));
    // A plan in the working tree must not come upon the base checkout, as a `fileset` over the root would.
    drop(checkout);
    preview_watched_stacks(cx, &changed, &known).await?;
    let mut stack_pins = Vec::new();
    for (stack, known) in known.into_iter().map(|known| (cx.project.stack(&known.id), known)) {
        stack_pins.push(match cx.opens(&stack.id) {
            true => pin_stack(cx.executor, spec, stack, known).await?,
            false => pin_unopened(session, spec, stack, known),
        });
    }
    let (rehearsal, shown) = match (&plans, &basis) {
        (Some(plans), _) => {
            judge(cx, plans, &dropped, &stack_pins).map(|(rehearsal, shown)| (Some(rehearsal), shown))?
        }
        (None, Some(basis)) if rehearses => (recorded_rehearsal(cx, before, basis)?, None),
        _ => (None, None),
    };
    baseline.rows.iter().for_each(|(id, row)| keep_digests(cx.window, &states[id], &row.digests));
    let pinned = PinnedInputs { base_consumers, ..pin(session, spec, stack_pins, commit, dropped) };
    let stage = if shown.is_some() { RunStage::Shown } else { RunStage::Checked };
    let (rehearsal, shown) =
        (rehearsal.map(|rehearsal| Event::Rehearsed { rehearsal }), shown.map(|shown| Event::Shown { shown }));
    for event in [Event::Opened { pinned, states }].into_iter().chain(rehearsal).chain(shown) {
        cx.record(event).await?;
    }
    Ok(stage)
}

/// Only `apply` and `destroy` open a window again in which a step has been applied.
fn is_ahead(cx: &Context<'_>, step: &StepId) -> bool {
    !(cx.before.is_finished(step) && cx.before.has_begun(step))
}

fn baseline_findings(cx: &Context<'_>, baseline: &mut Baseline) -> Vec<Finding> {
    let hint = match cx.spec.is_everyday() {
        true => "Ask its owners what was applied, and check that no pipeline is running.".into(),
        false => format!(
            "Ask its owners what was applied. Then take the baseline again: {}",
            cx.window.commands.to("baseline")
        ),
    };
    Failure(std::mem::take(&mut baseline.findings)).hint_for(Code::ForeignWrite, &hint).0
}

/// What the base, the baseline and earlier runs tell of each stack, for its pin.
fn what_is_known(
    cx: &Context<'_>,
    base: Option<&BaseCheckout>,
    baseline: &Baseline,
    basis: Option<&String>,
) -> Vec<PinnedStack> {
    let before = &cx.before;
    let known = |wanted: &crate::spec::StackSpec| {
        let stack = cx.project.stack(&wanted.id);
        // A plan that waits for the first approval was made, and perhaps approved, as the account of that time.
        let waiting =
            before.pinned_stack(&stack.id).filter(|_| before.awaiting_approval().is_some() || before.has_applied());
        let taken = before.baselines.get(&stack.id).filter(|it| Some(&it.basis) == basis);
        let identity = waiting.and_then(|it| it.identity.clone()).or_else(|| taken?.identity.clone());
        let versions =
            base.iter().filter(|_| cx.spec.has_step(&stack.id)).flat_map(|it| it.version_changes(cx.project, stack));
        PinnedStack {
            id: stack.id.clone(),
            identity: wanted.identity.clone().or(identity),
            versions: versions.collect(),
            former_id: base.and_then(|base| base.former_ids.get(&stack.id)).cloned(),
            new: is_new(wanted, &cx.project.graph, base) || waiting.is_some_and(|it| it.new && before.has_applied()),
            drift: baseline
                .rows
                .get(&stack.id)
                .map(|row| &row.drift)
                .or(taken.map(|it| &it.drift))
                .cloned()
                .unwrap_or_default(),
            ..PinnedStack::default()
        }
    };
    cx.spec.stacks.iter().map(known).collect()
}

/// Once a step is applied, the records no longer tell what came before the window.
fn base_for_rollback(cx: &Context<'_>) -> Option<CommitId> {
    let Some(pinned) = cx.before.pinned.as_ref().filter(|_| cx.before.has_applied()) else {
        return cx.spec.has_bases.then(|| common_base(cx.project, &cx.session.sources, cx.spec, cx.records))?;
    };
    let has_same_stacks = cx.spec.stacks.iter().all(|stack| cx.before.pinned_stack(&stack.id).is_some());
    pinned.base.clone().filter(|_| has_same_stacks).map(|(_, commit)| commit)
}

fn unchecked_warning(cx: &Context<'_>, baseline: &Baseline) -> Option<Finding> {
    let is_unchecked = |id: &&StackId| {
        cx.spec.stack(id).is_some_and(|it| it.base == Base::Unknown && (it.baseline.is_none() || cx.spec.has_bases))
    };
    // `apply` says why it has no base for a stack.
    let is_unchecked = |id: &&StackId| !cx.spec.is_everyday() && is_unchecked(id);
    let unchecked: Vec<_> = baseline.rows.keys().filter(is_unchecked).collect();
    let hint =
        "Somebody else's unapplied change would ride along, so read each plan. Setting `base` lets tforch check.";
    let finding = warning!(BaselineUnchecked, "nothing shows that {} was clean before this change", join(&unchecked));
    Some(finding.stack(unchecked.first()?).hint(hint))
}

/// The outputs in the window's states, and in those outside it from which a step reads an output that is new since base.
async fn published_outputs(
    cx: &Context<'_>,
    states: &StateVersions,
    base: Option<&BaseCheckout<'_>>,
) -> PublishedOutputs {
    let mut published = published_in(states);
    let revisions = Revisions::new(&cx.project.graph, base, &published);
    let (constraints, _) = order_constraints(&revisions, &BTreeMap::new());
    let awaited = constraints.into_iter().filter(|it| it.rule == Rule::ReadsAdded && cx.spec.has_step(&it.consumer));
    let is_outside = |id: &StackId| cx.spec.stack(id).is_none() && cx.opens(id);
    let outside: BTreeSet<_> = awaited.map(|edge| edge.producer).filter(is_outside).collect();
    let states = cx.session.each(&outside, async |id| cx.executor.pull(cx.project.stack(id)).await).await;
    for (id, state) in outside.into_iter().zip(states) {
        // The consumer may be allowed to read a state that cannot be opened here. Its own plan will tell.
        let declared = || cx.project.stack(&id).outputs.keys().map(|name| name.to_string()).collect();
        published.insert(id.clone(), state.map_or_else(|_| declared(), |state| state.outputs.into_keys().collect()));
    }
    published
}

/// Plans the watched stacks that have been edited.
async fn preview_watched_stacks(cx: &Context<'_>, changed: &BTreeSet<String>, stacks: &[PinnedStack]) -> Result<()> {
    let is_edited = |it: &&PinnedStack| {
        !cx.spec.has_step(&it.id)
            && cx.opens(&it.id)
            && !cx.session.sources.among(cx.project.stack(&it.id), changed).is_empty()
    };
    let previews =
        cx.session.each(stacks.iter().filter(is_edited), async |it| preview_watched(cx, &it.id, &it.drift).await).await;
    cx.session.fail_on_errors(previews.into_iter().filter_map(Result::err).flat_map(|failure| failure.0))
}

async fn rehearse_all<'a>(cx: &Context<'a>) -> Result<SpecRehearsal<'a>> {
    let is_everyday = cx.spec.is_everyday();
    // Where the record is likely to spare the base's plan, this one has to find a lock that is held.
    let lock = |stack: &Stack| {
        let seen = cx.session.seen.borrow().get(&stack.id).cloned().filter(|seen| seen.lineage.is_some())?;
        let is_applied = cx.spec.steps_of(&stack.id).any(|step| !step.is_owners());
        let is_recorded = cx.records.of(&stack.id).is_some_and(|it| it.is_at(seen.serial, seen.lineage.as_ref()));
        (is_everyday || (is_applied && is_recorded && stack.is_closed())).then_some(cx.spec.rules.lock_timeout)
    };
    let method =
        Method { keeps: true, reuses: true, prepares: is_everyday, plans_once: is_everyday, lock: Some(&lock) };
    let earlier = cx.survey.and_then(|survey| survey.rehearsed.as_ref());
    SpecRehearsal::of(cx.spec, cx.executor, |step| is_ahead(cx, step), method, earlier).await
}

/// Shows the rehearsal, and fails if it would be refused. With no runbook, it is then to be approved as a whole.
fn judge(
    cx: &Context<'_>,
    plans: &SpecRehearsal,
    dropped: &[DroppedRead],
    pins: &[PinnedStack],
) -> Result<(Rehearsal, Option<Shown>)> {
    let shown = if cx.spec.is_everyday() { to_be_approved(cx, plans, pins) } else { None };
    let is_unattended = shown.as_ref().map_or(cx.options.auto_approve, |shown| is_unattended(cx, shown));
    let (rehearsal, findings) = plans.judge(cx.session, dropped, is_unattended);
    // The status of a window that waits shows it.
    if findings.iter().any(Finding::is_error) || !shown.as_ref().is_some_and(|shown| will_wait(cx, shown)) {
        cx.session.notify(Progress::Rehearsed(&rehearsal));
    }
    cx.fail_on_errors(findings).map(|()| (rehearsal, shown))
}

/// A watched stack whose own code has changed would fail the final check.
async fn preview_watched(cx: &Context<'_>, id: &StackId, drift: &[String]) -> Result<()> {
    let stack = cx.project.stack(id);
    if stack.runs_remotely() || cx.spec.is_out_of_scope(id) {
        return Ok(());
    }
    let hint = "A watched stack's plan must stay empty. Make it a step, or take its change out of the working tree.";
    let plan = cx.executor.plan(stack, &PlanRequest::for_changes(BTreeMap::new(), None)).await;
    let plan = plan.map_err(|failure| failure.hint_for(Code::PlanFailed, hint))?;
    let effective = tolerances_of(None, stack).effective(&plan).without(drift, &cx.session.secrets.borrow());
    let finding = error!(NotConverged, "{id} is only watched, but its code has changed and its plan is not empty");
    let finding = finding.stack(id).evidence(describe(&effective, &cx.session.secrets.borrow())).hint(hint);
    if effective.is_empty() { Ok(()) } else { Err(finding.into()) }
}
