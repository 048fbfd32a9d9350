//! The code that each stack's state was last applied from.

use std::collections::BTreeSet;

use crate::finding::{Code, Result};
use crate::graph::StackGraph;
use crate::ids::CommitId;
use crate::project::Project;
use crate::sandbox::BaseCheckout;
use crate::spec::{Base, StackSpec, WindowSpec};

/// A checkout of each revision that is some stack's base, the window's own first. `pinned` is a revision with the commit
/// that it stood for.
pub fn check_out_bases<'a>(
    project: &'a Project,
    spec: &WindowSpec,
    pinned: Option<&(String, CommitId)>,
) -> Result<Vec<BaseCheckout<'a>>> {
    let of_stacks = spec.stacks.iter().filter_map(|it| if let Base::Revision(it) = &it.base { Some(it) } else { None });
    let mut seen = BTreeSet::new();
    let check_out = |revision: &String| {
        let commit = pinned.filter(|(written, _)| written == revision).map_or(revision.as_str(), |(_, commit)| commit);
        let mut checkout = project.check_out(commit).map_err(|mut failure| {
            for finding in failure.0.iter_mut().filter(|finding| finding.code == Code::UnknownBase) {
                (finding.file, finding.line) = (Some(spec.file.to_string()), spec.base.as_ref().map(|base| base.line));
            }
            failure
        })?;
        checkout.revision.clone_from(revision);
        Ok(checkout)
    };
    spec.base.as_deref().into_iter().chain(of_stacks).filter(|revision| seen.insert(*revision)).map(check_out).collect()
}

pub fn base_of<'a>(stack: &StackSpec, bases: &'a [BaseCheckout<'a>]) -> Option<&'a BaseCheckout<'a>> {
    bases.iter().find(|base| matches!(&stack.base, Base::Revision(revision) if *revision == base.revision))
}

/// Whether the stack is expected to have no state yet.
pub fn is_new(stack: &StackSpec, head: &StackGraph, bases: &[BaseCheckout]) -> bool {
    let lacks_it = |base: &BaseCheckout| !base.graph.stacks.contains_key(&stack.id);
    stack.base == Base::New
        || (base_of(stack, bases).is_some_and(lacks_it) && !head.stacks[&stack.id].is_in_another_repository)
}
