//! What `plan`, `stacks` and `windows` show.

use super::Page;
use super::environments::{fold, for_any_environment, label};
use super::page::Tone;
use super::rehearsal::rehearsal;
use crate::commands::{StackRow, WindowRow};
use crate::finding::{Code, Finding, count, note, shell_word};
use crate::ids::StackId;
use crate::journal::Rehearsal;

/// Beyond this, only what needs attention is listed.
const MOST_ROWS: usize = 20;

pub const NONE_BEHIND: &str = "no stack that is selected is behind. To look for drift too, add --all.";

pub fn nothing_to_do(page: &mut Page, why: &str, findings: &[Finding]) {
    page.findings(findings).gap().outcome(Tone::Good, "Nothing to do:", why);
}

/// `apply` is the command that would carry it out. `may_lack_settings` tells whether `init` could be what its errors need.
pub fn everyday_plan(page: &mut Page, planned: &Rehearsal, findings: &[Finding], apply: &str, may_lack_settings: bool) {
    if planned.steps.is_empty() {
        return nothing_to_do(page, NONE_BEHIND, findings);
    }
    let needs_allowing = |it: &Finding| it.code == Code::UnexpectedChange && !it.is_error();
    let (to_allow, mut others): (Vec<_>, Vec<_>) = findings.iter().cloned().partition(needs_allowing);
    others.extend(as_one_note(&to_allow));
    rehearsal(page, planned, &others);
    let has_errors = findings.iter().any(Finding::is_error);
    let init = format!("tforch init{}", page.style.flags);
    let init = (has_errors && may_lack_settings).then_some(("If a script gives the engine its settings", &*init));
    let purpose = match planned.steps.iter().any(|step| step.may_change()) {
        _ if has_errors => "Once the errors are fixed",
        true => "To apply it",
        false => "To record that these stacks are up to date",
    };
    page.next(init.into_iter().chain([(purpose, apply)]));
}

/// The steps have shown each of these changes with its causes.
fn as_one_note(to_allow: &[Finding]) -> Option<Finding> {
    let subjects = to_allow.iter().filter_map(|it| it.stack.as_ref().zip(it.address.as_ref()));
    let subjects = fold(subjects, |(stack, _)| stack, |(_, address)| *address);
    let subject = |alike: &Vec<(&StackId, &String)>| format!("{}: {}", label(alike.iter().map(|it| it.0)), alike[0].1);
    let note = note!(UnexpectedChange, "with --auto-approve, {} would need allowing", count(to_allow.len(), "change"));
    let hint = "A person's approval covers them. Otherwise add --allow-replace or --allow-destroy with a pattern of these addresses, or `allow` to a stack rule.";
    (!to_allow.is_empty()).then(|| note.evidence(subjects.iter().map(subject)).hint(hint))
}

fn minute(at: Option<jiff::Timestamp>) -> String {
    at.map_or("-".into(), |at| at.strftime("%Y-%m-%d %H:%M").to_string())
}

/// `plan` is the command that shows what those that are behind would change.
pub fn stacks(page: &mut Page, rows: &[StackRow], findings: &[Finding], plan: &str) {
    let commit = |row: &StackRow| {
        let edits = if row.uncommitted { " and edits" } else { "" };
        row.commit.as_ref().map_or("-".into(), |commit| format!("{}{edits}", &commit[..7]))
    };
    let why = |row: &StackRow| row.why.as_ref().map(|why| for_any_environment(why, &row.stack));
    let is_verbose = page.style.is_verbose;
    let likeness = |row: &&StackRow| (commit(row), why(row), is_verbose.then(|| row.stack.clone()));
    let mut groups = fold(rows, |row| &row.stack, likeness);
    let is_cut = !is_verbose && groups.len() > MOST_ROWS;
    groups.retain(|alike| !is_cut || alike[0].behind);
    let cells = |alike: &Vec<&StackRow>| {
        let latest = alike.iter().filter_map(|row| row.applied_at).max();
        let (row, status) = (alike[0], if alike[0].behind { "BEHIND" } else { "current" });
        let why = if alike.iter().all(|other| other.why == row.why) { row.why.clone() } else { why(row) };
        vec![
            label(alike.iter().map(|row| &row.stack)),
            status.into(),
            commit(row),
            minute(latest),
            why.unwrap_or_default(),
        ]
    };
    if !groups.is_empty() {
        page.table(&["Stack", "Status", "Commit", "Last apply (UTC)", "Why"], groups.iter().map(cells));
    }
    let behind = rows.iter().filter(|row| row.behind).count();
    let others = if is_cut && behind < rows.len() { " Add -v to list the others." } else { "" };
    page.findings(findings).gap().say(0, &format!("{}, {behind} behind.{others}", count(rows.len(), "stack")));
    page.next((behind > 0).then_some(("To see what they would change", plan)));
}

pub fn forgotten(page: &mut Page, stack: &StackId) {
    page.outcome(Tone::Good, "Forgotten:", &format!("{stack} has no record now. Its state was not touched."));
}

pub fn windows(page: &mut Page, rows: &[WindowRow], findings: &[Finding]) {
    let flags = page.style.flags;
    let cells = |row: &WindowRow| {
        let decision = if row.needs_decision { ", needs a decision" } else { "" };
        let status = if row.refused { "refused".into() } else { format!("{}{decision}", row.status) };
        let source = row.command.as_ref().or(row.runbook.as_ref()).map_or("-", |it| it.trim_start_matches("tforch "));
        vec![row.name.to_string(), status, minute(row.updated), source.into()]
    };
    if rows.is_empty() {
        page.findings(findings).gap().say(0, "There is no window yet. `tforch apply` and `tforch run` each open one.");
        return;
    }
    let most = if page.style.is_verbose { rows.len() } else { MOST_ROWS };
    let shown = Vec::from_iter(rows.iter().enumerate().filter(|(at, row)| *at < most || row.open).map(|(_, row)| row));
    page.table(&["Window", "Status", "Updated (UTC)", "From"], shown.iter().copied().map(cells));
    let open = Vec::from_iter(rows.iter().filter(|row| row.open));
    let older = if shown.len() < rows.len() { " Add -v to list the older ones." } else { "" };
    page.findings(findings).gap().say(0, &format!("{}, {} open.{older}", count(rows.len(), "window"), open.len()));
    page.next(
        open.iter().map(|row| ("To see where it stands", format!("tforch status {}{flags}", shell_word(&row.name)))),
    );
}
