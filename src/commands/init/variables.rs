//! Variables that hold the name of the environment, and that a wrapper script passes on its command line.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::{Survey, read};
use super::words::{in_order, is_usual_environment, names_the_environment};
use crate::files::relative;
use crate::graph::Stack;
use crate::hcl::{Expr, Name, Reason, Value};
use crate::project::Project;

/// Each such variable that a reference lacks, with the values that its `validation` allows.
pub struct EnvironmentVariables(BTreeMap<Name, BTreeSet<String>>);

impl EnvironmentVariables {
    pub fn of(project: &Project, survey: &Survey) -> Self {
        let mut found = BTreeMap::<Name, BTreeSet<String>>::new();
        for stack in project.graph.stacks.values().filter(|stack| survey.stacks.contains(&stack.dir)) {
            let unset = stack.references.iter().flat_map(|it| it.location.gaps()).filter_map(|gap| match &gap.reason {
                Reason::UnsetVariable(name) => Some((name, &gap.place.as_ref()?.file)),
                _ => None,
            });
            let is_open = |name: &Name| stack.variables.get(name).is_some_and(|variable| !variable.secret);
            let unset = unset.filter(|(name, file)| is_open(name) && relative::parent(file) == stack.dir);
            for (name, file) in unset.collect::<BTreeSet<_>>() {
                let allowed = allowed_values(project, file, name).unwrap_or_default();
                if names_the_environment(name) || allowed.iter().any(|value| is_usual_environment(value)) {
                    found.entry(name.clone()).or_default().extend(allowed);
                }
            }
        }
        Self(found)
    }

    /// The environments that the variables of a stack allow.
    pub fn allowed_in(&self, stack: &Stack) -> Vec<String> {
        let declared = self.0.iter().filter(|(name, _)| stack.variables.contains_key(*name));
        in_order(declared.flat_map(|(_, allowed)| allowed.iter().cloned()))
    }

    /// Those that a folder declares, and that neither a file nor a rule sets for any of its states.
    pub fn unset_in<'a>(&'a self, project: &'a Project, stacks: &'a [&Stack]) -> impl Iterator<Item = &'a str> {
        let is_set = |stack: &Stack, name: &str| {
            stack.settings.vars.contains_key(name)
                || stack.settings.env.contains_key(&format!("TF_VAR_{name}"))
                || stack.var_files.iter().filter_map(|file| read(project, file)).any(|it| it.attribute(name).is_some())
        };
        let is_unset = move |name: &&str| stacks.iter().all(|it| it.variables.contains_key(*name) && !is_set(it, name));
        self.0.keys().map(|name| &**name).filter(is_unset)
    }
}

/// The list in a condition such as `contains(["dev", "prod"], var.env)`.
fn allowed_values(project: &Project, file: &str, name: &str) -> Option<Vec<String>> {
    let body = read(project, file)?;
    let variable = body.blocks.iter().find(|block| &*block.kind == "variable" && block.label(0) == name)?;
    let text = |item: &Expr| if let Expr::Literal(value) = item { value.as_text() } else { None };
    let listed = |condition: &Expr| -> Option<Vec<Name>> {
        let Expr::Call(call) = condition else { return None };
        match call.arguments.first().filter(|_| &*call.name == "contains")? {
            Expr::Tuple(items) => items.iter().map(text).collect(),
            Expr::Literal(list) => list.as_sequence()?.iter().map(Value::as_text).collect(),
            _ => None,
        }
    };
    let names = variable.body.blocks.iter().find_map(|rule| listed(&rule.body.attribute("condition")?.value))?;
    Some(names.iter().map(|name| name.to_string()).collect())
}
