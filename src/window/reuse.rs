//! A finished window that is run again says that it is complete only if its steps and inputs are still the same.

use super::handle::Window;
use super::pins::{code_differences, runbook_differences};
use super::tolerated::tolerances_of;
use crate::executor::Executor;
use crate::finding::{Finding, Result, error, join};
use crate::ids::StackId;
use crate::journal::{Halt, PinnedStack, WindowState};
use crate::spec::ApplyStep;
use crate::tf::PlanRequest;

pub async fn refuse_reuse(
    window: &Window,
    executor: &dyn Executor,
    state: &WindowState,
    only: Option<&[StackId]>,
) -> Result<()> {
    let Some(pinned) = &state.pinned else { return Ok(()) };
    let is_wanted = |id: &StackId| only.is_none_or(|only| only.contains(id));
    let differences =
        [runbook_differences(&window.spec, pinned), code_differences(executor.session(), pinned, is_wanted)];
    let mut evidence: Vec<_> = differences.into_iter().flatten().map(with_files).collect();
    if evidence.is_empty() && matches!(state.halt, Halt::Complete) {
        let stacks = pinned.stacks.iter().filter(|it| is_wanted(&it.id) && window.spec.has_step(&it.id));
        let found =
            executor.session().each(stacks, async |known| unapplied_secrets(window, executor, known).await).await;
        evidence.extend(found.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?);
    }
    if evidence.is_empty() {
        return Ok(());
    }
    Err(error!(WindowReused, "a finished window was named {}, and it had other steps, code or inputs", pinned.name)
        .at(&window.spec.place(window.spec.name.line))
        .evidence(evidence)
        .hint("Give this runbook a new `name`, or write a new one with `tforch plan-window`.")
        .into())
}

/// A secret that differs may be a provider's token, and one that another checkout pinned cannot be compared at all.
/// In both cases a plan tells whether anything is left to apply.
async fn unapplied_secrets(window: &Window, executor: &dyn Executor, known: &PinnedStack) -> Result<Option<String>> {
    let stack = executor.stack(&known.id);
    let doubtful = executor.session().sources.unverifiable(stack, &known.fingerprint);
    if doubtful.is_empty() || stack.runs_remotely() || window.spec.destroys(&stack.id) {
        return Ok(None);
    }
    let variables = window.spec.steps_of(&stack.id).next_back().map(ApplyStep::variables).unwrap_or_default();
    let plan = executor.plan(stack, &PlanRequest::for_changes(variables, None)).await?;
    let is_applied = tolerances_of(Some(&window.spec), stack).effective(&plan).is_empty();
    Ok((!is_applied).then(|| format!("{} may have changed, and the plan of {stack} is not empty", join(doubtful))))
}

fn with_files(difference: Finding) -> String {
    match difference.evidence.is_empty() {
        true => difference.message,
        false => format!("{}: {}", difference.message, join(difference.evidence)),
    }
}
