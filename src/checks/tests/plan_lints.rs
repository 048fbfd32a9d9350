//! Plans that are probably not what their author meant.

use serde_json::{Value as Json, json};

use crate::checks::plan_lints;
use crate::project::Secrets;
use crate::testing::{ChangeJson, PlanJson, brief, change};

fn lint(plan: PlanJson) -> String {
    brief(plan_lints(&"net".into(), &plan.build(), &Secrets::default()))
}

#[test]
fn a_destroy_looks_like_a_rename_if_exactly_one_create_has_its_settings() {
    let gone =
        |address: &str| change("delete", address).values(json!({"id": "i-1", "name": "x", "note": ""}), Json::Null);
    let made = |address: &str, after: Json| change("create", address).values(Json::Null, after);
    let (old, new) = (|| gone("vpc.old"), |after: Json| made("vpc.new", after));
    let same = || new(json!({"name": "x"}));
    let other = change("delete", "vpc.other").values(json!({"name": "y"}), Json::Null);
    for (case, changes, is_rename) in [
        ("the same settings", vec![old(), same()], true),
        ("blanks of any kind", vec![old(), new(json!({"name": "x", "note": null, "on": false, "tags": {}}))], true),
        ("an unknown value", vec![old(), same().unknown("id")], true),
        ("beside an unlike destroy", vec![old(), other, same()], true),
        ("beside a destroy of another type", vec![old(), gone("subnet.a"), same()], true),
        ("another value", vec![old(), new(json!({"name": "y"}))], false),
        ("one more setting", vec![old(), new(json!({"name": "x", "note": "n"}))], false),
        ("no settings", vec![old(), new(json!({"note": ""}))], false),
        ("another type", vec![old(), made("subnet.a", json!({"name": "x"}))], false),
        ("two creates", vec![old(), same(), made("vpc.second", json!({"name": "x"}))], false),
        ("two destroys", vec![old(), gone("vpc.second"), same()], false),
        ("a deposed object", vec![old().deposed(), same()], false),
    ] {
        assert_eq!(
            lint(PlanJson::of(changes)),
            if is_rename { "warning missing-moved net vpc.old" } else { "" },
            "{case}"
        );
    }
    assert_eq!(lint(PlanJson::of([old(), same()]).drift(gone("vpc.new"))), "");
}

fn instance(actions: &str, address: &str, before: impl Into<Json>, after: impl Into<Json>) -> ChangeJson {
    change(actions, address).values(json!({"name": before.into()}), json!({"name": after.into()}))
}

#[test]
fn an_instance_that_takes_the_values_of_a_changing_neighbour_has_shifted() {
    let first = || instance("update", "vpc.a[0]", "x", "y");
    let last = |address: &str| instance("delete", address, "y", "y");
    for (case, changes, block) in [
        ("shifted", [first(), last("vpc.a[1]")], Some("vpc.a")),
        (
            "in a module",
            [instance("delete create", "module.m[0].vpc.a", "x", "y"), last("module.m[1].vpc.a")],
            Some("module.m"),
        ),
        ("another resource", [instance("update", "module.m[0].vpc.a", "x", "y"), last("module.m[1].vpc.b")], None),
        ("another block", [first(), last("vpc.b[1]")], None),
        ("other values", [first(), instance("delete", "vpc.a[1]", "z", "z")], None),
        ("a neighbour that stays", [first(), instance("no-op", "vpc.a[1]", "y", "y")], None),
        ("keys", [instance("update", "vpc.a[\"x\"]", "x", "y"), last("vpc.a[\"y\"]")], None),
        ("a switch", [instance("update", "vpc.a[0]", false, true), instance("delete", "vpc.a[1]", true, true)], None),
        ("a null", [instance("update", "vpc.a[0]", "x", ()), instance("delete", "vpc.a[1]", (), ())], None),
    ] {
        let expected = block.map(|block| format!("warning index-shift net {block}")).unwrap_or_default();
        assert_eq!(lint(PlanJson::of(changes)), expected, "{case}");
    }
}

#[test]
fn shifted_instances_are_counted_in_one_finding() {
    let changes = [("update", 0, "x", "y"), ("update", 1, "y", "z"), ("delete", 2, "z", "z")];
    let plan =
        PlanJson::of(changes.map(|(actions, at, old, new)| instance(actions, &format!("vpc.a[{at}]"), old, new)));
    let findings = plan_lints(&"net".into(), &plan.build(), &Secrets::default());
    assert!(findings.len() == 1 && findings[0].message.contains('2'));
}
