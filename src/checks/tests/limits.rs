//! A plan against `allow`, `expect` and `protect`.

use super::fixture::{Fixture, SECRET, secret_address};
use crate::checks::allow_entry;
use crate::testing::{PlanJson, brief, change, plan};

const REFUSED: &str = "error unexpected-change net aws_vpc.a";
const PROTECTED: &str = "error protected-resource net aws_db.a";
const MISCOUNTED: &str = "error unexpected-change net";

#[test]
fn a_destructive_change_needs_its_own_allow_list() {
    for (actions, allow, expected) in [
        ("create", "", ""),
        ("update", "", ""),
        ("delete", "", REFUSED),
        ("delete", "destroy: [aws_vpc.a]", ""),
        ("delete", "destroy: ['aws_vpc.*']", ""),
        ("delete", "destroy: [aws_vpc.b]", REFUSED),
        ("delete", "replace: [aws_vpc.a], forget: [aws_vpc.a]", REFUSED),
        ("delete create", "destroy: [aws_vpc.a]", REFUSED),
        ("delete create", "replace: [aws_vpc.a]", ""),
        ("forget", "destroy: [aws_vpc.a]", REFUSED),
        ("forget", "forget: [aws_vpc.a]", ""),
        ("forget create", "replace: [aws_vpc.a]", REFUSED),
        ("forget create", "forget: [aws_vpc.a]", REFUSED),
        ("forget create", "replace: [aws_vpc.a], forget: [aws_vpc.a]", ""),
        ("teleport", "replace: ['*'], destroy: ['*'], forget: ['*'], invoke: ['*']", REFUSED),
    ] {
        let findings = Fixture::of_step(&format!("allow: {{{allow}}}")).judge(&plan([change(actions, "aws_vpc.a")]));
        assert_eq!(brief(findings), expected, "{actions} under {allow}");
    }
}

#[test]
fn an_action_needs_allowing() {
    let plan = PlanJson::empty().invocation("action.local.a", "aws_vpc.a").build();
    assert_eq!(brief(Fixture::of_step("").judge(&plan)), "error unexpected-change net action.local.a");
    assert_eq!(brief(Fixture::of_step("allow: {invoke: [action.local.a]}").judge(&plan)), "");
}

#[test]
fn an_allowed_replace_covers_the_deposed_object_that_it_left() {
    let plan = plan([change("delete", "aws_vpc.a").deposed()]);
    assert_eq!(brief(Fixture::of_step("").judge(&plan)), REFUSED);
    assert_eq!(brief(Fixture::of_step("allow: {replace: [aws_vpc.a]}").judge(&plan)), "");
}

#[test]
fn a_tolerated_change_needs_no_allowing() {
    let step = Fixture::of_step("tolerate: [{address: aws_vpc.a}]");
    assert_eq!(brief(step.judge(&plan([change("delete create", "aws_vpc.a")]))), "");
}

#[test]
fn a_protected_resource_must_be_named_exactly() {
    let unforgettable = "error unexpected-change net aws_db.a";
    for (actions, allow, expected) in [
        ("update", "", ""),
        ("delete", "", PROTECTED),
        ("delete", "destroy: ['aws_db.*']", PROTECTED),
        ("delete", "destroy: [aws_db.a]", ""),
        ("delete create", "replace: ['*'], destroy: [aws_db.a]", PROTECTED),
        ("delete create", "replace: [aws_db.a]", ""),
        ("forget", "", unforgettable),
        ("forget", "forget: ['*']", ""),
        ("forget create", "", PROTECTED),
        ("forget create", "replace: [aws_db.a]", unforgettable),
    ] {
        let findings = Fixture::of_step(&format!("allow: {{{allow}}}")).judge(&plan([change(actions, "aws_db.a")]));
        assert_eq!(brief(findings), expected, "{actions} under {allow}");
    }
}

#[test]
fn protection_follows_a_move() {
    let step = Fixture::of_step("allow: {replace: ['*']}");
    let judge = |old: &str| brief(step.judge(&plan([change("delete create", "aws_vpc.a").moved_from(old)])));
    assert_eq!(judge("aws_db.a"), "error protected-resource net aws_vpc.a");
    assert_eq!(judge("aws_vpc.b"), "");
}

#[test]
fn a_refusal_gives_the_entry_that_would_allow_the_change() {
    let mut step = Fixture::of_step("allow: {replace: [aws_vpc.a]}");
    let plan = plan([change("forget create", "aws_vpc.a").forced_by("size")]);
    let refusal = step.judge(&plan).remove(0);
    assert_eq!((refusal.step.as_deref(), refusal.line), (Some("net"), Some(3)));
    assert!(refusal.evidence[0].contains("size"));
    assert!(refusal.hint.unwrap().ends_with(" allow: {forget: [aws_vpc.a]}"));
    step.is_rollback = true;
    let refusal = step.judge(&plan).remove(0);
    assert_eq!(refusal.line, None);
    assert!(refusal.hint.unwrap().ends_with(" allow_back: {forget: [aws_vpc.a]}"));
}

