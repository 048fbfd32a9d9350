//! Windows are killed at random moments, and then recovered by doing only what tforch says is safe.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::repository::Dice;
use super::setting;
use crate::support::*;

const STACKS: [&str; 2] = ["net", "app"];
const OBJECTS: [&str; 3] = ["one", "two", "three"];
const RUN: &str = "run change.yaml --auto-approve";
const APPLY: &str = "apply --auto-approve";
const DESTROY: &str = "destroy '*' --auto-approve";

/// Each object that a stack is to get writes its name into a ledger when it is made.
fn prepare(s: &Sandbox, minio: Option<(&Minio, u64)>) {
    s.pair_of_stacks();
    if let Some((minio, round)) = minio {
        s.move_to("net", &["app"], "s3", &minio.state_of(&format!("{round}/net")));
        s.move_to("app", &[], "s3", &minio.state_of(&format!("{round}/app")));
    }
    s.deploy(&STACKS);
    s.widen_range();
    add_objects(s, "create");
    s.runbook(&STACKS, "lock_timeout: 2s");
}

/// `when` is the event that each object writes into the ledger.
fn add_objects(s: &Sandbox, when: &str) {
    for (stack, (at, name)) in STACKS.iter().flat_map(|stack| OBJECTS.iter().enumerate().map(move |it| (stack, it))) {
        let after =
            at.checked_sub(1).map(|at| format!("depends_on = [terraform_data.{}]", OBJECTS[at])).unwrap_or_default();
        let object = action(name, &format!("sleep 0.05; echo {stack} {name} >>$HOME/ledger; sleep 0.05"), &after);
        s.add(stack, &[object.replace("command =", &format!("when = {when}\ncommand ="))]);
    }
    s.write("../ledger", "");
}

/// Half of the kills fall anywhere in the run, and half within an apply. Tells whether the run was still going.
fn run_and_kill(s: &Sandbox, command: &str, dice: &mut Dice, length: Duration) -> bool {
    let (mut run, applies) = (s.start(command), dice.below(4).saturating_sub(1));
    wait_until("an apply", || s.applies().len() >= applies);
    std::thread::sleep(if applies == 0 { length } else { Duration::from_millis(600) } * dice.below(1000) as u32 / 1000);
    let (is_going, victims) = (run.try_wait().unwrap().is_none(), dice.below(3));
    let engine = s.latest_engine();
    for group in [Some(Pid::from_child(&run)).filter(|_| victims != 0), engine.filter(|_| victims != 1)]
        .into_iter()
        .flatten()
        .filter(|_| is_going)
    {
        // It may have ended a moment ago.
        let _ = kill_process_group(group, Signal::KILL);
    }
    run.wait_with_output().unwrap();
    is_going
}

fn made(s: &Sandbox) -> BTreeSet<String> {
    let (ledger, mut made) = (s.text("../ledger"), BTreeSet::new());
    assert!(ledger.lines().all(|line| made.insert(line.to_owned())), "a side effect was repeated:\n{ledger}");
    made
}

/// The objects that exist and that their state lacks, as "stack name".
fn unrecorded(s: &Sandbox) -> BTreeSet<String> {
    let states: BTreeMap<_, _> = STACKS.iter().map(|stack| (*stack, s.by_hand(stack, "state pull || true"))).collect();
    let is_recorded = |object: &String| {
        object.split_once(' ').is_some_and(|(stack, name)| {
            states[stack].contains(&format!("\"name\": \"{name}\""))
                || states[stack].contains(&format!("\"name\":\"{name}\""))
        })
    };
    made(s).into_iter().filter(|object| !is_recorded(object)).collect()
}

/// Runs the command again. `status` must then tell the same of its window.
fn try_again(s: &Sandbox, command: &str) -> Outcome {
    let outcome = s.tforch(command);
    let answer = outcome.json();
    if let Some(window) = if command == RUN { Some("change.yaml") } else { answer["name"].as_str() } {
        let status = s.tforch(&format!("status {window}")).exits(0).json();
        assert!(answer["status"].is_null() || answer["status"] == status["status"], "{}", outcome.all());
    }
    outcome
}

