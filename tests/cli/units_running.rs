//! Terragrunt units in windows and in the everyday commands, through the real Terragrunt.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::support::*;

on_each_terragrunt!(
    units_are_brought_up_changed_and_taken_down,
    a_window_with_noisy_hooks_stops_and_is_rolled_back,
    a_plan_is_dropped_when_a_dependency_moves_after_its_approval,
    no_mock_is_applied,
    a_unit_with_no_source_and_a_provider_leaves_nothing_behind,
    a_generated_backend_is_read_through_its_own_dependencies,
    an_interrupt_reaches_the_engine_alone_and_an_apply_outlives_a_kill,
);

fn recorded_units() -> Sandbox {
    let s = Sandbox::for_units("tofu", "terragrunt");
    s.three_units();
    s.bring_up();
    s
}

fn widen(s: &Sandbox) {
    s.replace("modules/vpc/main.tf", "10.0.0.0/16", "10.0.0.0/8");
}

fn hook(name: &str, commands: &str, script: &str) -> String {
    format!("{name} {{\ncommands = {commands}\nexecute = [\"sh\", \"-c\", {}]\n}}\n", json!(script))
}

fn units_are_brought_up_changed_and_taken_down(s: Sandbox) {
    s.three_units();
    s.commit("Begin");
    s.expect("apply --auto-approve", 0, &["vpc", "db", "app"]);
    assert_eq!((s.behind(), s.litter()), (vec![], String::new()));
    assert!(!s.text(".state/db.tfstate").to_lowercase().contains("stand-in"));
    widen(&s);
    s.expect("apply --auto-approve", 0, &["vpc", "db"]);
    s.terragrunt("db", "plan -detailed-exitcode");
    s.expect("destroy vpc --auto-approve", 2, &[]).finds("still-read", json!({}));
    s.expect("destroy '*' --auto-approve", 0, &["app", "db", "vpc"]);
    assert_eq!((s.resources("vpc"), s.litter()), (vec![], String::new()));
}

