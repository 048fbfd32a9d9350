//! Stops, signals and crashes, and going on after them.

use std::fs::File;
use std::process::Child;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(
    a_failed_apply_goes_forward_with_a_new_plan,
    a_signal_reaches_the_engine_once_and_leaves_no_lock,
    an_apply_outlives_its_run
);

/// Starts a run, and returns once its first apply has made one object and is busy with a second.
fn mid_apply(s: &Sandbox) -> Child {
    s.deployed_pair();
    start_slow_apply(s)
}

pub fn start_slow_apply(s: &Sandbox) -> Child {
    s.widen_range();
    let wait = "touch $HOME/busy; for i in $(seq 2400); do test -f $HOME/go && break; sleep 0.1; done";
    s.add(
        "net",
        &[action("first", "echo made >>$HOME/made", ""), action("second", wait, "depends_on = [terraform_data.first]")],
    );
    s.runbook(&["net, allow: {replace: [terraform_data.second]}", "app"], "");
    let run = s.start_run();
    wait_until("the apply", || s.home.join("busy").exists());
    run
}

/// Kills the apply, once its log says that it has made something.
pub fn kill_engine(s: &Sandbox) {
    wait_until("the engine's report", || s.shell("cat .tforch/windows/change/logs/*").contains("apply_complete"));
    kill_process_group(s.latest_engine().unwrap(), Signal::KILL).unwrap();
}

fn status(s: &Sandbox) -> Value {
    s.tforch("status change.yaml").exits(0).json()["status"].clone()
}

fn a_failed_apply_goes_forward_with_a_new_plan(s: Sandbox) {
    s.deployed_pair();
    s.widen_range();
    s.add("net", &[resource("fine", ""), action("flaky", "test -f $HOME/quota", "depends_on = [terraform_data.fine]")]);
    s.runbook(
        &["net, expect: {add: 2}, outputs: {changed: [range]}, allow: {replace: [terraform_data.flaky]}", "app"],
        "",
    );
    s.resume().exits(2).finds("decision-refused", json!({}));
    let stopped = s
        .run()
        .exits(3)
        .blames("apply-failed", "net")
        .says("done: create terraform_data.fine")
        .says(".tforch/backups/net/");
    assert_eq!(stopped.list("states", "standing"), ["partly applied", "not applied"]);
    assert!(s.shell("cat .tforch/backups/net/*.tfstate").contains("10.0.0.0/16"));

    s.write("../quota", "");
    s.refuses(3).blames("apply-failed", "net");
    s.tforch("decide change.yaml hold --reason 'Asking.'").exits(0);
    assert_eq!(s.refuses(3).json()["status"], "held");
    s.write("net/errored.tfstate", "{}");
    s.resume().exits(2).says("state restore net net/errored.tfstate");
    s.shell("rm net/errored.tfstate");
    s.resume().exits(0);
    s.run().exits(0);
    assert_eq!(s.applies(), ["net", "net", "app"]);
}

fn a_signal_reaches_the_engine_once_and_leaves_no_lock(s: Sandbox) {
    let run = mid_apply(&s);
    s.run().exits(2).finds("window-busy", json!({}));
    assert_eq!(status(&s), "running");
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        kill_process_group(Pid::from_child(&run), signal).unwrap();
    }
    let stopped = Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("interrupted", "net");
    s.write("../go", "");
    assert_eq!(stopped.never_says("Two interrupts").json()["needs_decision"], true);
    assert!(s.text(".state/net.tfstate").contains("first") && !s.root.join(".state/.net.tfstate.lock.info").exists());
}

#[test]
fn a_hang_up_or_a_termination_alone_is_an_interrupt() {
    for signal in [Signal::HUP, Signal::TERM] {
        let s = Sandbox::new("tofu");
        let run = mid_apply(&s);
        kill_process_group(Pid::from_child(&run), signal).unwrap();
        Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("interrupted", "net");
        s.write("../go", "");
        assert!(s.text(".state/net.tfstate").contains("first"));
    }
}

