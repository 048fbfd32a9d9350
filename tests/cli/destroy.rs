//! Taking stacks down: with `destroy`, after their folders are deleted, and in a runbook.

use serde_json::json;

use crate::support::*;

on_both_engines!(consumers_go_first_and_one_that_stays_is_an_obstacle);

fn consumers_go_first_and_one_that_stays_is_an_obstacle(s: Sandbox) {
    s.recorded_pair();
    s.expect("destroy --auto-approve", 1, &[]);
    s.expect("destroy net --auto-approve", 2, &[]).finds("still-read", json!({})).says("app");
    s.expect("destroy '*'", 4, &[]).says("terraform_data.firewall").never_says("runbook");
    s.tforch("approve").exits(0);
    s.expect("destroy '*'", 0, &["app", "net"]);
    assert!(s.resources("net").is_empty() && s.resources("app").is_empty());
    assert_eq!(s.behind(), ["app", "net"]);
    s.expect("destroy '*' --auto-approve", 0, &[]);

    // A consumer that is down neither comes up unasked nor stands in the way.
    s.expect("apply net --auto-approve", 0, &["net"]).lacks("baseline-dirty");
    s.expect("destroy net --auto-approve", 0, &["net"]);
}

#[test]
fn a_deleted_folder_is_destroyed_with_its_recorded_code_unless_its_state_lives_on() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    let farewell = "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"echo recorded >$HOME/farewell\"\n}";
    s.add("app", &[resource("polite", farewell)]);
    s.bring_up();
    s.edit("app", "echo recorded", "echo unapplied");
    s.commit("Change the farewell");
    s.shell("rm -r app");
    s.commit("Delete app");
    for command in ["stacks", "plan", "apply --auto-approve"] {
        s.expect(command, 0, &[]).finds("stack-removed", json!({"stack": "app", "severity": "warning"}));
    }
    s.expect("destroy net --auto-approve", 2, &[]).finds("still-read", json!({})).says("app");

    // The first heir has the state's place, and the second a copy with its lineage.
    s.shell("cp .state/app.tfstate .state/heir.tfstate");
    for state in ["app", "heir"] {
        s.write("heir/main.tf", backend("local", &state_of(state)) + &resource("idle", ""));
        s.expect("destroy app --auto-approve", 2, &[]).finds("state-moved", json!({})).says("heir");
    }
    s.shell("rm -r heir");

    s.expect("destroy '*' --auto-approve", 0, &["app", "net"]);
    assert!(s.resources("app").is_empty() && s.resources("net").is_empty());
    assert_eq!((s.text("../farewell"), s.git("status --porcelain")), ("recorded\n".into(), String::new()));
    s.tforch("stacks").lacks("stack-removed");
}

#[test]
fn a_destroy_that_has_failed_leaves_the_producer_and_goes_on_with_the_same_command() {
    let s = Sandbox::new("terraform");
    s.pair_of_stacks();
    s.add(
        "app",
        &[resource("full", "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"test -f $HOME/emptied\"\n}")],
    );
    s.bring_up();
    s.expect("destroy app net --auto-approve", 3, &["app"]).blames("apply-failed", "app");
    assert_eq!(s.resources("net"), ["core"]);
    s.write("../emptied", "");
    s.expect("destroy net app --auto-approve", 0, &["app", "net"]);
    assert!(s.resources("app").is_empty() && s.resources("net").is_empty());
}

#[test]
fn a_runbook_step_destroys_after_its_consumers_and_needs_an_allowance_only_for_what_is_protected() {
    let s = Sandbox::new("terraform");
    s.pair_of_stacks();
    s.write("tforch.yaml", "version: 1\nstacks: [{match: net, protect: ['*.core']}]\n");
    s.deploy(&["net", "app"]);
    let (net, app) = ("net, destroy: true, allow: {destroy: [terraform_data.core]}", "app, destroy: true");
    for steps in [&[net][..], &[net, app]] {
        s.runbook(steps, "");
        s.refuses(2).finds("still-read", json!({}));
    }
    s.runbook(&[app, "net, destroy: true, allow: {destroy: ['*']}"], "");
    s.refuses(2).blames("protected-resource", "net");
    s.runbook(&[app, net], "");
    s.expect("run change.yaml --auto-approve", 0, &["app", "net"]);
    assert!(s.resources("app").is_empty() && s.resources("net").is_empty());
    assert_eq!(s.listing("net")["why"], "it was destroyed");
}

#[test]
fn a_stack_whose_destroy_has_outlived_its_runner_is_not_taken_for_up_to_date() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[resource("core", "")]);
    s.bring_up();
    s.hook("after", "net", "touch $HOME/busy; while test -d $HOME && ! test -f $HOME/go; do sleep 0.1; done");
    let mut run = s.start("destroy net --auto-approve");
    wait_until("the destroy", || s.home.join("busy").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    s.write("../go", "");
    wait_until("the engine", || s.tforch("status").json()["status"] != "running");
    assert_eq!((s.resources("net"), s.behind()), (vec![], vec!["net".into()]));
    s.expect("apply --auto-approve", 2, &[]).finds("window-busy", json!({}));
    s.expect("destroy net --auto-approve", 0, &[]);
}

#[test]
fn the_name_of_a_deleted_stack_never_falls_to_another() {
    let s = Sandbox::new("tofu");
    let stacks = ["app", "prod/app", "prod/db", "staging/db"];
    for stack in stacks {
        let state = format!("path = {:?}", s.root.join(format!(".state/{}.tfstate", stack.replace('/', "-"))));
        s.write(&format!("{stack}/main.tf"), backend("local", &state) + &resource("core", ""));
    }
    s.bring_up();
    s.git("rm -qr app prod/db staging/db");
    s.commit("Drop three stacks");
    s.expect("destroy db --auto-approve", 1, &[]).finds("unknown-stack", json!({})).says("prod/db, staging/db");
    s.expect("destroy app --auto-approve", 0, &["app"]);
    s.expect("destroy app --auto-approve", 1, &[]).says("prod/app");
    s.expect("destroy staging/db --auto-approve", 0, &["db"]);
    assert_eq!(stacks.map(|stack| s.resources(&stack.replace('/', "-")).len()), [0, 1, 1, 0]);
}

#[test]
fn a_consumer_that_was_applied_before_it_was_committed_is_destroyed_before_its_output_goes() {
    let s = Sandbox::new("terraform");
    s.stack("net", &[], &[output("range", "1")]);
    s.bring_up();
    s.stack("app", &["net"], &[holder("firewall", &read("net", "range"))]);
    s.expect("apply --auto-approve", 0, &["app"]);
    s.commit("Add app");
    s.git("rm -qr app");
    s.edit("net", "\"range\"", "\"other\"");
    s.commit("Drop app, and the output that it read");
    s.expect("apply --auto-approve", 2, &[]).blames("missing-output", "net").says("tforch destroy app");
    s.expect("destroy app --auto-approve", 0, &["app"]);
    s.expect("apply --auto-approve", 0, &["net"]);
}
