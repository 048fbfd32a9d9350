//! `decide`: what is to become of a window that has stopped.

use super::approve::name_or_operator;
use crate::executor::{Observer, Progress};
use crate::files::TforchDir;
use crate::finding::{Result, error, warning, without_escapes};
use crate::ids::StepId;
use crate::journal::{
    Decision, Event, Journal, Phase, PinnedInputs, PinnedTask, Rollback, StateVersions, TaskPhase, WindowState,
};
use crate::project::{Project, Sources};
use crate::spec::TaskKind;
use crate::window::{
    Liveness, Notifier, Records, Window, WindowStatus, accept_the_present, deleted_by_decision, plan_rollback,
    record_unfinished, refused, rollback_window, with_lock, with_rollback,
};

#[derive(Clone, Copy)]
pub struct DecisionRequest<'a> {
    pub decision: Decision,
    pub reason: &'a str,
    pub by: Option<&'a str>,
    /// Unrecorded objects that have been deleted by hand, and so may be created again.
    pub deleted: &'a [String],
    /// Take the command or the wait at which the window stands as done.
    pub skip: bool,
}

pub async fn decide(window: &Window, request: &DecisionRequest<'_>, observer: &dyn Observer) -> Result<WindowStatus> {
    if matches!(request.decision, Decision::Resume | Decision::Rollback) {
        window.require_runbook()?;
    } else if request.skip {
        return Err(error!(Usage, "--skip is for a window that goes on")
            .hint("Decide `resume`, or leave --skip out.")
            .into());
    }
    let state = with_lock(window, async |_, journal| {
        let state = journal.state();
        // That lifts the freeze of a window which is not going to be run after all.
        if request.decision == Decision::Abandon
            && !state.has_applied()
            && (!state.held_stacks().is_empty() || !confirmed(&state).is_empty())
        {
            for task in confirmed(&state) {
                let undo = window.spec.task(&task.id).and_then(|task| task.undo.as_ref());
                let hint = if undo.is_some() {
                    "Follow its `undo` in the runbook."
                } else {
                    "Undo it by hand, if it is not to stay."
                };
                let finding = warning!(LeftStanding, "the manual step {} has been done, and is not undone", task.id);
                observer.notify(Progress::Remark(&finding.step(&task.id).evidence([task.text.clone()]).hint(hint)));
            }
            journal.append(decided(window, request, None, None, None)).await?;
        } else if let Some(rollback) = decidable(window, &state).map(|_| rollback_window(window, &state))? {
            let record = async |_: &mut _, its: &_| {
                record_decision(window, journal, Some((&rollback, its)), request, observer).await
            };
            with_lock(&rollback, record).await?;
        } else {
            record_decision(window, journal, None, request, observer).await?;
        }
        Ok(journal.state())
    });
    let state = state.await?;
    if state.is_closed() {
        let notifier = Notifier::of(window);
        notifier.closed(window, &state);
        notifier.finish(window, observer).await;
    }
    with_rollback(window, &state, None, Liveness::Idle, None).await
}

async fn record_decision(
    window: &Window,
    journal: &Journal,
    rollback: Option<(&Window, &Journal)>,
    request: &DecisionRequest<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let (state, begun) = (journal.state(), rollback.filter(|(_, journal)| journal.state().has_applied()));
    let pinned = decidable(window, &state)?;
    let is_with_owner = pinned.steps.iter().any(|step| state.phase(&step.id) == Phase::LeftToOwner);
    let rollback_state = begun.map(|(_, journal)| journal.state());
    let deleted = deleted_by_decision(&window.spec, request.deleted, &state, rollback_state.as_deref())?;
    let request = &DecisionRequest { deleted: &deleted, ..*request };
    let (mut accepted, mut planned) = (None, None);
    let skipped = request.skip.then(|| step_to_skip(request.decision, &state, begun)).transpose()?;
    match (request.decision, begun) {
        (Decision::Resume, Some(_)) => {
            let hint = "Decide `rollback` to go on with it, or abandon the window and plan a new one.";
            return Err(refused("the rollback has started an apply".into(), hint));
        }
        (Decision::Resume, None) if let Some(task) = rollback.and_then(|(_, it)| confirmed(&it.state()).pop()) => {
            let hint = "Run it to go on with the rollback, or abandon the window and plan a new one.";
            return Err(refused(format!("the rollback has begun: a person has done its step {}", task.id), hint));
        }
        (decision, Some((rollback, journal))) => {
            let state = journal.state();
            let pinned = decidable(rollback, &state)?;
            if decision == Decision::Rollback && (state.needs_decision() || request.skip) {
                let accepted = Some(pin_afresh(rollback, &state, pinned, observer).await?);
                let resume = DecisionRequest { decision: Decision::Resume, ..*request };
                journal.append(decided(window, &resume, accepted, None, skipped.clone())).await?;
            }
        }
        (Decision::Resume, None)
            if !state.needs_decision() && state.rollback.is_none() && !is_with_owner && !request.skip =>
        {
            let hint = format!("Go on with `{}`.", window.commands.to("run"));
            return Err(refused("the window is not waiting for a decision".into(), &hint));
        }
        (Decision::Resume, None) => accepted = Some(pin_afresh(window, &state, pinned, observer).await?),
        (Decision::Rollback, None) => planned = Some(plan_rollback(window, &state, pinned, observer).await?),
        (Decision::Abandon, None) => mark_unfinished(window, &state).await,
        (Decision::Hold, None) => {}
    }
    // A step that the edited runbook no longer has needs no skipping.
    let is_kept = |id: &StepId| window.spec.task(id).is_some_and(|task| task.kind() != TaskKind::Manual);
    let skipped = skipped.filter(is_kept);
    if accepted.is_some() || planned.is_some() {
        // A rollback that has applied nothing leaves nothing to keep, and there may never have been one.
        let _ = std::fs::remove_dir_all(TforchDir::rollback(&window.location.folder));
    }
    journal.append(decided(window, request, accepted, planned, skipped.filter(|_| begun.is_none()))).await
}

