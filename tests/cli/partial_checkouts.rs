//! A checkout that lacks code, and a git that is too old.

use serde_json::json;

use crate::support::*;

#[test]
fn a_sparse_checkout_makes_every_answer_incomplete_unless_it_lacks_no_code() {
    let s = Sandbox::new("tofu");
    s.write("manual/index.md", "");
    s.deployed_pair();
    s.edit("net", "output \"range\"", "output \"cidr\"");
    s.runbook(&["net"], "");
    s.git("sparse-checkout set --cone net .state");
    s.tforch("check --base main").exits(2).finds("sparse-checkout", json!({"evidence": ["app/main.tf"]}));
    for question in ["graph", "readers net id"] {
        assert_eq!(s.tforch(question).says("sparse-checkout").json()["complete"], false);
    }
    s.tforch("plan-window --base main").exits(2).says("sparse-checkout");
    s.refuses(2).says("sparse-checkout");

    s.git("sparse-checkout add app");
    s.edit("net", "output \"cidr\"", "output \"range\"");
    assert!(!s.root.join("manual").exists());
    assert_eq!(s.tforch("check --base main").exits(0).lacks("sparse-checkout").json()["complete"], true);
}

#[test]
fn an_old_git_is_named_when_it_fails() {
    let mut s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.commit("Base");
    s.tforch("check --base nowhere").exits(1).never_says("2.30");
    s.script("../old/git", "#!/bin/sh\n[ \"$1\" = version ] && echo git version 2.25.1\n");
    s.environment.insert("PATH", format!("{}/old:{}", s.home.display(), s.environment["PATH"]));
    s.tforch("check --base main").exits(1).says("this git is 2.25.1, and tforch needs 2.30");
}

#[test]
fn an_empty_submodule_stops_only_a_change_that_removes_an_output() {
    let s = Sandbox::new("tofu");
    s.write("../team/main.tf", "");
    s.shell("cd ../team; git init --quiet; git add --all; git commit --quiet --message Add");
    s.git("-c protocol.file.allow=always submodule --quiet add ../team team");
    s.deployed_pair();
    s.git("submodule --quiet deinit --force team");
    s.runbook(&["net"], "");
    s.add("net", &[output("added", "1")]);
    assert_eq!(s.tforch("readers net id").says("missing-submodule").json()["complete"], false);
    s.tforch("check change.yaml").exits(0);

    s.edit("net", "output \"id\"", "output \"core\"");
    let error = json!({"file": "team", "severity": "error"});
    s.tforch("check --base main").exits(2).finds("missing-submodule", error.clone());
    s.refuses(2).finds("missing-submodule", error);
    s.write("tforch.yaml", "version: 1\nexclude: [team]\n");
    s.run().exits(0).lacks("missing-submodule");
}

#[test]
fn no_command_says_that_all_is_well_with_no_stack() {
    let s = Sandbox::new("tofu");
    s.commit("Base");
    for (command, code) in [("plan-window --base main", 2), ("drift", 1)] {
        s.tforch(command).exits(code).says("no-stacks");
    }
}
