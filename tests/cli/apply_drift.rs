//! Drift does not ride along with `apply`, and what only looks like drift raises no alarm.

use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(a_change_that_was_applied_by_hand_is_drift_unless_the_code_has_it_too);

/// Asserts that `apply` is refused, and gives the changes that it takes for drift.
#[track_caller]
fn drift(s: &Sandbox, selection: &str) -> Value {
    let refused =
        s.expect(&format!("apply {selection} --auto-approve"), 2, &[]).says("--reconcile").never_says("runbook");
    let answer = refused.finds("baseline-dirty", json!({"severity": "error"})).json();
    answer["findings"].as_array().unwrap().iter().find(|it| it["code"] == "baseline-dirty").unwrap()["evidence"].clone()
}

/// Changes the value of the holder `size`, from code that is then thrown away.
fn resize_by_hand(s: &Sandbox, stack: &str) {
    s.write(&format!("{stack}/override.tf"), holder("size", "\"by hand\""));
    s.by_hand(stack, "apply -auto-approve -target=terraform_data.size");
    s.shell(&format!("rm {stack}/override.tf"));
}

fn a_change_that_was_applied_by_hand_is_drift_unless_the_code_has_it_too(s: Sandbox) {
    s.stack("app", &[], &[holder("size", "\"small\"")]);
    s.bring_up();
    resize_by_hand(&s, "app");
    s.add("app", &[resource("more", "")]);
    s.commit("Add more");
    assert_eq!(drift(&s, ""), json!(["update terraform_data.size (input)"]));
    s.edit("app", "small", "by hand");
    s.commit("Keep the change");
    s.expect("apply --auto-approve", 0, &["app"]).lacks("baseline-dirty");

    s.edit("app", "by hand", "large");
    s.commit("Grow");
    s.by_hand("app", "apply -auto-approve");
    s.expect("apply --auto-approve", 0, &[]).lacks("baseline-dirty");
    assert_eq!(s.listing("app")["commit"], s.git("rev-parse HEAD"));
}

#[test]
fn a_deleted_object_comes_back_only_with_reconcile() {
    let s = Sandbox::new("terraform");
    s.stack("site", &[], &[page("home")]);
    s.bring_up();
    s.shell("rm .state/home.txt");
    assert_eq!(drift(&s, "site"), json!(["create local_file.home"]));
    s.add("site", &[resource("more", "")]);
    s.commit("Add more");
    s.expect("plan", 2, &[]).blames("baseline-dirty", "site");
    s.expect("apply", 2, &[]).blames("baseline-dirty", "site");
    s.expect("apply --reconcile --auto-approve", 0, &["site"]);
    assert_eq!(s.text(".state/home.txt"), "hello");

    s.shell("rm .state/home.txt");
    s.runbook(&["site"], "");
    s.refuses(2).blames("baseline-dirty", "site");
    s.runbook(&["site, reconcile: true"], "");
    s.expect("run change.yaml --auto-approve", 0, &["site"]);
    assert_eq!(s.text(".state/home.txt"), "hello");
}

/// In each case the recorded commit and head would make the same change.
#[test]
fn an_output_an_input_or_uncommitted_code_explains_its_own_change_and_no_other() {
    let mut s = Sandbox::new("tofu");
    s.pair_of_stacks();
    let blocks = [holder("tier", "var.tier"), holder("size", "\"small\""), holder("colour", "\"red\"")];
    s.add("app", &[variable("tier", "default = \"free\""), blocks.concat()]);
    s.bring_up();
    let is_no_drift_and_hides_none = |s: &Sandbox| {
        let state = s.text(".state/app.tfstate");
        resize_by_hand(s, "app");
        assert_eq!(drift(s, ""), json!(["update terraform_data.size (input)"]));
        s.write(".state/app.tfstate", state);
        s.expect("apply --auto-approve", 0, &["app"]).lacks("baseline-dirty");
    };

    s.widen_range();
    s.commit("Widen the range");
    s.expect("apply --only --auto-approve", 0, &["net"]);
    is_no_drift_and_hides_none(&s);

    s.environment.insert("TF_VAR_tier", "paid".into());
    is_no_drift_and_hides_none(&s);
    assert_eq!((s.held("app", "firewall"), s.held("app", "tier")), (json!("10.0.0.0/8"), json!("paid")));

    s.edit("app", "red", "blue");
    s.expect("apply --auto-approve", 0, &["app"]);
    s.git("checkout --quiet app");
    s.expect("apply --auto-approve", 0, &["app"]).lacks("baseline-dirty");
    assert_eq!(s.held("app", "colour"), "red");
}

#[test]
fn an_apply_from_uncommitted_code_hides_no_drift_afterwards() {
    let s = Sandbox::new("tofu");
    s.stack("site", &[], &[page("home"), holder("colour", "\"red\""), holder("size", "\"small\"")]);
    s.commit("Begin");
    s.edit("site", "red", "blue");
    s.expect("apply --auto-approve", 0, &["site"]);
    s.git("checkout --quiet site/main.tf");
    s.shell("mv .state/home.txt .state/aside.txt");
    assert_eq!(drift(&s, ""), json!(["create local_file.home"]));
    s.shell("mv .state/aside.txt .state/home.txt");
    resize_by_hand(&s, "site");
    assert!(drift(&s, "").to_string().contains("terraform_data.size"));
}

#[test]
fn drift_is_found_in_code_that_was_applied_first_and_committed_then() {
    let s = Sandbox::new("tofu");
    s.stack("app", &[], &[holder("size", "\"small\"")]);
    s.bring_up();
    s.edit("app", "small", "large");
    s.expect("apply --auto-approve", 0, &["app"]);
    resize_by_hand(&s, "app");
    s.add("app", &[resource("more", "")]);
    s.expect("plan", 0, &[]).blames("baseline-unchecked", "app");
    s.edit("app", &resource("more", ""), "");
    s.commit("Grow");
    s.add("app", &[resource("more", "")]);
    s.commit("Add more");
    assert_eq!(drift(&s, ""), json!(["update terraform_data.size (input)"]));
    s.edit("app", "large", "by hand");
    s.expect("apply --auto-approve", 0, &["app"]).lacks("baseline-unchecked");
}

#[test]
fn a_secret_explains_its_own_new_value_and_not_the_one_beside_it() {
    let mut s = Sandbox::new("tofu");
    let variables = [variable("password", "sensitive = true"), variable("replicas", "default = 2")];
    s.stack("app", &[], &[variables.concat(), holder("service", "{ login = var.password, replicas = var.replicas }")]);
    s.environment.insert("TF_VAR_password", "planted-secret-61c0de".into());
    s.bring_up();
    s.by_hand("app", "apply -auto-approve -var replicas=10");
    assert_eq!(drift(&s, "app"), json!(["update terraform_data.service (input)"]));
    s.by_hand("app", "apply -auto-approve");
    s.environment.insert("TF_VAR_password", "planted-secret-9f27ab".into());
    s.expect("apply app --auto-approve", 0, &["app"]);
}
