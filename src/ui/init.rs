//! What `init` guessed, what that resolves, and what is left to do.

use super::Page;
use super::causes::{causes, summary};
use super::page::Tone;
use crate::commands::{Initialised, Tally};
use crate::finding::{Code, count, join};

const MOST_LISTED: usize = 5;

pub fn init(page: &mut Page, done: &Initialised) {
    let (has_guesses, file, flags) = (!done.guesses.is_empty(), &done.file, page.style.flags);
    if has_guesses {
        page.heading(if done.existed { "Rules to add, after those under the same keys" } else { "tforch.yaml" });
        done.text.lines().for_each(|line| _ = page.verbatim(2, Tone::Plain, line));
    }
    found(page, done);
    if !done.conflicts.is_empty() {
        page.heading("Not guessed, because").say_each(2, first_few(&done.conflicts));
    }
    still_open(page, done);
    let outcome = match (done.written, done.existed, has_guesses) {
        (true, _, true) => format!("{file}. Review its guesses, and commit it."),
        (true, _, false) => format!("{file}, with no guess in it."),
        (false, true, true) => format!("{file} exists already. Add the rules above to it."),
        (false, true, false) => format!("{file} exists already, and there is nothing to add."),
        (false, false, _) => "this was a dry run.".into(),
    };
    page.gap().outcome(Tone::Good, if done.written { "Wrote" } else { "Nothing was written:" }, &outcome);
    let (purpose, next) = match () {
        () if !done.written && !done.existed => ("To write it", "init"),
        () if done.after.unresolved > 0 => ("To see what each reference lacks", "check --only unresolved-reference"),
        () if !done.incomplete_backends.is_empty() || !done.findings.is_empty() => ("To see the stacks", "graph"),
        () => ("To see what an apply would change", "plan"),
    };
    page.next([(purpose, format!("tforch {next}{flags}"))]);
}

fn found(page: &mut Page, done: &Initialised) {
    let row = |label: &str, it: &Tally| {
        let numbers = [it.stacks, it.edges, it.inferred, it.unresolved, it.external].map(|it| it.to_string());
        [label.to_owned()].into_iter().chain(numbers).collect()
    };
    let after = (!done.guesses.is_empty()).then(|| row("with the guesses", &done.after));
    page.heading("Found").table(
        &["When", "Stacks", "Edges", "Inferred", "Unresolved", "External"],
        [row(if done.existed { "as it is set" } else { "in the code" }, &done.before)].into_iter().chain(after),
    );
}

/// One line for each cause. The findings' own hints would point back at `init`.
fn still_open(page: &mut Page, done: &Initialised) {
    let line = |group: &Vec<_>| {
        let finding = summary(group);
        let place = finding.file_and_line().filter(|_| finding.code != Code::UnlistedWorkspaces);
        let first = if group.len() > 1 { "first " } else { "" };
        format!(
            "{}{}",
            finding.message,
            place.map(|(file, line)| format!(" ({first}at {file}:{line})")).unwrap_or_default()
        )
    };
    let mut groups = causes(&done.findings);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut lines = first_few(&groups.iter().map(line).collect::<Vec<_>>());
    if !done.incomplete_backends.is_empty() {
        let stacks = &done.incomplete_backends;
        let (number, names) = (count(stacks.len(), "stack"), join(first_few(stacks)));
        lines.push(format!("{number} cannot be planned until a rule gives `backend` or `backend_files`: {names}"));
    }
    if !lines.is_empty() {
        page.heading("Still unresolved").say_each(2, lines);
    }
}

fn first_few(items: &[impl ToString]) -> Vec<String> {
    let more = (items.len() > MOST_LISTED).then(|| format!("and {} more", items.len() - MOST_LISTED));
    items.iter().take(MOST_LISTED).map(ToString::to_string).chain(more).collect()
}
