//! What `--deleted` means: one object that has been made, in one stack. It never speaks for one that is made later.

use std::collections::BTreeSet;

use crate::checks::left_by;
use crate::finding::{Finding, Result, error, shell_option};
use crate::ids::StackId;
use crate::journal::{Deletion, KnownWindow, WindowState};
use crate::spec::WindowSpec;

/// The flag that names this object and no other.
pub fn deleted_flag(stack: &StackId, address: &str) -> String {
    shell_option("--deleted", &Deletion::name(stack, address))
}

/// The full names of the untracked resources that a run's flags mean. A run is often repeated with the same flags, so each
/// counts once. `only` are the stacks that the run opens.
pub fn deleted_by_run(
    spec: &WindowSpec,
    typed: &[String],
    state: &WindowState,
    others: &[KnownWindow],
    only: Option<&[StackId]>,
) -> Result<Vec<String>> {
    let is_applied = |stack: &StackId| spec.has_step(stack) && only.is_none_or(|only| only.contains(stack));
    let mut untracked: Vec<_> = left_by(others).into_iter().map(|(_, it)| it).chain(state.untracked.clone()).collect();
    untracked.retain(|object| object.stack.as_ref().is_some_and(is_applied));
    let stacks: Vec<_> = spec.stack_ids().into_iter().filter(|stack| is_applied(stack)).collect();
    let is_new = |typed: &&String| {
        !state.deleted.iter().any(|old| stacks.iter().any(|stack| Deletion::fits(&old.name, stack, typed)))
    };
    typed.iter().filter(is_new).filter_map(|typed| named_object(typed, &untracked).transpose()).collect()
}

/// The full names of the objects that a decision's flags mean. One that is not listed as an untracked resource, as when it was
/// in progress, belongs to the step at which the window stands. `rollback` is the state of the rollback, once it has begun.
pub fn deleted_by_decision(
    spec: &WindowSpec,
    typed: &[String],
    state: &WindowState,
    rollback: Option<&WindowState>,
) -> Result<Vec<String>> {
    let untracked: Vec<_> = rollback.into_iter().chain([state]).flat_map(|it| it.untracked.clone()).collect();
    let latest = rollback.unwrap_or(state);
    let current = latest.pinned_steps().find(|step| !latest.is_finished(&step.id));
    let unlisted = |typed: &String| {
        let is_full = spec.stack_ids().iter().any(|stack| typed.starts_with(&Deletion::name(stack, "")));
        if is_full { Some(typed.clone()) } else { current.map(|step| Deletion::name(&step.stack, typed)) }
    };
    let name = |typed: &String| named_object(typed, &untracked).map(|name| name.or_else(|| unlisted(typed)));
    typed.iter().filter_map(|typed| name(typed).transpose()).collect()
}

fn named_object(typed: &str, untracked: &[Finding]) -> Result<Option<String>> {
    let places = untracked.iter().filter_map(|object| object.stack.as_ref().zip(object.address.as_deref()));
    let fitting: BTreeSet<_> = places.filter(|(stack, address)| Deletion::fits(typed, stack, address)).collect();
    if fitting.len() <= 1 {
        return Ok(fitting.first().map(|(stack, address)| Deletion::name(stack, address)));
    }
    let flags: Vec<_> = fitting.iter().map(|(stack, address)| deleted_flag(stack, address)).collect();
    let finding = error!(Usage, "--deleted names {typed}, which is an untracked resource in several stacks");
    Err(finding.hint(format!("Name each one that you have deleted:\n{}", flags.join("\n"))).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_two_stacks_have_lost_needs_its_stack() {
        let object = |(stack, address): (&str, _)| error!(Untracked, "").stack(&stack.into()).address(address);
        let untracked = [("-old", "x.y[\"a:b\"]"), ("app", "x.y[\"a:b\"]"), ("app", "x.z"), ("app", "x.z")].map(object);
        let named = |typed| named_object(typed, &untracked).map_err(|mut failure| failure.0.remove(0).hint.unwrap());
        assert_eq!(named("x.z"), Ok(Some("app:x.z".into())));
        assert_eq!(named("-old:x.z"), Ok(None));
        assert_eq!(named("app:x.y[\"a:b\"]"), Ok(Some("app:x.y[\"a:b\"]".into())));
        assert!(named("x.y[\"a:b\"]").unwrap_err().contains("\n--deleted='-old:x.y[\"a:b\"]'\n--deleted 'app:"));
    }
}
