//! `check` passes only for code that it has seen.

use serde_json::json;

use crate::support::*;

#[test]
fn a_check_that_saw_no_stack_fails() {
    let s = Sandbox::new("tofu");
    s.write("live/terragrunt.stack.hcl", "unit \"app\" {\n  source = \"../units/app\"\n  path = \"app\"\n}\n");
    s.commit("Base");
    s.screen("check --base main").exits(2).says("no-stacks").says("terragrunt stack generate").never_says("Passed");
    s.stack("net", &[], &[]);
    s.screen("check --base main").exits(0).says("Terragrunt's configuration is not seen");
    s.commit("Add a stack");
    s.shell("rm -r net");
    s.tforch("check --base main").lacks("no-stacks").blames("stack-removed", "net");
}

#[test]
fn code_that_was_unreadable_at_the_base_blocks_only_a_change_that_removes_an_output() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.write("web/main.tf", "resource \"half\n");
    s.commit("Base");
    s.add("net", &[output("more", "1")]);
    assert_eq!(s.tforch("check --base main").exits(0).json()["complete"], false);
    s.edit("net", "output \"id\"", "output \"name\"");
    s.tforch("check --base main").exits(2).finds("parse-error", json!({"file": "web/main.tf"}));
}

#[test]
fn a_chain_of_modules_is_read_to_its_end_or_reported() {
    for (depth, code) in [(150, "missing-output"), (520, "limit-exceeded")] {
        let s = Sandbox::new("tofu");
        s.stack("net", &[], &[output("range", "1")]);
        s.stack("app", &[], &[module("next", "../modules/0")]);
        for at in 0..depth {
            s.write(&format!("modules/{at}/main.tf"), module("next", &format!("../{}", at + 1)));
        }
        let last = reference("net", "local", &state_of("net")) + &holder("x", &read("net", "range"));
        s.write(&format!("modules/{depth}/main.tf"), last);
        s.commit("Base");
        s.edit("net", "range", "other");
        s.tforch("check --base main").exits(2).finds(code, json!({"severity": "error"}));
    }
}

#[test]
fn each_sarif_result_has_a_fingerprint_of_its_own_that_survives_a_shift() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[]);
    let reads = ["x", "y"].map(|name| holder(name, &read("net", "gone")));
    let hashes = |before: &str| {
        s.stack("app", &["net"], &[before.into(), reads.concat(), holder("z", &read("net", "lost"))]);
        let results = s.screen("check --format sarif").json()["runs"][0]["results"].as_array().unwrap().clone();
        let hash = |result: &serde_json::Value| result["partialFingerprints"]["primaryLocationLineHash"].to_string();
        let hashes: std::collections::BTreeSet<_> = results.iter().map(hash).collect();
        assert!(results.len() > 1 && hashes.len() == results.len());
        hashes
    };
    assert_eq!(hashes(""), hashes("\n\n"));
}
