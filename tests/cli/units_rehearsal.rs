//! Rehearsing Terragrunt units: planned outputs reach them through `inputs`, with true unknowns.

use serde_json::{Value, json};

use crate::support::*;

on_each_terragrunt!(a_replacement_is_foreseen_through_computed_inputs, a_new_estate_is_rehearsed_in_full);

/// The rehearsal of `db`, with these inputs and this code, if the VPC is replaced.
fn after_replacement(s: &Sandbox, settings: &str, blocks: &[String]) -> Value {
    s.three_units();
    s.shell("rm -r app modules/app");
    let subnets = r#"{a = {id = terraform_data.vpc.id, zone = "a"}, b = {id = "kept", zone = "b"}}"#;
    s.add("modules/vpc", &[output("subnets", subnets), output("ids", "[terraform_data.vpc.id, \"kept\"]")]);
    s.live_unit("db", blocks, &(dependency("vpc", "") + settings));
    s.bring_up();
    s.replace("modules/vpc/main.tf", "\"one\"", "\"two\"");
    s.tforch("plan").exits(0).json()["steps"][1].clone()
}

fn tofu() -> Sandbox {
    Sandbox::for_units("tofu", "terragrunt")
}

fn changes(step: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["action"].as_str().unwrap(), it["address"].as_str().unwrap());
    step["changes"].as_array().unwrap().iter().map(line).collect()
}

fn a_replacement_is_foreseen_through_computed_inputs(s: Sandbox) {
    let inputs = r#"inputs = {
        branch = dependency.vpc.outputs.id == "x" ? "a" : "b"
        cidr = dependency.vpc.outputs.cidr
        name = upper(substr(dependency.vpc.outputs.id, 0, 8))
    }"#;
    let validation = "validation {\ncondition = length(var.name) == 8\nerror_message = \"Eight letters.\"\n}";
    let variables =
        variable("branch", "") + &variable("cidr", "") + &variable("name", &format!("type = string\n{validation}"));
    let blocks = [
        variables,
        holder("branch", "var.branch"),
        holder("same", "var.cidr"),
        resource("db", "triggers_replace = var.name"),
    ];
    let step = after_replacement(&s, inputs, &blocks);
    assert_eq!(changes(&step), ["replace terraform_data.db", "update terraform_data.branch"]);
    assert_eq!((&step["conclusive"], &step["changes"][0]["certain"]), (&json!(true), &json!(false)));
    s.screen("plan").says("reads vpc.id");
    assert_eq!(s.litter(), "");
}

#[test]
fn the_known_parts_of_an_input_stay_known() {
    let inputs = "inputs = { subnets = dependency.vpc.outputs.subnets, ids = dependency.vpc.outputs.ids }";
    let blocks = [
        variable("subnets", "type = map(object({id = string, zone = string, size = optional(number, 3)}))"),
        variable("ids", "type = list(string)"),
        resource("each", "for_each = var.subnets\ninput = [each.value.id, each.value.size]"),
        resource("counted", "count = length(var.ids)\ninput = var.ids[count.index]"),
    ];
    let step = after_replacement(&tofu(), inputs, &blocks);
    assert_eq!(changes(&step), ["update terraform_data.counted[0]", "update terraform_data.each[\"a\"]"], "{step}");
    assert_eq!(step["conclusive"], true);
}

#[test]
fn an_unknown_in_keys_or_in_generated_code_is_inconclusive() {
    let blocks = [variable("ids", "type = set(string)"), resource("each", "for_each = var.ids")];
    assert_eq!(
        after_replacement(&tofu(), "inputs = { ids = dependency.vpc.outputs.ids }", &blocks)["conclusive"],
        false
    );
    for (name, is_conclusive) in [("id", false), ("cidr", true)] {
        let contents = format!("locals {{ vpc = \\\"${{dependency.vpc.outputs.{name}}}\\\" }}");
        let generate =
            format!("generate \"it\" {{\npath = \"it.tf\"\nif_exists = \"overwrite\"\ncontents = \"{contents}\"\n}}\n");
        let blocks = [variable("id", ""), holder("it", "[local.vpc, var.id]")];
        let step = after_replacement(&tofu(), &(generate + "inputs = { id = dependency.vpc.outputs.id }"), &blocks);
        assert_eq!(step["conclusive"], is_conclusive, "{step}");
    }
}

