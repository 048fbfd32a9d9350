//! Output changes against the stacks that read them.

use serde_json::{Value as Json, json};

use super::fixture::{CONDITIONAL, FALLBACK, Fixture, NO_READ, PLAIN, WHOLE};
use crate::testing::{PlanJson, brief, consumer, outputs, steps};
use crate::tf::Plan;

const STALE: &str = "error reader-out-of-scope app id";
const SPARED: &str = "note reader-out-of-scope app id";
const MISSING: &str = "error missing-output app id";

fn reading(expression: &str, yaml: &str) -> Fixture {
    Fixture::new(&[("net", &outputs("id")), ("app", &consumer("net", expression)), ("dns", "")], yaml)
}

fn id(before: Json, after: Json) -> Plan {
    PlanJson::empty().output("id", before, after).build()
}

fn changed() -> Plan {
    id(json!("a"), json!("b"))
}

fn unknown() -> Plan {
    PlanJson::empty().unknown_output("id", json!("a")).build()
}

#[test]
fn a_consumer_of_a_changed_output_needs_a_later_step() {
    for (order, index, expected) in [
        ("net app", 0, ""),
        ("net", 0, STALE),
        ("net dns", 0, STALE),
        ("app net", 1, "error wrong-order app id"),
        ("app net app", 1, ""),
    ] {
        let step = Fixture { index, ..reading(PLAIN, &steps(order)) };
        assert_eq!(brief(step.judge(&changed())), expected, "{order}");
        assert_eq!(brief(step.judge(&id(json!("a"), json!("a")))), "", "{order}");
    }
}

#[test]
fn only_a_stack_that_may_read_the_output_goes_stale() {
    for (read, expected) in [(FALLBACK, STALE), (WHOLE, STALE), ("OUTPUTS.other", ""), (NO_READ, "")] {
        assert_eq!(brief(reading(read, &steps("net")).judge(&changed())), expected, "{read}");
    }
}

#[test]
fn an_unknown_value_counts_as_changed_unless_the_step_asserts_otherwise() {
    assert_eq!(brief(reading(PLAIN, &steps("net")).judge(&unknown())), STALE);
    let asserting = reading(PLAIN, "steps: [{stack: net, outputs: {unchanged: [id]}}]");
    assert_eq!(brief(asserting.judge(&unknown())), "");
    assert_eq!(brief(asserting.judge(&changed())), format!("error contract-broken net id; {STALE}"));
}

#[test]
fn a_consumer_can_be_left_out_knowingly() {
    for (entry, expected) in [
        ("out_of_scope: [{stack: app}]", SPARED),
        ("out_of_scope: [{stack: app, outputs: [id]}]", SPARED),
        ("out_of_scope: [{stack: app, outputs: [other]}]", STALE),
        ("out_of_scope: [{stack: dns}]", STALE),
    ] {
        assert_eq!(brief(reading(PLAIN, &(steps("net") + entry)).judge(&changed())), expected, "{entry}");
    }
}

#[test]
fn a_watched_consumer_is_told_to_give_up_its_watch_entry() {
    for (watched, expected) in [("app", true), ("dns", false)] {
        let finding = reading(PLAIN, &format!("{}watch: [{watched}]", steps("net"))).judge(&changed()).remove(0);
        assert_eq!(finding.hint.unwrap().contains("`watch`"), expected);
    }
}

#[test]
fn a_rollback_spares_a_consumer_that_was_never_applied() {
    let rollback = |order: &str, index| Fixture { is_rollback: true, index, ..reading(PLAIN, &steps(order)) };
    assert_eq!(brief(rollback("net", 0).judge(&changed())), "");
    assert_eq!(brief(rollback("net", 0).judge(&unknown())), SPARED);
    assert_eq!(brief(rollback("app net", 1).judge(&changed())), "error wrong-order app id");
}

