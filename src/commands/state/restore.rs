//! Putting an earlier copy of a state back, as a new version of it and never by force.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::difference::{LIVE, StateDifference};
use crate::commands::plan_afterwards::plan_for_information;
use crate::commands::repair_log::record;
use crate::executor::{BackupReason, Backups, Engines, Executor, Observer, Repair, Work, call, interrupted};
use crate::files::{self, TforchDir, relative};
use crate::finding::{Code, Finding, Result, error};
use crate::graph::Stack;
use crate::journal::{JournalStore, KnownWindow, applies_of, version_of};
use crate::project::Project;
use crate::tf::State;

const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

pub struct RestoreRequest<'a> {
    pub source: &'a str,
    pub reason: &'a str,
    pub by: &'a str,
    pub accepts_other_lineage: bool,
}

#[derive(Serialize)]
pub struct Restoration {
    /// The copy's file, from the root.
    pub file: String,
    /// From the live state to the copy.
    #[serde(flatten)]
    pub difference: StateDifference,
    /// What the engine would make of the copy as it stands, and what is done about that.
    pub rule: String,
    pub owners_to_warn: BTreeSet<String>,
    pub restored: bool,
    pub backup: Option<String>,
    pub resulting_serial: Option<u64>,
    /// The changes in a plan made afterwards. Absent if there is none.
    pub plan: Option<Vec<String>>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

/// `is_approved` is shown what would happen, and nothing is written unless it agrees.
pub async fn restore(
    project: &Project,
    stack: &Stack,
    request: &RestoreRequest<'_>,
    observer: &dyn Observer,
    is_approved: impl AsyncFnOnce(&Restoration) -> bool,
) -> Result<Restoration> {
    let (executor, backups) = (Engines::new(project, None, None, observer)?, Backups { project, stack });
    let path = backups.find(request.source)?;
    let (copy, file) = (backups.read(&executor, &path).await?, relative::of(&project.home, &path));
    let local = stack.location.local_path().filter(|file| project.root.join(file).exists());
    let hint = local.map(|file| format!("If {file} is damaged, move it aside, keep it, and run this again."));
    let live =
        executor.pull(stack).await.map_err(|it| hint.iter().fold(it, |it, hint| it.hint_for(Code::NoAccess, hint)))?;
    let difference = StateDifference::between(&executor, stack, (LIVE, &live), (request.source, &copy));
    let readers = difference.outputs.iter().flat_map(|output| &output.readers);
    let owners_to_warn = readers.flat_map(|reader| &reader.owners).chain(&stack.owners).cloned().collect();
    let findings = objections(project, stack, request, &live, &copy).await?;
    let mut restoration = Restoration {
        file,
        rule: rule(&live, &copy, &difference),
        difference,
        owners_to_warn,
        restored: false,
        backup: None,
        resulting_serial: None,
        plan: None,
        findings,
    };
    if !restoration.findings.is_empty() || restoration.difference.is_empty() {
        return Ok(restoration);
    }
    let approved = tokio::select! {
        approved = is_approved(&restoration) => approved,
        () = executor.session.interrupt.requested() => return Err(interrupted()),
    };
    if !approved {
        return Ok(restoration);
    }
    if version_of(&executor.pull(stack).await?) != version_of(&live) {
        let finding = error!(ForeignWrite, "someone wrote to the state of {stack} meanwhile, so it is not restored");
        return Err(finding.stack(&stack.id).hint("Run this again to see the new difference.").into());
    }
    executor.session.own.ensure_room(4 * (live.text.len() + copy.text.len()) as u64)?;
    let cause = BackupReason::because(format!("before {} was restored", request.source));
    restoration.backup = backups.take(&executor, &live, cause, Some(Repair::Restore)).await?.map(|it| it.file);
    let details = json!({"source": request.source, "file": restoration.file, "by": request.by, "reason": request.reason, "serial": live.serial, "backup": restoration.backup});
    record(&executor.session, "restore-started", &stack.id, details)?;
    let after = push(&executor, stack, &live, &copy).await?;
    record(&executor.session, "restored", &stack.id, json!({"by": request.by, "serial": after.serial}))?;
    (restoration.restored, restoration.resulting_serial) = (true, Some(after.serial));
    if after.digests() != copy.digests() {
        let finding = error!(ForeignWrite, "the state of {stack} was pushed, and already differs from the copy");
        restoration.findings.push(
            finding.stack(&stack.id).hint("Somebody may have written right behind it. `tforch state diff` shows how."),
        );
    }
    let plan = plan_for_information(&executor, stack, &mut restoration.findings).await;
    let secrets = executor.session.secrets.borrow();
    restoration.plan = plan.map(|plan| {
        let outputs = plan.rewritten_outputs().map(|(name, _)| format!("update output.{name}"));
        let changes = plan.changes.iter().map(|it| format!("{} {}", it.action, secrets.mask_address(&it.address)));
        changes.chain(outputs).collect()
    });
    Ok(restoration)
}

async fn objections(
    project: &Project,
    stack: &Stack,
    request: &RestoreRequest<'_>,
    live: &State,
    copy: &State,
) -> Result<Vec<Finding>> {
    let is_foreign = live.lineage.is_some() && live.lineage != copy.lineage && !request.accepts_other_lineage;
    let foreign = is_foreign.then(|| {
        error!(LineageChanged, "{} has another lineage, so it was never a version of this state", request.source)
            .hint("Check that it is this stack's, in this environment. If the state was lost and begun again, add --other-lineage.")
    });
    let windows = JournalStore::of(project).windows().await?;
    // A damaged journal alone does not stand in the way of a repair.
    let is_at_work = |window: &KnownWindow| {
        window.holding.as_ref().is_some_and(|lease| lease.applied.contains(&stack.id))
            || (window.unreadable_hold(&stack.id).is_some() && window.is_at_work())
    };
    let is_in_use = files::probe_lock(TforchDir::at(&project.root).stack_lock(&stack.id))?
        || windows.iter().any(is_at_work)
        || applies_of(&windows).iter().any(|apply| apply.stack == stack.id && apply.is_alive());
    let busy = is_in_use.then(|| error!(WindowBusy, "a window is at work on {stack}").hint("Wait for it to end."));
    Ok(foreign.into_iter().chain(busy).map(|finding| finding.stack(&stack.id)).collect())
}

fn rule(live: &State, copy: &State, difference: &StateDifference) -> String {
    let (ours, theirs, next) = (copy.serial, live.serial, live.serial + 1);
    let refusal = match () {
        () if difference.is_empty() => return "The copy has the same resources and outputs as the live state.".into(),
        () if live.lineage.is_none() => return "There is no live state, so the engine takes the copy as it is.".into(),
        () if live.lineage != copy.lineage => {
            "The engine refuses a copy of another lineage, which may be another stack's state".into()
        }
        () if ours < theirs => {
            format!("The engine refuses a copy whose serial, {ours}, is below the live one, {theirs}")
        }
        () if ours == theirs => format!("The engine refuses a copy with the live serial, {theirs}, and other content"),
        () => {
            return format!(
                "The copy's serial, {ours}, is above the live one, {theirs}, so the engine takes it. It is pushed as serial {next}."
            );
        }
    };
    format!(
        "{refusal}. Forcing it would hide the change from saved plans. So it is pushed as serial {next} of the live lineage, with no force."
    )
}

/// One above the serial that was seen, so that the engine refuses it if anybody has written since.
async fn push(executor: &Engines<'_>, stack: &Stack, live: &State, copy: &State) -> Result<State> {
    let mut fields: std::collections::BTreeMap<String, Box<serde_json::value::RawValue>> =
        serde_json::from_str(&copy.text)?;
    if let Some(lineage) = &live.lineage {
        fields.insert("serial".into(), serde_json::value::to_raw_value(&(live.serial + 1))?);
        fields.insert("lineage".into(), serde_json::value::to_raw_value(lineage)?);
    }
    let (workdir, text) = (executor.workdir(stack).await?, serde_json::to_string(&fields)?);
    let push = async |report: &mut dyn FnMut(_)| workdir.push(&text, LOCK_TIMEOUT, report).await;
    call(&executor.session, &workdir, stack, Work::Push, push).await?;
    workdir.distrust();
    executor.pull(stack).await
}
