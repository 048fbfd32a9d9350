//! A stack is in scope when a file that its plan reads has changed, however the path is put together.

use crate::support::*;

on_both_engines!(each_way_to_a_file_brings_its_stack_in_and_no_other);

fn steps(s: &Sandbox) -> Vec<String> {
    let mut steps = s.tforch("plan-window --base main").exits(0).list("steps", "stack");
    steps.sort();
    steps
}

fn each_way_to_a_file_brings_its_stack_in_and_no_other(s: Sandbox) {
    s.write("../rules/ports", "80");
    s.shell("cd ../rules; git init --quiet; git add --all; git commit --quiet --message Add");
    s.git("-c protocol.file.allow=always submodule --quiet add ../rules vendor");
    s.git("config --file .gitmodules submodule.vendor.ignore all");
    for name in ["by-local", "by-link", "by-template", "by-engine.txt"] {
        s.write(&format!("common/{name}"), "one");
    }
    let top = "variable \"top\" { default = \"..\" }\nlocals { common = \"${path.module}/${var.top}/common\" }\n";
    let file = "data \"local_file\" \"it\" { filename = \"${local.common}/by-local\" }\n";
    s.stack("local", &[], &[top.into(), file.into(), holder("x", "data.local_file.it.content")]);
    s.stack("link", &[], &[holder("x", "file(\"shared/by-link\")")]);
    s.shell("ln -s ../common link/shared");
    s.stack("template", &[], &[holder("x", "templatefile(\"boot.tftpl\", {name = \"by-template\"})")]);
    s.write("template/boot.tftpl", "${file(\"../common/${name}\")}");
    s.stack("submodule", &[], &[holder("x", "file(\"../vendor/ports\")")]);
    let archive = "data \"archive_file\" \"it\" {\ntype = \"zip\"\nsource_dir = \"site\"\noutput_path = \"../.state/it.zip\"\n}\n";
    s.stack("hidden", &[], &[archive.into(), holder("x", "data.archive_file.it.output_sha256")]);
    s.write("hidden/site/.htaccess", "one");
    // Only the engine works this path out.
    s.stack("opaque", &[], &[holder("x", "file(strrev(\"txt.enigne-yb/nommoc/..\"))")]);
    let stacks = ["hidden", "link", "local", "opaque", "submodule", "template"];
    s.deploy(&stacks);

    s.write("notes/unread.txt", "two");
    assert_eq!(steps(&s), [""; 0]);
    s.shell("for it in common/by-* hidden/site/.htaccess vendor/ports; do echo two >$it; done");
    s.git("-C vendor commit --quiet --all --message Edit");
    assert_eq!(steps(&s), stacks);
}

#[test]
fn a_file_that_git_is_told_not_to_look_at_has_changed_all_the_same() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.git("update-index --assume-unchanged net/main.tf");
    s.widen_range();
    // A checkout of the base would keep the edit, so the baseline has it too.
    let proposal = s.tforch("plan-window --base main").exits(2).blames("baseline-dirty", "net");
    assert_eq!(proposal.list("steps", "stack"), ["net", "app"]);
}

#[test]
fn a_rules_environment_is_an_input_and_the_base_has_its_own() {
    let s = Sandbox::new("tofu");
    let rule = |env: &str| s.write("tforch.yaml", format!("version: 1\nstacks: [{{match: app, env: {{{env}}}}}]\n"));
    rule("TF_VAR_size: small");
    s.stack("app", &[], &["variable \"size\" { default = \"none\" }\n".into(), holder("size", "var.size")]);
    s.by_hand("app", "apply -auto-approve -var size=small");
    s.commit("Deploy");
    rule("TF_VAR_size: small, AWS_PROFILE: other");
    assert_eq!(steps(&s), [""; 0]);
    rule("TF_VAR_size: large");
    assert_eq!(steps(&s), ["app"]);
}

#[test]
fn the_verdict_is_not_nothing_while_an_ignored_input_differs() {
    let s = Sandbox::new("tofu");
    s.write(".git/info/exclude", "/dist/\n");
    s.write("dist/app.zip", "one");
    s.stack("app", &[], &[holder("sum", "filesha256(\"../dist/app.zip\")")]);
    s.deploy(&["app"]);
    s.write("src/app.js", "two");
    assert_eq!(steps(&s), [""; 0]);
    s.write("dist/app.zip", "two");
    assert_eq!(
        s.tforch("plan-window --base main").exits(2).says("git ignores dist/app.zip").list("steps", "stack"),
        ["app"]
    );
}
