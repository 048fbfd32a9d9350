//! Findings that large repositories once got by the hundred: the false ones are gone, and the true ones are said once.

use crate::support::*;

fn number_of(code: &str, outcome: &Outcome) -> usize {
    outcome.list("findings", "code").iter().filter(|it| *it == code).count()
}

fn with_prefix(s: &Sandbox, name: &str, prefix: &str) {
    let settings = format!("bucket = \"b\"\nkey = \"terraform.tfstate\"\nworkspace_key_prefix = \"{prefix}\"");
    s.write(&format!("{name}/main.tf"), backend("s3", &settings));
}

#[test]
fn stacks_with_prefixes_of_their_own_share_only_the_default_workspace() {
    let s = Sandbox::new("tofu");
    ["a", "b", "c"].iter().for_each(|name| with_prefix(&s, name, name));
    s.commit("Begin");
    assert_eq!(number_of("unlisted-workspaces", &s.tforch("check").exits(0).lacks("duplicate-state")), 1);
    s.runbook(&["a"], "");
    s.tforch("check change.yaml").exits(2).blames("duplicate-state", "a").says("workspaces: [");

    s.write("tforch.yaml", "version: 1\nstacks: [{match: '*', workspaces: [prod]}]\n");
    s.tforch("check").lacks("duplicate-state").lacks("unlisted-workspaces");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: '*', workspaces: [default, prod]}]\n");
    assert_eq!(number_of("duplicate-state", &s.tforch("check")), 3);

    s.write("tforch.yaml", "version: 1\n");
    with_prefix(&s, "c", "b");
    assert_eq!(number_of("duplicate-state", &s.tforch("check").blames("duplicate-state", "c")), 2);
}

#[test]
fn modules_in_a_package_that_is_not_installed_take_one_note() {
    let s = Sandbox::new("tofu");
    let parts = ["a", "b", "c"].map(|name| module(name, &format!("./.terraform/modules/library/{name}")));
    s.stack("app", &[], &[module("library", "git::https://git.example/library.git?ref=v1"), parts.concat()]);
    let graph = s.tforch("graph").exits(0);
    assert_eq!(graph.list("findings", "severity"), ["note"]);

    // Once the package is there, a path that leads nowhere in it is a fault of its own.
    ["a", "b"].iter().for_each(|name| s.write(&format!("app/.terraform/modules/library/{name}/main.tf"), ""));
    assert_eq!(s.tforch("graph").says("module \\\"c\\\"").list("findings", "severity"), ["warning", "note"]);
}

#[test]
fn a_backend_with_no_bucket_may_have_any_prefix() {
    let s = Sandbox::new("tofu");
    s.stack("app", &[], &[reference("net", "gcs", "bucket = \"b\"\nprefix = \"prod/net\"")]);
    s.write("net/main.tf", backend("gcs", ""));
    s.tforch("graph").lacks("external-state").blames("unresolved-reference", "app");
    s.write("net/main.tf", backend("gcs", "bucket = \"b\"\nprefix = \"net\""));
    s.tforch("graph").lacks("unresolved-reference").blames("external-state", "app");
}

#[test]
fn a_state_that_is_named_after_a_folder_with_no_path_is_not_external() {
    let s = Sandbox::new("tofu");
    s.write("net/main.tf", backend("local", ""));
    s.stack("app", &["net"], &[]);
    s.tforch("graph").lacks("external-state").blames("unresolved-reference", "app").says("tforch init");
    s.stack("app", &["network"], &[]);
    s.tforch("graph").lacks("unresolved-reference").blames("external-state", "app");
}

#[test]
fn one_cause_is_said_once_to_people_and_each_time_to_scripts() {
    let s = Sandbox::new("tofu");
    let reading =
        |name: &str| [variable(name, ""), reference("net", "s3", &format!("bucket = var.b\nkey = var.{name}"))];
    (0..12).for_each(|at| s.stack(&format!("app{at}"), &[], &reading("key")));
    s.stack("odd", &[], &reading("other"));
    let screen = s.screen("graph").exits(0).says("12 references cannot be resolved, because var.key has no value");
    let screen = screen.says("`tforch init` looks for").says("cannot tell which state odd reads");
    assert_eq!(screen.stderr.matches("[unresolved-reference]").count(), 2);
    assert_eq!(s.screen("check --format github").stdout.matches("title=unresolved-reference").count(), 2);

    assert_eq!(number_of("unresolved-reference", &s.tforch("graph")), 13);
    assert_eq!(s.screen("check --only unresolved-reference").stdout.matches("[unresolved-reference]").count(), 13);
    assert_eq!(s.screen("check --format sarif").stdout.matches("\"ruleId\": \"unresolved-reference\"").count(), 13);
}
