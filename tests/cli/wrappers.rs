//! What stands between tforch and the engine: a wrapper, and the variables of a rule.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

on_both_engines!(a_rule_cannot_narrow_a_plan);

/// Shell that lasts until the test lets it go or ends.
const LINGER: &str = "while test -d $HOME && ! test -f $HOME/go; do sleep 0.1; done";

fn before_the_engine(s: &Sandbox, lines: &str) {
    let wrapper = &s.environment["TFORCH_ENGINE"];
    s.script(wrapper, &s.text(wrapper).replacen("stack=", &format!("{lines}\nstack="), 1));
}

fn one_stack_with_a_change(s: &Sandbox) {
    s.stack("app", &[], &[resource("idle", "")]);
    s.deploy(&["app"]);
    s.add("app", &[action("extra", "echo $COLOUR >$HOME/colour", "")]);
    s.runbook(&["app"], "");
}

fn a_rule_cannot_narrow_a_plan(s: Sandbox) {
    let narrowing = "-target=terraform_data.idle";
    let rule = |setting: String| s.write("tforch.yaml", format!("version: 1\nstacks: [{{match: app, {setting}}}]\n"));
    one_stack_with_a_change(&s);
    rule(format!("command_prefix: [env, TF_CLI_ARGS_plan={narrowing}]"));
    s.refuses(1).says("`command_prefix` sets TF_CLI_ARGS_plan");
    s.script("../dotenv", &format!("#!/bin/sh\nexport TF_CLI_ARGS_plan={narrowing}\nexec \"$@\"\n"));
    rule("command_prefix: [../dotenv]".into());
    s.refuses(2).blames("plan-failed", "app").says("-target");
    rule(format!("env: {{TF_CLI_ARGS_plan: {narrowing}, COLOUR: blue}}"));
    s.run().exits(0).blames("ignored-setting", "app").says("TF_CLI_ARGS_plan");
    assert_eq!(s.text("../colour"), "blue\n");
}

#[test]
fn a_daemon_that_a_wrapper_leaves_behind_holds_nothing_up() {
    let s = Sandbox::new("tofu");
    one_stack_with_a_change(&s);
    before_the_engine(&s, &format!("({LINGER}) &"));
    s.tforch("run change.yaml").exits(4);
    s.run().exits(0);
    assert_eq!(s.tforch("status change.yaml").json()["status"], "complete");
    s.write("../go", "");
}

#[test]
fn a_signal_ends_the_wait_for_a_version() {
    let s = Sandbox::new("tofu");
    one_stack_with_a_change(&s);
    before_the_engine(&s, &format!("touch $HOME/busy; {LINGER}"));
    let run = s.tforch_command("run change.yaml --json").stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the wrapper", || s.home.join("busy").exists());
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    Outcome::from(run.wait_with_output().unwrap()).says("\"interrupted\"");
}

#[test]
fn evidence_is_whole_and_has_no_colour() {
    let s = Sandbox::new("tofu");
    one_stack_with_a_change(&s);
    s.write("app/check.sh", "for i in $(seq 60); do printf '\\033[31mline %s.\\033[0m\\n' $i; done; exit 1\n");
    s.runbook(&["app, verify: [{run: sh check.sh}]"], "");
    for outcome in [s.run().exits(3), s.tforch("status change.yaml")] {
        outcome.says("\"line 1.\"").says("\"line 30.\"").says("\"line 60.\"").never_says("[31m");
    }
}

/// Only the arguments are judged, so nothing has to answer for HCP Terraform.
#[test]
fn a_cloud_block_is_initialised_with_no_flag_that_the_engines_refuse_for_it() {
    let s = Sandbox::new("terraform");
    let settings = "hostname = \"127.0.0.1\"\norganization = \"acme\"\nworkspaces { name = \"net\" }";
    s.write("net/main.tf", format!("terraform {{\ncloud {{\n{settings}\n}}\n}}\n"));
    s.stack("app", &[], &[]);
    before_the_engine(&s, "[ $1 = init ] && echo \"$*\" >$HOME/init && exit 1");
    for (stack, reconfigures) in [("net", false), ("app", true)] {
        s.tforch(&format!("state backup {stack}")).blames("no-access", stack);
        assert_eq!(s.text("../init").contains("-reconfigure"), reconfigures);
    }
}
