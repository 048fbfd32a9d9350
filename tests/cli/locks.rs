//! Locks on each kind of backend: seeing them, releasing a stale one, and backends that fail or do not lock.

use serde_json::{Value, json};

use crate::recovery::{kill_engine, start_slow_apply};
use crate::support::*;

on_both_engines!(
    a_killed_apply_leaves_a_lock_on_s3_that_is_released_with_care,
    a_backend_that_fails_mid_apply_loses_nothing,
    a_lock_on_pg_has_no_name_and_is_never_released
);

fn lock(s: &Sandbox) -> Value {
    s.tforch("lock status net").exits(0).json()["locks"][0].clone()
}

fn release(s: &Sandbox, id: &Value) -> Outcome {
    s.tforch(&format!("lock release net --id {id} --reason 'The job was cancelled.'"))
}

fn deploy_on(s: &Sandbox, kind: &str, settings: &str) {
    s.pair_of_stacks();
    s.move_to("net", &["app"], kind, settings);
    s.deploy(&["net", "app"]);
}

fn a_killed_apply_leaves_a_lock_on_s3_that_is_released_with_care(mut s: Sandbox) {
    let minio = Minio::start(&mut s);
    deploy_on(&s, "s3", &minio.state_of("net"));
    assert_eq!(lock(&s)["state"], "free");
    let run = start_slow_apply(&s);
    let engine = s.text("../pid");
    let alive = lock(&s)["holder"].clone();
    assert_eq!((&alive["alive"], &alive["window"]), (&json!(true), &json!("change")));
    release(&s, &alive["id"]).exits(2).says("its holder is alive");

    s.write("../pid", engine);
    kill_engine(&s);
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("orphan", "net").says("tforch lock status net");
    let dead = lock(&s)["holder"].clone();
    assert_eq!(
        (&dead["alive"], &dead["id"], &dead["operation"]),
        (&json!(false), &alive["id"], &json!("OperationTypeApply"))
    );
    assert!(dead["age_seconds"].is_u64() && dead["who"].as_str().unwrap().contains('@'));
    release(&s, &json!("another")).exits(2).blames("release-refused", "net");
    let first = json!({"address": "terraform_data.first"});
    let released =
        release(&s, &dead["id"]).exits(0).finds("orphan", first.clone()).finds("would-duplicate", first).json();
    assert!(s.root.join(released["backup"].as_str().unwrap()).exists());
    assert_eq!(lock(&s)["state"], "free");
    assert!(s.text(".tforch/upkeep.jsonl").contains("The job was cancelled."));
    release(&s, &dead["id"]).exits(2).says("it is not locked");
}

fn a_lock_on_pg_has_no_name_and_is_never_released(s: Sandbox) {
    let postgres = Postgres::start();
    deploy_on(&s, "pg", &postgres.state_of("net"));
    let run = start_slow_apply(&s);
    let held = lock(&s);
    assert_eq!(
        (&held["state"], &held["holder"]["id"], &held["holder"]["alive"]),
        (&json!("held"), &Value::Null, &json!(true))
    );
    release(&s, &json!("any")).exits(2).says("PostgreSQL does not say who holds it");
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(lock(&s)["state"], "free");
}

fn a_backend_that_fails_mid_apply_loses_nothing(s: Sandbox) {
    let server = HttpBackend::start();
    deploy_on(&s, "http", &server.settings(true));
    let run = start_slow_apply(&s);
    server.set_down(true);
    s.write("../go", "");
    Outcome::from(run.wait_with_output().unwrap())
        .exits(3)
        .blames("apply-failed", "net")
        .says("tforch state restore net net/errored.tfstate")
        .lacks("orphan");
    server.set_down(false);
    s.resume().exits(2);
    let restore = || s.tforch("state restore net net/errored.tfstate --reason 'The server is back.' --auto-approve");
    release(&s, &lock(&s)["holder"]["id"]).exits(0).says("errored.tfstate");
    restore().exits(0);
    s.shell("rm net/errored.tfstate");
    s.resume().exits(0);
    s.run().exits(0);
    assert_eq!((s.text("../made"), s.applies()), ("made\n".into(), vec!["net".into(), "app".into()]));
}

#[test]
fn an_old_lock_of_somebody_else_is_not_called_stale_and_is_found_without_a_base() {
    let (s, server) = (Sandbox::new("tofu"), HttpBackend::start());
    deploy_on(&s, "http", &server.settings(true));
    s.add("net", &[resource("new", "")]);
    server.hold_lock(
        r#"{"ID": "old", "Who": "ci@runner-3", "Operation": "OperationTypeApply", "Created": "2020-01-01T00:00:00Z"}"#,
    );
    s.write("change.yaml", "version: 1\nname: change\nlock_timeout: 1s\nsteps: [{stack: app}, {stack: net}]\n");
    s.refuses(2).blames("lock-held", "net");
    assert_eq!(lock(&s)["holder"]["alive"], Value::Null);
    s.screen("lock status").says("Its age does not make it stale").says("tforch lock release net --id old");
    release(&s, &json!("old")).exits(0).blames("would-duplicate", "net").says("terraform_data.new");
}

#[test]
fn a_local_lock_is_held_only_while_its_process_lives() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    let run = start_slow_apply(&s);
    let engine = s.text("../pid");
    release(&s, &lock(&s)["holder"]["id"]).exits(2).says(&format!("process {} on this machine", engine.trim()));
    s.write("../pid", engine);
    kill_engine(&s);
    Outcome::from(run.wait_with_output().unwrap()).exits(3);
    assert!(lock(&s)["state"] == "free" && s.root.join(".state/.net.tfstate.lock.info").exists());
    s.write("../go", "");
}

#[test]
fn a_backend_that_does_not_lock_or_runs_remotely_is_refused_before_any_apply() {
    let (s, server) = (Sandbox::new("tofu"), HttpBackend::start());
    deploy_on(&s, "http", &server.settings(false));
    s.widen_range();
    s.write(
        "hosted/main.tf",
        backend("remote", "hostname = \"127.0.0.1:1\"\norganization = \"o\"\nworkspaces { name = \"w\" }"),
    );
    s.runbook(&["net", "app", "hosted"], "");
    s.refuses(2).blames("no-locking", "net").blames("unsupported-backend", "hosted");
    assert!(lock(&s)["state"] == "no-locking" && !s.text("../calls").contains("hosted"));
    s.runbook(&["net", "app"], "");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: net, allow_no_locking: true}]\n");
    server.set_down(true);
    s.refuses(2).blames("no-access", "net");
    server.set_down(false);
    s.run().exits(0);
}
