//! A stack whose folder moves and whose state stays is the same stack.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_folder_moves_deeper_with_its_rules_and_private_files_and_goes_back_after_a_reset);

fn a_folder_moves_deeper_with_its_rules_and_private_files_and_goes_back_after_a_reset(s: Sandbox) {
    s.pair_of_stacks();
    s.write(".git/info/exclude", "*.auto.tfvars\n");
    s.write("net/private.auto.tfvars", "size = 3\n");
    s.write("net/prod.tfbackend", state_of("net"));
    s.edit("net", &state_of("net"), "");
    s.add("net", &["variable \"size\" {}\nvariable \"tier\" {}\n".into(), holder("sized", "[var.size, var.tier]")]);
    s.write("tforch.yaml", "version: 1\nstacks:\n  - match: net\n    vars: {tier: gold}\n");
    s.shell(
        "cd net; $REAL_ENGINE init -backend-config=prod.tfbackend; $REAL_ENGINE apply -auto-approve -var tier=gold",
    );
    s.deploy(&["app"]);

    s.shell("mkdir live; mv net live/network");
    s.replace("live/network/prod.tfbackend", "../", "../../");
    s.replace("tforch.yaml", "match: net", "match: live/network");
    s.edit("live/network", "10.0.0.0/16", "10.0.0.0/8");
    s.tforch("check --base main").exits(0).lacks("stack-removed").finds("output-changed", json!({"output": "range"}));
    let proposal = s.tforch("plan-window --base main").exits(0);
    assert_eq!(proposal.list("steps", "stack"), ["live/network@prod", "app"]);

    s.runbook(&["live/network@prod", "app, verify: [{run: 'false'}]"], "");
    s.run().exits(3).blames("verify-failed", "app");
    s.shell("git reset --quiet --hard; git clean --quiet --force -d");
    s.tforch("decide change.yaml back --reason 'It failed.'").exits(0).lacks("left-standing");
    s.run().exits(5);
    assert_eq!(s.applies(), ["network", "app", "net", "app"]);
    assert_eq!(s.state("net")["outputs"]["range"]["value"], "10.0.0.0/16");
    s.assert_converged(&["app"]);
}

#[test]
fn a_state_beside_its_code_moves_along_and_its_baseline_is_the_old_code() {
    let s = Sandbox::new("terraform");
    s.write("net/main.tf", resource("core", "") + &holder("size", "1"));
    s.deploy(&["net"]);
    s.edit("net", "input = 1", "input = 2");
    s.commit("Merged, and not applied");
    s.git("mv net network");
    s.add("network", &[resource("more", "")]);
    s.tforch("check --base main").exits(0).lacks("backend-changed");
    s.runbook(&["network"], "");
    s.refuses(2).blames("baseline-dirty", "network").says("terraform_data.size").never_says("terraform_data.more");
    s.by_hand("network", "apply -auto-approve -target terraform_data.size");
    s.run().exits(0);
    s.assert_converged(&["network"]);
}

#[test]
fn only_the_state_makes_a_new_folder_an_old_stack() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.commit("Base");
    s.git("mv net network");
    s.edit("network", "output \"range\"", "output \"cidr\"");
    s.tforch("check --base main").exits(2).says("which this change renames to cidr").lacks("stack-removed");
    s.edit("network", "net.tfstate", "network.tfstate");
    s.tforch("check --base main").exits(2).blames("stack-removed", "net");
}

#[test]
fn a_change_of_an_outputs_type_alone_is_a_change_for_check() {
    let s = Sandbox::new("tofu");
    let ids = "terraform_data.core[*].id";
    let cases = [
        ("tolist([\"a\"])".into(), "toset([\"a\"])".into(), Some("from a list to a set")),
        (format!("{{ ids = toset({ids}) }}"), format!("{{ ids = {ids} }}"), Some("from a set to a list at ids")),
        ("var.listed".into(), "var.distinct".into(), Some("from a list to a set")),
        ("{ a = 1 }".into(), "tomap({ a = 1 })".into(), Some("from an object to a map")),
        (format!("tolist({ids})"), ids.into(), None),
        ("toset(var.listed)".to_owned(), "var.distinct".to_owned(), None),
    ];
    let variables = "variable \"listed\" { type = list(string) }\nvariable \"distinct\" { type = set(string) }\n";
    s.stack("app", &["net"], &[holder("seen", &read("net", "zones"))]);
    s.runbook(&["net"], "");
    for (before, after, change) in cases {
        let publish = |value| s.stack("net", &[], &[variables.into(), resource("core", ""), output("zones", value)]);
        publish(&before);
        s.commit("Base");
        publish(&after);
        let (alone, with_runbook) = (s.tforch("check --base main").exits(0), s.tforch("check change.yaml"));
        match change {
            Some(change) => (alone.says(change), with_runbook.exits(2).blames("reader-out-of-scope", "app")),
            None => (alone.lacks("output-changed"), with_runbook.exits(0)),
        };
    }
}
