//! Steps that run a command: at most once, with a stack's outputs, and through failures, signals and kills.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::support::*;

on_both_engines!(
    a_command_gets_fresh_outputs_as_a_file_and_no_secret_is_kept,
    a_command_runs_once_across_a_stop_and_a_resume,
    a_command_outlives_a_killed_run_and_the_next_one_follows_it,
);

fn tofu_with(steps: &[&str]) -> Sandbox {
    let s = Sandbox::new("tofu");
    s.between(steps);
    s
}

fn run_step(command: &str, rest: &str) -> String {
    format!("id: migrate, run: {}, {rest}", json!(command))
}

fn skip(s: &Sandbox) -> Outcome {
    s.tforch("decide change.yaml forward --skip --reason 'It was done by hand.'")
}

/// Starts a run whose command has noted `began`, and goes on once `go` exists. `first` comes before that.
fn start_held(s: &Sandbox, first: &str, rest: &str) -> Child {
    let hold = "until test -f $HOME/go; do sleep 0.05; done";
    let command = format!("{first}\necho $$ >$HOME/shell; {}; {hold}; echo finished; {}", note("began"), note("ended"));
    s.between(&[&run_step(&command, rest)]);
    let run = s.start_run();
    wait_until("the command", || s.ledger() == ["began"]);
    run
}

fn kill_command(s: &Sandbox, with_supervisor: bool) {
    let shell = Pid::from_raw(s.text("../shell").trim().parse().unwrap()).unwrap();
    match with_supervisor {
        true => kill_process_group(rustix::process::getpgid(Some(shell)).unwrap(), Signal::KILL).unwrap(),
        false => kill_process(shell, Signal::KILL).unwrap(),
    }
}