/// The manual steps that a person has confirmed.
fn confirmed(state: &WindowState) -> Vec<PinnedTask> {
    let is_confirmed =
        |task: &&PinnedTask| task.kind == TaskKind::Manual && state.task(&task.id).approved_by(task).is_some();
    state.pinned_tasks().filter(is_confirmed).cloned().collect()
}

/// Only what the window has come to can be skipped, so that nothing is passed over that nobody has looked at.
fn step_to_skip(decision: Decision, state: &WindowState, rollback: Option<(&Window, &Journal)>) -> Result<StepId> {
    let rollback = rollback.map(|(_, journal)| journal.state());
    let latest = rollback.as_deref().unwrap_or(state);
    let task = latest.turn().and_then(|id| latest.pinned_task(id));
    let hint = match task {
        _ if decision == Decision::Rollback && rollback.is_none() => {
            "With `rollback`, --skip is for an `undo` that has failed."
        }
        Some(task) if task.kind == TaskKind::Manual => "A manual step is confirmed with `tforch approve`.",
        Some(task) if latest.task(&task.id).phase != TaskPhase::Pending || latest.has_begun(&task.id) => {
            return Ok(task.id.clone());
        }
        Some(_) => {
            "The next step has not begun. To leave it out, remove it from the runbook, and decide without --skip."
        }
        None => "A step that applies a stack cannot be skipped. Decide without --skip.",
    };
    Err(refused("the window does not stand at a command or a wait that could be skipped".into(), hint))
}

/// A run that was killed has not said so in the records. A window must be able to end without them, or without its code.
async fn mark_unfinished(window: &Window, state: &WindowState) {
    let mark = async {
        let project = Project::load(&window.root, &window.options, None)?;
        let records = Records::load(&window.store, &project, &Sources::new(&project, None)?).await?;
        record_unfinished(window, &project, state, &records).await
    };
    let _ = mark.await;
}

pub fn decided(
    window: &Window,
    request: &DecisionRequest,
    accepted: Option<(PinnedInputs, StateVersions)>,
    rollback: Option<Rollback>,
    skipped: Option<StepId>,
) -> Event {
    let (reason, by) = (without_escapes(request.reason), name_or_operator(window, request.by));
    let (decision, deleted) = (request.decision, request.deleted.to_vec());
    Event::Decided { decision, reason, by, accepted, deleted, rollback, skipped }
}

fn decidable<'h>(window: &Window, window_state: &'h WindowState) -> Result<&'h PinnedInputs> {
    let is_applying =
        |pinned: &PinnedInputs| pinned.steps.iter().any(|step| window_state.phase(&step.id).is_applying());
    match &window_state.pinned {
        _ if window_state.is_closed() => {
            let hint = match window.spec.is_everyday() {
                true => "For a new change, run `tforch apply`.",
                false => "For a new change, write a new runbook.",
            };
            Err(refused("the window is closed".into(), hint))
        }
        Some(pinned) if is_applying(pinned) => {
            let hint = format!("`{}` waits for it, and checks what it did.", window.commands.to("run"));
            Err(refused("an apply of this window is still running, or has not been looked at".into(), &hint))
        }
        Some(_) if let Some(task) = window_state.running_command() => {
            let hint = format!("`{}` waits for it, and records how it ended.", window.commands.to("run"));
            Err(refused(format!("the command of {} is still running, or has not been looked at", task.id), &hint))
        }
        Some(pinned) if window_state.has_applied() => Ok(pinned),
        _ => Err(refused(
            "the window has started no apply, so there is nothing to decide".into(),
            &format!(
                "It can be run again as it is, or left. To see what it waits for:\n{}",
                window.commands.to("status")
            ),
        )),
    }
}

async fn pin_afresh(
    window: &Window,
    window_state: &WindowState,
    old: &PinnedInputs,
    observer: &dyn Observer,
) -> Result<(PinnedInputs, StateVersions)> {
    let project = window.project()?;
    let (mut pinned, states) =
        accept_the_present(window, &window.executor(&project, observer)?, window_state, old).await?;
    // The report must tell what was done, and not what the runbook now says.
    for task in pinned.tasks.iter_mut().filter(|task| window_state.is_finished(&task.id)) {
        let Some(done) = window_state.pinned_task(&task.id).filter(|done| done.kind == task.kind) else { continue };
        if done.digest != task.digest {
            let finding = warning!(
                ConfigChanged,
                "the step {} has been edited since it was done, and is not taken again",
                task.id
            );
            observer.notify(Progress::Remark(&finding.step(&task.id).hint("To take it again, give it a new `id`.")));
        }
        (task.text, task.stack) = (done.text.clone(), done.stack.clone());
    }
    Ok((pinned, states))
}
