//! Opening a window: everything that can be known before the first apply, checked before it.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::per_stack::{recorded_baselines, recorded_rehearsal};
use super::rules::{check_hours, preflight};
use super::staleness::restore_built_files;
use crate::checks::{PublishedOutputs, Revisions, Rule, describe, order_constraints, scan_faults};
use crate::executor::Progress;
use crate::finding::{Code, Failure, Finding, Result, error, join, warning};
use crate::ids::StackId;
use crate::journal::{DroppedRead, Event, Halt, PinnedInputs, PinnedStack, Rehearsal, StateVersions};
use crate::sandbox::{BaseCheckout, version_note};
use crate::tf::PlanRequest;
use crate::window::baseline::{Baseline, BaselineMode};
use crate::window::bases::{check_out_bases, is_new};
use crate::window::pins::{base_consumers, basis, pin, pin_stack, pin_unopened};
use crate::window::rehearse::rehearse_steps;
use crate::window::revalidate::published_in;
use crate::window::state_digests::keep_digests;
use crate::window::tolerated::tolerances_of;
use crate::window::validate::validate;

pub async fn open(cx: &Context<'_>) -> Result<()> {
    restore_built_files(cx);
    let (session, spec, before, graph) = (cx.session, cx.spec, &*cx.before, &cx.project.graph);
    let stacks = spec.stack_ids();
    let (applied, watched): (Vec<&StackId>, Vec<&StackId>) = stacks.iter().partition(|id| spec.has_step(id));
    // No engine is started on code that cannot be read. The warnings come with the rest of the validation.
    Failure::if_errors(scan_faults(graph, &applied, &watched))?;
    // A window that waits for its first approval keeps its base, even if the branch that named it has moved on.
    let is_waiting = matches!(before.halt, Halt::Paused);
    let pinned_base = before.pinned.as_ref().filter(|_| is_waiting).and_then(|it| it.base.as_ref());
    let bases = check_out_bases(cx.project, spec, pinned_base)?;
    let base = spec.base.as_ref().and(bases.first());
    check_hours(cx)?;
    preflight(cx).await?;

    let opened = cx.opened_stacks();
    let mut baseline = Baseline::take(cx.executor, spec, &bases, &opened, BaselineMode::Compare).await?;
    let again = cx.window.commands.to("baseline");
    let hint = format!("Ask its owners what was applied. Then take the baseline again: {again}");
    let Failure(mut findings) = Failure(std::mem::take(&mut baseline.findings)).hint_for(Code::ForeignWrite, &hint);
    let mut states = session.seen.borrow().clone();
    states.retain(|id, _| opened.contains(&id));
    findings.extend(unchecked_warning(cx, &baseline).filter(|_| base.is_none()));
    findings.extend(session.sources.unpublished(&applied)?);
    let basis = cx.only.map(|_| basis(session, spec, base.map(|base| &base.commit)));
    findings.extend(basis.iter().flat_map(|basis| recorded_baselines(cx, before, basis, &mut states)));

    let published = published_outputs(cx, &states, base).await;
    let revisions = Revisions::new(graph, base, &published);
    let mut dropped: Vec<DroppedRead> = revisions.dropped_reads();
    dropped.retain(|read| spec.has_step(&read.producer));
    findings.extend(validate(cx.spec, &revisions, &dropped, &|_| true).before_plans());
    session.fail_on_errors(findings)?;

    let changed = base.map(|base| base.repo.changed_since(&base.commit)).transpose()?.unwrap_or_default();
    // A plan in the working tree must not come upon the base checkout, as a `fileset` over the root would.
    let versions = |id| base.iter().flat_map(|base| base.version_changes(cx.project, cx.project.stack(id))).collect();
    let versions: BTreeMap<&StackId, Vec<String>> = applied.iter().map(|id| (*id, versions(id))).collect();
    session.fail_on_errors(versions.iter().flat_map(|(id, changes)| changes.iter().map(|it| version_note(id, it))))?;
    let lacks_state = |id: &&StackId| spec.stack(id).is_some_and(|it| is_new(it, graph, &bases));
    let new: Vec<_> = stacks.iter().copied().filter(lacks_state).collect();
    let base_consumers = base.map(|base| base_consumers(spec, graph, &base.graph)).unwrap_or_default();
    let (commit, former_ids) = base.map(|base| (base.commit.clone(), base.former_ids.clone())).unzip();
    drop(bases);
    preview_watched_stacks(cx, &changed, &watched).await?;
    // With one step there is nothing to foresee: its real plan comes next anyway.
    let rehearsal = match &basis {
        _ if !cx.options.rehearses || spec.steps.len() == 1 => None,
        Some(basis) => recorded_rehearsal(cx, before, basis)?,
        None => Some(rehearse_all(cx, &dropped).await?),
    };
    baseline.rows.iter().for_each(|(id, row)| keep_digests(cx.window, &states[id], &row.digests));
    let mut stack_pins = Vec::new();
    for stack in stacks.iter().map(|id| session.project.stack(id)) {
        // A plan that waits for the first approval was made, and perhaps approved, as the account of that time.
        let waiting = before.pinned.iter().filter(|_| before.awaiting_approval().is_some()).flat_map(|it| &it.stacks);
        let baseline = before.baselines.get(&stack.id).filter(|it| Some(&it.basis) == basis.as_ref());
        let identity = waiting.filter(|it| it.id == stack.id).find_map(|it| it.identity.clone());
        let identity = identity.or_else(|| baseline?.identity.clone());
        let identity = spec.stack(&stack.id).and_then(|it| it.identity.clone()).or(identity);
        let versions = versions.get(&stack.id).cloned().unwrap_or_default();
        let former_id = former_ids.as_ref().and_then(|ids| ids.get(&stack.id)).cloned();
        let known =
            PinnedStack { identity, versions, former_id, new: new.contains(&&stack.id), ..PinnedStack::default() };
        stack_pins.push(if cx.opens(&stack.id) {
            pin_stack(cx.executor, spec, stack, known).await?
        } else {
            pin_unopened(session, spec, stack, known)
        });
    }
    let pinned = PinnedInputs { base_consumers, ..pin(session, spec, stack_pins, commit, dropped) };
    cx.record(Event::Opened { pinned, states }).await?;
    let Some(rehearsal) = rehearsal else { return Ok(()) };
    cx.record(Event::Rehearsed { rehearsal }).await
}