fn an_apply_outlives_its_run(s: Sandbox) {
    let mut run = mid_apply(&s);
    kill_process_group(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    assert_eq!(status(&s), "running");
    s.tforch("decide change.yaml abandon --reason 'Too soon.'").exits(2);
    let next = s.start_run();
    s.write("../go", "");
    Outcome::from(next.wait_with_output().unwrap()).exits(0);
    assert_eq!((s.applies(), s.text("../made")), (vec!["net".into(), "app".into()], "made\n".into()));
}

#[test]
fn what_a_killed_engine_made_and_did_not_record_is_never_made_again() {
    let s = Sandbox::new("tofu");
    let run = mid_apply(&s);
    kill_engine(&s);
    s.write("../go", "");
    let stopped = Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("apply-interrupted", "net");
    assert_eq!(
        stopped
            .finds("orphan", json!({"address": "terraform_data.first"}))
            .says("import {\\n  to = terraform_data.first")
            .list("steps", "status"),
        ["unknown", "pending"]
    );

    s.write("other.yaml", "version: 1\nname: other\nsteps: [{stack: net}]\n");
    s.tforch("run other.yaml --auto-approve").exits(2).blames("window-busy", "net");
    s.resume().exits(0);
    let refused = s.refuses(3).finds("apply-interrupted", json!({"address": "terraform_data.first"})).json();

    let hint = refused["findings"][0]["hint"].as_str().unwrap();
    s.add("net", &[hint.split_once('\n').unwrap().1.into()]);
    s.resume().exits(0);
    s.run().exits(0);
    assert_eq!(s.text("../made"), "made\n");
}

#[test]
fn an_unrecorded_object_is_made_again_only_once_it_is_said_to_be_deleted() {
    let s = Sandbox::new("tofu");
    let run = mid_apply(&s);
    kill_engine(&s);
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap()).exits(3);
    s.tforch("decide change.yaml forward --reason 'Deleted by hand.' --deleted terraform_data.first").exits(0);
    s.run().exits(0);
    assert_eq!(s.text("../made"), "made\nmade\n");
}

#[test]
fn a_state_that_a_dying_engine_has_emptied_is_not_built_again() {
    let s = Sandbox::new("terraform");
    let run = mid_apply(&s);
    s.write(".state/net.tfstate", "");
    kill_engine(&s);
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap()).exits(3).says("tforch state restore net .tforch/backups/net/");
    s.tforch("decide change.yaml forward --reason 'Hasty.' --deleted terraform_data.first").exits(0);
    s.refuses(3).says("The state has lost them").says("terraform_data.core");
    s.tforch("state restore net latest --reason 'Lost.' --auto-approve").exits(0);
    s.resume().exits(0);
    s.run().exits(0);
}

#[test]
fn a_second_run_can_queue_behind_the_first() {
    let s = Sandbox::new("tofu");
    let first = mid_apply(&s);
    let log = File::create(s.home.join("second")).unwrap();
    let mut second = s
        .tforch_command("run change.yaml --auto-approve --wait")
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    wait_until("the queue", || s.text("../second").contains("waiting, because"));
    s.write("../go", "");
    Outcome::from(first.wait_with_output().unwrap()).exits(0);
    assert_eq!((second.wait().unwrap().code(), s.applies()), (Some(0), vec!["net".into(), "app".into()]));
}

#[test]
fn a_lock_that_passes_needs_no_decision() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "lock_timeout: 1s");
    let hold = || {
        let state = File::options().write(true).open(s.root.join(".state/app.tfstate")).unwrap();
        fcntl_lock(&state, FlockOperation::LockExclusive).unwrap();
        s.write(".state/.app.tfstate.lock.info", r#"{"ID": "lock-1", "Who": "pipeline@runner-3"}"#);
        state
    };
    let held = hold();
    s.run().exits(2).blames("lock-held", "app").says("pipeline@runner-3");
    drop(held);
    s.run_until("net");
    let held = hold();
    assert_eq!(s.run().exits(3).says("pipeline@runner-3").json()["needs_decision"], false);
    drop(held);
    s.run().exits(0);
}

#[test]
fn a_closed_stdout_and_stderr_do_not_stop_a_window() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    let mut run = s.start_run();
    drop((run.stdout.take(), run.stderr.take()));
    assert_eq!((run.wait().unwrap().code(), status(&s)), (Some(0), json!("complete")));
}

#[test]
fn resuming_neither_drops_a_consumer_nor_mistakes_a_deleted_object_for_a_lost_one() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.add("net", &[resource("fresh", "")]);
    s.runbook(&["net, verify: [{run: test -f ../healthy}]", "app"], "");
    s.run().exits(3);
    s.by_hand("net", "destroy -auto-approve -target=terraform_data.fresh");
    s.write("healthy", "");
    s.replace("change.yaml", "  - {stack: app}\n", "");
    s.resume().exits(2).says("list the stack under `out_of_scope`");
    s.write("change.yaml", s.text("change.yaml") + "out_of_scope: [{stack: app, reason: Later.}]\n");
    s.resume().exits(0);
    s.run().exits(0);
}
