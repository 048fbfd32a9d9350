//! The providers and remote modules whose versions a change moves.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;

use super::base_checkout::BaseCheckout;
use crate::finding::{Finding, note};
use crate::graph::Stack;
use crate::hcl;
use crate::ids::StackId;
use crate::project::Project;

impl BaseCheckout<'_> {
    pub fn version_notes(&self, project: &Project, stacks: &[&StackId]) -> Vec<Finding> {
        let notes = |id| self.version_changes(project, project.stack(id)).into_iter().map(|it| version_note(id, &it));
        stacks.iter().copied().flat_map(notes).collect()
    }

    /// One line for each, such as "provider hashicorp/aws: 5.1.0 -> 6.0.0".
    pub fn version_changes(&self, project: &Project, stack: &Stack) -> Vec<String> {
        let Some(then) = self.graph.stacks.get(&stack.id) else { return Vec::new() };
        let (old, new) = (versions(self.root(), then), versions(&project.root, stack));
        let names: BTreeSet<_> =
            old.keys().filter(|name| new.get(*name).is_some_and(|now| *now != old[*name])).collect();
        names.into_iter().map(|name| format!("{name}: {} -> {}", old[name], new[name])).collect()
    }
}

pub fn version_note(stack: &StackId, change: &str) -> Finding {
    note!(VersionChanged, "{stack} changes its {change}").stack(stack).hint(
        "A new version can change a plan by itself, and can upgrade the state so that the old one no longer reads it.",
    )
}

fn versions(root: &Utf8Path, stack: &Stack) -> BTreeMap<String, String> {
    let locked = hcl::read_file(&root.join(&stack.dir).join(".terraform.lock.hcl"), &"".into()).unwrap_or_default();
    let provider = |block: &hcl::Block| {
        let name = block.label(0).split_once('/')?.1;
        Some((format!("provider {name}"), block.body.literal("version")?.as_text()?.to_string()))
    };
    let modules = stack.module_versions.iter().map(|(name, it)| (format!("module {name}"), it.clone()));
    locked.blocks.iter().filter_map(provider).chain(modules).collect()
}