#[test]
fn a_new_output_leaves_stale_only_a_consumer_that_did_without_it() {
    for (read, expected) in [(PLAIN, ""), (CONDITIONAL, ""), (FALLBACK, STALE), (WHOLE, STALE)] {
        assert_eq!(brief(reading(read, &steps("net")).judge(&id(Json::Null, json!("a")))), expected, "{read}");
    }
}

#[test]
fn a_removed_output_breaks_its_consumer_even_if_that_has_a_step() {
    for (read, expected) in [(PLAIN, MISSING), (FALLBACK, "error silent-fallback app id"), (NO_READ, "")] {
        let step = Fixture::new(&[("net", ""), ("app", &consumer("net", read))], &steps("net app"));
        assert_eq!(brief(step.judge(&id(json!("a"), Json::Null))), expected, "{read}");
    }
}

#[test]
fn a_null_output_breaks_a_consumer_that_meets_it() {
    let (was_set, was_null) = (json!("a"), Json::Null);
    for (read, before, order, expected) in [
        (PLAIN, &was_set, "net app", MISSING),
        (PLAIN, &was_set, "net", MISSING),
        (PLAIN, &was_set, "net dns", MISSING),
        (PLAIN, &was_set, "net app net", MISSING),
        (PLAIN, &was_set, "net dns net app", ""),
        (PLAIN, &was_null, "net app", MISSING),
        (PLAIN, &was_null, "net dns", ""),
        (CONDITIONAL, &was_null, "net app", "warning missing-output app id"),
        (CONDITIONAL, &was_set, "net app", ""),
        (CONDITIONAL, &was_set, "net", STALE),
        (FALLBACK, &was_null, "net app", ""),
        (FALLBACK, &was_set, "net", STALE),
    ] {
        let findings = reading(read, &steps(order)).judge(&id(before.clone(), Json::Null));
        assert_eq!(brief(findings), expected, "{read} of {before} in {order}");
    }
}

#[test]
fn a_read_that_only_the_applied_code_makes_still_counts() {
    for (read, order, after, expected) in [
        (("app", "net", "id"), "net", "b", STALE),
        (("app", "net", "id"), "net", "a", ""),
        (("app", "net", "id"), "app net", "b", ""),
        (("app", "net", "other"), "net", "b", ""),
        (("app", "dns", "id"), "net", "b", ""),
        (("deleted", "net", "id"), "net", "b", ""),
    ] {
        let index = order.split(' ').count() - 1;
        let step = Fixture {
            index,
            dropped_reads: vec![(&read.0.into(), &read.1.into(), read.2).into()],
            ..reading(NO_READ, &steps(order))
        };
        assert_eq!(brief(step.judge(&id(json!("a"), json!(after)))), expected, "{read:?} in {order}");
    }
}

#[test]
fn an_output_that_is_read_changes_its_kind_only_if_the_step_says_so() {
    let retyped = "error output-type-changed net id";
    for (read, meant, after, expected) in [
        (PLAIN, "", json!(["a"]), retyped),
        (PLAIN, "other", json!({"a": 1}), retyped),
        (PLAIN, "id", json!(["a"]), ""),
        (PLAIN, "", json!(1), ""),
        (NO_READ, "", json!(["a"]), ""),
    ] {
        let yaml = format!("steps: [{{stack: net, outputs: {{retyped: [{meant}]}}}}, {{stack: app}}]");
        assert_eq!(brief(reading(read, &yaml).judge(&id(json!("a"), after.clone()))), expected, "{read} {after}");
    }
}

#[test]
fn a_tolerated_output_reaches_consumers_only_if_the_plan_is_applied() {
    let step = reading(PLAIN, "steps: [{stack: net, tolerate: [{output: id}]}]");
    let alone = PlanJson::empty().output("id", json!("a"), json!("b"));
    assert_eq!(brief(step.judge(&alone.build())), "");
    assert_eq!(brief(step.judge(&alone.output("other", json!(1), json!(2)).build())), STALE);
}
