//! Who holds the states' locks, and what became of one that was released.

use std::time::Duration;

use super::Page;
use super::page::Tone;
use super::state::backup_and_plan;
use super::words::time;
use crate::commands::{Holder, LockState, LockStatus, Released};
use crate::finding::{shell_option, shell_word};

pub fn locks(page: &mut Page, locks: &[LockStatus]) {
    let row = |lock: &LockStatus| {
        let state = match lock.state {
            LockState::Free => "free",
            LockState::Held => "HELD",
            LockState::NoLocking => "does not lock",
            LockState::Unknown => "cannot be opened",
        };
        vec![lock.stack.to_string(), lock.backend.clone(), state.into()]
    };
    page.table(&["Stack", "Backend", "Lock"], locks.iter().map(row));
    for (lock, held) in locks.iter().filter_map(|lock| Some((lock, lock.holder.as_ref()?))) {
        holder(page.heading(&lock.stack), held);
        if let Some(id) = held.id.as_ref().filter(|_| held.alive != Some(true)) {
            let caution = match held.alive {
                Some(_) => "To release it:",
                None => "Its age does not make it stale. Once you know that its holder is dead:",
            };
            let (stack, id) = (shell_word(&lock.stack), shell_option("--id", id));
            let command = format!("tforch lock release {stack} {id} --reason \"...\"");
            page.say(2, caution).verbatim(4, Tone::Strong, &command);
        }
    }
}

fn holder(page: &mut Page, holder: &Holder) {
    let since = holder.created.zip(holder.age_seconds).map(|(created, age)| {
        format!("{}, {} ago", time(created), humantime::format_duration(Duration::from_secs(age)))
    });
    let alive = holder.alive.map_or("not known", |alive| if alive { "yes" } else { "no" });
    let fields = [
        ("ID:        ", holder.id.clone()),
        ("holder:    ", holder.who.clone()),
        ("operation: ", holder.operation.clone()),
        ("since:     ", since),
        ("window:    ", holder.window.as_deref().map(String::from)),
        ("alive:     ", Some(format!("{alive}; {}", holder.evidence))),
    ];
    for (label, value) in fields.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        page.labelled(2, Tone::Faint, label, &value);
    }
}

pub fn released(page: &mut Page, released: &Released) {
    page.outcome(Tone::Good, "Released:", &format!("the lock of {} is gone.", released.stack));
    holder(page, &released.holder);
    backup_and_plan(page, &released.backup, &released.plan);
    page.findings(&released.findings);
}
