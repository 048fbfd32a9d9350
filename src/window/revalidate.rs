//! Validating again when a window goes on: on a resume, and on a decision to resume.

use super::pins::code_differences;
use super::validate::validate;
use crate::checks::{PublishedOutputs, Revisions};
use crate::executor::Session;
use crate::finding::{Code, Failure, Finding, Result, error, join};
use crate::graph::{StackGraph, StackMatch};
use crate::ids::{CommitId, StackId};
use crate::journal::{DroppedRead, Phase, PinnedInputs, StateVersions, WindowState};
use crate::project::Project;
use crate::sandbox::BaseCheckout;
use crate::spec::{ApplyStep, WindowSpec};

/// The window's own stacks are pinned, but the code around them may have changed during a pause.
pub fn validate_resume(
    spec: &WindowSpec,
    project: &Project,
    window_state: &WindowState,
    pinned: &PinnedInputs,
) -> Result<()> {
    let (base, published) = (pinned_base(spec, project, pinned)?, published_in(&window_state.expected));
    let revisions = Revisions::new(&project.graph, base.as_ref(), &published);
    // A step that has begun is checked to its end, whatever has happened to the code.
    let is_ahead = |step: &ApplyStep| window_state.phase(step.id()) == Phase::Pending;
    errors_only(validate(spec, &revisions, &pinned.dropped_reads, &is_ahead).before_plans())
}

/// Judges the code that a decision to resume would pin, and gives the reads that it no longer makes.
/// `states` are those that the decision accepts.
pub fn validate_fix(
    spec: &WindowSpec,
    session: &Session,
    window_state: &WindowState,
    old: &PinnedInputs,
    states: &StateVersions,
) -> Result<Vec<DroppedRead>> {
    let (project, head) = (session.project, &session.project.graph);
    let pinned_head = old.head.as_ref().filter(|_| !spec.is_rollback());
    let (base, pinned) = (pinned_base(spec, project, old)?, code_if_present(project, pinned_head)?);
    let published = published_in(states);
    let since = |tree| Revisions::new(head, tree, &published);
    let (since_base, since_pinned) = (since(base.as_ref()), since(pinned.as_ref()));
    let is_ahead = |step: &ApplyStep| !window_state.is_finished(step.id());

    let mut dropped = old.dropped_reads.clone();
    for read in since_base.dropped_reads::<DroppedRead>().into_iter().chain(since_pinned.dropped_reads()) {
        let subject = |it: &DroppedRead| (it.consumer.clone(), it.producer.clone(), it.output.clone());
        if spec.has_step(&read.producer) && !dropped.iter().any(|it| subject(it) == subject(&read)) {
            dropped.push(read);
        }
    }
    let edited = code_differences(session, old, |_| true);
    let is_unapplied_edit =
        |id: &StackId| !spec.steps_of(id).any(is_ahead) && edited.iter().any(|it| it.stack.as_deref() == Some(id));
    let late = dropped[old.dropped_reads.len()..].iter().filter(|read| {
        is_unapplied_edit(&read.consumer)
            && spec.has_step(&read.consumer)
            && spec.steps_of(&read.producer).any(is_ahead)
            && since_pinned.removes(&read.producer, &read.output)
    });
    let mut findings: Vec<_> = late.map(|read| dropped_after_its_step(head, read)).collect();
    let revisions = if base.is_some() { &since_base } else { &since_pinned };
    findings.extend(validate(spec, revisions, &dropped, &is_ahead).before_plans());
    findings.extend(pinned.iter().flat_map(|it| unmigrated(&StackMatch::of(head, &it.graph), window_state, states)));
    errors_only(findings)?;

    let is_added = |id: &&StackId| spec.has_step(id) && old.stacks.iter().all(|it| it.id != *id);
    let added: Vec<_> = spec.stack_ids().into_iter().filter(is_added).collect();
    if let Some(first) = added.first() {
        let message = format!("nothing shows that {} was clean before it joined the window", join(&added));
        let hint = "Somebody else's unapplied change would ride along, so read its plan.";
        session.remark(Finding::warning(Code::BaselineUnchecked, message).stack(first).hint(hint));
    }
    Ok(dropped)
}

/// The warnings were shown when the window opened.
fn errors_only(findings: Vec<Finding>) -> Result<()> {
    Failure::if_errors(findings.into_iter().filter(Finding::is_error).collect()).map(drop)
}

/// Where each stack has a base of its own, the pinned one says nothing of the stacks around the window.
fn pinned_base<'a>(spec: &WindowSpec, project: &'a Project, pinned: &PinnedInputs) -> Result<Option<BaseCheckout<'a>>> {
    code_if_present(project, pinned.base.as_ref().filter(|_| !spec.has_bases).map(|(_, commit)| commit))
}

/// The shallow clone of a later job may lack a commit. The reads that were dropped since the base are in the journal.
fn code_if_present<'a>(project: &'a Project, commit: Option<&CommitId>) -> Result<Option<BaseCheckout<'a>>> {
    let is_present = |commit: &&CommitId| project.repo.as_ref().is_some_and(|repo| repo.commit(commit).is_some());
    commit.filter(is_present).map(|commit| project.code_at(commit)).transpose()
}

pub fn published_in(states: &StateVersions) -> PublishedOutputs {
    states.iter().map(|(id, version)| (id.clone(), version.outputs.keys().cloned().collect())).collect()
}

fn dropped_after_its_step(head: &StackGraph, DroppedRead { consumer, producer, output }: &DroppedRead) -> Finding {
    let owned = head.stacks[consumer].with_owners();
    error!(WrongOrder, "{owned} was applied with code that reads {output}, which {producer} now removes")
        .stack(consumer)
        .output(output)
        .hint(format!("Keep the output. Or give {consumer} a second step, with an `id` of its own, above {producer}."))
}

/// Stacks that the fix points at another state, which is empty.
fn unmigrated(stack_match: &StackMatch, window_state: &WindowState, states: &StateVersions) -> Vec<Finding> {
    let emptied = states.iter().filter(|(id, now)| {
        now.lineage.is_none() && window_state.expected.get(*id).is_some_and(|then| then.lineage.is_some())
    });
    let finding = |(id, _)| {
        let now = stack_match.head.stacks.get::<StackId>(id)?;
        let then = stack_match.then(now).filter(|then| !now.location.may_be(&then.location, &[]))?;
        let message = format!("the state of {id} moves from {} to {}, which is empty", then.location, now.location);
        let hint =
            "Everything would be created again. Undo the change to its backend, or run `init -migrate-state` there.";
        Some(Finding::error(Code::StateMoved, message).stack(id).hint(hint))
    };
    emptied.filter_map(finding).collect()
}
