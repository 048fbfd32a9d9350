//! Commands and webhooks that are told how a window goes.

use serde_json::{Value, json};

use crate::support::*;

const TELL: &str = "version: 1\nnotify: [{run: 'cat >>$HOME/ledger'}]\n";

fn with_settings(settings: &str, steps: &[&str]) -> Sandbox {
    let s = Sandbox::new("tofu");
    s.write("tforch.yaml", settings);
    s.between(steps);
    s
}

fn told(s: &Sandbox) -> Vec<Value> {
    s.ledger().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn events(documents: &[Value]) -> Vec<String> {
    let describe = |it: &Value| format!("{} {}", it["event"].as_str().unwrap(), it["step"].as_str().unwrap_or(""));
    documents.iter().map(|it| describe(it).trim().to_owned()).collect()
}

#[test]
fn a_command_is_told_of_each_event_once() {
    let s = with_settings(TELL, &["id: migrate, run: 'false'"]);
    s.tforch("rehearse change.yaml").exits(0);
    for _ in 0..2 {
        s.tforch("run change.yaml").exits(4);
    }
    s.tforch("approve change.yaml").exits(0);
    for _ in 0..2 {
        s.tforch("run change.yaml").exits(3);
    }
    s.tforch("decide change.yaml forward --skip --reason 'It is done.'").exits(0);
    for _ in 0..2 {
        s.run().exits(0).lacks("notify-failed");
    }
    let told = told(&s);
    assert_eq!(events(&told), ["opened", "waiting net", "step-done net", "stopped migrate", "step-done app", "closed"]);
    assert_eq!((&told[1]["window"], &told[1]["owners"]), (&json!("change"), &json!(["@acme/net"])));
    assert!(told[1]["next"].to_string().contains("tforch approve change.yaml"), "{}", told[1]);
    assert_eq!(told[3]["findings"][0]["code"], "command-failed");

    // A script that was written against the sample must still find all that it has.
    let sample = std::fs::read(repository().join("tests/fixtures/notification-v1.json")).unwrap();
    for (key, value) in serde_json::from_slice::<Value>(&sample).unwrap().as_object().unwrap() {
        assert_eq!(told[3].get(key), Some(value), "{key}");
    }
}

#[test]
fn apply_and_a_decision_that_closes_a_window_tell_too() {
    let s = with_settings(TELL, &["id: migrate, run: 'false'"]);
    s.run().exits(3);
    s.write("../ledger", "");
    s.tforch("decide change.yaml abandon --reason 'A test.'").exits(0);
    assert_eq!((events(&told(&s)), &told(&s)[0]["status"]), (vec!["closed".into()], &json!("abandoned")));
    s.write("../ledger", "");
    s.tforch("plan").exits(0);
    s.apply("app").exits(0);
    assert_eq!(events(&told(&s)), ["opened", "step-done app", "closed"]);
}

#[test]
fn a_terminal_that_asks_does_not_keep_the_end_from_being_told() {
    let s = with_settings(TELL, &[]);
    let mut terminal = Terminal::start(s.tforch_command("run change.yaml"));
    for _ in 0..2 {
        terminal.expect("yes / no");
        terminal.type_line("yes");
    }
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(events(&told(&s)).last().unwrap(), "closed");
}

#[test]
fn a_webhook_gets_the_events_that_it_asks_for_with_text_that_stays_text() {
    let (mut s, hook) = (with_settings("version: 1\n", &[]), Webhook::start(Some(200)));
    s.add("net", &[secret_output("token", r#"strrev("5ecret-4c3b2a19")"#)]);
    let manual = "id: flip, manual: 'Tell <!channel> & <https://example.com|them>'";
    let leak = "id: leak, in: net, run: 'cat $TFORCH_OUTPUTS; echo; echo $HOOK; false'";
    s.steps(&["stack: net", manual, leak, "stack: app"], "notify: [{webhook_env: HOOK, events: [waiting, stopped]}]");
    s.environment.insert("HOOK", hook.url.clone());
    s.run().exits(4).lacks("notify-failed");
    s.tforch("approve change.yaml").exits(0);
    s.run().exits(3).lacks("notify-failed").never_says(Webhook::TOKEN);
    let posted = hook.posted();
    assert_eq!(events(&posted), ["waiting flip", "stopped leak"]);
    let text = posted[0]["text"].as_str().unwrap();
    assert!(
        text.contains("Tell &lt;!channel&gt; &amp; &lt;https://example.com|them&gt;") && !text.contains('<'),
        "{text}"
    );
    assert!(posted[1]["text"].as_str().unwrap().contains("tforch decide change.yaml"));
    let all = json!(posted).to_string();
    assert!(all.contains("10.0.0.0/8") && !all.contains("91a2b3c4-terce5") && !all.contains(Webhook::TOKEN), "{all}");
    assert_eq!(s.files_with(Webhook::TOKEN), "");
}

#[test]
fn a_notification_that_fails_is_a_warning_that_never_quotes_the_url() {
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut s = with_settings("version: 1\n", &[]);
    let variables = [
        ("REFUSES", Webhook::start(Some(500)).url),
        ("CLOSED", format!("http://{closed_port}/{}", Webhook::TOKEN)),
        ("MANGLED", Webhook::TOKEN.into()),
    ];
    let hooks = ["REFUSES", "CLOSED", "MANGLED", "UNSET"].map(|name| format!("{{webhook_env: {name}}}")).join(", ");
    s.steps(&["stack: net", "stack: app"], &format!("notify: [{hooks}, {{run: 'echo $REFUSES; exit 3'}}]"));
    s.environment.extend(variables);
    let outcome = s.tforch("run change.yaml --auto-approve -vv").exits(0).never_says(Webhook::TOKEN);
    let outcome = outcome.finds("notify-failed", json!({"severity": "warning", "file": "change.yaml", "line": 7}));
    let reasons = ["500", "$CLOSED: the request failed", "$MANGLED: it does not hold", "is not set", "exited with 3"];
    reasons.into_iter().fold(outcome, Outcome::says);
    assert_eq!(s.files_with(Webhook::TOKEN), "");
}

#[test]
fn a_notification_that_hangs_holds_up_no_step() {
    let hook = Webhook::start(None);
    let settings =
        "version: 1\nnotify: [{webhook_env: HOOK}, {run: 'echo $$ >$HOME/hung; exec sleep 600', events: [opened]}]\n";
    // The step runs only if the window has come this far while the first notification is still under way.
    let mut s = with_settings(settings, &[]);
    s.steps(
        &[
            "id: first, wait: {run: 'kill -0 $(cat $HOME/hung)', interval: 20ms, timeout: 9s}",
            "stack: net",
            "stack: app",
        ],
        "",
    );
    s.environment.insert("HOOK", hook.url.clone());
    s.run().exits(0).finds("notify-failed", json!({})).says("no answer in time");
    assert_eq!(events(&hook.posted()).last().unwrap(), "closed");
    wait_until("the command's end", || !s.shell("ps -o stat= -p $(cat $HOME/hung) || true").starts_with('S'));
}

#[test]
fn a_mistake_in_notify_is_refused_with_its_line() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    let url = format!("{{webhook_env: 'https://example.com/{}'}}", Webhook::TOKEN);
    for entry in ["{}", "{run: a, webhook_env: B}", "{run: a, events: [finished]}", "{run: a, events: []}", &url] {
        s.write("tforch.yaml", format!("version: 1\nnotify:\n  - {entry}\n"));
        s.tforch("graph").exits(1).finds("invalid-config", json!({"line": 3})).never_says(Webhook::TOKEN);
    }
}
