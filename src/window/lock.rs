//! Keeping two commands from working on one window, or on one state, at once.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::time::Duration;

use camino::Utf8Path;

use super::everyday::command_words;
use super::handle::Window;
use super::same_name::{has_runbook_elsewhere, name_clash};
use super::unsaved::unsaved_in_rollback;
use crate::files::{self, TforchDir, relative};
use crate::finding::{Code, Failure, Finding, Result, Severity, error, shell_word, warning};
use crate::ids::{StackId, WindowName};
use crate::journal::{Journal, KnownWindow, LeaseRecord, OwnApply, applies_of};
use crate::project::operator;

pub const LOCK_FILE: &str = "lock";

const MOST_LOOKS: u32 = 40;
const LOOK_INTERVAL: std::time::Duration = std::time::Duration::from_millis(250);

const NO_LOCKS: &str = "tforch needs file locks in .tforch. On a network file system, check its lock service, or use a checkout on a local disk.";

/// If the process dies, the kernel releases these, and the lease runs out.
#[derive(Default)]
pub struct WindowLock {
    files: Vec<File>,
}

/// Keeps other commands in this checkout from the window's folder.
pub fn lock_here(window: &Window) -> Result<WindowLock> {
    let (folder, mut lock) = (&window.location.folder, WindowLock::default());
    TforchDir::create(&window.root)?;
    files::create_private_dir(folder)?;
    lock_file(window, &mut lock, &folder.join(LOCK_FILE), &format!("the window {}", window.spec.name.value), true)?;
    Ok(lock)
}

/// Whether a command is at work on the window, here or elsewhere. An apply that has outlived its run is not one.
pub fn has_runner(window: &KnownWindow) -> bool {
    window.holding.is_some() || files::is_locked(window.location().folder.join(LOCK_FILE))
}

/// Does work with the window to itself, in this checkout and among all that share its journal.
pub async fn with_lock<T>(
    window: &Window,
    work: impl AsyncFnOnce(&mut WindowLock, &Journal) -> Result<T>,
) -> Result<T> {
    let (spec, mut lock) = (&window.spec, lock_here(window)?);
    // A rollback runs under the lease of its window.
    let lease = if spec.is_rollback() || !window.location.is_shared() {
        None
    } else {
        window.store.lease(lease_record(window)).await?
    };
    let result = async {
        let mut journal = Journal::resume(&window.location).await?;
        name_clash(window, &journal.state()).map_or(Ok(()), Err)?;
        // A copy of the runbook does not take the window from the original.
        let is_its_own = journal.state().held_stacks().is_empty() || !has_runbook_elsewhere(window, &journal.state());
        if is_its_own && !spec.file.is_empty() {
            journal.belong_to(&spec.file);
        }
        if lease.is_some() {
            window.store.enlist(&spec.name).await?;
        }
        let (result, state) = (work(&mut lock, &journal).await, journal.state());
        if state.is_closed() {
            tidy_up(window);
        }
        // Other windows need not read one that holds nothing and has left nothing behind.
        let may_have_left = !state.untracked.is_empty() || !state.deleted.is_empty() || state.rollback.is_some();
        if lease.is_some() && result.is_ok() && state.held_stacks().is_empty() && !may_have_left {
            window.store.retire(&spec.name).await;
        }
        result
    };
    let result = result.await;
    if let Some(lease) = lease {
        lease.release().await;
    }
    result
}

fn lease_record(window: &Window) -> LeaseRecord {
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    LeaseRecord {
        window: window.spec.name.value.clone(),
        holder: format!("{} on {machine}", operator(&window.root, &window.options)),
        applied: window.spec.applies().map(|step| step.stack().clone()).collect(),
        watched: window.spec.watched().cloned().collect(),
        ..LeaseRecord::default()
    }
}

/// Takes the window's states too, and gives the other windows. Several may watch one state.
pub async fn lock_states(window: &Window, lock: &mut WindowLock) -> Result<Vec<KnownWindow>> {
    let own = TforchDir::at(&window.root);
    own.folder("claims")?;
    for id in window.spec.stack_ids() {
        lock_file(window, lock, &own.stack_lock(id), id, window.spec.has_step(id))?;
    }
    let windows = without_rivals(window).await?;
    // A lock ends with its run, whereas an apply may outlive that, or leave objects outside the state.
    let is_in_the_way =
        |it: &OwnApply| it.is_unsettled && it.window != window.spec.name.value && window.spec.has_step(&it.stack);
    match applies_of(&windows).into_iter().find(is_in_the_way) {
        None => Ok(windows),
        Some(apply) => {
            let doing = if apply.is_alive() { "is still applying" } else { "has broken off in" };
            let finding = error!(WindowBusy, "the window {} {doing} {}", apply.window, apply.stack);
            Err(finding
                .stack(&apply.stack)
                .hint("Run that window again to see what its apply did, and finish or abandon it first.")
                .into())
        }
    }
}

