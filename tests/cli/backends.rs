//! Where a backend keeps a state, and which of its settings are secrets.

use serde_json::json;

use crate::support::*;

fn producer(s: &Sandbox, name: &str, kind: &str, settings: &str) {
    s.write(&format!("{name}/main.tf"), backend(kind, settings) + &output("id", "1"));
}

/// The edges, each with its confidence, once `app` reads a state with these settings.
fn edges_to(s: &Sandbox, kind: &str, settings: &str) -> Vec<String> {
    s.write("app/main.tf", reference("net", kind, settings) + &output("seen", &read("net", "id")));
    let graph = s.tforch("graph").exits(0);
    let edges = graph.list("edges", "producer").into_iter().zip(graph.list("edges", "confidence"));
    edges.map(|(producer, confidence)| format!("{producer} {confidence}")).collect()
}

#[test]
fn an_empty_workspace_prefix_is_not_the_default_one() {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: '{bare,usual}', workspaces: [prod]}]\n");
    producer(&s, "bare", "s3", "bucket = \"b\"\nkey = \"k\"\nworkspace_key_prefix = \"\"");
    producer(&s, "usual", "s3", "bucket = \"b\"\nkey = \"k\"");
    assert_eq!(edges_to(&s, "s3", "bucket = \"b\"\nkey = \"prod/k\""), ["bare@prod exact"]);
    assert_eq!(edges_to(&s, "s3", "bucket = \"b\"\nkey = \"env:/prod/k\""), ["usual@prod exact"]);
}

#[test]
fn a_cluster_is_compared_by_context_or_by_host_and_inferred_across_them() {
    let s = Sandbox::new("tofu");
    producer(&s, "net", "kubernetes", "secret_suffix = \"net\"\nconfig_context = \"prod\"");
    let by = |setting: &str| edges_to(&s, "kubernetes", &format!("secret_suffix = \"net\"\n{setting}"));
    assert_eq!(by("config_context = \"prod\""), ["net exact"]);
    assert_eq!(by("host = \"https://127.0.0.1:6443\""), ["net inferred"]);
    assert!(by("config_context = \"test\"").is_empty());
}

#[test]
fn an_oci_state_is_known_by_its_namespace_bucket_key_and_workspace() {
    let s = Sandbox::new("tofu");
    let at = |namespace: &str, key: &str| format!("namespace = \"{namespace}\"\nbucket = \"b\"\nkey = \"{key}\"");
    producer(&s, "net", "oci", &at("acme", "net"));
    assert_eq!(edges_to(&s, "oci", &at("acme", "net")), ["net exact"]);
    assert_eq!(edges_to(&s, "oci", &at("acme", "tf-state-env/prod/net")), ["net@prod exact"]);
    assert!(edges_to(&s, "oci", &at("other", "net")).is_empty());
}

#[test]
fn a_backend_rule_needs_a_backend_block() {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: '**', backend: {path: ../.state/net.tfstate}}]\n");
    s.write("net/main.tf", resource("core", ""));
    s.write("modules/spare/main.tf", resource("core", ""));
    s.tforch("graph").finds("ignored-setting", json!({"file": "net/main.tf"})).never_says("modules/spare");
    s.add("net", &[backend("local", "")]);
    s.tforch("graph").exits(0).lacks("ignored-setting");
}

#[test]
fn a_password_or_a_header_in_a_backend_is_reported_and_never_shown() {
    let s = Sandbox::new("tofu");
    let http = |header: &str| format!("address = \"http://127.0.0.1:1/net\"\nheaders = {{ {header} }}");
    for (kind, settings) in [
        ("consul", "path = \"net\"\nhttp_auth = \"deploy:open-sesame\"".to_owned()),
        ("http", http("Authorization = \"Bearer open-sesame\"")),
        ("http", http("\"X-Api-Key\" = \"open-sesame\"")),
    ] {
        producer(&s, "net", kind, &settings);
        s.commit("Add");
        s.tforch("check").exits(0).finds("written-credential", json!({})).never_says("open-sesame");
        s.screen("checklist net --move-key next --patch expand").never_says("open-sesame");
    }
    producer(&s, "net", "http", &http("\"X-Team\" = \"platform\""));
    s.tforch("check").exits(0).lacks("written-credential");
}
