//! Reads and edges that are easily missed or guessed wrongly, and secrets in the places of states.

use serde_json::json;

use crate::support::*;

fn at(key: &str) -> String {
    format!("bucket = \"acme\"\nkey = \"{key}\"")
}

fn readers(s: &Sandbox, arguments: &str) -> (Vec<String>, bool) {
    let found = s.tforch(&format!("readers {arguments}")).exits(0);
    (found.list("readers", "stack"), found.json()["complete"] == true)
}

#[test]
fn reads_in_out_of_the_way_places_are_seen() {
    let (s, a) = (Sandbox::new("tofu"), read("net", "a"));
    s.stack("net", &[], &[output("a", "1")]);
    s.write("module/main.tf", output("b", "1"));
    let cases = [
        ("empty", format!("variable \"l\" {{ default = [] }}\n{}", holder("x", &format!("[for x in var.l : {a}]")))),
        ("enabled", format!("module \"m\" {{\nsource = \"../module\"\nlifecycle {{ enabled = {a} }}\n}}\n")),
        ("nested", resource("x", &format!("gpu {{ count = {a} }}"))),
        ("removed", format!("removed {{\nfrom = a.b\nprovisioner \"local-exec\" {{ command = {a} }}\n}}\n")),
        ("self", String::new()),
    ];
    cases.iter().for_each(|(name, code)| s.stack(name, &["net"], std::slice::from_ref(code)));
    s.edit("self", "config =", "lifecycle {\npostcondition { condition = self.outputs.a > 0 }\n}\nconfig =");
    s.stack("waits", &["net"], &[resource("x", "depends_on = [data.terraform_remote_state.net]")]);
    assert_eq!(readers(&s, "net a"), (cases.map(|(name, _)| name.to_owned()).into(), true));
}

#[test]
fn a_hyphen_in_an_environment_does_not_pick_another_one() {
    let s = Sandbox::new("tofu");
    let reader = format!("variable \"env\" {{}}\n{}", holder("x", &read("it", "a")));
    for (folder, key) in [("eu", "eu-prod/net"), ("sandbox", "sandbox/net")] {
        s.write(&format!("{folder}/main.tf"), backend("s3", &at(key)) + &output("a", "1"));
    }
    s.write("app/main.tf", reference("it", "s3", &at("${var.env}/net")) + &reader);
    assert!(s.tforch("graph").blames("unresolved-reference", "app").edges().is_empty());

    s.write("db/main.tf", backend("s3", "") + &output("a", "1"));
    s.write("app/main.tf", backend("s3", "") + &reference("it", "s3", &at("db-${var.env}")) + &reader);
    for (stack, env) in [("db", "dev"), ("db", "prod-eu"), ("app", "dev"), ("app", "prod-eu")] {
        s.write(&format!("{stack}/{env}.tfbackend"), at(&format!("{stack}-{env}")));
    }
    assert_eq!(s.tforch("graph").edges(), ["app@dev <- db@dev: a", "app@prod-eu <- db@prod-eu: a"]);
}

#[test]
fn what_is_merely_unknown_is_not_called_external() {
    let s = Sandbox::new("tofu");
    let reads = holder("x", &read("it", "a"));
    s.write("net/main.tf", output("a", "1"));
    s.write("app/main.tf", reference("it", "local", "path = \"${var.top}/net/terraform.tfstate\"") + &reads);
    for env in ["dev", "prod"] {
        s.write(&format!("{env}/main.tf"), backend("s3", &at(&format!("{env}/dns"))) + &output("a", "1"));
    }
    s.write("web/main.tf", reference("it", "s3", &at("${terraform.workspace}/dns")) + &reads);
    s.write("mail/main.tf", reference("it", "s3", &at("${terraform.workspace}/theirs")) + &reads);
    let graph = s.tforch("graph").blames("unresolved-reference", "web").blames("external-state", "mail");
    assert_eq!(graph.says("`workspaces` rule").edges(), ["app <- net: a"]);
    assert_eq!(readers(&s, "prod a"), (vec![], false));

    assert!(readers(&s, "net a").1);
    s.add("mail", &["module \"m\" { source = \"../not-checked-out\" }\n".into()]);
    assert!(!readers(&s, "net a").1);
}

#[test]
fn a_rule_for_an_open_instance_leaves_the_settled_one_alone() {
    let s = Sandbox::new("tofu");
    ["one", "two"]
        .iter()
        .for_each(|name| s.write(&format!("{name}/main.tf"), backend("s3", &at(name)) + &output("a", "1")));
    s.write(
        "m/main.tf",
        format!("variable \"key\" {{}}\n{}{}", reference("it", "s3", &at("${var.key}")), holder("x", &read("it", "a"))),
    );
    let call = |name: &str, key: &str| format!("module \"{name}\" {{\nsource = \"../m\"\nkey = {key}\n}}\n");
    s.write("app/main.tf", call("open", "var.unknown") + &call("settled", "\"two\""));
    s.write("tforch.yaml", "version: 1\nedges: [{consumer: app, reference: it, producer: one}]\n");
    assert_eq!(s.tforch("graph").edges(), ["app <- one: a", "app <- two: a"]);
}

#[test]
fn no_part_of_an_address_that_is_secret_is_shown() {
    let s = Sandbox::new("tofu");
    let variables = "variable \"e\" {}\nvariable \"t\" {\ndefault = \"hunter2\"\nsensitive = true\n}\n";
    for (index, address) in ["h/${var.e}?token=hunter2", "h/${var.t}/x", "me:hun/hunter2@h/y"].iter().enumerate() {
        s.write(
            &format!("s{index}/main.tf"),
            reference("it", "http", &format!("address = \"https://{address}\"")) + variables,
        );
    }
    s.tforch("graph").says("http://h/y").says("http://h/(sensitive)/x").never_says("hunter2");
}

#[test]
fn a_number_that_would_change_on_its_way_to_the_engine_is_refused() {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", "version: 1\nstacks:\n  - {match: a, vars: {share: 0.5, release: 1.10}}\n");
    s.tforch("graph").exits(1).finds("invalid-config", json!({"line": 3}));
    s.replace("tforch.yaml", "1.10", "\"1.10\"");
    s.tforch("graph").exits(0);
}

on_both_engines!(a_local_backend_block_with_workspaces_is_not_taken_for_a_migration);

fn a_local_backend_block_with_workspaces_is_not_taken_for_a_migration(s: Sandbox) {
    s.write("m/main.tf", holder("x", "\"one\""));
    s.write("net/main.tf", backend("local", "") + "module \"m\" { source = \"../m\" }\n");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: net, workspaces: [prod]}]\n");
    s.by_hand("net", "workspace new prod");
    s.deploy(&["net"]);
    s.edit("m", "one", "two");
    s.runbook(&["net@prod"], "");
    s.run().exits(0);
    assert!(s.text("net/terraform.tfstate.d/prod/terraform.tfstate").contains("two"));
}
