//! A runbook against the code alone: what `run` would refuse, as far as that can be told without an engine.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Window;
use super::checks::{Noise, StepChecks, scan_faults};
use super::order::{constraints, order_faults};
use crate::contract::Revisions;
use crate::engine::OutputChange;
use crate::estate::Stack;
use crate::finding::{Code, Finding, Place, Result, join};
use crate::journal::DroppedRead;
use crate::workbench::{BaseTree, Project, Secrets, Sources};

impl Window {
    pub fn check_on_paper(&self, project: &Project, base: Option<&BaseTree>) -> Result<Vec<Finding>> {
        let (runbook, estate, published) = (&self.runbook, &project.estate, BTreeMap::new());
        let (applied, watched): (Vec<&str>, Vec<&str>) =
            runbook.stacks().into_iter().partition(|id| runbook.has_step(id));
        let revisions = Revisions { head: estate, base: base.map(|base| &base.estate), published: &published };
        let (constraints, renames) = constraints(&revisions, &BTreeMap::new());
        let mut findings = scan_faults(estate, &applied, &watched);
        findings.extend(order_faults(runbook, &constraints));
        findings.extend(renames.into_iter().filter(|it| it.stack.as_ref().is_some_and(|id| runbook.has_step(id))));
        let dropped: Vec<DroppedRead> = revisions.dropped_reads();
        let secrets = Secrets::default();
        for (index, step) in runbook.steps.iter().enumerate() {
            let stack = project.stack(step.stack());
            let checks = StepChecks {
                estate,
                runbook,
                index,
                dropped_reads: &dropped,
                noise: &Noise::of_step(stack, None),
                secrets: &secrets,
                uncertain: &Default::default(),
                is_way_back: false,
                is_retry: false,
            };
            // The scan knows nothing of a step's `vars`, nor at which of a stack's steps a value changes.
            let is_plain = runbook.steps_of(&stack.id).count() == 1 && step.vars.is_empty();
            let then = base.and_then(|base| base.estate.stacks.get(&stack.id)).filter(|_| is_plain);
            let mut changes = then.map(|then| evident_changes(then, stack)).unwrap_or_default();
            for name in &step.outputs.changed {
                changes.entry(name.value.clone()).or_insert_with(|| changed(false.into(), true.into()));
            }
            findings.extend(checks.harmed_readers(&changes).into_iter().map(|finding| finding.step(step.id())));
            findings.extend(checks.impossible_promises());
        }
        if let Some(base) = base {
            findings.extend(self.edited_without_step(project, base)?);
        }
        Ok(findings)
    }

    /// Whether the runbook declares that an output is meant to change its kind.
    pub fn retypes(&self, stack: &str, output: &str) -> bool {
        self.runbook.steps_of(stack).flat_map(|step| &step.outputs.retyped).any(|name| name.value == output)
    }

    fn edited_without_step(&self, project: &Project, base: &BaseTree) -> Result<Vec<Finding>> {
        const MOST_FILES: usize = 3;
        let runbook = &self.runbook;
        let (sources, changed) =
            (Sources::new(project, Some(&runbook.source.name))?, base.repo.changed_since(&base.commit)?);
        let is_listed =
            |id: &str| runbook.has_step(id) || runbook.out_of_scope.iter().any(|entry| &**entry.stack == id);
        let finding = |stack: &Stack| {
            let edited = sources.among(stack, &changed);
            edited.first()?;
            let message = format!(
                "{}{} differs from the base in {}, but has no step",
                stack.id,
                stack.owned_by(),
                join(edited.iter().take(MOST_FILES))
            );
            let finding = Finding::warning(Code::EditedWithoutStep, message).stack(&stack.id);
            Some(
                finding
                    .at(&Place::new(&runbook.source.name, runbook.steps.line))
                    .hint("Add a step for it, or apply it on its own."),
            )
        };
        Ok(project.estate.stacks.values().filter(|stack| !is_listed(&stack.id)).filter_map(finding).collect())
    }
}

/// The outputs whose values the code settles in both revisions, and that differ.
fn evident_changes(then: &Stack, now: &Stack) -> BTreeMap<String, OutputChange> {
    let differing = now.outputs.iter().filter_map(|(name, output)| {
        let (before, after) = (then.outputs.get(name)?.known.as_ref()?.to_json()?, output.known.as_ref()?.to_json()?);
        (before != after).then(|| (name.to_string(), changed(before, after)))
    });
    differing.collect()
}

fn changed(before: Json, after: Json) -> OutputChange {
    OutputChange { before, after, rewritten: true, ..OutputChange::default() }
}
