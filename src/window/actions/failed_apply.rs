//! An apply that failed or was cut short: what it did and did not do.

use super::context::Context;
use crate::checks::{allow_entry, unrecorded, untracked_resource};
use crate::finding::{Failure, Result, error, join, shell_word};
use crate::graph::Stack;
use crate::ids::StepId;
use crate::journal::{ApplyOutcome, Phase, StartedApply, StepState};
use crate::tf::{EngineLog, State};
use crate::window::unsaved::unsaved_state;

/// Stops the window, unless the step's latest apply finished.
pub async fn require_success(
    cx: &Context<'_>,
    step: &StepId,
    stack: Option<&Stack>,
    engine_log: &EngineLog,
    interrupted: bool,
) -> Result<()> {
    let StepState { phase, applies, .. } = cx.state().step(step);
    let (Phase::Ended { outcome, .. }, Some(apply), true) = (phase, applies.last(), phase.is_broken_off()) else {
        return Ok(());
    };
    let name = stack.map_or(step.to_string(), Stack::with_owners);
    let mut finding = match (interrupted, outcome) {
        (true, _) => error!(Interrupted, "the apply of {name} was stopped by a signal"),
        (_, ApplyOutcome::Failed) => error!(ApplyFailed, "the apply of {name} failed"),
        _ if engine_log.is_copy => {
            error!(ApplyInterrupted, "the runner that was applying {name} is gone")
        }
        _ => error!(ApplyInterrupted, "the apply of {name} ended without saying how"),
    };
    let (id, mut state) = (&stack.map_or_else(|| step.as_str().into(), |stack| stack.id.clone()), None);
    if let Some(stack) = stack {
        finding = finding.stack(id);
        // Both teach the secrets that the engine's words may hold.
        cx.executor.read_plan(stack, &cx.plan_folder(step)).await;
        state = cx.executor.pull(stack).await.ok();
    }
    let (secrets, nothing) = (cx.session.secrets.borrow(), State::default());
    let unsaved = stack.and_then(|stack| unsaved_state(cx.project, stack));
    // An engine that reports its own end has saved what it made, in the backend or in errored.tfstate.
    let is_judged = unsaved.is_none() && (state.is_some() || outcome == ApplyOutcome::CutShort);
    let untracked: Vec<_> = unrecorded(engine_log, state.as_ref().unwrap_or(&nothing)).filter(|_| is_judged).collect();
    let in_flight =
        engine_log.in_flight.iter().map(|it| format!("in progress, outcome unknown: {}", secrets.mask_address(it)));
    let done = engine_log.completed.iter().filter(|done| !untracked.iter().any(|it| std::ptr::eq(*it, *done)));
    let done = done.map(|done| {
        // Should the file end with its runner, the ids are what is left to import by.
        let id = done.id.as_ref().filter(|_| unsaved.is_some()).map(|id| format!(" (id {})", secrets.mask(id)));
        format!("done: {} {}{}", done.action, secrets.mask_address(&done.address), id.unwrap_or_default())
    });
    let kept = [
        state.is_none().then(|| "the state cannot be read now, so what it holds is not known".into()),
        Some(format!("the engine's output: {}", apply.log)),
        apply.backup.as_ref().map(|backup| {
            format!("the state before: {backup}{}", if engine_log.is_copy { ", on that runner" } else { "" })
        }),
    ];
    // A screen shows the start and the end of a long list.
    finding = finding.step(step).evidence(in_flight).evidence(secrets.mask_lines(&engine_log.complaints()));
    let planned =
        apply.plan.iter().filter(|_| engine_log.is_copy && !engine_log.applied).flat_map(|plan| &plan.changes);
    let unheard = planned.filter(|change| !engine_log.begun.contains(&change.address));
    let unheard = unheard.map(|it| format!("may have begun after the last upload: {} {}", it.action, it.address));
    finding = finding.evidence(unheard).evidence(done).evidence(kept.into_iter().flatten());
    let stack_word = shell_word(id);
    let import = format!(
        "for what was in progress, and import whatever is not in the state, before you resume. Its lock may still be held:\ntforch lock status {stack_word}"
    );
    let hint = match (&unsaved, &state) {
        (Some(file), _) => format!(
            "The engine could not save the state, and left it in {file}. Keep that file. Once the backend answers, release the lock if it is still held, push the file, and then delete it:\n\
             tforch lock status {stack_word}\ntforch state restore {stack_word} {} --reason \"...\"",
            shell_word(file)
        ),
        (_, state) if is_lost(apply, state.as_ref(), stack) => format!(
            "The state is damaged or gone, probably because the engine died while writing it. Before anything else, move a damaged file aside and put the backup back:\ntforch state restore {stack_word} {} --reason \"...\"",
            shell_word(apply.backup.as_deref().unwrap_or("latest"))
        ),
        _ if engine_log.is_copy => format!("Make sure that its engine has ended too. Then look {import}"),
        _ if outcome == ApplyOutcome::CutShort && !interrupted => format!("Look {import}"),
        (_, Some(_))
            if cx.spec.is_everyday() && outcome == ApplyOutcome::Failed && !interrupted && untracked.is_empty() =>
        {
            cx.has_failed_plainly.set(true);
            "The stack is partly applied. Fix the cause, and run the same command again. It plans what is left.".into()
        }
        _ if cx.spec.is_everyday() => "The stack is partly applied. Resuming plans what is left.".into(),
        (_, state) => {
            let tainted = state.iter().flat_map(|state| &state.objects).filter(|(_, object)| object.tainted);
            let tainted = join(tainted.map(|(address, _)| allow_entry(address, &secrets)));
            let replaces = format!(
                " That plan will replace what is tainted, so first add to the step: allow: {{replace: [{tainted}]}}"
            );
            format!(
                "The stack is partly applied. Fix the cause; resuming makes a new plan for the rest.{}",
                if tainted.is_empty() { "" } else { &replaces }
            )
        }
    };
    let untracked = untracked.iter().map(|done| untracked_resource(id, done, &secrets).step(step));
    Err(Failure([finding.hint(hint)].into_iter().chain(untracked).collect()))
}

/// A local state that cannot be read is damaged. A remote one may only be out of reach.
pub fn is_lost(apply: &StartedApply, state: Option<&State>, stack: Option<&Stack>) -> bool {
    let is_local = stack.is_some_and(|stack| stack.location.local_path().is_some());
    apply.before.lineage.is_some() && state.map_or(is_local, |state| state.lineage.is_none())
}
