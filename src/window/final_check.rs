//! The final check: every state in the window is planned and pulled once more.

use std::time::Duration;

use super::applied_changes::applied_changes;
use super::handle::Window;
use super::state_digests::pull_unmoved;
use super::tolerated::{show_tolerated, tolerances_of};
use crate::checks::{describe, in_two_states, moved_since_baseline};
use crate::executor::{Executor, Progress, Stage};
use crate::finding::{Code, Finding, Result};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::{Halt, Phase, WindowState, version_of};
use crate::spec::ApplyStep;
use crate::tf::{PlanRequest, object_identity};

pub async fn final_check(
    window: &Window,
    executor: &dyn Executor,
    window_state: &WindowState,
    stacks: &[&StackId],
    lock: Option<Duration>,
) -> Vec<Finding> {
    executor.session().observer.notify(Progress::Stage(Stage::Audit { stacks: stacks.len() }));
    let audit = async |id: &&StackId| {
        let stack = executor.session().project.stack(id);
        // The pull comes last: a writer that was waiting for the lock gets it the moment that we let go.
        let planned = check_plan(window, executor, window_state, stack, lock).await;
        let pulled = check_state(window, executor, window_state, stack).await;
        let mut findings: Vec<_> =
            [pulled, planned].into_iter().filter_map(Result::err).flat_map(|failure| failure.0).collect();
        findings.dedup();
        findings
    };
    let mut findings = executor.session().each(stacks, audit).await.concat();
    findings.extend(check_imports(window, executor, window_state, stacks).await);
    findings
}

/// An object that the window has imported must be in no other of its states.
pub async fn check_imports(
    window: &Window,
    executor: &dyn Executor,
    window_state: &WindowState,
    stacks: &[&StackId],
) -> Vec<Finding> {
    let applied = applied_changes(window_state, &window.location.unfinished_logs(window_state));
    let adopted: Vec<_> = applied.iter().filter(|it| it.change.imports && it.change.object.is_some()).collect();
    let stacks = stacks.iter().copied().filter(|_| !adopted.is_empty());
    let look = async |id: &StackId| {
        // A state that cannot be pulled has been reported.
        let state = executor.pull(executor.session().project.stack(id)).await.unwrap_or_default();
        let held: Vec<_> =
            state.objects.iter().map(|(address, object)| object_identity(address, &object.attributes)).collect();
        let is_apart = |other: &StackId| {
            executor
                .session()
                .project
                .graph
                .stacks
                .get(other)
                .is_some_and(|it| it.dir != executor.session().project.stack(id).dir)
        };
        // What a stack still holds under the id that it has let go of is another object, in another cluster perhaps.
        let has_let_go =
            |object| applied.iter().any(|it| it.stack == id && it.change.forgets() && it.change.object == object);
        let shared = adopted.iter().filter(|it| {
            is_apart(&it.stack) && held.contains(&it.change.object) && !has_let_go(it.change.object.clone())
        });
        shared.map(|it| in_two_states(&it.stack, &it.change.address, id)).collect::<Vec<_>>()
    };
    executor.session().each(stacks, look).await.concat()
}

pub async fn check_state(
    window: &Window,
    executor: &dyn Executor,
    window_state: &WindowState,
    stack: &Stack,
) -> Result<()> {
    let is_unverified = window
        .spec
        .steps_of(&stack.id)
        .any(|step| matches!(window_state.phase(step.id()), Phase::Applying { .. } | Phase::Ended { .. }));
    if is_unverified {
        executor.pull(stack).await?;
        let finding =
            Finding::error(Code::ApplyInterrupted, format!("this window's apply of {} was never verified", stack.id));
        return Err(finding.stack(&stack.id).hint(format!("See `{}`.", window.commands.to("status"))).into());
    }
    match window.spec.stack(&stack.id).and_then(|it| it.baseline.as_ref()) {
        // Until an apply starts, the runbook's baseline is the reference.
        Some(recorded)
            if !window_state.has_applied()
                && !window_state.is_closed()
                && !matches!(window_state.halt, Halt::None if window_state.pinned.is_some()) =>
        {
            moved_since_baseline(stack, recorded, &version_of(&executor.pull(stack).await?))
                .map_or(Ok(()), |finding| Err(finding.into()))
        }
        _ => pull_unmoved(window, executor, stack, window_state.expected.get(&stack.id)).await.map(drop),
    }
}

pub async fn check_plan(
    window: &Window,
    executor: &dyn Executor,
    window_state: &WindowState,
    stack: &Stack,
    lock: Option<Duration>,
) -> Result<()> {
    let last_step = window.spec.steps_of(&stack.id).next_back();
    // A watched stack that is knowingly left behind is expected to have a plan.
    if stack.runs_remotely() || (last_step.is_none() && window.spec.is_out_of_scope(&stack.id)) {
        return Ok(());
    }
    let plan = executor
        .plan(
            stack,
            &PlanRequest {
                variables: last_step.map(ApplyStep::variables).unwrap_or_default(),
                lock,
                keep_in: None,
                for_changes_only: true,
            },
        )
        .await?;
    let tolerances = tolerances_of(Some(&window.spec), stack);
    show_tolerated(executor.session(), stack, &tolerances, &plan);
    let effective = tolerances.effective(&plan);
    let (situation, hint) = match last_step {
        _ if effective.is_empty() => return Ok(()),
        None => {
            ("is watched", "Something that it depends on has changed. Give it a step, or have its owners apply it.")
        }
        Some(step) if window_state.phase(step.id()) != Phase::Finished => {
            ("has a step still to come", "That is to be expected until the window is complete.")
        }
        Some(_) => (
            "has had its last step",
            "Something changed after that step. Add another step for it at the end, or have its owners apply it.",
        ),
    };
    let finding = Finding::error(
        Code::NotConverged,
        format!("{}{} {situation}, and its plan is not empty", stack.id, stack.owned_by()),
    );
    Err(finding.stack(&stack.id).evidence(describe(&effective, &executor.session().secrets.borrow())).hint(hint).into())
}
