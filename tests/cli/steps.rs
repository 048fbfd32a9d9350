//! What a step may do and must achieve. Each hazard is followed by its innocent twin.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    destroys_replaces_and_forgets_need_their_own_allow,
    moves_imports_and_many_resources_raise_no_alarm,
    promises_about_outputs_are_kept_or_refused,
    an_unknown_output_is_checked_once_it_is_known,
    noise_is_tolerated_only_in_the_named_attributes,
);

fn destroys_replaces_and_forgets_need_their_own_allow(s: Sandbox) {
    s.stack("net", &[], &[resource("a", "count = 2"), resource("b", "triggers_replace = 1"), resource("c", "")]);
    s.deploy(&["net"]);
    let removed = "removed {\nfrom = terraform_data.c\nlifecycle { destroy = false }\n}\n".into();
    s.stack("net", &[], &[resource("a", "count = 1"), resource("b", "triggers_replace = 2"), removed]);
    s.runbook(&["net, allow: {replace: [\"terraform_data.a*\"], destroy: [terraform_data.b, terraform_data.c]}"], "");
    let refused = s.refuses(2).says("forced by triggers_replace");
    assert_eq!(refused.list("findings", "code").iter().filter(|code| *code == "unexpected-change").count(), 3);

    let allow = "allow: {replace: [terraform_data.b], destroy: [\"terraform_data.a[*]\"], forget: [terraform_data.c]}";
    s.runbook(&[&format!("net, {allow}, expect: {{add: 1, destroy: 1}}")], "");
    s.refuses(2).finds("unexpected-change", json!({"line": 5})).says("would destroy 2, and its step expects 1");
    s.runbook(&[&format!("net, {allow}, expect: {{add: 1, change: 0, destroy: 2}}")], "");
    s.run().exits(0);
}

fn moves_imports_and_many_resources_raise_no_alarm(s: Sandbox) {
    let odd = holder("odd", "{ value = 1.5, type = [null, 12345678901234567890], set = toset([\"b\", \"a\"]) }");
    let checked = resource(
        "checked",
        "count = 6\nlifecycle {\nprecondition {\ncondition = path.module != \"\"\nerror_message = \"No.\"\n}\n}",
    );
    let keyed = resource("keyed", "for_each = toset([\"é\", \"a b\", \"$${x}\", \"\\u00a0\", \"it's\"])");
    s.stack("net", &[], &[odd, checked, keyed, resource("old", "")]);
    s.deploy(&["net"]);
    s.edit("net", "\"old\"", "\"renamed\"");
    s.edit("net", "count = 6", "count = 6\ndepends_on = [terraform_data.odd]");
    let blocks = "moved {\nfrom = terraform_data.old\nto = terraform_data.renamed\n}\nimport {\nto = terraform_data.adopted\nid = \"x\"\n}\n";
    s.add(
        "net",
        &[
            blocks.into(),
            resource("adopted", ""),
            resource("many", "count = 40"),
            output("ids", "toset(terraform_data.many[*].id)"),
        ],
    );
    s.runbook(&["net"], "");
    s.run().exits(0).says("moved from terraform_data.old");
}

fn promises_about_outputs_are_kept_or_refused(s: Sandbox) {
    s.deployed_pair();
    s.add("net", &[output("zones", "{ a = 1 }"), output("nothing", "null")]);
    s.runbook(&["net, outputs: {unchanged: [typo]}"], "");
    s.refuses(2).finds("contract-broken", json!({"output": "typo"}));
    s.runbook(&["net, outputs: {present: [nothing], absent: [range], changed: [id], types: {zones: map(string)}}"], "");
    let mut refused = s.refuses(2).says("a null output is not published");
    for name in ["nothing", "range", "id", "zones"] {
        refused = refused.finds("contract-broken", json!({"output": name}));
    }
    s.runbook(&["net, outputs: {present: [zones], absent: [nothing], changed: [zones], unchanged: [id], types: {zones: map(number)}}"], "");
    s.run().exits(0);
}

fn an_unknown_output_is_checked_once_it_is_known(s: Sandbox) {
    s.stack(
        "net",
        &[],
        &[resource("a", "input = \"same\"\ntriggers_replace = 1"), output("name", "terraform_data.a.output")],
    );
    s.stack("app", &["net"], &[holder("a", &read("net", "name"))]);
    s.deploy(&["net", "app"]);
    s.edit("net", "triggers_replace = 1", "triggers_replace = 2");
    s.runbook(&["net, allow: {replace: [\"*\"]}"], "");
    s.refuses(2).blames("reader-out-of-scope", "app").says("may change");
    s.runbook(&["net, allow: {replace: [\"*\"]}, outputs: {unchanged: [name]}"], "");
    s.run().exits(0);

    s.commit("Replace it");
    s.edit("net", "\"same\"", "\"other\"");
    s.replace("change.yaml", "name: change", "name: second");
    s.run().exits(3).finds("contract-broken", json!({"output": "name"})).blames("reader-out-of-scope", "app");
}

