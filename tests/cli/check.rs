//! The check for pull requests.

use serde_json::{Value, json};

use crate::support::*;

fn committed_pair() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.write("tforch.yaml", "version: 1\nignore: [shared-local-state, unused-output]\n");
    s.commit("Base");
    s
}

const RANGE: &str = "output \"range\" { value = \"10.0.0.0/16\" }\n";

#[test]
fn only_the_removal_of_what_is_read_fails_and_no_engine_runs() {
    let s = committed_pair();
    s.edit("net", &output("id", "terraform_data.core.id"), "");
    assert_eq!(s.tforch("check --base main").exits(0).json()["findings"], json!([]));
    s.edit("net", "\"range\"", "\"cidr\"");
    let source = format!("input = {}", read("net", "range"));
    let place = json!({"stack": "app", "output": "range", "file": "app/main.tf", "line": 13, "owners": ["@acme/app"], "source": source});
    s.tforch("check --base main").exits(2).finds("missing-output", place);
    s.screen("check --base main").exits(2).says(&source).says("tforch checklist net --rename range=cidr");
    assert!(s.text("../calls").is_empty() && !s.root.join(".tforch").exists());
}

#[test]
fn a_fault_that_the_base_had_is_a_warning_even_after_its_folder_moves() {
    let s = committed_pair();
    s.add("app", &[holder("typo", &read("net", "rang"))]);
    s.write("other/main.tf", "resource {{");
    s.tforch("check").exits(2).says("Did you mean range?");
    s.tforch("check --base main").exits(2).finds("parse-error", json!({"severity": "error"}));
    s.commit("Break it");
    s.git("mv app shop");
    let old = json!({"severity": "warning", "at_base": true});
    s.tforch("check --base main")
        .exits(0)
        .finds("missing-output", old.clone())
        .finds("parse-error", old)
        .lacks("stack-removed");
}

#[test]
fn a_fallback_is_an_error_only_when_this_change_removes_the_output() {
    let s = committed_pair();
    s.edit("app", &read("net", "range"), &format!("try({}, {}, 1)", read("net", "range"), read("net", "never")));
    s.tforch("check --base main").exits(0).finds("silent-fallback", json!({"output": "never", "severity": "warning"}));
    s.edit("net", RANGE, "");
    s.tforch("check --base main").exits(2).finds("silent-fallback", json!({"output": "range", "severity": "error"}));
}

#[test]
fn an_unresolved_reference_that_may_read_a_removed_output_is_named() {
    let s = committed_pair();
    s.stack("vague", &[], &[reference("it", "local", "path = var.path"), holder("x", &read("it", "id"))]);
    s.commit("Add a consumer");
    s.tforch("check --base main").lacks("missing-output");
    s.edit("net", "output \"id\"", "output \"name\"");
    s.tforch("check --base main").exits(0).blames("missing-output", "vague");
}

#[test]
fn a_broken_producer_file_blames_no_consumer() {
    let s = committed_pair();
    s.add("net", &["output {{".into()]);
    s.tforch("check --base main").exits(2).lacks("missing-output").lacks("state-moved").lacks("stack-removed");
}

#[test]
fn changes_of_kind_mark_and_value_are_told_apart() {
    let s = committed_pair();
    let with = |block: &str| {
        s.git("checkout -- net");
        s.edit("net", RANGE, block);
        s.tforch("check --base main")
    };
    with(&output("range", "\"10.1.0.0/16\"")).exits(0).blames("output-changed", "app");
    with(&secret_output("range", "\"10.0.0.0/16\"")).exits(0).blames("output-now-sensitive", "app");
    with(&output("range", "terraform_data.core.output")).exits(0).lacks("output-type-changed");
    with(&output("range", "null")).exits(2).blames("missing-output", "app");
    let at_reader = json!({"file": "app/main.tf", "owners": ["@acme/app"]});
    with(&output("range", "terraform_data.core[*].id")).exits(2).finds("output-type-changed", at_reader);
    s.runbook(&["net, outputs: {retyped: [range]}", "app"], "");
    s.tforch("check change.yaml").exits(0);
}

#[test]
fn a_state_that_moves_or_goes_must_take_its_consumers_along() {
    let s = committed_pair();
    s.edit("net", "net.tfstate", "net-v2.tfstate");
    s.tforch("check --base main").exits(2).blames("state-moved", "app").blames("backend-changed", "net");
    s.edit("app", "net.tfstate", "net-v2.tfstate");
    s.tforch("check --base main").exits(0).blames("backend-changed", "net");

    s.edit("app", "net-v2", "net-v3");
    s.tforch("check --base main").exits(2).blames("state-moved", "app");
    s.git("checkout -- net");
    s.tforch("check --base main").exits(0).finds("external-state", json!({"severity": "warning"}));

    s.git("checkout -- .");
    s.git("rm -rq net");
    s.tforch("check --base main").exits(2).blames("missing-output", "app").blames("stack-removed", "net");
    s.write("tforch.yaml", "version: 1\nexternal: [.state/net.tfstate]\n");
    s.tforch("check --base main").exits(0);
}

#[test]
fn a_runbook_is_checked_for_scope_and_order() {
    let s = committed_pair();
    s.widen_range();
    let with = |steps: &[&str]| {
        s.runbook(steps, "");
        s.tforch("check change.yaml")
    };
    with(&["net"]).exits(2).blames("reader-out-of-scope", "app");
    with(&["app", "net"]).exits(2).blames("wrong-order", "app");
    with(&["app"]).exits(0).blames("edited-without-step", "net");
    with(&["net, outputs: {present: [nothing]}", "app"]).exits(2).blames("contract-broken", "net");
    with(&["nett"]).exits(1).says("Did you mean net?");
    assert_eq!(with(&["net", "app"]).exits(0).json()["findings"], json!([]));
    assert!(s.text("../calls").is_empty());
}

