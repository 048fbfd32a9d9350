//! What a run that opens one stack takes on trust from other runners, and how it checks that.

use std::collections::BTreeSet;

use super::context::Context;
use crate::executor::Progress;
use crate::finding::{Finding, Result, error, join, warning};
use crate::graph::{Confidence, Stack};
use crate::ids::StepId;
use crate::journal::{Event, Rehearsal, StateVersion, StateVersions, WindowState, version_of};
use crate::rehearsal::list_tasks;
use crate::tf::Plan;
use crate::window::baseline::{BaselineMode, BaselineRequest, baseline_of_one};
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
        let baseline = before.baselines.get(id).filter(|it| it.basis == basis);
        let again = cx.window.commands.with("baseline", "--stack", id);
        for error in baseline.iter().flat_map(|it| &it.errors) {
            findings.push(error.clone().hint(format!("{} Then:\n{again}", error.hint.as_deref().unwrap_or_default())));
        }
        match baseline.map_or(before.baseline.get(id).filter(|_| was_opened), |it| it.state.as_ref()) {
            Some(version) => drop(states.insert(id.clone(), version.clone())),
            None => unseen.extend(baseline.is_none().then_some((id, again))),
        }
    }
    findings.extend(unseen.first().map(|(first, _)| {
        let commands: Vec<_> = unseen.iter().map(|(_, command)| command.as_str()).collect();
        let hint = format!("Each is compared with the runbook's serial only at its turn. To check it now, with its own credentials:\n{}", commands.join("\n"));
        warning!(BaselineUnchecked, "no baseline of {} has been taken with this code and runbook", join(unseen.iter().map(|(id, _)| id))).stack(first).hint(hint)
    }));
    findings
}

/// The steps that were rehearsed one by one, judged as one rehearsal.
pub fn recorded_rehearsal(cx: &Context<'_>, before: &WindowState, basis: &str) -> Result<Option<Rehearsal>> {
    let pieces: Vec<_> = before.rehearsed.values().filter(|piece| piece.basis == basis).collect();
    if pieces.is_empty() && before.rehearsal.is_some() && before.pinned().is_some_and(|pinned| pinned.basis == basis) {
        return Ok(before.rehearsal.clone());
    }
    let mut rehearsal = Rehearsal {
        steps: pieces.iter().map(|piece| piece.step.clone()).collect(),
        point_of_no_return: pieces.iter().find_map(|piece| piece.point_of_no_return.clone()),
        tasks: Vec::new(),
    };
    list_tasks(cx.session, cx.spec, &Vec::from_iter(cx.spec.tasks().map(|(_, task)| task)), &mut rehearsal);
    let found =
        pieces.iter().flat_map(|piece| if cx.options.auto_approve { &piece.unattended } else { &piece.findings });
    let then =
        |finding: &Finding| format!("{} Then rehearse the steps again.", finding.hint.as_deref().unwrap_or_default());
    let mut findings: Vec<_> =
        found.map(|it| if it.is_error() { it.clone().hint(then(it)) } else { it.clone() }).collect();
    let is_missing = |id: &&StepId| rehearsal.steps.iter().all(|it| it.id != *id);
    let missing: Vec<_> = cx.spec.applies().map(|step| step.id()).filter(is_missing).collect();
    let commands: Vec<_> = missing.iter().map(|id| cx.window.commands.with("rehearse", "--step", id)).collect();
    let (steps, commands) = (join(&missing), commands.join("\n"));
    let finding = warning!(RehearsalInconclusive, "no rehearsal of {steps} has been made with this code and runbook");
    let hint =
        format!("The window may stop part-way. To see their plans first, each with its own credentials:\n{commands}");
    findings.extend(missing.first().map(|first| finding.step(first).hint(hint)));
    if !pieces.is_empty() {
        cx.session.notify(Progress::Rehearsed(&rehearsal));
    }
    cx.session.fail_on_errors(findings).map(|()| (!pieces.is_empty()).then_some(rehearsal))
}

/// Completes the pins of a stack that was pinned by another runner.
pub async fn pin_on_first_use(cx: &Context<'_>, stack: &Stack) -> Result<()> {
    let (before, expected) = (cx.state(), cx.expected(&stack.id));
    let known = before.pinned_stack(&stack.id).filter(|pinned| pinned.provisional || expected.is_none());
    let Some(known) = known.cloned() else { return Ok(()) };
    let pinned = pin_stack(cx.executor, cx.spec, stack, known).await?;
    let state = match expected {
        Some(version) => version,
        // A decision to resume has accepted it as it is.
        None if before.baseline.contains_key(&stack.id) => version_of(&cx.executor.pull(stack).await?),
        None => {
            let (executor, spec, records) = (cx.executor, cx.spec, cx.records);
            let request = BaselineRequest { executor, spec, records, base: None, mode: BaselineMode::Late };
            cx.session.fail_on_errors(baseline_of_one(request, &stack.id).await?.findings)?;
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
        let edge = cx.project.graph.edge(&stack.id, id).filter(|edge| edge.confidence == Confidence::Exact)?;
        let (seen, version) = (read.outputs.as_ref()?, cx.expected(id)?);
        let differs = |(name, digest): &(&String, &String)| {
            !digest.is_empty() && edge.may_read(name).is_some() && StateVersion::output_digest(&seen[name]) != **digest
        };
        let evidence: Vec<_> =
            version.outputs.iter().filter(differs).map(|(name, _)| format!("output.{name} was changed")).collect();
        let finding = error!(ForeignWrite, "someone else wrote to the state of {}", cx.project.stack(id).with_owners());
        let finding = finding.stack(id).hint("Ask its owners what was applied, and check that no pipeline is running.");
        (!evidence.is_empty()).then(|| finding.evidence(evidence))
    };
    plan.state_reads.iter().filter_map(moved).collect()
}
