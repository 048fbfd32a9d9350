//! Windows and drift sweeps on generated repositories, beside a shell loop or Terragrunt. `scripts/bench` runs it, on Linux.

#![allow(clippy::print_stdout)]

mod everyday;
mod repository;

use std::fs;

use repository::{Figures, Repository};

const ROUNDS: usize = 3;

/// The written procedure: a baseline of every stack, then each apply with its checks, then a final check.
const PROCEDURE: &str = r#"
for s in $STACKS; do $E -chdir=$s init; $E -chdir=$s plan; $E -chdir=$s state pull; done
for s in $STACKS; do
  $E -chdir=$s plan -out=saved.plan; $E -chdir=$s show -json saved.plan; $E -chdir=$s apply saved.plan
  $E -chdir=$s output -json; $E -chdir=$s plan -detailed-exitcode
done
for s in $STACKS; do $E -chdir=$s init; $E -chdir=$s plan -detailed-exitcode; $E -chdir=$s state pull; done"#;
/// The calls that `drift` makes for a stack with no drift.
const SWEEP: &str = "for s in $STACKS; do $E -chdir=$s init; $E -chdir=$s plan -lock=false -json -out=saved.plan; $E -chdir=$s show -json saved.plan; done";

const REHEARSED: &str = "exec $TFORCH run change.yaml --auto-approve";
const UNREHEARSED: &str = "exec $TFORCH run change.yaml --auto-approve --no-rehearse";

fn show(label: &str, it: Figures, reference: Figures) {
    let (ratio, share) = (it.seconds / reference.seconds, it.own_share * 100.0);
    println!("{label:<44}{:>8.2} s{ratio:>7.2} times{share:>6.1}% own CPU{:>7.0} MiB", it.seconds, it.own_mebibytes);
}

fn median(mut runs: Vec<Figures>) -> Figures {
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    runs[runs.len() / 2]
}

/// The contenders take turns, so that a busy moment slows them alike. The first is the reference.
fn compare<T: Copy>(title: &str, contenders: &[(&str, T)], mut measure: impl FnMut(T) -> Figures) {
    let rounds: Vec<Vec<_>> =
        (0..ROUNDS).map(|_| contenders.iter().map(|(_, contender)| measure(*contender)).collect()).collect();
    let median = |at: usize| median(rounds.iter().map(|round| round[at]).collect());
    (0..contenders.len()).for_each(|at| show(&format!("{title}, {}", contenders[at].0), median(at), median(0)));
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let engine = arguments.get(1).map_or("tofu", String::as_str);
    match arguments.first().map_or("window", String::as_str) {
        "everyday" => everyday::compare_with_terragrunt(engine, false),
        "slow" => everyday::compare_with_terragrunt(engine, true),
        "drift" => {
            let repository = Repository::deploy(engine, 100, false, "");
            compare("100 stacks", &[("shell loop", SWEEP), ("drift", "exec $TFORCH drift")], |script| {
                repository.measure(script)
            });
        }
        "scale" => {
            let mut repositories = [20, 200].map(|stacks| Repository::deploy(engine, stacks, false, ""));
            compare("run", &[("20 stacks", 0), ("200 stacks", 1)], |at| repositories[at].change(REHEARSED));
        }
        "large" => {
            let bulk =
                "resource \"terraform_data\" \"bulk\" {\ncount = 250\ninput = format(\"%0100000d\", count.index)\n}\n";
            let mut repository = Repository::deploy(engine, 1, false, bulk);
            let procedure = repository.change(PROCEDURE);
            repository.measure("$E -chdir=s000 show -json saved.plan >.data/plan.json; du -m .data/plan.json .data/s000.tfstate >.data/sizes");
            print!("{}", fs::read_to_string(repository.folder.path().join(".data/sizes")).unwrap());
            show("a large state, shell loop", procedure, procedure);
            show("a large state, run", repository.change(REHEARSED), procedure);

            let mut repository = Repository::deploy(engine, 1, false, "");
            let event = format!(
                r#"{{"type":"provision_progress","hook":{{"resource":{{"addr":"a.b"}},"output":"{}"}}}}"#,
                "x".repeat(170)
            );
            repository.write(
                ".data/chatty",
                &format!("#!/bin/sh\n[ $1 != apply ] || yes '{event}' | head -n 4400000\nexec $E \"$@\"\n"),
            );
            let chatty = repository.change(&format!("chmod +x .data/chatty; {REHEARSED} --engine .data/chatty"));
            repository.measure("test $(cat .tforch/windows/*/logs/* | wc -c) -gt 1000000000");
            show("an apply log of 1 GB", chatty, chatty);
        }
        _ => {
            for (backend, is_on_s3) in [("local", false), ("s3", true)] {
                let mut repository = Repository::deploy(engine, 20, is_on_s3, "");
                let contenders = [("shell loop", PROCEDURE), ("run --no-rehearse", UNREHEARSED), ("run", REHEARSED)];
                compare(&format!("{engine}, {backend}"), &contenders, |script| repository.change(script));
            }
        }
    }
}
