//! Each kind of bad input gets its own message, and no state is touched.

use serde_json::json;

use crate::support::*;

#[test]
fn a_faulty_runbook_is_refused_with_its_line_and_a_hint() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    s.add("net", &["variable \"keep_old\" { default = true }\n".into()]);
    let cases = [
        ("    alow: {}", 5, "Did you mean `allow`?"),
        ("    allow:\n      destory: [a.b]", 6, "Did you mean `destroy`?"),
        ("    stack: app", 5, "Keep one of the two"),
        ("  - stack: net", 5, "give each an `id`"),
        ("    vars: {keep_odl: true}", 5, "Did you mean keep_old?"),
        ("    expect: {add: many}", 5, "tforch schema runbook"),
        ("    outputs: {types: {id: mop(string)}}", 5, "is not a type"),
        ("    outputs: {present: [id], absent: [id]}", 5, "present and absent"),
        ("    tolerate: [{reason: Noise.}]", 5, "either `address` or `output`"),
        ("    allow: {destroy: [a.b[0]]}", 5, "in quotes"),
        ("\tverify: []", 5, "Indent with spaces"),
        ("owner: @acme/net", 5, "in quotes"),
        ("lock_timeout: 300", 5, "a number and a unit"),
        ("window: {start: 2027-01-09 22:00}", 5, "no time zone"),
        ("watch: [net]", 5, "both watched and applied"),
    ];
    for (text, line, said) in cases {
        s.write("change.yaml", format!("version: 1\nname: change\nsteps:\n  - stack: net\n{text}\n"));
        s.refuses(1).finds("invalid-runbook", json!({"file": "change.yaml", "line": line})).says(said);
    }
    for (text, said) in
        [("", "is empty"), ("version: 2\nnovel: 1\n", "newer tforch"), ("version: 1\nname: a\n", "missing key `steps`")]
    {
        s.write("change.yaml", text);
        s.refuses(1).finds("invalid-runbook", json!({})).says(said);
    }
    s.tforch("run absent.yaml").exits(1).says("cannot read absent.yaml");
    s.write("tforch.yaml", "version: 1\nengin: tofu\n");
    s.tforch("graph").exits(1).finds("invalid-config", json!({"line": 2})).says("Did you mean `engine`?");
    assert_eq!(s.text("../calls"), "");
}

#[test]
fn an_unknown_stack_or_step_suggests_the_nearest() {
    let s = Sandbox::new("tofu");
    s.write("stacks/network/main.tf", backend("local", ""));
    s.runbook(&["stacks/netwrok"], "");
    s.refuses(1).finds("unknown-stack", json!({"line": 5, "hint": "Did you mean stacks/network?"}));
    s.tforch("plan-window netwrk").exits(1).says("Did you mean stacks/network?");
    s.runbook(&["stacks/network"], "");
    s.tforch("run change.yaml --until netwrok")
        .exits(1)
        .finds("usage", json!({"hint": "Did you mean stacks/network?"}));
    s.tforch("run --no-such-flag").exits(1).finds("usage", json!({}));
}

#[test]
fn the_engine_must_exist_and_be_chosen() {
    let mut s = Sandbox::new("tofu");
    s.deployed_pair();
    s.runbook(&["net"], "");
    s.environment.insert("TFORCH_ENGINE", "./absent".into());
    s.refuses(1).finds("no-engine", json!({})).says("is not an executable file");
    s.tforch("run change.yaml --engine git").exits(1).says("did not answer `version`");

    s.environment.remove("TFORCH_ENGINE");
    let bin = s.home.join("bin");
    std::fs::create_dir(&bin).unwrap();
    let offer = |name: &str| std::os::unix::fs::symlink(tool(name), bin.join(name)).unwrap();
    offer("git");
    s.environment.insert("PATH", bin.to_str().unwrap().into());
    s.refuses(1).says("neither tofu nor terraform is on the PATH");
    ["tofu", "terraform"].into_iter().for_each(offer);
    s.refuses(1).says("both tofu and terraform are on the PATH");
    s.write(".opentofu-version", "1.11.5\n");
    s.run().exits(0).says("with OpenTofu");
}

#[test]
fn a_shallow_clone_without_the_base_says_how_to_fetch_it() {
    let mut s = Sandbox::new("tofu");
    s.deployed_pair();
    let base = s.git("rev-parse HEAD");
    s.widen_range();
    s.commit("Widen the range");
    s.tforch("plan-window --base mian").exits(1).says("is not a revision of this repository");
    s.shell("git clone --quiet --depth 1 \"file://$PWD\" ../shallow && cp -R .state ../shallow");
    s.root = s.home.join("shallow");
    s.runbook(&["net", "app"], "");
    s.replace("change.yaml", "main", &base);
    s.refuses(1).finds("unknown-base", json!({"line": 3})).says("shallow clone").says("git fetch --unshallow");
    s.git("fetch --quiet --unshallow");
    s.run().exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    // Every write to /dev/full fails as it would on a full disk.
    s.shell("mkdir -p .tforch/windows/change && ln -s /dev/full .tforch/windows/change/lock");
    s.refuses(1).finds("disk-full", json!({})).says("Free some space");
    s.shell("rm .tforch/windows/change/lock");
    s.run().exits(0);
}

#[test]
fn a_failing_init_in_a_later_step_is_found_first() {
    let s = Sandbox::new("terraform");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.add("app", &["module \"m\" { source = \"../absent\" }\n".into()]);
    s.refuses(2).blames("no-access", "app").says("`terraform init` failed in app").says("Check the module's `source`");
}

#[test]
fn init_neither_rewrites_a_committed_lock_file_nor_migrates_a_state() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &["resource \"random_id\" \"a\" { byte_length = 2 }\n".into()]);
    s.deploy(&["net"]);
    s.runbook(&["net"], "");
    s.shell("cp .state/net.tfstate net/terraform.tfstate");
    s.refuses(2).blames("no-access", "net").says("never migrates a state");
    s.shell("cmp .state/net.tfstate net/terraform.tfstate && rm net/terraform.tfstate");

    s.add("net", &["resource \"time_static\" \"a\" {}\n".into()]);
    s.run().exits(0).blames("no-lock-file", "net");
    assert_eq!(s.git("status --porcelain"), "M net/main.tf");
}

#[test]
fn a_broken_file_or_a_shared_state_stops_a_window_only_from_inside_it() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.write("app/torn.tf", "locals {");
    s.write("copy/main.tf", backend("local", &state_of("net")));
    s.refuses(2)
        .finds("parse-error", json!({"file": "app/torn.tf"}))
        .finds("duplicate-state", json!({"stack": "net", "severity": "error"}));
    s.shell("rm copy/main.tf && mv app/torn.tf copy/");
    s.run().exits(0).finds("parse-error", json!({"severity": "warning"}));
}
