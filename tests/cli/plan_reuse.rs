//! Plans that are taken over from an earlier command or made ahead of their step, and when they must not be.

use serde_json::json;

use crate::support::*;

/// Whether `apply` shows a plan of `app` that an earlier command has made. It leaves its own for the next.
#[track_caller]
fn is_reused(s: &Sandbox) -> bool {
    let waiting = s.expect("apply", 4, &[]).json();
    let step = &waiting["waiting"]["rehearsal"]["steps"][1];
    assert_eq!(step["stack"], "app");
    assert!(step["reused"] == true || s.plans("app") > 0);
    step["reused"] == true
}

/// `app` is rehearsed on the new outputs of `net`, so nothing but a cached plan can spare it one.
#[test]
fn a_cached_plan_is_reused_only_while_all_that_went_into_it_is_the_same() {
    let mut s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.stack("dns", &[], &[output("zone", "\"old.test\"")]);
    s.add("app", &[reference("dns", "local", &state_of("dns")), variable("tier", "default = 1")]);
    s.add("app", &[variable("password", "sensitive = true\ndefault = \"\"")]);
    s.bring_up();
    s.widen_range();
    s.add("app", &[holder("all", &format!("[var.tier, var.password, {}]", read("dns", "zone")))]);
    s.commit("Change both");
    s.tforch("plan").exits(0);
    assert!(is_reused(&s) && s.plans("app") == 0);
    assert_eq!(s.shell("find .tforch/plan-cache -type f ! -perm 600"), "");

    s.edit("app", "[var.tier", "[0, var.tier");
    assert!(!is_reused(&s), "its code has changed");
    s.write("app/terraform.tfvars", "tier = 2\n");
    assert!(!is_reused(&s), "a variable has changed");
    s.environment.insert("TF_VAR_password", "planted-secret-30d1f5".into());
    assert!(!is_reused(&s), "a secret has changed");
    s.change_state("dns", |state| state["outputs"]["zone"]["value"] = json!("new.test"));
    assert!(!is_reused(&s), "a producer's state has changed");
    s.edit("net", "/8", "/9");
    assert!(!is_reused(&s), "a producer will publish something else");
    s.change_state("app", |state| state["serial"] = json!(state["serial"].as_u64().unwrap() + 1));
    assert!(!is_reused(&s), "its state has changed");
    assert!(is_reused(&s));
    s.write("tforch.yaml", "version: 1\nreuse_plans: 0s\n");
    assert!(!is_reused(&s) && !is_reused(&s));

    s.shell("rm tforch.yaml");
    s.expect("apply --auto-approve", 0, &["net", "app"]);
    assert_eq!(s.held("app", "all"), json!([0, 2, "planted-secret-30d1f5", "new.test"]));
    assert_eq!(s.shell("find .tforch/plan-cache -type f"), "");
}

#[test]
fn a_plan_is_made_ahead_only_where_the_apply_before_it_cannot_change_it() {
    let s = Sandbox::new("terraform");
    s.write(".state/note", "stale");
    s.stack("a", &[], &[resource("core", "")]);
    s.stack("b", &[], &[resource("core", "")]);
    s.stack(
        "c",
        &[],
        &[resource("core", ""), "data \"local_file\" \"note\" { filename = \"../.state/note\" }\n".into()],
    );
    s.bring_up();
    ["a", "b"].iter().for_each(|stack| s.add(stack, &[resource("more", "")]));
    s.add("c", &[resource("copy", "for_each = toset([data.local_file.note.content])\ninput = each.key")]);
    s.commit("Change all three");
    s.hook("after", "b", "sleep 1; printf fresh >../.state/note");
    // The first plan of `b` is its rehearsal. The apply of `a` is held back until there is a second.
    let ahead = "[ $(grep -c '^plan b$' $HOME/calls) = 2 ]";
    s.hook("before", "a", &format!("for i in $(seq 600); do {ahead} && touch $HOME/ahead && break; sleep 0.1; done"));
    s.expect("apply --auto-approve", 3, &["a", "b"]).blames("plan-diverged", "c");
    assert!(s.home.join("ahead").exists(), "{}", s.text("../calls"));
    s.expect("apply --auto-approve", 0, &["c"]);
    assert_eq!(s.held("c", "copy"), "fresh");
}

#[test]
fn a_step_of_a_runbook_reads_the_file_that_the_step_before_has_written() {
    let s = Sandbox::new("tofu");
    s.write(".state/note", "stale");
    s.stack("a", &[], &[resource("core", "")]);
    s.stack("b", &[], &[resource("core", "")]);
    s.deploy(&["a", "b"]);
    s.add("a", &[action("writer", "sleep 1; printf fresh >../.state/note", "")]);
    s.add("b", &[holder("copy", "file(\"../.state/note\")")]);
    s.runbook(&["a", "b"], "");
    s.expect("run change.yaml --auto-approve", 0, &["a", "b"]);
    assert_eq!(s.held("b", "copy"), "fresh");
}
