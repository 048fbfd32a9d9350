//! Objects that leave one state for another.

use serde_json::json;

use super::fixture::Fixture;
use crate::checks::{Turn, in_two_states, late_adoptions, state_move_faults};
use crate::finding::Finding;
use crate::ids::{StackId, StepId};
use crate::testing::{brief, change, plan};

/// Each step is its stack and its changes, as in `old: forget vpc 1, import vpc 2`: an action, a type and an id.
/// The id `-` tells no object from another.
fn judge(check: fn(&[Turn], usize) -> Vec<Finding>, steps: &[&str], index: usize) -> String {
    let entry = |text: &str| {
        let [action, kind, id] = text.split(' ').collect::<Vec<_>>()[..] else { panic!("{text}") };
        let actions = match action {
            "import" => "no-op",
            "replace" | "import-and-replace" => "delete create",
            "replace-and-forget" => "forget create",
            other => other,
        };
        let entry = change(actions, &format!("{kind}.a")).values(json!({"id": id}), json!({"id": id}));
        if action.starts_with("import") { entry.imported() } else { entry }
    };
    let fixture = Fixture::of_step("");
    let steps = steps.iter().map(|step| step.split_once(": ").unwrap());
    let lines: Vec<_> = steps
        .map(|(stack, changes)| {
            (StepId::from(stack), StackId::from(stack), fixture.summary(&plan(changes.split(", ").map(entry))).0)
        })
        .collect();
    let turns: Vec<_> =
        lines.iter().map(|(step, stack, lines)| Turn { step, stack, changes: lines.iter().collect() }).collect();
    brief(check(&turns, index))
}

#[test]
fn an_object_is_imported_first_then_forgotten_and_never_destroyed() {
    let (broken, early) = ("error handover-broken old vpc.a", "error wrong-order old vpc.a");
    for (steps, index, expected) in [
        (&["new: import vpc 1", "old: forget vpc 1"][..], 0, ""),
        (&["new: import vpc 1", "old: forget vpc 1"], 1, ""),
        (&["old: forget vpc 1", "new: import vpc 1"], 0, early),
        (&["old: replace-and-forget vpc 1", "new: import vpc 1"], 0, early),
        (&["new: import vpc 1", "old: replace-and-forget vpc 1"], 1, ""),
        (&["new: import vpc 1", "old: delete vpc 1"], 1, broken),
        (&["old: replace vpc 1", "new: import vpc 1"], 0, broken),
        (&["new: import vpc 1", "old: delete vpc 2"], 1, ""),
        (&["new: import vpc -", "old: delete vpc -"], 1, ""),
        (&["new: delete vpc 1", "old: delete vpc 1"], 1, ""),
        (&["old: forget vpc 1", "old: import vpc 1"], 0, ""),
    ] {
        assert_eq!(judge(state_move_faults, steps, index), expected, "{steps:?}");
    }
}

#[test]
fn an_object_that_moves_is_not_replaced_on_arrival() {
    for (steps, expected) in [
        (["new: import-and-replace vpc 1", "old: forget vpc 1"], "error handover-broken new vpc.a"),
        (["new: import-and-replace vpc 1", "old: forget vpc 2"], ""),
        (["new: replace vpc 1", "old: forget vpc 1"], ""),
    ] {
        assert_eq!(judge(state_move_faults, &steps, 0), expected, "{steps:?}");
    }
}

#[test]
fn what_is_forgotten_must_be_what_is_imported() {
    for (steps, expected) in [
        (&["old: forget vpc 1", "new: import vpc 2"][..], "error handover-broken old vpc.a"),
        (&["old: forget vpc 1", "new: import subnet 2"], ""),
        (&["old: forget vpc 1", "new: update vpc 2"], ""),
        (&["old: forget vpc -", "new: import vpc 2"], ""),
        (&["old: forget vpc 1", "new: import vpc 2", "third: forget vpc 2"], ""),
    ] {
        assert_eq!(judge(state_move_faults, steps, 0), expected, "{steps:?}");
    }
}

#[test]
fn an_import_is_held_to_what_earlier_steps_have_done() {
    for (steps, is_broken) in [
        (&["old: forget vpc 1", "new: import vpc 1"][..], false),
        (&["old: delete vpc 1", "new: import vpc 1"], true),
        (&["old: replace vpc 1", "new: import vpc 1"], true),
        (&["old: replace-and-forget vpc 1", "new: import vpc 1"], false),
        (&["old: delete vpc 2", "new: import vpc 1"], false),
        (&["old: delete vpc -", "new: import vpc -"], false),
        (&["old: delete vpc 1", "new: delete vpc 1"], false),
        (&["new: delete vpc 1", "new: import vpc 1"], false),
        (&["old: forget vpc 2", "new: import vpc 1"], true),
        (&["old: forget subnet 2", "new: import vpc 1"], false),
        (&["old: forget vpc 2", "new: import vpc 1", "third: import vpc 2"], false),
        (&["old: forget vpc 2", "new: import vpc 1", "third: forget vpc 1"], false),
    ] {
        let expected = if is_broken { "error handover-broken new vpc.a" } else { "" };
        assert_eq!(judge(late_adoptions, steps, 1), expected, "{steps:?}");
    }
}

#[test]
fn an_object_in_two_states_is_the_fault_of_the_stack_that_keeps_it() {
    assert_eq!(brief([in_two_states(&"new".into(), "vpc.a", &"old".into())]), "error handover-broken old vpc.a");
}
