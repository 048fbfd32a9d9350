//! Going on after an `apply` has stopped, and what may run beside one that is open.

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::*;

on_both_engines!(after_a_failed_apply_the_code_is_fixed_and_the_same_command_goes_on);

fn after_a_failed_apply_the_code_is_fixed_and_the_same_command_goes_on(s: Sandbox) {
    s.recorded_pair();
    s.widen_range();
    s.add("net", &[resource("fine", ""), action("flaky", "exit 1", "depends_on = [terraform_data.fine]")]);
    s.commit("Add a broken object");
    let failed =
        s.expect("apply --auto-approve", 3, &["net"]).blames("apply-failed", "net").never_says("runbook").json();
    assert_eq!(failed["needs_decision"], false);
    assert!(s.text(".state/net.tfstate").contains("tainted") && s.behind().contains(&"net".into()));
    s.expect("apply net --auto-approve", 2, &[]).finds("window-busy", json!({}));

    // The attempt did not create `core`, so its replacement is not excused.
    s.edit("net", "exit 1", "exit 0");
    s.edit("net", "\"one\"", "\"two\"");
    s.expect("apply --auto-approve", 3, &[]).finds("unexpected-change", json!({"address": "terraform_data.core"}));
    s.edit("net", "\"two\"", "\"one\"");
    s.commit("Fix it");
    let done = s.expect("apply --auto-approve", 0, &["net", "app"]).lacks("baseline-dirty").json();
    assert_eq!((&done["name"], s.behind()), (&failed["name"], vec![]));
    assert!(!s.text(".state/net.tfstate").contains("tainted"));
}

#[test]
fn a_foreign_write_and_an_interrupted_apply_each_need_a_decision() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.widen_range();
    s.hook("after", "net", &s.by_hand_script("app", "apply -auto-approve -replace=terraform_data.idle"));
    for applies in [&["net"][..], &[]] {
        let stopped = s.expect("apply --auto-approve", 3, applies).blames("foreign-write", "app").never_says("runbook");
        assert_eq!(stopped.json()["needs_decision"], true);
    }
    s.tforch("decide forward --reason 'It was a colleague.'").exits(0);
    s.expect("apply --auto-approve", 0, &[]);
    assert!(s.behind().is_empty());

    s.add("app", &[action("slow", "touch $HOME/busy; test -f $HOME/go || sleep 240", "")]);
    let run = s.start("apply --auto-approve");
    wait_until("the apply", || s.home.join("busy").exists());
    s.apply("").exits(2).finds("window-busy", json!({}));
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    let stopped = Outcome::from(run.wait_with_output().unwrap()).exits(3).never_says("runbook").json();
    assert_eq!(stopped["needs_decision"], true);
    s.write("../go", "");
    s.expect("apply --auto-approve", 3, &[]);
    s.tforch(&format!("decide {} forward --reason 'A slip of the hand.'", stopped["name"])).exits(0);
    s.expect("apply --auto-approve", 0, &["app"]);
}

#[test]
fn a_window_that_waits_holds_its_own_stacks_until_its_change_is_withdrawn() {
    let s = Sandbox::new("terraform");
    s.stack("lone", &[], &[resource("idle", "")]);
    s.recorded_pair();
    s.widen_range();
    s.expect("apply net", 4, &[]);
    s.runbook(&["app"], "");
    for command in ["apply", "apply app", "destroy app", "run change.yaml"] {
        s.expect(&format!("{command} --auto-approve"), 2, &[]).finds("window-busy", json!({"severity": "error"}));
    }
    s.tforch("check --frozen app").exits(2);
    s.add("lone", &[resource("more", "")]);
    s.expect("apply lone --auto-approve", 0, &["lone"]);

    s.git("checkout --quiet net");
    s.expect("apply net", 0, &[]);
    s.tforch("check --frozen app").exits(0);
}

#[test]
fn a_rollback_applies_the_recorded_code_and_leaves_the_stacks_behind() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.widen_range();
    s.add("app", &[action("flaky", "exit 1", "")]);
    s.commit("Add a broken object");
    s.expect("apply --auto-approve", 3, &["net", "app"]).blames("apply-failed", "app");
    s.tforch("decide rollback --reason 'Not today.'").exits(0).never_says("runbook");
    s.expect("apply --auto-approve", 5, &["net", "app"]);
    assert_eq!((s.held("app", "firewall"), s.resources("app").len()), (json!("10.0.0.0/16"), 2));
    assert_eq!(s.behind(), ["app", "net"]);
    s.git("revert --no-edit HEAD");
    assert!(s.behind().is_empty());
}
