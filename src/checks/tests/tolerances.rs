//! Which changes leave a plan empty.

use serde_json::{Value as Json, json};

use super::fixture::Fixture;
use crate::testing::{ChangeJson, PlanJson, change, plan};

fn is_tolerated(entries: &str, plan: &PlanJson) -> bool {
    Fixture::of_step(&format!("tolerate: [{entries}]"))
        .check(|checks| checks.tolerances.effective(&plan.build()).is_empty())
}

#[test]
fn an_address_tolerates_any_change_but_a_move_an_import_or_one_that_is_protected() {
    for (case, change, expected) in [
        ("update", change("update", "aws_vpc.a"), true),
        ("destroy", change("delete", "aws_vpc.a"), true),
        ("another address", change("update", "aws_vpc.b"), false),
        ("protected", change("update", "aws_db.a"), false),
        ("move", change("update", "aws_vpc.a").moved_from("aws_vpc.b"), false),
        ("import", change("update", "aws_vpc.a").imported(), false),
        ("unknown action", change("teleport", "aws_vpc.a"), false),
    ] {
        assert_eq!(is_tolerated("{address: '*.a'}", &PlanJson::of([change])), expected, "{case}");
    }
}

#[test]
fn attributes_tolerate_an_edit_of_nothing_else() {
    let update = |before: Json, after: Json| change("update", "aws_vpc.a").values(before, after);
    let replace = || change("delete create", "aws_vpc.a");
    for (case, change, expected) in [
        ("listed", update(json!({"size": 1}), json!({"size": 2})), true),
        ("a key below", update(json!({"tags": {"a": 1}}), json!({"tags": {"a": 2}})), true),
        ("an item below", update(json!({"tags": [1]}), json!({"tags": [2]})), true),
        ("a longer name", update(json!({"tags_all": 1}), json!({"tags_all": 2})), false),
        ("one more", update(json!({"size": 1, "name": 1}), json!({"size": 2, "name": 2})), false),
        ("no difference", update(json!({"size": 1}), json!({"size": 1})), false),
        ("forced by it", replace().forced_by("size"), true),
        ("forced by nothing", replace(), false),
        ("tainted", replace().forced_by("size").reason("replace_because_tainted"), false),
        ("triggered", replace().forced_by("size").reason("replace_by_triggers"), false),
        ("destroy", change("delete", "aws_vpc.a"), false),
        ("forget", change("forget", "aws_vpc.a").values(json!({"size": 1}), json!({"size": 2})), false),
    ] {
        let entries = "{address: aws_vpc.a, attributes: [size]}, {address: 'aws_vpc.*', attributes: [tags]}";
        assert_eq!(is_tolerated(entries, &PlanJson::of([change])), expected, "{case}");
    }
}

#[test]
fn an_output_is_tolerated_by_its_name() {
    let plan = PlanJson::empty().output("id", json!({"at": 1}), json!({"at": 2}));
    assert!(is_tolerated("{output: id}", &plan));
    assert!(!is_tolerated("{output: other}, {address: id}", &plan));
}

#[test]
fn the_project_and_the_step_both_give_tolerances_and_reasons() {
    let settings = "version: 1\nstacks: [{match: net, tolerate: [{address: aws_vpc.a, reason: rotates}]}]";
    let step = Fixture::new(
        &[("net", ""), ("tforch.yaml", settings)],
        "steps: [{stack: net, tolerate: [{output: id, reason: a clock}]}]",
    );
    let changes = [change("update", "aws_vpc.a"), change("update", "aws_vpc.b")];
    let plan = PlanJson::of(changes).output("id", json!(1), json!(2)).output("other", json!(1), json!(2)).build();
    step.check(|checks| {
        assert_eq!(
            checks.tolerances.tolerated(&plan),
            [("aws_vpc.a".into(), "rotates"), ("output.id".into(), "a clock")]
        );
    });
}

fn path_change(actions: &str, after: &str) -> ChangeJson {
    change(actions, "aws_vpc.a").values(json!({"file": "/net/a.zip"}), json!({"file": after}))
}

#[test]
fn a_path_that_differs_only_by_the_base_checkout_is_no_change() {
    let moved = |actions: &str| path_change(actions, "/base/net/a.zip");
    let other = || change("update", "aws_vpc.b");
    let step = Fixture::of_step("");
    for (case, changes, left) in [
        ("update", vec![moved("update")], 0),
        ("replace", vec![moved("delete create")], 0),
        ("another file", vec![path_change("update", "/base/net/b.zip")], 1),
        ("tainted", vec![moved("delete create").reason("replace_because_tainted")], 1),
        ("move", vec![moved("update").moved_from("aws_vpc.c")], 1),
        ("import", vec![moved("update").imported()], 1),
        ("unknown action", vec![moved("teleport")], 1),
        ("beside a real change", vec![moved("update"), other()], 1),
        ("beside one with no difference", vec![moved("update"), other().values(json!({}), json!({}))], 1),
        ("beside an unknown value", vec![moved("update"), other().unknown("size")], 0),
        ("an unknown value alone", vec![other().unknown("size")], 1),
    ] {
        let plan = plan(changes);
        let found = step.check(|checks| checks.tolerances.effective(&plan).without_moved_paths("/base").changes.len());
        assert_eq!(found, left, "{case}");
    }
    let plan = PlanJson::empty().output("path", json!("/net"), json!("/base/net")).output("id", json!(1), json!(2));
    let plan = plan.build();
    let left = step.check(|checks| checks.tolerances.effective(&plan).without_moved_paths("/base").outputs);
    assert_eq!(left.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>(), ["id"]);
}
