//! The main screens on a terminal of 80 columns, for a repository with three environments.

use insta::assert_snapshot;

use crate::support::*;

const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];

fn on_terminal(s: &Sandbox, arguments: &str) -> String {
    Terminal::whole_screen(&s.tforch_command(arguments))
}

/// Progress is left out, since its order depends on the machine's speed.
fn transcript(s: &Sandbox, commands: &[&str]) -> String {
    let entry = |command: &&str| {
        let screen = on_terminal(s, command);
        let lines = screen.lines().filter(|line| !line.ends_with(": planning"));
        format!("$ tforch {command}\n{}\n", lines.map(|line| format!("{line}\n")).collect::<String>())
    };
    s.scrub(&commands.iter().map(entry).collect::<String>())
}

/// A stack for each environment, as a folder under `live`.
fn write(s: &Sandbox, name: &str, producers: &[&str], code: &str) {
    for env in ENVIRONMENTS {
        let state = |name: &str| format!("path = \"../../../../{env}-{name}.tfstate\"");
        let references: String = producers.iter().map(|it| reference(it, "local", &state(it))).collect();
        s.write(&format!("live/{env}/{name}/main.tf"), backend("local", &state(name)) + &references + code);
    }
}

#[test]
fn the_graph_of_many_stacks_fits_on_one_screen() {
    for folders in [34, 100] {
        let s = Sandbox::new("tofu");
        for at in 0..folders {
            let producers = Vec::from_iter((0..at).step_by(7).map(|other| format!("service-{other}")));
            let code: String = producers.iter().map(|it| holder(it, &read(it, "id"))).collect();
            let lost =
                reference("lost", "s3", &format!("key = var.key_{at}")) + &format!("variable \"key_{at}\" {{}}\n");
            let producers = Vec::from_iter(producers.iter().map(String::as_str));
            write(&s, &format!("service-{at}"), &producers, &(code + &lost + &output("id", "1")));
        }
        let screen = on_terminal(&s, "graph");
        // One line is the exit code.
        assert!(screen.lines().count() <= 61 && screen.lines().all(|line| line.len() <= 80), "{screen}");
        assert_eq!(screen.contains("more folders"), folders == 100);
        let all = s.screen("graph -v").stdout;
        assert!((0..folders).all(|at| all.contains(&format!("live/staging/service-{at} "))));
        if folders == 34 {
            assert_snapshot!("many_stacks", screen);
        }
    }
}

#[test]
fn a_change_in_three_environments_and_its_hints() {
    let s = Sandbox::new("tofu");
    let network = resource("vpc", "triggers_replace = 1") + &output("range", "\"10.0.0.0/16\"");
    write(&s, "network", &[], &network);
    write(&s, "database", &["network"], &resource("db", &format!("triggers_replace = {}", read("network", "range"))));
    write(&s, "api", &["network"], &holder("firewall", &read("network", "range")));
    write(&s, "dns", &[], &resource("zone", ""));
    s.write("CODEOWNERS", "* @acme/platform\n");
    s.commit("Deploy");
    s.tforch("apply --auto-approve").exits(0);
    write(&s, "network", &[], &(network.replace("/16", "/8") + &resource("gateway", "")));

    let looks = ["graph", "graph live/dev/network", "stacks", "plan", "plan-window --base main", "explain still-read"];
    let shown = transcript(&s, &looks);
    assert_snapshot!(
        "three_environments_looked_at",
        transcript(&s, &["readers live/dev/network", "lock status", "drift"])
    );
    assert_snapshot!("three_environments", shown);
    // Each command that a screen ends with can be pasted as it is.
    let hints = shown.lines().filter_map(|line| line.strip_prefix("    tforch "));
    let hints = Vec::from_iter(hints.filter(|hint| !["plan", "apply"].contains(hint)));
    assert_eq!(hints.len(), 4);
    for hint in hints {
        s.shell(&format!("{:?} {hint}", env!("CARGO_BIN_EXE_tforch")));
    }
    assert!(s.root.join("graph.html").exists() && s.root.join("change.yaml").exists());
    // So can a folded name.
    assert_eq!(s.tforch("stacks 'live/{dev,prod}/dns'").list("stacks", "stack"), ["live/dev/dns", "live/prod/dns"]);
}

#[test]
fn an_approval_and_a_stop() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.add("app", &[resource("broken", "provisioner \"local-exec\" { command = \"exit 1\" }")]);
    s.runbook(&["net", "app"], "");
    let approval = transcript(&s, &["run change.yaml", "approve change.yaml --by ann"]);
    assert_snapshot!("approval", approval);
    s.run().exits(3);
    assert_snapshot!("stop", transcript(&s, &["status", "audit"]));
}

#[test]
fn a_verdict_says_each_danger_once_and_knows_stacks_with_no_state() {
    let s = Sandbox::new("tofu");
    s.commit("Start");
    s.pair_of_stacks();
    let first = s.tforch("plan-window --base main").exits(0).says("None of these stacks has a state yet").json();
    assert_eq!(first["checklists"], serde_json::json!([]));
    s.stack("dns", &[], &[resource("core", "triggers_replace = \"one\"")]);
    s.deploy(&["net", "app", "dns"]);
    ["net", "dns"].iter().for_each(|stack| s.edit(stack, "\"one\"", "\"two\""));
    s.tforch("plan-window --base main").says("The plan of each of dns, net replaces terraform_data.core.");
    s.screen("plan-window --since-applied -o change.yaml").says("not all could be checked").says("see that `allow`");
}

#[test]
fn a_read_across_environments_is_not_folded_away() {
    let s = Sandbox::new("tofu");
    write(&s, "network", &[], &output("range", "1"));
    write(&s, "api", &["network"], &holder("firewall", &read("network", "range")));
    s.screen("graph").exits(0).never_says("across");
    s.replace("live/prod/api/main.tf", "prod-network", "dev-network");
    s.screen("graph").exits(0).says("across environments: prod reads dev\n");
}

#[test]
fn a_proposal_names_stacks_with_no_state_and_masks_a_commits_subject() {
    let mut s = Sandbox::new("tofu");
    s.deployed_pair();
    s.environment.insert("TF_VAR_password", "hunter2-hunter2".into());
    s.stack("fresh", &[], &[variable("password", "sensitive = true"), holder("login", "var.password")]);
    s.commit("Log in with hunter2-hunter2");
    let screen = s.screen("plan-window --base HEAD~1 -o change.yaml").exits(0).never_says("hunter2");
    screen.says("Log in with (sensitive)").says("With no state yet: fresh");
    assert!(!s.text("change.yaml").contains("hunter2"));
}
