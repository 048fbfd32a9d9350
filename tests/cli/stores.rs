//! A journal that cannot be read holds its own stacks and no others, and nothing but the settings says where it is.

use crate::support::*;

/// Leaves a window stopped at `app`, and writes another for `dns`.
fn stop_at_app(s: &Sandbox) {
    for stack in ["app", "dns"] {
        s.stack(stack, &[], &[resource("idle", "")]);
    }
    s.deploy(&["app", "dns"]);
    ["app", "dns"].iter().for_each(|stack| s.add(stack, &[resource("extra", "")]));
    s.runbook(&["app, verify: [{run: 'false'}]"], "");
    s.run().exits(3);
}

fn holds_only_app(s: &Sandbox) {
    s.tforch("check --frozen app").exits(1).blames("invalid-journal", "app");
    s.tforch("check --frozen dns").exits(0);
    for (stack, code) in [("app", 1), ("dns", 0)] {
        s.write("other.yaml", format!("version: 1\nname: for-{stack}\nbase: main\nsteps: [{{stack: {stack}}}]\n"));
        s.tforch("run other.yaml --auto-approve").exits(code);
    }
    assert_eq!(s.applies(), ["app", "dns"]);
}

#[test]
fn a_damaged_local_journal_holds_only_its_own_stacks() {
    let s = Sandbox::new("tofu");
    stop_at_app(&s);
    s.shell("echo junk >>.tforch/windows/change/journal.jsonl");
    holds_only_app(&s);
}

#[test]
fn a_damaged_shared_journal_holds_only_its_own_stacks_whatever_bucket_the_environment_names() {
    let mut teams = Teams::new("tofu");
    stop_at_app(&teams.origin);
    teams.origin.environment.insert("AWS_BUCKET", "states".into());
    let s = &teams.origin;
    s.tforch("check --frozen app").exits(2).blames("frozen", "app");
    let records = teams.minio.client(s, "find local/ops/tforch/windows/change/records");
    teams.minio.client(s, &format!("cp --quiet .gitignore {}", records.lines().max().unwrap()));
    holds_only_app(s);
}
