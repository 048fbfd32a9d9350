//! Rolling back after a stop, and when that is refused.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    the_base_is_applied_again_in_the_safe_order_with_its_gates,
    what_cannot_be_undone_needs_allow_back,
    the_order_is_that_of_what_was_applied_whatever_the_working_tree_holds
);

const FAILS: &str = "verify: [{run: 'false'}]";

fn roll_back(s: &Sandbox) -> Outcome {
    s.tforch("decide change.yaml back --reason 'The smoke test failed.'")
}

fn assert_at_base(s: &Sandbox, stacks: &[&str]) {
    s.git("stash --quiet");
    s.assert_converged(stacks);
    s.git("stash pop --quiet");
}

fn the_base_is_applied_again_in_the_safe_order_with_its_gates(s: Sandbox) {
    s.pair_of_stacks();
    s.add("app", &[holder("place", "abspath(path.module)")]);
    s.stack("late", &["net"], &[holder("x", &read("net", "range"))]);
    s.deploy(&["net", "app", "late"]);
    s.widen_range();
    s.add("net", &[resource("zone", ""), output("zone", "terraform_data.zone.id")]);
    s.add("app", &[holder("record", &read("net", "zone"))]);
    s.stack("fresh", &[], &[resource("x", "")]);
    s.runbook(&["net", "fresh", &format!("app, {FAILS}"), "late"], "recovery: Roll back.");
    s.run().exits(3);
    let status = s
        .screen("status change.yaml")
        .says("late holds the old range of net")
        .says("app: destroy 1 new object, revert 1 update");
    status.says("tforch decide change.yaml rollback").says("fresh: nothing").says("Roll back.").never_says("app holds");

    assert_eq!(roll_back(&s).exits(0).blames("left-standing", "fresh").list("steps", "status")[2], "failed");
    let waiting = s.tforch("run change.yaml").exits(4).json();
    assert_eq!((&waiting["waiting"]["step"], &waiting["going_back"]), (&json!("back:app"), &json!(true)));
    s.tforch("approve change.yaml").exits(0);
    s.tforch("run change.yaml").exits(4);
    s.resume().exits(2).says("the rollback has started an apply");
    assert_eq!(s.run().exits(5).lacks("reader-out-of-scope").json()["status"], "rolled-back");
    assert_eq!(s.applies(), ["net", "fresh", "app", "app", "net", "app"]);
    assert_at_base(&s, &["net", "app", "late"]);
    s.refuses(5);
    s.tforch("audit change.yaml").exits(0);
    assert!(!s.root.join(".tforch/windows/change/back/code").exists());
}

fn what_cannot_be_undone_needs_allow_back(s: Sandbox) {
    s.deployed_pair();
    s.edit("net", "\"one\"", "\"two\"");
    s.runbook(&[&format!("net, allow: {{replace: ['*']}}, {FAILS}")], "");
    assert_eq!(s.run().exits(3).json()["back"]["possible"], false);
    roll_back(&s).exits(2).finds("irreversible", json!({})).says("allow_back: {replace: [terraform_data.core]}");
    s.replace("change.yaml", "allow:", "allow_back: {replace: [terraform_data.core]}, allow:");
    roll_back(&s).exits(0);
    s.run().exits(5);
    assert_at_base(&s, &["net", "app"]);
}

fn the_order_is_that_of_what_was_applied_whatever_the_working_tree_holds(s: Sandbox) {
    s.deployed_pair();
    s.add("net", &[resource("zone", ""), output("zone", "terraform_data.zone.id")]);
    s.add("app", &[holder("record", &read("net", "zone"))]);
    s.stack("fresh", &[], &[resource("x", "")]);
    s.runbook(&["net", "fresh", &format!("app, {FAILS}")], "");
    s.run().exits(3);
    s.shell("git stash --quiet; rm -r fresh; echo 'resource \"half' >>net/main.tf");
    roll_back(&s).exits(0).blames("left-standing", "fresh");
    s.run().exits(5);
    assert_eq!(s.applies(), ["net", "fresh", "app", "app", "net"]);
    assert_at_base(&s, &["net", "app"]);
}

