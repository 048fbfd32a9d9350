//! The record of each stack's last apply, and what makes a stack behind.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_secret_is_rotated_by_name_and_leaves_neither_a_value_nor_a_digest);

#[test]
fn a_stack_is_behind_when_its_code_an_input_or_an_output_that_it_reads_differs_from_its_record() {
    let mut s = Sandbox::new("terraform");
    s.pair_of_stacks();
    s.stack("dns", &["net"], &[variable("ttl", "default = 60"), holder("zone", &read("net", "id"))]);
    s.deploy(&["net", "app", "dns"]);
    assert_eq!((s.behind().len(), &s.listing("net")["commit"]), (3, &json!(null)));

    s.expect("apply --auto-approve", 0, &[]).finds("baseline-unchecked", json!({"severity": "warning"}));
    let (record, state) = (s.record("net"), s.state("net"));
    assert_eq!((&record["version"], &record["commit"]), (&json!(1), &json!(s.git("rev-parse HEAD"))));
    assert_eq!((&record["serial"], &record["lineage"]), (&state["serial"], &state["lineage"]));
    assert!(!s.shell("cat .tforch/applied/*").contains("10.0.0.0"));

    s.forget_calls();
    s.write("README.md", "No stack reads this.");
    s.commit("Write a README");
    assert!(s.behind().is_empty());
    s.environment.insert("TF_VAR_unknown", "1".into());
    assert!(s.behind().is_empty());
    s.environment.insert("TF_VAR_ttl", "30".into());
    assert_eq!(s.behind(), ["dns"]);
    s.environment.remove("TF_VAR_ttl");
    s.write("dns/terraform.tfvars", "ttl = 30\n");
    assert_eq!(s.behind(), ["dns"]);
    s.shell("rm dns/terraform.tfvars");
    s.widen_range();
    assert_eq!((s.behind(), &s.listing("net")["why"]), (vec!["net".into()], &json!("net/main.tf changed")));
    assert_eq!(s.text("../calls"), "", "`stacks` ran an engine");

    s.expect("apply --only --auto-approve", 0, &["net"]).blames("reader-out-of-scope", "app");
    assert_eq!((s.behind(), &s.listing("app")["why"]), (vec!["app".into()], &json!("net has changed range")));
    assert_eq!((&s.listing("net")["uncommitted"], &s.listing("dns")["uncommitted"]), (&json!(true), &json!(false)));
    s.commit("Widen the range");
    assert_eq!(s.behind(), ["app"]);
    s.git("revert --no-edit HEAD");
    assert_eq!(s.behind(), ["app", "net"]);
}

fn a_secret_is_rotated_by_name_and_leaves_neither_a_value_nor_a_digest(mut s: Sandbox) {
    let secrets = ["planted-secret-61c0de", "planted-secret-9f27ab"];
    let outputs = [secret_output("key", "var.password"), secret_output("fixed", "\"planted-constant\"")];
    s.stack("vault", &[], &[variable("password", "sensitive = true"), outputs.concat()]);
    s.stack("app", &["vault"], &[holder("login", &read("vault", "key"))]);
    s.stack("dns", &["vault"], &[holder("login", &read("vault", "fixed"))]);
    s.environment.insert("TF_VAR_password", secrets[0].into());
    s.bring_up();
    let before = s.record("vault");

    s.environment.insert("TF_VAR_password", secrets[1].into());
    assert!(s.behind().is_empty(), "only a digest of the secret could tell");
    s.expect("apply vault --only --auto-approve", 0, &["vault"]).never_says("planted-");
    let after = s.record("vault");
    assert_eq!(after["inputs"], before["inputs"]);
    assert_eq!(
        after["published"],
        json!({
            "key": {"serial": s.state("vault")["serial"], "lineage": before["lineage"]},
            "fixed": {"serial": before["serial"], "lineage": before["lineage"]},
        })
    );
    assert_eq!(s.behind(), ["app"]);
    s.expect("apply --auto-approve", 0, &["app"]).never_says("planted-");
    assert_eq!((s.held("app", "login"), s.behind()), (json!(secrets[1]), vec![]));

    // Backups are copies of states, and so they hold what the states do.
    let stored = s.shell("find .tforch -type f ! -path '*/backups/*' -exec cat {} +");
    assert!(stored.contains("apply-started") && !stored.contains("planted-"));
    for text in secrets.iter().flat_map(|secret| [secret.to_string(), format!("\"{secret}\"")]) {
        let digest = s.shell(&format!("printf %s '{text}' | sha256sum"));
        assert!(!stored.contains(&digest[..8]), "a digest of {text} is stored");
    }
}

