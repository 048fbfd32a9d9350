//! What a run that opens one stack takes on trust from other runners, and how it checks that.

use std::collections::BTreeSet;

use super::context::Context;
use crate::executor::Progress;
use crate::finding::{Code, Finding, Result, Severity, join};
use crate::graph::{Confidence, Stack};
use crate::journal::{Event, Rehearsal, StateVersion, StateVersions, WindowState, version_of};
use crate::tf::Plan;
use crate::window::baseline::baseline_of_one;
use crate::window::pins::pin_stack;

/// Adds the baselines that other runners have taken, and gives what speaks against them.
pub fn recorded_baselines(
    cx: &Context<'_>,
    before: &WindowState,
    basis: &str,
    states: &mut StateVersions,
) -> Vec<Finding> {
    let (mut findings, mut unseen) = (Vec::new(), Vec::new());
    let was_opened = before.pinned().is_some_and(|pinned| pinned.basis == basis);
    for id in cx.spec.stack_ids().into_iter().filter(|id| !cx.opens(id)) {
        let baselines = before.baselines.get(id).filter(|it| it.basis == basis);
        let again = cx.window.commands.with("baseline", "--stack", id);
        for error in baselines.iter().flat_map(|it| &it.errors) {
            findings.push(error.clone().hint(format!("{} Then:\n{again}", error.hint.as_deref().unwrap_or_default())));
        }
        match baselines.map_or(before.baseline.get(id).filter(|_| was_opened), |it| it.state.as_ref()) {
            Some(version) => drop(states.insert(id.clone(), version.clone())),
            None => unseen.extend(baselines.is_none().then_some((id, again))),
        }
    }
    findings.extend(unseen.first().map(|(first, _)| {
        let message = format!("no baseline of {} has been taken with this code and runbook", join(unseen.iter().map(|(id, _)| id)));
        let commands: Vec<_> = unseen.iter().map(|(_, command)| command.as_str()).collect();
        let hint = format!("Each is compared with the runbook's serial only at its turn. To check it now, with its own credentials:\n{}", commands.join("\n"));
        Finding::warning(Code::BaselineUnchecked, message).stack(first).hint(hint)
    }));
    findings
}

/// The steps that were rehearsed one by one, judged as one rehearsal.
pub fn recorded_rehearsal(cx: &Context<'_>, before: &WindowState, basis: &str) -> Result<Option<Rehearsal>> {
    let pieces: Vec<_> = before.rehearsed.values().filter(|piece| piece.basis == basis).collect();
    if pieces.is_empty() && before.rehearsal.is_some() && before.pinned().is_some_and(|pinned| pinned.basis == basis) {
        return Ok(before.rehearsal.clone());
    }
    let rehearsal = Rehearsal {
        steps: pieces.iter().map(|piece| piece.step.clone()).collect(),
        point_of_no_return: pieces.iter().find_map(|piece| piece.point_of_no_return.clone()),
    };
    let found =
        pieces.iter().flat_map(|piece| if cx.options.auto_approve { &piece.unattended } else { &piece.findings });
    let again = |finding: &Finding| match finding.severity {
        Severity::Error => finding
            .clone()
            .hint(format!("{} Then rehearse the steps again.", finding.hint.as_deref().unwrap_or_default())),
        _ => finding.clone(),
    };
    let mut findings: Vec<_> = found.map(again).collect();
    let missing: Vec<_> = cx
        .spec
        .applies()
        .into_iter()
        .map(|step| step.id())
        .filter(|id| rehearsal.steps.iter().all(|it| it.id != *id))
        .collect();
    let commands: Vec<_> = missing.iter().map(|id| cx.window.commands.with("rehearse", "--step", id)).collect();
    findings.extend(missing.first().map(|first| {
        Finding::warning(
            Code::RehearsalInconclusive,
            format!("no rehearsal of {} has been made with this code and runbook", join(&missing)),
        )
        .step(first)
        .hint(format!(
            "The window may stop part-way. To see their plans first, each with its own credentials:\n{}",
            commands.join("\n")
        ))
    }));
    if !pieces.is_empty() {
        cx.session.observer.notify(Progress::Rehearsed(&rehearsal));
    }
    cx.session.fail_on_errors(findings).map(|()| (!pieces.is_empty()).then_some(rehearsal))
}

/// Completes the pins of a stack that was pinned by another runner.
pub async fn pin_on_first_use(cx: &Context<'_>, stack: &Stack) -> Result<()> {
    let (expected, was_seen) =
        (cx.state().expected.get(&stack.id).cloned(), cx.state().baseline.contains_key(&stack.id));
    let Some(known) =
        cx.state().pinned_stack(&stack.id).cloned().filter(|pinned| pinned.provisional || expected.is_none())
    else {
        return Ok(());
    };
    let pinned = pin_stack(cx.executor, cx.spec, stack, known).await?;
    let state = match expected {
        Some(version) => version,
        // A decision to resume has accepted it as it is.
        None if was_seen => version_of(&cx.executor.pull(stack).await?),
        None => {
            cx.session.fail_on_errors(baseline_of_one(cx.executor, cx.spec, &[], &stack.id).await?.findings)?;
            version_of(&cx.executor.pull(stack).await?)
        }
    };
    cx.record(Event::Joined { stack: pinned, state }).await
}

/// A producer's state is not opened here, but the plan shows its outputs, which must be those that the window left.
pub fn moved_producers(cx: &Context<'_>, stack: &Stack, plan: &Plan) -> Vec<Finding> {
    let moved = |read: &crate::tf::StateRead| {
        let named = stack.references.iter().filter(|reference| *reference.name == read.name);
        let producers: BTreeSet<_> = named.flat_map(|reference| reference.producers()).collect();
        let id =
            producers.first().filter(|id| producers.len() == 1 && !cx.opens(id) && !read.address.ends_with(']'))?;
        let edge = cx.session.project.graph.edge(&stack.id, id).filter(|edge| edge.confidence == Confidence::Exact)?;
        let (seen, version) = (read.outputs.as_ref()?, cx.state().expected.get(*id).cloned()?);
        let differs = |(name, digest): &(&String, &String)| {
            !digest.is_empty() && edge.may_read(name).is_some() && StateVersion::output_digest(&seen[name]) != **digest
        };
        let evidence: Vec<_> =
            version.outputs.iter().filter(differs).map(|(name, _)| format!("output.{name} was changed")).collect();
        let message = format!("someone else wrote to the state of {id}{}", cx.session.project.stack(id).owned_by());
        let finding = Finding::error(Code::ForeignWrite, message)
            .stack(id)
            .hint("Ask its owners what was applied, and check that no pipeline is running.");
        (!evidence.is_empty()).then(|| finding.evidence(evidence))
    };
    plan.state_reads.iter().filter_map(moved).collect()
}
