//! The spec of a rollback that has been decided.

use std::collections::BTreeSet;

use crate::config::AddressPattern;
use crate::graph::FormerIds;
use crate::ids::StepId;
use crate::journal::{EngineLogs, PinnedInputs, Rollback, RollbackStep, WindowState, interleave};
use crate::project::MASK;
use crate::spec::{ApplyStep, Recorded, Rules, StepSpec, Task, TaskAction, Tree, WindowKind, WindowSpec};
use crate::tf::Action;
use crate::window::applied_changes::applied_changes;
use crate::window::handle::Window;
use crate::window::names::ROLLBACK_PREFIX;
use crate::yaml::Spanned;

/// There is none if nothing is to be undone.
pub fn rollback_window(window: &Window, state: &WindowState) -> Option<Window> {
    let rollback =
        state.rollback.as_ref().filter(|rollback| !(rollback.steps.is_empty() && rollback.tasks.is_empty()))?;
    Some(Window {
        spec: rollback_spec(&window.spec, state, rollback, &window.location.unfinished_logs(state)),
        path: window.path.clone(),
        root: window.root.clone(),
        store: window.store.clone(),
        location: window.location.rollback(rollback.decision),
        options: window.options.clone(),
        commands: window.commands.clone(),
    })
}

/// Each step may destroy what the window created in its stack, and do what the window's steps have under `allow_back`.
pub(super) fn rollback_spec(
    forward: &WindowSpec,
    state: &WindowState,
    rollback: &Rollback,
    logs: &EngineLogs,
) -> WindowSpec {
    let changes = applied_changes(state, logs);
    let step = |RollbackStep { id, stack }: &RollbackStep| {
        let mut step = ApplyStep::new(id, stack);
        for own in forward.steps_of(stack) {
            step.allow.extend(&own.allow_back);
            step.tolerate.extend_from_slice(&own.tolerate);
            step.applied_by = own.applied_by;
        }
        let created = changes.iter().filter(|it| it.stack == *stack && it.change.action == Action::Create);
        step.allow.destroy.extend(created.map(|it| AddressPattern::masked(&it.change.address, MASK)));
        let applies = state.pinned_steps().filter(|it| it.stack == *stack).flat_map(|it| state.applies_of(&it.id));
        let outputs: BTreeSet<_> =
            applies.flat_map(|it| &it.plan).flat_map(|it| &it.outputs).map(|it| &it.name).collect();
        step.outputs.retyped = outputs.into_iter().cloned().map(Spanned::unplaced).collect();
        StepSpec::from(step)
    };
    let undos = rollback.tasks.iter().map(|task| (task.position, StepSpec::Task(undo_of(forward, &task.undoes))));
    let steps = interleave(rollback.steps.iter().map(step), undos);
    let former_ids = state.pinned.as_ref().map(former_ids).unwrap_or_default();
    let (engine, notify) = (forward.rules.engine.clone(), forward.rules.notify.clone());
    let (lock_timeout, is_per_stack) = (forward.rules.lock_timeout, state.is_per_stack);
    let mut spec = WindowSpec {
        name: Spanned::unplaced(forward.name.value.clone()),
        kind: WindowKind::Rollback,
        file: forward.file.clone(),
        notes: forward.notes.iter().filter(|(label, _)| !["description", "risk"].contains(label)).cloned().collect(),
        target: match rollback.steps.is_empty() {
            true => Tree::Working,
            false => Tree::Commit { commit: rollback.commit.clone(), former_ids },
        },
        rules: Rules { engine, lock_timeout, is_per_stack, notify, ..Rules::default() },
        ..WindowSpec::new(Spanned::unplaced(steps), Vec::new(), None)
    };
    for stack in &mut spec.stacks {
        stack.baseline =
            rollback.states.get(&stack.id).map(|it| Recorded { serial: it.serial, lineage: it.lineage.clone() });
        stack.identity = state.pinned_stack(&stack.id).and_then(|it| it.identity.clone());
    }
    spec
}

/// An `undo` that has been taken out of the runbook since the decision falls to a person.
fn undo_of(forward: &WindowSpec, id: &StepId) -> Task {
    let (task, undo) = forward.task(id).and_then(|task| Some((task, task.undo.as_ref()?))).unzip();
    let action = match task.map(|task| &task.action).zip(undo) {
        Some((TaskAction::Run { timeout, .. }, undo)) => {
            TaskAction::Run { command: undo.value.clone(), timeout: *timeout, repeatable: false }
        }
        Some((_, undo)) => TaskAction::Manual(undo.value.clone()),
        None => TaskAction::Manual(format!("Undo the step {id} by hand. The runbook no longer has its `undo`.")),
    };
    let id = Spanned { value: format!("{ROLLBACK_PREFIX}{id}").into(), line: undo.map_or(1, |undo| undo.line) };
    Task { id, within: task.and_then(|task| task.within.clone()), action, reason: None, undo: None }
}

pub fn former_ids(pinned: &PinnedInputs) -> FormerIds {
    pinned.stacks.iter().filter_map(|known| Some((known.id.clone(), known.former_id.clone()?))).collect()
}
