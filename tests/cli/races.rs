//! Several `apply` and `destroy` commands at once, in one checkout and in clones with a shared store.

use serde_json::json;

use crate::support::*;

/// `scripts/bench races` runs more rounds, and then with twenty runners.
fn rounds_and_runners() -> (usize, usize) {
    std::env::var("TFORCH_TEST_RACES").map_or((1, 4), |rounds| (rounds.parse().unwrap(), 20))
}

/// Starts the command in each of the runners, of which several may be one checkout.
#[track_caller]
fn race(runners: &[&Sandbox], command: &str) {
    runners.iter().for_each(|runner| runner.forget_calls());
    let racing: Vec<_> = runners.iter().map(|runner| runner.start(&format!("{command} --auto-approve"))).collect();
    let outcomes: Vec<_> = racing.into_iter().map(|run| Outcome::from(run.wait_with_output().unwrap())).collect();
    let all: String = outcomes.iter().map(Outcome::all).collect();
    let mut checkouts = runners.to_vec();
    checkouts.dedup_by_key(|runner| &runner.root);
    assert_eq!(checkouts.iter().map(|runner| runner.applies().len()).sum::<usize>(), 1, "{all}");
    assert!(outcomes.iter().any(|outcome| outcome.code == Some(0)), "{all}");
    for outcome in outcomes.into_iter().filter(|outcome| outcome.code != Some(0)) {
        // Each runner's baseline takes the state's lock, so in a long queue one may time out before it meets the window.
        let is_locked_out = runners.len() > 4 && outcome.list("findings", "code") == ["lock-held"];
        outcome.exits(2).finds(if is_locked_out { "lock-held" } else { "window-busy" }, json!({}));
    }
    runners[0].tforch("check --frozen net").exits(0);
}

fn race_up_and_down(runners: &[&Sandbox]) {
    for _ in 0..rounds_and_runners().0 {
        race(runners, "apply");
        assert!(runners.iter().all(|runner| runner.behind().is_empty()));
        race(runners, "destroy net");
        assert!(runners.iter().all(|runner| runner.listing("net")["why"] == "it was destroyed"));
    }
}

fn on_s3(teams: &Teams, stacks: &[&str]) {
    for stack in stacks {
        teams.origin.stack(stack, &[], &[resource("core", "")]);
        teams.origin.move_to(stack, &[], "s3", &teams.minio.state_of(stack));
    }
    teams.origin.commit("Begin");
}

#[test]
fn runners_that_race_in_one_checkout_give_one_apply_and_one_destroy() {
    let s = Sandbox::new("terraform");
    s.stack("net", &[], &[resource("core", "")]);
    s.commit("Begin");
    race_up_and_down(&vec![&s; rounds_and_runners().1]);
}

#[test]
fn runners_that_race_from_their_own_clones_give_one_apply_and_one_destroy() {
    let teams = Teams::new("tofu");
    on_s3(&teams, &["net"]);
    let runners: Vec<_> = (0..rounds_and_runners().1).map(|_| teams.runner(None)).collect();
    race_up_and_down(&Vec::from_iter(&runners));
}

/// Each apply waits for the other to begin, so the two windows are sure to be open together.
fn apply_side_by_side(people: [(&Sandbox, &str); 2]) {
    let meeting = people[0].0.home.display();
    for ((person, stack), (_, other)) in people.iter().zip(people.iter().rev()) {
        let wait = format!(
            "for i in $(seq 600); do test -f {meeting}/{other} && touch $HOME/met-{stack} && break; sleep 0.1; done"
        );
        person.hook("before", stack, &format!("touch {meeting}/{stack}; {wait}"));
    }
    let runs = people.map(|(person, stack)| person.start(&format!("apply {stack} --auto-approve")));
    runs.map(|run| Outcome::from(run.wait_with_output().unwrap())).into_iter().for_each(|it| drop(it.exits(0)));
    for (person, stack) in people {
        assert!(person.home.join(format!("met-{stack}")).exists(), "{stack} was applied alone");
        assert!(person.behind().is_empty());
        assert_eq!(person.tforch("windows").list("windows", "status"), ["complete"; 2]);
    }
}

#[test]
fn two_people_who_apply_different_stacks_at_once_both_succeed_and_keep_their_records() {
    let teams = Teams::new("terraform");
    on_s3(&teams, &["net", "dns"]);
    let (ann, bob) = (teams.runner(None), teams.runner(None));
    apply_side_by_side([(&ann, "net"), (&bob, "dns")]);
    assert_eq!([ann.applies(), bob.applies()], [["net"], ["dns"]]);
    let newcomer = teams.runner(None);
    newcomer.expect("apply --auto-approve", 0, &[]);
    assert_eq!(newcomer.text("../calls"), "");
}

#[test]
fn two_commands_in_one_checkout_apply_different_stacks_at_once() {
    let s = Sandbox::new("tofu");
    ["net", "dns"].iter().for_each(|stack| s.stack(stack, &[], &[resource("core", "")]));
    s.commit("Begin");
    apply_side_by_side([(&s, "net"), (&s, "dns")]);
}

#[test]
fn a_runner_that_is_overtaken_while_it_rehearses_starts_afresh_if_it_may_wait() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[resource("core", "")]);
    s.bring_up();
    s.add("net", &[resource("more", "")]);
    s.commit("Add more");
    s.hook("planned", "net", &format!("cd ..; {:?} apply net --auto-approve", env!("CARGO_BIN_EXE_tforch")));
    s.expect("apply --auto-approve --wait", 0, &["net"]).lacks("foreign-write");
}
