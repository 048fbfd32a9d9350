//! Windows by their names: listing them, working on them with no runbook, and pruning.

use serde_json::json;

use crate::support::*;

#[test]
fn a_window_is_found_by_its_name_or_by_being_the_only_open_one() {
    let s = Sandbox::new("tofu");
    s.stack("one", &[], &[resource("core", "")]);
    s.stack("two", &[], &[resource("core", "")]);
    s.deploy(&["two"]);
    assert_eq!(s.tforch("windows").exits(0).json()["windows"], json!([]));
    s.tforch("status").exits(1).says("no window is open");

    let name = s.expect("apply one", 4, &[]).json()["name"].as_str().unwrap().to_owned();
    assert_eq!(s.tforch("status").exits(0).json()["name"], name);
    s.add("two", &[resource("more", "")]);
    s.runbook(&["two"], "");
    s.expect("run change.yaml", 4, &[]);
    let listed = s.tforch("windows").exits(0);
    assert_eq!(listed.list("windows", "name"), ["change", &name]);
    assert_eq!(listed.list("windows", "status"), ["waiting"; 2]);
    for command in ["status", "approve", "decide abandon --reason Which", "report", "audit"] {
        s.tforch(command).exits(1).says("2 windows are open").says(&name);
    }
    s.tforch("status chnage").exits(1).says("Did you mean change?");

    s.tforch(&format!("approve {name} --by reviewer")).exits(0);
    s.expect("run change.yaml", 4, &[]);
    s.expect("apply one", 0, &["one"]);
    s.screen(&format!("report {name}")).exits(0).says("reviewer").never_says("runbook");
    s.tforch(&format!("audit {name}")).exits(0);
    s.by_hand("one", "apply -auto-approve -replace=terraform_data.core");
    s.tforch(&format!("audit {name}")).exits(2).blames("foreign-write", "one");

    s.shell("rm change.yaml");
    assert_eq!(s.tforch("status").exits(0).json()["name"], "change");
    s.tforch("decide change abandon --reason 'Its runbook is gone.'").exits(0);
    assert_eq!(s.tforch("windows").list("windows", "status"), ["abandoned", "complete"]);
}

#[test]
fn old_windows_of_apply_are_pruned_unless_they_are_open() {
    let s = Sandbox::new("terraform");
    s.write("tforch.yaml", "version: 1\nwindows: {keep: 1}\n");
    s.stack("one", &[], &[resource("core", "")]);
    s.stack("two", &[], &[resource("core", "")]);
    s.deploy(&["two"]);
    s.runbook(&["two"], "");
    s.run().exits(0);
    let name = |command: &str, code| s.tforch(command).exits(code).json()["name"].as_str().unwrap().to_owned();
    let (open, old, newest) = (name("apply one", 4), name("apply two", 0), name("apply two", 0));
    assert_eq!(s.tforch("windows").list("windows", "name"), [&newest, &open, "change"]);
    assert!(!s.root.join(".tforch/windows").join(old).exists());
    assert_eq!(s.behind(), ["one"]);
}