fn go_forward(s: &Sandbox, command: &str) {
    let decided = if command == RUN { s.resume() } else { s.tforch("decide forward --reason 'It is understood.'") };
    decided.exits(0);
}

fn recover(s: &Sandbox, command: &str) -> &'static str {
    for _ in 0..8 {
        let outcome = try_again(s, command);
        let answer = outcome.json();
        let findings = answer["findings"].as_array().unwrap();
        if outcome.code == Some(0) {
            assert_eq!((made(s).len(), unrecorded(s)), (STACKS.len() * OBJECTS.len(), BTreeSet::new()));
            s.assert_converged(&STACKS);
            assert_eq!(s.behind(), [""; 0], "{}", outcome.all());
            return "complete";
        }
        for lock in
            s.tforch("lock status").json()["locks"].as_array().unwrap().iter().filter(|lock| lock["state"] == "held")
        {
            s.tforch(&format!("lock release {} --id {} --reason Killed", lock["stack"], lock["holder"]["id"])).exits(0);
        }
        if answer["needs_decision"] != true {
            continue;
        }
        assert!(
            outcome.code == Some(3)
                && findings.iter().any(|it| it["code"] == "apply-interrupted" || it["code"] == "apply-failed"),
            "{}",
            outcome.all()
        );
        let of =
            |stack: &str, test: &dyn Fn(&Value) -> bool| findings.iter().any(|it| it["stack"] == stack && test(it));
        for (stack, name) in unrecorded(s).iter().filter_map(|object| object.split_once(' ')) {
            let in_flight = format!("in progress, outcome unknown: terraform_data.{name}");
            let is_reported = |it: &Value| {
                it["address"] == format!("terraform_data.{name}") || it["evidence"].to_string().contains(&in_flight)
            };
            assert!(of(stack, &is_reported), "{stack} {name} was not reported\n{}", outcome.all());
        }
        let orphans: Vec<_> = findings.iter().filter(|it| it["code"] == "orphan").collect();
        let name = |it: &Value| {
            format!(
                "{} {}",
                it["stack"].as_str().unwrap(),
                it["address"].as_str().unwrap().replace("terraform_data.", "")
            )
        };
        assert!(orphans.iter().all(|it| unrecorded(s).contains(&name(it))), "a false orphan\n{}", outcome.all());
        let needs_a_look = outcome.stdout.contains("outcome unknown") || outcome.stdout.contains("damaged or gone");
        if needs_a_look && orphans.is_empty() {
            return "stopped, with an object in flight";
        }
        go_forward(s, command);
        if !orphans.is_empty() {
            let applies = s.applies();
            s.tforch(command).exits(3).says("again");
            assert_eq!(s.applies(), applies);
            return "stopped, with untracked resources that a careless forward could not make again";
        }
    }
    panic!("the window neither completes nor stops\n{}", s.tforch(command).all());
}

/// What is destroyed a second time does no harm, but it takes a decision, and the producer must still go last.
fn recover_destroy(s: &Sandbox) -> &'static str {
    let mut has_decided = false;
    for _ in 0..8 {
        let outcome = try_again(s, DESTROY);
        let ledger = s.text("../ledger");
        let gone = if has_decided { ledger.lines().map(String::from).collect() } else { made(s) };
        assert!(ledger.lines().is_sorted_by_key(|line| line.starts_with("net")), "the producer went first:\n{ledger}");
        if outcome.code == Some(0) {
            assert_eq!(gone.len(), STACKS.len() * OBJECTS.len(), "{}", outcome.all());
            for stack in STACKS {
                assert_eq!((s.resources(stack), &s.listing(stack)["why"]), (vec![], &"it was destroyed".into()));
            }
            return "complete";
        }
        if outcome.stdout.contains("damaged or gone") {
            return "stopped, with a state to restore";
        }
        if outcome.json()["needs_decision"] == true {
            outcome.exits(3).finds("apply-interrupted", serde_json::json!({}));
            go_forward(s, DESTROY);
            has_decided = true;
        }
    }
    panic!("the window neither completes nor stops\n{}", s.tforch(DESTROY).all());
}

