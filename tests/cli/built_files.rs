//! An apply gets the files that its own plan built and read.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    the_apply_uploads_the_archive_that_its_plan_built,
    a_file_that_a_program_wrote_unannounced_is_built_again,
    outputs_of_a_workspace_are_read_again_before_the_apply,
);

const MAY_REPLACE: &str = "app, allow: {replace: [terraform_data.function]}";

/// Its apply copies whatever is at `path` by then, as a provider uploads it.
fn function(path: &str, trigger: &str) -> String {
    action("function", &format!("cp {path} $HOME/uploaded"), &format!("triggers_replace = {trigger}"))
}

fn wait_and_approve(s: &Sandbox) {
    s.runbook(&[MAY_REPLACE], "");
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
}

fn the_apply_uploads_the_archive_that_its_plan_built(s: Sandbox) {
    // Outside the checkout, the baseline's plan writes to the very same path.
    let path = s.home.join("build/code.zip");
    let archive = format!(
        "data \"archive_file\" \"code\" {{\ntype = \"zip\"\nsource_dir = \"src\"\noutput_path = {path:?}\n}}\n"
    );
    s.write("app/src/handler", "one");
    s.stack("app", &[], &[archive, function(path.to_str().unwrap(), "data.archive_file.code.output_md5")]);
    s.deploy(&["app"]);
    s.write("app/src/handler", "two");
    wait_and_approve(&s);
    let planned = std::fs::read(&path).unwrap();
    assert_ne!(planned, std::fs::read(s.home.join("uploaded")).unwrap());
    s.shell("rm -r ../build");
    s.hook("planned", "app", "echo other >$HOME/build/code.zip");
    s.tforch("run change.yaml").exits(0).finds("stale-plan", json!({"severity": "note"}));
    assert_eq!(std::fs::read(s.home.join("uploaded")).unwrap(), planned);
}

fn a_file_that_a_program_wrote_unannounced_is_built_again(s: Sandbox) {
    s.write(".gitignore", s.text(".gitignore") + "/build/\n");
    s.write(
        "app/build.sh",
        "mkdir -p ../build; cp source ../build/package; printf '{\"content\": \"%s\"}' $(cat source)",
    );
    s.write("app/source", "one");
    let build = "data \"external\" \"build\" { program = [\"sh\", \"build.sh\"] }\n".to_owned();
    s.stack("app", &[], &[build, function("../build/package", "data.external.build.result.content")]);
    s.deploy(&["app"]);
    s.write("app/source", "two");
    wait_and_approve(&s);
    s.tforch("run change.yaml --plan-only").exits(0).lacks("stale-plan");
    s.write("build/package", "another environment's");
    s.tforch("run change.yaml").exits(0).finds("stale-plan", json!({"evidence": ["build/package"]}));
    assert_eq!(s.text("../uploaded"), "two");
}

/// There is no HCP Terraform to ask, so the wrapper renames the type of another data source in the engine's plans.
fn outputs_of_a_workspace_are_read_again_before_the_apply(s: Sandbox) {
    let rename = "sed 's/\"type\":\"external\"/\"type\":\"tfe_outputs\"/g'";
    let engine = s.environment["TFORCH_ENGINE"].clone();
    s.shell(&format!("mv {engine} {engine}.inner"));
    s.script(&engine, &format!("#!/bin/sh\n[ \"$1\" = show ] || exec $0.inner \"$@\"\n$0.inner \"$@\" | {rename}\n"));
    let publish =
        |used: &str, unused: &str| format!("echo '{}' >$HOME/outputs", json!({"used": used, "unused": unused}));
    let workspace = "data \"external\" \"net\" { program = [\"sh\", \"-c\", \"cat $HOME/outputs\"] }\n".to_owned();
    s.shell(&publish("a", "a"));
    s.stack("app", &[], &[workspace]);
    s.deploy(&["app"]);
    s.add("app", &[holder("peer", "data.external.net.result.used")]);
    s.runbook(&["app"], "");
    s.tforch("run change.yaml").exits(4);
    s.shell(&publish("a", "b"));
    s.tforch("run change.yaml").exits(4).lacks("stale-plan");
    s.tforch("approve change.yaml").exits(0);
    s.shell(&publish("b", "b"));
    s.tforch("run change.yaml").exits(4).blames("stale-plan", "app").says("data.external.net");
    assert!(s.applies().is_empty());
}

#[test]
fn a_package_in_a_folder_that_a_program_names_is_built_again() {
    let s = Sandbox::new("tofu");
    let result = r#"printf '{"folder": "%s", "content": "%s"}' $HOME/build $(cat source)"#;
    s.write("app/build.sh", format!("mkdir -p $HOME/build; cp source $HOME/build/package; {result}"));
    s.write("app/source", "one");
    let build = "data \"external\" \"build\" { program = [\"sh\", \"build.sh\"] }\n".to_owned();
    s.stack("app", &[], &[build, function("$HOME/build/package", "data.external.build.result.content")]);
    s.deploy(&["app"]);
    s.write("app/source", "two");
    wait_and_approve(&s);
    s.tforch("run change.yaml").exits(0).says("stale-plan");
    assert_eq!(s.text("../uploaded"), "two");
}

#[test]
fn an_approval_covers_the_package_that_a_resource_names() {
    let s = Sandbox::new("tofu");
    s.write(".git/info/exclude", "/dist/\n");
    s.stack("app", &[], &[]);
    s.deploy(&["app"]);
    s.write("dist/package", "approved");
    s.add("app", &[function("${self.triggers_replace}", "\"../dist/package\"")]);
    wait_and_approve(&s);
    s.write("dist/package", "another");
    s.tforch("run change.yaml").exits(4);
    s.tforch("approve change.yaml").exits(0);
    s.write("dist/package", "another");
    s.tforch("run change.yaml").exits(0);
    assert_eq!(s.text("../uploaded"), "another");
}

#[test]
fn a_finished_window_does_not_pass_over_a_files_new_mode() {
    let s = Sandbox::new("tofu");
    let archive =
        "data \"archive_file\" \"it\" {\ntype = \"zip\"\nsource_dir = \"src\"\noutput_path = \"../.state/it.zip\"\n}\n";
    s.write("app/src/start", "");
    s.stack("app", &[], &[archive.into()]);
    s.deploy(&["app"]);
    s.add("app", &[holder("sum", "data.archive_file.it.id")]);
    s.runbook(&["app"], "");
    s.run().exits(0);
    s.run().exits(0);
    s.shell("chmod +x app/src/start");
    s.refuses(2).says("window-reused");
}
