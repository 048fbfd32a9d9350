//! What a plan can do besides create, update and destroy, and how a step allows just that.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    a_replace_that_forgets_destroys_nothing_and_needs_both_allowances,
    a_format_that_is_not_known_is_refused_by_name,
    a_hint_allows_one_instance_and_no_other,
    every_verdict_names_what_is_lost
);

/// Passes what one command of the real engine prints through `sed`, as a later engine would print it.
fn rewrite(s: &mut Sandbox, command: &str, script: &str) {
    let real = tool(s.environment["TFORCH_ENGINE"].rsplit('/').next().unwrap());
    let filter =
        format!("#!/bin/sh\n[ \"$1\" = {command} ] || exec {real:?} \"$@\"\n{real:?} \"$@\" | sed '{script}'\n");
    s.script("../filter", &filter);
    s.environment.insert("REAL_ENGINE", s.home.join("filter").display().to_string());
}

/// What the hints say to add to the step, each from `allow:` on.
fn offers(outcome: &Outcome) -> Vec<String> {
    let findings = outcome.json()["findings"].as_array().unwrap().clone();
    findings.iter().filter_map(|it| Some(format!("allow:{}", it["hint"].as_str()?.split_once("allow:")?.1))).collect()
}

/// Only Terraform has actions.
#[test]
fn an_action_is_shown_and_runs_only_if_it_is_allowed() {
    let s = Sandbox::new("terraform-1.15");
    let provider = "terraform {\nrequired_providers {\nlocal = { source = \"hashicorp/local\" }\n}\n}\n";
    s.stack("app", &[], &[provider.into(), resource("idle", "")]);
    s.deploy(&["app"]);
    let settings = format!("command = \"touch\"\narguments = [sensitive(\"{}/hush-hush\")]", s.home.display());
    let trigger = "action_trigger {\nevents = [after_create]\nactions = [action.local_command.notify]\n}";
    s.add(
        "app",
        &[
            format!("action \"local_command\" \"notify\" {{\nconfig {{\n{settings}\n}}\n}}\n"),
            resource("job", &format!("count = 2\nlifecycle {{\n{trigger}\n}}")),
        ],
    );
    s.tforch("plan-window --base main -o change.yaml").exits(0).says("invokes action.local_command.notify");
    assert!(s.text("change.yaml").contains("#   invoke:\n    #     - action.local_command.notify\n"));

    s.runbook(&["app, allow: {replace: ['*'], destroy: ['*'], forget: ['*']}"], "");
    let refusal = s.refuses(2).finds("unexpected-change", json!({"address": "action.local_command.notify"}));
    assert_eq!(offers(&refusal), ["allow: {invoke: [action.local_command.notify]}"]);
    s.runbook(&[&format!("app, {}", offers(&refusal)[0])], "");
    s.screen("run change.yaml")
        .exits(4)
        .says("2 to add, 1 to invoke")
        .says("on after_create of terraform_data.job[0]")
        .says("command: \"touch\"")
        .never_says("hush-hush");
    assert!(!s.home.join("hush-hush").exists());
    s.run().exits(0);
    assert!(s.home.join("hush-hush").exists());
    s.screen("report change.yaml").exits(0).says("action.local_command.notify");
}

