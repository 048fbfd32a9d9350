//! States that a change moves or abandons.

use super::fixture::{BROKEN, Change, NO_READ, PLAIN, UNKNOWN_KEY, WHOLE};
use crate::checks::{moved_state_faults, moved_states};
use crate::ids::StackId;
use crate::testing::{brief, consumer, outputs, reference, with_backend};

const MOVES: &str = "warning backend-changed net";
const REMOVED: &str = "warning stack-removed net";

fn judge(base: &[(&str, &str)], head: &[(&str, &str)]) -> String {
    brief(moved_states(&Change::new(base, head).stack_match()))
}

/// The state of `net` and the reference of `app` go from the key `net` to these.
fn moving(state: &str, read: &str, expression: &str) -> Change {
    Change::new(
        &[("net", &outputs("id")), ("app", &consumer("net", expression)), ("dns", "")],
        &[
            ("net/main.tf", &with_backend(state, &outputs("id"))),
            ("app", &reference("net", read, expression)),
            ("dns", ""),
        ],
    )
}

#[test]
fn a_consumer_must_follow_a_state_to_its_new_key() {
    let left = format!("{MOVES}; error state-moved app");
    for (state, read, expression, expected) in [
        ("net", "net", PLAIN, ""),
        ("new", "new", PLAIN, MOVES),
        ("new", "net", PLAIN, &left),
        ("new", "typo", PLAIN, &left),
        ("new", "typo", WHOLE, &left),
        ("new", "typo", NO_READ, MOVES),
        ("net", "typo", PLAIN, "warning external-state app"),
        ("net", "dns", PLAIN, ""),
    ] {
        let findings = moved_states(&moving(state, read, expression).stack_match());
        assert_eq!(brief(findings), expected, "{expression} of {read}, with the state at {state}");
    }
}

#[test]
fn a_reference_that_is_partly_unknown_is_left_behind_only_if_it_read_that_state() {
    let (old, new) = (with_backend("prod/network/state", ""), with_backend("new", ""));
    let left = format!("{MOVES}; error state-moved app");
    let reading = |key: &str| reference("net", key, PLAIN);
    let (inferred, open) = (reading(&format!("{UNKNOWN_KEY}/network/state")), reading(UNKNOWN_KEY));
    for (before, after, expected) in [
        (&inferred, &inferred, &*left),
        (&open, &open, MOVES),
        (&inferred, &open, MOVES),
        (&String::new(), &inferred, MOVES),
        (&String::new(), &reading("prod/network/state"), &left),
    ] {
        let found = judge(&[("net/main.tf", &old), ("app", before)], &[("net/main.tf", &new), ("app", after)]);
        assert_eq!(found, expected, "{before} to {after}");
    }
}

#[test]
fn a_deleted_stack_breaks_its_consumers_unless_its_state_lives_on() {
    let (net, app, whole) = (outputs("id"), consumer("net", PLAIN), consumer("net", WHOLE));
    let base = [("net", &*net), ("app", &*app)];
    assert_eq!(judge(&base, &[("app", &app)]), format!("{REMOVED}; error missing-output app id"));
    assert_eq!(judge(&base, &[("app", &whole)]), format!("{REMOVED}; error missing-output app"));
    assert_eq!(judge(&base, &[("app", "")]), REMOVED);
    assert_eq!(judge(&base, &[("app", &app), ("tforch.yaml", "version: 1\nexternal: ['*net']")]), REMOVED);
    assert_eq!(judge(&base, &[("app", &app), ("renamed/main.tf", &with_backend("net", &net))]), "");
    assert_eq!(judge(&base, &[("app", &app), ("net/main.tf", BROKEN)]), "");
    assert_eq!(judge(&base, &[("app", ""), ("app/more.tf", BROKEN)]), REMOVED);
    assert_eq!(judge(&base, &[("net/main.tf", &with_backend("new", "")), ("net/more.tf", BROKEN), ("app", "")]), "");
}

#[test]
fn a_backend_that_keeps_its_state_in_place_is_only_noted() {
    let backend = |kind: &str, settings: &str| format!("terraform {{\n backend \"{kind}\" {{\n{settings}\n}}\n}}");
    let encrypted = backend("s3", "bucket = \"states\"\nkey = \"net\"\nencrypt = true");
    assert_eq!(judge(&[("net", "")], &[("net/main.tf", &encrypted)]), "note backend-changed net");
    let [here, there] = ["a", "b"].map(|name| backend("local", &format!("path = \"{name}.tfstate\"")));
    assert_eq!(judge(&[("net/main.tf", &here)], &[("net/main.tf", &there)]), MOVES);
}

#[test]
fn a_local_state_may_move_with_its_folder() {
    for (file, expected) in [("a", ""), ("b", MOVES)] {
        let code = |file: &str| format!("terraform {{\n backend \"local\" {{\npath = \"{file}.tfstate\"\n}}\n}}");
        let mut change = Change::new(&[("net/main.tf", &code("a"))], &[("moved/main.tf", &code(file))]);
        // A stack keeps its id when its folder is renamed.
        let mut stack = change.head.graph.stacks.remove("moved").unwrap();
        stack.id = "net".into();
        change.head.graph.stacks.insert("net".into(), stack);
        let findings = moved_states(&change.stack_match());
        assert_eq!(brief(findings), expected, "{file}");
    }
}

#[test]
fn a_consumer_that_is_left_behind_stops_only_a_window_that_it_concerns() {
    for (read, applied, watched, severity) in [
        ("net", "net", None, "error"),
        ("typo", "net", None, "error"),
        ("net", "app", None, "error"),
        ("net", "dns", Some("app"), "error"),
        ("net", "dns", None, "warning"),
    ] {
        let faults = moved_state_faults(
            &moving("new", read, PLAIN).stack_match(),
            &[&applied.into()],
            watched.map(StackId::from).as_ref().as_slice(),
        );
        assert_eq!(brief(faults), format!("{MOVES}; {severity} state-moved app"), "{read}, {applied}");
    }
}

#[test]
fn another_reference_of_that_consumer_does_not_make_it_the_concern_of_a_window() {
    let app = consumer("net", PLAIN) + &consumer("dns", PLAIN);
    let change = Change::new(
        &[("net", ""), ("app", &app), ("dns", "")],
        &[("net/main.tf", &with_backend("new", "")), ("app", &app), ("dns", "")],
    );
    let faults = moved_state_faults(&change.stack_match(), &[&"dns".into()], &[]);
    assert_eq!(brief(faults), format!("{MOVES}; warning state-moved app"));
}
