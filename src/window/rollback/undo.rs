//! Where a rollback takes the `undo` of each command and manual step.

use crate::checks::{Constraint, Rule};
use crate::ids::StackId;
use crate::journal::{PinnedInputs, PinnedTask, RollbackTask, WindowState};
use crate::spec::{TaskKind, WindowSpec};

/// The commands that have started and the manual steps that have been confirmed, the last first.
pub fn taken_tasks<'p>(state: &WindowState, pinned: &'p PinnedInputs) -> Vec<&'p PinnedTask> {
    let is_taken = |task: &&PinnedTask| match task.kind {
        // One that was skipped has been done by other means.
        TaskKind::Run => state.has_begun(&task.id) || state.is_finished(&task.id),
        TaskKind::Manual => state.task(&task.id).approved_by(task).is_some(),
        TaskKind::Wait => false,
    };
    pinned.tasks.iter().rev().filter(is_taken).collect()
}

pub fn has_undo(spec: &WindowSpec, task: &PinnedTask) -> bool {
    spec.task(&task.id).is_some_and(|task| task.undo.is_some())
}

/// The stacks that were first applied after this task.
pub fn applied_after<'p>(pinned: &'p PinnedInputs, task: &PinnedTask) -> Vec<&'p StackId> {
    let others = pinned.tasks.iter().filter(|other| other.position < task.position).count();
    let (before, after) = pinned.steps.split_at((task.position - others).min(pinned.steps.len()));
    after.iter().map(|step| &step.stack).filter(|id| before.iter().all(|step| step.stack != *id)).collect()
}

/// Puts each undo after the stacks that came after its task, and before those that came before it. `order` is that of the
/// applies alone, in which a consumer may have to follow its producer. Such a consumer is then applied once more, earlier,
/// unless its old code cannot be planned until the producer is back.
pub fn place_undos<'s>(
    order: &[&'s StackId],
    undos: &[(&PinnedTask, Vec<&StackId>)],
    constraints: &[Constraint],
) -> (Vec<&'s StackId>, Vec<RollbackTask>) {
    let (mut rest, mut stacks, mut tasks) = (order, Vec::new(), Vec::new());
    for (task, later) in undos {
        while let Some(&next) = rest.iter().find(|id| later.contains(id) && !stacks.contains(*id)) {
            let is_awaited = |it: &Constraint| {
                it.rule == Rule::ReadsAdded
                    && it.consumer == next
                    && rest.contains(&&it.producer)
                    && !stacks.contains(&&it.producer)
            };
            if next == rest[0] || later.contains(&rest[0]) || constraints.iter().any(is_awaited) {
                stacks.push(rest[0]);
                rest = &rest[1..];
            } else {
                stacks.push(next);
            }
        }
        // Those that go back a second time need not wait for the undo.
        let (again, others) = rest.split_at(rest.iter().take_while(|id| later.contains(id)).count());
        stacks.extend(again);
        rest = others;
        tasks.push(RollbackTask { undoes: task.id.clone(), position: stacks.len() + tasks.len() });
    }
    ([&stacks, rest].concat(), tasks)
}
