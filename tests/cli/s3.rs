//! Windows on the s3 backend, with real providers.

use crate::support::*;

on_both_engines!(a_long_apply_with_real_providers_raises_no_alarm, a_held_lock_names_its_holder);

fn deploy(s: &Sandbox, minio: &Minio, producer: &str) {
    s.write("net/main.tf", backend("s3", &minio.state_of("net")) + producer);
    let consumer = reference("net", "s3", &minio.state_of("net")) + &holder("record", &read("net", "name"));
    s.write("app/main.tf", backend("s3", &minio.state_of("app")) + &consumer);
    s.deploy(&["net", "app"]);
}

fn a_long_apply_with_real_providers_raises_no_alarm(mut s: Sandbox) {
    let minio = Minio::start(&mut s);
    let code = r#"
        resource "random_password" "key" { length = 24 }
        resource "random_shuffle" "zones" { input = ["a", "b", "c"] }
        resource "time_sleep" "settle" {
          count           = 0
          create_duration = "22s"
        }
        resource "random_pet" "name" { keepers = { generation = 1, settled = join(",", time_sleep.settle[*].id) } }
        resource "random_id" "suffix" {
          count       = length(time_sleep.settle) * 3
          byte_length = 4
        }
        output "name" { value = random_pet.name.id }
    "#;
    deploy(&s, &minio, code);
    let lock_file = s.text("net/.terraform.lock.hcl");
    s.edit("net", "count           = 0", "count = 1");
    s.tforch("plan-window --base main -o change.yaml").exits(0);
    // The owner enables the suggested lines.
    s.replace("change.yaml", "    # allow:", "    allow:");
    s.replace("change.yaml", "    #   ", "      ");

    let run = s.run().exits(0).says("still creating time_sleep.settle[0]");
    assert_eq!(run.list("findings", "code"), ["head-unpublished", "destroyed-while-read"]);
    assert_eq!(s.applies(), ["net", "app"]);
    assert!(!s.text("../calls").contains("probe-"));
    let delta = run.json()["states"][0]["delta"].as_i64().unwrap();
    assert!(delta > 1, "the apply was meant to be long enough to save twice, and the serial rose by {delta}");
    assert_eq!(s.text("net/.terraform.lock.hcl"), lock_file);
    assert_eq!(s.git("status --porcelain"), "M net/main.tf");
    s.tforch("audit change.yaml").exits(0);
}

fn a_held_lock_names_its_holder(mut s: Sandbox) {
    let minio = Minio::start(&mut s);
    deploy(&s, &minio, &output("name", "\"old\""));
    s.add(
        "app",
        &[action("slow", "touch $HOME/busy; for i in $(seq 2400); do test -f $HOME/go && break; sleep 0.1; done", "")],
    );
    s.commit("Add a slow resource");
    let mut theirs =
        s.command("sh").args(["-ec", &s.by_hand_script("app", "apply -auto-approve >/dev/null")]).spawn().unwrap();
    wait_until("their apply", || s.home.join("busy").exists());

    s.edit("net", "old", "new");
    s.runbook(&["net", "app"], "lock_timeout: 1s");
    let refused = s.run();
    s.write("../go", "");
    assert!(theirs.wait().unwrap().success());
    refused
        .exits(2)
        .blames("lock-held", "app")
        .says("lock ID: ")
        .says("OperationTypeApply")
        .never_says("dummy-password");
    assert!(s.applies().is_empty());
    s.run().exits(0);
}
