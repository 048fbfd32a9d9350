//! Expand, migrate, contract: progress, patches and their refusals.

use serde_json::json;

use crate::support::*;

const RENAME: &str = "checklist net --rename range=cidr";

on_both_engines!(
    a_reader_that_left_is_not_done_until_applied,
    a_state_moves_to_a_new_key_by_patches,
    a_rename_goes_through_by_patches_alone
);

#[track_caller]
fn apply_patch(s: &Sandbox, arguments: &str) -> Outcome {
    let patch = s.screen(arguments).exits(0);
    s.write("../phase.diff", &patch.stdout);
    s.git("apply --whitespace=nowarn ../phase.diff");
    patch
}

#[track_caller]
fn phases(s: &Sandbox, command: &str) -> [String; 2] {
    ["", " --live"].map(|flag| s.tforch(&format!("{command}{flag}")).exits(0).json()["phase"].as_str().unwrap().into())
}

fn a_rename_goes_through_by_patches_alone(s: Sandbox) {
    s.pair_of_stacks();
    s.edit("net", "output \"range\"", "\n# The whole network.\noutput \"range\"");
    let aliased = "locals {\n  net = data.terraform_remote_state.net.outputs\n  own = { range = 1 }\n}\n";
    let reads = "[\n  local.net.range, # Kept.\n  local.own.range,\n  lookup(local.net, \"range\", 0),\n  <<-EOT\n    is ${local.net[\"range\"]} range\n  EOT\n]";
    s.stack("web", &["net"], &[aliased.into(), holder("x", reads)]);
    s.write("web/main.tf", s.text("web/main.tf").replace('\n', "\r\n").trim_end());
    let (stacks, web) = (["net", "app", "web"], s.text("web/main.tf"));
    s.deploy(&stacks);
    let apply = |stack: &str| s.deploy(&[stack]);
    let all_can_plan = || stacks.iter().for_each(|stack| drop(s.by_hand(stack, "plan -input=false")));

    s.tforch(&format!("{RENAME} --patch migrate")).exits(2).blames("not-done", "net");
    apply_patch(&s, &format!("{RENAME} --patch expand"));
    all_can_plan();
    assert_eq!(phases(&s, RENAME), ["migrate", "expand"]);
    s.tforch(&format!("{RENAME} --patch migrate --live")).exits(2).says("cidr is not in the state");
    apply("net");

    apply_patch(&s, &format!("{RENAME} --patch migrate web"));
    assert_eq!(s.text("web/main.tf"), web.replace("net.range", "net.cidr").replace("\"range\"", "\"cidr\""));
    s.tforch(&format!("{RENAME} --patch contract")).exits(2).blames("not-done", "app");
    apply_patch(&s, &format!("{RENAME} --patch migrate"));
    s.assert_converged(&stacks);
    // A pure rename leaves nothing to apply. A consumer whose plan is not empty may still hold the old value.
    assert_eq!(phases(&s, RENAME), ["contract", "contract"]);
    s.add("web", &["\r\n".into(), holder("y", "local.net.cidr")]);
    assert_eq!(phases(&s, RENAME), ["contract", "migrate"]);
    s.tforch(&format!("{RENAME} --verify migrate web")).exits(2);
    apply("web");
    s.tforch(&format!("{RENAME} --verify migrate web")).exits(0);

    apply_patch(&s, &format!("{RENAME} --patch contract --live"));
    s.tforch("check --base main").exits(0);
    assert_eq!(phases(&s, RENAME), ["done", "contract"]);
    apply("net");
    s.assert_converged(&stacks);
    assert_eq!(phases(&s, RENAME), ["done", "done"]);
    assert!(s.text("net/main.tf").ends_with("# The whole network.\noutput \"cidr\" { value = \"10.0.0.0/16\" }\n"));
}

fn a_state_moves_to_a_new_key_by_patches(s: Sandbox) {
    const MOVE: &str = "checklist net --move-key ../.state/net-v2.tfstate";
    s.deployed_pair();
    let id = s.state("net")["outputs"]["id"].clone();
    apply_patch(&s, &format!("{MOVE} --patch expand"));
    assert_eq!(phases(&s, MOVE), ["migrate", "expand"]);
    s.deploy(&["net-next"]);
    apply_patch(&s, &format!("{MOVE} --patch migrate"));
    s.assert_converged(&["net", "net-next", "app"]);
    assert_eq!(phases(&s, MOVE), ["contract", "migrate"]);
    s.deploy(&["app"]);
    apply_patch(&s, &format!("{MOVE} --patch contract --live"));
    s.tforch("check --base main").exits(0);
    assert_eq!(phases(&s, MOVE), ["done", "contract"]);
    s.by_hand("net", "init -migrate-state -force-copy");
    s.commit("Move");
    s.assert_converged(&["net", "app"]);
    assert_eq!((phases(&s, MOVE), &s.state("net-v2")["outputs"]["id"]), (["done".into(), "done".into()], &id));

    s.stack("late", &["net"], &[holder("x", &read("net", "id"))]);
    assert_eq!(s.tforch(MOVE).json()["phase"], "migrate");
    assert_eq!(s.tforch(&format!("{MOVE} --from ../.state/net.tfstate")).json()["phase"], "migrate");
    s.stack(
        "facade",
        &["net"],
        &[reference("v2", "local", &state_of("net-v2")), output("id", &format!("upper({})", read("v2", "id")))],
    );
    for taken in ["app", "facade"] {
        s.tforch(&format!("checklist net --move-key ../.state/{taken}.tfstate")).exits(1).says("overwrite");
    }
}

