//! Each command that a screen offers is pasted into a shell as it was printed, in another folder than the repository.

use crate::support::*;

/// Runs a line as a user would type it, one folder above the repository.
fn typed(s: &Sandbox, line: &str) -> Outcome {
    let tforch = format!("tforch() {{ {:?} \"$@\"; }}", env!("CARGO_BIN_EXE_tforch"));
    s.command("sh").args(["-ec", &format!("{tforch}; cd ..; {line}")]).output().unwrap().into()
}

fn from_outside(s: &Sandbox, arguments: &str) -> Outcome {
    typed(s, &format!("tforch -C {:?} {arguments}", s.root))
}

/// The commands on lines of their own, and those in backticks that a checklist has.
fn offered(screen: &Outcome) -> Vec<String> {
    let text = screen.all();
    let alone = text.lines().map(str::trim);
    let listed = text.lines().filter(|line| line.starts_with("**Next:**")).flat_map(|line| line.split('`').nth(1));
    alone.chain(listed).filter(|it| it.starts_with("tforch ")).map(String::from).collect()
}

#[track_caller]
fn follow(s: &Sandbox, screen: &Outcome, words: &str) -> Outcome {
    let command = offered(screen).into_iter().find(|command| command.contains(words));
    typed(s, &command.unwrap_or_else(|| panic!("no command with {words:?} in\n{}", screen.all())))
}

#[test]
fn from_the_consumers_of_an_output_to_its_removal() {
    let s = Sandbox::new("tofu");
    s.recorded_pair();
    follow(&s, &from_outside(&s, "readers net"), "plan").exits(0).says("no resource changes");
    follow(&s, &from_outside(&s, "readers net rnage"), "readers").exits(0).says("app/main.tf");
    follow(&s, &from_outside(&s, "readers net range"), "checklist").exits(0).says("Phase: **migrate**");
    follow(&s, &from_outside(&s, "checklist net --rename range=cidr"), "git").exits(0);
    assert!(s.text("net/main.tf").contains("output \"cidr\""));
    let unapplied = from_outside(&s, "checklist net --rename range=cidr --verify expand").exits(2);
    follow(&s, &unapplied, "--live").exits(0).says("Phase: **expand**");

    s.git("checkout .");
    s.edit("net", "output \"range\"", "output \"other\"");
    let failed = from_outside(&s, "check --base HEAD").exits(2);
    follow(&s, &failed, "checklist").says("Phase:");
    s.git("checkout .");
    let passed = follow(&s, &failed, "check --base").exits(0);
    follow(&s, &passed, "plan").exits(0);
}

#[test]
fn from_a_rehearsal_to_a_complete_window() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    let proposal = follow(&s, &from_outside(&s, "rehearse --base main"), "plan-window").exits(0);
    assert_eq!(offered(&from_outside(&s, "rehearse change.yaml")), offered(&proposal));
    let mut screen = follow(&s, &proposal, "run");
    for _ in ["net", "app"] {
        screen = follow(&s, &follow(&s, &screen, "approve").exits(0), "run");
    }
    screen.exits(0).says("Complete:");
    follow(&s, &from_outside(&s, "status"), "status").exits(0).says("Complete:");
}

#[test]
fn from_drift_to_the_plans_that_end_it() {
    let s = Sandbox::new("tofu");
    s.stack("site", &[], &[page("index")]);
    s.recorded_pair();
    assert!(offered(&from_outside(&s, "drift").exits(0)).is_empty());
    s.shell("rm .state/index*");
    s.edit("app", "resource \"terraform_data\" \"idle\"", "resource \"terraform_data\" \"busy\"");
    let sweep = from_outside(&s, "drift").exits(2);
    follow(&s, &sweep, "plan app -C").exits(0).says("terraform_data.busy");
    follow(&s, &sweep, "plan site --reconcile").exits(0).says("1 to add");
}

#[test]
fn from_no_backup_to_a_comparison() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    follow(&s, &from_outside(&s, "state list net"), "backup").exits(0);
    let taken = follow(&s, &from_outside(&s, "state diff app").exits(1), "backup").exits(0);
    s.add("app", &[resource("new", "")]);
    s.by_hand("app", "apply -auto-approve");
    let difference = follow(&s, &taken, "diff").exits(0).says("Different: 1 resource and 0 outputs.");
    follow(&s, &follow(&s, &difference, "list").exits(0), "diff").exits(0);
}

#[test]
fn from_a_killed_apply_through_each_decision() {
    for decision in ["resume", "rollback", "hold", "abandon"] {
        let s = Sandbox::new("tofu");
        s.recorded_pair();
        s.add("net", &[resource("crash", "provisioner \"local-exec\" { command = \"kill -9 $PPID\" }")]);
        let stop = from_outside(&s, "apply --auto-approve").exits(3);
        follow(&s, &stop, "lock status").exits(0).says("1 state, 0 locked.");
        follow(&s, &stop, &format!(" {decision} --reason")).exits(0).says("decided to");
    }
}

#[test]
fn a_flag_may_stand_between_a_window_and_its_decision() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.runbook(&["net"], "");
    s.tforch("decide change.yaml --reason Done. abandon").says("nothing to decide");
    s.tforch("decide --reason Done. abandon").exits(1).says("no window is open");
    s.tforch("decide change.yaml --reason Done.").exits(1).says("no decision is given");
}

#[test]
fn a_plan_that_lacks_a_scripts_settings_offers_init() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[holder("name", "file(\"missing\")")]);
    from_outside(&s, "plan").never_says("tforch init");
    s.stack("app", &[], &[variable("env", ""), reference("net", "local", &state_of("${var.env}/net"))]);
    follow(&s, &from_outside(&s, "plan"), "tforch init").exits(0);
}
