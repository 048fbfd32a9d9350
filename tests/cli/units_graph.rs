//! Terragrunt units as stacks: what `graph` and `readers` see of them, with nothing run.

use serde_json::{Value, json};

use crate::support::*;

const PAIR: &str = "live/app <- live/net: id";

fn estate() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.two_sourced_units();
    s
}

#[track_caller]
fn edges_of(s: &Sandbox, consumer: &str) -> Vec<String> {
    let edges = s.tforch("graph").exits(0).edges().into_iter();
    edges.filter_map(|edge| Some(edge.strip_prefix(&format!("{consumer} <- "))?.trim_end().to_owned())).collect()
}

#[track_caller]
fn stack(s: &Sandbox, id: &str) -> Value {
    s.tforch("graph").json()["stacks"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap().clone()
}

#[test]
fn units_and_plain_stacks_read_each_other_in_one_graph() {
    let s = estate();
    s.stack("billing", &["net"], &[holder("x", &read("net", "range")), output("code", "1")]);
    let code = variable("state", "") + &reference("billing", "local", "path = var.state");
    let settings = "inputs = { state = \"${get_repo_root()}/.state/billing.tfstate\" }\n";
    s.sourced_unit("audit", &(code + &backend("local", "") + &holder("x", &read("billing", "code"))), settings);
    s.shell("mkdir -p live/app/.terragrunt-cache/a && cp live/app/terragrunt.hcl live/app/.terragrunt-cache/a");

    let graph = s.tforch("graph").exits(0);
    assert_eq!(graph.list("stacks", "id"), ["billing", "live/app", "live/audit", "live/net"]);
    assert_eq!(graph.edges(), ["billing <- live/net: range", PAIR, "live/audit <- billing: code"]);
    assert_eq!(graph.list("edges", "kind"), ["state", "dependency", "state"]);
    let read = json!({"output": "id", "file": "live/app/terragrunt.hcl", "line": 9, "fallback": false});
    assert_eq!((&graph.json()["edges"][1]["reads"], &graph.json()["complete"]), (&json!([read]), &json!(true)));
    let net = stack(&s, "live/net");
    assert_eq!([&net["state"], &net["modules"][0], &net["outputs"][1]], [".state/net.tfstate", "modules/net", "range"]);
}

#[test]
fn nothing_is_run_and_only_the_edge_that_needs_a_program_is_lost() {
    let s = estate();
    s.script("live/app/name.sh", "#!/bin/sh\ntouch \"$HOME/ran\"; echo net\n");
    let locals = "locals {\n  name = run_cmd(\"./name.sh\")\n  key = sops_decrypt_file(\"key.yaml\")\n}\n";
    s.replace("live/app/terragrunt.hcl", "inputs =", &format!("{locals}inputs ="));
    assert_eq!(s.tforch("graph").exits(0).lacks("unresolved-reference").edges(), [PAIR]);
    s.replace("live/app/terragrunt.hcl", "\"../net\"", "\"../${local.name}\"");
    let graph = s.tforch("graph").exits(0).blames("unresolved-reference", "live/app").says("run_cmd() is never run");
    assert!(graph.edges().is_empty());
    assert_eq!(s.tforch("readers live/net id").exits(0).json()["complete"], false);
    s.write(
        "tforch.yaml",
        "version: 1\nedges:\n  - {consumer: live/app, reference: dependency.net, producer: live/net}\n",
    );
    assert_eq!(s.tforch("check").exits(0).lacks("unresolved-reference").json()["edges"], 1);
    assert!(!s.home.join("ran").exists() && s.text("../calls").is_empty());
}

#[test]
fn a_variable_of_the_environment_counts_only_if_the_settings_give_it() {
    let mut s = estate();
    s.replace("live/app/terragrunt.hcl", "\"../net\"", "\"../${get_env(\"UP\", \"net\")}\"");
    s.environment.insert("UP", "net".into());
    assert!(s.tforch("graph").exits(0).blames("unresolved-reference", "live/app").edges().is_empty());
    s.write("tforch.yaml", "version: 1\nstacks:\n  - {match: \"live/*\", environments: [a, b], env: {UP: net}}\n");
    assert_eq!(s.tforch("graph").edges(), ["live/app@a <- live/net@a: id", "live/app@b <- live/net@b: id"]);
}

#[test]
fn an_included_block_is_replaced_merged_or_left_out_by_its_strategy() {
    let s = estate();
    s.sourced_unit("dns", &output("id", "1"), "");
    let shared = dependency("net", "mock_outputs = { id = 0 }") + "inputs = { up = dependency.net.outputs.id }\n";
    s.write("common/net.hcl", format!("locals {{ dns = \"../dns\" }}\n{shared}"));
    let web = |strategy: &str, rest: &str| {
        let include = format!(
            "include \"net\" {{\npath = \"../../common/net.hcl\"\nexpose = true\nmerge_strategy = \"{strategy}\"\n}}\n"
        );
        s.sourced_unit("web", &variable("up", ""), &(include + rest));
        let graph = s.tforch("graph live/web").exits(0);
        (graph.edges().join(", "), graph.json()["edges"][0]["fallbacks"].to_string())
    };
    let own = "dependency \"net\" { config_path = include.net.locals.dns }\n";
    assert_eq!(web("shallow", ""), ("live/web <- live/net: id".into(), "[\"id\"]".into()));
    assert_eq!(s.tforch("readers live/net id").list("readers", "file"), ["live/app/terragrunt.hcl", "common/net.hcl"]);
    assert_eq!(web("shallow", own), ("live/web <- live/dns: id".into(), "[]".into()));
    assert_eq!(web("deep", own), ("live/web <- live/dns: id".into(), "[\"id\"]".into()));
    s.replace("common/net.hcl", "inputs = { up = dependency.net.outputs.id }", "");
    assert_eq!(web("no_merge", "").0, "");
}

#[test]
fn paths_come_through_read_files_values_flags_and_patterns() {
    let s = estate();
    s.write("live/env.hcl", "locals {\n  up = \"${get_terragrunt_dir()}/net\"\n  who = get_aws_account_id()\n}\n");
    s.write("live/names.yaml", "up: net\n");
    s.write("live/names.tfvars", "up = \"net\"\n");
    s.write("live/path.tftpl", "../${name}");
    s.write("live/web/terragrunt.values.hcl", "up = \"../net\"\n");
    for path in [
        "\"../net/terragrunt.hcl\"",
        "try(read_terragrunt_config(find_in_parent_folders(\"env.hcl\")), {}).locals.up",
        "read_terragrunt_config(\"none.hcl\", { up = \"../net\" }).up",
        "\"../${yamldecode(file(find_in_parent_folders(\"names.yaml\"))).up}\"",
        "\"../${jsondecode(read_tfvars_file(\"../names.tfvars\")).up}\"",
        "templatefile(\"../path.tftpl\", { name = \"net\" })",
        "find_in_parent_folders(\"none\", \"../net\")",
        "fileexists(\"../net/terragrunt.hcl\") ? \"../net\" : \"../app\"",
        "\"${path_relative_from_include()}/live/net\"",
        "\"${get_path_to_repo_root()}/${dirname(get_path_from_repo_root())}/net\"",
        "\"../../${regex(\"^(?P<top>\\\\w+)/\", path_relative_to_include()).top}/net\"",
        "replace(get_original_terragrunt_dir(), \"/(live).web$/\", \"$1/net\")",
        "\"../${dirname(one(fileset(\"..\", \"n*/terragrunt.hcl\")))}\"",
        "values.up",
        "feature.up.value",
    ] {
        let settings =
            format!("feature \"up\" {{ default = \"../net\" }}\ndependency \"it\" {{\nconfig_path = {path}\n}}\n");
        s.sourced_unit("web", "", &settings);
        assert_eq!(edges_of(&s, "live/web"), ["live/net:"], "{path}");
    }
}

#[test]
fn outputs_are_followed_through_a_read_file_into_the_module_and_in_json() {
    let s = estate();
    s.write("common/net.hcl", "dependency \"net\" { config_path = \"../live/net\" }\n");
    let settings = "locals { it = read_terragrunt_config(\"../../common/net.hcl\") }\ninputs = { net = local.it.dependency.net.outputs }\n";
    s.sourced_unit("web", &(variable("net", "") + &holder("x", "var.net.range")), settings);
    assert_eq!(
        s.tforch("readers live/net range").lacks("unresolved-read").list("readers", "file"),
        ["modules/web/main.tf"]
    );
    s.replace(
        "live/web/terragrunt.hcl",
        "{ net = local.it.dependency.net.outputs }",
        "local.it.dependency.net.outputs",
    );
    s.tforch("graph").blames("unresolved-read", "live/web");

    let unit = json!({
        "include": {"path": "${find_in_parent_folders(\"root.hcl\")}"},
        "dependency": {"net": {"config_path": "../net"}},
        "inputs": {"up": "${dependency.net.outputs.range}"},
    });
    s.write("live/json/terragrunt.hcl.json", unit.to_string());
    assert_eq!(edges_of(&s, "live/json"), ["live/net: range"]);
    assert_eq!(stack(&s, "live/json")["state"], ".state/json.tfstate");
}

#[test]
fn generated_code_and_the_units_own_files_lie_over_the_source() {
    let s = estate();
    let backend = "terraform {\nbackend \"s3\" {\nbucket = \"${get_env(\"BUCKET\")}\"\nkey = \"${path_relative_to_include()}/it\"\n}\n}\n";
    let generate = |name: &str, if_exists: &str, code: &str| {
        format!(
            "generate \"{name}\" {{\npath = \"{name}.tf\"\nif_exists = \"{if_exists}\"\ncontents = <<EOF\n{code}EOF\n}}\n"
        )
    };
    s.write("root.hcl", generate("backend", "overwrite", backend) + &generate("main", "skip", &output("skipped", "1")));
    s.write("modules/net/more.tf", output("replaced", "1"));
    s.write("live/net/more.tf", output("own", "1"));
    s.write(
        "plain/main.tf",
        reference("net", "s3", "bucket = \"b\"\nkey = \"live/net/it\"") + &holder("x", &read("net", "own")),
    );
    let net = stack(&s, "live/net");
    assert_eq!((&net["state"], &net["outputs"]), (&json!("s3://*/live/net/it"), &json!(["id", "own", "range"])));
    assert_eq!(edges_of(&s, "plain"), ["live/net: own"]);

    s.write("root.hcl", "");
    s.write("live/own/terragrunt.hcl", "");
    assert_eq!(stack(&s, "live/net")["state"], "live/net/.terragrunt-cache/*/terraform.tfstate");
    assert_eq!(stack(&s, "live/own")["state"], "live/own/terraform.tfstate");
}

#[test]
fn a_shared_configuration_or_one_in_a_called_module_is_no_unit() {
    let s = estate();
    s.shell("mv root.hcl terragrunt.hcl; sed -i.bak 's/\"root.hcl\"//' live/*/terragrunt.hcl");
    s.write("variables.tf", variable("shared", ""));
    s.write("modules/part/terragrunt.hcl", "");
    s.write("modules/part/main.tf", output("x", "1"));
    assert_eq!(s.tforch("graph").exits(0).list("stacks", "id"), ["live/app", "live/net", "modules/part"]);
    s.write("modules/net/calls.tf", module("part", "../part"));
    assert_eq!(s.tforch("graph").exits(0).list("stacks", "id"), ["live/app", "live/net"]);
    assert_eq!(stack(&s, "live/net")["state"], ".state/net.tfstate");
}

#[test]
fn the_units_of_a_stack_file_are_unseen_until_they_are_generated() {
    let s = estate();
    s.write("units/web/terragrunt.hcl", "dependency \"up\" { config_path = values.up }\n");
    s.write(
        "site/terragrunt.stack.hcl",
        "\nunit \"web\" {\nsource = \"../units/web\"\npath = \"web\"\nvalues = { up = \"../../../live/net\" }\n}\n",
    );
    let graph = s.tforch("graph").finds("terragrunt-folder", json!({"file": "site/terragrunt.stack.hcl", "line": 2}));
    assert_eq!((graph.edges(), &graph.json()["complete"]), (vec![PAIR.to_owned()], &json!(false)));
    s.shell("cd site && terragrunt stack generate");
    let graph = s.tforch("graph").exits(0).lacks("terragrunt-folder").lacks("unresolved-reference");
    assert_eq!(graph.edges(), [PAIR, "site/.terragrunt-stack/web <- live/net: "]);
}

#[test]
fn broken_and_circular_configurations_are_told_with_their_lines() {
    let s = estate();
    let include = |path: &str| format!("include \"more\" {{\npath = \"{path}\"\n}}\n");
    s.write("live/a.hcl", "\nlocals { b = read_terragrunt_config(\"b.hcl\") }\n");
    s.write("live/b.hcl", "locals { a = read_terragrunt_config(\"a.hcl\") }\n");
    s.write("live/back.hcl", include("web/terragrunt.hcl"));
    for (settings, code, file, line) in [
        ("inputs = { token = \"hunter2 }\n".into(), "parse-error", "live/web/terragrunt.hcl", 5),
        (include("none.hcl"), "missing-file", "live/web/terragrunt.hcl", 5),
        (include("../back.hcl"), "parse-error", "live/back.hcl", 1),
        (include("terragrunt.hcl"), "parse-error", "live/web/terragrunt.hcl", 1),
        ("locals { a = read_terragrunt_config(\"../a.hcl\") }\n".into(), "parse-error", "live/b.hcl", 1),
        (dependency("none", ""), "missing-unit", "live/web/terragrunt.hcl", 5),
        ("dependencies { paths = [\"../../modules/net\"] }\n".into(), "missing-unit", "live/web/terragrunt.hcl", 5),
    ] {
        s.sourced_unit("web", "", &settings);
        let check = s.tforch("check").exits(2).finds(code, json!({"file": file, "line": line})).never_says("hunter2");
        assert!(check.json()["findings"][0]["hint"].is_string(), "{settings}");
        assert_eq!(s.tforch("graph").edges(), [PAIR], "{settings}");
    }
    s.sourced_unit("web", "", &(dependency("none", "enabled = false") + "locals {\na = local.b\nb = local.a\n}\n"));
    for file in ["root.hcl", "live/app/terragrunt.hcl"] {
        s.write(file, format!("\u{feff}{}", s.text(file).replace('\n', "\r\n")));
    }
    s.tforch("check").exits(0).lacks("missing-unit");
    assert_eq!(s.tforch("readers live/net id").json()["readers"][0]["line"], 9);
}

#[test]
fn a_file_outside_the_checkout_is_not_opened() {
    let s = estate();
    s.write("../private.hcl", dependency("private-name", ""));
    s.sourced_unit("web", "", "include \"more\" { path = \"../../../private.hcl\" }\n");
    s.tforch("graph").exits(0).blames("terragrunt-folder", "live/web").never_says("private-name");
}
