//! `approve`: a person's consent to the plan or the command that is waiting, or their word that a manual step is done.

use crate::config::Config;
use crate::finding::{Result, error, without_escapes};
use crate::journal::{Event, Journal, is_same_person};
use crate::project::operator;
use crate::window::{
    Liveness, Waiting, Window, WindowStatus, find_step, rollback_window, status_of, with_lock, with_rollback,
};

/// A shorter start of a digest could fit a plan that the approver has never seen.
const SHORTEST_DIGEST: usize = 6;

#[derive(Clone, Copy)]
pub struct ApprovalRequest<'a> {
    /// It is approved only if what waits has this digest, and belongs to this step.
    pub digest: Option<&'a str>,
    pub step: Option<&'a str>,
    pub by: Option<&'a str>,
}

pub async fn approve(window: &Window, request: ApprovalRequest<'_>) -> Result<WindowStatus> {
    with_lock(window, async |_, journal| {
        let state = journal.state();
        let Some(rollback) = rollback_window(window, &state).filter(|_| !state.is_closed()) else {
            return record_approval(window, journal, request).await;
        };
        let approved =
            with_lock(&rollback, async |_, journal| record_approval(&rollback, journal, request).await).await?;
        with_rollback(window, &state, None, Liveness::Idle, Some(approved)).await
    })
    .await
}

async fn record_approval(window: &Window, journal: &Journal, request: ApprovalRequest<'_>) -> Result<WindowStatus> {
    let (state, ApprovalRequest { digest, by, .. }) = (journal.state(), request);
    let Some(Waiting { step, plan, whole_window, manual, separate, .. }) =
        status_of(window, &state, None, Liveness::Idle).waiting
    else {
        let finding =
            error!(NothingWaiting, "nothing in the window {} is waiting for approval", window.spec.name.value);
        return Err(finding.hint(format!("`{}` shows what comes next.", window.commands.to("status"))).into());
    };
    let is_meant = |typed: &&str| **typed == *step || find_step(&window.spec, "", typed).is_ok_and(|id| *id == step);
    if let Some(typed) = request.step.filter(|typed| !is_meant(typed)) {
        let finding = error!(NothingWaiting, "the step that is waiting is {step}, not {typed}").step(&step);
        return Err(finding.hint(format!("`{}` shows what it waits for.", window.commands.to("status"))).into());
    }
    if let Some(digest) = digest.filter(|digest| digest.len() < SHORTEST_DIGEST || !plan.digest.starts_with(digest)) {
        let finding = error!(StalePlan, "the plan that is waiting is {}, not {digest}", plan.digest).step(&step);
        let hint = format!("Read that plan with `{}`, and approve it by its own digest.", window.commands.to("status"));
        return Err(finding.hint(hint).into());
    }
    let (by, digest, automatic) = (name_or_operator(window, by), plan.digest, false);
    let is_separate = separate || Config::load(&window.root, ".").is_ok_and(|config| config.approvals.separate);
    if is_separate && manual.is_none() && state.runner.as_ref().is_some_and(|runner| is_same_person(runner, &by)) {
        let finding =
            error!(ApprovalRefused, "{by} runs the window {}, and so cannot approve in it", window.spec.name.value);
        let hint = format!(
            "tforch.yaml has `approvals.separate`. Ask somebody else to read `{}`, and to approve.",
            window.commands.to("status")
        );
        return Err(finding.step(&step).hint(hint).into());
    }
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
