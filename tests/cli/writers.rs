//! Somebody else writes to a state, at each moment of a window.

use serde_json::json;

use crate::support::*;

on_both_engines!(right_behind_our_apply, between_the_gate_and_the_engines_start);

const HOTFIX: &str = "apply -auto-approve -replace=terraform_data.idle";

fn open_pair(s: &Sandbox) {
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
}

fn right_behind_our_apply(s: Sandbox) {
    open_pair(&s);
    s.hook("after", "app", &s.by_hand_script("app", HOTFIX));
    s.run()
        .exits(3)
        .blames("foreign-write", "app")
        .says("terraform_data.idle differs in id, and the plan did not touch it");
}

fn between_the_gate_and_the_engines_start(s: Sandbox) {
    s.deployed_pair();
    s.add("app", &[resource("ours", "")]);
    s.runbook(&["app"], "");
    s.hook("before", "app", &s.by_hand_script("app", &format!("{HOTFIX} -target=terraform_data.idle")));
    // The engine turned the plan down, so this window has still applied nothing.
    assert_eq!(s.run().exits(2).blames("foreign-write", "app").json()["status"], "not-started");
    s.run().exits(0);
}

#[test]
fn to_an_object_that_we_have_just_created() {
    let s = Sandbox::new("tofu");
    open_pair(&s);
    s.add("app", &[resource("ours", "")]);
    s.hook("after", "app", &s.by_hand_script("app", "apply -auto-approve -replace=terraform_data.ours"));
    s.run().exits(3).says("terraform_data.ours is not the object that our apply created");
}

#[test]
fn with_nothing_to_show_but_a_leap_of_the_serial() {
    let s = Sandbox::new("tofu");
    open_pair(&s);
    s.hook("after", "net", "sed 's/\"serial\": *2,/\"serial\":60,/' ../.state/net.tfstate >../.state/next; mv ../.state/next ../.state/net.tfstate");
    s.run().exits(3).blames("foreign-write", "net").says("the serial went from 1 to 60");
}

#[test]
fn to_a_later_step_and_the_screen_says_what_to_do() {
    let s = Sandbox::new("tofu");
    open_pair(&s);
    s.write("change.yaml", s.text("change.yaml") + "recovery: Call the network team.\n");
    s.run_until("net");
    s.by_hand("app", HOTFIX);
    let screen = s.screen("run change.yaml --auto-approve").exits(3).stdout;
    insta::assert_snapshot!("foreign_write", screen);
    assert_eq!(s.screen("status change.yaml").exits(0).stdout, screen);
    assert_eq!(s.refuses(3).json()["needs_decision"], true);
}

#[test]
fn without_raising_the_serial_or_with_another_state_altogether() {
    let s = Sandbox::new("terraform");
    open_pair(&s);
    s.run_until("net");
    s.change_state("net", |state| state["outputs"]["range"]["value"] = json!("0.0.0.0/0"));
    s.change_state("app", |state| state["lineage"] = json!("00000000-0000-4000-8000-000000000000"));
    s.refuses(3).blames("foreign-write", "net").says("output.range was changed").blames("lineage-changed", "app");
}

#[test]
fn to_a_watched_state_with_an_apply_that_changes_nothing() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("net", &[output("unread", "1")]);
    s.runbook(&["net"], "watch: [app]");
    s.hook("after", "net", &s.by_hand_script("app", "apply -auto-approve"));
    s.run().exits(3).blames("foreign-write", "app").says("an apply with no changes still raises the serial");
}

#[test]
fn after_the_close_which_an_audit_shows_and_the_status_does_not() {
    let s = Sandbox::new("tofu");
    open_pair(&s);
    s.tforch("audit change.yaml").exits(2).blames("not-converged", "net");
    let closed = s.run().exits(0).json();
    let expected = json!({"stack": "app", "owners": ["@acme/app"], "baseline_serial": 1, "final_serial": 2, "delta": 1, "standing": "applied"});
    assert_eq!(closed["states"][1], expected);
    s.tforch("audit change.yaml").exits(0);
    s.by_hand("app", HOTFIX);
    assert_eq!(s.tforch("audit change.yaml").exits(2).blames("foreign-write", "app").json()["states"][1]["delta"], 2);
    assert_eq!(s.tforch("status change.yaml").exits(0).json()["status"], "complete");

    s.refuses(0);
    s.add("app", &[resource("later", "")]);
    s.refuses(2).finds("window-reused", json!({"line": 2}));
}
