//! Backups, the differences between copies of a state, and restores.

use super::Page;
use super::page::Tone;
use super::words::aside;
use crate::commands::{Restoration, StateDifference};
use crate::executor::Backup;
use crate::finding::{count, join, shell_word};

pub fn backup_and_plan(page: &mut Page, backup: &Option<String>, plan: &Option<Vec<String>>) {
    if let Some(backup) = backup {
        page.gap().verbatim(0, Tone::Plain, &format!("The state before: {backup}"));
    }
    if let Some(changes) = plan {
        page.heading(if changes.is_empty() { "A fresh plan is empty." } else { "A fresh plan, which was not applied" });
        page.say_each(2, changes);
    }
}

pub fn backups(page: &mut Page, stack: &str, backups: &[Backup]) {
    if backups.is_empty() {
        page.say(0, &format!("There is no backup of {stack} in this checkout."));
        page.next([("To take one", command(page, "backup", stack))]);
        return;
    }
    let row = |backup: &Backup| {
        let it = &backup.cause;
        let step = it.window.as_ref().zip(it.step.as_ref());
        let step = step.map(|(window, step)| format!("before {step}, in the window {window}"));
        let marks = [backup.encrypted.then_some("encrypted"), backup.latest.then_some("this is `latest`")];
        let reason = step.into_iter().chain(it.reason.clone()).chain(marks.into_iter().flatten().map(String::from));
        vec![backup.name.clone(), backup.serial.to_string(), reason.collect::<Vec<_>>().join("; ")]
    };
    page.heading(&format!("{} of {stack}, the newest first", count(backups.len(), "backup")))
        .table(&["Name", "Serial", "Taken"], backups.iter().map(row));
    page.next([("To compare the latest with the live state", command(page, "diff", stack))]);
}

pub fn backup_taken(page: &mut Page, stack: &str, backup: &Backup) {
    page.say(0, &format!("Serial {} of {stack} is kept as {}", backup.serial, backup.file));
    page.next([("Later, to see what has changed since", command(page, "diff", stack))]);
}

fn command(page: &Page, verb: &str, stack: &str) -> String {
    format!("tforch state {verb} {}{}", shell_word(stack), page.style.flags)
}

pub fn difference(page: &mut Page, difference: &StateDifference) {
    let StateDifference { stack, from, to, .. } = difference;
    let [old, new] = [from, to].map(|it| format!("{} (serial {})", it.name, it.serial));
    page.heading(&format!("{stack}, from {old} to {new}"));
    if from.lineage != to.lineage && from.lineage.is_some() && to.lineage.is_some() {
        page.labelled(2, Tone::Danger, "The lineages differ.", "");
    }
    changes(page, difference, ["removed", "added"]);
    if difference.is_empty() {
        page.gap().say(0, "The resources and outputs are the same.");
        return;
    }
    let resources = difference.removed.len() + difference.added.len() + difference.changed.len();
    let (resources, outputs) = (count(resources, "resource"), count(difference.outputs.len(), "output"));
    page.gap().outcome(Tone::Strong, "Different:", &format!("{resources} and {outputs}."));
    page.next([("To see the backups, any of which `state restore` can put back", command(page, "list", stack))]);
}

fn changes(page: &mut Page, difference: &StateDifference, [lost, gained]: [&str; 2]) {
    let mut row = |tone, word: &str, text: String| {
        page.labelled(2, tone, &format!("{word:<9} "), &text);
    };
    for (tone, word, objects) in [(Tone::Danger, lost, &difference.removed), (Tone::Good, gained, &difference.added)] {
        for object in objects {
            row(tone, word, object.address.clone() + &aside(object.id.iter().map(|id| format!("id {id}")), ""));
        }
    }
    for object in &difference.changed {
        if let Some(id) = &object.former_id {
            row(Tone::Danger, lost, format!("{} (id {id}), for another object at that address", object.address));
        }
        row(Tone::Caution, "changed", format!("{} ({})", object.address, join(&object.attributes)));
    }
    for output in &difference.outputs {
        let readers = join(output.readers.iter().map(|reader| &reader.stack));
        let readers = if readers.is_empty() { readers } else { format!(" (read by {readers})") };
        row(Tone::Caution, output.change, format!("output.{}{readers}", output.name));
    }
}

/// What a restore would do.
pub fn restore_preview(page: &mut Page, restoration: &Restoration) {
    let difference = &restoration.difference;
    page.heading(&format!("Restoring {} to {}", difference.to.name, difference.stack));
    if restoration.file != difference.to.name {
        page.verbatim(2, Tone::Plain, &format!("The copy: {}", restoration.file));
    }
    page.say(2, &restoration.rule).gap();
    changes(page, difference, ["UNTRACKED", "back"]);
    if !difference.is_empty() {
        page.gap().say(2, "Only the record changes. An untracked object goes on existing with no state, and one that comes back may be gone.");
    }
    if !restoration.owners_to_warn.is_empty() && !difference.is_empty() {
        page.labelled(2, Tone::Strong, "Warn: ", &join(&restoration.owners_to_warn));
    }
}

pub fn restore_outcome(page: &mut Page, restoration: &Restoration) {
    let Restoration { difference, findings, .. } = restoration;
    let advice = "nothing was written. To go ahead, answer yes on a terminal, or add --auto-approve.";
    page.gap();
    match restoration.resulting_serial {
        Some(serial) => {
            page.outcome(Tone::Good, "Restored:", &format!("{} is now at serial {serial}.", difference.stack))
        }
        None if difference.is_empty() || !findings.is_empty() => page.say(0, "Nothing was written."),
        None => page.outcome(Tone::Caution, "Not restored:", advice),
    };
    backup_and_plan(page, &restoration.backup, &restoration.plan);
    page.findings(findings);
}
