//! `approvals.separate`: nobody approves in a window that they run.

use serde_json::json;

use crate::support::*;

fn separate(steps: &[&str]) -> Sandbox {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", "version: 1\napprovals: {separate: true}\n");
    s.between(steps);
    s
}

fn approve_as_another(s: &Sandbox, window: &str) {
    for own_name in ["", "--by tester", "--by ' Tester '"] {
        s.tforch(&format!("approve {window} {own_name}")).exits(2).finds("approval-refused", json!({}));
    }
    s.tforch(&format!("approve {window} --by reviewer")).exits(0);
}

#[test]
fn plans_and_commands_need_somebody_else_and_a_manual_step_does_not() {
    let s = separate(&[&format!("id: migrate, run: {}", note("ran")), "id: flip, manual: Flip it."]);
    for step in ["net", "migrate", "flip", "app"] {
        assert_eq!(s.run().exits(4).json()["waiting"]["step"], step);
        match step {
            "flip" => drop(s.tforch("approve change.yaml").exits(0)),
            _ => approve_as_another(&s, "change.yaml"),
        }
    }
    s.run().exits(0);
    assert_eq!(s.ledger(), ["ran"]);
}

#[test]
fn a_terminal_does_not_ask_the_runner() {
    let s = separate(&[]);
    assert_eq!(Terminal::start(s.tforch_command("run change.yaml")).exit_code(), Some(4));
    assert!(s.applies().is_empty());
}

#[test]
fn an_approval_lapses_when_its_giver_takes_the_window_over() {
    let s = separate(&[]);
    s.run().exits(4);
    approve_as_another(&s, "change.yaml");
    s.git("config user.name reviewer");
    s.git("config user.email reviewer");
    s.run().exits(4);
    assert!(s.applies().is_empty());
    s.tforch("approve change.yaml --by tester").exits(0);
    s.run().exits(4);
    assert_eq!(s.applies(), ["net"]);
}

#[test]
fn the_one_approval_of_apply_is_somebody_elses_too() {
    let s = separate(&[]);
    s.apply("").exits(4);
    approve_as_another(&s, "");
    s.apply("").exits(0);
    assert_eq!(s.applies(), ["net", "app"]);
}
