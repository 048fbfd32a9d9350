//! `tforch init`: what it makes of the files around the stacks, and how it treats `tforch.yaml`.

use crate::support::*;

pub fn s3_stack(s: &Sandbox, dir: &str, settings: &str, blocks: &[String]) {
    s.write(&format!("{dir}/main.tf"), backend("s3", settings) + &blocks.concat());
}

/// A reference to `net`, and a read of its `id`.
pub fn reading(settings: &str) -> String {
    reference("net", "s3", settings) + &output("seen", &read("net", "id"))
}

pub fn guesses(outcome: &Outcome) -> usize {
    outcome.json()["guesses"].as_array().unwrap().len()
}

/// Two accounts with the same keys, whose buckets are in files that only a script passes.
fn accounts(s: &Sandbox, names: [&str; 2]) {
    for (at, account) in names.iter().enumerate() {
        s.write(&format!("{account}/config/backend.tfvars"), format!("bucket = \"b{at}\"\n"));
        s.write(&format!("{account}/config/tags.tfvars"), "team = \"a\"\n");
        s3_stack(s, &format!("{account}/net"), "key = \"net.tfstate\"", &[output("id", "1")]);
        let blocks =
            [variable("bucket", ""), variable("team", ""), reading("bucket = var.bucket\nkey = \"net.tfstate\"")];
        s3_stack(s, &format!("{account}/app"), "key = \"app.tfstate\"", &blocks);
    }
}

#[test]
fn files_above_the_stacks_are_named_if_references_need_them() {
    let s = Sandbox::new("tofu");
    accounts(&s, ["one", "two"]);
    s.tforch("init --dry-run").exits(0);
    assert!(!s.root.join("tforch.yaml").exists());
    let screen = s.screen("init").exits(0).stdout.replace(s.root.to_str().unwrap(), "ROOT");
    insta::assert_snapshot!(screen);
    assert_eq!(s.tforch("graph").edges(), ["one/app <- one/net: id", "two/app <- two/net: id"]);
    assert_eq!(s.text("../calls"), "");
}

#[test]
fn an_existing_file_is_left_as_it_is() {
    let s = Sandbox::new("tofu");
    accounts(&s, ["one", "two"]);
    s.write("tforch.yaml", "version: 1 # ours\n");
    s.screen("init").exits(0).says("Nothing was written").says("{dir.0}/config/backend.tfvars");
    let answer = s.tforch("init").json();
    assert_eq!((s.text("tforch.yaml").as_str(), &answer["written"]), ("version: 1 # ours\n", &false.into()));
    s.write("tforch.yaml", s.text("tforch.yaml") + answer["text"].as_str().unwrap());
    assert_eq!(s.tforch("graph").edges().len(), 2);
    s.screen("init").exits(0).says("there is nothing to add");
}

#[test]
fn odd_names_stay_text() {
    let s = Sandbox::new("tofu");
    accounts(&s, ["a: #\"b\"", "[c],* d"]);
    s3_stack(&s, "other", "bucket = \"x\"\nkey = \"x\"", &[]);
    s.tforch("init").exits(0);
    assert_eq!(s.tforch("graph").exits(0).lacks("missing-file").edges().len(), 2);
}

#[test]
fn a_file_that_would_cost_an_edge_is_not_named() {
    let s = Sandbox::new("tofu");
    s3_stack(&s, "net", "bucket = \"real\"\nkey = \"net.tfstate\"", &[output("id", "1")]);
    s3_stack(
        &s,
        "app",
        "bucket = \"real\"\nkey = \"app\"",
        &[variable("b", ""), reading("bucket = var.b\nkey = \"net.tfstate\"")],
    );
    s.write("common.tfvars", "b = \"stale\"\n");
    assert_eq!(guesses(&s.tforch("init --dry-run").says("would lose its producer")), 0);
    s.write("common.tfvars", "b = \"real\"\n");
    assert_eq!(guesses(&s.tforch("init")), 1);
    assert_eq!(s.tforch("graph").list("edges", "confidence"), ["exact"]);
}

#[test]
fn variable_files_make_workspaces_only_where_a_reference_reads_one() {
    let s = Sandbox::new("tofu");
    let blocks = [variable("size", ""), output("id", "1"), reading("bucket = \"b\"\nkey = \"net\"")];
    for (dir, blocks) in [("net", &blocks[..2]), ("alone", &blocks[..2]), ("app", &blocks[..])] {
        s3_stack(&s, dir, &format!("bucket = \"b\"\nkey = \"{dir}\""), blocks);
        ["blue", "green"].iter().for_each(|env| s.write(&format!("{dir}/{env}.tfvars"), "size = 1\n"));
    }
    assert_eq!(guesses(&s.tforch("init --dry-run")), 0);
    s.edit("app", "config = {", "workspace = terraform.workspace\nconfig = {");
    s.tforch("init").exits(0);
    let graph = s.tforch("graph");
    assert_eq!(graph.edges(), ["app@blue <- net@blue: id", "app@green <- net@green: id"]);
    assert_eq!(graph.list("stacks", "id")[0], "alone");
}

#[test]
fn a_switched_off_backend_names_a_producer() {
    let s = Sandbox::new("tofu");
    s.write("net/main.tf", output("id", "1"));
    s3_stack(&s, "app", "bucket = \"b\"\nkey = \"app\"", &[reading("bucket = \"b\"\nkey = \"first\"")]);
    s.write("net/backend.tf.example", backend("s3", "bucket = \"b\"\nkey = \"second\""));
    assert_eq!(guesses(&s.tforch("init --dry-run")), 0);
    s.replace("net/backend.tf.example", "second", "first");
    s.tforch("init").exits(0);
    assert_eq!(s.tforch("graph").edges(), ["app <- net: id"]);
}

#[test]
fn a_plain_repository_needs_no_guess_and_an_empty_one_gets_no_file() {
    let s = Sandbox::new("tofu");
    s.tforch("init").exits(2).says("no-stacks");
    assert!(!s.root.join("tforch.yaml").exists());
    s.pair_of_stacks();
    s.write("broken.tfvars", "a = {");
    s.screen("init").exits(0).says("with no guess in it").says("tforch plan");
    assert!(s.text("tforch.yaml").ends_with("version: 1\n"));
}
