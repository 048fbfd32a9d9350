//! Whether our own apply explains the state after it.

use serde_json::{Value as Json, json};

use crate::checks::AppliedPlan;
use crate::journal::version_of;
use crate::project::Secrets;
use crate::testing::{PlanJson, StateJson, brief, change, created, engine_log, project};
use crate::tf::{Engine, State};

const FOREIGN: &str = "error foreign-write net";

struct Apply {
    plan: PlanJson,
    events: Vec<Json>,
    before: State,
    seconds: u64,
    backend: &'static str,
    is_tofu: bool,
}

impl Apply {
    fn of(plan: PlanJson) -> Self {
        Self { plan, events: Vec::new(), before: state(10).build(), seconds: 0, backend: "s3", is_tofu: false }
    }

    fn judge(&self, after: &StateJson) -> String {
        let project = project(&[("net/main.tf", &format!("terraform {{\n  backend \"{}\" {{}}\n}}", self.backend))]);
        let applied = AppliedPlan {
            stack: project.stack(&"net".into()),
            engine: &Engine { program: "engine".into(), is_tofu: self.is_tofu, version: "1.11.0".into() },
            plan: &self.plan.build(),
            engine_log: &engine_log(&self.events),
            before: &version_of(&self.before),
            seconds: self.seconds,
        };
        brief(applied.unexplained(&after.build(), &Secrets::default()))
    }
}

fn state(serial: u64) -> StateJson {
    StateJson::new("ours", serial)
}

fn object(size: u32) -> Json {
    json!({"id": "i-1", "size": size})
}

#[test]
fn the_lineage_must_stay_unless_there_was_no_state() {
    let apply = Apply::of(PlanJson::empty());
    assert_eq!(apply.judge(&state(11)), "");
    assert_eq!(apply.judge(&StateJson::new("theirs", 11)), "error lineage-changed net");
    assert_eq!(Apply { before: State::parse(b"").unwrap(), ..apply }.judge(&state(2)), "");
}

#[test]
fn the_serial_rises_no_further_than_the_apply_can_take_it() {
    let names = ["aws_vpc.a", "aws_vpc.b", "aws_vpc.c", "aws_vpc.d"];
    let plan = PlanJson::of(names.map(|name| change("delete", name)));
    let plan = ["a", "b", "c"].into_iter().fold(plan, PlanJson::deferred_read);
    for (backend, is_tofu, seconds, highest) in [
        ("s3", false, 0, 13),
        ("s3", false, 41, 16),
        ("local", true, 0, 13),
        // This engine saves a local state at each step: three times for a change, and twice for a read.
        ("local", false, 0, 31),
    ] {
        let apply = Apply { backend, is_tofu, seconds, ..Apply::of(plan.clone()) };
        let verdicts = [9, 10, highest, highest + 1].map(|serial| apply.judge(&state(serial)));
        assert_eq!(verdicts, [FOREIGN, "", "", FOREIGN], "{backend} for {seconds} seconds");
    }
}

#[test]
fn each_object_must_be_as_the_plan_leaves_it() {
    let own = |actions: &str| change(actions, "aws_vpc.a");
    let states = [
        ("absent", state(11)),
        ("same", state(11).object("aws_vpc.a", object(1))),
        ("edited", state(11).object("aws_vpc.a", object(3))),
        ("tainted", state(11).tainted("aws_vpc.a", object(1))),
    ];
    for (case, plan, explained) in [
        ("not in the plan", PlanJson::empty(), "absent"),
        ("untouched", PlanJson::of([own("no-op")]), "same"),
        ("moved", PlanJson::of([own("no-op").moved_from("aws_vpc.b")]), "same"),
        ("created", PlanJson::of([own("create")]), "same edited"),
        ("updated", PlanJson::of([own("update")]), "same edited"),
        ("replaced", PlanJson::of([own("delete create")]), "same edited"),
        ("destroyed", PlanJson::of([own("delete")]), "absent"),
        ("forgotten", PlanJson::of([own("forget")]), "absent"),
        ("an action", PlanJson::empty().invocation("action.local.a", "aws_vpc.b"), "absent"),
    ] {
        let apply = Apply::of(plan);
        for (name, after) in &states {
            assert_eq!(apply.judge(after), if explained.contains(name) { "" } else { FOREIGN }, "{case}, and {name}");
        }
    }
}

