//! What `plan`, `stacks` and `windows` show.

use super::Page;
use super::page::Tone;
use super::rehearsal::rehearsal;
use crate::commands::{StackRow, WindowRow};
use crate::finding::{Code, Finding, count, note};
use crate::ids::StackId;
use crate::journal::Rehearsal;

pub const NONE_BEHIND: &str = "no stack that is selected is behind. To look for drift too, add --all.";

pub fn nothing_to_do(page: &mut Page, why: &str, findings: &[Finding]) {
    page.outcome(Tone::Good, "Nothing to do:", why).findings(findings);
}

/// `apply` is the command that would carry it out.
pub fn everyday_plan(page: &mut Page, planned: &Rehearsal, findings: &[Finding], apply: &str) {
    if planned.steps.is_empty() {
        return nothing_to_do(page, NONE_BEHIND, findings);
    }
    let needs_allowing = |it: &Finding| it.code == Code::UnexpectedChange && !it.is_error();
    let (to_allow, mut others): (Vec<_>, Vec<_>) = findings.iter().cloned().partition(needs_allowing);
    others.extend(as_one_note(&to_allow));
    rehearsal(page, planned, &others);
    let purpose = match planned.steps.iter().any(|step| step.may_change()) {
        _ if findings.iter().any(Finding::is_error) => "Once the errors are fixed:",
        true => "To apply it:",
        false => "To record that these stacks are up to date:",
    };
    page.heading("Next").say(2, purpose).verbatim(4, Tone::Strong, apply);
}

/// The steps have shown each of these changes with its causes.
fn as_one_note(to_allow: &[Finding]) -> Option<Finding> {
    let subject = |it: &Finding| Some(format!("{}: {}", it.stack.as_ref()?, it.address.as_ref()?));
    let note = note!(UnexpectedChange, "with --auto-approve, {} would need allowing", count(to_allow.len(), "change"));
    let hint = "A person's approval covers them. Otherwise add --allow-replace or --allow-destroy with a pattern of these addresses, or `allow` to a stack rule.";
    (!to_allow.is_empty()).then(|| note.evidence(to_allow.iter().filter_map(subject)).hint(hint))
}

fn minute(at: Option<jiff::Timestamp>) -> String {
    at.map_or("-".into(), |at| at.strftime("%Y-%m-%d %H:%M").to_string())
}

pub fn stacks(page: &mut Page, rows: &[StackRow], findings: &[Finding]) {
    let cells = |row: &StackRow| {
        let edits = if row.uncommitted { " and edits" } else { "" };
        let commit = row.commit.as_ref().map_or("-".into(), |commit| format!("{}{edits}", &commit[..7]));
        let status = row.why.as_ref().map_or("up to date".into(), |why| format!("BEHIND: {why}"));
        vec![row.stack.to_string(), commit, minute(row.applied_at), status]
    };
    if !rows.is_empty() {
        page.table(&["Stack", "Commit", "Applied (UTC)", "Status"], rows.iter().map(cells)).gap();
    }
    let behind = rows.iter().filter(|row| row.behind).count();
    page.say(0, &format!("{}, {behind} behind.", count(rows.len(), "stack"))).findings(findings);
}

pub fn forgotten(page: &mut Page, stack: &StackId) {
    page.outcome(Tone::Good, "Forgotten:", &format!("{stack} has no record now. Its state was not touched."));
}

pub fn windows(page: &mut Page, rows: &[WindowRow], findings: &[Finding]) {
    let cells = |row: &WindowRow| {
        let decision = if row.needs_decision { ", needs a decision" } else { "" };
        let status = if row.refused { "refused".into() } else { format!("{}{decision}", row.status) };
        let source = row.command.as_ref().or(row.runbook.as_ref()).map_or("-", |it| it.trim_start_matches("tforch "));
        vec![row.name.to_string(), status, minute(row.updated), source.into()]
    };
    match rows.is_empty() {
        true => page.say(0, "There is no window yet. `tforch apply` and `tforch run` each open one."),
        false => page.table(&["Window", "Status", "Updated (UTC)", "From"], rows.iter().map(cells)),
    };
    page.findings(findings);
}
