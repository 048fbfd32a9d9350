//! The log of `-v`: what it tells, and what it must never hold.

use crate::support::*;

on_both_engines!(each_call_is_logged_and_no_secret_is, a_released_lock_is_not_named);

/// It is in nothing that tforch knows to be sensitive.
const SECRET: &str = "opensesame";

fn log_of(outcome: &Outcome) -> Vec<&str> {
    outcome.stderr.lines().filter(|line| line.contains("Z  INFO ") || line.contains("Z DEBUG ")).collect()
}

#[track_caller]
fn assert_logged(log: &[&str], words: &[&str], ending: &str) {
    let call = log.iter().find(|line| words.iter().all(|word| line.contains(word)));
    let process = call.unwrap_or_else(|| panic!("no {words:?} in {log:#?}")).split_whitespace().nth(2).unwrap();
    let is_its_end = |line: &&str| line.contains(&format!("{process} ended after ")) && line.ends_with(ending);
    assert!(log.iter().any(is_its_end), "no end of {words:?} in {log:#?}");
}

fn each_call_is_logged_and_no_secret_is(s: Sandbox) {
    let server = HttpBackend::start();
    let variables = "variable \"a\" { default = 0 }\nvariable \"b\" { default = 0 }\n";
    s.write("net/main.tf", backend("http", &server.settings(true)) + variables + &resource("idle", ""));
    s.deploy(&["net"]);
    let rule = format!(
        "match: net, vars: {{a: {SECRET}-1}}, backend: {{username: {SECRET}-2}}, env: {{NOTE: {SECRET}-3}}, \
         command_prefix: [env, --, WORD={SECRET}-4], identity: 'echo account # {SECRET}-5'"
    );
    s.write("tforch.yaml", format!("version: 1\nstacks: [{{{rule}}}]\n"));
    s.commit("Add settings");
    s.add("net", &[resource("extra", "")]);
    s.runbook(&[&format!("net, vars: {{b: {SECRET}-6}}, verify: [{{run: 'echo {SECRET}-7; exit 9'}}]")], "");

    let run = s.tforch("-vv run change.yaml --auto-approve").exits(3).blames("verify-failed", "net");
    let (log, folder) = (log_of(&run), format!("(in {})", s.root.join("net").display()));
    assert_logged(&log, &[" version "], "exit status: 0");
    assert_logged(&log, &["env (hidden) (hidden) /", " init ", "-backend-config=/"], "exit status: 0");
    assert_logged(&log, &[" apply -input=false -json ", "-var-file=/", &folder], "exit status: 0");
    assert_logged(&log, &[" sh (hidden) (hidden) ", &folder], "exit status: 9");
    assert!(log.iter().any(|line| line.contains("DEBUG git rev-parse")), "{log:#?}");
    assert!(log.iter().all(|line| !line.contains(SECRET) && !line.contains("127.0.0.1")), "{log:#?}");
}

fn a_released_lock_is_not_named(s: Sandbox) {
    let server = HttpBackend::start();
    s.write("net/main.tf", backend("http", &server.settings(true)) + &resource("idle", ""));
    s.deploy(&["net"]);
    server.hold_lock(&format!(r#"{{"ID": "{SECRET}", "Who": "ci@runner-3", "Created": "2020-01-01T00:00:00Z"}}"#));
    let released = s.tforch(&format!("lock release net --id {SECRET} --reason Stale. --verbose")).exits(0);
    let log = log_of(&released);
    assert_logged(&log, &[" force-unlock ", "(hidden)"], "exit status: 0");
    assert!(log.iter().all(|line| !line.contains(SECRET) && !line.contains("DEBUG")), "{log:#?}");
}

#[test]
fn the_log_changes_no_result_and_cannot_steer_a_terminal() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[]);
    s.deploy(&["net"]);
    let [quiet, verbose] = ["", "-v"].map(|flag| s.tforch(&format!("lock status net {flag}")).exits(0));
    assert!(quiet.stdout == verbose.stdout && log_of(&quiet).is_empty(), "{}", quiet.all());

    let engine = "../a\x1b[2J\r\nb/tofu";
    s.script(engine, "#!/bin/sh\nexec \"$REAL_ENGINE\" \"$@\"\n");
    let odd = s.tforch(&format!("drift -v --engine '{engine}'")).exits(0).says("[2J\\r\\nb/tofu version");
    assert!(!odd.stderr.contains(['\x1b', '\r']), "{}", odd.all());
}

#[test]
fn on_a_terminal_the_moving_lines_make_way() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[]);
    s.deploy(&["net"]);
    // A quick plan may end before its line is drawn.
    s.hook("planning", "net", "until [ -f \"$HOME/seen\" ]; do sleep 0.05; done");
    let mut terminal = Terminal::start(s.tforch_command("drift -v"));
    terminal.expect("net: planning");
    s.write("../seen", "");
    let shown = terminal.expect("Z  INFO ");
    let line = shown.rsplit("\x1b[2K").next().unwrap();
    assert!(shown.contains("\x1b[2K") && !line.contains("planning"), "{shown:?}");
    assert_eq!(terminal.exit_code(), Some(0));
}