/// The other windows, once none of them has a runner on one of this window's states.
async fn without_rivals(window: &Window) -> Result<Vec<KnownWindow>> {
    let (spec, mut looks) = (&window.spec, 0);
    loop {
        // Our own lease was written first, so of two runners that start together at least one sees the other.
        let windows = window.store.windows().await?;
        let unreadable = |other: &KnownWindow| spec.applies().find_map(|it| other.unreadable_hold(it.stack()));
        Failure::if_errors(windows.iter().filter_map(unreadable).collect())?;
        let rival = |known: &KnownWindow| {
            let other = known.holding.as_ref().filter(|it| it.window != spec.name.value)?;
            let applied = other.applied.iter().filter(|id| spec.stack_ids().contains(id));
            let id = applied.chain(other.watched.iter().filter(|id| spec.has_step(id))).next()?;
            // Each `apply` has a name of its own, so all could give way. The first name waits for the others to do so.
            let may_give_way =
                spec.is_everyday() && other.window > spec.name.value && known.window_state().held_stacks().is_empty();
            Some((other.busy(id).stack(id), may_give_way))
        };
        let Some((busy, may_give_way)) = windows.iter().filter_map(rival).min_by_key(|(_, may)| *may) else {
            return Ok(windows);
        };
        looks += 1;
        if !may_give_way || looks == MOST_LOOKS {
            return Err(busy.into());
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

/// The stacks among these that another window holds. Between two runbooks that counts once the other is part-way through,
/// and is an error only for shared windows, which have no runner between their jobs and whose owners are not at this terminal.
pub fn overlaps(window: &Window, is_applied: impl Fn(&StackId) -> bool, others: &[KnownWindow]) -> Vec<Finding> {
    let overlap = |other: &KnownWindow| {
        let (state, name) = (other.window_state(), other.name());
        let stack = state.held_stacks().into_iter().find(|id| is_applied(id) && name != window.spec.name.value)?;
        if !window.spec.is_everyday() && state.everyday.is_none() {
            state.pinned().filter(|_| state.has_applied())?;
            let severity = if window.location.is_shared() { Severity::Error } else { Severity::Warning };
            let message = format!("the window {name} is part-way through, and holds {stack}");
            let finding = Finding::new(severity, Code::WindowBusy, message);
            return Some(
                finding.stack(stack).hint("An apply here would stop that window. Finish or abandon it first."),
            );
        }
        let (word, flags) = (shell_word(&name), &window.commands.flags);
        let selected = state.everyday.as_ref().filter(|_| !state.needs_decision()).map(|it| &it.selected);
        let again = selected.map(|it| command_words(&it.selection, &it.permissions));
        let go_on = again.map(|words| format!("To go on with it:\ntforch {words}{flags}\n")).unwrap_or_default();
        let hint = match has_runner(other) {
            true => format!("Wait for it to end. To see where it stands:\ntforch status {word}{flags}"),
            false => format!(
                "To see where it stands:\ntforch status {word}{flags}\n{go_on}Or, to close it as it stands:\ntforch decide {word} abandon --reason \"...\"{flags}"
            ),
        };
        let finding = error!(WindowBusy, "the window {name} is open, and holds {stack}").stack(stack);
        Some(finding.evidence(state.runner.iter().map(|runner| format!("last run by {runner}"))).hint(hint))
    };
    others.iter().filter_map(overlap).collect()
}

pub async fn is_locked(window: &Window) -> bool {
    files::is_locked(window.location.folder.join(LOCK_FILE))
        || window.store.holding(&window.store.location(&window.spec.name)).await.map_or(true, |lease| lease.is_some())
}

/// A warning if the window counts as locked only because its lock cannot be probed.
pub fn lock_warning(window: &Window) -> Option<Finding> {
    let error = files::probe_lock(window.location.folder.join(LOCK_FILE)).err()?;
    let finding = warning!(IoError, "whether a run is still at work on the window cannot be told");
    Some(finding.evidence([error.to_string()]).hint(NO_LOCKS))
}

/// Saved plans and data folders hold secrets, and are of no use once the window is closed.
pub fn tidy_up(window: &Window) {
    let code = unsaved_in_rollback(window).is_none().then_some("back/code");
    let names = ["work", "plans", "seen", "values", "commands"];
    for name in names.into_iter().flat_map(|name| [name.into(), format!("back/{name}")]).chain(code.map(String::from)) {
        // Each exists only if it was needed.
        let _ = std::fs::remove_dir_all(window.location.folder.join(name));
    }
}

pub fn lock_file(
    window: &Window,
    lock: &mut WindowLock,
    path: &Utf8Path,
    subject: &str,
    exclusive: bool,
) -> Result<()> {
    let mut file = files::append_private(path)?;
    let attempt = || if exclusive { file.file().try_lock() } else { file.file().try_lock_shared() };
    let mut taken = attempt();
    // `status` holds the lock for an instant to see whether it is free.
    for _ in 0..10 {
        if matches!(taken, Err(TryLockError::WouldBlock)) {
            std::thread::sleep(Duration::from_millis(20));
            taken = attempt();
        }
    }
    match taken {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let holder = std::fs::read_to_string(path).unwrap_or_default();
            let hint =
                format!("Wait for it to end. `{}` shows where this window stands.", window.commands.to("status"));
            let finding = error!(WindowBusy, "another tforch command is working on {subject}");
            return Err(finding.evidence(holder.lines().map(String::from)).hint(hint).into());
        }
        Err(TryLockError::Error(error)) => {
            let finding = error!(IoError, "{subject} cannot be locked, so another command may be working on it");
            let cause = format!("{}: {error}", relative::of(&window.root, path));
            return Err(finding.evidence([cause]).hint(NO_LOCKS).into());
        }
    }
    if file.metadata()?.len() > 0 {
        file.set_len(0)?;
    }
    let since = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC");
    let (process, name) = (std::process::id(), &window.spec.name.value);
    file.write_all(format!("process {process}, for the window {name}, since {since}\n").as_bytes())?;
    lock.files.push(file.into_file());
    Ok(())
}

/// The window that has locked a stack, as `lock_file` wrote it down. It is only for showing.
pub fn locking_window(file: &Utf8Path) -> Option<WindowName> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(text.split_once("for the window ")?.1.rsplit_once(", since")?.0.into())
}
