//! Outputs against the step's output assertions.

use std::collections::BTreeMap;

use super::step::StepChecks;
use super::summary::type_name;
use crate::finding::{Finding, error};
use crate::tf::OutputChange;

impl StepChecks<'_> {
    /// Checks planned outputs as far as they are known, and applied ones in full.
    pub fn outputs(&self, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let findings = self.failed_assertions(outputs).into_iter().chain(self.harmed_consumers(outputs));
        findings.map(|finding| finding.step(self.step.id())).collect()
    }

    /// Assertions about outputs that the stack does not declare, which no plan could meet.
    pub fn impossible_assertions(&self) -> Vec<Finding> {
        let (assertions, stack) = (&self.step.outputs, self.stack());
        let names = assertions.present.iter().chain(&assertions.unchanged).map(|name| name.as_str());
        let mut undeclared: Vec<_> = names.chain(assertions.types.keys().map(String::as_str)).collect();
        undeclared.retain(|name| !stack.may_declare(name) && !self.graph.is_partly_read(stack));
        let broken = self.failed_assertions(&BTreeMap::new()).into_iter();
        let broken = broken.filter(|finding| finding.output.as_deref().is_some_and(|name| undeclared.contains(&name)));
        broken.map(|finding| finding.step(self.step.id())).collect()
    }

    fn failed_assertions(&self, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let (assertions, stack) = (&self.step.outputs, self.stack());
        let mut findings = Vec::new();
        let mut broken = |name: &str, line: u32, assertion: &str, fact: &str| {
            let finding =
                error!(ContractBroken, "the output {name} of {stack} is asserted to be {assertion}, but {fact}");
            let finding = finding.stack(&stack.id).output(name).at(&self.spec.place(line));
            findings.push(finding.hint("Fix the code, or correct the step's `outputs` if the assertion is wrong."));
        };
        let published = |name: &str| outputs.get(name).filter(|output| !output.is_unpublished());
        let absence = |name: &str| match stack.outputs.contains_key(name) {
            false if stack.may_have_other_outputs() => "it is not published",
            true => "it is null, and a null output is not published",
            false => "the stack does not declare it",
        };
        for name in assertions.present.iter().filter(|name| published(name).is_none()) {
            broken(name, name.line, "present", absence(name));
        }
        for name in assertions.absent.iter().filter(|name| published(name).is_some_and(|it| it.unknown != true)) {
            broken(name, name.line, "absent", "it is published");
        }
        for name in assertions.changed.iter().filter(|it| !outputs.get(&it.value).is_some_and(|it| it.may_differ())) {
            let fact = if published(name).is_some() { "it keeps its value" } else { absence(name) };
            broken(name, name.line, "changed", fact);
        }
        for name in &assertions.unchanged {
            let fact = match outputs.get(&name.value) {
                Some(output) if output.retyped && output.before == output.after => "its type changes",
                Some(output) if output.surely_differs() => "its value changes",
                None if !stack.outputs.contains_key(name.as_str()) => absence(name),
                _ => continue,
            };
            broken(name, name.line, "unchanged", fact);
        }
        for (name, asserted) in &assertions.types {
            match published(name).map(|output| &output.kind) {
                None => broken(name, asserted.line, &asserted.written, absence(name)),
                Some(Some(kind)) if !asserted.admits(kind) => {
                    broken(name, asserted.line, &asserted.written, &format!("it is {}", type_name(kind)))
                }
                Some(_) => {}
            }
        }
        findings
    }
}
