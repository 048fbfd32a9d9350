//! `plan-window`: the verdict, the scope, the order, and the runbook that it writes.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_changed_value_takes_in_its_readers_and_watches_the_rest);

fn propose(s: &Sandbox) -> Outcome {
    s.tforch("plan-window --base main -o change.yaml")
}

fn a_changed_value_takes_in_its_readers_and_watches_the_rest(s: Sandbox) {
    s.pair_of_stacks();
    s.stack("dns", &["net"], &[holder("zone", &read("net", "id"))]);
    s.deploy(&["net", "app", "dns"]);
    s.git("switch --quiet --create wider");
    s.widen_range();
    s.commit("Widen: the \"range\" # at last");
    s.write("README.md", "Unrelated.");
    s.commit("Write a README");

    let proposal = s.tforch("plan-window -o change.yaml").exits(0);
    let json = proposal.json();
    assert_eq!(proposal.list("steps", "stack"), ["net", "app"]);
    assert_eq!((&json["verdict"], &json["watch"]), (&json!("window"), &json!(["dns"])));
    assert_eq!(
        json["order"],
        json!([{"first": "net", "then": "app", "reason": "app reads range, which net changes", "required": true}])
    );
    assert_eq!(json["awake"], json!({"@acme/app": ["app"], "@acme/net": ["net"]}));
    assert_eq!(json["steps"][0]["commits"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&json["baseline"]["dns"]["serial"], &json["baseline"]["dns"]["clean"]),
        (&s.state("dns")["serial"], &json!(true))
    );
    assert!(s.text("change.yaml").contains("Widen: the \"range\" # at last (tester)"));

    assert_eq!(s.run().exits(0).list("states", "standing"), ["applied", "applied", "watched"]);
    s.assert_converged(&["net", "app", "dns"]);
    assert_eq!(s.git("status --porcelain"), "");
}

#[test]
fn each_kind_of_change_has_its_verdict() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.stack("lone", &[], &[resource("a", "")]);
    s.deploy(&["net", "app", "lone"]);
    let verdict = || propose(&s).exits(0).json()["verdict"].as_str().unwrap().to_owned();

    s.write("net/README.md", "Only words.");
    assert_eq!(verdict(), "nothing");
    assert!(!s.root.join("change.yaml").exists());
    s.add("net", &[resource("extra", "")]);
    assert_eq!(verdict(), "single");
    s.add("lone", &[resource("extra", "")]);
    assert_eq!(verdict(), "independent");
    s.add("net", &[output("extra", "1")]);
    s.add("app", &[holder("extra", &read("net", "extra"))]);
    assert_eq!(verdict(), "decomposable");
    s.widen_range();
    assert_eq!(verdict(), "window");
}

#[test]
fn modules_inputs_and_linked_files_are_part_of_a_stack() {
    let s = Sandbox::new("terraform");
    s.write("modules/m/main.tf", holder("a", "1"));
    s.write("data/limit.txt", "1");
    s.write("shared/locals.tf", "locals { size = 1 }\n");
    s.stack("caller", &[], &["module \"m\" { source = \"../modules/m\" }\n".into()]);
    s.stack("reader", &[], &[holder("a", "file(\"${path.module}/../data/limit.txt\")")]);
    s.stack("linker", &[], &[holder("a", "local.size")]);
    s.stack("other", &[], &["locals { top = \"${path.module}/..\" }\n".into()]);
    s.shell("ln -s ../shared/locals.tf linker/locals.tf");
    s.deploy(&["caller", "reader", "linker", "other"]);
    for file in ["modules/m/main.tf", "data/limit.txt", "shared/locals.tf"] {
        s.replace(file, "1", "2");
    }
    let why =
        ["its module modules/m changed", "its input shared/locals.tf changed", "its input data/limit.txt changed"];
    assert_eq!(propose(&s).exits(0).list("steps", "why"), why);
}

