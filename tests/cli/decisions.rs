//! An approval, a decision or a restore does what was asked, and reaches no further.

use serde_json::json;

use crate::support::*;

on_both_engines!(only_a_holder_of_an_old_value_is_stale);

#[test]
fn deleted_speaks_for_one_object_in_one_stack() {
    let s = Sandbox::new("tofu");
    ["app", "jobs"].iter().for_each(|stack| s.stack(stack, &[], &[resource("idle", "")]));
    s.deploy(&["app", "jobs"]);
    let reported = "until tail -n 9 ../.tforch/windows/change/logs/$(ls ../.tforch/windows/change/logs | tail -n 1) \
                    | grep -q apply_complete; do sleep 0.1; done";
    // The engine dies with nothing saved, as it would between two writes to a remote backend.
    let doom = |stack: &str| {
        s.shell(&format!("touch ../die-{stack}; cp .state/{stack}.tfstate ../kept-{stack}"));
        s.hook("after", stack, &format!("cp $HOME/kept-{stack} ../.state/{stack}.tfstate"));
    };
    for stack in ["app", "jobs"] {
        let die = format!("if rm $HOME/die-{stack}; then {reported}; kill -9 $PPID; fi");
        s.add(stack, &[resource("first", ""), action("last", &die, "depends_on = [terraform_data.first]")]);
        doom(stack);
    }
    s.runbook(&["app", "jobs"], "");
    let deleted = || s.tforch("decide change.yaml forward --reason Gone. --deleted terraform_data.first").exits(0);
    let is_not_made_again = |stack: &str| {
        s.run().exits(3).blames("orphan", stack);
        s.resume().exits(0);
        s.refuses(3).blames("apply-interrupted", stack).says(&format!("--deleted {stack}:terraform_data.first"));
    };
    s.run().exits(3).blames("orphan", "app");
    deleted();
    doom("app");
    is_not_made_again("app");
    deleted();
    is_not_made_again("jobs");
    deleted();
    s.run().exits(0);
}

#[test]
fn an_approval_goes_to_the_step_that_waits() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("app", &[resource("extra", "")]);
    s.runbook(&["net", "app"], "");
    assert_eq!(s.tforch("run change.yaml").exits(4).json()["waiting"]["step"], "app");
    s.add("net", &[resource("extra", "")]);
    s.tforch("run change.yaml").exits(4);
    assert_eq!(s.tforch("status change.yaml").json()["waiting"]["step"], "net");
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml");
    assert_eq!(s.applies(), ["net"]);
}

#[test]
fn another_runbook_of_the_same_name_leaves_the_window_alone_and_a_moved_one_goes_on() {
    let s = Sandbox::new("tofu");
    s.stack("dns", &[], &[]);
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.run_until("net");
    s.write("copy.yaml", "version: 1\nname: change\nbase: main\nsteps: [{stack: dns}]\n");
    for command in ["run copy.yaml --auto-approve", "decide copy.yaml abandon --reason Mine."] {
        s.tforch(command).exits(2).finds("window-reused", json!({"file": "copy.yaml"})).says("change.yaml");
    }
    s.shell("mv change.yaml moved.yaml");
    s.tforch("run moved.yaml --auto-approve").exits(0);
    assert_eq!(s.applies(), ["net", "app"]);
}

#[test]
fn latest_means_the_same_copy_after_a_restore_has_failed() {
    let mut s = Sandbox::new("tofu");
    s.stack("app", &[], &[resource("database", "")]);
    s.deploy(&["app"]);
    s.tforch("state backup app").exits(0);
    s.by_hand("app", "state rm terraform_data.database");
    let real = s.environment.insert("REAL_ENGINE", s.home.join("flaky").display().to_string()).unwrap();
    s.script(
        "../flaky",
        &format!("#!/bin/sh\n[ \"$2\" = push ] && mkdir $HOME/failed && exit 1\nexec {real} \"$@\"\n"),
    );
    let restore = || s.tforch("state restore app latest --reason 'A slip.' --auto-approve");
    restore().says("no-access");
    restore().exits(0);
    assert_eq!(s.state("app")["resources"][0]["name"], "database");
}

fn only_a_holder_of_an_old_value_is_stale(s: Sandbox) {
    s.pair_of_stacks();
    s.add(
        "net",
        &[resource("role", "input = 1\ntriggers_replace = \"one\""), output("arn", "terraform_data.role.output")],
    );
    s.stack("web", &["net"], &[holder("arn", &read("net", "arn"))]);
    s.deploy(&["net", "app", "web"]);
    // `arn` comes back as it was, `web` only begins to read `range`, and `mail` has no state.
    s.edit("net", "\"one\"", "\"two\"");
    s.widen_range();
    s.add("web", &[holder("range", &read("net", "range"))]);
    s.stack("mail", &["net"], &[holder("range", &read("net", "range"))]);
    s.runbook(&["net, allow: {replace: ['*']}, verify: [{run: 'false'}]", "app", "web", "mail"], "");
    assert_eq!(s.run().exits(3).list("stale_readers", "stack"), ["app"]);
}