fn unchecked_warning(cx: &Context<'_>, baseline: &Baseline) -> Option<Finding> {
    let is_unchecked =
        |id: &&StackId| !baseline.rows[*id].new && cx.spec.stack(id).is_some_and(|it| it.baseline.is_none());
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
async fn preview_watched_stacks(cx: &Context<'_>, changed: &BTreeSet<String>, watched: &[&StackId]) -> Result<()> {
    let is_edited =
        |id: &&&StackId| cx.opens(id) && !cx.session.sources.among(cx.project.stack(id), changed).is_empty();
    let previews = cx.session.each(watched.iter().filter(is_edited), async |id| preview_watched(cx, id).await).await;
    cx.session.fail_on_errors(previews.into_iter().filter_map(Result::err).flat_map(|failure| failure.0))
}

async fn rehearse_all(cx: &Context<'_>, dropped: &[DroppedRead]) -> Result<Rehearsal> {
    let (rehearsal, findings) =
        rehearse_steps(cx.spec, cx.executor, dropped, cx.options.auto_approve, |_| true).await?;
    cx.session.notify(Progress::Rehearsed(&rehearsal));
    cx.session.fail_on_errors(findings).map(|()| rehearsal)
}

/// A watched stack whose own code has changed would fail the final check.
async fn preview_watched(cx: &Context<'_>, id: &StackId) -> Result<()> {
    let stack = cx.project.stack(id);
    if stack.runs_remotely() || cx.spec.is_out_of_scope(id) {
        return Ok(());
    }
    let hint = "A watched stack's plan must stay empty. Make it a step, or take its change out of the working tree.";
    let plan = cx.executor.plan(stack, &PlanRequest::for_changes(BTreeMap::new(), None)).await;
    let plan = plan.map_err(|failure| failure.hint_for(Code::PlanFailed, hint))?;
    let effective = tolerances_of(None, stack).effective(&plan);
    let finding = error!(NotConverged, "{id} is only watched, but its code has changed and its plan is not empty");
    let finding = finding.stack(id).evidence(describe(&effective, &cx.session.secrets.borrow())).hint(hint);
    if effective.is_empty() { Ok(()) } else { Err(finding.into()) }
}
