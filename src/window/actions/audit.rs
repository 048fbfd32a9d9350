//! The final check of the stacks that a run opens.

use super::context::Context;
use super::per_stack::pin_on_first_use;
use super::rules::check_hours;
use crate::finding::Result;
use crate::journal::Event;
use crate::window::final_check::final_check;

pub async fn audit_opened(cx: &Context<'_>) -> Result<()> {
    check_hours(cx)?;
    let stacks: Vec<_> = cx.spec.stack_ids().into_iter().filter(|id| cx.opens(id)).collect();
    for id in &stacks {
        pin_on_first_use(cx, cx.session.project.stack(id)).await?;
    }
    let lock = Some(cx.spec.rules.lock_timeout);
    cx.session.fail_on_errors(final_check(cx.window, cx.executor, &cx.state(), &stacks, lock).await)?;
    let Some(stack) = cx.only else { return Ok(()) };
    cx.record(Event::Audited { stack: stack.clone() }).await
}