fn a_window_with_noisy_hooks_stops_and_is_rolled_back(s: Sandbox) {
    s.three_units();
    let noise = r#"printf '{"type":"change_summary","changes":{"operation":"apply"}}\n{ hello'"#;
    let hooks = [
        hook("before_hook \"noise\"", r#"["init", "plan", "apply", "output"]"#, noise),
        hook("after_hook \"tell\"", r#"["apply"]"#, &note("applied")),
    ];
    s.add_to_terraform("db", &hooks.concat());
    s.bring_up();
    s.write("../ledger", "");
    widen(&s);
    s.runbook(&["vpc", "db, verify: [{run: 'test ! -f terragrunt.hcl'}]"], "watch: [app]");
    s.run().exits(3).blames("verify-failed", "db");
    assert_eq!((s.ledger().len(), s.held("db", "firewall")), (1, json!("10.0.0.0/8")));
    s.tforch("decide change.yaml rollback --reason 'A test.'").exits(0);
    s.run().exits(5);
    assert_eq!((s.ledger().len(), s.held("db", "firewall"), s.litter()), (2, json!("10.0.0.0/16"), String::new()));
}

fn a_plan_is_dropped_when_a_dependency_moves_after_its_approval(s: Sandbox) {
    s.three_units();
    s.bring_up();
    s.add("modules/db", &[holder("extra", "var.cidr")]);
    s.runbook(&["db"], "");
    let publish = |name: &str| {
        s.change_state("vpc", |state| state["outputs"][name] = json!({"value": "moved", "type": "string"}))
    };
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    let before = s.text(".state/vpc.tfstate");
    publish("cidr");
    assert_ne!(s.tforch("run change.yaml").code, Some(0));
    assert!(s.applies().is_empty());

    s.write(".state/vpc.tfstate", before);
    s.runbook(&["db"], "");
    s.replace("change.yaml", "name: change", "name: second");
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    publish("unused");
    s.tforch("run change.yaml").exits(0).lacks("stale-plan");
    assert_eq!(s.held("db", "extra"), "10.0.0.0/16");
}

#[test]
fn a_dependency_that_moves_between_the_plan_and_the_apply_is_seen() {
    let s = Sandbox::for_units("terraform", "terragrunt");
    s.three_units();
    s.bring_up();
    s.add("modules/db", &[holder("extra", "var.cidr")]);
    s.runbook(&["db"], "");
    s.hook("planned", "db", &format!("sed -i s,0/16,0/8, {:?}", s.root.join(".state/vpc.tfstate")));
    s.tforch("run change.yaml --auto-approve --no-rehearse")
        .exits(0)
        .blames("stale-plan", "db")
        .says("dependency.vpc.cidr");
    assert_eq!(s.held("db", "extra"), "10.0.0.0/8");
}

fn no_mock_is_applied(s: Sandbox) {
    s.three_units();
    s.replace("db/terragrunt.hcl", "\"../vpc\"", "\"../vpc\"\nmock_outputs = { id = \"mock\", cidr = \"mock\" }");
    s.commit("Begin");
    s.expect("apply db --only --auto-approve", 2, &[])
        .finds("silent-fallback", json!({"stack": "db", "output": "cidr"}));
    s.expect("apply --auto-approve", 0, &["vpc", "db", "app"]);

    let config = s.text("db/terragrunt.hcl");
    s.write("db/terragrunt.hcl", config.replace("mock_outputs", "skip_outputs = true\nmock_outputs"));
    s.expect("apply db --auto-approve --allow-replace '*'", 2, &[]).blames("silent-fallback", "db");
    s.write(
        "db/terragrunt.hcl",
        config.replace("mock_outputs", "mock_outputs_merge_strategy_with_state = \"shallow\"\nmock_outputs"),
    );
    s.expect("apply db --auto-approve", 0, &[]);
    s.change_state("vpc", |state| drop(state["outputs"].as_object_mut().unwrap().remove("cidr")));
    s.runbook(&["db"], "");
    s.replace("change.yaml", "base: main\n", "");
    s.tforch("run change.yaml --auto-approve --no-rehearse")
        .exits(2)
        .finds("silent-fallback", json!({"output": "cidr"}));
    assert!(!s.text(".state/db.tfstate").to_lowercase().contains("mock"));
}

#[test]
fn arguments_that_change_a_plan_unseen_are_refused_and_others_are_passed_on() {
    let s = recorded_units();
    s.add("modules/vpc", &[variable("tag", "default = \"none\""), holder("new", "var.tag")]);
    let config = s.text("vpc/terragrunt.hcl");
    let with = |command: &str, setting: &str| {
        s.write("vpc/terragrunt.hcl", &config);
        s.add_to_terraform("vpc", &format!("extra_arguments \"mine\" {{\ncommands = [\"{command}\"]\n{setting}\n}}"));
        s.apply("vpc --only")
    };
    for (command, setting, flag) in [
        ("plan", r#"arguments = ["-target", "terraform_data.vpc"]"#, "-target"),
        ("apply", r#"arguments = ["-lock=false"]"#, "-lock=false"),
        ("plan", r#"env_vars = { TF_CLI_ARGS_plan = "-refresh=false" }"#, "-refresh=false"),
    ] {
        let refused =
            with(command, setting).finds("plan-failed", json!({"file": "vpc/terragrunt.hcl", "line": 5})).says(flag);
        assert!(refused.code != Some(0) && s.applies().is_empty());
    }
    assert_ne!(with("plan", r#"env_vars = { TF_WORKSPACE = "other" }"#).code, Some(0));
    with("plan", r#"arguments = ["-lock-timeout=1m", "-var", "tag=given"]"#).exits(0);
    assert_eq!(s.held("vpc", "new"), "given");
}

fn a_unit_with_no_source_and_a_provider_leaves_nothing_behind(s: Sandbox) {
    s.three_units();
    s.shell("mv modules/db/main.tf db/ && rm -r app modules/app modules/db");
    s.replace("db/terragrunt.hcl", "source = \"../modules//db\"", "");
    ["db", "modules/vpc"]
        .iter()
        .for_each(|folder| s.add(folder, &["resource \"random_id\" \"name\" { byte_length = 4 }\n".into()]));
    let generate = "generate \"it\" {\npath = \"policy.json\"\nif_exists = \"overwrite\"\ncontents = \"{}\"\n}\n";
    s.write("db/terragrunt.hcl", s.text("db/terragrunt.hcl") + generate);
    s.bring_up();
    assert_eq!((s.litter(), s.behind()), (String::new(), vec![]));
    s.replace("modules/vpc/main.tf", "\"one\"", "\"two\"");
    s.runbook(&[&format!("vpc, {ALLOW}"), &format!("db, {ALLOW}")], "");
    assert_eq!(s.tforch("rehearse change.yaml").exits(0).json()["steps"][1]["changes"][0]["action"], "replace");
    s.run_until("vpc");
    s.run().exits(0);
    assert_eq!((s.litter(), s.git("diff --name-only")), (String::new(), "modules/vpc/main.tf".into()));
}

/// With no `remote_state` block, Terragrunt evaluates all of a dependency in order to read it.
fn a_generated_backend_is_read_through_its_own_dependencies(s: Sandbox) {
    s.three_units();
    let backend =
        backend("local", "path = \"${get_parent_terragrunt_dir()}/.state/${path_relative_to_include()}.tfstate\"");
    s.write("root.hcl", format!("generate \"backend\" {{\npath = \"backend.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOF\n{backend}EOF\n}}\n"));
    s.add("modules/vpc", &["resource \"random_id\" \"name\" { byte_length = 4 }\n".into()]);
    s.commit("Begin");
    s.expect("apply --auto-approve", 0, &["vpc", "db", "app"]);
    assert_eq!((s.held("app", "app"), s.litter()), (s.state("db")["outputs"]["id"]["value"].clone(), String::new()));
}

fn an_interrupt_reaches_the_engine_alone_and_an_apply_outlives_a_kill(s: Sandbox) {
    s.three_units();
    s.add_to_terraform("app", &hook("after_hook \"tell\"", r#"["apply"]"#, &note("hook")));
    s.bring_up();
    let start = |name: &str| {
        s.shell("rm -f $HOME/go $HOME/ledger");
        let wait = format!("{}; until test -f $HOME/go; do sleep 0.05; done", note(name));
        s.add("modules/app", &[action(name, &wait, "")]);
        let run = s.start("apply app --auto-approve");
        wait_until("the apply", || s.ledger() == [name]);
        run
    };
    let mut run = start("killed");
    kill_process_group(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    s.write("../go", "");
    s.apply("app").exits(0);
    assert_eq!((s.ledger(), s.applies()), (vec!["killed".into(), "hook".into()], vec!["app".into()]));

    let run = start("interrupted");
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("interrupted", "app");
    assert!(s.resources("app").iter().any(|it| it.contains("interrupted")), "the engine did not save its state");
    assert_eq!(s.tforch("lock status app").exits(0).list("locks", "state"), ["free"]);
}

#[test]
fn an_engine_that_is_killed_is_not_taken_for_one_that_failed() {
    let s = recorded_units();
    s.add("modules/app", &[action("slow", &format!("{}; sleep 600", note("began")), "")]);
    let run = s.start("apply app --auto-approve");
    wait_until("the apply", || !s.ledger().is_empty());
    kill_process_group(rustix::process::getpgid(s.latest_engine()).unwrap(), Signal::KILL).unwrap();
    Outcome::from(run.wait_with_output().unwrap()).exits(3).blames("apply-interrupted", "app");
}

#[test]
fn a_hook_that_fails_stops_the_window_with_its_words() {
    for (kind, applies) in [("before_hook", 0), ("after_hook", 1)] {
        let s = recorded_units();
        s.add_to_terraform(
            "app",
            &hook(&format!("{kind} \"gate\""), r#"["apply"]"#, "echo The gate is shut. >&2; exit 1"),
        );
        s.add("modules/app", &[resource("extra", "")]);
        s.apply("app").exits(3).blames("apply-failed", "app").says("The gate is shut.");
        assert_eq!(s.applies().len(), applies);
    }
}

#[test]
fn a_secret_that_passes_through_inputs_is_masked() {
    let (s, secret) = (recorded_units(), "91a2b3c4-terce5");
    s.add("modules/vpc", &[secret_output("token", r#"strrev("5ecret-4c3b2a19")"#)]);
    s.replace("db/terragrunt.hcl", "inputs = {", "inputs = { login = \"user:${dependency.vpc.outputs.token}\",");
    s.add("modules/db", &[variable("login", ""), holder("login", "var.login")]);
    s.screen("plan -vv").exits(0).says("user:(sensitive)").never_says(secret);
    s.add_to_terraform("db", &hook("after_hook \"leak\"", r#"["apply"]"#, "echo $TF_VAR_login >&2; false"));
    s.screen("apply --auto-approve -vv").exits(3).says("user:(sensitive)").never_says(secret);
    assert!(!s.files_with(secret).contains("journal") && !s.files_with(secret).contains(".call"));
    assert_eq!(s.held("db", "login"), format!("user:{secret}"));
}

#[test]
fn a_write_by_hand_is_foreign_and_drift_and_states_work_on_units() {
    let s = recorded_units();
    s.tforch("drift").exits(0);
    s.tforch("state backup db").exits(0);
    widen(&s);
    s.runbook(&["vpc", "db"], "");
    s.run_until("vpc");
    s.screen("drift db").says("cidr of vpc has changed");
    s.terragrunt("db", "apply -auto-approve");
    s.run().exits(3).blames("foreign-write", "db");
    s.tforch("decide change.yaml abandon --reason 'A test.'").exits(0);
    s.tforch("state restore db latest --reason 'A test.' --auto-approve").exits(0);
    assert_eq!((s.held("db", "firewall"), s.litter()), (json!("10.0.0.0/16"), String::new()));
}

#[test]
fn what_cannot_be_run_safely_is_refused_by_name() {
    let mut s = Sandbox::for_units("tofu", "terragrunt");
    s.live_unit("vpc", &[resource("vpc", "")], "");
    s.write("root.hcl", "");
    s.commit("Begin");
    s.apply("").blames("no-access", "vpc").says("cache folder");
    s.script("../old", "#!/bin/sh\necho terragrunt version v0.67.16\n");
    s.environment.insert("TFORCH_TERRAGRUNT", s.home.join("old").display().to_string());
    s.apply("").exits(1).finds("no-engine", json!({})).says("Terragrunt v0.67.16 is older than 0.85");
    s.environment.insert("TFORCH_TERRAGRUNT", "missing".into());
    s.apply("").exits(1).finds("no-engine", json!({}));
    assert!(s.applies().is_empty());
}

#[test]
fn the_example_runs_on_s3() {
    let mut s = Sandbox::for_units("tofu", "terragrunt");
    let minio = Minio::start(&mut s);
    let endpoint = format!("http://127.0.0.1:{}", minio.port);
    s.environment.extend([("STATE_ENDPOINT", endpoint.clone()), ("AWS_ENDPOINT_URL", endpoint)]);
    s.shell(&format!("cp -R {:?}/. .", repository().join("examples/terragrunt")));
    s.commit("Begin");
    s.apply("").exits(0);
    assert_eq!(s.applies(), ["network", "database", "service"]);
    assert!(minio.client(&s, "ls --recursive local/states").contains("live/database/terraform.tfstate"));

    s.replace("live/network/terragrunt.hcl", "10.0.0.0/16", "10.0.0.0/14");
    s.screen("plan").exits(0).says("REPLACE terraform_data.server").says("live/network.subnet_ids");
    s.expect("apply --auto-approve", 2, &[]);
    s.expect("apply --auto-approve --allow-replace '*'", 0, &["network", "database", "service"]);
    s.terragrunt("live/service", "plan -detailed-exitcode");
    assert_eq!(s.litter(), "");
}

#[test]
fn no_stand_in_stays_in_a_file_that_is_generated_only_once() {
    let s = Sandbox::for_units("tofu", "terragrunt");
    s.three_units();
    s.shell("rm -r app modules/app");
    s.add(
        "modules/vpc",
        &[output("range", "terraform_data.vpc.id == \"\" ? \"\" : \"10.1.0.0/16\""), output("zones", "{a = 1}")],
    );
    let mocks = "mock_outputs = { zones = { mock = 0 } }\nmock_outputs_merge_strategy_with_state = \"shallow\"";
    let generate = r#"generate "it" {
        path = "it.tf"
        if_exists = "skip"
        contents = "locals { net = \"${cidrsubnet(dependency.vpc.outputs.range, 8, 1)}\" }"
    }
    inputs = { zones = dependency.vpc.outputs.zones }"#;
    let blocks = [
        variable("zones", "type = map(number)"),
        variable("tag", ""),
        holder("all", "[local.net, var.zones, var.tag]"),
    ];
    s.live_unit("db", &blocks, &(dependency("vpc", mocks) + generate));
    s.add_to_terraform(
        "db",
        "extra_arguments \"tag\" {\ncommands = [\"plan\", \"apply\"]\narguments = [\"-var\", \"tag=x\"]\n}",
    );
    s.commit("Begin");
    s.expect("apply --auto-approve", 0, &["vpc", "db"]);
    assert_eq!(s.held("db", "all"), json!(["10.1.1.0/24", {"a": 1}, "x"]));
}
