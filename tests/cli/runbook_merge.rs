//! `plan-window -o` over a runbook that people have edited.

use serde_json::json;

use crate::support::*;

fn propose(s: &Sandbox) -> Outcome {
    s.tforch("plan-window --base main -o change.yaml").exits(0)
}

/// Asserts that everything was placed.
#[track_caller]
fn renew(s: &Sandbox) {
    let outcome = propose(s).finds("runbook-replaced", json!({"severity": "note", "file": "change.yaml"}));
    assert_eq!(outcome.list("findings", "code").iter().filter(|code| *code == "runbook-replaced").count(), 1);
}

#[test]
fn edits_outlive_a_wider_change_and_the_window_runs_with_them() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.stack("lone", &[], &[resource("a", "")]);
    s.deploy(&["net", "app", "lone"]);
    s.edit("net", "\"one\"", "\"two\"");
    s.widen_range();
    propose(&s).lacks("runbook-replaced");
    s.replace("change.yaml", "\nname: ", "\nname: widen # was ");
    s.replace("change.yaml", "# ticket: CHG-0000", "ticket: CHG-7");
    s.replace("change.yaml", "    # allow:", "    # Ann agreed.\n    allow:");
    s.replace("change.yaml", "    #   ", "      ");
    s.replace("change.yaml", "  - stack: app", "  - {id: migrate, run: echo done >> migrated}\n  - stack: app");
    let edited = s.text("change.yaml").replace('\n', "\r\n");
    s.write("change.yaml", &edited);

    s.add("lone", &[resource("b", "")]);
    renew(&s);
    let text = s.text("change.yaml");
    for kept in ["\nname: widen # was ", "\nticket: CHG-7\n", "    # Ann agreed.\n    allow:\n"] {
        assert!(text.contains(kept), "{text}");
    }
    assert!(text.matches("# Why:").count() == 3 && !text.contains("will refuse"), "{text}");
    assert_eq!(s.shell("cat .tforch/replaced/*").trim_end(), edited.trim_end());

    propose(&s).lacks("runbook-replaced");
    assert_eq!(s.text("change.yaml"), text);
    s.run().exits(0);
    assert_eq!(s.text("migrated"), "done\n");
    s.assert_converged(&["net", "app", "lone"]);

    // The same file for the next change would run the command again, and allow the same replace.
    s.commit("Widen");
    s.add("net", &[resource("extra", "")]);
    s.tforch("plan-window --base HEAD -o change.yaml")
        .exits(0)
        .finds("runbook-replaced", json!({"severity": "warning"}))
        .says("the window widen is over");
    assert!(!s.text("change.yaml").contains("name: widen"));
}

#[test]
fn a_step_that_is_dropped_warns_only_if_people_had_added_to_it() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.add("net", &[resource("extra", "")]);
    s.widen_range();
    propose(&s);
    let generated = s.text("change.yaml");
    s.edit("net", "10.0.0.0/8", "10.0.0.0/16");
    renew(&s);
    let narrower = s.text("change.yaml");
    assert!(narrower.ends_with("watch:\n  - app\n"), "{narrower}");

    s.write("change.yaml", generated + "    expect: {change: 1}\n");
    let outcome = propose(&s).finds("runbook-replaced", json!({"severity": "warning", "step": "app"})).says("`expect`");
    let findings = outcome.json()["findings"].as_array().unwrap().clone();
    let warning = findings.iter().find(|finding| finding["code"] == "runbook-replaced").unwrap();
    let (copy, line) = (s.text(warning["file"].as_str().unwrap()), warning["line"].as_u64().unwrap() as usize);
    assert_eq!(copy.lines().nth(line - 1), Some("  - stack: app"));
    assert_eq!(s.text("change.yaml"), narrower);
}

#[test]
fn a_runbook_with_a_typo_is_replaced_and_a_sound_one_is_merged() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.widen_range();
    let written = "version: 1\nname: mine\nsteps:\n- {stack: net}\nout_of_scope: [{stack: app, reason: Later.}]\n";
    s.write("change.yaml", written.replace("reason", "raeson"));
    propose(&s).finds("runbook-replaced", json!({"severity": "warning", "line": 5})).says("nothing of the earlier");
    assert!(!s.text("change.yaml").contains("Later."));
    assert!(s.shell("cat .tforch/replaced/*").contains("raeson"));

    s.write("change.yaml", written);
    renew(&s);
    s.run().exits(0);
    assert_eq!(s.applies(), ["net"]);
}