fn a_replace_that_forgets_destroys_nothing_and_needs_both_allowances(mut s: Sandbox) {
    s.write("tforch.yaml", "version: 1\nrisks: {data: [terraform_data]}\n");
    s.stack("app", &[], &[resource("db", "triggers_replace = 1")]);
    s.deploy(&["app"]);
    s.edit("app", "= 1", "= 2");
    s.runbook(&["app, allow: {replace: ['*']}"], "");
    s.screen("rehearse change.yaml").exits(0).says("1 to add, 1 to destroy").says("loses data");

    let is_tofu = s.environment["TFORCH_ENGINE"].ends_with("tofu");
    let verbs = if is_tofu { r#""forget","create""# } else { r#""create","forget""# };
    rewrite(&mut s, "show", &format!(r#"s/"delete","create"/{verbs}/"#));
    assert_eq!(offers(&s.tforch("rehearse change.yaml").exits(2)), ["allow: {forget: [terraform_data.db]}"]);
    s.runbook(&["app, allow: {replace: ['*'], forget: ['*']}, expect: {add: 1, destroy: 0}"], "");
    s.screen("rehearse change.yaml").exits(0).says("1 to add, 1 to forget").never_says("loses data");
}

fn a_format_that_is_not_known_is_refused_by_name(mut s: Sandbox) {
    s.stack("app", &[], &[resource("idle", "")]);
    // A local state is read from its file, and not through the engine.
    s.move_to("app", &[], "http", &HttpBackend::start().settings(true));
    s.deploy(&["app"]);
    s.add("app", &[resource("extra", "")]);
    s.runbook(&["app"], "");
    for (command, script, problem) in [
        ("show", r#"s/"format_version":"1\.[0-9]*"/"format_version":"10.0"/"#, "10.0"),
        ("show", r#"s/"format_version":"[0-9.]*",//"#, "names no format_version"),
        ("state", r#"s/"version": *4/"version": 5/"#, "has the version 5"),
    ] {
        rewrite(&mut s, command, script);
        assert_ne!(s.run().says(problem).code, Some(0));
    }
    assert!(s.applies().is_empty());
    rewrite(&mut s, "show", r#"s/"format_version":"1\.[0-9]*"/"format_version":"1.99"/"#);
    s.run().exits(0);
}

fn a_hint_allows_one_instance_and_no_other(s: Sandbox) {
    s.write("tforch.yaml", "version: 1\nstacks: [{match: app, protect: ['*.db*']}]\n");
    s.stack("vault", &[], &[secret_output("one", "\"first-tenant\""), secret_output("two", "\"second-tenant\"")]);
    let [one, two] = ["one", "two"].map(|name| read("vault", name));
    let keep = |keys: &[&str]| {
        let each = format!("for_each = toset([{}])", keys.join(", "));
        s.stack("app", &["vault"], &[resource("db", &each), resource("user", &each)]);
    };
    keep(&["\"*\"", "\"main\"", &one, &two]);
    s.deploy(&["vault", "app"]);
    keep(&["\"main\"", &two]);
    s.tforch("plan-window --base main -o change.yaml").exits(0).never_says("-tenant");
    let enabled = s.text("change.yaml").replace("    # allow:", "    allow:").replace("    #   ", "      ");
    assert!(!enabled.contains("-tenant"), "{enabled}");
    let offered = offers(&s.tforch("rehearse change.yaml").exits(2).never_says("-tenant"));
    assert_eq!(offered.len(), 4);
    for offer in offered {
        assert!(enabled.contains(offer.split_once('[').unwrap().1.strip_suffix("]}").unwrap()), "{offer}\n{enabled}");
    }

    s.write("change.yaml", enabled);
    keep(&[&one]);
    let refusal = s.tforch("rehearse change.yaml").exits(2);
    for (code, name) in [("protected-resource", "db"), ("unexpected-change", "user")] {
        let findings = refusal.json()["findings"].as_array().unwrap().clone();
        let mut refused: Vec<_> = findings.iter().filter(|it| it["code"] == code).map(|it| &it["address"]).collect();
        refused.sort_by_key(|it| it.as_str());
        let expected = ["(sensitive)", "main"].map(|key| json!(format!("terraform_data.{name}[\"{key}\"]")));
        assert_eq!(refused, expected.each_ref());
    }
    keep(&["\"main\"", &two]);
    s.run().exits(0).never_says("-tenant");
}

fn every_verdict_names_what_is_lost(s: Sandbox) {
    let reason = |verdict: &str| {
        let proposal = s.tforch("plan-window --base main").exits(0).json();
        assert_eq!(proposal["verdict"], verdict);
        proposal["reason"].as_str().unwrap().to_owned()
    };
    s.pair_of_stacks();
    s.add("app", &[resource("queue", ""), resource("cache", "triggers_replace = 1")]);
    s.deploy(&["net", "app"]);
    s.add("app", &[resource("extra", "")]);
    assert!(reason("single").ends_with("An ordinary apply will do."));

    s.edit("app", &resource("idle", ""), "");
    s.edit("app", &resource("queue", ""), "removed {\nfrom = terraform_data.queue\nlifecycle { destroy = false }\n}\n");
    s.edit("app", "triggers_replace = 1", "triggers_replace = 2");
    let lost =
        "The plan of app destroys terraform_data.idle; replaces terraform_data.cache; forgets terraform_data.queue.";
    assert!(reason("single").ends_with(&format!("a close look. {lost}")));
    s.widen_range();
    assert!(reason("window").ends_with(lost));
}
