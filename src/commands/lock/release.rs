//! Releasing a stale lock, with everything that has to come before and after that.

use serde::Serialize;
use serde_json::json;

use super::status::{Holder, LockState, look};
use crate::checks::{unrecorded, untracked_resource};
use crate::commands::plan_afterwards::plan_for_information;
use crate::commands::repair_log::record;
use crate::executor::{BackupReason, Backups, Engines, Executor, Observer, Repair, Work, explain};
use crate::files::relative;
use crate::finding::{Code, Finding, Result, Severity, count, shell_word};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::journal::{JournalStore, OwnApply, applies_of, visible_windows};
use crate::project::Project;
use crate::tf::{Action, EngineLog, PlanRequest, State};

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
        Finding { severity: Severity::Warning, ..gap.hint(hint) }
    }));
    let backups = Backups { project, stack };
    let backup = backups
        .take_before(
            &executor,
            &state,
            BackupReason::because(format!("before the lock {id} was released")),
            Some(Repair::Release),
        )
        .await?
        .map(|it| it.file);
    let untracked: Vec<_> =
        findings.iter().filter(|it| it.code == Code::Untracked).filter_map(|it| it.address.clone()).collect();
    record(
        &executor.session,
        "release-started",
        &stack.id,
        json!({"holder": holder, "by": by, "reason": reason, "backup": backup, "orphans": untracked}),
    )?;

    // Some servers drop whichever lock they have, so it must still be the same one.
    releasable(&executor, stack, id).await?;
    let workdir = executor.workdir(stack).await?;
    let unlocked =
        executor.session.watched(&stack.id, Work::Unlock, async |report| workdir.force_unlock(id, report).await).await;
    let is_free = look(&executor, stack).await?.1.is_none_or(|now| now.id.as_deref() != Some(id));
    record(
        &executor.session,
        if is_free { "released" } else { "release-failed" },
        &stack.id,
        json!({"id": id, "by": by}),
    )?;
    if !is_free {
        let said = unlocked
            .err()
            .into_iter()
            .flat_map(|error| explain(&executor.session, stack, &workdir, &Work::Unlock, error).0)
            .flat_map(|it| it.evidence);
        let finding =
            Finding::error(Code::LockHeld, format!("the lock of {} is still there after `force-unlock`", stack.id));
        return Err(finding
            .stack(&stack.id)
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
    let (why, hint) = match look(executor, stack).await? {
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
    Err(Finding::error(Code::ReleaseRefused, format!("the lock of {} is not released: {why}", stack.id))
        .stack(&stack.id)
        .hint(hint)
        .into())
}

/// What our own last apply of the stack made or was making, if it did not finish.
fn left_behind(executor: &Engines<'_>, stack: &Stack, state: &State, applies: Vec<OwnApply>) -> Vec<Finding> {
    let last = applies.into_iter().rfind(|apply| apply.stack == stack.id);
    let Some(apply) = last.filter(|apply| !apply.has_finished) else { return Vec::new() };
    if let Some(file) = Some(relative::join(&stack.dir, "errored.tfstate"))
        .filter(|file| executor.session.project.root.join(file).exists())
    {
        let hint = format!(
            "Do not apply until it is pushed:\ntforch state restore {} {} --reason \"...\"",
            shell_word(&stack.id),
            shell_word(&file)
        );
        return vec![
            Finding::warning(Code::ApplyFailed, format!("{file} holds what the last apply made"))
                .stack(&stack.id)
                .hint(hint),
        ];
    }
    let (engine_log, secrets) = (EngineLog::read(&apply.log), executor.session.secrets.borrow());
    let untracked = unrecorded(&engine_log, state)
        .map(|done| Finding { severity: Severity::Warning, ..untracked_resource(&stack.id, done, &secrets) });
    let in_flight = engine_log.in_flight.iter().map(|address| {
        let address = secrets.mask_address(address);
        Finding::warning(
            Code::ApplyInterrupted,
            format!("{address} was in progress when the window {} broke off, and may exist", apply.window),
        )
        .stack(&stack.id)
        .address(&address)
        .hint("Look for it before you apply, and import it if it is there.")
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
    let plan = plan_for_information(executor, stack, &PlanRequest::default(), findings).await?;
    let secrets = executor.session.secrets.borrow();
    let creates = plan.changes.iter().filter(|it| matches!(it.action, Action::Create | Action::Replace));
    let (known, others): (Vec<_>, Vec<_>) =
        creates.map(|it| secrets.mask_address(&it.address)).partition(|address| untracked.contains(address));
    for address in known {
        let finding = Finding::warning(
            Code::WouldDuplicate,
            format!("a plan of {} would create {address}, which exists already", stack.id),
        );
        findings.push(finding.stack(&stack.id).address(&address).hint("Do not apply until it is imported."));
    }
    if holder.window.is_none() && !others.is_empty() && holder.operation.as_ref().is_none_or(|it| !it.contains("Plan"))
    {
        let message = format!(
            "a plan of {} would create {}, which the lock's holder may have made already",
            stack.id,
            count(others.len(), "object")
        );
        let hint = "Its log is not here. Look for each in that log or in the cloud before you apply, and import those that exist.";
        findings.push(Finding::warning(Code::WouldDuplicate, message).stack(&stack.id).evidence(others).hint(hint));
    }
    Some(plan.changes.iter().map(|it| format!("{} {}", it.action, secrets.mask_address(&it.address))).collect())
}
