//! Calls of the engine that are spared where they would only repeat another, and made wherever they would not.

use crate::support::*;

on_both_engines!(an_unchanged_stack_is_initialised_once_and_looked_at_once_before_its_apply);

fn calls(s: &Sandbox, stack: &str) -> String {
    let calls = s.text("../calls");
    calls.lines().filter_map(|call| call.strip_suffix(&format!(" {stack}"))).collect::<Vec<_>>().join(" ")
}

/// On a remote backend every look is a call, and only a call can read a producer.
fn remote_pair(s: &Sandbox) {
    s.pair_of_stacks();
    s.move_to("net", &["app"], "http", &HttpBackend::start().settings(true));
    s.move_to("app", &[], "http", &HttpBackend::start().settings(true));
}

/// Gives `app` a change that uses the id of `net`, and returns a script that changes that id.
fn new_read_of_remote_producer(s: &Sandbox) -> String {
    remote_pair(s);
    s.deploy(&["net", "app"]);
    s.add("app", &[holder("peer", &read("net", "id"))]);
    s.by_hand_script("net", "apply -auto-approve -replace=terraform_data.core")
}

fn an_unchanged_stack_is_initialised_once_and_looked_at_once_before_its_apply(s: Sandbox) {
    remote_pair(&s);
    s.add("app", &[module("outer", "../parts/outer")]);
    s.write("parts/outer/main.tf", module("inner", "../inner"));
    s.write("parts/inner/main.tf", "resource \"random_pet\" \"name\" {}\n");
    s.deploy(&["net", "app"]);
    s.shell("rm app/.terraform.lock.hcl");
    s.commit("Drop the lock file");
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.run().exits(0);
    // The rehearsal, the baseline, and the step up to its apply.
    assert!(calls(&s, "app").starts_with("init state plan show plan plan show state apply"), "{}", calls(&s, "app"));
    assert!(calls(&s, "net").starts_with("init state plan show init plan"), "{}", calls(&s, "net"));
    assert!(!s.text("../calls").contains("probe-"));
    assert_eq!(s.git("status --porcelain"), "M net/main.tf");
}

#[test]
fn the_base_has_its_own_init_where_a_module_differs_or_a_link_leads_elsewhere() {
    let s = Sandbox::new("tofu");
    s.write("parts/one/main.tf", holder("it", "1"));
    s.write("parts/two/main.tf", holder("it", "2"));
    s.write("parts/outer/main.tf", module("inner", "../one"));
    s.stack("linked", &[], &[module("part", "../parts/current")]);
    s.stack("nested", &[], &[module("outer", "../parts/outer")]);
    s.shell("ln -s one parts/current");
    s.deploy(&["linked", "nested"]);
    s.shell("rm parts/current; ln -s two parts/current");
    s.edit("parts/outer", "../one", "../two");
    s.runbook(&["linked", "nested"], "");
    // With the working tree's modules, neither would be clean.
    s.tforch("baseline change.yaml").exits(0);
    assert_eq!([calls(&s, "linked"), calls(&s, "nested")], ["init init plan"; 2]);
}

#[test]
fn a_write_between_a_plan_and_an_unattended_apply_is_seen() {
    let s = Sandbox::new("terraform");
    let replace_core = new_read_of_remote_producer(&s);
    let run = || s.tforch("run change.yaml --auto-approve");

    s.runbook(&["app"], "watch: [net]");
    s.hook("planned", "app", &replace_core);
    run().exits(2).blames("foreign-write", "net");
    assert!(s.applies().is_empty());

    // A producer outside the window may move, and is read as its consumer reads it.
    s.runbook(&["app"], "");
    s.hook("planned", "app", &replace_core);
    run().exits(0).blames("stale-plan", "app");
    // Only the read that finds other outputs needs its plan shown.
    let count = |call: &str| s.text("../calls").matches(call).count();
    assert_eq!((count("plan probe-"), count("show probe-")), (2, 1));
    assert_eq!(s.applies(), ["app"]);
    s.assert_converged(&["app"]);
}

#[test]
fn a_producer_that_only_a_plan_reveals_is_read_again_too() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    // The scan does not follow a module that is fetched.
    let code = reference("hidden", "local", &state_of("net")) + &holder("peer", &read("hidden", "id"));
    s.write("../fetched/main.tf", code);
    s.shell("cd ../fetched && git init --quiet && git add . && git commit --quiet --message Begin");
    s.stack("web", &[], &[resource("first", "")]);
    s.deploy(&["web"]);
    s.add("web", &[module("fetched", &format!("git::file://{}", s.home.join("fetched").display()))]);
    s.runbook(&["web"], "");
    s.hook("planned", "web", &s.by_hand_script("net", "apply -auto-approve -replace=terraform_data.core"));
    s.run().exits(0).blames("stale-plan", "web");
    assert_eq!(s.applies(), ["web"]);
}

#[test]
fn a_slow_look_at_one_state_does_not_vouch_for_another() {
    let s = Sandbox::new("tofu");
    let replace_core = new_read_of_remote_producer(&s);
    s.runbook(&["app"], "watch: [net]");
    // While the step's own state is on its way, the producer is read, and then written.
    let slow_pull = format!(
        "until [ -f \"$HOME/net-is-read\" ]; do sleep 0.1; done; (unset TF_DATA_DIR; {replace_core}) >/dev/null; sleep 1"
    );
    s.script(
        "../slow",
        &format!(
            r#"#!/bin/sh
[ "$1" = state ] && [ -f "$HOME/armed" ] || exec "$HOME/tofu" "$@"
case $PWD in
  */net) "$HOME/tofu" "$@" && touch "$HOME/net-is-read" ;;
  *) {slow_pull}; rm "$HOME/armed"; exec "$HOME/tofu" "$@" ;;
esac
"#
        ),
    );
    s.hook("planned", "app", "touch \"$HOME/armed\"");
    let run = s.tforch(&format!("run change.yaml --auto-approve --engine {}", s.home.join("slow").display()));
    run.exits(2).blames("foreign-write", "net");
    assert!(s.applies().is_empty());
}
