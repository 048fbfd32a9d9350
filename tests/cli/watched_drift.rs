//! Drift that a watched stack had before the window.

use serde_json::json;

use crate::support::*;

#[test]
fn earlier_drift_is_a_warning_and_only_a_difference_from_it_stops_the_window() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[resource("core", "")]);
    s.stack("site", &[], &[page("home"), page("shop")]);
    s.deploy(&["net", "site"]);
    s.shell("rm .state/home.txt");
    s.add("net", &[resource("more", "")]);
    s.runbook(&["net"], "watch: [site]");
    s.expect("run change.yaml --auto-approve", 0, &["net"])
        .finds("watched-drift", json!({"stack": "site", "severity": "warning"}))
        .lacks("baseline-dirty");
    s.tforch("audit change.yaml").exits(0);
    s.commit("Add more");

    s.add("net", &[action("careless", "rm ../.state/shop.txt", "")]);
    s.replace("change.yaml", "name: change", "name: second");
    let stopped = s.expect("run change.yaml --auto-approve", 3, &["net"]);
    stopped.finds("not-converged", json!({"stack": "site", "evidence": ["create local_file.shop"]}));
}

#[test]
fn plan_window_proposes_a_window_beside_a_drifted_consumer() {
    let s = Sandbox::new("terraform");
    s.stack("net", &[], &[output("id", "1"), output("range", "\"10.0.0.0/16\"")]);
    s.stack("site", &["net"], &[page("home"), holder("peer", &read("net", "id"))]);
    s.deploy(&["net", "site"]);
    s.shell("rm .state/home.txt");
    s.widen_range();
    let proposal = s.tforch("plan-window --base main -o change.yaml").exits(0).blames("watched-drift", "site");
    assert_eq!(proposal.json()["watch"], json!(["site"]));
    s.expect("run change.yaml --auto-approve", 0, &["net"]).blames("watched-drift", "site");
}
