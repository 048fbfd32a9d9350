//! Pinning a stopped window to the runbook, the code and the states as they now are.

use super::handle::Window;
use super::pins::{bind, bind_from_afar, bind_stack, bound_steps};
use super::revalidate::validate_fix;
use super::state_digests::keep_digests;
use super::unsaved::refuse_unsaved_state;
use crate::executor::Executor;
use crate::finding::{Code, Failure, Finding, Result};
use crate::journal::{Phase, PinnedInputs, StateVersions, WindowState, version_of};

pub async fn accept_the_present(
    window: &Window,
    executor: &dyn Executor,
    history: &WindowState,
    old: &PinnedInputs,
) -> Result<(PinnedInputs, StateVersions)> {
    let session = executor.session();
    let (project, steps) = (session.project, bound_steps(&window.spec));
    for begun in old.steps.iter().filter(|step| !history.applies_of(&step.id).is_empty()) {
        if !steps.iter().any(|step| step.id == begun.id && step.stack == begun.stack) {
            return Err(refused(
                format!("the step {} has been applied, and is no longer in the runbook", begun.id),
                "Put it back: the window's record depends on it.",
            ));
        }
    }
    let is_applied =
        |stack: &str| old.steps.iter().any(|step| step.stack == stack && !history.applies_of(&step.id).is_empty());
    for dropped in old.steps.iter().filter(|step| {
        history.phase(&step.id) != Phase::Finished
            && !steps.iter().any(|kept| kept.stack == step.stack && history.phase(&kept.id) != Phase::Finished)
    }) {
        let is_listed =
            window.spec.watched().any(|stack| stack == dropped.stack) || window.spec.is_out_of_scope(&dropped.stack);
        if let Some(edge) =
            project.graph.producers_of(&dropped.stack).iter().find(|edge| !is_listed && is_applied(&edge.producer))
        {
            let why = format!(
                "{} reads {}, which has been applied, and its step is no longer in the runbook",
                dropped.stack, edge.producer
            );
            return Err(refused(why, "Put the step back, or list the stack under `out_of_scope` with a reason."));
        }
    }

    let stacks = window.spec.stack_ids();
    // The environments of one folder share the file, which belongs to the one that was applied last.
    let mut suspects = stacks.clone();
    suspects.sort_by_key(|id| {
        let applies = old.steps.iter().filter(|step| step.stack == *id).flat_map(|step| history.step(&step.id).applies);
        std::cmp::Reverse(applies.map(|apply| apply.at).max())
    });
    suspects.iter().try_for_each(|id| refuse_unsaved_state(project, project.stack(id)))?;
    let (mut marks, mut bound) = (StateVersions::new(), Vec::new());
    let is_split = history.is_split || window.spec.rules.is_per_stack;
    if is_split {
        // Whoever decides may have no credentials at all. A state in doubt is taken as it is when it is next opened.
        let doubtful = history.doubtful_stacks();
        marks.extend(history.expected.clone().into_iter().filter(|(id, _)| !doubtful.contains(id.as_str())));
    }
    let opened = if is_split { &[] } else { &stacks[..] };
    for (id, state) in opened.iter().zip(session.each(opened, async |id| executor.pull(project.stack(id)).await).await)
    {
        let state = state?;
        keep_digests(window, &version_of(&state), &state.digests());
        marks.insert(id.to_string(), version_of(&state));
    }
    // Going forward accepts the states and the code. Another account is never the same window.
    for stack in stacks.iter().map(|id| project.stack(id)) {
        let known = old.stacks.iter().find(|it| it.id == stack.id).cloned().unwrap_or_default();
        bound.push(if is_split {
            bind_from_afar(session, &window.spec, stack, known)
        } else {
            bind_stack(executor, &window.spec, stack, known).await?
        });
    }
    let base = old.base.clone().map(|(_, commit)| commit);
    let dropped_reads = validate_fix(&window.spec, session, history, old, &marks)?;
    let binding = bind(session, &window.spec, bound, base, dropped_reads);
    Ok((PinnedInputs { base_readers: old.base_readers.clone(), ..binding }, marks))
}

pub fn refused(why: String, hint: &str) -> Failure {
    Finding::error(Code::DecisionRefused, why).hint(hint).into()
}
