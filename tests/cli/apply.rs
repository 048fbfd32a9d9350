//! Which stacks `plan` and `apply` take, and which consumers join them.

use serde_json::json;

use crate::support::*;

on_both_engines!(an_empty_repository_comes_up_in_order_and_a_change_opens_only_what_it_reaches);

/// `dns` reads `app`, which passes on what it reads from `net`.
fn chain(s: &Sandbox) {
    s.pair_of_stacks();
    s.add("app", &[output("host", &format!("\"app.${{{}}}\"", read("net", "range")))]);
    s.stack("dns", &["app"], &[holder("record", &read("app", "host"))]);
}

fn an_empty_repository_comes_up_in_order_and_a_change_opens_only_what_it_reaches(s: Sandbox) {
    chain(&s);
    s.stack("lone", &[], &[resource("idle", "")]);
    s.commit("Begin");
    s.apply("").exits(0).lacks("baseline-unchecked");
    assert_eq!(s.applies().into_iter().filter(|stack| stack != "lone").collect::<Vec<_>>(), ["net", "app", "dns"]);
    assert_eq!(s.resources("lone"), ["idle"]);
    s.expect("apply --auto-approve", 0, &[]);
    assert_eq!(s.text("../calls"), "");

    s.widen_range();
    s.commit("Widen the range");
    s.expect("apply --auto-approve", 0, &["net", "app", "dns"]).never_says("runbook");
    assert!(["net", "app", "dns"].iter().all(|stack| s.plans(stack) <= 4), "{}", s.text("../calls"));
    assert!(!s.has_opened("lone") && s.behind().is_empty());
    assert_eq!(s.held("dns", "record"), "app.10.0.0.0/8");

    for (selection, is_planned) in [("'l*'", false), ("'l*' --all", true), ("lone", true)] {
        s.expect(&format!("apply {selection} --auto-approve"), 0, &[]);
        assert_eq!((s.plans("lone") > 0, s.has_opened("net")), (is_planned, false), "{selection}");
    }
    for unknown in ["lnoe", "'x*'", "--env nowhere"] {
        s.expect(&format!("apply {unknown} --auto-approve"), 1, &[]).finds("unknown-stack", json!({}));
    }
}

#[test]
fn consumers_join_hop_by_hop_after_a_hand_apply_but_never_with_code_of_their_own() {
    let s = Sandbox::new("terraform");
    chain(&s);
    s.bring_up();
    s.widen_range();
    s.commit("Widen the range");
    s.by_hand("net", "apply -auto-approve");
    s.expect("apply net --auto-approve", 0, &["app", "dns"]).lacks("baseline-dirty").lacks("foreign-write");
    assert_eq!((s.held("dns", "record"), s.behind()), (json!("app.10.0.0.0/8"), vec![]));

    s.edit("net", "/8", "/9");
    s.add("app", &[resource("unreleased", "")]);
    s.commit("Change both");
    s.expect("apply net --auto-approve", 0, &["net"])
        .finds("reader-out-of-scope", json!({"stack": "app", "severity": "warning"}));
    assert_eq!(s.behind(), ["app"]);

    // The code here no longer reads the output, but the code that `app` was applied from does.
    s.edit("net", "\"range\"", "\"block\"");
    s.edit("app", "outputs.range", "outputs.block");
    s.commit("Rename the output");
    for selection in ["net", "net --only"] {
        s.expect(&format!("apply {selection} --auto-approve"), 2, &[]).finds("missing-output", json!({}));
    }
    s.expect("apply --auto-approve", 0, &["net", "app", "dns"]);
}

#[test]
fn no_consumer_joins_across_the_boundary_of_an_environment() {
    let s = Sandbox::new("tofu");
    let rule = "{match: net, environments: [staging, prod], backend: {path: '../.state/{name}-{env}.tfstate'}}";
    s.write("tforch.yaml", format!("version: 1\nstacks: [{rule}]\n"));
    s.write("net/main.tf", backend("local", "") + &output("range", "\"10.0.0.0/16\""));
    for (folder, name) in [("staging", "web"), ("prod", "shop")] {
        let own = backend("local", &format!("path = \"../../.state/{name}.tfstate\""));
        let producer = reference("net", "local", "path = \"../../.state/net-staging.tfstate\"");
        s.write(&format!("{folder}/{name}/main.tf"), own + &producer + &holder("firewall", &read("net", "range")));
    }
    s.bring_up();
    s.widen_range();
    s.commit("Widen the range");
    s.expect("apply --env staging --auto-approve", 0, &["net", "web"]).blames("reader-out-of-scope", "prod/shop");
    assert_eq!(s.behind(), ["net@prod", "prod/shop"]);
    assert_eq!(s.state("net-prod")["outputs"]["range"]["value"], "10.0.0.0/16");
    s.apply("--env prod").exits(0);
    assert!(s.behind().is_empty());
}

#[test]
fn plan_shows_the_rehearsal_and_what_needs_allowing_and_writes_nothing() {
    let s = Sandbox::new("terraform");
    s.recorded_pair();
    assert!(s.expect("plan", 0, &[]).list("steps", "stack").is_empty());
    s.widen_range();
    s.edit("net", "\"one\"", "\"two\"");
    let written = "cat .state/* .tforch/applied/* .tforch/windows/*/journal.jsonl; git status --porcelain";
    let before = s.shell(written);
    let planned = s
        .expect("plan", 0, &[])
        .finds("unexpected-change", json!({"address": "terraform_data.core", "severity": "warning"}))
        .says("--allow-replace terraform_data.core")
        .never_says("runbook");
    assert_eq!(planned.list("steps", "stack"), ["net", "app"]);
    assert_eq!(s.shell(written), before);
    s.tforch("check --frozen net").exits(0);
    assert_eq!(planned.json()["steps"], s.tforch("rehearse --base main").json()["steps"]);
    s.expect("plan --allow-replace '*.core'", 0, &[]).lacks("unexpected-change");
}
