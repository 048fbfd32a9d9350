//! The faults that a runbook can have in itself, whatever the code and the states hold.

use std::collections::BTreeMap;

use super::stack_path::StackPath;
use super::step::ApplyStep;
use super::window::WindowSpec;
use crate::config::Tolerance;
use crate::finding::Finding;
use crate::yaml::{Source, Spanned};

pub fn faults(spec: &WindowSpec, source: &Source) -> Vec<Finding> {
    let mut faults = Vec::new();
    let mut report = |line: u32, message: String, hint: &str| faults.push(source.fault(line, message).hint(hint));
    if spec.name.trim().is_empty() {
        report(spec.name.line, "the name is empty".into(), "Give the window a name: it also names its journal.");
    }
    if spec.steps.is_empty() {
        report(spec.steps.line, "there are no steps".into(), "List at least one, such as `- stack: stacks/network`.");
    }
    if let Some(hours) = &spec.rules.hours
        && hours.start.zip(hours.end).is_some_and(|(start, end)| end.0 <= start.0)
    {
        let hint = "A window that runs past midnight ends on the next date.";
        report(hours.line, "the window ends before it starts".into(), hint);
    }
    for (index, step) in spec.steps.iter().enumerate() {
        if spec.steps[..index].iter().any(|earlier| earlier.id() == step.id()) {
            let hint = match step.as_apply() {
                Some(_) => "When a stack has several steps, give each an `id` of its own.",
                None => "Give each an `id` of its own.",
            };
            report(step.id_line(), format!("two steps have the id {}", step.id()), hint);
        }
    }
    for step in spec.applies() {
        if step.destroy && (step.new || step.is_owners() || spec.steps_of(step.stack()).count() > 1) {
            let hint = "Give the stack this one step, without `new` or `applied_by: owner`.";
            report(step.stack.line, format!("{} cannot be destroyed in this way", step.stack()), hint);
        }
        for (line, message) in contradictions(step) {
            report(line, message, "Keep the assertion that is meant, and remove the other.");
        }
    }
    for stack in spec.watch.iter().filter(|stack| spec.has_step(stack)) {
        let message = format!("{} is both watched and applied", stack.0);
        report(stack.line, message, "A watched stack is never applied. Remove it from `watch` or from `steps`.");
    }
    let commands = spec.rules.preflight.iter().chain(spec.applies().flat_map(|step| &step.verify));
    for command in commands.filter(|command| command.run.trim().is_empty()) {
        let hint = "Write the command, or remove the entry.";
        report(command.line, "`run` is empty, so it would always pass".into(), hint);
    }
    let tolerances = spec.applies().flat_map(|step| &step.tolerate);
    faults.extend(tolerances.filter_map(|tolerance| Tolerance::fault(tolerance, source)));
    faults
}

pub fn base_faults(
    spec: &WindowSpec,
    bases: &Spanned<BTreeMap<StackPath, String>>,
    source: &Source,
) -> Option<Finding> {
    if spec.base.is_some() {
        let hint = "Keep `base` if every state was applied from that revision, and otherwise `bases`.";
        return Some(source.fault(bases.line, "the runbook has both `base` and `bases`").hint(hint));
    }
    // A misspelt name would leave the stack that is meant unchecked.
    let stray = bases.keys().find(|stack| spec.stack(stack).is_none() && !spec.is_out_of_scope(stack))?;
    let message = format!("`bases` names {}, which is neither a step nor watched", stray.0);
    Some(source.fault(bases.line, message).hint("Correct its name, or remove the line."))
}

fn contradictions(step: &ApplyStep) -> Vec<(u32, String)> {
    let assertions = &step.outputs;
    let pairs = [
        (&assertions.present, &assertions.absent, "present and absent"),
        (&assertions.changed, &assertions.unchanged, "changed and unchanged"),
        (&assertions.retyped, &assertions.unchanged, "retyped and unchanged"),
    ];
    let mut found = Vec::new();
    for (one, other, both) in pairs {
        let twice = other.iter().filter(|name| one.iter().any(|same| same.value == name.value));
        found.extend(twice.map(|name| (name.line, format!("the output {} is asserted to be {both}", name.value))));
    }
    found
}
