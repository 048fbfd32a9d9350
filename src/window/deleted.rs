//! What `--deleted` means: one object that has been made, in one stack. It never speaks for one that is made later.

use std::collections::BTreeSet;

use crate::checks::left_by;
use crate::finding::{Code, Finding, Result, shell_option};
use crate::journal::{Deletion, KnownWindow, Phase, WindowState};
use crate::spec::WindowSpec;

/// The flag that names this object and no other.
pub fn deleted_flag(stack: &str, address: &str) -> String {
    shell_option("--deleted", &Deletion::name(stack, address))
}

/// The full names of the orphans that a run's flags mean. A run is often repeated with the same flags, so each
/// counts once. `only` is the one stack that the run opens.
pub fn deleted_by_run(
    spec: &WindowSpec,
    typed: &[String],
    history: &WindowState,
    others: &[KnownWindow],
    only: Option<&str>,
) -> Result<Vec<String>> {
    let is_applied = |stack: &str| spec.has_step(stack) && only.is_none_or(|only| only == stack);
    let mut orphans: Vec<_> = left_by(others).into_iter().map(|(_, it)| it).chain(history.orphans.clone()).collect();
    orphans.retain(|orphan| orphan.stack.as_deref().is_some_and(is_applied));
    let stacks: Vec<_> = spec.stack_ids().into_iter().filter(|stack| is_applied(stack)).collect();
    let is_new = |typed: &&String| {
        !history.deleted.iter().any(|old| stacks.iter().any(|stack| Deletion::fits(&old.name, stack, typed)))
    };
    typed.iter().filter(is_new).filter_map(|typed| named_orphan(typed, &orphans).transpose()).collect()
}

/// The full names of the objects that a decision's flags mean. One that is not listed as an orphan, as when it was
/// in progress, belongs to the step at which the window stands. `back` is the way back, once it has begun.
pub fn deleted_by_decision(
    spec: &WindowSpec,
    typed: &[String],
    history: &WindowState,
    back: Option<&WindowState>,
) -> Result<Vec<String>> {
    let orphans: Vec<_> = back.into_iter().chain([history]).flat_map(|it| it.orphans.clone()).collect();
    let latest = back.unwrap_or(history);
    let mut steps = latest.pinned_steps();
    let current = steps.find(|step| latest.phase(&step.id) != Phase::Finished);
    let unlisted = |typed: &String| {
        let is_full = spec.stack_ids().iter().any(|stack| typed.starts_with(&Deletion::name(stack, "")));
        if is_full { Some(typed.clone()) } else { current.map(|step| Deletion::name(&step.stack, typed)) }
    };
    let name = |typed: &String| named_orphan(typed, &orphans).map(|name| name.or_else(|| unlisted(typed)));
    typed.iter().filter_map(|typed| name(typed).transpose()).collect()
}

pub fn named_orphan(typed: &str, orphans: &[Finding]) -> Result<Option<String>> {
    let places = orphans.iter().filter_map(|orphan| orphan.stack.as_deref().zip(orphan.address.as_deref()));
    let fitting: BTreeSet<_> = places.filter(|(stack, address)| Deletion::fits(typed, stack, address)).collect();
    if fitting.len() <= 1 {
        return Ok(fitting.first().map(|(stack, address)| Deletion::name(stack, address)));
    }
    let flags: Vec<_> = fitting.iter().map(|(stack, address)| deleted_flag(stack, address)).collect();
    Err(Finding::error(Code::Usage, format!("--deleted names {typed}, which is an orphan in several stacks"))
        .hint(format!("Name each one that you have deleted:\n{}", flags.join("\n")))
        .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_two_stacks_have_lost_needs_its_stack() {
        let orphan = |(stack, address)| Finding::error(Code::Orphan, "").stack(stack).address(address);
        let orphans = [("-old", "x.y[\"a:b\"]"), ("app", "x.y[\"a:b\"]"), ("app", "x.z"), ("app", "x.z")].map(orphan);
        let named = |typed| named_orphan(typed, &orphans).map_err(|mut failure| failure.0.remove(0).hint.unwrap());
        assert_eq!(named("x.z"), Ok(Some("app:x.z".into())));
        assert_eq!(named("-old:x.z"), Ok(None));
        assert_eq!(named("app:x.y[\"a:b\"]"), Ok(Some("app:x.y[\"a:b\"]".into())));
        assert!(named("x.y[\"a:b\"]").unwrap_err().contains("\n--deleted='-old:x.y[\"a:b\"]'\n--deleted 'app:"));
    }
}