#[test]
fn a_record_follows_a_renamed_folder_and_outlives_its_commit() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.git("mv net network");
    s.commit("Rename the folder");
    assert_eq!(s.listing("network")["commit"], s.git("rev-parse HEAD~1"));
    s.tforch("stacks").lacks("stack-removed");
    s.expect("destroy net --auto-approve", 2, &[]).finds("state-moved", json!({}));
    s.edit("network", "/16", "/8");
    s.commit("Widen the range");
    s.expect("apply --auto-approve", 0, &["network", "app"]).lacks("baseline-unchecked").lacks("stack-removed");
    assert_eq!(s.shell("ls .tforch/applied"), "app.json\nnetwork.json");

    s.shell(
        "git commit --quiet --amend --message Squashed; git reflog expire --expire=now --all; git gc --quiet --prune=now",
    );
    assert!(s.behind().is_empty());
    s.add("app", &[resource("more", "")]);
    s.expect("apply --auto-approve", 0, &["app"])
        .finds("baseline-unchecked", json!({"stack": "app", "severity": "warning"}));
}

#[test]
fn a_state_that_is_not_the_recorded_one_is_refused_until_the_record_is_forgotten() {
    let s = Sandbox::new("terraform");
    s.stack("net", &[], &[resource("core", "")]);
    s.bring_up();
    // With the commit gone, only the record can tell.
    s.shell(
        "git commit --quiet --amend --message Squashed; git reflog expire --expire=now --all; git gc --quiet --prune=now",
    );
    let state = s.text(".state/net.tfstate");
    s.change_state("net", |state| state["lineage"] = json!("11111111-2222-3333-4444-555555555555"));
    for command in ["apply net --reconcile --auto-approve", "destroy net --auto-approve"] {
        s.expect(command, 2, &[]).blames("lineage-changed", "net");
    }
    s.shell("rm .state/net.tfstate*");
    for command in ["plan net", "apply net --reconcile --auto-approve", "destroy net --auto-approve"] {
        s.expect(command, 2, &[]).blames("lineage-changed", "net").says("tforch stacks --forget net");
    }

    s.write(".state/net.tfstate", state);
    let record = s.text(".tforch/applied/net.json");
    for unreadable in [record[..40].to_owned(), record.replace("\"version\": 1", "\"version\": 99")] {
        s.write(".tforch/applied/net.json", unreadable);
        assert_eq!(s.behind(), ["net"]);
        s.expect("apply --auto-approve", 1, &[]).finds("invalid-record", json!({}));
    }
    s.shell("rm .state/net.tfstate");
    s.tforch("stacks --forget net").exits(0);
    s.expect("apply --auto-approve", 0, &["net"]);
}

#[test]
fn a_runbook_takes_each_base_from_the_record_and_its_steps_are_recorded() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.add("app", &[resource("early", "")]);
    s.commit("Let app run ahead");
    s.expect("apply --auto-approve", 0, &["app"]);
    s.widen_range();
    s.commit("Widen the range");

    s.forget_calls();
    let proposal = s.tforch("plan-window --since-applied -o change.yaml").exits(0);
    assert_eq!(proposal.list("steps", "stack"), ["net", "app"]);
    let runbook = s.text("change.yaml");
    let bases = runbook.split_once("\nbases:\n").unwrap().1;
    for (stack, revision) in [("net", "HEAD~2"), ("app", "HEAD~1")] {
        let base = bases.lines().find(|line| line.trim().starts_with(&format!("{stack}:"))).unwrap();
        assert!(base.contains(&s.git(&format!("rev-parse {revision}"))), "{runbook}");
    }
    s.run().exits(0).lacks("baseline-unchecked");
    assert_eq!(s.applies(), ["net", "app"]);
    assert!(s.plans("net") <= 5 && s.plans("app") <= 5, "{}", s.text("../calls"));
    assert_eq!(s.tforch("stacks").list("stacks", "commit"), [s.git("rev-parse HEAD"), s.git("rev-parse HEAD")]);
    assert!(s.behind().is_empty());

    s.write("change.yaml", runbook + "base: main\n");
    s.refuses(1).finds("invalid-runbook", json!({}));
}