#[test]
fn a_revert_does_not_lead_it_to_the_copy_that_a_moved_state_left_behind() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.shell("cp .state/app.tfstate .state/app-v2.tfstate");
    s.edit("app", "app.tfstate", "app-v2.tfstate");
    s.add("app", &[resource("more", "")]);
    s.runbook(&[&format!("app, {FAILS}")], "");
    s.run().exits(3);
    roll_back(&s).exits(2).says("the state of app was at .state/app.tfstate");
    s.git("stash --quiet");
    roll_back(&s).exits(2).finds("irreversible", json!({})).says("which the window did not write");
}

#[test]
fn it_destroys_only_what_the_window_created() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("net", &[action("flaky", "false", "")]);
    s.runbook(&["net"], "");
    s.run().exits(3).blames("apply-failed", "net");
    s.write("net/hotfix.tf", resource("hotfix", ""));
    s.by_hand("net", "apply -auto-approve -target terraform_data.hotfix");
    roll_back(&s).exits(0);
    s.refuses(3).finds("unexpected-change", json!({"address": "terraform_data.hotfix"})).says("allow_back: {destroy:");
    s.replace("change.yaml", "net}", "net, allow_back: {destroy: [terraform_data.hotfix]}}");
    s.run().exits(5);
    assert_eq!(s.by_hand("net", "state list"), "terraform_data.core");
}

#[test]
fn a_move_or_a_missing_base_rules_it_out_and_resume_can_undo_the_decision() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.edit("app", "\"idle\"", "\"spare\"");
    s.add("app", &["moved {\nfrom = terraform_data.idle\nto = terraform_data.spare\n}\n".into()]);
    s.write("change.yaml", "version: 1\nname: change\nsteps: [{stack: app, verify: [{run: 'test -f $HOME/fine'}]}]\n");
    s.run().exits(3);
    roll_back(&s).exits(2).says("no `base`").says("app moved terraform_data.spare");
    s.tforch("decide change.yaml abandon --reason 'It stays.'").exits(0);

    s.commit("Move");
    s.add("app", &[resource("more", "")]);
    s.replace("change.yaml", "name: change", "name: second\nbase: main");
    s.run().exits(3);
    roll_back(&s).exits(0);
    s.tforch("run change.yaml").exits(4);
    s.resume().exits(0);
    s.write("../fine", "");
    s.run().exits(0);
}

fn about_to_go_back() -> Sandbox {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.add("net", &[resource("more", "")]);
    s.runbook(&[&format!("net, {FAILS}")], "");
    s.run().exits(3);
    roll_back(&s).exits(0);
    s
}

#[test]
fn a_rollback_that_fails_can_be_taken_up_again() {
    let s = about_to_go_back();
    s.write("../before-net", "");
    s.script(
        "../terraform",
        &s.text("../terraform")
            .replace("hook before", "if [ -f $HOME/before-net ]; then rm $HOME/before-net; kill -9 $$; fi"),
    );
    assert_eq!(s.run().exits(3).blames("apply-interrupted", "net").json()["needs_decision"], true);
    s.refuses(3);
    roll_back(&s).exits(0);
    s.run().exits(5);
    assert_at_base(&s, &["net"]);
}

#[test]
fn abandoning_the_rollback_keeps_a_state_that_it_could_not_save() {
    let s = about_to_go_back();
    s.hook("before", "net", "echo unsaved >errored.tfstate; kill -9 $PPID");
    s.run().exits(3);
    let closed = s.tforch("decide change.yaml abandon --reason 'By hand.'").exits(0).says("way back: ").json();
    let file = closed["findings"][0]["message"].as_str().unwrap().split(' ').next().unwrap();
    assert_eq!(s.text(file), "unsaved\n");
}

#[test]
fn what_is_imported_after_a_failed_create_is_not_the_windows_to_destroy() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    let taken = |body: &str| resource("taken", body);
    let refusal = "provisioner \"local-exec\" { command = \"false\" }";
    s.add("net", &[taken(refusal)]);
    s.runbook(&[&format!("net, {FAILS}")], "");
    s.run().exits(3);
    s.by_hand("net", "state rm terraform_data.taken");
    s.edit("net", &taken(refusal), &(taken("") + "import {\nto = terraform_data.taken\nid = \"older\"\n}\n"));
    s.resume().exits(0);
    s.run().exits(3).blames("verify-failed", "net");
    roll_back(&s).exits(2).says("net imported terraform_data.taken");
}
