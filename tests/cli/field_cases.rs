//! Faults that people have met in other tools, where no other test has the case.

use serde_json::json;

use crate::recovery::{kill_engine, start_slow_apply};
use crate::support::*;

on_both_engines!(
    a_wrapper_may_talk_and_lose_exit_codes,
    an_output_that_a_targeted_run_left_stale_is_not_clean,
    a_cold_provider_cache_is_filled_safely
);

#[test]
fn after_a_failure_not_even_an_independent_step_starts() {
    let s = Sandbox::new("tofu");
    s.stack("one", &[], &[action("x", "false", "")]);
    s.stack("two", &[], &[resource("x", "")]);
    s.write("change.yaml", "version: 1\nname: change\nsteps: [{stack: one, new: true}, {stack: two, new: true}]\n");
    s.run().exits(3);
    s.refuses(3);
    assert_eq!(s.applies(), ["one"]);
}

#[test]
fn a_first_ever_apply_is_not_repeated_after_a_crash() {
    let s = Sandbox::new("tofu");
    s.commit("Begin");
    s.pair_of_stacks();
    let mut run = start_slow_apply(&s);
    run.kill().unwrap();
    run.wait().unwrap();
    kill_engine(&s);
    s.write("../go", "");
    s.run().exits(3).finds("orphan", json!({"address": "terraform_data.first"}));
    s.resume().exits(0);
    s.refuses(3);
    assert_eq!((s.applies(), s.text("../made")), (vec!["net".into()], "made\n".into()));
}

#[test]
fn a_whole_stack_is_emptied_only_after_its_consumer_has_let_go() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.stack("net", &[], &[]);
    s.stack("app", &[], &[resource("idle", "")]);
    assert_eq!(s.tforch("plan-window --base main").exits(0).list("steps", "stack"), ["app", "net"]);
}

fn a_wrapper_may_talk_and_lose_exit_codes(mut s: Sandbox) {
    s.deployed_pair();
    s.widen_range();
    s.script(
        "../chatty",
        "#!/bin/sh\necho 'Using a pinned version'\n\"$REAL_ENGINE\" \"$@\"\necho '{\"level\": \"info\"}'\nexit 0\n",
    );
    s.environment.insert("TFORCH_ENGINE", s.home.join("chatty").display().to_string());
    s.runbook(&["net", "app"], "");
    assert_eq!(s.run().exits(0).list("steps", "status"), ["applied", "applied"]);
}

fn an_output_that_a_targeted_run_left_stale_is_not_clean(s: Sandbox) {
    s.stack("net", &[], &[holder("a", "1"), holder("b", "1"), output("sum", "terraform_data.b.input + 1")]);
    s.deploy(&["net"]);
    s.edit("net", &holder("a", "1"), &holder("a", "2"));
    s.edit("net", "+ 1", "+ 2");
    s.by_hand("net", "apply -auto-approve -target terraform_data.a");
    s.commit("Raise it");
    s.add("net", &[resource("more", "")]);
    s.runbook(&["net"], "");
    s.refuses(2).blames("baseline-dirty", "net").says("output.sum");
}

fn a_cold_provider_cache_is_filled_safely(s: Sandbox) {
    s.commit("Begin");
    let stacks = ["a", "b", "c", "d"];
    stacks.iter().for_each(|name| s.stack(name, &[], &["resource \"random_pet\" \"x\" {}\n".into()]));
    assert_eq!(s.tforch("rehearse --base main --jobs 4").exits(0).list("steps", "stack"), stacks);
}

#[test]
fn links_copies_and_unusual_syntax_give_the_true_graph() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.add(
        "app",
        &[
            holder("text", "<<EOT\nEOT is the marker\nEOT"),
            holder("call", &format!("provider::a::b({})", read("net", "id"))),
        ],
    );
    s.shell("mv app/main.tf app.txt && ln -s ../app.txt app/main.tf && ln -s .. net/loop && ln -s estate ../linked");
    s.shell("for cache in .terraform/modules .terragrunt-cache; do mkdir -p app/$cache/x; cp net/main.tf app/$cache/x; done");
    let graph = s.tforch("-C ../linked graph").exits(0);
    assert_eq!(
        (graph.list("stacks", "id"), graph.edges()),
        (vec!["app".into(), "net".into()], vec!["app <- net: id range".into()])
    );
}