#[test]
fn only_a_replace_that_forgets_is_said_to() {
    for (actions, expected) in [("forget create", 1), ("delete create", 0), ("forget", 1)] {
        let refusal = Fixture::of_step("").judge(&plan([change(actions, "aws_vpc.a")])).remove(0);
        assert_eq!(refusal.message.matches("forget").count(), expected, "{actions}");
    }
}

#[test]
fn the_entry_for_a_secret_key_hides_it_and_allows_that_instance_alone() {
    for block in ["aws_vpc.a", "aws_db.a"] {
        let [named, other] = ["", "-2"].map(|tail| secret_address(block, tail));
        let mut step = Fixture::of_step("");
        let entry = step.check(|checks| allow_entry(&named, checks.secrets));
        assert!(!entry.contains(SECRET) && !entry.contains('*'), "{entry}");
        step.yaml = format!("steps: [{{stack: net, allow: {{destroy: [{entry}]}}}}]");
        assert_eq!(brief(step.judge(&plan([change("delete", &named)]))), "");
        let refusals = step.judge(&plan([change("delete", &other)]));
        assert_eq!(refusals.len(), 1);
        assert!(!format!("{refusals:?}").contains(SECRET));
    }
}

#[test]
fn the_entry_for_an_open_address_is_that_address() {
    assert_eq!(Fixture::of_step("").check(|checks| allow_entry("aws_vpc.a", checks.secrets)), "aws_vpc.a");
}

fn expecting(counts: &str) -> Fixture {
    let allow = "allow: {replace: ['*'], destroy: ['*'], forget: ['*']}";
    Fixture::of_step(&format!("expect: {{{counts}}}, {allow}, tolerate: [{{address: aws_vpc.noisy}}]"))
}

#[test]
fn changes_are_counted_as_the_engine_counts_them() {
    for (actions, counts) in [
        ("create", [1, 0, 0]),
        ("update", [0, 1, 0]),
        ("delete", [0, 0, 1]),
        ("delete create", [1, 0, 1]),
        ("forget create", [1, 0, 0]),
        ("forget", [0, 0, 0]),
    ] {
        let plan = plan([change(actions, "aws_vpc.a")]);
        for (verb, count) in ["add", "change", "destroy"].into_iter().zip(counts) {
            let judge = |count: usize| brief(expecting(&format!("{verb}: {count}")).judge(&plan));
            assert_eq!([judge(count), judge(1 - count)], ["", MISCOUNTED], "{verb} of {actions}");
        }
    }
}

#[test]
fn a_tolerated_or_uncertain_change_may_count_or_not() {
    for (actions, address, verb, fitting) in [
        ("update", "aws_vpc.noisy", "change", [true, true, false]),
        ("update", "aws_vpc.uncertain", "change", [true, true, false]),
        ("delete create", "aws_vpc.uncertain", "change", [true, true, false]),
        ("delete create", "aws_vpc.uncertain", "add", [true, true, false]),
        ("create", "aws_vpc.uncertain", "change", [true, false, false]),
    ] {
        let fits = |count: usize| {
            let mut step = expecting(&format!("{verb}: {count}"));
            step.uncertain.insert("aws_vpc.uncertain".into());
            step.judge(&plan([change(actions, address)])).is_empty()
        };
        assert_eq!([0, 1, 2].map(fits), fitting, "{verb} of {actions} {address}");
    }
}

#[test]
fn a_retry_may_do_less_and_may_replace_what_it_left_tainted() {
    let create = |name: &str| change("create", &format!("aws_vpc.{name}"));
    let replace = || change("delete create", "aws_vpc.b");
    let mut step = expecting("add: 1");
    step.is_retry = true;
    for (changes, expected) in [
        (vec![], ""),
        (vec![create("a")], ""),
        (vec![create("a"), create("b")], MISCOUNTED),
        (vec![create("a"), replace().reason("replace_because_tainted")], ""),
        (vec![create("a"), replace()], MISCOUNTED),
    ] {
        assert_eq!(brief(step.judge(&plan(changes))), expected);
    }
}

#[test]
fn a_vanished_object_is_created_again_only_if_its_replace_is_allowed() {
    let creating = |address: &str| PlanJson::of([change("create", address)]).drift(change("delete", "aws_vpc.a"));
    for (plan, keys, expected) in [
        (creating("aws_vpc.a"), "", "error resource-vanished net aws_vpc.a"),
        (creating("aws_vpc.a"), "allow: {replace: [aws_vpc.a]}", ""),
        (creating("aws_vpc.a"), "tolerate: [{address: aws_vpc.a}]", ""),
        (creating("aws_vpc.b"), "", ""),
    ] {
        assert_eq!(brief(Fixture::of_step(keys).judge(&plan.build())), expected, "{keys}");
    }
}
