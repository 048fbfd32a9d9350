//! What a window is bound to, and how the present departs from that.

use std::collections::BTreeMap;

use crate::executor::Workbench;
use crate::files::digest_of;
use crate::finding::{Code, Finding, Place, Result, join};
use crate::graph::{Stack, StackGraph, StackMatch};
use crate::journal::{DroppedRead, PinnedInputs, PinnedStack, PinnedStep};
use crate::project::Fingerprint;
use crate::spec::{Runbook, RunbookFile};

pub fn notes_of(runbook: &Runbook) -> Vec<(&'static str, &str)> {
    let Runbook { description, ticket, owner, risk, recovery, .. } = runbook;
    let notes =
        [("description", description), ("ticket", ticket), ("owner", owner), ("risk", risk), ("recovery", recovery)];
    notes.into_iter().filter_map(|(label, text)| Some((label, text.as_deref()?.trim()))).collect()
}

pub fn bound_steps(runbook: &Runbook) -> Vec<PinnedStep> {
    let steps = runbook.steps.iter();
    steps
        .map(|step| PinnedStep {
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

/// What must be the same on two machines for the baseline or the rehearsal of one to count on the other.
pub fn basis(bench: &Workbench, runbook: &Runbook, base: Option<&str>) -> String {
    let code: Vec<_> =
        runbook.stacks().into_iter().map(|id| bench.sources.portable_fingerprint(bench.project.stack(id))).collect();
    let steps: Vec<_> = runbook.steps.iter().map(digest_of).collect();
    digest_of(&(steps, scope_digest(runbook), base, code))
}

/// A stack that is not to be opened here. `known` is what has been found out about it so far.
pub fn bind_from_afar(bench: &Workbench, runbook: &Runbook, stack: &Stack, known: PinnedStack) -> PinnedStack {
    let fingerprint =
        if runbook.has_step(&stack.id) { bench.sources.portable_binding(stack) } else { Fingerprint::new() };
    PinnedStack {
        id: stack.id.clone(),
        owners: stack.owners.clone(),
        fingerprint,
        engine: None,
        provisional: true,
        ..known
    }
}

/// It fails if the stack's account is another than the known one.
pub async fn bind_stack(
    bench: &Workbench<'_>,
    runbook: &Runbook,
    stack: &Stack,
    known: PinnedStack,
) -> Result<PinnedStack> {
    let (identity, fingerprint) = match runbook.has_step(&stack.id) {
        true => (bench.identity(stack).await?, bench.sources.fingerprint(stack)),
        false => Default::default(),
    };
    let known = PinnedStack { id: stack.id.clone(), owners: stack.owners.clone(), ..known };
    identity_departure(&known, identity.as_deref()).map_or(Ok(()), Err)?;
    Ok(PinnedStack {
        fingerprint,
        identity,
        engine: Some(bench.engine(stack)?.to_string()),
        provisional: false,
        ..known
    })
}

/// `base` is the commit that the runbook's base stands for.
pub fn bind(
    bench: &Workbench,
    runbook: &Runbook,
    stacks: Vec<PinnedStack>,
    base: Option<String>,
    dropped_reads: Vec<DroppedRead>,
) -> PinnedInputs {
    let edges = stacks.iter().flat_map(|stack| bench.project.graph.producers_of(&stack.id));
    let edges = edges.filter(|edge| edge.consumer != edge.producer && stacks.iter().any(|it| it.id == edge.producer));
    PinnedInputs {
        name: runbook.name.value.clone(),
        notes: notes_of(runbook)
            .into_iter()
            .map(|(label, text)| (label.into(), text.into()))
            .chain(evidence(bench, runbook))
            .collect(),
        engine: join(stacks.iter().flat_map(|stack| &stack.engine).collect::<std::collections::BTreeSet<_>>()),
        basis: basis(bench, runbook, base.as_deref()),
        base: runbook.base.as_ref().map(|written| written.value.clone()).zip(base),
        head: bench.project.repo.as_ref().and_then(|repo| repo.commit("HEAD")),
        steps: bound_steps(runbook),
        scope: scope_digest(runbook),
        dropped_reads,
        base_readers: Default::default(),
        edges: edges.map(|edge| (edge.consumer.clone(), edge.producer.clone())).collect(),
        stacks,
    }
}

/// Who holds each output of the steps' stacks when the window opens. Stacks go by their ids at head.
pub fn base_readers(
    runbook: &Runbook,
    head: &StackGraph,
    base: &StackGraph,
) -> BTreeMap<String, BTreeMap<String, Vec<String>>> {
    let stack_match = StackMatch::of(head, base);
    let readers = |then: &Stack, output: &str| {
        let edges = base.consumers_of(&then.id).filter(|edge| edge.may_read(output).is_some());
        let heirs = edges.filter_map(|edge| stack_match.heir(base.stacks.get(&edge.consumer)?));
        (output.to_owned(), heirs.map(|reader| reader.id.clone()).collect())
    };
    let outputs = |then: &Stack| then.outputs.keys().map(|output| readers(then, output)).collect();
    let producers = runbook.steps.iter().filter_map(|step| head.stacks.get(step.stack()));
    producers.map(|stack| (stack.id.clone(), stack_match.then(stack).map(outputs).unwrap_or_default())).collect()
}

/// What the change record says of the window besides the runbook's own notes.
fn evidence(bench: &Workbench, runbook: &Runbook) -> Vec<(String, String)> {
    let left_out = runbook
        .out_of_scope
        .iter()
        .map(|it| format!("{}: {}", &**it.stack, it.reason.as_deref().unwrap_or("no reason given")));
    let preflight = runbook.preflight.iter().map(|it| format!("preflight: {}", it.run.trim()));
    let verify = runbook
        .steps
        .iter()
        .flat_map(|step| step.verify.iter().map(|it| format!("after {}: {}", step.id(), it.run.trim())));
    let policies = bench.project.config.policies.iter().map(|folder| format!("on each plan: the policies in {folder}"));
    let changed = bench.project.repo.as_ref().and_then(|repo| repo.changed_since("HEAD").ok()).unwrap_or_default();
    let edited =
        runbook.stacks().into_iter().flat_map(|id| bench.sources.among(bench.project.stack(id), &changed)).cloned();
    let lists: [(_, Vec<_>); 3] = [
        ("out_of_scope", left_out.collect()),
        ("checks", preflight.chain(policies).chain(verify).collect()),
        ("uncommitted", edited.collect()),
    ];
    let filled = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
    filled.map(|(label, lines)| (label.into(), bench.secrets.borrow().mask(&lines.join("\n")))).collect()
}

fn changed(message: String) -> Finding {
    Finding::error(Code::ConfigChanged, message).hint("Review the difference. A decision to go forward binds the window to things as they then are, so undo it first if it is not meant.")
}

pub fn runbook_departures(runbook: &RunbookFile, binding: &PinnedInputs) -> Vec<Finding> {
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

/// Those of the wanted stacks whose code or inputs have changed.
pub fn code_departures(bench: &Workbench, binding: &PinnedInputs, is_wanted: impl Fn(&str) -> bool) -> Vec<Finding> {
    let departure = |bound: &PinnedStack| {
        let stack = bench.project.graph.stacks.get(&bound.id).filter(|_| !bound.fingerprint.is_empty())?;
        let files = match bound.provisional {
            true => bench.sources.portable_departures(stack, &bound.fingerprint),
            false => bench.sources.departures(stack, &bound.fingerprint),
        };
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
    binding.stacks.iter().filter(|bound| is_wanted(&bound.id)).filter_map(departure).collect()
}

pub fn engine_departures(bench: &Workbench, binding: &PinnedInputs, only: Option<&str>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for bound in binding.stacks.iter().filter(|it| !it.provisional && only.is_none_or(|only| only == it.id)) {
        let Some(stack) = bench.project.graph.stacks.get(&bound.id) else { continue };
        // An older journal names the engines of all its stacks together.
        let (then, now) = (bound.engine.as_ref().unwrap_or(&binding.engine), bench.engine(stack)?.to_string());
        findings.extend(
            (!then.split(", ").any(|it| it == now))
                .then(|| changed(format!("the window opened with {then}, and this is {now}"))),
        );
    }
    Ok(findings)
}

pub fn identity_departure(bound: &PinnedStack, now: Option<&str>) -> Option<Finding> {
    let (then, now) = bound.identity.as_deref().zip(now).filter(|(then, now)| then != now)?;
    let finding =
        Finding::error(Code::IdentityChanged, format!("the window opened {} as {then}, and this is {now}", bound.id));
    Some(finding.stack(&bound.id).hint("Sign in to the first account again, and then go on."))
}
