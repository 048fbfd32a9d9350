//! Who holds the states' locks, and what became of one that was released.

use std::time::Duration;

use super::Page;
use super::environments::{fold, label};
use super::page::{OutputStyle, Tone};
use super::state::backup_and_plan;
use super::words::time;
use crate::commands::{Holder, LockState, LockStatus, Released};
use crate::finding::{count, shell_option, shell_word};

pub fn locks(page: &mut Page, locks: &[LockStatus]) {
    let word = |state| match state {
        LockState::Free => "free",
        LockState::Held => "HELD",
        LockState::NoLocking => "does not lock",
        LockState::Unknown => "cannot be opened",
    };
    let OutputStyle { is_verbose, flags, .. } = page.style;
    let likeness = |it: &&LockStatus| (it.backend.clone(), word(it.state), is_verbose.then(|| it.stack.clone()));
    let row = |alike: &Vec<&LockStatus>| {
        vec![label(alike.iter().map(|it| &it.stack)), alike[0].backend.clone(), word(alike[0].state).into()]
    };
    page.table(&["Stack", "Backend", "Lock"], fold(locks, |it| &it.stack, likeness).iter().map(row));
    let mut next = Vec::new();
    for (lock, held) in locks.iter().filter_map(|lock| Some((lock, lock.holder.as_ref()?))) {
        holder(page.heading(&lock.stack), held);
        let stack = shell_word(&lock.stack);
        let release = |id| format!("tforch lock release {stack} {} --reason \"...\"{flags}", shell_option("--id", id));
        next.extend(match (held.alive, &held.id) {
            (Some(true), _) => {
                Some(("Its holder is alive, so wait, and look again", format!("tforch lock status {stack}{flags}")))
            }
            (Some(false), Some(id)) => Some(("Its holder is dead. To release it", release(id))),
            (None, Some(id)) => {
                Some(("Its age does not make it stale. Once you know that its holder is dead", release(id)))
            }
            (_, None) => None,
        });
    }
    let of = |state| locks.iter().filter(|lock| lock.state == state).count();
    let others = [(LockState::NoLocking, "with no locking"), (LockState::Unknown, "not opened")];
    let others =
        others.iter().filter(|(state, _)| of(*state) > 0).map(|(state, what)| format!(", {} {what}", of(*state)));
    let (states, held) = (count(locks.len(), "state"), of(LockState::Held));
    page.gap().say(0, &format!("{states}, {held} locked{}.", String::from_iter(others))).next(next);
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
    let plan = format!("tforch plan {}{}", shell_word(&released.stack), page.style.flags);
    page.next(released.plan.iter().filter(|changes| !changes.is_empty()).map(|_| ("To see that plan in full", &plan)));
}
