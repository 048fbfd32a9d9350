//! Runbooks from inline YAML.

use crate::spec::{WindowSpec, load_runbook};

/// A runbook with these keys besides its version and name.
pub fn runbook(yaml: &str) -> WindowSpec {
    let folder = camino_tempfile::tempdir().unwrap();
    let path = folder.path().join("runbook.yaml");
    std::fs::write(&path, format!("version: 1\nname: test\n{yaml}\n")).unwrap();
    load_runbook(folder.path(), &path).unwrap()
}

/// The `steps` key, with one step for each word. The id of a stack's later step ends in its index, as in `net-2`.
pub fn steps(stacks: &str) -> String {
    let stacks: Vec<_> = stacks.split_whitespace().collect();
    let step = |(at, stack): (usize, &&str)| match stacks[..at].contains(stack) {
        true => format!("- {{stack: {stack}, id: {stack}-{at}}}\n"),
        false => format!("- {{stack: {stack}}}\n"),
    };
    format!("steps:\n{}", stacks.iter().enumerate().map(step).collect::<String>())
}