fn noise_is_tolerated_only_in_the_named_attributes(s: Sandbox) {
    s.stack("net", &[], &[holder("clock", "{ at = timestamp(), size = 1 }")]);
    s.deploy(&["net"]);
    s.runbook(&["net, tolerate: [{address: terraform_data.clock, attributes: [input.size]}]"], "");
    s.refuses(2).blames("baseline-dirty", "net");
    s.write("tforch.yaml", "version: 1\nstacks:\n  - match: net\n    tolerate: [{address: \"*.clock\", attributes: [input.at], reason: It ticks.}]\n");
    s.runbook(&["net"], "");
    assert_eq!(s.run().exits(0).says("It ticks.").list("steps", "status"), ["unchanged"]);

    s.edit("net", "size = 1", "size = 2");
    s.replace("change.yaml", "name: change", "name: second");
    assert_eq!(s.run().exits(0).list("steps", "status"), ["applied"]);
}

#[test]
fn a_changed_output_needs_its_consumer_after_it_or_out_of_scope() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net"], "watch: [app]");
    s.refuses(2)
        .finds("reader-out-of-scope", json!({"stack": "app", "output": "range", "file": "app/main.tf"}))
        .says("@acme/app");
    s.runbook(&["net"], "out_of_scope: [{stack: app, outputs: [id], reason: Later.}]");
    s.refuses(2).blames("reader-out-of-scope", "app");
    // The consumer's own plan is not empty, so only looking ahead can refuse this in time.
    s.add("app", &[resource("extra", "")]);
    s.runbook(&["app", "net"], "");
    s.refuses(2).blames("wrong-order", "app");
    s.runbook(&["net"], "out_of_scope: [{stack: app, outputs: [range], reason: Later.}]");
    s.run().exits(0).finds("reader-out-of-scope", json!({"severity": "note"}));
}

#[test]
fn a_removed_output_needs_its_consumer_to_have_let_go() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.edit("net", "\"10.0.0.0/16\"", "null");
    s.runbook(&["net", "app"], "");
    s.refuses(2).blames("missing-output", "app").says("a null output is not published");
    s.edit("net", &output("range", "null"), "");
    s.runbook(&["net"], "out_of_scope: [{stack: app, reason: Later.}]");
    s.refuses(2).blames("missing-output", "app");
    s.edit("app", &read("net", "range"), &format!("try({}, \"0.0.0.0/0\")", read("net", "range")));
    s.refuses(2).blames("silent-fallback", "app");
    s.edit("app", &read("net", "range"), "\"10.1.0.0/16\"");
    s.runbook(&["net"], "");
    s.refuses(2).blames("reader-out-of-scope", "app").says("in its applied code");
    s.runbook(&["net", "app"], "");
    s.refuses(2).blames("wrong-order", "app");
    s.runbook(&["app", "net"], "");
    s.run().exits(0);
}

#[test]
fn a_new_output_needs_its_producer_applied_first() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("net", &[output("zone", "1")]);
    s.add("app", &[holder("zone", &read("net", "zone"))]);
    s.runbook(&["app"], "");
    s.refuses(2).blames("wrong-order", "app").says("that stack has no step");
    s.runbook(&["net"], "watch: [app]");
    s.refuses(2).blames("plan-failed", "app");
    s.by_hand("net", "apply -auto-approve");
    s.runbook(&["app"], "");
    s.run().exits(0);
}

#[test]
fn a_change_of_kind_must_be_declared() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.edit("net", "\"10.0.0.0/16\"", "[\"10.0.0.0/16\"]");
    s.edit("net", "value = terraform_data.core.id", "value = [terraform_data.core.id]");
    s.runbook(&["net", "app"], "");
    s.refuses(2).finds("output-type-changed", json!({"output": "range"})).never_says("the output id");
    s.runbook(&["net, outputs: {retyped: [range]}", "app"], "");
    s.run().exits(0);
}

#[test]
fn a_fault_in_a_later_steps_code_is_found_before_the_first_apply() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.widen_range();
    s.add("app", &[holder("slip", "local.undeclared")]);
    s.runbook(&["net", "app"], "");
    s.refuses(2).blames("plan-failed", "app").says("main.tf:");
}