fn a_new_estate_is_rehearsed_in_full(s: Sandbox) {
    s.three_units();
    s.add("modules/vpc", &[output("zones", "split(\",\", terraform_data.vpc.id)")]);
    s.replace(
        "db/terragrunt.hcl",
        "inputs = {",
        "inputs = { zone = dependency.vpc.outputs.zones[0], all = join(\"+\", dependency.vpc.outputs.zones),",
    );
    s.add(
        "modules/db",
        &[variable("zone", "type = string"), variable("all", ""), holder("zone", "[var.zone, var.all]")],
    );
    s.commit("Begin");
    let plan = s.tforch("plan").exits(0).never_says("stand-in").json();
    let counts = plan["steps"].as_array().unwrap().iter().map(|step| (step["conclusive"] == true, changes(step).len()));
    assert_eq!(Vec::from_iter(counts), [(true, 1), (true, 3), (true, 1)]);
    assert!(!s.root.join(".state/db.tfstate").exists());
}

#[test]
fn a_plain_stack_and_a_unit_hear_from_each_other() {
    let s = tofu();
    s.three_units();
    s.stack("billing", &["db"], &[holder("peer", &read("db", "id")), output("peer", "terraform_data.peer.output")]);
    let state = reference("billing", "local", "path = var.state");
    s.add("modules/app", &[variable("state", ""), state, holder("billing", &read("billing", "peer"))]);
    s.replace(
        "app/terragrunt.hcl",
        "inputs = {",
        "inputs = { state = \"${get_terragrunt_dir()}/../.state/billing.tfstate\",",
    );
    s.bring_up();
    s.replace("modules/vpc/main.tf", "\"one\"", "\"two\"");
    let plan = s.tforch("plan").exits(0);
    assert_eq!(plan.list("steps", "stack"), ["vpc", "db", "billing", "app"]);
    assert_eq!(changes(&plan.json()["steps"][3]), ["update terraform_data.app", "update terraform_data.billing"]);
}

#[test]
fn whole_outputs_may_be_the_inputs_of_a_downloaded_module() {
    let s = tofu();
    s.three_units();
    s.shell("rm -r app modules/app");
    s.live_unit("db", &[], &(dependency("vpc", "") + "inputs = merge(dependency.vpc.outputs, { size = 1 })"));
    let code = [
        variable("id", ""),
        variable("cidr", ""),
        resource("db", "triggers_replace = var.id"),
        holder("same", "var.cidr"),
    ];
    s.write("../remote/db/main.tf", code.concat());
    s.shell("mv modules/vpc ../remote/ && rm -r modules && cd ../remote && git init -q && git add . && git commit -qm One && git tag one");
    s.shell("cd ../remote && sed -i s/one/two/ vpc/main.tf && git commit -qam Two && git tag two");
    for unit in ["vpc", "db"] {
        let source = format!("git::file://{}//{unit}?ref=one", s.home.join("remote").display());
        s.replace(&format!("{unit}/terragrunt.hcl"), &format!("../modules//{unit}"), &source);
    }
    s.bring_up();
    s.replace("vpc/terragrunt.hcl", "ref=one", "ref=two");
    let step = &s.tforch("plan").exits(0).lacks("missing-output").json()["steps"][1];
    assert_eq!((changes(step), &step["conclusive"]), (vec!["replace terraform_data.db".into()], &json!(true)));
    s.runbook(&[&format!("vpc, {ALLOW}"), &format!("db, {ALLOW}")], "");
    s.run().exits(0);
}

#[test]
fn a_choice_between_known_parts_by_an_unknown_one_is_unknown() {
    let subnets = "dependency.vpc.outputs.subnets";
    let inputs = format!("inputs = {{ zone = {subnets}.a.id == \"x\" ? {subnets}.a.zone : {subnets}.b.zone }}");
    let step =
        after_replacement(&tofu(), &inputs, &[variable("zone", ""), resource("db", "triggers_replace = var.zone")]);
    assert_eq!(changes(&step), ["replace terraform_data.db"]);
}
