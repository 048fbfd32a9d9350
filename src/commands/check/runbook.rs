//! A runbook against the code alone: what `run` would refuse, as far as that can be told without an engine.

use std::collections::BTreeMap;

use crate::checks::{Revisions, moved_states, undeclared_reads};
use crate::finding::{Code, Finding, Result, join};
use crate::graph::{Stack, StackMatch};
use crate::hcl::Value;
use crate::ids::StackId;
use crate::project::{Project, Sources};
use crate::sandbox::BaseCheckout;
use crate::spec::WindowSpec;
use crate::window::{Validation, same_subject, validate};

/// What `check` does not find without the runbook.
pub fn check_runbook(spec: &WindowSpec, project: &Project, base: Option<&BaseCheckout>) -> Result<Vec<Finding>> {
    let head = &project.graph;
    let stack_match = base.map(|base| StackMatch::of(head, &base.graph));
    // No state is opened, so each is taken to hold what its code declared at the base.
    let mut published = BTreeMap::new();
    for (stack_match, stack) in stack_match.iter().flat_map(|it| head.stacks.values().map(move |stack| (it, stack))) {
        let then = if stack.is_in_another_repository { Some(stack) } else { stack_match.then(stack) };
        let outputs = then.into_iter().filter(|_| !stack.has_unknown_outputs()).flat_map(|then| &then.outputs);
        let names = outputs.filter(|(_, it)| it.known != Some(Value::Null)).map(|(name, _)| name.to_string());
        published.insert(stack.id.clone(), names.collect());
    }
    let revisions = Revisions::new(head, base, &published);
    let Validation { structure, mut contracts, foreseen } =
        validate(spec, &revisions, &revisions.dropped_reads(), &|_| true);
    let moved = stack_match.iter().flat_map(moved_states);
    let found: Vec<_> = undeclared_reads(head, stack_match.as_ref()).into_iter().chain(moved).collect();
    contracts.retain(|it| !found.iter().any(|other| same_subject(it, other) && other.severity <= it.severity));
    let edited = base.map(|base| edited_without_step(spec, project, base)).transpose()?.unwrap_or_default();
    Ok([structure, contracts, foreseen, edited].concat())
}

fn edited_without_step(spec: &WindowSpec, project: &Project, base: &BaseCheckout) -> Result<Vec<Finding>> {
    const MOST_FILES: usize = 3;

    let (sources, changed) = (Sources::new(project, Some(&spec.file))?, base.repo.changed_since(&base.commit)?);
    let is_listed = |id: &StackId| spec.has_step(id) || spec.is_out_of_scope(id);
    let finding = |stack: &Stack| {
        let edited = sources.among(stack, &changed);
        edited.first()?;
        let message = format!(
            "{} differs from the base in {}, but has no step",
            stack.with_owners(),
            join(edited.iter().take(MOST_FILES))
        );
        let finding = Finding::warning(Code::EditedWithoutStep, message).stack(&stack.id);
        let finding = finding.evidence(edited.iter().skip(MOST_FILES).map(|file| format!("and in {file}")));
        Some(finding.at(&spec.place(spec.steps.line)).hint("Add a step for it, or apply it on its own."))
    };
    Ok(project.graph.stacks.values().filter(|stack| !is_listed(&stack.id)).filter_map(finding).collect())
}