#[test]
fn a_new_object_may_take_the_address_that_a_moved_one_has_left() {
    let plan = PlanJson::of([change("no-op", "aws_vpc.b").moved_from("aws_vpc.a"), change("create", "aws_vpc.a")]);
    let (apply, moved) = (Apply::of(plan), state(11).object("aws_vpc.b", object(1)));
    assert_eq!(apply.judge(&moved), FOREIGN);
    assert_eq!(apply.judge(&moved.object("aws_vpc.a", object(2))), "");
}

#[test]
fn a_created_object_must_have_the_id_that_the_apply_reported() {
    for (reported, expected) in [("i-1", ""), ("i-2", FOREIGN), ("(sensitive value)", ""), ("", "")] {
        let events = vec![created("aws_vpc.a", reported)];
        let apply = Apply { events, ..Apply::of(PlanJson::of([change("create", "aws_vpc.a")])) };
        assert_eq!(apply.judge(&state(11).object("aws_vpc.a", object(2))), expected, "{reported}");
    }
}

#[test]
fn an_output_must_be_a_value_that_the_planned_one_could_become() {
    let number = |text: &str| serde_json::from_str::<Json>(text).unwrap();
    for (planned, unknown, found, is_explained) in [
        (json!("a"), json!(false), json!("a"), true),
        (json!("a"), json!(false), json!("b"), false),
        (json!("a"), json!(false), json!(""), false),
        (json!(""), json!(false), json!("a"), false),
        (Json::Null, json!(true), json!("b"), true),
        (number("0.0000000009313225746154785"), json!(false), number("0.000000000931322574615478515625"), true),
        (number("1"), json!(false), number("2"), false),
        (json!({"a": null, "b": null, "c": null}), json!(false), json!({"a": "", "b": [], "c": {}}), true),
        (json!({"a": 1}), json!({"b": true}), json!({"a": 1, "b": 2}), true),
        (json!({"a": 1}), json!({"b": true}), json!({"a": 2, "b": 2}), false),
        (json!({"a": 1}), json!(false), json!({"a": 1, "b": 2}), false),
        (json!({"a": 1, "b": 2}), json!(false), json!({"a": 1}), false),
        (json!(["b", null]), json!([false, true]), json!(["a", "b"]), true),
        (json!(["b", null]), json!([false, true]), json!(["b"]), true),
        (json!(["b", null]), json!([false, true]), json!(["a", "c"]), false),
        (json!(["b", null]), json!([false, true]), json!(["a", "b", "c"]), false),
    ] {
        let apply = Apply::of(PlanJson::empty().partly_known_output("id", json!("old"), planned.clone(), unknown));
        let verdict = apply.judge(&state(11).output("id", found.clone()));
        assert_eq!(verdict, if is_explained { "" } else { FOREIGN }, "{found} for {planned}");
    }
}

#[test]
fn an_output_is_there_only_if_the_plan_has_it() {
    assert_eq!(Apply::of(PlanJson::empty()).judge(&state(11).output("id", json!("a"))), FOREIGN);
    assert_eq!(Apply::of(PlanJson::empty().output("id", json!("a"), json!("a"))).judge(&state(11)), FOREIGN);
    assert_eq!(Apply::of(PlanJson::empty().output("id", json!("a"), Json::Null)).judge(&state(11)), "");
}

#[test]
fn what_the_apply_reported_of_an_output_comes_before_the_plan() {
    let events = vec![
        json!({"type": "change_summary", "changes": {"operation": "apply"}}),
        json!({"type": "outputs", "outputs": {"id": {"sensitive": false, "type": "string", "value": "reported"}}}),
    ];
    let apply = Apply { events, ..Apply::of(PlanJson::empty().output("id", json!("old"), json!("planned"))) };
    assert_eq!(apply.judge(&state(11).output("id", json!("reported"))), "");
    assert_eq!(apply.judge(&state(11).output("id", json!("planned"))), FOREIGN);
}
