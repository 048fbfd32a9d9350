//! Releasing a stale lock, with everything that has to come before and after that.

use serde::Serialize;
use serde_json::json;

use super::status::{Holder, LockState, lock_of};
use crate::checks::{unrecorded, untracked_resource};
use crate::commands::plan_afterwards::plan_for_information;
use crate::commands::repair_log::record;
use crate::executor::{BackupReason, Backups, Engines, Executor, Observer, Repair, Work, explain};
use crate::files::relative;
use crate::finding::{Code, Finding, Result, count, error, shell_word, warning};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::{JournalStore, OwnApply, applies_of, visible_windows};
use crate::project::Project;
use crate::tf::{Action, EngineLog, State};

#[derive(Serialize)]
pub struct Released {
    pub stack: StackId,
    pub holder: Holder,
    pub backup: Option<String>,
    /// The changes in a fresh plan. Absent if none could be made.
    pub plan: Option<Vec<String>>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

pub async fn release(
    project: &Project,
    stack: &Stack,
    id: &str,
    reason: &str,
    by: &str,
    observer: &dyn Observer,
) -> Result<Released> {
    let executor = Engines::new(project, None, None, observer)?;
    let holder = releasable(&executor, stack, id).await?;
    let state = executor.pull(stack).await?;
    let (windows, gaps) = visible_windows(&JournalStore::of(project), &stack.id).await;
    let mut findings = left_behind(&executor, stack, &state, applies_of(&windows));
    findings.extend(gaps.into_iter().map(|gap| {
        let hint = "So what a window's apply has left outside the state may not be listed here. Look at its log before you apply.";
        gap.hint(hint).into_warning()
    }));
    let backups = Backups { project, stack };
    let cause = BackupReason::because(format!("before the lock {id} was released"));
    let backup = backups.take(&executor, &state, cause, Some(Repair::Release)).await?.map(|it| it.file);
    let untracked: Vec<_> =
        findings.iter().filter(|it| it.code == Code::Untracked).filter_map(|it| it.address.clone()).collect();
    let details = json!({"holder": holder, "by": by, "reason": reason, "backup": backup, "orphans": untracked});
    record(&executor.session, "release-started", &stack.id, details)?;

    // Some servers drop whichever lock they have, so it must still be the same one.
    releasable(&executor, stack, id).await?;
    let workdir = executor.workdir(stack).await?;
    let unlocked =
        executor.session.watched(&stack.id, Work::Unlock, async |report| workdir.force_unlock(id, report).await).await;
    let is_free = lock_of(&executor, stack).await?.1.is_none_or(|now| now.id.as_deref() != Some(id));
    let event = if is_free { "released" } else { "release-failed" };
    record(&executor.session, event, &stack.id, json!({"id": id, "by": by}))?;
    if !is_free {
        let failure = unlocked.err().map(|error| explain(&executor.session, stack, &workdir, &Work::Unlock, error));
        let said = failure.into_iter().flat_map(|failure| failure.0).flat_map(|it| it.evidence);
        let finding = error!(LockHeld, "the lock of {stack} is still there after `force-unlock`").stack(&stack.id);
        return Err(finding
            .evidence(said)
            .hint("Remove it in the backend itself, or ask whoever runs that server.")
            .into());
    }
    let plan = plan_afresh(&executor, stack, &holder, &untracked, &mut findings).await;
    backups.prune().await;
    Ok(Released { stack: stack.id.clone(), holder, backup, plan, findings })
}

async fn releasable(executor: &Engines<'_>, stack: &Stack, id: &str) -> Result<Holder> {
    let status = format!("See `tforch lock status {}`.", shell_word(&stack.id));
    let (why, hint) = match lock_of(executor, stack).await? {
        (LockState::NoLocking, _) => ("its backend does not lock".into(), status),
        (_, None) => ("it is not locked".into(), "There is nothing to release.".into()),
        (_, Some(holder)) if holder.alive == Some(true) => (
            format!("its holder is alive: {}", holder.evidence),
            "Wait for it, or send it one interrupt so that it saves its state and lets go.".into(),
        ),
        (_, Some(holder)) if holder.id.as_deref() != Some(id) => {
            (format!("its ID is not {id}"), format!("It may be a new lock. {status}"))
        }
        (_, Some(holder)) => return Ok(holder),
    };
    Err(error!(ReleaseRefused, "the lock of {stack} is not released: {why}").stack(&stack.id).hint(hint).into())
}

/// What our own last apply of the stack made or was making, if it did not finish.
fn left_behind(executor: &Engines<'_>, stack: &Stack, state: &State, applies: Vec<OwnApply>) -> Vec<Finding> {
    let last = applies.into_iter().rfind(|apply| apply.stack == stack.id);
    let Some(apply) = last.filter(|apply| !apply.has_finished) else { return Vec::new() };
    let file = relative::join(&stack.dir, "errored.tfstate");
    if executor.session.project.root.join(&file).exists() {
        let [id, path] = [stack.id.as_str(), &file].map(shell_word);
        let hint = format!("Do not apply until it is pushed:\ntforch state restore {id} {path} --reason \"...\"");
        return vec![warning!(ApplyFailed, "{file} holds what the last apply made").stack(&stack.id).hint(hint)];
    }
    let (engine_log, secrets) = (EngineLog::read(&apply.log), executor.session.secrets.borrow());
    let untracked =
        unrecorded(&engine_log, state).map(|done| untracked_resource(&stack.id, done, &secrets).into_warning());
    let in_flight = engine_log.in_flight.iter().map(|address| {
        let (address, window) = (secrets.mask_address(address), &apply.window);
        let finding =
            warning!(ApplyInterrupted, "{address} was in progress when the window {window} broke off, and may exist");
        finding.stack(&stack.id).address(&address).hint("Look for it before you apply, and import it if it is there.")
    });
    untracked.chain(in_flight).collect()
}

async fn plan_afresh(
    executor: &Engines<'_>,
    stack: &Stack,
    holder: &Holder,
    untracked: &[String],
    findings: &mut Vec<Finding>,
) -> Option<Vec<String>> {
    let plan = plan_for_information(executor, stack, findings).await?;
    let secrets = executor.session.secrets.borrow();
    let creates = plan.changes.iter().filter(|it| matches!(it.action, Action::Create | Action::Replace));
    let (known, others): (Vec<_>, Vec<_>) =
        creates.map(|it| secrets.mask_address(&it.address)).partition(|address| untracked.contains(address));
    for address in known {
        let finding = warning!(WouldDuplicate, "a plan of {stack} would create {address}, which exists already");
        findings.push(finding.stack(&stack.id).address(&address).hint("Do not apply until it is imported."));
    }
    if holder.window.is_none() && !others.is_empty() && holder.operation.as_ref().is_none_or(|it| !it.contains("Plan"))
    {
        let message = format!(
            "a plan of {stack} would create {}, which the lock's holder may have made already",
            count(others.len(), "object")
        );
        let hint = "Its log is not here. Look for each in that log or in the cloud before you apply, and import those that exist.";
        findings.push(Finding::warning(Code::WouldDuplicate, message).stack(&stack.id).evidence(others).hint(hint));
    }
    Some(plan.changes.iter().map(|it| format!("{} {}", it.action, secrets.mask_address(&it.address))).collect())
}
