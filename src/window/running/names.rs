//! The steps and stacks of a window, as they are typed on the command line.

use super::Window;
use crate::finding::{Code, Failure, Finding, Result, join, nearest};

impl Window {
    /// A step's id, or a tail of it that no other step has.
    pub(super) fn find_step(&self, flag: &str, typed: &str) -> Result<usize> {
        let ids: Vec<&str> = self.runbook.steps.iter().map(|step| step.id()).collect();
        by_tail(&ids, typed).ok_or_else(|| unknown(flag, typed, "step", &ids))
    }

    /// One of the window's stacks, by its id, a tail of that, or one of its steps.
    pub(super) fn find_stack(&self, typed: &str) -> Result<&str> {
        let ids = self.runbook.stacks();
        let of_step = || self.find_step("", typed).ok().map(|at| self.runbook.steps[at].stack());
        by_tail(&ids, typed).map(|at| ids[at]).or_else(of_step).ok_or_else(|| unknown("--stack", typed, "stack", &ids))
    }
}

fn by_tail(ids: &[&str], typed: &str) -> Option<usize> {
    let typed = typed.trim_end_matches('/').trim_start_matches("./");
    let fits = |at: &usize| ids[*at].strip_suffix(typed).is_some_and(|start| start.ends_with('/') || start == "back:");
    let fitting: Vec<_> = (0..ids.len()).filter(fits).collect();
    ids.iter().position(|id| *id == typed).or(fitting.first().copied().filter(|_| fitting.len() == 1))
}

fn unknown(flag: &str, typed: &str, noun: &str, ids: &[&str]) -> Failure {
    let hint = nearest(typed, ids.iter().copied())
        .map_or_else(|| format!("The {noun}s are {}.", join(ids)), |meant| format!("Did you mean {meant}?"));
    Finding::error(Code::Usage, format!("{flag} names {typed}, which is not a {noun} of this window")).hint(hint).into()
}
