//! The steps and stacks of a window, as they are typed on the command line.

use crate::finding::{Failure, Result, error, join, nearest};
use crate::ids::{StackId, StepId};
use crate::spec::WindowSpec;

/// What the ids of a rollback's steps begin with.
pub const ROLLBACK_PREFIX: &str = "back:";

/// A step's id, from that or from a tail of it that no other step has.
pub fn find_step<'s>(spec: &'s WindowSpec, flag: &str, typed: &str) -> Result<&'s StepId> {
    let ids: Vec<_> = spec.steps.iter().map(|step| step.id().as_str()).collect();
    by_tail(&ids, typed).map(|at| spec.steps[at].id()).ok_or_else(|| unknown(flag, typed, "step", &ids))
}

/// One of the window's stacks, by its id, a tail of that, or one of its steps.
pub fn find_stack<'s>(spec: &'s WindowSpec, typed: &str) -> Result<&'s StackId> {
    let (ids, step) = (Vec::from_iter(spec.stacks.iter().map(|it| it.id.as_str())), find_step(spec, "", typed).ok());
    let of_step = || spec.steps.iter().find(|it| Some(it.id()) == step)?.stack().filter(|id| spec.stack(id).is_some());
    let found = by_tail(&ids, typed).map(|at| &spec.stacks[at].id);
    found.or_else(of_step).ok_or_else(|| unknown("--stack", typed, "stack", &ids))
}

fn by_tail(ids: &[&str], typed: &str) -> Option<usize> {
    let typed = typed.trim_end_matches('/').trim_start_matches("./");
    let fits =
        |at: &usize| ids[*at].strip_suffix(typed).is_some_and(|start| start.ends_with('/') || start == ROLLBACK_PREFIX);
    let fitting: Vec<_> = (0..ids.len()).filter(fits).collect();
    ids.iter().position(|id| *id == typed).or(fitting.first().copied().filter(|_| fitting.len() == 1))
}

pub fn unknown(flag: &str, typed: &str, noun: &str, ids: &[&str]) -> Failure {
    let hint = nearest(typed, ids.iter().copied())
        .map_or_else(|| format!("The {noun}s are {}.", join(ids)), |meant| format!("Did you mean {meant}?"));
    error!(Usage, "{flag} names {typed}, which is not a {noun} of this window").hint(hint).into()
}
