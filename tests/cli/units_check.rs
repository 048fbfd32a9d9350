//! `check` and `checklist` on Terragrunt units, and which edits concern a unit.

use serde_json::json;

use crate::support::*;

const APP: &str = "live/app/terragrunt.hcl";
const RENAME: &str = "checklist live/net --rename id=net_id";

fn estate() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.two_sourced_units();
    s.commit("Base");
    s
}

#[track_caller]
fn apply_patch(s: &Sandbox, phase: &str) -> Outcome {
    let patch = s.screen(&format!("{RENAME} --patch {phase}")).exits(0);
    s.write("../phase.diff", &patch.stdout);
    s.git("apply ../phase.diff");
    patch
}

#[test]
fn a_removed_output_is_a_silent_fallback_only_behind_a_mock_that_can_be_applied() {
    let plans_only = "mock_outputs_allowed_terraform_commands = [\"plan\"]";
    for (mocks, code) in [
        (String::new(), "missing-output"),
        ("mock_outputs = { id = 1 }".into(), "silent-fallback"),
        ("mock_outputs = { other = 1 }".into(), "missing-output"),
        (format!("mock_outputs = {{ id = 1 }}\n{plans_only}"), "missing-output"),
        (
            format!("mock_outputs = {{ id = 1 }}\n{plans_only}\nmock_outputs_merge_strategy_with_state = \"shallow\""),
            "silent-fallback",
        ),
    ] {
        let s = estate();
        s.replace(APP, "\"../net\"\n", &format!("\"../net\"\n{mocks}\n"));
        s.commit("Add mocks");
        s.replace("modules/net/main.tf", "\"range\"", "\"cidr\"");
        s.tforch("check --base main").exits(0).lacks("unused-reference");
        s.replace("modules/net/main.tf", "\"id\"", "\"name\"");
        s.tforch("check --base main").exits(2).finds(code, json!({"stack": "live/app", "output": "id", "file": APP}));
    }
}

#[test]
fn a_remote_source_has_unknown_outputs_which_is_said_once() {
    let s = estate();
    for name in ["net", "app"] {
        let remote = format!("git::https://me:hunter2hunter2@example.com/modules.git//{name}?ref=v1");
        s.replace(&format!("live/{name}/terragrunt.hcl"), &format!("../../modules//{name}"), &remote);
    }
    s.write("change.yaml", "version: 1\nname: change\nbase: main\nsteps: [{stack: live/net}, {stack: live/app}]\n");
    for command in ["check", "check --base main", "check change.yaml"] {
        let check = s.tforch(command).exits(0).lacks("missing-output").never_says("hunter2");
        assert_eq!(check.list("findings", "code").iter().filter(|code| *code == "unscanned-module").count(), 1);
    }
    assert_eq!(s.tforch("readers live/net id").lacks("missing-output").list("readers", "stack"), ["live/app"]);
    assert_eq!(s.tforch(RENAME).exits(0).says("only --live can tell").json()["phase"], "expand");
}

#[test]
fn a_source_that_may_be_a_local_folder_is_read_as_that() {
    let s = estate();
    let source = "get_env(\"ENV\") == \"prod\" ? \"git::https://example.com/it.git\" : \"../../modules/net\"";
    s.replace("live/net/terragrunt.hcl", "\"../../modules//net\"", source);
    s.replace(APP, "outputs.id }", "outputs.id, more = dependency.net.outputs.elsewhere }");
    s.commit("Choose the source");
    s.tforch("check").exits(0).lacks("missing-output");
    s.replace("modules/net/main.tf", "\"id\"", "\"name\"");
    s.tforch("check --base main").exits(2).finds("missing-output", json!({"output": "id"}));
}

#[test]
fn a_deleted_unit_or_a_moved_state_does_not_pass_unseen() {
    let s = estate();
    s.replace("root.hcl", ".state/", ".states/");
    s.tforch("check --base main").exits(0).blames("backend-changed", "live/net").lacks("state-moved");
    s.shell("git checkout --quiet root.hcl; rm -r live/net");
    s.tforch("check --base main").exits(2).blames("missing-unit", "live/app").blames("stack-removed", "live/net");
}

#[test]
fn a_sensitive_output_may_go_to_a_sensitive_variable() {
    let s = estate();
    s.write("modules/net/main.tf", secret_output("id", "1"));
    s.tforch("check").blames("sensitive-read", "live/app");
    s.write("modules/app/main.tf", variable("up", "sensitive = true"));
    s.tforch("check").exits(0).lacks("sensitive-read");
}

