//! A window of commands is killed at random moments, and then recovered by doing only what tforch says is safe.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use super::repository::Dice;
use super::setting;
use crate::support::*;

const COMMANDS: [&str; 3] = ["first", "second", "last"];

/// It notes itself among the engine's applies, so that one file has the order of both.
fn command(id: &str) -> String {
    let script = format!("echo $$ >$HOME/shell; sleep 0.1; echo apply {id} >>$HOME/calls; sleep 0.1");
    format!("id: {id}, in: net, run: '{script}'")
}

/// The kill falls from the start of one command to somewhat past its end. Tells whether the run was still going.
fn run_and_kill(s: &Sandbox, dice: &mut Dice) -> bool {
    let (mut run, turn) = (s.start_run(), dice.below(COMMANDS.len()));
    let journal = s.root.join(".tforch/windows/change/journal.jsonl");
    wait_until("a command", || {
        std::fs::read_to_string(&journal).unwrap_or_default().matches("\"command-started\"").count() > turn
    });
    std::thread::sleep(Duration::from_millis(dice.below(260) as u64));
    let (is_going, victims) = (run.try_wait().unwrap().is_none(), dice.below(3));
    let shell =
        std::fs::read_to_string(s.home.join("shell")).ok().and_then(|pid| Pid::from_raw(pid.trim().parse().ok()?));
    let groups = [
        Some(Pid::from_child(&run)).filter(|_| victims != 0),
        shell.and_then(|pid| getpgid(Some(pid)).ok()).filter(|_| victims != 1),
    ];
    for group in groups.into_iter().flatten().filter(|_| is_going) {
        // It may have ended a moment ago.
        let _ = kill_process_group(group, Signal::KILL);
    }
    run.wait_with_output().unwrap();
    is_going
}

/// The operator looks at what a command has done, and skips it if its work is there.
fn recover(s: &Sandbox) -> &'static str {
    let mut end = "complete";
    for _ in 0..4 {
        let outcome = s.run();
        if outcome.code == Some(0) {
            return end;
        }
        let step =
            outcome.exits(3).finds("command-interrupted", serde_json::json!({})).list("findings", "step").remove(0);
        let done = s.applies();
        s.run().exits(3);
        assert_eq!(s.applies(), done, "it went on with no decision");
        end = if done.contains(&step) { "skipped by a decision" } else { "run again by a decision" };
        s.tforch(&format!(
            "decide change.yaml resume --reason Looked {}",
            if done.contains(&step) { "--skip" } else { "" }
        ))
        .exits(0);
    }
    panic!("the window neither completes nor stops\n{}", s.run().all());
}

#[allow(clippy::print_stdout)]
fn drill(engine: &'static str, seed: u64) {
    let (mut dice, mut counts) = (Dice(setting("TFORCH_TEST_SEED", 1) * 2 + seed), BTreeMap::<_, u64>::new());
    while counts.values().sum::<u64>() < setting("TFORCH_TEST_KILLS", 3) {
        let s = Sandbox::new(engine);
        s.deployed_pair();
        s.widen_range();
        // The waits keep a late kill out of the applies, which have their own test.
        let [first, second, last] = COMMANDS.map(command);
        let pause = |id: &str| format!("id: {id}, wait: 1s");
        s.steps(&[&first, &pause("ttl"), "stack: net", &second, &last, &pause("drain"), "stack: app"], "");
        if run_and_kill(&s, &mut dice) {
            *counts.entry(recover(&s)).or_default() += 1;
            assert_eq!(s.applies(), ["first", "net", "second", "last", "app"]);
            s.assert_converged(&["net", "app"]);
        }
    }
    println!("{engine}, commands: {counts:#?}");
}

#[test]
fn tofu() {
    drill("tofu", 0);
}

#[test]
fn terraform() {
    drill("terraform", 1);
}