fn kill_run(mut run: Child) {
    kill_process_group(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
}

fn a_command_gets_fresh_outputs_as_a_file_and_no_secret_is_kept(s: Sandbox) {
    let command = r#"cp "$TFORCH_OUTPUTS" $HOME/outputs; ls -l "$TFORCH_OUTPUTS" >$HOME/mode; cat "$TFORCH_OUTPUTS"
        echo; echo "in ${PWD##*/} for $TFORCH_STEP" >&2"#;
    s.between(&[&run_step(command, "in: net")]);
    let code = "$(touch $HOME/pwned)";
    s.add("net", &[secret_output("token", r#"strrev("5ecret-4c3b2a19")"#), output("code", &json!(code).to_string())]);
    let rehearsal = s.tforch("rehearse change.yaml").exits(0);
    assert_eq!(rehearsal.list("steps", "id"), ["net", "migrate", "app"]);
    assert!(!s.home.join("outputs").exists());

    let secret = "91a2b3c4-terce5";
    s.screen("run change.yaml --auto-approve")
        .exits(0)
        .says("in net for migrate")
        .says("10.0.0.0/8")
        .never_says(secret);
    let outputs: serde_json::Value = serde_json::from_str(&s.text("../outputs")).unwrap();
    let id = &s.state("net")["outputs"]["id"]["value"];
    assert_eq!(outputs, json!({"code": code, "id": id, "range": "10.0.0.0/8", "token": secret}));
    assert!(s.text("../mode").starts_with("-rw-------") && !s.home.join("pwned").exists());
    assert!(s.files_with("in net for migrate").ends_with("-migrate.log"));
    assert_eq!(s.files_with(secret), "");
    assert_eq!(s.tforch("status change.yaml").list("steps", "status"), ["applied", "done", "applied"]);
    s.screen("report change.yaml").exits(0).says("migrate").never_says(secret);
}

fn a_command_runs_once_across_a_stop_and_a_resume(s: Sandbox) {
    s.between(&[&run_step(&note("ran"), "")]);
    s.replace("change.yaml", "stack: app", "stack: app, verify: [{run: test -f $HOME/go}]");
    s.run().exits(3).blames("verify-failed", "app");
    s.write("../go", "");
    s.resume().exits(0);
    s.run().exits(0);
    assert_eq!((s.ledger(), s.applies()), (vec!["ran".into()], vec!["net".into(), "app".into()]));
}

fn a_command_outlives_a_killed_run_and_the_next_one_follows_it(s: Sandbox) {
    kill_run(start_held(&s, "", ""));
    s.resume().exits(2).says("still running");
    let next = s.start("run change.yaml --auto-approve");
    wait_until("the next run", || s.tforch("status change.yaml").json()["status"] == "running");
    s.write("../go", "");
    Outcome::from(next.wait_with_output().unwrap()).exits(0).lacks("command-interrupted");
    assert_eq!(s.ledger(), ["began", "ended"]);
    assert!(s.files_with("finished").contains("-migrate.log"));
}

#[test]
fn a_command_that_ended_while_no_run_was_there_is_judged_by_its_status() {
    for (ending, code) in [("", 0), ("trap 'exit 9' EXIT", 3)] {
        let s = Sandbox::new("tofu");
        kill_run(start_held(&s, ending, ""));
        s.write("../go", "");
        wait_until("its end", || s.ledger().len() == 2);
        let outcome = s.run().exits(code).lacks("command-interrupted");
        assert_eq!(outcome.stdout.contains("exited with 9"), code == 3);
        assert_eq!(s.ledger(), ["began", "ended"]);
    }
}

#[test]
fn a_command_whose_end_is_unknown_is_run_again_only_by_a_decision_or_if_it_is_repeatable() {
    for is_repeatable in [false, true] {
        let s = Sandbox::new("tofu");
        kill_run(start_held(&s, "", &format!("repeatable: {is_repeatable}")));
        kill_command(&s, true);
        s.write("../go", "");
        if !is_repeatable {
            for _ in 0..2 {
                let stopped = s.run().exits(3).finds("command-interrupted", json!({"step": "migrate"})).json();
                assert_eq!((&stopped["needs_decision"], s.ledger().len()), (&json!(true), 1));
            }
            s.resume().exits(0);
        }
        s.run().exits(0);
        assert_eq!(s.ledger(), ["began", "began", "ended"]);
    }
}

#[test]
fn a_command_that_dies_of_a_signal_is_interrupted() {
    let s = Sandbox::new("tofu");
    let run = start_held(&s, "", "");
    kill_command(&s, false);
    Outcome::from(run.wait_with_output().unwrap()).exits(3).finds("command-interrupted", json!({})).says("signal 9");
    assert_eq!(s.applies(), ["net"]);
}

#[test]
fn a_signal_is_passed_on_and_a_clean_exit_after_it_is_not_taken_for_success() {
    for signal in [Signal::INT, Signal::TERM] {
        let s = Sandbox::new("tofu");
        let run = start_held(&s, &format!("trap '{}; exit 0' INT", note("signalled")), "");
        kill_process(Pid::from_child(&run), signal).unwrap();
        let outcome = Outcome::from(run.wait_with_output().unwrap()).exits(3).finds("command-interrupted", json!({}));
        assert_eq!(
            (s.ledger(), &outcome.json()["needs_decision"]),
            (vec!["began".into(), "signalled".into()], &json!(true))
        );
    }
}

#[test]
fn a_failed_command_is_run_again_or_skipped_as_is_decided() {
    let s = tofu_with(&[&run_step(&format!("{}; echo 'no such table'; exit 7", note("ran")), "")]);
    s.run_until("net");
    skip(&s).exits(2).says("has not begun");
    for runs in 1..=2 {
        s.run().exits(3).finds("command-failed", json!({"step": "migrate", "line": 6, "evidence": ["no such table"]}));
        s.screen("run change.yaml --auto-approve").exits(3).says("exited with 7").says("--skip");
        assert_eq!(s.ledger().len(), runs);
        if runs == 1 { s.resume() } else { skip(&s) }.exits(0);
    }
    let done = s.run().exits(0).json();
    assert_eq!((&done["steps"][1]["status"], &done["steps"][1]["skipped"]), (&json!("done"), &json!(true)));
    assert_eq!((s.ledger().len(), s.applies().len()), (2, 2));
}

#[test]
fn a_repeatable_command_needs_no_decision() {
    let s = tofu_with(&[&run_step(&format!("{}; test -f $HOME/go", note("ran")), "repeatable: true")]);
    assert_eq!(s.run().exits(3).finds("command-failed", json!({})).json()["needs_decision"], false);
    s.write("../go", "");
    s.run().exits(0);
    assert_eq!(s.ledger(), ["ran", "ran"]);
}

#[test]
fn a_command_that_is_out_of_time_is_stopped_with_all_that_it_started() {
    let s = tofu_with(&[&run_step("sleep 600 & echo $! >$HOME/child; wait", "timeout: 1s")]);
    s.run().exits(3).finds("command-failed", json!({})).says("did not end within 1s");
    wait_until("the child's end", || !s.shell("ps -o stat= -p $(cat $HOME/child) || true").starts_with('S'));
}

#[test]
fn a_command_that_has_started_pins_the_window_as_an_apply_does() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.steps(&[&run_step(&format!("{}; test -f $HOME/go", note("ran")), ""), "stack: net", "stack: app"], "");
    // Nothing else has been approved yet, so the command is.
    assert_eq!(s.tforch("run change.yaml").exits(4).json()["waiting"]["step"], "migrate");
    assert!(s.ledger().is_empty());
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml").exits(3).finds("command-failed", json!({}));
    s.tforch("apply net --auto-approve").finds("window-busy", json!({}));
    skip(&s).exits(0);
    s.edit("net", "10.0.0.0/8", "10.0.0.0/9");
    s.run().exits(3).finds("config-changed", json!({}));
    assert_eq!((s.ledger().len(), s.applies().len()), (1, 0));
}

#[test]
fn an_edit_to_a_command_stops_an_open_window_and_an_edit_to_its_undo_does_not() {
    let s = tofu_with(&[&run_step(&note("old"), "")]);
    s.run_until("net");
    s.replace("change.yaml", "echo old", "echo new");
    s.run().exits(3).finds("config-changed", json!({}));
    s.resume().exits(0);
    s.replace("change.yaml", "id: migrate", "id: migrate, undo: 'true', reason: It is needed.");
    s.run().exits(0);
    assert_eq!(s.ledger(), ["new"]);
}

#[test]
fn a_command_does_not_start_on_the_outputs_of_a_state_that_has_moved() {
    let s = tofu_with(&[&run_step(&note("ran"), "in: net")]);
    s.run_until("net");
    s.by_hand("net", "apply -auto-approve -replace terraform_data.core");
    s.run().exits(3).blames("foreign-write", "net");
    assert!(s.ledger().is_empty());
}

#[test]
fn a_terminal_asks_before_a_command() {
    let s = tofu_with(&[&run_step(&note("ran"), "")]);
    s.run_until("net");
    for (answer, runs) in [("no", 0), ("yes", 1)] {
        let mut terminal = Terminal::start(s.tforch_command("run change.yaml --until migrate"));
        assert!(terminal.expect("Run the command of migrate?").contains("echo ran"));
        terminal.type_line(answer);
        assert_eq!((terminal.exit_code(), s.ledger().len()), (Some(4), runs));
    }
}

#[test]
fn each_step_can_be_taken_alone_and_only_in_its_turn() {
    let s = tofu_with(&[&run_step(&note("ran"), "in: net"), "id: ttl, wait: 10ms"]);
    let step = |id: &str| s.tforch(&format!("run change.yaml --auto-approve --step {id}"));
    step("net").exits(0);
    assert_ne!(step("app").code, Some(0));
    assert_ne!(step("ttl").code, Some(0));
    s.forget_calls();
    for id in ["migrate", "migrate", "ttl"] {
        step(id).exits(0);
    }
    assert!(!s.has_opened("app"));
    step("app").exits(0);
    assert_eq!(s.tforch("status change.yaml").list("steps", "status"), ["applied", "done", "done", "applied"]);
    assert_eq!(s.ledger(), ["ran"]);
}

#[test]
fn the_rehearsal_doubts_only_the_later_plans_that_could_see_what_a_command_does() {
    let s = tofu_with(&[&run_step("echo 443 >port", "")]);
    let is_conclusive = || s.tforch("rehearse change.yaml").exits(0).json()["steps"][2]["conclusive"].clone();
    s.screen("rehearse change.yaml").exits(0).says("may depend on").says("has no `undo`");
    assert_eq!(is_conclusive(), true);
    s.write("../port", "80");
    let local = "data \"local_file\" \"port\" { filename = pathexpand(\"~/port\") }\n";
    s.add("app", &[local.into(), holder("listener", "data.local_file.port.content")]);
    assert_eq!(is_conclusive(), false);
    s.replace("change.yaml", ">port", ">$HOME/port");
    s.run().exits(0);
    assert_eq!(s.held("app", "listener"), "443\n");
}

#[test]
fn a_step_that_is_not_of_one_whole_kind_is_refused_with_its_line() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    for (step, words) in [
        ("id: x, wait: 1s, manual: Look.", "`wait` and `manual`"),
        ("stack: app, run: 'true'", "write `in` in place of `stack`"),
        ("id: x", "has none of"),
        ("run: 'true'", "needs an `id`"),
        ("id: x, run: ' '", "`run` is empty"),
        ("id: x, run: null", "`run` is empty"),
        ("id: x, wait: 5", "duration"),
        ("id: x, wait: {run: 'true'}, timeout: 1m", "Write it inside"),
        ("id: x, wait: {run: 'true', every: 1s}", "every"),
        ("id: x, wait: 1s, in: net", "no command for `in`"),
        ("id: x, manual: Look., allow: {}", "`allow` is not a key"),
        ("stack: app, undo: 'true'", "`undo` is not a key"),
        ("id: net, run: 'true'", "net"),
    ] {
        s.steps(&["stack: net", step], "");
        s.tforch("check change.yaml").exits(1).finds("invalid-runbook", json!({"line": 6})).says(words);
    }
    s.steps(&["stack: net", "id: x, run: 'true', in: nte"], "");
    s.tforch("check change.yaml").exits(1).finds("unknown-stack", json!({"line": 6}));
}

#[test]
fn an_approval_and_an_open_window_are_pinned_to_the_scripts_that_a_command_names() {
    let s = Sandbox::new("tofu");
    let write = |file: &str, word: &str| s.script(file, &format!("#!/bin/sh\n{}\n", note(word)));
    ["bin/first one", "second.sh"].iter().for_each(|file| write(file, "reviewed"));
    s.deployed_pair();
    s.write("out.log", "");
    s.steps(
        &[r#"id: a, run: '"bin/first one" >>out.log'"#, "id: b, in: net, run: 'sh ../second.sh; cat ../out.log'"],
        "",
    );
    let approved = s.tforch("run change.yaml").exits(4).json()["waiting"]["digest"].clone();
    s.tforch("approve change.yaml").exits(0);
    write("bin/first one", "first");
    assert_ne!(s.tforch("run change.yaml").exits(4).json()["waiting"]["digest"], approved);
    s.run_until("a");
    write("second.sh", "second");
    s.run().exits(3).finds("config-changed", json!({"step": "b", "file": "second.sh"}));
    s.resume().exits(0);
    // The one has run, and the other is no script.
    write("bin/first one", "again");
    s.write("out.log", "more");
    s.run().exits(0);
    assert_eq!(s.ledger(), ["first", "second"]);
}

#[test]
fn an_unattended_run_goes_only_through_commands_that_an_approver_was_shown() {
    for (flag, waiting) in [("", "app"), ("--no-rehearse", "migrate")] {
        let s = tofu_with(&[&run_step(&note("ran"), "")]);
        let run = || s.tforch(&format!("run change.yaml {flag}")).exits(4).json()["waiting"]["step"].clone();
        assert_eq!(run(), "net");
        s.tforch("approve change.yaml").exits(0);
        assert_eq!((run(), s.ledger().len()), (json!(waiting), usize::from(waiting == "app")));
    }
}

#[test]
fn a_command_that_was_added_after_the_approval_needs_its_own() {
    let s = tofu_with(&[&run_step(&note("shown"), "")]);
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    s.replace(
        "change.yaml",
        "  - {stack: app}",
        &format!("  - {{id: later, run: {}}}\n  - {{stack: app}}", note("unseen")),
    );
    assert_eq!(s.tforch("run change.yaml").exits(4).json()["waiting"]["step"], "later");
    assert_eq!(s.ledger(), ["shown"]);
}

#[test]
fn no_command_starts_after_a_write_to_any_state_of_the_window() {
    let taint = "id: taint, in: net, run: '\"$TFORCH_ENGINE\" taint terraform_data.core'";
    let s = tofu_with(&[taint, &run_step(&note("ran"), "")]);
    s.run().exits(3).blames("foreign-write", "net").says("or the command of taint did");

    let write = format!("id: busy, wait: {{run: {}}}", json!(s.by_hand_script("app", "taint terraform_data.idle")));
    let other = tofu_with(&[&write.replace(s.root.to_str().unwrap(), "$PWD"), &run_step(&note("ran"), "")]);
    other.run().exits(3).blames("foreign-write", "app");
    assert!(s.ledger().is_empty() && other.ledger().is_empty());
}

#[test]
fn the_report_tells_what_ran_and_not_what_the_runbook_says_later() {
    let s = tofu_with(&[&run_step(&note("old"), "")]);
    s.run_until("migrate");
    s.replace("change.yaml", "echo old", "echo new");
    s.run().exits(3);
    s.resume().exits(0).finds("config-changed", json!({"severity": "warning", "step": "migrate"}));
    s.run().exits(0);
    s.screen("report change.yaml").says("echo old").never_says("echo new");
}
