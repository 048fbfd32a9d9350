//! The spec of a rollback that has been decided.

use std::collections::BTreeSet;

use crate::config::AddressPattern;
use crate::graph::FormerIds;
use crate::journal::{EngineLogs, PinnedInputs, Rollback, RollbackStep, WindowState};
use crate::project::MASK;
use crate::spec::{ApplyStep, Recorded, Rules, Tree, WindowKind, WindowSpec};
use crate::tf::Action;
use crate::window::applied_changes::applied_changes;
use crate::window::handle::Window;
use crate::yaml::Spanned;

/// There is none if no stack has anything to roll back to.
pub fn rollback_window(window: &Window, state: &WindowState) -> Option<Window> {
    let rollback = state.rollback.as_ref().filter(|rollback| !rollback.steps.is_empty())?;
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
        step
    };
    let former_ids = state.pinned.as_ref().map(former_ids).unwrap_or_default();
    let Rules { ref engine, lock_timeout, .. } = forward.rules;
    let mut spec = WindowSpec {
        name: Spanned::unplaced(forward.name.value.clone()),
        kind: WindowKind::Rollback,
        file: forward.file.clone(),
        notes: forward.notes.iter().filter(|(label, _)| !["description", "risk"].contains(label)).cloned().collect(),
        target: Tree::Commit { commit: rollback.commit.clone(), former_ids },
        rules: Rules { engine: engine.clone(), lock_timeout, is_per_stack: state.is_per_stack, ..Rules::default() },
        ..WindowSpec::new(Spanned::unplaced(rollback.steps.iter().map(step).collect()), Vec::new(), None)
    };
    for stack in &mut spec.stacks {
        stack.baseline =
            rollback.states.get(&stack.id).map(|it| Recorded { serial: it.serial, lineage: it.lineage.clone() });
        stack.identity = state.pinned_stack(&stack.id).and_then(|it| it.identity.clone());
    }
    spec
}

pub fn former_ids(pinned: &PinnedInputs) -> FormerIds {
    pinned.stacks.iter().filter_map(|known| Some((known.id.clone(), known.former_id.clone()?))).collect()
}
