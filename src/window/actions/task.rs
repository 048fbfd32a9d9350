//! The steps that apply no stack: their beginning, waits, and work that a person does.

use super::approve_window::ask;
use super::command::{CommandSetting, run_command};
use super::context::Context;
use super::per_stack::pin_on_first_use;
use super::snapshot::check_states;
use crate::executor::{Answer, Progress, Question, quote_output, wait_until};
use crate::finding::{Result, error};
use crate::journal::{Event, PinnedTask, TaskPhase};
use crate::spec::{Poll, Task, TaskAction};
use crate::window::schedule::StepStage;

pub async fn take_task(cx: &Context<'_>, task: &Task) -> Result<StepStage> {
    let id = &task.id.value;
    let missing = || error!(InvalidJournal, "the window has no step {id}");
    let pinned = &cx.state().pinned_task(id).cloned().ok_or_else(missing)?;
    cx.session.notify(Progress::Step {
        number: pinned.position + 1,
        of: cx.spec.steps.len(),
        id,
        stack: task.stack(),
        owners: task.stack().and_then(|id| cx.project.graph.stacks.get(id)).map_or(&[], |stack| &stack.owners),
        reason: task.reason.as_deref(),
    });
    // No plan that was made before it counts afterwards.
    cx.session.writes.update(|writes| writes + 1);
    let take = async {
        if let Some(stack) = task.stack().filter(|id| cx.spec.stack(id).is_some()) {
            pin_on_first_use(cx, cx.project.stack(stack)).await?;
        }
        match &task.action {
            TaskAction::Run { command, .. } => run_command(cx, task, pinned, command).await,
            TaskAction::Wait(_) => wait(cx, pinned).await,
            TaskAction::Poll(poll) => wait_for_command(cx, task, poll).await,
            TaskAction::Manual(_) => await_person(cx, pinned).await,
        }
    };
    take.await.map_err(|failure| failure.amend(|it| it.step = it.step.take().or(Some(id.clone()))))
}

async fn begin_once(cx: &Context<'_>, task: &PinnedTask) -> Result<()> {
    match cx.state().task(&task.id).phase {
        TaskPhase::Waiting { .. } => Ok(()),
        _ => cx.record(Event::WaitBegan { step: task.id.clone(), approvals_needed: 0 }).await,
    }
}

async fn wait(cx: &Context<'_>, task: &PinnedTask) -> Result<StepStage> {
    begin_once(cx, task).await?;
    wait_until(cx.session, cx.state().task(&task.id).deadline(task).unwrap_or_default()).await?;
    cx.session.notify(Progress::TaskDone(&format!("{} has passed", task.text)));
    cx.record(Event::StepFinished { step: task.id.clone() }).await.map(|()| StepStage::Verified)
}

/// Each run gives it its whole time, since nobody was asking while no run was there.
async fn wait_for_command(cx: &Context<'_>, task: &Task, poll: &Poll) -> Result<StepStage> {
    let (step, scratch) = (&task.id.value, cx.session.own.scratch()?);
    let setting = CommandSetting::prepare(cx, cx.executor, task, scratch.path()).await?;
    cx.record(Event::WaitBegan { step: step.clone(), approvals_needed: 0 }).await?;
    let Some(failure) = cx.executor.poll(poll, setting.stack, &setting.variables()).await? else {
        return cx.record(Event::StepFinished { step: step.clone() }).await.map(|()| StepStage::Verified);
    };
    Err(error!(CommandFailed, "the wait {step} has given up: {}", failure.how)
        .at(&cx.spec.place(task.id.line))
        .evidence(quote_output(cx.session, &failure))
        .hint("Find out why it does not pass. The wait begins afresh when the window goes on.")
        .into())
}

async fn await_person(cx: &Context<'_>, task: &PinnedTask) -> Result<StepStage> {
    begin_once(cx, task).await?;
    let confirmed_by = || cx.state().task(&task.id).approved_by(task);
    if confirmed_by().is_none() && !cx.options.plan_only && cx.session.observer.can_ask() {
        cx.session.notify(Progress::Task(task));
        if ask(cx, Question::Manual(&task.id)).await? == Answer::Apply {
            let (step, digest, by) = (task.id.clone(), task.short_digest(), cx.project.operator());
            cx.record(Event::Approved { step, digest, by, automatic: false }).await?;
        }
    }
    let Some(by) = confirmed_by() else { return Ok(StepStage::Waiting) };
    cx.session.notify(Progress::TaskDone(&format!("confirmed by {by}")));
    // A person may take hours, and may have done more than was asked.
    if check_states(cx).await? > 0 {
        cx.session.notify(Progress::TaskDone("no state has moved meanwhile"));
    }
    cx.record(Event::StepFinished { step: task.id.clone() }).await.map(|()| StepStage::Verified)
}
