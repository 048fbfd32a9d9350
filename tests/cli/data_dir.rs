//! The engine finds what it would find by hand, and the user's `.terraform` is left as it was.

use rustix::process::{Pid, Signal, kill_process};

use crate::recovery::start_slow_apply;
use crate::support::*;

on_both_engines!(
    a_downloaded_module_has_the_path_that_a_plain_init_gives_it,
    a_provisioner_and_a_check_can_run_the_engine_here_and_elsewhere,
    files_in_a_downloaded_module_are_found_and_the_users_are_left_alone
);

/// A call of a module that `init` has to clone.
fn downloaded(s: &Sandbox, name: &str, code: &str) -> String {
    s.write(&format!("../{name}/main.tf"), code);
    s.write(&format!("../{name}/inner/main.tf"), holder("path", "path.module"));
    s.shell(&format!("cd ../{name}; git init --quiet; git add --all; git commit --quiet --message Add"));
    module(name, &format!("git::file://{}/{name}", s.home.display()))
}

fn data_dir(s: &Sandbox, stack: &str) -> String {
    s.shell(&format!("find {stack}/.terraform | sort; find {stack}/.terraform -type f -exec cksum {{}} + | sort"))
}

fn a_downloaded_module_has_the_path_that_a_plain_init_gives_it(s: Sandbox) {
    let code = holder("script", "\"${path.module}/install.sh\"") + &module("inner", "./inner");
    s.stack("app", &[], &[downloaded(&s, "old", &code)]);
    s.deploy(&["app"]);
    let before = data_dir(&s, "app");
    s.add("app", &[downloaded(&s, "new", &code)]);
    s.runbook(&["app, expect: {add: 2, change: 0}"], "");
    s.tforch("run change.yaml").exits(4);
    s.run().exits(0);
    assert_eq!(data_dir(&s, "app"), before);
    let state = s.state("app").to_string();
    assert!(state.contains("\".terraform/modules/new/inner\"") && !state.contains(".tforch"), "{state}");
    s.by_hand("app", "init");
    s.assert_converged(&["app"]);
}

fn files_in_a_downloaded_module_are_found_and_the_users_are_left_alone(s: Sandbox) {
    let code = r#"
        resource "local_file" "rendered" {
          filename = "${path.module}/rendered.txt"
          content  = "same"
        }
        data "archive_file" "code" {
          type        = "zip"
          source_file = "handler"
          output_path = "${path.module}/code.zip"
        }
    "#;
    s.write("app/handler", "one");
    s.stack("app", &[], &[downloaded(&s, "shared", &(code.to_owned() + &holder("sum", "data.archive_file.code.id")))]);
    s.deploy(&["app"]);
    let before = data_dir(&s, "app");
    s.write("app/handler", "two");
    s.runbook(&["app, expect: {add: 0, change: 1}"], "");
    s.tforch("run change.yaml").exits(4);
    s.run().exits(0);
    assert_eq!(data_dir(&s, "app"), before);
}

#[test]
fn code_that_lists_the_whole_repository_stores_no_file_of_tforchs() {
    let s = Sandbox::new("tofu");
    s.stack("app", &[], &[]);
    s.deploy(&["app"]);
    s.add("app", &[holder("files", "fileset(\"..\", \"**/*.jsonl\")"), holder("ignored", "\".tforch/\"")]);
    s.runbook(&["app"], "");
    s.refuses(2).says("would store a path within .tforch in terraform_data.files");
    s.edit("app", "**", "app");
    s.run().exits(0);
}

fn a_provisioner_and_a_check_can_run_the_engine_here_and_elsewhere(s: Sandbox) {
    s.deployed_pair();
    s.shell("rm -r app/.terraform");
    let elsewhere = "$REAL_ENGINE -chdir=../net output -raw range";
    s.add("app", &[action("asks", &format!("{elsewhere} >$HOME/seen"), ""), output("own", "\"mine\"")]);
    let check = format!("test $($TFORCH_ENGINE output -raw own) = mine && test $({elsewhere}) = 10.0.0.0/16");
    s.runbook(&[&format!("app, verify: [{{run: '{check}'}}]")], "");
    s.run().exits(0);
    assert_eq!(s.text("../seen"), "10.0.0.0/16");
    assert!(!s.root.join("app/.terraform").exists());
}

#[test]
fn the_users_data_folder_comes_back_when_the_apply_of_a_killed_run_ends() {
    let s = Sandbox::new("terraform");
    s.pair_of_stacks();
    s.add("net", &[downloaded(&s, "shared", &resource("it", ""))]);
    s.deploy(&["net", "app"]);
    let before = data_dir(&s, "net");
    let mut run = start_slow_apply(&s);
    kill_process(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    assert!(s.root.join("net/.terraform/tforch-aside").exists());
    s.write("../go", "");
    wait_until("the folder", || !s.root.join("net/.terraform/tforch-aside").exists());
    assert_eq!(data_dir(&s, "net"), before);
    s.run().exits(0);
}

#[test]
fn a_git_hooks_index_is_kept_from_the_clone_of_a_module() {
    let s = Sandbox::new("tofu");
    s.stack("app", &[], &[downloaded(&s, "shared", &resource("it", ""))]);
    s.deploy(&["app"]);
    let hook = format!("#!/bin/sh\n{} rehearse --base HEAD >../hook.log 2>&1\n", env!("CARGO_BIN_EXE_tforch"));
    s.script(".git/hooks/pre-commit", &hook);
    s.add("app", &[resource("queue", "")]);
    s.git("commit --quiet --all --message Add");
    assert!(s.text("../hook.log").contains("terraform_data.queue"));
    assert_eq!(s.git("show --name-only --format="), "app/main.tf");
}
