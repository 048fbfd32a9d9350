//! What a window is pinned to, and how the present differs from that.

use std::collections::BTreeMap;

use crate::executor::{Executor, Session};
use crate::files::digest_of;
use crate::finding::{Code, Finding, Result, join};
use crate::graph::{Stack, StackGraph, StackMatch};
use crate::ids::{CommitId, StackId};
use crate::journal::{DroppedRead, PinnedInputs, PinnedStack, PinnedStep};
use crate::project::Fingerprint;
use crate::spec::WindowSpec;

pub fn pinned_steps(spec: &WindowSpec) -> Vec<PinnedStep> {
    let steps = spec.applies().into_iter();
    steps
        .map(|step| PinnedStep {
            id: step.id().clone(),
            stack: step.stack().clone(),
            reason: step.reason.clone(),
            digest: digest_of(step),
        })
        .collect()
}

fn scope_digest(spec: &WindowSpec) -> String {
    digest_of(&(&spec.watch, &spec.out_of_scope))
}

/// What must be the same on two machines for the baseline or the rehearsal of one to count on the other.
pub fn basis(session: &Session, spec: &WindowSpec, base: Option<&CommitId>) -> String {
    let code: Vec<_> = spec
        .stack_ids()
        .into_iter()
        .map(|id| session.sources.portable_fingerprint(session.project.stack(id)))
        .collect();
    let steps: Vec<_> = spec.applies().into_iter().map(digest_of).collect();
    digest_of(&(steps, scope_digest(spec), base, code))
}

