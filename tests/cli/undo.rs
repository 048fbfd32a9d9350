//! The rollback of a window that has commands and manual steps.

use serde_json::json;

use crate::support::*;

on_both_engines!(each_undo_runs_at_the_mirrored_place);

fn roll_back(s: &Sandbox) -> Outcome {
    s.tforch("decide change.yaml rollback --reason 'It broke.'")
}

/// The commands note themselves among the engine's applies.
fn command(id: &str, undo: &str) -> String {
    format!("id: {id}, in: net, run: 'echo apply {id} >>$HOME/calls', undo: 'echo apply un{id} >>$HOME/calls; {undo}'")
}

fn fail_in_app(s: &Sandbox) {
    s.replace("change.yaml", "stack: app", "stack: app, verify: [{run: 'false'}]");
    s.run().exits(3).blames("verify-failed", "app");
    s.forget_calls();
}

fn each_undo_runs_at_the_mirrored_place(s: Sandbox) {
    s.deployed_pair();
    s.widen_range();
    s.add("app", &[resource("extra", "")]);
    let middle = command("middle", "grep -q 0/8 $TFORCH_OUTPUTS");
    let [first, never] = ["first", "never"].map(|id| command(id, "grep -q 0/16 $TFORCH_OUTPUTS"));
    s.steps(&[&first, "stack: net", &middle, "id: ttl, wait: 10ms", "stack: app", &never], "");
    fail_in_app(&s);
    roll_back(&s).exits(0);
    s.run().exits(5);
    // `app` lets go of its own change first, and takes the old range once `net` publishes that again.
    assert_eq!(s.applies(), ["app", "unmiddle", "net", "app", "unfirst"]);
    s.git("stash --quiet");
    s.assert_converged(&["net", "app"]);
}

#[test]
fn a_command_that_ran_needs_an_undo_and_one_that_did_not_needs_none() {
    let s = Sandbox::new("tofu");
    s.between(&["id: migrate, run: 'exit 1'", "id: later, run: 'true'"]);
    assert_eq!(s.run().exits(3).json()["back"]["possible"], false);
    roll_back(&s).exits(2).finds("irreversible", json!({})).says("migrate").never_says("later");
    s.replace("change.yaml", "id: migrate", &format!("id: migrate, undo: {}", note("undone")));
    roll_back(&s).exits(0);
    s.run().exits(5);
    assert_eq!(s.ledger(), ["undone"]);
}

#[test]
fn an_undo_that_fails_is_not_repeated_unasked() {
    let s = Sandbox::new("tofu");
    s.between(&[&command("migrate", "exit 1")]);
    fail_in_app(&s);
    roll_back(&s).exits(0);
    let undos = || s.applies().iter().filter(|it| *it == "unmigrate").count();
    for runs in 1..=2 {
        for _ in 0..2 {
            s.run().exits(3).finds("command-failed", json!({}));
        }
        assert_eq!(undos(), runs);
        s.tforch(&format!("decide change.yaml rollback --reason Again {}", ["", "--skip"][runs - 1])).exits(0);
    }
    s.run().exits(5);
    assert_eq!((undos(), &s.state("net")["outputs"]["range"]["value"]), (2, &json!("10.0.0.0/16")));
}

#[test]
fn an_undo_may_be_a_script_that_the_base_does_not_have() {
    let s = Sandbox::new("tofu");
    s.between(&["id: migrate, in: net, run: 'true', undo: ./undo.sh"]);
    s.script("net/undo.sh", &format!("#!/bin/sh\n{}\n", note("undone")));
    fail_in_app(&s);
    roll_back(&s).exits(0);
    s.run().exits(5);
    assert_eq!(s.ledger(), ["undone"]);
}

#[test]
fn a_window_in_which_only_a_command_ran_is_rolled_back_with_no_base() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.steps(&[&format!("id: migrate, run: 'false', undo: {}", note("undone")), "stack: net"], "watch: [app]");
    s.replace("change.yaml", "base: main\n", "");
    s.run().exits(3);
    roll_back(&s).exits(0);
    s.run().exits(5);
    assert_eq!((s.ledger().len(), s.applies().len()), (1, 0));
}

#[test]
fn the_undo_of_a_manual_step_is_for_a_person() {
    let s = Sandbox::new("tofu");
    s.between(&["id: webhook, manual: Point it at the new address., undo: Point it at the old address."]);
    s.run().exits(4);
    s.tforch("approve change.yaml").exits(0);
    s.run_until("webhook");
    s.forget_calls();
    // A corrected word does not make it a step that nobody has done.
    s.replace("change.yaml", "the new address", "the new host");
    s.run().exits(3);
    s.resume().exits(0);
    roll_back(&s).exits(0);
    s.screen("run change.yaml --auto-approve").exits(4).says("Point it at the old address.");
    assert!(!s.applies().contains(&"net".into()));
    s.tforch("approve change.yaml").exits(0);
    s.resume().exits(2).says("back:webhook");
    s.run().exits(5);
}
