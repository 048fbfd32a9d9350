//! The consumers of a stack or of one output.

use std::collections::BTreeSet;

use super::Page;
use super::environments::{fold, for_any_environment, label};
use super::page::Tone;
use super::words::or_dash;
use crate::config;
use crate::finding::count;
use crate::graph::Readers;
use crate::ids::StackId;

/// A consumer, and the other cells of its row.
type Row<'a> = (&'a StackId, Vec<String>);

/// `next` is a purpose with its command.
pub fn readers(page: &mut Page, producer: &str, output: Option<&str>, found: &Readers, next: (&str, String)) {
    let reads = Vec::from_iter(found.readers.iter().map(|it| {
        let fallback = if it.fallback { " (fallback)" } else { "" };
        let output = if it.output == "*" { "any".into() } else { format!("{}{fallback}", it.output) };
        (it.stack, vec![output, it.place.to_string(), or_dash(it.owners, "\n")])
    }));
    let lookups = Vec::from_iter(found.lookups.iter().map(|it| {
        let object = format!("{} \"{}\"", it.data_type, it.name);
        (it.stack, vec![object, it.place.to_string(), or_dash(it.owners, "\n")])
    }));
    let declared = Vec::from_iter(found.declared.iter().map(|it| {
        let place = it.place.map_or(config::FILE_NAME.into(), |place| place.to_string());
        (it.stack, vec![place, or_dash(it.owners, "\n")])
    }));
    table(page, &["Consumer", "Output", "At", "Owners"], &reads);
    table(page, &["Consumer", "Looks up", "At", "Owners"], &lookups);
    table(page, &["Consumer", "Declared at", "Owners"], &declared);

    let subject = output.map_or(format!("the outputs of {producer}"), |output| format!("{output} of {producer}"));
    let mut results = Vec::from_iter(
        [
            counted(&reads, ["reads", "read"]).map(|who| format!("{who} {subject}.")),
            counted(&lookups, ["looks", "look"]).map(|who| format!("{who} up objects of {producer} by name.")),
            counted(&declared, ["is", "are"]).map(|who| format!("{who} declared to come after {producer}.")),
        ]
        .into_iter()
        .flatten(),
    );
    if results.is_empty() {
        results.push(format!("No stack {} {subject}.", if found.complete { "here reads" } else { "is known to read" }));
    }
    page.gap();
    results.iter().for_each(|result| _ = page.labelled(0, Tone::Strong, result, ""));
    doubts(page, found);
    page.next([next]);
}

/// The environments of a folder share a row where they differ in nothing else.
fn table(page: &mut Page, headings: &[&str], rows: &[Row]) {
    let is_verbose = page.style.is_verbose;
    let general = |(stack, cells): &&Row| Vec::from_iter(cells.iter().map(|it| for_any_environment(it, stack)));
    let groups = fold(rows, |row| row.0, |row| (general(row), is_verbose.then_some(row.0)));
    let cells = |alike: &Vec<&Row>| {
        let rest = if alike.iter().all(|row| row.1 == alike[0].1) { alike[0].1.clone() } else { general(&alike[0]) };
        [vec![label(alike.iter().map(|row| row.0))], rest].concat()
    };
    if !rows.is_empty() {
        page.gap().table(headings, groups.iter().map(cells));
    }
}

/// "2 stacks read", or nothing if there is none.
fn counted(rows: &[Row], [singular, plural]: [&str; 2]) -> Option<String> {
    let stacks = BTreeSet::from_iter(rows.iter().map(|row| row.0)).len();
    (stacks > 0).then(|| format!("{} {}", count(stacks, "stack"), if stacks == 1 { singular } else { plural }))
}

fn doubts(page: &mut Page, found: &Readers) {
    if found.unscanned_modules > 0 {
        let calls = count(found.unscanned_modules, "call");
        page.gap().say(0, &format!("Not seen: {calls} of remote modules that are not installed. `tforch check --only unscanned-module` lists them."));
    }
    if !found.complete {
        page.gap().outcome(
            Tone::Caution,
            "Incomplete:",
            "there may be more consumers. The warnings say where to look.",
        );
    }
}
