//! Every way into an apply passes the same checks of the code.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    a_moved_state_is_refused_by_every_command_until_its_reader_follows,
    a_new_type_is_announced_by_every_command_until_the_step_allows_it,
    a_fix_forward_is_held_to_the_contracts,
    a_resume_sees_a_reader_that_arrived_during_the_pause,
);

fn a_moved_state_is_refused_by_every_command_until_its_reader_follows(s: Sandbox) {
    s.pair_of_stacks();
    s.stack("dns", &[], &[resource("zone", "")]);
    s.deploy(&["net", "app", "dns"]);
    s.shell("cp .state/net.tfstate .state/core.tfstate");
    s.edit("net", "net.tfstate", "core.tfstate");
    s.add("net", &[resource("extra", "")]);
    s.add("dns", &[resource("record", "")]);
    s.runbook(&["net"], "");
    for command in [
        "check change.yaml",
        "rehearse change.yaml",
        "rehearse change.yaml --step net",
        "plan-window --base main",
        "run change.yaml --step net",
    ] {
        s.tforch(command).exits(2).finds("state-moved", json!({"stack": "app", "severity": "error"}));
    }
    s.refuses(2).blames("state-moved", "app");

    // A window that has nothing to do with that state only hears of it.
    s.write("other.yaml", "version: 1\nname: other\nbase: main\nsteps: [{stack: dns}]\n");
    s.tforch("run other.yaml --auto-approve").exits(0).finds("state-moved", json!({"severity": "warning"}));

    s.edit("app", "net.tfstate", "core.tfstate");
    s.run().exits(0).lacks("state-moved");
    assert_eq!(s.applies(), ["dns", "net"]);
}

fn a_new_type_is_announced_by_every_command_until_the_step_allows_it(s: Sandbox) {
    s.stack("net", &[], &[output("zones", "\"a\"")]);
    s.stack("app", &["net"], &[holder("zones", &read("net", "zones"))]);
    s.deploy(&["net", "app"]);
    s.edit("net", "\"a\"", "[\"a\"]");
    for command in ["plan-window --base main", "rehearse --base main"] {
        s.tforch(command).exits(0).finds("output-type-changed", json!({"output": "zones", "severity": "warning"}));
    }
    s.runbook(&["net", "app"], "");
    for command in ["check change.yaml", "rehearse change.yaml", "rehearse change.yaml --step net"] {
        s.tforch(command).exits(2).finds("output-type-changed", json!({"output": "zones", "severity": "error"}));
    }
    s.runbook(&["net, outputs: {retyped: [zones]}", "app"], "");
    s.tforch("rehearse change.yaml --step net").exits(0).lacks("output-type-changed");
}

fn a_fix_forward_is_held_to_the_contracts(s: Sandbox) {
    s.pair_of_stacks();
    s.stack("dns", &["net"], &[holder("zone", &read("net", "id"))]);
    s.deploy(&["net", "app", "dns"]);
    s.add("app", &[resource("queue", "")]);
    s.add("net", &[resource("extra", "")]);
    s.runbook(&["app", "net, verify: [{run: 'test -f $HOME/well'}]"], "");
    s.run().exits(3).blames("verify-failed", "net");
    s.write("../well", "");
    let (range, id) = (output("range", "\"10.0.0.0/16\""), output("id", "terraform_data.core.id"));

    s.edit("net", &id, "");
    s.resume().exits(2).blames("missing-output", "dns");
    // The code that was applied in a stack with no step goes on reading it.
    s.edit("dns", &read("net", "id"), "1");
    s.resume().exits(2).blames("reader-out-of-scope", "dns");
    s.git("checkout dns");
    s.add("net", &[id]);

    s.edit("net", "net.tfstate", "empty.tfstate");
    s.resume().exits(2).blames("state-moved", "net");
    s.edit("net", "empty.tfstate", "net.tfstate");

    // So does the code of a step that is finished.
    s.edit("net", &range, "");
    s.edit("app", &read("net", "range"), "1");
    s.resume().exits(2).finds("wrong-order", json!({"stack": "app", "output": "range"}));
    s.runbook(&["app", "app, id: again", "net"], "");
    s.resume().exits(0);
    s.run().exits(0);
    assert_eq!(s.applies(), ["app", "net", "app", "net"]);
}

fn a_resume_sees_a_reader_that_arrived_during_the_pause(s: Sandbox) {
    s.pair_of_stacks();
    s.stack("dns", &[], &[resource("zone", "")]);
    s.deploy(&["net", "dns"]);
    s.add("dns", &[resource("record", "")]);
    s.add("net", &[resource("extra", "")]);
    s.edit("net", &output("id", "terraform_data.core.id"), "");
    s.runbook(&["dns", "dns, id: again", "net"], "");
    s.run_until("dns");
    s.stack("mail", &["net"], &[holder("relay", &read("net", "range"))]);
    s.run_until("again");
    s.edit("mail", "range", "id");
    let plans = s.text("../calls").matches("plan net").count();
    s.refuses(3).blames("missing-output", "mail");
    assert_eq!(s.text("../calls").matches("plan net").count(), plans);
}

#[test]
fn a_consumer_that_a_broken_file_hides_stops_only_its_producers() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.stack("dns", &[], &[resource("zone", "")]);
    s.deploy(&["net", "dns"]);
    s.write("app/main.tf", format!("resource {{{{\n{}", s.text("app/main.tf")));
    s.widen_range();
    s.runbook(&["net"], "");
    s.refuses(2).finds("parse-error", json!({"file": "app/main.tf", "severity": "error"}));
    s.add("dns", &[resource("record", "")]);
    s.runbook(&["dns"], "");
    s.run().exits(0);
}

#[test]
fn what_check_refuses_is_refused_before_the_first_apply_also_without_a_rehearsal() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.stack("dns", &[], &[resource("zone", "")]);
    s.deploy(&["net", "app", "dns"]);
    s.add("dns", &[resource("record", "")]);
    let refused = |code: &str| {
        s.tforch("check change.yaml").exits(2).finds(code, json!({}));
        s.tforch("run change.yaml --auto-approve --no-rehearse").exits(2).finds(code, json!({}));
    };
    s.widen_range();
    s.runbook(&["dns", "net"], "");
    refused("reader-out-of-scope");
    s.edit("net", "\"10.0.0.0/8\"", "[\"10.0.0.0/8\"]");
    s.runbook(&["dns", "net", "app"], "");
    refused("output-type-changed");
    assert!(s.applies().is_empty());
    s.runbook(&["dns", "net, outputs: {retyped: [range]}", "app"], "");
    s.tforch("run change.yaml --auto-approve --no-rehearse").exits(0);
}
