//! Steps that wait for time, for a command to pass, or for a person.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(a_manual_step_waits_for_a_name_and_then_checks_the_states);

const MANUAL: &str = "id: webhook, manual: Point the webhook at the new address.";

fn tofu_with(steps: &[&str]) -> Sandbox {
    let s = Sandbox::new("tofu");
    s.between(steps);
    s
}

/// Interrupts a run once its wait has begun, and gives the step's row.
fn interrupt_wait(s: &Sandbox) -> Value {
    let (run, status) = (s.start_run(), || s.tforch("status change.yaml").json());
    wait_until("the wait", || status()["status"] == "running" && status()["steps"][1]["until"].is_string());
    s.screen("status change.yaml").says("left");
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(Outcome::from(run.wait_with_output().unwrap()).exits(3).json()["needs_decision"], false);
    status()["steps"][1].clone()
}

#[test]
fn a_wait_is_counted_from_the_journal_and_can_be_cut_short_by_a_decision() {
    let s = tofu_with(&["id: ttl, wait: 1h"]);
    let first = interrupt_wait(&s);
    assert_eq!(interrupt_wait(&s)["until"], first["until"]);
    assert_eq!(s.applies(), ["net"]);
    s.tforch("decide change.yaml forward --skip --reason 'The record has expired.'").exits(0);
    assert_eq!(s.run().exits(0).list("steps", "status"), ["applied", "done", "applied"]);
}

#[test]
fn a_wait_whose_time_has_passed_while_no_run_was_there_is_over() {
    let s = tofu_with(&["id: ttl, wait: 1h"]);
    interrupt_wait(&s);
    let file = ".tforch/windows/change/journal.jsonl";
    let backdate = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if record["event"] == "wait-began" {
            record["at"] = "2020-01-01T00:00:00Z".into();
        }
        format!("{record}\n")
    };
    s.write(file, s.text(file).lines().map(backdate).collect::<String>());
    s.run().exits(0);
    assert_eq!(s.applies(), ["net", "app"]);
}

#[test]
fn a_wait_counts_only_from_the_apply_above_it() {
    let s = tofu_with(&["id: ttl, wait: 10ms", MANUAL]);
    s.edit("net", "10.0.0.0/8", "10.0.0.0/16");
    s.add("app", &[resource("extra", "")]);
    s.run().exits(4);
    s.tforch("approve change.yaml").exits(0);
    assert_eq!(s.tforch("run change.yaml").exits(4).json()["waiting"]["step"], "app");
    // The confirmation was for a `net` that had nothing to apply.
    s.widen_range();
    assert_eq!(s.run().exits(4).json()["waiting"]["step"], "webhook");
    assert_eq!(s.applies(), ["net"]);
}

#[test]
fn a_command_is_tried_until_it_passes_or_its_time_is_up() {
    let poll = format!("{}; grep -q 0/8 $TFORCH_OUTPUTS; echo not yet; test -f $HOME/go", note("asked"));
    let s = tofu_with(&[&format!("id: healthy, in: net, wait: {{run: '{poll}', interval: 50ms, timeout: 2s}}")]);
    s.run().exits(3).finds("command-failed", json!({"step": "healthy"})).says("not yet");
    assert!(s.ledger().len() > 1 && s.applies() == ["net"]);
    s.replace("change.yaml", "timeout: 2s", "timeout: 5m");
    s.resume().exits(0);
    let (asked, run) = (s.ledger().len(), s.start_run());
    wait_until("more attempts", || s.ledger().len() > asked + 2);
    assert_eq!(s.applies(), ["net"]);
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap()).exits(0);
}

fn a_manual_step_waits_for_a_name_and_then_checks_the_states(s: Sandbox) {
    s.between(&[MANUAL]);
    for _ in 0..2 {
        s.screen("run change.yaml --auto-approve").exits(4).says("Point the webhook").says("tforch approve");
    }
    s.tforch("decide change.yaml forward --skip --reason 'A test.'").exits(2).says("tforch approve");
    s.tforch("approve change.yaml --step app").finds("nothing-waiting", json!({}));
    s.tforch("approve change.yaml --step webhook --by on-call").exits(0);
    let before = s.text(".state/net.tfstate");
    s.by_hand("net", "apply -auto-approve -replace terraform_data.core");
    s.run().exits(3).blames("foreign-write", "net");
    assert_eq!(s.applies(), ["net"]);

    s.write(".state/net.tfstate", before);
    s.resume().exits(0);
    let step = &s.run().exits(0).json()["steps"][1];
    assert_eq!((&step["status"], &step["approved_by"]), (&json!("done"), &json!("on-call")));
    s.screen("report change.yaml").says("on-call").says("Point the webhook");
}

#[test]
fn a_terminal_asks_about_a_manual_step_even_with_auto_approve() {
    for (moves_a_state, code) in [(false, 0), (true, 3)] {
        let s = tofu_with(&[MANUAL]);
        let mut terminal = Terminal::start(s.tforch_command("run change.yaml --auto-approve"));
        assert!(terminal.expect("Is webhook done?").contains("Point the webhook"));
        if moves_a_state {
            s.by_hand("net", "apply -auto-approve -replace terraform_data.core");
        }
        terminal.type_line("yes");
        assert_eq!((terminal.exit_code(), s.applies().len()), (Some(code), if moves_a_state { 1 } else { 2 }));
    }
}

#[test]
fn the_text_of_a_step_stays_text() {
    let s = tofu_with(&[r#"id: "<b>x|y", manual: "<script>alert(1)</script> | **bold** \e[2J""#]);
    s.screen("run change.yaml --auto-approve").exits(4).says("<script>").never_says("\x1b");
    for command in ["report change.yaml --format html", "report change.yaml", "rehearse change.yaml --format markdown"]
    {
        let shown = s.screen(command).exits(0).says("alert").never_says("\x1b");
        let outside_code: String = shown.stdout.split('`').step_by(2).collect();
        assert!(!outside_code.replace("\\<", "").contains("<script>alert"), "{}", shown.stdout);
    }
}

#[test]
fn a_manual_step_that_is_taken_again_starts_the_wait_after_it_again() {
    let s = tofu_with(&[]);
    s.steps(&[MANUAL, &format!("id: up, wait: {{run: {}}}", note("asked")), "stack: net", "stack: app"], "");
    for waits in 1..=2 {
        s.tforch("run change.yaml").exits(4);
        s.tforch("approve change.yaml --step webhook").exits(0);
        s.tforch("run change.yaml").exits(4);
        assert_eq!(s.ledger().len(), waits);
        s.replace("change.yaml", "the webhook", "the webhook again");
    }
    s.tforch("decide change.yaml abandon --reason 'Not tonight.'")
        .exits(0)
        .finds("left-standing", json!({"step": "webhook"}));
}
