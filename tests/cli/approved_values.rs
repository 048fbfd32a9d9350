//! The values that an approver is shown, and where they are kept.

use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(an_approver_sees_each_value_but_no_secret);

fn values(outcome: &Outcome, name: &str) -> Value {
    let changes = outcome.json()["waiting"]["changes"].as_array().unwrap().clone();
    changes.iter().find(|it| it["address"] == format!("terraform_data.{name}")).unwrap()["values"].clone()
}

fn input(outcome: &Outcome, name: &str) -> Value {
    values(outcome, name).as_array().unwrap().iter().find(|it| it["path"] == "input").unwrap().clone()
}

fn an_approver_sees_each_value_but_no_secret(s: Sandbox) {
    s.pair_of_stacks();
    s.add("net", &[secret_output("token", r#"strrev("5ecret-4c3b2a19")"#)]);
    s.add("app", &[holder("marked", r#"sensitive(strrev("dlo-drowssap"))"#), holder("late", "\"now\"")]);
    s.deploy(&["net", "app"]);
    s.edit("app", &read("net", "range"), "\"192.0.2.0/24\"");
    s.edit("app", "dlo-", "wen-");
    s.edit("app", "\"now\"", "terraform_data.login.id");
    // Remote state drops the mark of a sensitive output.
    s.add("app", &[holder("login", &format!("\"user:${{{}}}@host\"", read("net", "token")))]);
    s.runbook(&["app"], "");
    let hide_secrets = |it: Outcome| ["91a2b3c4-terce5", "password-"].into_iter().fold(it, Outcome::never_says);
    hide_secrets(s.screen("run change.yaml").exits(4).says(r#"input: "10.0.0.0/16" -> "192.0.2.0/24""#));
    hide_secrets(s.screen("status change.yaml").says(r#"input: "10.0.0.0/16" -> "192.0.2.0/24""#));
    let status = hide_secrets(s.tforch("status change.yaml"));
    assert_eq!(input(&status, "firewall"), json!({"path": "input", "before": "10.0.0.0/16", "after": "192.0.2.0/24"}));
    assert_eq!(input(&status, "marked"), json!({"path": "input", "before": "(sensitive)", "after": "(sensitive)"}));
    assert_eq!(input(&status, "late")["after"], "(known after apply)");
    assert_eq!(input(&status, "login"), json!({"path": "input", "before": null, "after": "user:(sensitive)@host"}));
    assert_eq!(s.files_with("91a2b3c4-terce5") + &s.files_with("password-"), "");
    assert!(!s.files_with("192.0.2.0/24").contains("journal.jsonl"));
}

#[test]
fn the_one_approval_of_apply_shows_the_values_of_every_step() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.widen_range();
    s.tforch("apply").exits(4);
    assert_eq!(input(&s.tforch("status"), "firewall")["after"], "10.0.0.0/8");
    s.screen("status").says(r#"input: "10.0.0.0/16" -> "10.0.0.0/8""#);
}

#[test]
fn a_shared_journal_gets_values_only_if_the_settings_say_so() {
    let teams = Teams::new("tofu");
    let s = &teams.origin;
    s.stack("app", &[], &[holder("firewall", "\"10.0.0.0/16\"")]);
    s.move_to("app", &[], "s3", &teams.minio.state_of("app"));
    s.deploy(&["app"]);
    s.edit("app", "10.0.0.0/16", "192.0.2.0/24");
    teams.publish(&["app"], "");
    s.tforch("run change.yaml").exits(4);
    assert_eq!(input(&s.tforch("status change.yaml"), "firewall")["after"], "192.0.2.0/24");
    assert_eq!(input(&teams.runner(None).tforch("status change.yaml"), "firewall"), json!({"path": "input"}));
    assert!(!teams.stored().contains("192.0.2.0"));

    s.write("tforch.yaml", s.text("tforch.yaml") + "approvals: {share_values: true}\n");
    s.commit("Share the values");
    s.tforch("run change.yaml").exits(4);
    assert_eq!(input(&teams.runner(None).tforch("status change.yaml"), "firewall")["after"], "192.0.2.0/24");
}
