//! `tforch init` where a script supplies the backends, so that only the references tell where the states are.

use crate::init::{guesses, reading, s3_stack};
use crate::support::*;

on_both_engines!(the_written_file_plans_what_a_script_applied);

fn the_written_file_plans_what_a_script_applied(mut s: Sandbox) {
    let minio = Minio::start(&mut s);
    let net = reading(&minio.state_of("${var.env}/net"));
    s3_stack(&s, "stacks/net", "", &[variable("env", ""), holder("vpc", "var.env"), output("id", "var.env")]);
    s3_stack(&s, "stacks/app", "", &[variable("env", ""), net, holder("db", &read("net", "id"))]);
    ["dev", "prod"].iter().for_each(|env| s.write(&format!("envs/{env}.tfvars"), format!("env = \"{env}\"\n")));
    let script = format!(
        "#!/bin/sh -e\ncd stacks/$2\ncat >$HOME/settings <<END\n{}END\n\
         $REAL_ENGINE init -reconfigure -backend-config=$HOME/settings\n\
         $REAL_ENGINE apply -auto-approve -var-file=../../envs/$1.tfvars\n",
        minio.state_of("$1/$2")
    );
    s.script("deploy.sh", &script);
    s.shell("./deploy.sh prod net && ./deploy.sh prod app && rm -r stacks/*/.terraform");
    s.commit("Begin");
    s.tforch("graph").blames("unresolved-reference", "stacks/app").says("tforch init");

    s.screen("init").exits(0).says("key: \"{env}/{name}.tfstate\"").says("tforch plan");
    assert_eq!(s.text("../calls"), "");
    s.edit("stacks/net", "value = var.env", "value = upper(var.env)");
    let plan = s.tforch("plan --env prod").exits(0);
    assert_eq!(plan.list("steps", "stack"), ["stacks/net@prod", "stacks/app@prod"]);
    // Under any other key, the resources would be created.
    assert_eq!(plan.json()["steps"][0]["changes"], serde_json::json!([]));
    assert_eq!(plan.json()["steps"][1]["changes"][0]["action"], "update");
}

fn states(s: &Sandbox) -> Vec<String> {
    s.tforch("graph").exits(0).list("stacks", "state")
}

fn open_pair(s: &Sandbox, variables: &str, settings: &str) {
    s3_stack(s, "net", "", &[variables.into(), output("id", "1")]);
    s3_stack(s, "app", "", &[variables.into(), reading(settings)]);
}

#[test]
fn references_that_disagree_give_no_key() {
    let s = Sandbox::new("tofu");
    open_pair(&s, "", "bucket = \"b\"\nkey = \"team/net.tfstate\"");
    s3_stack(&s, "web", "", &[reading("bucket = \"b\"\nkey = \"old/net/terraform.tfstate\"")]);
    assert_eq!(guesses(&s.tforch("init --dry-run").blames("unresolved-reference", "app")), 0);
    s.edit("web", "old/net/terraform", "team/net");
    s.tforch("init").lacks("unresolved-reference").says("2 folders that nothing reads");
    assert_eq!(states(&s), ["app", "net", "web"].map(|name| format!("s3://b/team/{name}.tfstate")));
}

#[test]
fn a_name_without_the_outputs_is_no_evidence() {
    let s = Sandbox::new("tofu");
    open_pair(&s, "", "bucket = \"b\"\nkey = \"net.tfstate\"");
    s.edit("net", "\"id\"", "\"other\"");
    assert_eq!(guesses(&s.tforch("init")), 0);
    assert!(s.tforch("graph").edges().is_empty());
}

#[test]
fn each_environment_may_have_a_bucket_of_its_own() {
    let s = Sandbox::new("tofu");
    open_pair(&s, &variable("b", ""), "bucket = var.b\nkey = \"net.tfstate\"");
    s.write("vars/dev.tfvars", "b = \"s-111\"\n");
    s.write("vars/prod.tfvars", "b = \"s-222\"\n");
    s.tforch("init").exits(0);
    assert_eq!(states(&s), ["111/app", "222/app", "111/net", "222/net"].map(|it| format!("s3://s-{it}.tfstate")));
}

#[test]
fn one_state_that_all_environments_read_stays_one() {
    let s = Sandbox::new("tofu");
    open_pair(&s, &variable("env", ""), "bucket = \"b\"\nkey = \"${var.env}/net.tfstate\"");
    s3_stack(&s, "dns", "", &[variable("env", "default = 1"), output("zone", "1")]);
    s.add(
        "app",
        &[reference("dns", "s3", "bucket = \"b\"\nkey = \"all/dns.tfstate\""), output("z", &read("dns", "zone"))],
    );
    ["dev", "prod"].iter().for_each(|env| s.write(&format!("{env}.tfvars"), format!("env = \"{env}\"\n")));
    s.tforch("init").exits(0).lacks("duplicate-state").lacks("unresolved-reference");
    assert_eq!(s.tforch("graph").list("stacks", "id"), ["app@dev", "app@prod", "dns", "net@dev", "net@prod"]);
}

