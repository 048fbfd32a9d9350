//! The report, in Markdown and in Chromium.

use serde_json::json;

use crate::support::*;

on_both_engines!(the_record_tells_a_stopped_and_a_finished_window_and_keeps_text_as_text);

const SECRET: &str = "planted-secret-91d3f0";
const ODD: &str = "<img src=x onerror=alert(1)> \"q\" `b` | [l](x) \u{1b}[31m";
const VISITOR: &str = r#"<pre id="notes"></pre><iframe src="page.html"></iframe><script>
addEventListener("load", () => {
  const page = frames[0].document, fill = (box) => frames[0].getComputedStyle(box).fill;
  const notes = {text: page.body.innerText, foreign: page.querySelectorAll("img, script, link, a").length, fills: [...page.querySelectorAll("svg rect")].map(fill)};
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify(notes));
});
</script>"#;

fn the_record_tells_a_stopped_and_a_finished_window_and_keeps_text_as_text(s: Sandbox) {
    s.pair_of_stacks();
    s.add("net", &[secret_output("key", &format!("\"{SECRET}\""))]);
    s.deploy(&["net", "app"]);
    s.widen_range();
    let keys = format!("for_each = toset([{}, {}])", json!(ODD), read("net", "key"));
    s.add("app", &[resource("keyed", &keys)]);
    let check = format!("test -f $HOME/fine || {{ echo {SECRET}; false; }}");
    s.script("app/smoke", &format!("#!/bin/sh\n{check}\n"));
    s.runbook(
        &[&format!("net, id: {}", json!(ODD)), "app, verify: [{run: ./smoke}]"],
        &format!("ticket: CHG-7\nrisk: {}", json!(ODD)),
    );
    s.screen("run change.yaml --auto-approve").exits(3).never_says(SECRET).never_says("\u{1b}");
    let stopped =
        s.screen("report change.yaml").exits(0).says("| Status | stopped |").says("verify-failed").says("CHG-7");
    assert!(!stopped.never_says(SECRET).never_says("\u{1b}").stdout.replace("\\<", "").contains("<img"));
    if s.environment["REAL_ENGINE"].ends_with("tofu") {
        let seen = s.visit(&s.screen("report change.yaml --format html").exits(0).never_says(SECRET).stdout, VISITOR);
        assert!(
            seen["text"].as_str().unwrap().contains("<img src=x onerror=alert(1)> \"q\"") && seen["foreign"] == 0,
            "{seen}"
        );
        assert_ne!(seen["fills"][0], seen["fills"][1]);
    }

    s.write("../fine", "");
    s.resume().exits(0);
    s.run().exits(0);
    s.shell("rm -r net app .state");
    let finished = s
        .screen("report change.yaml")
        .exits(0)
        .says("| Status | complete |")
        .says("It is understood.")
        .says(": the apply of app");
    finished.says("| update | update |").says(".tforch/windows/change/logs/");
    s.tforch("report change.yaml").exits(0).never_says(SECRET);
}