#[test]
fn an_edit_concerns_the_units_that_are_made_of_the_file() {
    let s = estate();
    let settings = "locals { env = read_terragrunt_config(\"../../common/env.hcl\") }\n";
    s.write("common/env.hcl", "locals { sizes = file(\"sizes.txt\") }\n");
    s.write("common/sizes.txt", "1");
    s.sourced_unit("dns", "", settings);
    let hook = "terraform {\nbefore_hook \"it\" {\ncommands = [\"plan\"]\nexecute = [\"${get_repo_root()}/hook.sh\"]\n}\n\
                extra_arguments \"it\" {\ncommands = [\"plan\"]\noptional_var_files = [\"${get_repo_root()}/web.tfvars\"]\n}\n}\n";
    s.write("live/web/terragrunt.hcl", hook);
    s.write("hook.sh", "");
    s.write("other/terragrunt.hcl", "");
    s.write("change.yaml", "version: 1\nname: change\nbase: main\nsteps: [{stack: other}]\n");
    s.commit("Add units");
    for (file, units) in [
        ("root.hcl", &["live/app", "live/dns", "live/net"][..]),
        ("common/env.hcl", &["live/dns"]),
        ("common/sizes.txt", &["live/dns"]),
        ("common/unread.hcl", &[]),
        ("modules/net/main.tf", &["live/net"]),
        ("live/net/terragrunt.hcl", &["live/net"]),
        ("live/app/policy.json", &["live/app"]),
        ("hook.sh", &["live/web"]),
        ("web.tfvars", &["live/web"]),
    ] {
        s.shell(&format!("echo '# An edit.' >>{file}"));
        let findings = s.tforch("check change.yaml").json()["findings"].as_array().unwrap().clone();
        let edited = findings.iter().filter(|it| it["code"] == "edited-without-step");
        assert_eq!(edited.map(|it| it["stack"].as_str().unwrap()).collect::<Vec<_>>(), units, "{file}");
        s.shell("git checkout --quiet . && git clean --quiet --force");
    }
}

#[test]
fn a_rename_goes_through_by_patches_for_every_unit_of_the_module() {
    let s = estate();
    s.replace(APP, "\"../net\"\n", "\"../net\"\n  mock_outputs = { id = \"mock\" }\n");
    s.write("live/net-b/terragrunt.hcl", s.text("live/net/terragrunt.hcl"));
    s.sourced_unit("dns", &output("id", "1"), "");
    s.write("common/net.hcl", "dependency \"net\" { config_path = \"../live/net-b\" }\n");
    let settings = "locals { it = read_terragrunt_config(\"../../common/net.hcl\") }\n\
                    inputs = {\n  a = \"x-${local.it.dependency.net.outputs[\"id\"]}\"\n  b = dependency.dns.outputs.id\n}\n";
    s.sourced_unit("web", "", &(dependency("dns", "") + settings));
    let [app, web] = [APP, "live/web/terragrunt.hcl"].map(|file| s.text(file));

    s.tforch(&format!("{RENAME} --patch migrate")).exits(2).blames("not-done", "live/net");
    for phase in ["expand", "migrate", "contract"] {
        apply_patch(&s, phase).never_says("manual-edit");
        s.tforch("check").exits(0).lacks("silent-fallback");
    }
    assert_eq!(s.text(APP), app.replace("id =", "net_id =").replace("outputs.id", "outputs.net_id"));
    assert_eq!(s.text("live/web/terragrunt.hcl"), web.replace("[\"id\"]", "[\"net_id\"]"));
    assert_eq!(s.tforch(RENAME).exits(0).json()["phase"], "done");
}

#[test]
fn an_included_read_that_also_means_another_unit_is_left_to_a_person() {
    let s = estate();
    s.replace("modules/net/main.tf", "output \"range\"", &(output("net_id", "\"n\"") + "output \"range\""));
    s.sourced_unit("dns", &output("id", "1"), "");
    s.write("common/up.hcl", "inputs = { up = dependency.up.outputs.id }\n");
    for (name, producer) in [("one", "net"), ("two", "dns")] {
        let include = "include \"up\" { path = \"../../common/up.hcl\" }\n";
        s.sourced_unit(name, "", &format!("{include}dependency \"up\" {{ config_path = \"../{producer}\" }}\n"));
    }
    apply_patch(&s, "migrate").says("manual-edit").says("common/up.hcl");
    assert!(s.text(APP).contains("outputs.net_id") && s.text("common/up.hcl").contains("outputs.id"));
}

#[test]
fn a_dependency_follows_a_state_to_its_new_key_by_itself() {
    let s = estate();
    s.stack("billing", &["net"], &[holder("x", &read("net", "range"))]);
    let list = s.tforch("checklist live/net --move-key ../../.state/next.tfstate").exits(0);
    assert_eq!(list.list("items", "stack"), ["live/net", "billing", "live/net"]);
}