#[test]
fn verify_retries_times_out_and_quotes_its_output() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.script(
        "net/third-time",
        "#!/bin/sh\necho >>\"$HOME/tries\"\ntest \"$(wc -l <\"$HOME/tries\")\" -ge 3 && test \"$TFORCH_STEP\" = net\n",
    );
    let hangs = "{run: \"echo no answer; sleep 200\", timeout: 300ms}";
    s.runbook(
        &["net, verify: [{run: ./third-time, retries: 2, interval: 10ms}]", &format!("app, verify: [{hangs}]")],
        "",
    );
    let stopped =
        s.run().exits(3).blames("verify-failed", "app").says("did not end within 300ms").says("\"no answer\"");
    assert_eq!(stopped.list("steps", "status"), ["applied", "failed"]);
}

#[test]
fn the_clock_and_preflight_guard_the_first_apply_and_an_overrun_only_warns() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "window: {start: 2199-01-01T00:00:00Z}");
    s.refuses(2).finds("outside-window", json!({"line": 7}));
    s.runbook(
        &["net", "app"],
        "window: {start: 2001-01-01T00:00:00Z, end: 2199-01-01 00:00 +01:00}\npreflight: [{run: test -f paused}]",
    );
    s.refuses(2).finds("preflight-failed", json!({"line": 8}));
    s.write("paused", "");
    s.run_until("net");
    s.replace("change.yaml", "2199", "2002");
    s.run().exits(0).finds("outside-window", json!({"severity": "warning"}));
}

#[test]
fn an_exact_serial_delta_is_checked_only_on_request() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net, expect: {serial_delta: 1}", "app, expect: {serial_delta: 7}"], "");
    s.run().exits(3).blames("serial-delta", "app");
}

#[test]
fn code_is_pinned_from_the_first_apply_but_what_a_step_writes_is_not() {
    let mut s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.write("net/inventory.txt", "old");
    s.write("app/deploy.sh", "true");
    s.add("app", &["variable \"size\" { default = 1 }\n".into()]);
    s.deploy(&["net", "app"]);
    s.widen_range();
    s.add("net", &[action("writer", "echo new >inventory.txt; echo new >../app/untracked.log", "")]);
    s.runbook(&["net", "app", "app, id: again"], "");
    s.run_until("net");
    s.run_until("app");

    s.write("app/deploy.sh", "false");
    s.write("app/more.auto.tfvars", "size = 1");
    s.environment.insert("TF_VAR_size", "1".into());
    s.replace("change.yaml", "id: again", "id: again, allow: {destroy: [\"*\"]}");
    let stopped = s.refuses(3).finds("config-changed", json!({"file": "change.yaml"})).blames("config-changed", "app");
    stopped.says("app/deploy.sh").says("app/more.auto.tfvars").says("$TF_VAR_size").never_says("inventory");
}

#[test]
fn inherited_engine_settings_do_not_reach_a_plan() {
    let mut s = Sandbox::new("terraform");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.environment.extend([
        ("TF_CLI_ARGS_plan", "-destroy".into()),
        ("TF_WORKSPACE", "typo".into()),
        ("TF_LOG", "trace".into()),
    ]);
    // A wrapper that talks around the engine's output, and loses its exit code.
    s.script(
        "../terraform",
        "#!/bin/sh\necho 'using the pinned version'\n\"$REAL_ENGINE\" \"$@\"\necho '{\"wrapper\": \"done\"}'\n",
    );
    assert_eq!(s.run().exits(0).says("TF_CLI_ARGS_plan, TF_WORKSPACE").list("steps", "status"), ["applied", "applied"]);
    assert_eq!(s.state("net")["outputs"]["range"]["value"], "10.0.0.0/8");
}

#[test]
fn a_tolerated_change_in_an_attribute_does_not_excuse_a_replace_for_another_reason() {
    let s = Sandbox::new("tofu");
    let noisy = resource("db", "input = timestamp()\nlifecycle { replace_triggered_by = [terraform_data.version] }");
    s.stack("net", &[], &[holder("version", "1"), noisy, output("at", "timestamp()")]);
    s.stack("app", &["net"], &[holder("x", &read("net", "at"))]);
    s.deploy(&["net", "app"]);
    s.runbook(&["net, tolerate: [{address: terraform_data.db, attributes: [input]}, {output: at}]"], "watch: [app]");
    s.refuses(0);
    s.replace("change.yaml", "name: change", "name: second");
    s.edit("net", "input = 1", "input = 2");
    s.refuses(2).finds("unexpected-change", json!({"address": "terraform_data.db"}));
}