/// Applies the pair and makes the change that the command is for. Gives about the time that the command will take.
fn prepare_everyday(s: &mut Sandbox, command: &str, store: Option<(&Minio, u64)>) -> Duration {
    if let Some((minio, round)) = store {
        Minio::admit(s);
        s.environment.insert("TFORCH_JOURNAL_AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", minio.port));
        s.write("tforch.yaml", format!("version: 1\njournal: s3://ops/round-{round}\nlease: 6s\n"));
    }
    s.pair_of_stacks();
    if command == DESTROY {
        add_objects(s, "destroy");
    }
    let started = Instant::now();
    s.bring_up();
    if command == APPLY {
        s.widen_range();
        add_objects(s, "create");
        s.commit("Change");
    }
    started.elapsed() + Duration::from_millis(600)
}

/// The states are local, since it is the store of the journal and the records that takes turns here.
#[allow(clippy::print_stdout)]
fn everyday_drill(engine: &'static str, command: &str, seed: u64) {
    let (mut host, mut dice) = (Sandbox::new(engine), Dice(setting("TFORCH_TEST_SEED", 1) * 8 + seed));
    let (mut minio, mut counts, mut round) = (None, BTreeMap::<_, u64>::new(), 0);
    while counts.values().sum::<u64>() < setting("TFORCH_TEST_KILLS", 1) {
        round += 1;
        let (mut s, is_shared) = (Sandbox::new(engine), (counts.values().sum::<u64>() + seed) % 2 == 1);
        let store = is_shared.then(|| (&*minio.get_or_insert_with(|| Minio::start(&mut host)), round));
        let length = prepare_everyday(&mut s, command, store);
        if !run_and_kill(&s, command, &mut dice, length) {
            continue;
        }
        let is_running = || s.tforch("windows").exits(0).list("windows", "status").contains(&"running".into());
        wait_until("the lease, and an apply that has outlived its run", || !is_running());
        let (behind, touched) = (s.behind(), made(&s));
        for stack in STACKS.iter().filter(|stack| !behind.iter().any(|it| it == *stack)) {
            let count = touched.iter().filter(|object| object.starts_with(stack)).count();
            assert_eq!(count, if command == APPLY { OBJECTS.len() } else { 0 }, "the record of {stack} is untrue");
        }
        let end = if command == APPLY { recover(&s, command) } else { recover_destroy(&s) };
        *counts.entry((if is_shared { "shared" } else { "local" }, end)).or_default() += 1;
    }
    println!("{engine}, {command}: {counts:#?}");
}

#[allow(clippy::print_stdout)]
fn drill(engine: &'static str, seed: u64) {
    let (mut host, mut dice) = (Sandbox::new(engine), Dice(setting("TFORCH_TEST_SEED", 1) * 2 + seed));
    let (minio, mut counts) = (Minio::start(&mut host), BTreeMap::<_, usize>::new());
    prepare(&host, None);
    let started = Instant::now();
    host.run().exits(0);
    let (length, mut round) = (started.elapsed(), 0);
    while (counts.values().sum::<usize>() as u64) < setting("TFORCH_TEST_KILLS", 2) {
        round += 1;
        let (mut s, is_remote) = (Sandbox::new(engine), round % 2 == 0);
        Minio::admit(&mut s);
        prepare(&s, is_remote.then_some((&minio, round)));
        if run_and_kill(&s, RUN, &mut dice, length) {
            *counts.entry((if is_remote { "s3" } else { "local" }, recover(&s, RUN))).or_default() += 1;
            made(&s);
        }
    }
    println!("{engine}: {counts:#?}");
}

#[test]
fn tofu() {
    drill("tofu", 0);
}

#[test]
fn terraform() {
    drill("terraform", 1);
}

#[test]
fn apply_on_tofu() {
    everyday_drill("tofu", APPLY, 0);
}

#[test]
fn apply_on_terraform() {
    everyday_drill("terraform", APPLY, 1);
}

#[test]
fn destroy_on_terraform() {
    everyday_drill("terraform", DESTROY, 2);
}

#[test]
fn destroy_on_tofu() {
    everyday_drill("tofu", DESTROY, 3);
}
