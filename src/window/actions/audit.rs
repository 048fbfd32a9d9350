//! The final check of the stacks that a run opens.

use super::context::Context;
use super::per_stack::pin_on_first_use;
use super::rules::check_hours;
use crate::finding::Result;
use crate::journal::Event;
use crate::window::final_check::FinalCheck;

pub async fn audit_opened(cx: &Context<'_>) -> Result<()> {
    check_hours(cx)?;
    let stacks = cx.opened_stacks();
    for id in &stacks {
        pin_on_first_use(cx, cx.project.stack(id)).await?;
    }
    let (window, executor, lock) = (cx.window, cx.executor, Some(cx.spec.rules.lock_timeout));
    let converged = cx.converged.borrow().clone();
    let converged =
        &converged.into_iter().filter(|(_, made)| cx.session.still_holds(*made)).map(|(step, _)| step).collect();
    cx.session
        .fail_on_errors(FinalCheck { window, executor, state: &cx.state(), lock, converged }.of(&stacks).await)?;
    let Some([stack]) = cx.only else { return Ok(()) };
    cx.record(Event::Audited { stack: stack.clone() }).await
}
