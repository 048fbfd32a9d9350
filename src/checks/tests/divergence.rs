//! A real plan against its rehearsal.

use serde_json::json;

use super::fixture::{Fixture, secret_address};
use crate::finding::Finding;
use crate::journal::RehearsedStep;
use crate::testing::{PlanJson, brief, change, plan};
use crate::tf::Plan;

fn divergences(rehearsed: &Plan, real: &Plan) -> Vec<Finding> {
    let step = Fixture::of_step("tolerate: [{address: aws_vpc.noisy}]");
    let (lines, outputs) = step.summary(rehearsed);
    let stored = |line| {
        let mut change = json!(line);
        (change["certain"], change["because"]) = (json!(true), json!([]));
        change
    };
    let rehearsed: RehearsedStep = serde_json::from_value(json!({
        "id": "net", "stack": "net", "owners": [], "conclusive": true, "planned": true,
        "changes": lines.into_iter().map(stored).collect::<Vec<_>>(), "outputs": outputs,
    }))
    .unwrap();
    step.check(|checks| checks.divergences(real, &rehearsed))
}

#[test]
fn a_change_may_be_milder_than_its_rehearsal_and_no_worse() {
    let of = |actions: &str| match actions {
        "move" => plan([change("no-op", "aws_vpc.a").moved_from("aws_vpc.b")]),
        "import" => plan([change("no-op", "aws_vpc.a").imported()]),
        _ => plan([change(actions, "aws_vpc.a")]),
    };
    for (rehearsed, real, diverges) in [
        ("update", "update", false),
        ("update", "no-op", false),
        ("no-op", "update", true),
        ("delete create", "update", false),
        ("update", "delete create", true),
        ("delete create", "delete", true),
        ("forget", "delete", true),
        ("forget create", "forget create", false),
        ("forget create", "delete create", true),
        ("delete create", "forget create", true),
        ("update", "move", false),
        ("delete create", "import", false),
        ("move", "update", true),
    ] {
        let expected = if diverges { "error plan-diverged net aws_vpc.a" } else { "" };
        assert_eq!(brief(divergences(&of(rehearsed), &of(real))), expected, "{real} after {rehearsed}");
    }
}

#[test]
fn a_divergence_names_what_differs() {
    let message = |rehearsed, real| {
        divergences(&plan([change(rehearsed, "aws_vpc.a")]), &plan([change(real, "aws_vpc.a")])).remove(0).message
    };
    assert!(message("update", "delete create").contains("update"));
    assert!(message("forget create", "delete create").contains("destroy"));
}

#[test]
fn a_change_is_held_to_the_rehearsal_of_its_own_address() {
    let secret = secret_address("aws_vpc.a", "");
    for (rehearsed, real, diverges) in [
        ("aws_vpc.a", "aws_vpc.b", true),
        ("aws_vpc.a", "aws_vpc.noisy", false),
        (&secret, &secret, false),
        (&secret, "aws_vpc.a[\"open\"]", true),
        (&secret, &secret_address("aws_vpc.b", ""), true),
    ] {
        let findings = divergences(&plan([change("update", rehearsed)]), &plan([change("update", real)]));
        assert_eq!(findings.len(), usize::from(diverges), "{real} after {rehearsed}");
    }
}

#[test]
fn an_output_changes_only_if_it_did_in_the_rehearsal() {
    let changing = |name: &str| PlanJson::empty().output(name, json!(1), json!(2)).build();
    assert_eq!(brief(divergences(&changing("id"), &changing("id"))), "");
    assert_eq!(brief(divergences(&changing("other"), &changing("id"))), "error plan-diverged net output.id id");
}
