//! The sweep for drift.

use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(each_difference_is_classified_and_a_broken_stack_ends_nothing);

const SECRET: &str = "planted-secret-7c1e09";

fn each_difference_is_classified_and_a_broken_stack_ends_nothing(s: Sandbox) {
    let file = "resource \"local_file\" \"page\" {\nfilename = \"../.state/page.txt\"\ncontent = \"hello\"\n}\n";
    s.write("CODEOWNERS", "/site/ @acme/web\n");
    s.stack("site", &[], &[file.into(), output("id", "local_file.page.id")]);
    s.stack("vault", &[], &[secret_output("key", &format!("\"{SECRET}-1\""))]);
    s.stack("app", &["site", "vault"], &[holder("id", &read("site", "id")), holder("key", &read("vault", "key"))]);
    s.stack("mixed", &["vault"], &[holder("both", &format!("[{}, 1]", read("vault", "key")))]);
    s.stack("cron", &[], &[holder("clock", "timestamp()"), holder("size", "1")]);
    s.write("tforch.yaml", "version: 1\nstacks: [{match: cron, tolerate: [{address: terraform_data.clock}]}]\n");
    s.deploy(&["site", "vault", "app", "cron", "mixed"]);
    assert_eq!(s.tforch("drift").exits(0).list("stacks", "status"), ["clean"; 5]);

    s.write(".state/page.txt", "edited by hand");
    s.edit("vault", "-1", "-2");
    s.by_hand("vault", "apply -auto-approve");
    s.edit("mixed", ", 1]", ", 2]");
    s.edit("cron", "input = 1", "input = 2");
    let before = s.shell("cat .state/*.tfstate");
    let sweep = s.tforch("drift").exits(2).never_says(SECRET).json();
    let of = |stack: &str| sweep["stacks"].as_array().unwrap().iter().find(|it| it["stack"] == stack).unwrap();
    let classes =
        |stack| of(stack)["differences"].as_array().unwrap().iter().map(|it| it["class"].clone()).collect::<Value>();
    assert_eq!((classes("app"), classes("mixed")), (json!(["stale-state"]), json!(["uncertain"])));
    assert_eq!(classes("cron"), json!(["unapplied-code", "provider-noise"]));
    assert_eq!((classes("site"), classes("vault")), (json!(["out-of-band"]), json!([])));
    let page = &of("site")["differences"][0];
    assert_eq!(
        (&page["undone"], &page["readers"], &of("site")["owners"]),
        (&json!(true), &json!(["app"]), &json!(["@acme/web"]))
    );
    assert!(of("site")["lock_file"].is_string() && sweep["commit"] == s.git("rev-parse HEAD"));

    s.add("vault", &[holder("x", "file(\"missing\")")]);
    for format in ["text", "markdown"] {
        s.screen(&format!("drift --format {format}"))
            .exits(1)
            .says("local_file.page")
            .says("1 not planned")
            .never_says(SECRET);
    }
    let mut shares =
        ["1/2", "2/2"].map(|shard| s.tforch(&format!("drift --shard {shard}")).list("stacks", "stack")).concat();
    shares.sort();
    assert_eq!(shares, ["app", "cron", "mixed", "site", "vault"]);
    assert_eq!(s.shell("cat .state/*.tfstate"), before);
}
