//! The code that each stack's state was last applied from.

use std::collections::BTreeSet;

use super::records::Records;
use crate::finding::{Code, Result};
use crate::graph::StackGraph;
use crate::ids::CommitId;
use crate::project::{Project, Sources};
use crate::sandbox::BaseCheckout;
use crate::spec::{Base, StackSpec, WindowSpec};

/// A checkout of the window's one base, if it has that. `pinned` is a revision with the commit that it stood for.
pub fn check_out_base<'a>(
    project: &'a Project,
    spec: &WindowSpec,
    pinned: Option<&(String, CommitId)>,
) -> Result<Option<BaseCheckout<'a>>> {
    let Some(revision) = spec.base.as_deref() else { return Ok(None) };
    let commit = pinned.filter(|(written, _)| written == revision).map_or(revision.as_str(), |(_, commit)| commit);
    Ok(Some(BaseCheckout::named(check_out(project, spec, commit)?, revision)))
}

pub fn check_out<'a>(project: &'a Project, spec: &WindowSpec, revision: &str) -> Result<BaseCheckout<'a>> {
    project.check_out(revision).map_err(|mut failure| {
        for finding in failure.0.iter_mut().filter(|finding| finding.code == Code::UnknownBase) {
            (finding.file, finding.line) = (Some(spec.file.to_string()), spec.base.as_ref().map(|base| base.line));
        }
        failure
    })
}

/// Whether the stack is expected to have no state yet.
pub fn is_new(stack: &StackSpec, head: &StackGraph, base: Option<&BaseCheckout>) -> bool {
    let lacks_it = |base: &BaseCheckout| !base.graph.stacks.contains_key(&stack.id);
    stack.base == Base::New || (base.is_some_and(lacks_it) && !head.stacks[&stack.id].is_in_another_repository)
}

/// Where each stack has a base of its own, one commit that has the code of them all, for a rollback to apply.
pub fn common_base(project: &Project, sources: &Sources, spec: &WindowSpec, records: &Records) -> Option<CommitId> {
    let stacks = spec.stacks.iter().filter(|it| spec.has_step(&it.id) && it.base != Base::New);
    let base = |it: &'_ StackSpec| {
        let record = records.of(&it.id).filter(|record| !record.uncommitted && !record.had_vars)?;
        let is_recorded = matches!(&it.base, Base::Revision(revision) if record.commit.as_deref() == Some(revision));
        Some((project.stack(&it.id), record.commit.clone().filter(|_| is_recorded)?, record.at))
    };
    let bases: Vec<_> = stacks.map(base).collect::<Option<_>>()?;
    let (_, newest, _) = bases.iter().max_by_key(|(.., at)| *at)?;
    let others: BTreeSet<_> = bases.iter().map(|(_, commit, _)| commit).filter(|commit| *commit != newest).collect();
    for commit in others {
        let changed = project.repo.as_ref()?.changed_between(commit, newest).ok()?;
        if bases.iter().any(|(stack, own, _)| own == commit && sources.is_touched_by(stack, &changed)) {
            return None;
        }
    }
    Some(newest.clone())
}