#[test]
fn a_consumer_that_must_go_before_and_after_gets_two_steps() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.add("app", &[holder("peer", &read("net", "id"))]);
    s.deploy(&["net", "app"]);
    s.widen_range();
    s.edit("net", &output("id", "terraform_data.core.id"), "");
    s.edit("app", &read("net", "id"), "\"none\"");
    assert_eq!(propose(&s).exits(0).list("steps", "id"), ["app", "net", "app-2"]);
    s.run().exits(0);
    assert_eq!(s.applies(), ["app", "net", "app"]);
}

#[test]
fn stacks_that_each_need_the_others_new_output_have_no_order() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("net", &[reference("app", "local", &state_of("app")), output("new", &read("app", "new"))]);
    s.add("app", &[output("new", &read("net", "new"))]);
    propose(&s).exits(2).finds("order-cycle", json!({})).says("net must come before app");
    s.refuses(2).finds("order-cycle", json!({}));
}

#[test]
fn a_replace_is_suggested_and_never_allowed_and_an_edited_runbook_is_kept() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.edit("net", "\"one\"", "\"two\"");
    s.screen("plan-window --base main -o change.yaml")
        .exits(0)
        .says("REPLACE terraform_data.core (forced by triggers_replace)");
    s.refuses(2).finds("unexpected-change", json!({"address": "terraform_data.core"}));

    s.replace("change.yaml", "# ticket: CHG-0000", "ticket: MINE-1");
    propose(&s).exits(0).lacks("runbook-replaced");
    assert!(s.text("change.yaml").contains("\nticket: MINE-1\n"));
    s.refuses(2).finds("unexpected-change", json!({"address": "terraform_data.core"}));
}

#[test]
fn before_a_merge_the_working_tree_is_the_yardstick() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.tforch("plan-window").exits(1).says("--base");
    assert_eq!(s.tforch("plan-window net -o change.yaml").exits(0).list("steps", "stack"), ["net", "app"]);
    s.widen_range();
    s.tforch("plan-window net").exits(2).blames("baseline-dirty", "net").says("--base");
    s.run().exits(0).lacks("baseline-unchecked");
    assert_eq!(s.applies(), ["net", "app"]);
}

#[test]
fn a_deleted_stack_that_is_still_read_is_an_error() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.shell("rm -r net");
    propose(&s)
        .exits(2)
        .blames("stack-removed", "net")
        .finds("missing-output", json!({"stack": "app", "output": "range"}));
}

#[test]
fn odd_names_stay_text_in_the_runbook() {
    let s = Sandbox::new("tofu");
    let name = "réseau: #1 [a], b";
    s.write(
        &format!("{name}/main.tf"),
        backend("local", &state_of("odd")) + &resource("a", "for_each = toset([\"*.x\", \"a\\\"b\\n\"])"),
    );
    s.deploy(&[name]);
    s.write(
        &format!("{name}/main.tf"),
        backend("local", &state_of("odd")) + &resource("a", "for_each = toset([\"a\\\"b\\n\"])"),
    );
    propose(&s).exits(0);
    s.replace("change.yaml", "    # allow:", "    allow:");
    s.replace("change.yaml", "    #   ", "      ");
    assert_eq!(s.run().exits(0).list("steps", "stack"), [name]);
}

#[test]
fn only_a_runbook_is_ever_written_over() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.add(
        "net",
        &["resource \"local_file\" \"out\" {\ncontent = \"x\"\nfilename = \"${path.module}/out.txt\"\n}\n".into()],
    );
    s.write("net/bucket.tfstate.tf", holder("bucket", "1"));
    s.git("add --force net/bucket.tfstate.tf");
    s.deploy(&["net", "app"]);
    // What an apply wrote is neither tracked nor ignored here, and must not make the baseline dirty.
    s.git("rm --quiet --cached net/out.txt && git commit --quiet --message Untrack");
    s.write("net/bucket.tfstate.tf", holder("bucket", "2"));
    for file in ["net/main.tf", ".state/net.tfstate", "CODEOWNERS"] {
        s.tforch(&format!("plan-window --base main -o {file}")).exits(1).says("is not a runbook");
    }
    assert_eq!(propose(&s).exits(0).list("steps", "stack"), ["net"]);
}
