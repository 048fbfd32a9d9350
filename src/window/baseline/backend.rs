//! Whether a stack's backend is fit for an apply.

use std::time::Duration;

use crate::executor::Executor;
use crate::finding::{Finding, Result, error};
use crate::graph::Stack;

pub fn unsupported(stack: &Stack) -> Finding {
    let finding = error!(
        UnsupportedBackend,
        "{stack} has the {} backend, whose plans run remotely and cannot be saved and checked here", stack.backend.kind
    )
    .stack(&stack.id);
    finding.at(&stack.backend.place)
        .hint("Give its step `applied_by: owner`, so that the window waits while its workspace applies it. Or only `watch` it.")
}

/// Why the stack's backend rules an apply out: its plans run remotely, or it does not lock.
pub async fn unfit_backend(executor: &dyn Executor, stack: &Stack) -> Result<Option<Finding>> {
    if stack.runs_remotely() {
        return Ok(Some(unsupported(stack)));
    }
    let Some(lacking) = executor.init(stack).await?.missing_lock_setting else { return Ok(None) };
    let finding =
        error!(NoLocking, "the backend of {stack} does not lock, so another apply could overwrite ours unseen")
            .stack(&stack.id)
            .hint(format!(
                "Set {lacking}. Or accept the risk, with `allow_no_locking: true` in a stack rule of tforch.yaml."
            ));
    // In a rollback, the rules know a stack whose folder has moved by its old name.
    let by_folder = stack.env.iter().fold(stack.dir.clone(), |dir, env| format!("{dir}@{env}"));
    let is_allowed =
        executor.project().config.allows_no_locking(&[&stack.id, stack.folder_id(), &stack.dir, &by_folder]);
    Ok((!is_allowed).then(|| finding.at(&stack.backend.place)))
}

/// Where no plan has had the lock, a held one or a lack of write access would otherwise show only mid-window.
pub async fn locking_fault(executor: &dyn Executor, stack: &Stack, timeout: Duration) -> Result<Option<Finding>> {
    if executor.init(stack).await?.missing_lock_setting.is_some() {
        return unfit_backend(executor, stack).await;
    }
    // Locking a local state that does not exist yet would create its folder.
    let is_there = stack.location.local_path().is_none_or(|path| executor.project().root.join(path).exists());
    if !is_there || executor.session().locked.borrow().contains(&stack.id) {
        return Ok(None);
    }
    Ok(executor.try_lock(stack, timeout).await.err().and_then(|failure| failure.0.into_iter().next()))
}
