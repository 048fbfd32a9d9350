//! What a window is bound to, and how the present departs from that.

use std::collections::BTreeMap;

use crate::files::digest_of;
use crate::finding::{Code, Finding, Place, Result};
use crate::journal::{Binding, BoundStack, BoundStep, DroppedRead, Fingerprint};
use crate::runbook::{Runbook, RunbookFile};
use crate::workbench::Workbench;

pub fn notes_of(runbook: &Runbook) -> Vec<(&'static str, &str)> {
    let Runbook { description, ticket, owner, risk, recovery, .. } = runbook;
    let notes =
        [("description", description), ("ticket", ticket), ("owner", owner), ("risk", risk), ("recovery", recovery)];
    notes.into_iter().filter_map(|(label, text)| Some((label, text.as_deref()?.trim()))).collect()
}

pub fn bound_steps(runbook: &Runbook) -> Vec<BoundStep> {
    let steps = runbook.steps.iter();
    steps
        .map(|step| BoundStep {
            id: step.id().into(),
            stack: step.stack().into(),
            reason: step.reason.clone(),
            digest: digest_of(step),
        })
        .collect()
}

fn scope_digest(runbook: &Runbook) -> String {
    digest_of(&(&runbook.watch, &runbook.out_of_scope))
}

/// `base` is the commit that the runbook's base stands for.
pub async fn bind(
    bench: &Workbench<'_>,
    runbook: &Runbook,
    base: Option<String>,
    dropped_reads: Vec<DroppedRead>,
    versions: impl Fn(&str) -> Vec<String>,
) -> Result<Binding> {
    let stacks = runbook.stacks();
    let mut identities = BTreeMap::new();
    for id in stacks.iter().filter(|id| runbook.has_step(id)) {
        identities.extend(bench.identity(bench.project.stack(id)).await?.map(|identity| (*id, identity)));
    }
    let edges = stacks.iter().flat_map(|id| bench.project.estate.producers_of(id));
    let edges = edges.filter(|edge| edge.consumer != edge.producer && stacks.contains(&&*edge.producer));
    let bound_stack = |id: &str| {
        let stack = bench.project.stack(id);
        let fingerprint = if runbook.has_step(id) { bench.sources.fingerprint(stack) } else { Fingerprint::new() };
        BoundStack {
            id: id.into(),
            owners: stack.owners.clone(),
            fingerprint,
            identity: identities.get(id).cloned(),
            versions: versions(id),
        }
    };
    Ok(Binding {
        name: runbook.name.value.clone(),
        notes: notes_of(runbook).into_iter().map(|(label, text)| (label.into(), text.into())).collect(),
        engine: bench.engines_of(&runbook.stacks())?,
        base: runbook.base.as_ref().map(|written| written.value.clone()).zip(base),
        head: bench.project.repo.as_ref().and_then(|repo| repo.commit("HEAD")),
        steps: bound_steps(runbook),
        stacks: runbook.stacks().into_iter().map(bound_stack).collect(),
        scope: scope_digest(runbook),
        dropped_reads,
        edges: edges.map(|edge| (edge.consumer.clone(), edge.producer.clone())).collect(),
    })
}

fn changed(message: String) -> Finding {
    Finding::error(Code::ConfigChanged, message).hint("Review the difference. A decision to go forward binds the window to things as they then are, so undo it first if it is not meant.")
}

pub fn runbook_departures(runbook: &RunbookFile, binding: &Binding) -> Vec<Finding> {
    let now = bound_steps(runbook);
    let differs =
        |index: &usize| now.get(*index).map(|step| &step.digest) != binding.steps.get(*index).map(|step| &step.digest);
    let finding = match (0..now.len().max(binding.steps.len())).find(differs) {
        Some(index) => {
            let step = binding.steps.get(index).unwrap_or_else(|| &now[index]);
            let line = runbook.steps.get(index).map_or(runbook.steps.line, |step| step.stack.line);
            let finding =
                changed(format!("the runbook's steps differ from those that the window opened with, at {}", step.id));
            finding.stack(&step.stack).step(&step.id).at(&Place::new(&runbook.source.name, line))
        }
        None if scope_digest(runbook) == binding.scope => return Vec::new(),
        None => changed("the runbook's `watch` or `out_of_scope` changed after the window opened".into())
            .file(&runbook.source.name),
    };
    vec![finding]
}

/// The stacks, of all or only one, whose code or inputs have changed.
pub fn code_departures(bench: &Workbench, binding: &Binding, only: Option<&str>) -> Vec<Finding> {
    let departure = |bound: &BoundStack| {
        let stack = bench.project.estate.stacks.get(&bound.id).filter(|_| !bound.fingerprint.is_empty())?;
        let files = bench.sources.departures(stack, &bound.fingerprint);
        let finding = changed(format!(
            "the code or the inputs of {}{} changed after the window opened",
            stack.id,
            stack.owned_by()
        ));
        let finding = files
            .iter()
            .find(|file| !file.starts_with('$'))
            .map(String::as_str)
            .into_iter()
            .fold(finding, Finding::file);
        (!files.is_empty()).then(|| finding.stack(&stack.id).evidence(files))
    };
    binding.stacks.iter().filter(|bound| only.is_none_or(|id| id == bound.id)).filter_map(departure).collect()
}

pub fn engine_departure(engines: &str, binding: &Binding) -> Option<Finding> {
    (engines != binding.engine)
        .then(|| changed(format!("the window opened with {}, and this is {engines}", binding.engine)))
}

pub fn identity_departure(bound: &BoundStack, now: Option<&str>) -> Option<Finding> {
    let (then, now) = bound.identity.as_deref().zip(now).filter(|(then, now)| then != now)?;
    let finding =
        Finding::error(Code::IdentityChanged, format!("the window opened {} as {then}, and this is {now}", bound.id));
    Some(finding.stack(&bound.id).hint("Sign in to the first account again, and then go on."))
}
