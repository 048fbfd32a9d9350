//! What a reviewer is shown of a plan, and the guards that a plan must pass.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    risky_changes_come_first_and_slips_are_named,
    a_protected_resource_needs_its_exact_address,
    a_policy_that_denies_or_cannot_run_stops_the_window,
    a_destructive_plan_needs_distinct_names_and_the_same_account,
    an_object_is_adopted_before_it_is_forgotten,
);

fn file(name: &str, content: &str) -> String {
    format!("resource \"local_file\" \"{name}\" {{\nfilename = \"../.state/{name}.txt\"\ncontent = {content}\n}}\n")
}

fn risky_changes_come_first_and_slips_are_named(s: Sandbox) {
    let listed = "count = length(local.names)\ninput = local.names[count.index]";
    let names = "locals { names = [\"a\", \"b\", \"c\"] }\n".to_owned();
    s.stack(
        "app",
        &[],
        &[holder("old", "\"kept\""), holder("gone", "1"), names, resource("user", listed), file("disk", "1")],
    );
    s.write("tforch.yaml", "version: 1\nrisks: {data: [local_file]}\n");
    s.deploy(&["app"]);
    s.edit("app", "\"old\"", "\"new\"");
    s.edit("app", &holder("gone", "1"), &holder("other", "2"));
    s.edit("app", "content = 1", "content = 2");
    s.edit("app", "\"a\", ", "");
    s.runbook(&["app, allow: {destroy: ['*'], replace: ['*']}"], "");
    for command in ["rehearse", "run"] {
        let shown =
            s.tforch(&format!("{command} change.yaml")).finds("index-shift", json!({"address": "terraform_data.user"}));
        let shown =
            shown.finds("missing-moved", json!({"address": "terraform_data.old"})).says("to   = terraform_data.new");
        assert_eq!(shown.list("findings", "code").iter().filter(|code| *code == "missing-moved").count(), 1);
        let shown = shown.json();
        let first = if command == "run" { &shown["waiting"]["changes"][0] } else { &shown["steps"][0]["changes"][0] };
        assert_eq!((&first["address"], &first["risk"]), (&json!("local_file.disk"), &json!("data")));
    }
    s.edit("app", "[\"b\", \"c\"]", "[\"a\", \"b\"]");
    s.add("app", &["moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}\n".into()]);
    s.replace("app/.terraform.lock.hcl", "version = \"2.9.0\"", "version = \"2.8.0\"");
    s.shell("git commit --quiet --message Older app/.terraform.lock.hcl && git checkout --quiet HEAD~1 app/.terraform.lock.hcl");
    s.tforch("rehearse change.yaml")
        .exits(0)
        .lacks("index-shift")
        .lacks("missing-moved")
        .blames("version-changed", "app");
}

fn a_protected_resource_needs_its_exact_address(s: Sandbox) {
    s.write("tforch.yaml", "version: 1\nstacks: [{match: net, protect: ['*.core']}]\n");
    s.deployed_pair();
    s.edit("net", "\"one\"", "\"two\"");
    s.runbook(&["net, allow: {replace: ['*']}, tolerate: [{address: '*'}]"], "");
    s.refuses(2).finds("protected-resource", json!({"address": "terraform_data.core"}));
    s.shell("sed 's/\\([.\"]\\)core/\\1hub/' net/main.tf >../moved && cat ../moved >net/main.tf");
    s.add("net", &["moved {\nfrom = terraform_data.core\nto = terraform_data.hub\n}\n".into()]);
    s.refuses(2).finds("protected-resource", json!({"address": "terraform_data.hub"}));
    s.runbook(&["net, allow: {replace: [terraform_data.hub]}"], "");
    s.run().exits(0);
}

fn a_policy_that_denies_or_cannot_run_stops_the_window(mut s: Sandbox) {
    let rule = "package main\n\ndeny contains \"no wide ranges\" if {\n  some change in input.resource_changes\n  change.change.after.input == \"10.0.0.0/8\"\n}\n";
    s.write("policy/range.rego", rule);
    s.write("tforch.yaml", "version: 1\npolicies: [policy/]\n");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.refuses(2).blames("policy-denied", "app").says("no wide ranges");
    s.edit("net", "/8", "/12");
    s.write("policy/range.rego", "package main\n\ndeny contains {{{\n");
    s.refuses(2).finds("policy-denied", json!({})).says("gave no verdict");
    s.write("policy/range.rego", rule);
    s.shell("mkdir ../bare && for name in git sh basename mv; do ln -s \"$(command -v $name)\" ../bare/; done");
    let path = s.environment.insert("PATH", s.home.join("bare").display().to_string()).unwrap();
    s.refuses(2).finds("policy-denied", json!({})).says("cannot start conftest");
    s.environment.insert("PATH", path);
    s.run().exits(0);
}