#[test]
fn a_validation_names_the_environments_and_the_shell_does_not() {
    let mut s = Sandbox::new("tofu");
    s.environment.insert("TF_VAR_tier", "mine".into());
    open_pair(&s, &variable("tier", ""), "bucket = \"b\"\nkey = \"${var.tier}/net.tfstate\"");
    assert_eq!(guesses(&s.tforch("init --dry-run").never_says("mine")), 0);
    let validation = "validation {\ncondition = contains([\"prod\", \"dev\"], var.tier)\nerror_message = \"No.\"\n}";
    s.edit("app", &variable("tier", ""), &variable("tier", validation));
    s.screen("init").says("environments: [dev, prod]");
    assert_eq!(s.tforch("graph").edges(), ["app@dev <- net@dev: id", "app@prod <- net@prod: id"]);
}

#[test]
fn folders_for_environments_and_local_paths_become_placeholders() {
    let s = Sandbox::new("tofu");
    for env in ["dev", "prod"] {
        let net = reference("net", "local", &format!("path = \"../../.state/{env}-net.tfstate\""));
        s.write(&format!("{env}/net/main.tf"), backend("local", "") + &output("id", "1"));
        s.write(&format!("{env}/app/main.tf"), backend("local", "") + &net + &output("seen", &read("net", "id")));
    }
    s.screen("init").says("path: \"../../.state/{dir.0}-{name}.tfstate\"");
    assert_eq!(s.tforch("graph").edges(), ["dev/app <- dev/net: id", "prod/app <- prod/net: id"]);
}

#[test]
fn an_absolute_path_outside_the_repository_stays_absolute() {
    let s = Sandbox::new("tofu");
    let net = reference("net", "local", "path = \"/srv/states/net.tfstate\"") + &output("seen", &read("net", "id"));
    s.write("net/main.tf", backend("local", "") + &output("id", "1"));
    s.write("app/main.tf", backend("local", "") + &net);
    s.screen("init").says("path: \"/srv/states/{name}.tfstate\"");
    assert_eq!(s.tforch("graph").edges(), ["app <- net: id"]);
}

#[test]
fn a_default_workspace_that_nothing_reads_is_pointed_out_and_kept() {
    let s = Sandbox::new("tofu");
    let reader = |workspace: &str| {
        let net = "data \"terraform_remote_state\" \"net\" {\nbackend = \"local\"\nconfig = { workspace_dir = \"../.state/net\" }\n";
        format!("{net}workspace = \"{workspace}\"\n}}\n") + &output("seen", &read("net", "id"))
    };
    s.write("net/main.tf", backend("local", "workspace_dir = \"../.state/net\"") + &output("id", "1"));
    s.write("app/main.tf", reader("prod"));
    s.screen("init --dry-run").exits(0).says("give net a rule with `workspaces: [prod]`");
    s.stack("dns", &[], &[reference("net", "local", "path = \"../net/terraform.tfstate\"")]);
    s.screen("init").exits(0).never_says("default workspace");
    assert_eq!(s.tforch("graph").list("stacks", "id"), ["app", "dns", "net", "net@prod"]);
}

#[test]
fn local_paths_are_worked_out_for_each_environment() {
    let s = Sandbox::new("tofu");
    let net = reference("net", "local", &state_of("${var.env}/net")) + &output("seen", &read("net", "id"));
    s.write("net/main.tf", backend("local", "") + &output("id", "1"));
    s.write("app/main.tf", backend("local", "") + &variable("env", "") + &net);
    ["dev", "prod"].iter().for_each(|env| s.write(&format!("app/{env}.tfvars"), format!("env = \"{env}\"\n")));
    s.screen("init").says("path: \"../.state/{env}/{name}.tfstate\"");
    assert_eq!(s.tforch("graph").edges(), ["app@dev <- net@dev: id", "app@prod <- net@prod: id"]);
}

#[test]
fn no_secret_is_written() {
    let s = Sandbox::new("tofu");
    let settings = "bucket = var.b\nkey = \"net.tfstate\"\nregion = \"eu-west-1\"\nsecret_key = \"hush-one\"\n\
                    endpoints = { s3 = \"https://ci:hush-two@s3.example\" }";
    open_pair(&s, &variable("b", "sensitive = true"), settings);
    s.write("common.tfvars", "b = \"hush-three\"\n");
    s.tforch("init --dry-run").says("{name}.tfstate").says("eu-west-1").never_says("hush");
    s.edit("app", "sensitive = true", "");
    s.edit("net", "sensitive = true", "");
    s.tforch("init").says("bucket: hush-three").never_says("hush-one").never_says("hush-two");
}
