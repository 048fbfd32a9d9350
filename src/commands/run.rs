//! `run`: lock the window, and drive its own steps or those of its rollback.

use std::time::Duration;

use crate::executor::{Executor, Observer, Progress, interrupted};
use crate::finding::{Code, Result, note};
use crate::journal::{Event, Journal};
use crate::tf::Interrupt;
use crate::window::{
    AsTyped, Context, Liveness, Notifier, QUEUE_INTERVAL, Records, RunOptions, Selection, Status, Window, WindowLock,
    WindowStatus, drive, find_stack, find_step, lock_states, refuse_reuse, rollback_window, status_of, with_lock,
    with_rollback,
};

/// An error means that the run never began. A window that stops gives its status.
pub async fn run(window: &Window, options: RunOptions<AsTyped>, observer: &dyn Observer) -> Result<WindowStatus> {
    let (interrupt, notifier) = (Interrupt::listen()?, Notifier::of(window));
    let run =
        async |lock: &mut _, journal: &_| run_either_way(window, lock, journal, &options, &notifier, observer).await;
    let attempt = async || with_lock(window, &run).await;
    let status = if options.waits { queued(observer, &interrupt, attempt).await } else { attempt().await };
    notifier.finish(window, observer).await;
    status
}

async fn run_either_way(
    window: &Window,
    lock: &mut WindowLock,
    journal: &Journal,
    options: &RunOptions<AsTyped>,
    notifier: &Notifier,
    observer: &dyn Observer,
) -> Result<WindowStatus> {
    if journal.state().rollback.is_none() {
        return run_steps(window, lock, journal, options, notifier, observer).await;
    }
    let is_due = !journal.state().is_closed() && !journal.state().needs_decision();
    let mut status = None;
    if let Some(rollback) = rollback_window(window, &journal.state()).filter(|_| is_due) {
        let run = async |lock: &mut WindowLock, journal: &Journal| match journal.state().is_closed() {
            true => Ok(None),
            false => run_steps(&rollback, lock, journal, options, notifier, observer).await.map(Some),
        };
        status = with_lock(&rollback, run).await?;
    }
    if is_due && status.as_ref().is_none_or(|status| status.status == Status::Complete) {
        journal.append(Event::RolledBack).await?;
        if status.is_none() {
            notifier.closed(window, &journal.state());
        }
    }
    with_rollback(window, &journal.state(), None, Liveness::Idle, status).await
}

async fn run_steps(
    window: &Window,
    lock: &mut WindowLock,
    journal: &Journal,
    typed: &RunOptions<AsTyped>,
    notifier: &Notifier,
    observer: &dyn Observer,
) -> Result<WindowStatus> {
    let (spec, project) = (&window.spec, window.project()?);
    let selection = match &typed.selection {
        Selection::All => Selection::All,
        Selection::Until(step) => Selection::Until(find_step(spec, "--until", step)?.clone()),
        Selection::Step(step) => Selection::Step(find_step(spec, "--step", step)?.clone()),
        Selection::Audit(stack) => Selection::Audit(find_stack(spec, stack)?.clone()),
    };
    let RunOptions { plan_only, auto_approve, rehearses, waits, full_plan, .. } = *typed;
    let deleted = typed.deleted.clone();
    let options = RunOptions { selection, deleted, plan_only, auto_approve, rehearses, waits, full_plan };
    let executor = window.lasting_executor(&project, "work", observer)?;
    executor
        .engines_of(&options.selection.only(spec).map_or_else(|| spec.stack_ids(), |only| only.iter().collect()))?;
    let others = lock_states(window, lock).await?;
    let records = Records::for_window(window, &executor.session).await?;
    let cx =
        Context { notifier: Some(notifier), ..Context::new(window, &executor, journal, &others, &records, &options) };
    if cx.before.is_closed() {
        refuse_reuse(window, &executor, &cx.before, cx.only).await?;
    }
    let state = drive(&cx).await?;
    let status = status_of(window, &state, Some(&project.graph), Liveness::Idle);
    let is_paused = status.status == Status::Waiting;
    let was_done = state.records == cx.before.records && !state.needs_decision() && !state.is_closed();
    let is_selection_done =
        (options.plan_only && is_paused) || (options.selection.is_finished(&state) && (is_paused || was_done));
    Ok(WindowStatus { is_selection_done, ..status })
}

/// Tries again for as long as somebody else has the window or one of its states.
pub async fn queued<T>(
    observer: &dyn Observer,
    interrupt: &Interrupt,
    attempt: impl AsyncFn() -> Result<T>,
) -> Result<T> {
    loop {
        let busy = match attempt().await {
            Err(failure) if failure.has(Code::WindowBusy) => failure,
            result => return result,
        };
        for finding in busy.0 {
            observer.notify(Progress::Remark(&note!(WindowBusy, "waiting, because {}", finding.message)));
        }
        // Two runners that turned each other away must not come back in step.
        let stagger = Duration::from_nanos(jiff::Timestamp::now().subsec_nanosecond().unsigned_abs().into()) / 2;
        if tokio::time::timeout(QUEUE_INTERVAL / 2 + stagger, interrupt.requested()).await.is_ok() {
            return Err(interrupted());
        }
    }
}