/// A stack that is not to be opened here. `known` is what has been found out about it so far.
pub fn pin_unopened(session: &Session, spec: &WindowSpec, stack: &Stack, known: PinnedStack) -> PinnedStack {
    let fingerprint = if spec.has_step(&stack.id) { session.sources.portable_pin(stack) } else { Fingerprint::new() };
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
pub async fn pin_stack(
    executor: &dyn Executor,
    spec: &WindowSpec,
    stack: &Stack,
    known: PinnedStack,
) -> Result<PinnedStack> {
    let (identity, fingerprint) = match spec.has_step(&stack.id) {
        true => (executor.identity(stack).await?, executor.session().sources.fingerprint(stack)),
        false => Default::default(),
    };
    let known = PinnedStack { id: stack.id.clone(), owners: stack.owners.clone(), ..known };
    identity_difference(&known, identity.as_deref()).map_or(Ok(()), Err)?;
    Ok(PinnedStack {
        fingerprint,
        identity,
        engine: Some(executor.engine(stack)?.to_string()),
        provisional: false,
        ..known
    })
}

/// `base` is the commit that the runbook's base stands for.
pub fn pin(
    session: &Session,
    spec: &WindowSpec,
    stacks: Vec<PinnedStack>,
    base: Option<CommitId>,
    dropped_reads: Vec<DroppedRead>,
) -> PinnedInputs {
    let edges = stacks.iter().flat_map(|stack| session.project.graph.producers_of(&stack.id));
    let edges = edges.filter(|edge| edge.consumer != edge.producer && stacks.iter().any(|it| it.id == edge.producer));
    PinnedInputs {
        name: spec.name.value.clone(),
        notes: spec
            .notes
            .iter()
            .map(|(label, text)| (label.to_string(), text.clone()))
            .chain(evidence(session, spec))
            .collect(),
        engine: join(stacks.iter().flat_map(|stack| &stack.engine).collect::<std::collections::BTreeSet<_>>()),
        basis: basis(session, spec, base.as_ref()),
        base: spec.base.as_ref().map(|written| written.value.clone()).zip(base),
        head: session.project.repo.as_ref().and_then(|repo| repo.commit("HEAD")),
        steps: pinned_steps(spec),
        scope: scope_digest(spec),
        dropped_reads,
        base_consumers: Default::default(),
        edges: edges.map(|edge| (edge.consumer.clone(), edge.producer.clone())).collect(),
        stacks,
    }
}

/// Who holds each output of the steps' stacks when the window opens. Stacks go by their ids at head.
pub fn base_consumers(
    spec: &WindowSpec,
    head: &StackGraph,
    base: &StackGraph,
) -> BTreeMap<StackId, BTreeMap<String, Vec<StackId>>> {
    let stack_match = StackMatch::of(head, base);
    let consumers = |then: &Stack, output: &str| {
        let edges = base.consumers_of(&then.id).filter(|edge| edge.may_read(output).is_some());
        let heirs = edges.filter_map(|edge| stack_match.heir(base.stacks.get(&edge.consumer)?));
        (output.to_owned(), heirs.map(|consumer| consumer.id.clone()).collect())
    };
    let outputs = |then: &Stack| then.outputs.keys().map(|output| consumers(then, output)).collect();
    let producers = spec.applies().into_iter().filter_map(|step| head.stacks.get(step.stack()));
    producers.map(|stack| (stack.id.clone(), stack_match.then(stack).map(outputs).unwrap_or_default())).collect()
}

/// What the report says of the window besides the runbook's own notes.
fn evidence(session: &Session, spec: &WindowSpec) -> Vec<(String, String)> {
    let left_out = spec
        .out_of_scope
        .iter()
        .map(|it| format!("{}: {}", &**it.stack, it.reason.as_deref().unwrap_or("no reason given")));
    let preflight = spec.rules.preflight.iter().map(|it| format!("preflight: {}", it.run.trim()));
    let verify = spec
        .applies()
        .into_iter()
        .flat_map(|step| step.verify.iter().map(|it| format!("after {}: {}", step.id(), it.run.trim())));
    let policies =
        session.project.config.policies.iter().map(|folder| format!("on each plan: the policies in {folder}"));
    let changed = session.project.repo.as_ref().and_then(|repo| repo.changed_since("HEAD").ok()).unwrap_or_default();
    let edited =
        spec.stack_ids().into_iter().flat_map(|id| session.sources.among(session.project.stack(id), &changed)).cloned();
    let lists: [(_, Vec<_>); 3] = [
        ("out_of_scope", left_out.collect()),
        ("checks", preflight.chain(policies).chain(verify).collect()),
        ("uncommitted", edited.collect()),
    ];
    let filled = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
    filled.map(|(label, lines)| (label.into(), session.mask(&lines.join("\n")))).collect()
}

fn changed(message: String) -> Finding {
    Finding::error(Code::ConfigChanged, message).hint("Review the difference. A decision to resume pins the window to things as they then are, so undo it first if it is not meant.")
}

pub fn runbook_differences(spec: &WindowSpec, pinned: &PinnedInputs) -> Vec<Finding> {
    let now = pinned_steps(spec);
    let differs =
        |index: &usize| now.get(*index).map(|step| &step.digest) != pinned.steps.get(*index).map(|step| &step.digest);
    let finding = match (0..now.len().max(pinned.steps.len())).find(differs) {
        Some(index) => {
            let step = pinned.steps.get(index).unwrap_or_else(|| &now[index]);
            let line = spec.applies().get(index).map_or(spec.steps.line, |step| step.stack.line);
            let finding =
                changed(format!("the runbook's steps differ from those that the window opened with, at {}", step.id));
            finding.stack(&step.stack).step(&step.id).at(&spec.place(line))
        }
        None if scope_digest(spec) == pinned.scope => return Vec::new(),
        None => {
            changed("the runbook's `watch` or `out_of_scope` changed after the window opened".into()).file(&spec.file)
        }
    };
    vec![finding]
}

/// Those of the wanted stacks whose code or inputs have changed.
pub fn code_differences(
    session: &Session,
    pinned: &PinnedInputs,
    is_wanted: impl Fn(&StackId) -> bool,
) -> Vec<Finding> {
    let difference = |stack_pin: &PinnedStack| {
        let stack = session.project.graph.stacks.get(&stack_pin.id).filter(|_| !stack_pin.fingerprint.is_empty())?;
        let files = match stack_pin.provisional {
            true => session.sources.portable_differences(stack, &stack_pin.fingerprint),
            false => session.sources.differences(stack, &stack_pin.fingerprint),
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
    pinned.stacks.iter().filter(|stack_pin| is_wanted(&stack_pin.id)).filter_map(difference).collect()
}

pub fn engine_differences(
    executor: &dyn Executor,
    pinned: &PinnedInputs,
    only: Option<&StackId>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for stack_pin in pinned.stacks.iter().filter(|it| !it.provisional && only.is_none_or(|only| only == it.id)) {
        let Some(stack) = executor.session().project.graph.stacks.get(&stack_pin.id) else { continue };
        // An older journal names the engines of all its stacks together.
        let (then, now) = (stack_pin.engine.as_ref().unwrap_or(&pinned.engine), executor.engine(stack)?.to_string());
        findings.extend(
            (!then.split(", ").any(|it| it == now))
                .then(|| changed(format!("the window opened with {then}, and this is {now}"))),
        );
    }
    Ok(findings)
}

pub fn identity_difference(stack_pin: &PinnedStack, now: Option<&str>) -> Option<Finding> {
    let (then, now) = stack_pin.identity.as_deref().zip(now).filter(|(then, now)| then != now)?;
    let finding = Finding::error(
        Code::IdentityChanged,
        format!("the window opened {} as {then}, and this is {now}", stack_pin.id),
    );
    Some(finding.stack(&stack_pin.id).hint("Sign in to the first account again, and then go on."))
}
