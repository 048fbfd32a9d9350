//! Guesses as the text of `tforch.yaml`. That very text is what each scan is tried with.

use std::collections::BTreeMap;

use super::guess::{Entry, Folders, Guess};
use super::patterns::{pattern_for, patterns_for};
use super::survey::Survey;
use crate::finding::join;
use crate::yaml::{comment, quote};

const COMMENT_WIDTH: usize = 110;

/// The `stacks` and `edges` of the file.
pub fn rules(guesses: &[Guess], survey: &Survey) -> String {
    let (mut stacks, mut edges) = (String::new(), String::new());
    for guess in guesses {
        let mut by_settings = BTreeMap::<_, Folders>::new();
        let mut by_edge = BTreeMap::<_, Folders>::new();
        for (scope, entry) in &guess.entries {
            for edge in &entry.edges {
                by_edge.entry(edge).or_default().insert(scope.dir.clone());
            }
            if entry.edges.is_empty() {
                by_settings.entry((scope.env.as_deref(), entry)).or_default().insert(scope.dir.clone());
            }
        }
        let patterns = by_settings.iter().flat_map(|((env, entry), folders)| {
            // Only backend settings are a fault in a folder that is no stack.
            let is_for_backend = !entry.backend.is_empty() || !entry.backend_files.is_empty();
            let all = if is_for_backend { &survey.roots } else { &survey.all_stacks };
            patterns_for(folders, all, *env).into_iter().map(move |pattern| (pattern, entry))
        });
        for (at, (pattern, entry)) in patterns.enumerate() {
            stacks += &format!("{}  - match: {}\n{}", remark(guess, at), quote(&pattern), settings(entry));
        }
        for (at, ((name, producer), folders)) in by_edge.iter().enumerate() {
            let (consumer, name, producer) =
                (quote(&pattern_for(folders, &survey.roots, None)), quote(name), quote(producer));
            edges += &format!(
                "{}  - {{consumer: {consumer}, reference: {name}, producer: {producer}}}\n",
                remark(guess, at)
            );
        }
    }
    let sections = [("stacks", stacks), ("edges", edges)].into_iter().filter(|(_, text)| !text.is_empty());
    sections.map(|(key, text)| format!("{key}:\n{text}")).collect()
}

pub fn whole_file(rules: &str) -> String {
    let remark = match rules.is_empty() {
        true => "It found no setting to add.",
        false => "Each guess resolves references that the code alone does not. Review them.",
    };
    format!("# Written by `tforch init`. {remark}\n# `tforch schema config` lists every key.\nversion: 1\n{rules}")
}

/// The comment above a guess's rule with this number.
fn remark(guess: &Guess, at: usize) -> String {
    let text = if at == 0 { format!("Guess: {}", comment(&guess.reason)) } else { "The same guess.".into() };
    textwrap::wrap(&text, COMMENT_WIDTH).iter().map(|line| format!("  # {line}\n")).collect()
}

fn settings(entry: &Entry) -> String {
    let list = |items: &[String]| (!items.is_empty()).then(|| format!(" [{}]", join(items.iter().map(|it| quote(it)))));
    let map = |values: &BTreeMap<String, String>| {
        let lines = values.iter().map(|(name, value)| format!("\n      {}: {value}", quote(name)));
        (!values.is_empty()).then(|| lines.collect::<String>())
    };
    let lines = [
        ("environments", list(&entry.environments)),
        ("workspaces", list(&entry.workspaces)),
        ("backend_files", list(&entry.backend_files)),
        ("backend", map(&entry.backend)),
        ("var_files", list(&entry.var_files)),
        ("vars", map(&entry.vars)),
    ];
    lines.into_iter().filter_map(|(key, value)| Some(format!("    {key}:{}\n", value?))).collect()
}
