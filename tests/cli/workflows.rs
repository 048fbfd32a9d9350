//! The generated workflows: actionlint passes them, and their scripts carry a window through.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

/// A step's id that would be code in a script, or in one of GitHub's expressions.
const ODD: &str = "-it's $(touch pwned) `id` \"${{ github.token }}\" << job.step >>";

#[test]
fn the_jobs_of_a_window_complete_it_each_in_a_fresh_clone() {
    let teams = Teams::new("terraform");
    let s = &teams.origin;
    s.pair_of_stacks();
    s.stack("idle", &[], &[resource("x", "")]);
    for (stack, readers) in [("net", &["app"][..]), ("app", &[]), ("idle", &[])] {
        s.move_to(stack, readers, "s3", &teams.minio.state_of(stack));
    }
    s.deploy(&["net", "app", "idle"]);
    teams.make_keys(&[("net", &[]), ("app", &["net"]), ("idle", &[])]);
    s.widen_range();
    teams.publish(&["idle", &format!("net, id: {}", Value::from(ODD)), "app"], "");
    let steps = [
        "{id: migrate, in: net, run: 'jq -r .range $TFORCH_OUTPUTS >>$HOME/ledger'}",
        "{id: ttl, wait: 10ms}",
        "{id: flip, manual: Flip it.}",
        "{stack: app}\nnotify: [{webhook_env: CHAT, events: [closed]}]",
    ];
    s.replace("change.yaml", "{stack: app}", &steps.join("\n  - "));
    s.commit("Add steps");
    let chat = Webhook::start(Some(200));
    s.write(".github/actions/tforch/action.yml", s.screen("ci github --setup").exits(0).says("setup-terraform").stdout);
    for (name, arguments) in [("window", "change.yaml"), ("review", "--pull-request"), ("drift", "--drift --shards 2")]
    {
        s.write(&format!(".github/workflows/{name}.yml"), s.screen(&format!("ci github {arguments}")).exits(0).stdout);
    }
    s.shell(&format!("{:?} -shellcheck {:?} .github/workflows/*", tool("actionlint"), tool("shellcheck")));

    let text = s.text(".github/workflows/window.yml");
    let workflow: Value = serde_saphyr::from_str(&text).unwrap();
    let ids =
        text.split_once("\njobs:").unwrap().1.lines().filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    let (mut outputs, mut applies, mut summary) = (BTreeMap::new(), Vec::new(), String::new());
    let mut summaries = String::new();
    for id in ids.filter(|id| !id.starts_with(' ')) {
        let job = &workflow["jobs"][id];
        let plan = job["needs"][0].as_str().unwrap_or_default();
        if job["if"].as_str().unwrap().contains("outputs.due") && outputs[&format!("{plan}.due")] != "true" {
            continue;
        }
        let environment = job["environment"].as_str().unwrap();
        let key = environment.trim_end_matches(".plan");
        let runner = teams.runner(Some(if key.starts_with("tforch-") { "nobody" } else { key }));
        let folders = [std::path::Path::new(env!("CARGO_BIN_EXE_tforch")), &tool("jq")]
            .map(|it| it.parent().unwrap().display().to_string());
        for step in job["steps"].as_array().unwrap().iter().filter(|step| !step["if"].to_string().contains("cancelled"))
        {
            let Some(script) = step["run"].as_str() else { continue };
            assert!(!script.contains("${{"), "{script}");
            let mut shell = runner.command("bash");
            for (name, value) in [&workflow, job, step].iter().filter_map(|it| it["env"].as_object()).flatten() {
                let value = value.as_str().unwrap();
                let output =
                    value.strip_prefix("${{ needs.").map(|it| it.trim_end_matches(" }}").replace(".outputs", ""));
                shell.env(
                    name,
                    output.map_or_else(
                        || value.replace("${{ secrets.CHAT }}", &chat.url).replace("${{ '${{' }}", "${{"),
                        |it: String| String::clone(&outputs[&it]),
                    ),
                );
            }
            shell.env("PATH", format!("{}:{}", folders.join(":"), runner.environment["PATH"])).env("CI", "true");
            shell
                .envs(["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"].map(|name| (name, runner.home.join(name))))
                .env("RUNNER_TEMP", &runner.home);
            Outcome::from(shell.args(["-eo", "pipefail", "-c", script]).output().unwrap())
                .exits(0)
                .never_says("warning[");
        }
        let written = |name: &str| std::fs::read_to_string(runner.home.join(name)).unwrap_or_default();
        outputs.extend(
            written("GITHUB_OUTPUT")
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (format!("{id}.{name}"), value.to_owned())),
        );
        applies.extend(runner.applies().into_iter().chain(runner.ledger()).map(|stack| (stack, environment)));
        summary = written("GITHUB_STEP_SUMMARY");
        summaries += if job["name"].as_str().unwrap().starts_with("Rehearse") { "" } else { &summary };
        assert!(!runner.root.join("pwned").exists());
    }
    assert_eq!(applies, [("net".to_owned(), "net"), ("10.0.0.0/8".to_owned(), "net"), ("app".to_owned(), "app")]);
    assert_eq!(chat.posted().len(), 1);
    assert!(
        summaries.contains(r#"input: "10.0.0.0/16" -> "10.0.0.0/8""#) && summaries.contains("Flip it."),
        "{summaries}"
    );
    assert!(summary.contains("| Status | complete |"), "{summary}");

    s.write("tforch.yaml", "version: 1\n");
    s.screen("ci github change.yaml").exits(1).says("need a journal that they share");
}