#[test]
fn what_a_record_cannot_vouch_for_leaves_a_stack_behind() {
    let s = Sandbox::new("terraform");
    s.write(".git/info/exclude", "*.pem\n");
    s.write("db/key.pem", "planted-key-1");
    let used = holder("key", "[var.tier, sensitive(file(\"key.pem\"))]");
    s.stack("db", &[], &[variable("tier", "default = 1"), used]);
    s.bring_up();
    assert!(!s.text(".tforch/applied/db.json").contains(&s.shell("sha256sum db/key.pem")[..8]));
    s.write("db/key.pem", "planted-key-2");
    assert_eq!(s.listing("db")["why"], "db/key.pem changed");
    s.expect("apply --auto-approve", 0, &["db"]).lacks("baseline-dirty");

    // Another checkout has the record, but not the digests that go with it.
    s.shell("rm -r .tforch/applied-inputs");
    assert_eq!(s.listing("db")["why"], "db/key.pem may have changed");
    s.expect("apply --auto-approve", 0, &[]);
    assert!(s.behind().is_empty());

    s.runbook(&["db, vars: {tier: 2}"], "");
    s.expect("run change.yaml --auto-approve", 0, &["db"]);
    assert_eq!(s.behind(), ["db"]);
    s.commit("Something newer");
    s.expect("apply --auto-approve", 0, &["db"]).lacks("baseline-dirty").lacks("older-commit");
    s.git("reset --quiet --hard HEAD~1");
    s.expect("plan db", 0, &[]).blames("older-commit", "db");
}

#[test]
fn a_secret_of_a_state_that_was_made_anew_is_another_secret() {
    let s = Sandbox::new("tofu");
    s.stack("vault", &[], &[resource("core", ""), secret_output("key", "terraform_data.core.id")]);
    s.stack("app", &["vault"], &[holder("login", &read("vault", "key"))]);
    s.bring_up();
    s.shell("rm .state/vault.tfstate*");
    s.tforch("stacks --forget vault").exits(0);
    s.expect("apply vault --only --auto-approve", 0, &["vault"]);
    assert_eq!(s.behind(), ["app"]);
}

#[test]
fn what_is_only_about_a_secret_is_recorded_and_a_placeholder_that_was_filled_in_is_not() {
    let mut s = Sandbox::new("terraform");
    s.stack("app", &[], &[variable("password", "sensitive = true"), variable("token_ttl", ""), resource("core", "")]);
    s.write("app/terraform.tfvars", "password = \"CHANGEME\"\n");
    s.commit("Begin");
    s.replace("app/terraform.tfvars", "CHANGEME", "planted-secret-61c0de");
    s.environment.insert("TF_VAR_token_ttl", "30".into());
    s.expect("apply --auto-approve", 0, &["app"]);
    assert_eq!((&s.record("app")["inputs"]["./terraform.tfvars"], s.behind()), (&json!("private"), vec![]));
    s.environment.insert("TF_VAR_token_ttl", "60".into());
    assert_eq!(s.listing("app")["why"], "TF_VAR_token_ttl changed");
}

#[test]
fn the_line_endings_that_git_gives_a_checkout_are_no_change() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.shell("git config core.autocrlf true; rm net/main.tf app/main.tf; git checkout -q .");
    assert!(s.text("net/main.tf").contains("\r\n") && s.behind().is_empty());
    s.widen_range();
    assert_eq!(s.behind(), ["net"]);
}

#[test]
fn a_renamed_folder_does_not_shed_its_protection() {
    let s = Sandbox::new("tofu");
    s.stack("db", &[], &[resource("core", "triggers_replace = 1")]);
    s.write("tforch.yaml", "version: 1\nstacks:\n  - {match: db, protect: [terraform_data.core]}\n");
    s.bring_up();
    s.git("mv db store");
    s.expect("destroy store --auto-approve", 1, &[]).blames("invalid-config", "store");
    s.expect("apply store --auto-approve", 1, &[]).blames("invalid-config", "store");
    s.replace("tforch.yaml", "match: db", "match: store");
    s.expect("apply store --auto-approve", 0, &[]);
}

#[test]
fn a_branch_that_lacks_what_was_applied_is_warned_and_a_squashed_one_is_not() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    s.git("checkout -qb wider");
    s.widen_range();
    s.bring_up();
    s.git("checkout -q main");
    s.write("notes.md", "Elsewhere");
    s.commit("Take notes");
    s.expect("plan", 0, &[]).blames("older-commit", "net");
    s.git("merge -q --squash wider");
    s.commit("Widen the range");
    s.expect("plan net", 0, &[]).lacks("older-commit");
}

#[test]
fn a_consumer_whose_input_may_have_changed_does_not_join_unasked() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.write(".gitignore", s.text(".gitignore") + "*.auto.tfvars\n");
    s.add("app", &[variable("size", ""), holder("size", "var.size")]);
    s.write("app/own.auto.tfvars", "size = 1\n");
    s.bring_up();
    // As in another checkout.
    s.shell("rm -r .tforch/applied-inputs");
    s.widen_range();
    s.expect("apply net --auto-approve", 0, &["net"]).blames("reader-out-of-scope", "app");
}
