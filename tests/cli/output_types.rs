//! Changes of an output that are easy to miss: of its type alone, and of the last of many digits.

use serde_json::json;

use crate::support::*;

on_both_engines!(a_change_of_type_alone_reaches_the_readers, the_last_of_many_digits_is_a_change);

fn a_change_of_type_alone_reaches_the_readers(s: Sandbox) {
    let outputs = [
        output("nested", "{zones = tolist([\"a\", \"b\"])}"),
        secret_output("hidden", "tolist([\"first-key\"])"),
        output("tags", "tomap({a = 1})"),
        output("marked", "\"plain-text\""),
    ];
    s.stack("net", &[], &outputs);
    let keys = |list: &str| format!("[for key, _ in {list} : \"key-${{key}}\"]");
    s.stack("relay", &["net"], &[output("zones", &format!("{}.zones", read("net", "nested")))]);
    s.stack("app", &["relay"], &[holder("subnets", &keys(&read("relay", "zones")))]);
    s.stack("vault", &["net"], &[holder("keys", &keys(&read("net", "hidden")))]);
    s.stack("calm", &["net"], &[holder("text", &read("net", "marked"))]);
    s.deploy(&["net", "relay", "app", "vault", "calm"]);
    s.edit("net", "tolist", "toset");
    s.edit("net", "tomap({a = 1})", "{a = 1}");
    s.edit("net", &outputs[3], &secret_output("marked", "\"plain-text\""));

    s.runbook(&["net"], "");
    s.refuses(2).blames("reader-out-of-scope", "relay").blames("reader-out-of-scope", "vault");
    s.runbook(&["net, outputs: {changed: [nested], unchanged: [tags, marked]}", "relay", "vault", "app"], "");
    let refusal = s.refuses(2).finds("contract-broken", json!({"output": "tags"})).says("its type changes");
    assert_eq!(refusal.list("findings", "code").iter().filter(|code| *code == "contract-broken").count(), 1);

    s.shell("rm change.yaml");
    let proposal = s.tforch("plan-window --base main -o change.yaml").exits(0);
    let mut steps = proposal.list("steps", "stack");
    steps.sort();
    assert_eq!(steps, ["app", "net", "relay", "vault"]);
    assert_eq!(proposal.json()["watch"], json!(["calm"]));
    s.screen("run change.yaml --auto-approve").exits(0).says("now as set(string)");
    let subnets = s.state("app")["resources"][1]["instances"][0]["attributes"]["input"]["value"].clone();
    assert_eq!(subnets, json!(["key-a", "key-b"]));
}

fn the_last_of_many_digits_is_a_change(s: Sandbox) {
    let (long, fraction) = ("123456789012345678901234", "0.123456789012345678901234");
    let unchanged = [output("tiny", "1 / 1073741824"), secret_output("third", "[1 / 3, 1 / 1073741824, 1e400]")];
    s.stack(
        "net",
        &[],
        &[output("id", &format!("{long}5")), output("share", &format!("{fraction}5")), unchanged.concat()],
    );
    s.stack("app", &["net"], &[holder("id", &read("net", "id")), holder("share", &read("net", "share"))]);
    s.deploy(&["net", "app"]);
    s.edit("net", "2345 ", "2346 ");
    assert_eq!(s.tforch("plan-window --base main -o change.yaml").exits(0).list("steps", "stack"), ["net", "app"]);
    s.screen("rehearse change.yaml")
        .exits(0)
        .says(&format!("input: {long}5 -> {long}6"))
        .says(&format!("input: {fraction}5 -> {fraction}6"));
    s.run().exits(0);
    s.assert_converged(&["app"]);
}
