//! Outputs against what the step's `outputs` promises of them.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::StepChecks;
use crate::finding::{Code, Finding, join};
use crate::tf::OutputChange;

impl StepChecks<'_> {
    /// Promises about outputs that the stack does not declare, which no plan could keep.
    pub fn impossible_promises(&self) -> Vec<Finding> {
        let (promises, stack) = (&self.step().outputs, &self.graph.stacks[self.step().stack()]);
        let names = promises.present.iter().chain(&promises.unchanged).map(|name| name.as_str());
        let mut undeclared: Vec<_> = names.chain(promises.types.keys().map(String::as_str)).collect();
        undeclared.retain(|name| !stack.outputs.contains_key(*name) && !self.graph.is_partly_read(stack));
        let broken = self.broken_promises(&BTreeMap::new()).into_iter();
        let broken = broken.filter(|finding| finding.output.as_deref().is_some_and(|name| undeclared.contains(&name)));
        broken.map(|finding| finding.step(self.step().id())).collect()
    }

    pub(super) fn broken_promises(&self, outputs: &BTreeMap<String, OutputChange>) -> Vec<Finding> {
        let (promises, stack) = (&self.step().outputs, &self.graph.stacks[self.step().stack()]);
        let mut findings = Vec::new();
        let mut broken = |name: &str, line: u32, promise: &str, fact: &str| {
            let message = format!("the output {name} of {} is promised to be {promise}, but {fact}", stack.id);
            let finding = Finding::error(Code::ContractBroken, message)
                .stack(&stack.id)
                .output(name)
                .at(&self.runbook_line(line));
            findings.push(finding.hint("Mend the code, or correct the step's `outputs` if the promise is wrong."));
        };
        let published = |name: &str| outputs.get(name).filter(|output| !output.is_unpublished());
        let absence = |name: &str| match stack.outputs.contains_key(name) {
            true => "it is null, and a null output is not published",
            false => "the stack does not declare it",
        };
        for name in promises.present.iter().filter(|name| published(name).is_none()) {
            broken(name, name.line, "present", absence(name));
        }
        for name in promises.absent.iter().filter(|name| published(name).is_some_and(|output| output.unknown != true)) {
            broken(name, name.line, "absent", "it is published");
        }
        for name in
            promises.changed.iter().filter(|name| !outputs.get(&name.value).is_some_and(OutputChange::may_differ))
        {
            broken(
                name,
                name.line,
                "changed",
                if published(name).is_some() { "it keeps its value" } else { absence(name) },
            );
        }
        for name in &promises.unchanged {
            match outputs.get(&name.value) {
                Some(output) if output.retyped && output.before == output.after => {
                    broken(name, name.line, "unchanged", "its type changes")
                }
                Some(output) if output.surely_differs() => broken(name, name.line, "unchanged", "its value changes"),
                None if !stack.outputs.contains_key(name.as_str()) => {
                    broken(name, name.line, "unchanged", absence(name))
                }
                _ => {}
            }
        }
        for (name, promised) in &promises.types {
            match published(name).map(|output| &output.kind) {
                None => broken(name, promised.line, &promised.written, absence(name)),
                Some(Some(kind)) if !promised.admits(kind) => {
                    broken(name, promised.line, &promised.written, &format!("it is {}", type_name(kind)))
                }
                Some(_) => {}
            }
        }
        findings
    }
}

/// An object's field names are left out, since they may come from a secret.
pub(super) fn type_name(kind: &Json) -> String {
    let distinct =
        |kinds: Vec<&Json>| join(kinds.into_iter().map(type_name).collect::<std::collections::BTreeSet<_>>());
    match (kind.as_str(), kind[0].as_str().unwrap_or_default(), &kind[1]) {
        (Some(name), ..) => name.into(),
        (_, "object", Json::Object(fields)) => format!("object({})", distinct(fields.values().collect())),
        (_, "tuple", Json::Array(items)) => format!("tuple({})", distinct(items.iter().collect())),
        (_, collection, element) if !element.is_null() => format!("{collection}({})", type_name(element)),
        _ => "unknown".into(),
    }
}