fn a_reader_that_left_is_not_done_until_applied(s: Sandbox) {
    const REMOVE: &str = "checklist net --remove range --remove id";
    s.deployed_pair();
    s.tforch(&format!("{REMOVE} --patch migrate")).exits(0).blames("manual-edit", "app");
    s.edit("app", &read("net", "range"), "\"fixed\"");
    s.commit("Stop reading");
    s.screen(REMOVE).says("- [x] `app` (@acme/app): Stop reading range");
    assert_eq!(phases(&s, REMOVE), ["contract", "migrate"]);
    s.deploy(&["app"]);
    apply_patch(&s, &format!("{REMOVE} --patch contract --live"));
    s.deploy(&["net"]);
    assert_eq!((phases(&s, REMOVE), &s.state("net")["outputs"]), (["done".into(), "done".into()], &json!({})));
}

fn expanded_pair() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.add("net", &[output("cidr", "\"10.0.0.0/16\"")]);
    s
}

#[test]
fn a_read_that_cannot_be_rewritten_safely_is_listed() {
    let s = expanded_pair();
    s.stack("dns", &[], &[output("range", "1")]);
    s.write("m/main.tf", format!("variable \"net\" {{}}\n{}", holder("x", "var.net.range")));
    s.stack(
        "by-module",
        &["net"],
        &["module \"m\" {\nsource = \"../m\"\nnet = data.terraform_remote_state.net.outputs\n}\n".into()],
    );
    let each = reference("all", "local", &state_of("${each.key}"))
        .replace("backend =", "for_each = toset([\"net\", \"dns\"])\nbackend =");
    s.stack("both", &[], &[each, holder("x", "[for it in data.terraform_remote_state.all : it.outputs.range]")]);
    s.stack("json", &["net"], &[]);
    s.write(
        "json/more.tf.json",
        json!({"output": {"x": {"value": format!("${{{}}}", read("net", "range"))}}}).to_string(),
    );
    s.stack("counted one", &["net"], &[holder("x", "one(data.terraform_remote_state.net[*].outputs.range)")]);
    s.edit("counted one", "backend =", "count = 1\ndefaults = { range = 1 }\nbackend =");
    s.write("counted one/main.tf", format!("\u{feff}{}", s.text("counted one/main.tf")));

    let manual = s.tforch(&format!("{RENAME} --patch migrate")).exits(0).json();
    let files: Vec<_> = manual["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["code"] == "manual-edit")
        .map(|it| &it["file"])
        .collect();
    assert_eq!(files, ["both/main.tf", "m/main.tf", "json/more.tf.json"]);
    apply_patch(&s, &format!("{RENAME} --patch migrate"));
    assert_eq!(s.tforch("readers net cidr").list("readers", "stack"), ["app", "counted one"]);
    assert!(s.text("counted one/main.tf").contains("defaults = { cidr = 1 }"));
}

#[test]
fn a_read_that_stays_behind_on_a_rewritten_line_is_listed_and_keeps_its_default() {
    let s = expanded_pair();
    s.edit(
        "app",
        &read("net", "range"),
        &format!("[{}, merge(data.terraform_remote_state.net.outputs, {{}}).range]", read("net", "range")),
    );
    s.edit("app", "backend =", "defaults = { \"range\" = 1 }\nbackend =");
    apply_patch(&s, &format!("{RENAME} --patch migrate")).says("names range once more");
    assert!(s.text("app/main.tf").contains("defaults = { cidr = 1, \"range\" = 1 }"));
}

#[test]
fn the_contract_step_is_never_safe_while_a_consumer_may_be_hidden() {
    let s = expanded_pair();
    s.edit("app", "outputs.range", "outputs.cidr");
    assert_eq!(s.tforch(RENAME).json()["phase"], "contract");
    s.stack("vague", &[], &[reference("it", "local", "path = var.path"), holder("x", &read("it", "range"))]);
    let list = s.tforch(RENAME).exits(0).json();
    assert_eq!((&list["phase"], &list["complete"]), (&json!("migrate"), &json!(false)));
    s.screen(RENAME).says("**Do not start.**").never_says("--patch contract");
    s.tforch(&format!("{RENAME} --patch contract")).exits(2).blames("not-done", "vague");
}

#[test]
fn the_advice_fits_the_engine_and_typos_are_refused() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.screen(RENAME)
        .says("add deprecated =")
        .says("`app/main.tf:13`")
        .says("+ input = data.terraform_remote_state.net.outputs.cidr");
    s.screen(&format!("{RENAME} --engine terraform")).says("Terraform refuses").never_says("add deprecated =");
    for slip in [
        "--rename rnage=cidr",
        "--remove rnage",
        "--rename range=range",
        "--rename range",
        "--rename 'range=a b'",
        "",
        "--remove id --patch shrink",
    ] {
        s.tforch(&format!("checklist net {slip}")).exits(1).finds("usage", json!({}));
    }
}

#[test]
fn a_patch_shows_no_credential() {
    let s = expanded_pair();
    s.edit("app", "outputs.range", "outputs.range\na = 1\npassword = \"hunter2\"");
    apply_patch(&s, &format!("{RENAME} --patch migrate")).never_says("hunter2");
}

#[test]
fn a_verdict_names_the_checklist_or_says_why_there_is_none() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.edit("net", "\"range\"", "\"cidr\"");
    s.edit("app", "outputs.range", "outputs.cidr");
    s.screen("plan-window --base main").exits(0).says("Verdict: decomposable").says(&format!("tforch {RENAME}"));
    s.git("checkout -- .");
    s.widen_range();
    s.screen("plan-window --base main").exits(0).says("cannot be split").never_says("tforch checklist");
}
