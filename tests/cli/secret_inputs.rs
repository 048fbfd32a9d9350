//! Secret variables and ignored files are inputs, though no digest of them can be compared outside the checkout.

use crate::support::*;

on_both_engines!(a_rotated_secret_voids_the_approval_and_then_the_finished_window);

fn secret_variable(name: &str) -> String {
    format!("variable \"{name}\" {{\nsensitive = true\ndefault = \"\"\n}}\n")
}

fn a_rotated_secret_voids_the_approval_and_then_the_finished_window(mut s: Sandbox) {
    s.write(".gitignore", s.text(".gitignore") + "*.pem\n");
    s.stack("app", &[], &[resource("idle", "")]);
    s.deploy(&["app"]);
    s.write("app/key.pem", "first-key");
    let uses = holder("database", "[var.password, sensitive(file(\"key.pem\"))]");
    s.add("app", &[secret_variable("password"), secret_variable("token"), uses]);
    s.runbook(&["app"], "");
    s.environment.insert("TF_VAR_password", "first-password".into());
    s.environment.insert("TF_VAR_token", "first-token".into());
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    s.environment.insert("TF_VAR_password", "second-password".into());
    s.tforch("run change.yaml").exits(4).blames("stale-plan", "app").says("TF_VAR_password").never_says("-password");
    s.run().exits(0);
    assert!(s.state("app").to_string().contains("second-password"));

    let calls = s.text("../calls").matches("plan app").count();
    s.run().exits(0);
    assert_eq!(s.text("../calls").matches("plan app").count(), calls);
    // A secret that reaches no resource leaves nothing to apply.
    s.environment.insert("TF_VAR_token", "second-token".into());
    s.run().exits(0);
    s.write("app/key.pem", "second-key");
    s.refuses(2).says("window-reused").says("key.pem");
    s.write("app/key.pem", "first-key");

    // Another checkout has another key, so there only a plan can tell.
    s.shell("rm -r .tforch/keys");
    s.run().exits(0);
    s.environment.insert("TF_VAR_password", "third-password".into());
    s.refuses(2).says("window-reused").never_says("-password");
}
