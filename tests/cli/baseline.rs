//! The baseline, and the base checkout that it is planned in.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    an_unapplied_change_at_base_is_dirty_until_it_is_applied,
    a_state_beside_its_code_survives_every_init,
    the_shadow_tree_has_private_files_and_its_own_path_is_no_change,
    a_plan_at_base_writes_nothing_into_the_working_tree
);

fn an_unapplied_change_at_base_is_dirty_until_it_is_applied(s: Sandbox) {
    s.deployed_pair();
    s.add("app", &[resource("theirs", "")]);
    s.commit("Merged, and not applied");
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.refuses(2).blames("baseline-dirty", "app").says("create terraform_data.theirs");
    s.by_hand("app", "apply -auto-approve");
    s.run().exits(0);
}

/// With a fresh data folder, `init` empties a state whose path is spelt `./terraform.tfstate`.
fn a_state_beside_its_code_survives_every_init(s: Sandbox) {
    s.write(
        "net/main.tf",
        backend("local", "path = \"./terraform.tfstate\"") + &resource("kept", "") + &output("range", "1"),
    );
    s.write(
        "app/main.tf",
        reference("net", "local", "path = \"../net/terraform.tfstate\"") + &holder("a", &read("net", "range")),
    );
    // Even a state that is committed must be read from the working tree.
    s.write(".gitignore", ".terraform/\n*.backup\n");
    s.deploy(&["net", "app"]);
    s.by_hand("app", "apply -auto-approve -replace=terraform_data.a");
    s.edit("net", "value = 1", "value = 2");
    s.tforch("plan-window --base main -o change.yaml").exits(0);
    s.run().exits(0);
    assert!(s.text("net/terraform.tfstate").contains("kept"));
    s.assert_converged(&["net", "app"]);
}

fn the_shadow_tree_has_private_files_and_its_own_path_is_no_change(s: Sandbox) {
    s.write(".git/info/exclude", "*.auto.tfvars\nbuild/\n");
    s.write("net/private.auto.tfvars", "size = 3\n");
    s.write("build/artifact", "built");
    s.write("../outside.txt", "beside the checkout");
    let uses = holder("a", "[var.size, file(\"../build/artifact\"), file(\"../../outside.txt\")]");
    let path = holder("where", "abspath(path.module)") + &output("where", "terraform_data.where.output");
    s.write(
        "net/main.tf",
        backend("local", "path = \"../../states/net.tfstate\"") + "variable \"size\" {}\n" + &uses + &path,
    );
    s.deploy(&["net"]);
    s.write("net/untracked.tf", resource("new", ""));
    s.runbook(&["net"], "");
    s.write("net/private.auto.tfvars", "size = 4\n");
    s.refuses(2).blames("baseline-dirty", "net").says("terraform_data.a").never_says("terraform_data.new");
    s.write("net/private.auto.tfvars", "size = 3\n");
    s.run().exits(0);
    assert_eq!(s.shell("ls .tforch/tmp"), "", "a base checkout or a plan was left behind");
}

fn a_plan_at_base_writes_nothing_into_the_working_tree(s: Sandbox) {
    s.write(".git/info/exclude", "out.txt\n");
    s.stack(
        "net",
        &[],
        &["resource \"local_file\" \"out\" {\ncontent = \"one\"\nfilename = \"${path.module}/out.txt\"\n}\n".into()],
    );
    s.by_hand("net", "apply -auto-approve");
    s.shell("rm -r net/.terraform net/.terraform.lock.hcl");
    s.commit("Deploy");
    s.edit("net", "\"one\"", "\"two\"");
    s.runbook(&["net, allow: {replace: [local_file.out]}"], "");
    s.tforch("run change.yaml").exits(4);
    assert_eq!(
        (s.git("status --porcelain --ignored net"), s.text("net/out.txt")),
        ("M net/main.tf\n!! net/out.txt".into(), "one".into())
    );
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml").exits(0).lacks("stale-plan");
    assert_eq!((s.git("status --porcelain"), s.text("net/out.txt")), ("M net/main.tf".into(), "two".into()));
}

#[test]
fn retaking_the_baseline_rewrites_only_its_section_and_ends_with_the_first_apply() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.tforch("plan-window --base main -o change.yaml").exits(0);
    s.write("change.yaml", s.text("change.yaml").replace('\n', "\r\n"));
    let before = s.text("change.yaml");
    s.by_hand("app", "apply -auto-approve -replace=terraform_data.idle");
    s.refuses(2).blames("foreign-write", "app").says("tforch baseline change.yaml");

    s.tforch("baseline change.yaml").exits(0);
    assert_eq!(s.text("change.yaml"), before.replace("app: {serial: 1,", "app: {serial: 2,"));
    s.run_until("net");
    s.tforch("baseline change.yaml").exits(2).finds("window-busy", json!({}));
    s.tforch("plan-window --base main -o change.yaml").exits(2).finds("window-busy", json!({}));
}

#[test]
fn a_new_stack_is_clean_only_while_its_state_is_empty() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.by_hand("app", "state pull >../.state/queue.tfstate");
    s.stack("queue", &[], &[resource("a", "")]);
    s.runbook(&["queue"], "");
    s.refuses(2).blames("baseline-dirty", "queue");
    s.shell("rm .state/queue.tfstate");
    s.run().exits(0);
}

#[test]
fn a_moved_state_key_is_dirty_until_the_state_is_migrated() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.edit("app", "app.tfstate", "app-v2.tfstate");
    s.runbook(&["app"], "");
    s.refuses(2).blames("baseline-dirty", "app").says("There is no state at .state/app-v2.tfstate");
    s.shell("mv .state/app.tfstate .state/app-v2.tfstate");
    s.run().exits(0);
}

#[test]
fn with_neither_base_nor_baseline_the_run_says_so() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.shell("rm -rf .git");
    s.widen_range();
    s.write("change.yaml", "version: 1\nname: change\nsteps: [{stack: ./net/}, {stack: app}]\n");
    s.run().exits(0).finds("baseline-unchecked", json!({"severity": "warning"}));
}
