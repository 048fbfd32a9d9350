//! `tforch apply` beside `terragrunt run --all apply`, each on its own copy of the same 50 stacks.

use std::collections::BTreeMap;
use std::fs;

use crate::repository::{Figures, Repository};
use crate::{ROUNDS, show};

const STACKS: usize = 50;
/// The stack to edit, and how many stacks that reaches. Both children of the first are leaves.
const EDITS: [(usize, usize); 2] = [(23, 3), (0, STACKS)];

/// An apply with no saved plan makes one first.
const SLOW_ENGINE: &str = r#"#!/bin/sh
case "$*" in plan*) sleep 2 ;; apply*plan.bin) ;; apply*) sleep 2 ;; esac
exec $E "$@"
"#;
const COUNTING_ENGINE: &str = r#"#!/bin/sh
[ "$1" != plan ] || echo "${PWD##*/}" >>"$PLANS"
exec $E "$@"
"#;

fn tforch(engine: &str) -> String {
    format!("exec $TFORCH apply --auto-approve --engine {engine}")
}

fn terragrunt(engine: &str) -> String {
    format!("exec terragrunt run --all apply --non-interactive --tf-path {engine}")
}

/// Each unit takes its producer's output through a `dependency` block, as Terragrunt's users write it.
fn as_units(repository: &Repository) {
    repository.write("s000/terragrunt.hcl", "");
    for (at, id) in repository.stacks.iter().enumerate() {
        let code = fs::read_to_string(repository.folder.path().join(id).join("main.tf")).unwrap();
        // Terragrunt runs the engine in a copy of the folder.
        let code = code.replace("\"../.data", &format!("\"{}/.data", repository.folder.path().display()));
        let Some((start, end)) = code.find("data \"").zip(code.find("locals {")) else {
            repository.write(&format!("{id}/main.tf"), &code);
            continue;
        };
        let rest = code[end..].replace(UPSTREAM, "var.up");
        repository.write(&format!("{id}/main.tf"), &format!("{}variable \"up\" {{}}\n{rest}", &code[..start]));
        let producer = &repository.stacks[(at - 1) / 2];
        let unit = format!(
            "dependency \"up\" {{ config_path = \"../{producer}\" }}\ninputs = {{ up = dependency.up.outputs.value }}\n"
        );
        repository.write(&format!("{id}/terragrunt.hcl"), &unit);
    }
    repository.measure("rm -r s*/.terraform");
}

const UPSTREAM: &str = "data.terraform_remote_state.up.outputs.value";

struct Contender {
    repository: Repository,
    command: fn(&str) -> String,
    /// How a stack names its producer's output.
    upstream: &'static str,
    edits: usize,
}

impl Contender {
    /// Gives one stack another value, has the contender carry that through, and checks that it has arrived.
    fn carry(&mut self, edited: usize, engine: &str) -> Figures {
        self.edits += 1;
        let (repository, mark) = (&self.repository, format!("e{}", self.edits));
        let start = if edited == 0 { String::new() } else { format!("${{{}}}-", self.upstream) };
        repository.write(
            &format!("{}/value_override.tf", repository.stacks[edited]),
            &format!("locals {{ value = \"{start}{mark}\" }}\n"),
        );
        repository.measure(COMMIT);
        let figures = repository.measure(&(self.command)(engine));
        repository.measure(&format!("grep -q '{mark}[-\"]' .data/s048.tfstate"));
        figures
    }
}

const COMMIT: &str =
    "git add . && git -c user.name=bench -c user.email=bench@example.com commit -q --allow-empty -m Edit";

pub fn compare_with_terragrunt(engine: &str, has_slow_plans: bool) {
    let deploy = |command, upstream| Contender {
        repository: Repository::deploy(engine, STACKS, false, ""),
        command,
        upstream,
        edits: 0,
    };
    let mut contenders = [deploy(terragrunt as fn(&str) -> String, "var.up"), deploy(tforch, UPSTREAM)];
    as_units(&contenders[0].repository);
    for Contender { repository, command, .. } in &contenders {
        repository.write(".data/slow/tofu", SLOW_ENGINE);
        repository.write(".data/counting/tofu", COUNTING_ENGINE);
        repository.measure(&format!("chmod +x .data/*/tofu; echo .terragrunt-cache/ >>.gitignore; {COMMIT}"));
        // The first run initialises the units, and records the stacks.
        repository.measure(&command("$E"));
    }
    let (program, rounds) = if has_slow_plans { ("$PWD/.data/slow/tofu", 1) } else { ("$E", ROUNDS) };
    for (edited, reached) in EDITS {
        let runs: Vec<_> = (0..rounds).map(|_| contenders.each_mut().map(|it| it.carry(edited, program))).collect();
        let [theirs, ours] = [0, 1].map(|at| crate::median(runs.iter().map(|round| round[at]).collect()));
        show(&format!("{engine}, {reached} stacks, terragrunt"), theirs, theirs);
        show(&format!("{engine}, {reached} stacks, tforch apply"), ours, theirs);
    }
    let ours = &mut contenders[1];
    ours.command = |engine| format!("export PLANS=$PWD/.data/plans; {}", tforch(engine));
    ours.carry(0, "$PWD/.data/counting/tofu");
    let mut by_stack = BTreeMap::<String, usize>::new();
    for stack in fs::read_to_string(ours.repository.folder.path().join(".data/plans")).unwrap().lines() {
        *by_stack.entry(stack.into()).or_default() += 1;
    }
    let mut by_count = BTreeMap::<usize, usize>::new();
    by_stack.into_values().for_each(|plans| *by_count.entry(plans).or_default() += 1);
    by_count.into_iter().for_each(|(plans, stacks)| println!("stacks with {plans} plans: {stacks}"));
}
