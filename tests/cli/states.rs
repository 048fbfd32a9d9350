//! Backups, their differences and their restoring, and states that are encrypted.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_restore_explains_itself_and_never_forces, an_ephemeral_variable_is_given_again_at_the_apply);

fn restore(s: &Sandbox, source: &str) -> Outcome {
    s.tforch(&format!("state restore net {source} --reason 'A test.' --auto-approve"))
}

fn a_restore_explains_itself_and_never_forces(s: Sandbox) {
    s.deployed_pair();
    let first = s.state("net");
    s.tforch("state backup net").exits(0);
    s.widen_range();
    s.add("net", &[resource("later", "")]);
    s.deploy(&["net"]);
    assert_eq!(s.tforch("state diff net").exits(0).list("added", "address"), ["terraform_data.later"]);
    let live = s.state("net");
    let preview = s.screen("state restore net latest --reason 'A test.'").exits(4).says("is below the live one");
    preview.says("UNTRACKED terraform_data.later (id ").says("output.range (read by app)").says("@acme/app, @acme/net");
    assert_eq!(s.state("net"), live);

    let restored = restore(&s, "latest").exits(0).says("create terraform_data.later").json();
    let now = s.state("net");
    assert!(now["serial"] == restored["resulting_serial"] && now["serial"].as_u64() > live["serial"].as_u64());
    assert_eq!((&now["outputs"], &now["lineage"]), (&first["outputs"], &live["lineage"]));
    assert!(s.text(restored["backup"].as_str().unwrap()).contains("later") && !s.text("../calls").contains("force"));

    let mut edited = live.clone();
    edited["serial"] = now["serial"].clone();
    s.write("../equal.json", edited.to_string());
    s.screen("state restore net ../equal.json --reason 'A test.'").exits(4).says("and other content");
    edited["lineage"] = "another".into();
    s.write("../foreign.json", format!("\u{feff}{edited:#}").replace('\n', "\r\n"));
    restore(&s, "../foreign.json").exits(2).blames("lineage-changed", "net");
    restore(&s, "../foreign.json --other-lineage").exits(0);
    assert_eq!(s.state("net")["lineage"], live["lineage"]);
    s.assert_converged(&["net"]);

    s.write("../cut.json", "{\n\"version\": 4,\n\"seri");
    restore(&s, "../cut.json").exits(1).finds("invalid-state", json!({"line": 3}));
    restore(&s, "nowhere").exits(1).says("tforch state list net");
}

#[test]
fn only_the_newest_backups_are_kept_and_those_of_an_open_window() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.write("tforch.yaml", "version: 1\nbackups: {keep: 1}\n");
    s.runbook(&["net", "app"], "");
    s.run_until("net");
    let back_up = || s.tforch("state backup net").exits(0).json()["backup"]["name"].clone();
    let kept = || s.tforch("state list net").exits(0).list("backups", "name");
    let (_, latest) = (back_up(), back_up());
    assert!(kept().len() == 2 && kept()[0] == latest);
    s.run().exits(0);
    assert_eq!(json!([back_up()]), json!(kept()));
}

#[test]
fn an_encrypted_state_goes_through_a_window_and_is_never_left_in_clear() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase = var.passphrase
          iterations = 200000
          hash_function = "sha256"
        }
        method "aes_gcm" "gcm" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.gcm }
        plan { method = method.aes_gcm.gcm }
      }
    }
    variable "passphrase" { sensitive = true }
    "#;
    s.stack("vault", &[], &[encryption.into(), holder("key", "upper(\"planted-secret\")"), holder("version", "1")]);
    s.write("vault/terraform.tfvars", "passphrase = \"a-dummy-passphrase\"");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: vault, workspaces: [prod]}]\n");
    s.edit("vault", &backend("local", &state_of("vault")), &backend("local", "workspace_dir = \"../.state\""));
    s.by_hand("vault", "workspace new prod");
    s.deploy(&["vault"]);
    s.edit("vault", "input = 1", "input = 2");
    s.runbook(&["vault@prod, verify: [{run: 'test -f $HOME/fine'}]"], "");
    let in_clear = || s.shell("grep -rl PLANTED-SECRET .tforch .state || true");
    s.tforch("run change.yaml").exits(4);
    assert_eq!(in_clear(), "");
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml").exits(3).blames("verify-failed", "vault@prod").lacks("stale-plan");
    assert_eq!(in_clear(), "");
    assert_eq!(s.tforch("state diff vault@prod").exits(0).list("changed", "address"), ["terraform_data.version"]);
    s.tforch("state restore vault@prod latest --reason 'A test.' --auto-approve")
        .exits(0)
        .says("update terraform_data.version");
    assert_eq!(in_clear(), "");
    s.write("tforch.yaml", s.text("tforch.yaml") + "backups: {in_clear: true}\n");
    assert_eq!(s.tforch("state backup vault@prod").exits(0).json()["backup"]["file"], in_clear());
}

fn an_ephemeral_variable_is_given_again_at_the_apply(mut s: Sandbox) {
    s.pair_of_stacks();
    s.add("net", &["variable \"token\" { ephemeral = true }\n".into()]);
    s.environment.insert("TF_VAR_token", "first-token".into());
    s.deploy(&["net", "app"]);
    s.widen_range();
    s.add("net", &[action("login", "echo ${var.token} >$HOME/used", "")]);
    s.runbook(&["net", "app"], "");
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    s.environment.insert("TF_VAR_token", "second-token".into());
    s.tforch("run change.yaml --until net").exits(4).never_says("second-token");
    assert_eq!(s.text("../used"), "second-token\n");
}
