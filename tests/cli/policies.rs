//! A policy never passes because it did not really run. What conftest does is the same for both engines' plans.

use serde_json::json;

use crate::support::*;

const RULE: &str = "package names\n\ndeny contains \"the name is taken\" if {\n  some it in input.resource_changes\n  it.name in data.taken\n}\n";

fn guarded() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", "version: 1\npolicies: [policy]\n");
    s.write("policy/names.rego", RULE);
    s.stack("app", &[], &[resource("idle", "")]);
    s.deploy(&["app"]);
    s.add("app", &[resource("admin", "")]);
    s.runbook(&["app"], "");
    s
}

#[track_caller]
fn denies(s: &Sandbox, words: &str) {
    s.tforch("rehearse change.yaml").exits(2).blames("policy-denied", "app").says(words);
}

#[test]
fn a_policy_gets_its_data_or_denies() {
    let mut s = guarded();
    denies(&s, "data.taken, which is not there");
    s.write("shared/names.json", "{\"taken\": [\"admin\"]}");
    s.write("conftest.toml", "data = [\"shared\"]\n");
    denies(&s, "the name is taken");
    s.write("conftest.toml", "");
    s.environment.insert("CONFTEST_DATA", "shared".into());
    denies(&s, "the name is taken");
    s.environment.remove("CONFTEST_DATA");

    // Samples for the policy's own tests are no data, and would conflict with each other.
    s.write("policy/samples/one.json", "{\"format_version\": \"1.1\", \"name\": \"taken\"}");
    s.write("policy/samples/two.json", "{\"format_version\": \"1.2\", \"name\": \"free\"}");
    s.write("policy/lists/names.yaml", "taken: [admin]\n");
    denies(&s, "the name is taken");
    s.write("policy/lists/names.yaml", "taken: []\n");
    s.write("conftest.toml", "data = [\"policy/lists\"]\n");
    s.run().exits(0);
}

#[test]
fn no_setting_of_conftest_switches_a_policy_off() {
    let mut s = guarded();
    s.write("policy/data.json", "{\"taken\": [\"admin\"]}");
    s.write("lenient/names.rego", "package names\n\ndeny contains \"never\" if false\n");
    let settings = "combine = true\nno-fail = true\nnamespace = \"other\"\nall-namespaces = false\nignore = \".*\"\n\
                    parser = \"ini\"\noutput = \"tap\"\nquiet = true\npolicy = \"lenient\"\nupdate = [\"./lenient\"]\n";
    s.write("conftest.toml", settings);
    s.environment.extend([("CONFTEST_COMBINE", "true".into()), ("CONFTEST_POLICY", "lenient".into())]);
    denies(&s, "the name is taken");
    assert_eq!(s.text("policy/names.rego"), RULE);

    s.write("conftest.toml", "combine = \n");
    denies(&s, "cannot read conftest.toml");
    s.write("conftest.toml", "rego-version = \"v0\"\nfail-on-warn = true\n");
    s.write(
        "policy/names.rego",
        "package names\n\nwarn[\"old syntax\"] {\n  data.taken[_] == input.resource_changes[_].name\n}\n",
    );
    denies(&s, "old syntax");
    s.write("conftest.toml", settings);
    s.write("policy/names.rego", RULE.replace("deny", "denied"));
    denies(&s, "gave no verdict");
    s.write("policy/names.rego", RULE);
    s.edit("app", "admin", "guest");
    s.tforch("rehearse change.yaml").exits(0).finds("ignored-setting", json!({})).lacks("policy-denied");
}
