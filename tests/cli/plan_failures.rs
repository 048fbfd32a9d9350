//! A rehearsed plan fails only if the real one will, and then says so before the first apply.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_failure_on_known_values_is_certain, a_reference_with_no_instance_is_rehearsed_as_it_is);

fn a_failure_on_known_values_is_certain(s: Sandbox) {
    let core = resource("core", "triggers_replace = 1");
    s.stack("net", &[], &[core, output("id", "terraform_data.core.id"), output("names", "\"a,b\"")]);
    s.write("app/zones.json", "{\"a,b\": 1}");
    s.write("part/main.tf", "variable \"text\" {}\noutput \"second\" { value = split(\",\", var.text)[1] }\n");
    let made = "try(file(\"../.state/made-by-net\"), \"x,y\")";
    let locals = format!("locals {{\nfrom = {{net = {}, disk = {made}}}\n}}\n", read("net", "names"));
    s.stack("app", &["net"], &[locals, holder("id", &read("net", "id")), holder("note", "local.from.disk")]);
    s.deploy(&["net", "app"]);
    s.edit("net", "a,b", "a");
    s.edit("net", "= 1", "= 2");
    s.runbook(&["net, allow: {replace: ['*']}", "app"], "");
    let app = s.text("app/main.tf");
    let with = |blocks: &[String]| {
        s.write("app/main.tf", app.clone() + &blocks.concat());
        s.tforch("rehearse change.yaml")
    };
    let call = |text: &str| format!("module \"part\" {{\nsource = \"../part\"\ntext = {text}\n}}\n");

    // One error that an earlier step could explain would not hide the others, so each is tried alone.
    for certain in [
        holder("x", "{note = local.from.disk, profile = split(\",\", local.from.net)[1]}"),
        holder("x", "jsondecode(file(\"${path.module}/zones.json\"))[local.from.net]"),
        resource("own", "") + &resource("x", "for_each = toset([terraform_data.own.id])"),
        holder("x", "file(\"${path.module}/misspelt.json\")"),
        "variable \"n\" { default = -1 }\nresource \"random_string\" \"x\" { length = var.n }\n".into(),
        call("local.from.net"),
    ] {
        with(&[certain]).exits(2).blames("plan-failed", "app");
    }
    s.refuses(2).finds("plan-failed", json!({"file": "part/main.tf", "line": 2}));

    // A provisioner may write any file.
    s.add("net", &[action("writer", "sh make-files.sh", "")]);
    let doubtful = [
        call("substr(local.from.disk, 0, 1)"),
        holder("x", "element(slice(split(\",\", local.from.net), 0, length(local.from.disk)), 0)"),
        resource("keyed", &format!("for_each = toset([{}])", read("net", "id"))),
    ];
    with(&doubtful).exits(0).blames("rehearsal-inconclusive", "app");
    with(&[holder("x", "file(\"made.json\")")]).exits(0).blames("rehearsal-inconclusive", "app");
}

fn a_reference_with_no_instance_is_rehearsed_as_it_is(s: Sandbox) {
    let named = |name: &str, setting: &str| {
        reference(name, "local", &state_of("net")).replace("backend =", &format!("{setting}\nbackend ="))
    };
    let of = |name: &str| format!("data.terraform_remote_state.{name}");
    s.stack("net", &[], &[output("names", "\"a,b\"")]);
    s.stack(
        "app",
        &[],
        &[
            "variable \"linked\" { default = false }\n".into(),
            named("counted", "count = var.linked ? 1 : 0"),
            holder("counted", &format!("one({}[*].outputs.names)", of("counted"))),
            named("keyed", "for_each = toset(var.linked ? [\"a\"] : [])"),
            holder("keyed", &format!("[for it in {} : it.outputs.names]", of("keyed"))),
        ],
    );
    let mut holders = 2;
    if s.environment["TFORCH_ENGINE"].ends_with("tofu") {
        s.write("part/main.tf", named("inner", "") + &output("names", &read("inner", "names")));
        s.add(
            "app",
            &[
                named("single", "lifecycle { enabled = var.linked }"),
                holder("single", &format!("{} == null ? \"none\" : {}", of("single"), read("single", "names"))),
                "module \"part\" {\nsource = \"../part\"\nlifecycle { enabled = var.linked }\n}\n".into(),
                holder("part", "module.part == null ? \"none\" : module.part.names"),
            ],
        );
        holders += 2;
    }
    s.deploy(&["net", "app"]);
    s.edit("net", "a,b", "a,b,c");
    s.runbook(&["net", "app"], "");
    let step = s.tforch("rehearse change.yaml").exits(0).json()["steps"][1].clone();
    assert_eq!((&step["conclusive"], &step["changes"]), (&json!(true), &json!([])));
    s.runbook(&["net", "app, vars: {linked: true}"], "");
    let shown = s.screen("rehearse change.yaml").exits(0).all();
    assert_eq!(
        shown.lines().filter(|line| line.contains("input") && line.contains("a,b,c")).count(),
        holders,
        "{shown}"
    );
}
