//! Backends and module sources that are computed, which an engine evaluates for every command.

use crate::support::*;

#[test]
fn a_computed_module_source_gets_its_variables_and_an_init_of_its_own() {
    let s = Sandbox::new("tofu");
    s.write("parts/one/main.tf", holder("it", "1"));
    s.write("parts/two/main.tf", holder("it", "2"));
    s.write("which.txt", "one");
    s.stack("filed", &[], &[module("part", "../parts/${file(\"../which.txt\")}")]);
    s.stack("varied", &[], &["variable \"which\" {}\n".into(), module("part", "../parts/${var.which}")]);
    s.write("tforch.yaml", "version: 1\nstacks: [{match: varied, vars: {which: one}}]\n");
    s.shell(&format!("export TF_VAR_which=one; {}", s.by_hand_script("varied", "apply -auto-approve")));
    s.deploy(&["filed"]);
    s.write("which.txt", "two");
    s.replace("tforch.yaml", "one", "two");
    s.tforch("plan-window --base main -o change.yaml").exits(0).lacks("unscanned-module");
    s.run().exits(0);
    assert_eq!(s.applies(), ["filed", "varied"]);

    s.commit("Take the second part");
    s.edit("parts/two", "2", "3");
    assert_eq!(s.tforch("plan-window --base main").exits(0).list("steps", "stack"), ["filed", "varied"]);
}

#[test]
fn terraform_gets_its_constant_variables_for_the_commands_that_take_them() {
    let s = Sandbox::new("terraform-1.15");
    s.write("parts/one/main.tf", holder("it", "1"));
    let variable = "variable \"which\" {\n  type = string\n  const = true\n}\n";
    s.write("app/main.tf", format!("terraform {{\n  backend \"local\" {{}}\n}}\n{variable}"));
    s.write("tforch.yaml", "version: 1\nstacks: [{match: app, workspaces: [live], vars: {which: one}}]\n");
    s.add("app", &[holder("first", "0")]);
    let by_hand = s.by_hand_script("app", "workspace new live && \"$REAL_ENGINE\" apply -auto-approve");
    s.shell(&format!("export TF_VAR_which=one; {by_hand}"));
    s.commit("Deploy");
    s.add("app", &[module("part", "../parts/${var.which}")]);
    s.runbook(&["app@live"], "");
    s.run().exits(0);
    assert_eq!(s.applies(), ["app"]);
}

#[test]
fn a_module_that_a_variable_chooses_is_no_stack_and_a_step_cannot_choose_another() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    for part in ["one", "two"] {
        s.write(&format!("parts/{part}/main.tf"), reference("it", "local", &state_of("net")));
    }
    s.add("app", &["variable \"which\" { default = \"one\" }\n".into(), module("part", "../parts/${var.which}")]);
    s.deploy(&["net", "app"]);
    let graph = s.tforch("graph").exits(0);
    assert_eq!(graph.list("stacks", "id"), ["app", "net"]);
    assert_eq!(graph.list("edges", "consumer"), ["app"]);

    s.widen_range();
    s.runbook(&["net", "app, vars: {which: two}"], "");
    s.refuses(2).blames("plan-failed", "app").says("do not reach `init`");

    // Only the base then needs the variable early.
    s.edit("app", " default = \"one\" ", "");
    s.write("tforch.yaml", "version: 1\nstacks: [{match: app, vars: {which: one}}]\n");
    s.git("add app tforch.yaml");
    s.git("commit --quiet --message Settings");
    s.edit("app", "${var.which}", "one");
    s.runbook(&["net", "app"], "");
    s.run().exits(0);
}

#[test]
fn each_environment_is_planned_at_base_against_its_own_moved_state() {
    let s = Sandbox::new("tofu");
    // The scan cannot work out `regex`.
    let settings = "path = \"../.state/${var.state}.tfstate\"\nworkspace_dir = regex(\".*\", \"spaces\")";
    let variables = "variable \"state\" {}\nvariable \"size\" { default = \"1\" }\n";
    s.write("app/main.tf", format!("terraform {{\nbackend \"local\" {{\n{settings}\n}}\n}}\n{variables}"));
    s.add("app", &[holder("it", "var.size")]);
    let rule = "{match: app, environments: [dev, prod], var_files: [\"{dir}/{env}.tfvars\"]}";
    s.write("tforch.yaml", format!("version: 1\nstacks: [{rule}]\n"));
    let apply = |state: &str, size: u8| {
        let script = s.by_hand_script("app", &format!("apply -auto-approve -var size={size}"));
        s.shell(&format!("rm -rf app/.terraform; export TF_VAR_state={state}; {script}"));
    };
    for env in ["dev", "prod"] {
        s.write(&format!("app/{env}.tfvars"), format!("state = \"{env}\"\n"));
        apply(env, 1);
    }
    s.commit("Deploy");
    s.replace("app/dev.tfvars", "dev", "moved");
    s.runbook(&["app@dev", "app@prod"], "");
    let dirty = |code: i32| s.tforch("baseline change.yaml").exits(code).list("findings", "stack");
    assert_eq!(dirty(2), ["app@dev"]);
    s.shell("mv .state/dev.tfstate .state/moved.tfstate");
    assert!(dirty(0).is_empty());
    apply("prod", 2);
    assert_eq!(dirty(2), ["app@prod"]);
}

#[test]
fn a_base_that_cannot_be_led_to_the_moved_state_is_refused() {
    let s = Sandbox::new("tofu");
    let postgres = Postgres::start();
    let settings = postgres.state_of("net");
    s.write("net/main.tf", backend("pg", &settings) + &holder("it", "1"));
    s.deploy(&["net"]);
    s.by_hand("net", "state pull >../../net.json");
    // Head leaves `schema_name` out, so there is no value to put in place of the base's.
    let address = settings.lines().next().unwrap().strip_prefix("conn_str = ").unwrap();
    s.write("net/main.tf", backend("pg", &format!("conn_str = lower({address})")) + &holder("it", "1"));
    s.shell("rm -r net/.terraform");
    s.by_hand("net", "state push ../../net.json");
    s.runbook(&["net"], "");
    s.tforch("baseline change.yaml").exits(2).blames("backend-mismatch", "net").says("take that commit as the base");
    s.commit("Move the state");
    s.tforch("baseline change.yaml").exits(0);
}
