//! Outputs against a step's output assertions.

use serde_json::{Value as Json, json};

use super::fixture::{BROKEN, Fixture};
use crate::testing::{PlanJson, StateJson, brief, outputs};

const FAILED: &str = "error contract-broken net id";

#[test]
fn each_assertion_fails_only_where_the_plan_contradicts_it() {
    let known = |before: Json, after: Json| PlanJson::empty().output("id", before, after);
    let plans = [
        ("kept", known(json!("a"), json!("a"))),
        ("changed", known(json!("a"), json!("b"))),
        ("unknown", PlanJson::empty().unknown_output("id", json!("a"))),
        ("removed", known(json!("a"), Json::Null)),
        ("null", PlanJson::empty()),
    ];
    for (assertion, failing) in [
        ("present: [id]", "removed null"),
        ("absent: [id]", "kept changed"),
        ("changed: [id]", "kept null"),
        ("unchanged: [id]", "changed removed"),
        ("types: {id: string}", "removed null"),
        ("types: {id: number}", "kept changed removed null"),
    ] {
        let step = Fixture::of_step(&format!("outputs: {{{assertion}}}"));
        for (name, plan) in &plans {
            let expected = if failing.contains(name) { FAILED } else { "" };
            assert_eq!(brief(step.judge(&plan.build())), expected, "{assertion} of {name}");
        }
    }
}

#[test]
fn another_type_with_the_same_value_is_a_change() {
    let step = Fixture::of_step("outputs: {unchanged: [id]}");
    let state = StateJson::new("a", 2).output("id", json!(["a"])).build();
    for (kind, expected) in [(json!(["set", "string"]), FAILED), (json!(["tuple", ["string"]]), "")] {
        let plan = PlanJson::empty().rewritten_output("id", json!(["a"]), kind, false).build();
        assert_eq!(brief(step.check(|checks| checks.outputs(&plan.outputs_against(&state)))), expected);
    }
}

#[test]
fn a_failed_assertion_says_whether_the_value_or_only_the_type_changes() {
    let step = Fixture::of_step("outputs: {unchanged: [id]}");
    let plan = PlanJson::empty().rewritten_output("id", json!(["a"]), json!(["set", "string"]), false).build();
    let retyped = plan.outputs_against(&StateJson::new("a", 2).output("id", json!(["a"])).build());
    let changed = PlanJson::empty().output("id", json!("a"), json!("b")).build().outputs;
    for (outputs, fact) in [(retyped, "its type changes"), (changed, "its value changes")] {
        let finding = step.check(|checks| checks.outputs(&outputs)).remove(0);
        assert!(finding.message.ends_with(fact), "{}", finding.message);
    }
}

#[test]
fn an_assertion_about_an_undeclared_output_fails_before_any_plan() {
    for assertion in ["present: [id]", "unchanged: [id]", "types: {id: string}"] {
        let yaml = format!("steps: [{{stack: net, outputs: {{{assertion}}}}}]");
        let judge = |entries| brief(Fixture::new(entries, &yaml).check(|checks| checks.impossible_assertions()));
        let declared = outputs("id");
        let declaring = [("net", declared.as_str())];
        assert_eq!(judge(&[("net", "")]), FAILED, "{assertion}");
        assert_eq!(judge(&declaring), "", "{assertion}");
        assert_eq!(judge(&[("net", ""), ("net/outputs.tf", BROKEN)]), "", "{assertion}");
    }
}