#[test]
fn the_example_policies_pass_their_own_tests() {
    let policies = repository().join("examples/policies");
    let said = Sandbox::new("tofu").shell(&format!("{:?} verify --no-color --policy {policies:?}", tool("conftest")));
    assert!(said.contains(" 0 failures") && !said.starts_with("0 tests"), "{said}");
}

fn a_destructive_plan_needs_distinct_names_and_the_same_account(s: Sandbox) {
    s.write(
        "tforch.yaml",
        "version: 1\napprovals: {destructive: 2}\nstacks: [{match: '*', identity: cat $HOME/account}]\n",
    );
    s.write("../account", "012345678901");
    s.deployed_pair();
    s.widen_range();
    s.edit("app", &resource("idle", ""), "");
    s.runbook(&["net", "app, tolerate: [{address: '*.idle'}]"], "");
    assert_eq!(s.run().exits(4).json()["waiting"]["identity"], "012345678901");
    s.tforch("approve change.yaml --by ' '").exits(1);
    s.tforch("approve change.yaml --by reviewer-one").exits(0);
    s.screen("approve change.yaml --by Reviewer-One").exits(0).says("1 more name");
    s.refuses(4);
    s.tforch("approve change.yaml --by reviewer-two").exits(0);
    s.write("../account", "999999999999");
    s.refuses(3).blames("identity-changed", "app");
    s.resume().exits(2).finds("identity-changed", json!({}));
    s.write("../account", "012345678901");
    s.resume().exits(0);
    s.run().exits(4);
    ["one", "two"]
        .iter()
        .for_each(|name| drop(s.tforch(&format!("approve change.yaml --by reviewer-{name}")).exits(0)));
    assert_eq!(s.run().exits(0).json()["steps"][1]["approved_by"], "reviewer-one, reviewer-two");
}

fn an_object_is_adopted_before_it_is_forgotten(s: Sandbox) {
    s.stack("giver", &[], &[resource("queue", ""), resource("stays", "")]);
    s.stack("taker", &[], &[resource("own", "")]);
    s.deploy(&["giver", "taker"]);
    let id = s.state("giver")["resources"][0]["instances"][0]["attributes"]["id"].to_string();
    s.add("taker", &[resource("queue", ""), format!("import {{\nto = terraform_data.queue\nid = {id}\n}}\n")]);
    s.add("giver", &[output("note", "1")]);
    let giver = "giver, allow: {forget: ['*'], destroy: ['*']}";
    s.runbook(&["taker", giver], "");
    s.refuses(2).blames("handover-broken", "giver").says("too");
    s.edit("giver", &resource("queue", ""), "");
    s.refuses(2).blames("handover-broken", "giver").says("would destroy");
    s.add("giver", &["removed {\nfrom = terraform_data.queue\nlifecycle { destroy = false }\n}\n".into()]);
    assert_eq!(s.tforch("plan-window --base main").exits(0).list("steps", "stack"), ["taker", "giver"]);
    s.edit("taker", &id, "\"another\"");
    s.refuses(2).blames("handover-broken", "giver").says("another object");
    s.edit("taker", "\"another\"", &id);
    s.runbook(&[giver, "taker"], "");
    s.refuses(2).blames("wrong-order", "giver");
    s.tforch("run change.yaml --no-rehearse").exits(4).finds("handover-broken", json!({"severity": "warning"}));
    s.runbook(&["taker, allow_back: {destroy: ['*']}", giver], "");
    s.run_until("taker");
    s.tforch("decide change.yaml back --reason 'Not tonight.'").exits(2).says("from another state");
    s.run().exits(0);
    let holds = |stack: &str| s.state(stack).to_string().contains(&id);
    assert!(holds("taker") && !holds("giver"));
}

#[test]
fn the_rollback_keeps_to_the_account_and_a_late_import_to_its_object() {
    let s = Sandbox::new("terraform");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: '*', identity: cat $HOME/account}]\n");
    s.write("../account", "one");
    s.deployed_pair();
    s.edit("app", &resource("idle", ""), "removed {\nfrom = terraform_data.idle\nlifecycle { destroy = false }\n}\n");
    s.add("net", &[resource("idle", ""), "import {\nto = terraform_data.idle\nid = \"wrong\"\n}\n".into()]);
    s.runbook(&["app, allow: {forget: ['*']}, allow_back: {destroy: ['*']}", "net, rehearse: false"], "");
    s.run().exits(3).finds("handover-broken", json!({"stack": "net", "severity": "error"}));
    s.write("../account", "two");
    s.tforch("decide change.yaml back --reason 'A test.'").exits(0);
    s.refuses(3).blames("identity-changed", "app");
}
