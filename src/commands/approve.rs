//! `approve`: a person's consent to the plan that is waiting.

use crate::finding::{Result, error, without_escapes};
use crate::journal::{Event, Journal};
use crate::project::operator;
use crate::window::{Liveness, Waiting, Window, WindowStatus, rollback_window, status_of, with_lock, with_rollback};

/// A shorter start of a digest could fit a plan that the approver has never seen.
const SHORTEST_DIGEST: usize = 6;

/// Approves the plan that waits for approval, if it is the one with this digest.
pub async fn approve(window: &Window, digest: Option<&str>, by: Option<&str>) -> Result<WindowStatus> {
    with_lock(window, async |_, journal| {
        let state = journal.state();
        let Some(rollback) = rollback_window(window, &state).filter(|_| !state.is_closed()) else {
            return record_approval(window, journal, digest, by).await;
        };
        let approved =
            with_lock(&rollback, async |_, journal| record_approval(&rollback, journal, digest, by).await).await?;
        with_rollback(window, &state, None, Liveness::Idle, Some(approved)).await
    })
    .await
}

async fn record_approval(
    window: &Window,
    journal: &Journal,
    digest: Option<&str>,
    by: Option<&str>,
) -> Result<WindowStatus> {
    let state = journal.state();
    let Some(Waiting { step, plan, whole_window, .. }) = status_of(window, &state, None, Liveness::Idle).waiting else {
        let finding =
            error!(NothingWaiting, "no plan of the window {} is waiting for approval", window.spec.name.value);
        return Err(finding.hint(format!("`{}` shows what comes next.", window.commands.to("status"))).into());
    };
    if let Some(digest) = digest.filter(|digest| digest.len() < SHORTEST_DIGEST || !plan.digest.starts_with(digest)) {
        let finding = error!(StalePlan, "the plan that is waiting is {}, not {digest}", plan.digest).step(&step);
        let hint = format!("Read that plan with `{}`, and approve it by its own digest.", window.commands.to("status"));
        return Err(finding.hint(hint).into());
    }
    let (by, digest, automatic) = (name_or_operator(window, by), plan.digest, false);
    let approval = if whole_window {
        Event::WindowApproved { digest, by, automatic }
    } else {
        Event::Approved { step, digest, by, automatic }
    };
    journal.append(approval).await?;
    Ok(status_of(window, &journal.state(), None, Liveness::Idle))
}

pub fn name_or_operator(window: &Window, by: Option<&str>) -> String {
    without_escapes(&by.map_or_else(|| operator(&window.root, &window.options), String::from))
}
