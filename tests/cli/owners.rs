//! Steps that their owners apply, and the freeze that their pipelines honour.

use serde_json::json;

use crate::support::*;

on_both_engines!(the_window_waits_for_an_owner_and_checks_the_result);

fn the_window_waits_for_an_owner_and_checks_the_result(s: Sandbox) {
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net, applied_by: owner, outputs: {changed: [range]}", "app"], "");
    for _ in 0..2 {
        assert_eq!(s.run().exits(4).json()["waiting_for_owner"], "net");
    }
    s.tforch("check --frozen net").exits(0).finds("frozen", json!({"severity": "note"}));
    s.tforch("check --frozen app").exits(2).says("owned by tester");

    s.edit("net", "/8", "/9");
    s.by_hand("net", "apply -auto-approve");
    s.edit("net", "/9", "/8");
    s.refuses(3).blames("not-converged", "net");
    s.tforch("check --frozen net").exits(2);
    s.resume().exits(0);
    s.run().exits(4);
    s.by_hand("net", "apply -auto-approve");
    assert_eq!(s.run().exits(0).list("steps", "status"), ["applied", "applied"]);
    assert_eq!(s.applies(), ["app"]);
    s.tforch("check --frozen app").exits(0);
}

#[test]
fn planning_only_never_applies_and_abandoning_lifts_the_freeze() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.add("app", &[resource("more", "")]);
    s.runbook(&["app"], "");
    s.tforch("run change.yaml --plan-only").exits(0);
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml --plan-only").exits(0);
    assert!(s.applies().is_empty());
    s.tforch("check --frozen app").exits(2);
    s.tforch("check --frozen net").exits(0);
    s.tforch("decide change.yaml abandon --reason 'Next week.'").exits(0);
    s.tforch("check --frozen app").exits(0);
}

#[test]
fn a_value_from_an_external_state_is_not_passed_on_and_a_dirty_baseline_lifts_no_freeze() {
    let s = Sandbox::new("terraform");
    s.stack("outside", &[], &[secret_output("key", "\"planted-secret-0a7c\"")]);
    s.stack("net", &["outside"], &[output("login", "\"none\"")]);
    s.stack("app", &["net"], &[holder("login", &read("net", "login"))]);
    s.write("tforch.yaml", "version: 1\nexclude: [outside]\n");
    s.deploy(&["outside", "net", "app"]);
    s.edit("net", "\"none\"", &format!("\"user:${{{}}}\"", read("outside", "key")));
    s.runbook(&["net", "app"], "");
    s.tforch("rehearse change.yaml --step net").exits(0);
    assert!(!s.text(".tforch/windows/change/journal.jsonl").contains("planted"));

    s.tforch("baseline change.yaml --stack net").exits(0);
    let next = s.tforch("status change.yaml").list("next", "command");
    assert_eq!(next[..2], ["tforch baseline change.yaml --stack app", "tforch rehearse change.yaml --step app"]);
    s.by_hand("net", "apply -auto-approve");
    s.tforch("baseline change.yaml --stack net").exits(2).blames("baseline-dirty", "net");
    s.tforch("check --frozen net").exits(2);
}
