//! A checklist as Markdown, for a tracking ticket.

use super::Page;
use super::markdown::{block, code, sentence, text};
use super::page::Tone;
use super::words::aside;
use crate::commands::{Checklist, Evidence, Item, Phase};
use crate::finding::count;

/// `flags` are those that a further command needs too, and `git` is git with its own.
pub fn checklist(list: &Checklist, flags: &str, git: &str) -> String {
    let done = list.items.iter().filter(|item| item.done).count();
    let (evidence, flag) = match list.evidence {
        Evidence::Code => ("the code alone, so a ticked item may not be applied yet", ""),
        Evidence::Live => ("the code and the states", " --live"),
    };
    let (title, phase, all) = (text(&list.title), list.phase, list.items.len());
    let mut page = format!("# {title}\n\nPhase: **{phase}**. Done: {done} of {all}, judged from {evidence}.\n");
    let again = format!("{}{flags}", list.command);
    page += &format!("To bring this up to date: {}\n", code(&format!("{again}{flag}")));
    let mut patch_for_now = None;
    for (number, phase) in [Phase::Expand, Phase::Migrate, Phase::Contract].into_iter().enumerate() {
        let items: Vec<_> = list.items.iter().filter(|item| item.phase == phase).collect();
        page += &format!("\n## {}. {phase:?}\n\n{}\n", number + 1, introduction(list, phase, items.is_empty()));
        if items.iter().flat_map(|item| &item.edits).any(|edit| edit.manual.is_none())
            && (phase < Phase::Contract || list.complete)
        {
            let command = code(&format!("{again}{flag} --patch {phase} | {git} apply"));
            page += &format!("To make the edits: {command}\n");
            let is_open = items.iter().any(|item| !item.done && item.edits.iter().any(|edit| edit.manual.is_none()));
            patch_for_now = patch_for_now.or((phase == list.phase && is_open).then_some(command));
        }
        page.extend((!items.is_empty()).then_some("\n"));
        page.extend(items.into_iter().map(|it| item(it, flags)));
    }
    let look = code(&format!("{again} --live"));
    page + &match patch_for_now {
        _ if phase == Phase::Done && list.evidence == Evidence::Live => "\n**Every item is done.**\n".into(),
        _ if phase == Phase::Done => format!("\n**Next:** check that the code is applied, with {look}\n"),
        Some(patch) => format!("\n**Next:** make the edits of the {phase} phase, with {patch}\n"),
        None => format!("\n**Next:** finish the open items of the {phase} phase, and then run {look}\n"),
    }
}

fn introduction(list: &Checklist, phase: Phase, is_empty: bool) -> &'static str {
    match phase {
        Phase::Migrate if is_empty => "No stack here is a consumer.",
        _ if is_empty => "There is nothing to do.",
        Phase::Expand => "The new goes in beside the old, which breaks nobody.",
        Phase::Migrate => "Once the expand phase is applied, each consumer moves at its own pace.",
        _ if !list.complete => {
            "**Do not start.** There may be consumers that are not listed. Settle the open questions above first."
        }
        _ if list.phase < Phase::Contract => "**Not yet.** Every item above must be applied first.",
        _ if list.phase == Phase::Done => "The old is gone.",
        _ if list.evidence == Evidence::Code => {
            "No code here reads the old any more. Check with `--live` that this is applied, and ask about consumers in other repositories and remote modules."
        }
        _ => {
            "Every consumer here has moved and is applied. Consumers in other repositories and remote modules are not seen."
        }
    }
}

fn item(item: &Item, flags: &str) -> String {
    let owners = text(&aside(&item.owners, ", "));
    let mut lines =
        format!("- [{}] {}{owners}: {}\n", if item.done { "x" } else { " " }, code(&item.stack), sentence(&item.text));
    if item.done {
        return lines;
    }
    for edit in &item.edits {
        let manual = edit.manual.as_ref().map(|reason| format!(" (by hand: {reason})")).unwrap_or_default();
        let place = code(&format!("{}:{}", edit.file, edit.line));
        lines += &format!("  - {place}: {}\n", sentence(&format!("{}{manual}", edit.action)));
        lines += &match (&edit.before, &edit.after) {
            (Some(before), Some(after)) => block(4, "diff", &[format!("- {before}"), format!("+ {after}")]),
            (Some(before), None) => block(4, "hcl", std::slice::from_ref(before)),
            _ => String::new(),
        };
    }
    for remark in item.waiting.iter().chain(&item.advice) {
        let (first, settings) = remark.split_once('\n').unwrap_or((remark, ""));
        lines += &format!("  - {}\n", sentence(first));
        let settings: Vec<_> = settings.lines().map(String::from).collect();
        lines.extend((!settings.is_empty()).then(|| block(4, "", &settings)));
    }
    if !item.is_doubt {
        lines += &format!("  - Verify: {}\n", code(&format!("{}{flags}", item.verify)));
    }
    lines
}

/// The items that `--verify` looked at.
pub fn verified(page: &mut Page, list: &Checklist) {
    for item in &list.items {
        let (tone, label) = if item.done { (Tone::Good, "done:     ") } else { (Tone::Danger, "not done: ") };
        page.labelled(0, tone, label, &format!("{}: {}", item.stack, item.text));
    }
    if list.items.is_empty() {
        page.say(0, "That phase has no items.");
        return;
    }
    let done = list.items.iter().filter(|item| item.done).count();
    page.gap().say(0, &format!("{done} of {} done.", count(list.items.len(), "item")));
    page.next([("To see what is left, and how to do it", format!("{} --live{}", list.command, page.style.flags))]);
}
