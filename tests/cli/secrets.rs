//! A value that is sensitive in any stack is masked everywhere, also where a consumer has lost the mark.

use crate::support::*;

on_both_engines!(
    a_secret_two_hops_away_stays_out_of_plans_errors_and_the_journal,
    a_secret_is_masked_when_encoded_ephemeral_or_quoted_by_an_error
);

const SECRET: &str = "opensesame-4711";

fn a_secret_two_hops_away_stays_out_of_plans_errors_and_the_journal(s: Sandbox) {
    s.stack("vault", &[], &[secret_output("key", "strrev(\"1174-emasesnepo\")")]);
    s.stack("relay", &["vault"], &[output("url", &format!("\"https://${{{}}}@db\"", read("vault", "key")))]);
    s.stack("app", &["relay"], &[holder("login", "\"none\"")]);
    s.deploy(&["vault", "relay", "app"]);
    let url = read("relay", "url");
    s.edit("app", "\"none\"", &url);
    s.add(
        "app",
        &[resource("keyed", &format!("for_each = toset([{url}])")), holder("number", &format!("tonumber({url})"))],
    );
    s.runbook(&["app, verify: [{run: grep -o 'https.*db' ../.state/app.tfstate; false}]"], "");
    s.screen("run change.yaml").exits(2).says("(sensitive)").never_says(SECRET);

    s.edit("app", &holder("number", &format!("tonumber({url})")), "");
    s.screen("plan-window --base main").exits(0).never_says(SECRET);
    s.screen("run change.yaml --full-plan").exits(4).says("input: \"none\" -> (sensitive)").never_says(SECRET);
    s.screen("run change.yaml --auto-approve").exits(3).says("verify-failed").never_says(SECRET);
    s.tforch("status change.yaml").exits(0).says("(sensitive)").never_says(SECRET);
    assert!(s.text(".state/app.tfstate").contains(SECRET));
    assert!(!s.text(".tforch/windows/change/journal.jsonl").contains(SECRET));
    assert_eq!(s.shell("find .tforch -maxdepth 0 -perm 700"), ".tforch");
}

#[test]
fn a_failed_apply_does_not_quote_a_secret() {
    let s = Sandbox::new("tofu");
    s.stack("vault", &[], &[secret_output("key", "strrev(\"1174-emasesnepo\")")]);
    s.stack("app", &["vault"], &[]);
    s.deploy(&["vault", "app"]);
    s.add("app", &[action("login", &format!("echo denied for ${{{}}}; exit 1", read("vault", "key")), "")]);
    s.runbook(&["app"], "");
    s.run().exits(3).says("denied for (sensitive)").never_says(SECRET);
}

#[test]
fn credentials_in_a_backend_block_reach_no_message() {
    let s = Sandbox::new("tofu");
    let settings = format!(
        "bucket = \"b\"\nkey = \"k\"\nsecret_key = \"{SECRET}\"\nendpoint = \"http://me:{SECRET}@127.0.0.1:1\"\nunheard_of = \"{SECRET}\""
    );
    s.write("net/main.tf", backend("s3", &settings));
    s.commit("Add the stack");
    s.tforch("graph").exits(0).never_says(SECRET);
    s.runbook(&["net"], "");
    s.refuses(2).blames("no-access", "net").never_says(SECRET);
}

#[test]
fn a_secret_stays_masked_through_a_resource_and_after_it_is_renamed() {
    let s = Sandbox::new("tofu");
    s.stack("vault", &[], &[secret_output("dsn", "strrev(\"1174-emasesnepo\")")]);
    s.stack("relay", &["vault"], &[holder("copy", &read("vault", "dsn")), output("url", "terraform_data.copy.output")]);
    s.stack("app", &["relay"], &[holder("login", &format!("\"one ${{{}}}\"", read("relay", "url")))]);
    s.deploy(&["vault", "relay", "app"]);
    s.edit("app", "one", "two");
    s.runbook(&["app"], "");
    s.screen("run change.yaml --full-plan")
        .exits(4)
        .says("\"one (sensitive)\" -> \"two (sensitive)\"")
        .never_says(SECRET);

    s.stack("vault", &[], &[secret_output("dsn_v2", "\"another-value\"")]);
    s.edit("relay", "outputs.dsn", "outputs.dsn_v2");
    s.runbook(&["vault", "relay", "app"], "");
    s.run_until("vault");
    s.run_until("relay").never_says(SECRET);
    s.screen("run change.yaml --full-plan").exits(4).never_says(SECRET).never_says("another-value");
}

fn a_secret_is_masked_when_encoded_ephemeral_or_quoted_by_an_error(mut s: Sandbox) {
    s.write(".git/info/exclude", "*.auto.tfvars\n");
    s.stack("vault", &[], &[secret_output("key", "strrev(\"@ />&<\\\" emasesnepo\")")]);
    s.stack("app", &["vault"], &["variable \"token\" {\nephemeral = true\ndefault = 1\n}\n".into()]);
    s.deploy(&["vault", "app"]);
    let (code, key) = (s.text("app/main.tf"), read("vault", "key"));
    s.write("app/private.auto.tfvars", "token = \"opensesame-2\"\n");
    s.environment.insert("CONSUL_HTTP_AUTH", "me:opensesame-3".into());
    let failing = "app, verify: [{run: 'cat private.auto.tfvars; echo ${CONSUL_HTTP_AUTH#*:}; false'}]";
    s.runbook(&[failing], "");

    s.write("app/peer.auto.tfvars", "peer = \"opensesame-4\"\n");
    s.add("app", &["variable \"peer\" { sensitive = true }\n".into(), holder("x", "cidrhost(var.peer, 1)")]);
    s.refuses(2).blames("plan-failed", "app").never_says("opensesame");
    s.shell("rm app/peer.auto.tfvars");
    s.write("app/main.tf", code.clone() + &module("shared", "git::http://ci:opensesame-5@127.0.0.1:1/shared.git"));
    s.refuses(2).blames("no-access", "app").never_says("opensesame");

    s.write(
        "app/main.tf",
        code + &holder("x", &format!("\"as ${{jsonencode([{key}])}} ${{urlencode({key})}} plain\"")),
    );
    s.screen("run change.yaml --full-plan").exits(4).says(" plain").never_says("opensesame");
    s.run().exits(3).says("token = ").never_says("opensesame");
    assert!(!s.text(".tforch/windows/change/journal.jsonl").contains("opensesame"));
}

#[test]
fn a_secret_is_masked_as_the_key_of_a_map() {
    let s = Sandbox::new("tofu");
    let tokens = secret_output("tokens", "{OpenSesame42 = \"first-user\", fallback = \"second-user\"}");
    s.stack("vault", &[], &[secret_output("key", "\"opensesame\""), tokens]);
    let each = format!("for_each = {}\ninput = \"reader\"", read("vault", "tokens"));
    s.stack(
        "app",
        &["vault"],
        &[output("roles", &format!("{{({}) = \"reader\"}}", read("vault", "key"))), resource("user", &each)],
    );
    s.deploy(&["vault", "app"]);
    s.edit("app", "reader", "writer");
    s.runbook(&["app"], "");
    let shown = s.screen("run change.yaml --auto-approve").exits(0).says("user[\"fallback\"]").all();
    assert!(!(shown + &s.text(".tforch/windows/change/journal.jsonl")).to_lowercase().contains("opensesame"));
}
