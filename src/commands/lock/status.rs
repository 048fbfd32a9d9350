//! Who holds each state's lock, and what is known of whether that holder still lives. Its age proves nothing.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::executor::{Engines, Executor, Observer, Work, explain};
use crate::files::{self, TforchDir};
use crate::finding::{Finding, Result};
use crate::graph::Stack;
use crate::ids::{StackId, WindowName};
use crate::journal::{JournalStore, OwnApply, applies_of, visible_windows};
use crate::project::Project;
use crate::tf::{EngineError, EngineLog, LockHolder, engine_process_in};
use crate::window::locking_window;

#[derive(Serialize)]
pub struct LockStatus {
    pub stack: StackId,
    pub owners: Vec<String>,
    pub backend: String,
    pub state: LockState,
    pub holder: Option<Holder>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LockState {
    Free,
    Held,
    NoLocking,
    /// The stack could not be opened.
    Unknown,
}

/// A field is absent where the backend does not tell.
#[derive(Serialize)]
pub struct Holder {
    pub id: Option<String>,
    pub who: Option<String>,
    pub operation: Option<String>,
    pub created: Option<Timestamp>,
    pub age_seconds: Option<u64>,
    /// The window whose run it is, if it was started from this checkout.
    pub window: Option<WindowName>,
    pub alive: Option<bool>,
    /// How that is known, or why it is not.
    pub evidence: String,
}

pub async fn lock_status(
    project: &Project,
    stacks: &[&Stack],
    observer: &dyn Observer,
) -> Result<(Vec<LockStatus>, Vec<Finding>)> {
    let executor = Engines::new(project, None, None, observer)?;
    executor.engines_of(&stacks.iter().map(|stack| &stack.id).collect::<Vec<_>>())?;
    let (looked, mut findings) =
        (executor.session.each(stacks, async |stack| lock_of(&executor, stack).await).await, Vec::new());
    let status = |(stack, looked): (&&Stack, Result<_>)| {
        let (state, holder) = looked.unwrap_or_else(|failure| {
            findings.extend(failure.0);
            (LockState::Unknown, None)
        });
        let backend = stack.backend.kind.to_string();
        LockStatus { stack: stack.id.clone(), owners: stack.owners.clone(), backend, state, holder }
    };
    Ok((stacks.iter().zip(looked).map(status).collect(), findings))
}

pub(super) async fn lock_of(executor: &Engines<'_>, stack: &Stack) -> Result<(LockState, Option<Holder>)> {
    let root = &executor.session.project.root;
    let (record, process) = match stack.location.local_path().map(|path| root.join(path)) {
        Some(state) => match LockHolder::of_local(&state)? {
            Some((record, pid)) => (record, Some(pid)),
            None => return Ok((LockState::Free, None)),
        },
        None => {
            let workdir = executor.workdir(stack).await?;
            if executor.init(stack).await?.missing_lock_setting.is_some() {
                return Ok((LockState::NoLocking, None));
            }
            let attempt = async |report: &mut dyn FnMut(_)| workdir.try_lock(Duration::ZERO, report).await;
            match executor.session.watched(&stack.id, Work::Lock, attempt).await {
                Ok(()) => return Ok((LockState::Free, None)),
                Err(EngineError::Locked(record)) => (*record, None),
                Err(error) => return Err(explain(&executor.session, stack, &workdir, &Work::Lock, error)),
            }
        }
    };
    Ok((LockState::Held, Some(identify(executor.session.project, stack, record, process).await)))
}

/// `process` is the one that the kernel names, for a local state.
async fn identify(project: &Project, stack: &Stack, record: LockHolder, process: Option<i32>) -> Holder {
    let (created, is_here) = (record.created_at(), record.is_on_this_machine());
    // An engine takes the lock after it starts, and goes on writing to its log after that.
    let took_it = |apply: &&OwnApply| {
        let last_word =
            apply.log.metadata().and_then(|it| it.modified()).ok().and_then(|it| Timestamp::try_from(it).ok());
        let end = last_word.and_then(|it| it.checked_add(Duration::from_millis(50)).ok());
        apply.stack == stack.id
            && !EngineLog::is_copy_at(&apply.log)
            && record.operation.contains("Apply")
            && created.is_some_and(|it| apply.started <= it && Some(it) <= end)
    };
    let (windows, gaps) = visible_windows(&JournalStore::of(project), &stack.id).await;
    let (root, applies) = (&project.root, applies_of(&windows));
    let is_unread_at_work = windows.iter().any(|it| it.unreadable_hold(&stack.id).is_some() && it.is_at_work());
    let apply = applies.iter().rev().find(took_it).filter(|_| is_here);
    let window_lock = Some(TforchDir::at(root).stack_lock(&stack.id)).filter(|it| is_here && files::is_locked(it));
    let may_be_here = is_here || record.who.is_empty();
    let running =
        applies.iter().find(|apply| apply.stack == stack.id && (may_be_here || apply.is_leased) && apply.is_alive());
    let neighbour = || engine_process_in(&root.join(&stack.dir), stack.unit.is_some()).filter(|_| may_be_here);
    let (alive, evidence) = match (process, running, apply) {
        (Some(pid), ..) => (Some(true), format!("process {pid} on this machine holds it")),
        _ if &*stack.backend.kind == "pg" => (
            Some(true),
            "PostgreSQL does not say who holds it. It ends with its connection, which pg_locks shows".into(),
        ),
        (_, Some(apply), _) => (Some(true), format!("the apply of the step {} is still running", apply.step)),
        (_, _, Some(apply)) => (Some(false), format!("the engine that was applying the step {} has ended", apply.step)),
        _ if let Some(pid) = neighbour() => {
            (Some(true), format!("an engine is running in its folder, as process {pid}"))
        }
        _ if window_lock.is_some() => (Some(true), "a run of that window is at work on this state".into()),
        _ if is_unread_at_work => {
            (Some(true), "a window that may hold this state is at work, and its journal cannot be read".into())
        }
        _ if !gaps.is_empty() => {
            (None, "a journal cannot be read, so it may be a window's. Ask its holder or look at its CI job".into())
        }
        _ if record.who.is_empty() => {
            (None, "the engine does not say who holds it, so look at the backend's server".into())
        }
        _ if is_here => (None, "it was taken on this machine, and no engine is seen in its folder now".into()),
        _ => (None, "it was not taken from this checkout, so ask its holder or look at its CI job".into()),
    };
    let told = |text: String| Some(text).filter(|text| !text.is_empty());
    Holder {
        id: told(record.id),
        who: told(record.who),
        operation: told(record.operation),
        created,
        age_seconds: created.map(|created| Timestamp::now().duration_since(created).as_secs().max(0).unsigned_abs()),
        window: apply.or(running).map(|apply| apply.window.clone()).or_else(|| locking_window(&window_lock?)),
        alive,
        evidence,
    }
}