#[test]
fn each_lint_is_found_and_its_innocent_twin_is_not() {
    let s3 = |rest: &str| backend("s3", &format!("bucket = \"b\"\nkey = \"k\"\n{rest}"));
    let module = |rest: &str| format!("{}module \"m\" {{\n{rest}\n}}\n", s3(""));
    let store = |rest: &str| format!("{}resource \"aws_db_instance\" \"main\" {{\n{rest}\n}}\n", s3(""));
    let ignoring = |comment: &str| store(&format!("lifecycle {{\nignore_changes = [\ntags, {comment}\n]\n}}"));
    let cases = [
        ("no-locking", s3("use_lockfile = false"), s3("use_lockfile = true")),
        ("no-locking", backend("http", "address = \"http://h/s\""), backend("s3", "")),
        ("unencrypted-state", s3(""), s3("encrypt = true")),
        ("written-credential", s3("secret_key = \"hunter2-hunter2\""), s3("skip_credentials_validation = true")),
        (
            "written-credential",
            backend("pg", "conn_str = \"postgres://me:hunter2@h/d\""),
            backend("pg", "conn_str = \"postgres://h/d\""),
        ),
        (
            "unpinned-module",
            module("source = \"a/b/aws\"\nversion = \">= 1\""),
            module("source = \"a/b/aws\"\nversion = \"~> 1.2\""),
        ),
        (
            "unpinned-module",
            module("source = \"git::https://me:hunter2@h/r?ref=main\""),
            module("source = \"git::https://h/r?ref=v1\""),
        ),
        ("unprotected-data", store(""), store("lifecycle { prevent_destroy = true }")),
        ("unprotected-data", store("deletion_protection = false"), store("deletion_protection = var.is_live")),
        ("unexplained-ignore", ignoring(""), ignoring("# Set by the cost tool.")),
        ("no-lock-file", store(""), s3("")),
        ("unused-reference", reference("it", "s3", ""), reference("it", "s3", "") + &holder("x", &read("it", "a"))),
        ("unused-output", s3("") + &output("a", "1"), s3("")),
    ];
    let s = Sandbox::new("tofu");
    for (code, risky, innocent) in cases {
        s.write("stack/main.tf", risky);
        s.tforch("check").exits(0).blames(code, "stack").never_says("hunter2");
        s.write("stack/main.tf", innocent);
        s.tforch("check").exits(0).lacks(code);
    }
}

#[test]
fn states_and_real_plans_in_git_and_secrets_across_states_are_found() {
    let s = Sandbox::new("tofu");
    s.stack("db", &[], &[secret_output("password", "\"x\"")]);
    s.stack("app", &["db"], &[holder("x", &read("db", "password"))]);
    s.by_hand("db", "plan -out=tfplan");
    s.write("docs/plan.md", "We plan to.");
    s.write("old.tfstate", "{}");
    s.tforch("check").lacks("state-in-git").blames("sensitive-read", "app").blames("shared-local-state", "db");
    s.git("add --force db/tfplan docs old.tfstate");
    assert_eq!(s.tforch("check --only state-in-git").list("findings", "file"), ["db/tfplan", "old.tfstate"]);
}

#[test]
fn warnings_can_be_switched_off_and_errors_cannot() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.edit("net", "backend \"local\" {", "backend \"local\" { # tforch:ignore shared-local-state: one laptop");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: net, ignore: [unused-output]}]\n");
    let quiet = s.tforch("check").exits(0).json();
    assert_eq!((&quiet["findings"], &quiet["ignored"]), (&json!([]), &json!(2)));
    s.add("app", &[format!("# tforch:ignore missing-output\n{}", output("x", &read("net", "gone")))]);
    s.tforch("check").exits(2).blames("unused-output", "app");
    s.replace("tforch.yaml", "unused-output", "unused-outputs");
    s.tforch("check").exits(1).finds("invalid-config", json!({"line": 2})).says("did you mean unused-output?");
}

#[test]
fn many_small_findings_are_counted_and_not_listed() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &(0..40).map(|number| output(&format!("o{number}"), "1")).collect::<Vec<_>>());
    assert!(s.screen("check").exits(0).says("40     note[unused-output]").stdout.lines().count() < 14);
    s.screen("check --only unused-output").says("o39");
    s.screen("check --only unused-outpt").exits(1).says("did you mean unused-output?");
}

#[test]
fn annotations_and_sarif_name_files_from_the_top_and_keep_text_as_text() {
    let s = Sandbox::new("tofu");
    s.write("infra/tforch.yaml", "version: 1\n");
    s.stack("infra/net", &[], &[]);
    s.write(
        "infra/a, 100%/main.tf",
        reference("net", "local", &state_of("infra/net")) + &holder("x", &read("net", "gone")),
    );
    let annotations = s.screen("-C infra check --format github").exits(2).stdout;
    assert!(
        annotations
            .starts_with("::error file=infra/a%2C 100%25/main.tf,line=8,title=missing-output::a, 100%25 reads gone"),
        "{annotations}"
    );
    assert!(annotations.lines().all(|line| line.starts_with("::")));
    let sarif: Value = s.screen("-C infra check --format sarif").exits(2).json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "infra/a%2C%20100%25/main.tf"}, "region": {"startLine": 8}})
    );
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], "missing-output");
    s.screen("check --format json --base nowhere").exits(1).finds("unknown-base", json!({}));
}
