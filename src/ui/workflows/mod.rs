//! Workflows for GitHub Actions. Users' text reaches a script only through the environment.

use std::collections::BTreeSet;

use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::template::workflow;
use crate::files::{digest, safe_name};
use crate::project::Project;
use crate::spec::{StepSpec, TaskKind};
use crate::window::Window;

/// The name of a stack's environment and concurrency group. GitHub ignores case in both, and limits their length.
fn label(stack: &str) -> String {
    let is_plain = stack.len() <= 200
        && stack.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-_.@".contains(c));
    if is_plain && stack != "." { stack.into() } else { safe_name(stack) }
}

/// It installs the engines and chooses none, so that the runbook and the settings keep their say.
pub fn setup(engines: &BTreeSet<&str>) -> String {
    workflow(include_str!("setup.yml"), context! { engines => Serde(engines), version => env!("CARGO_PKG_VERSION") })
}

pub fn pull_request(project: &Project) -> String {
    workflow(include_str!("pull-request.yml"), context! { root => project.path_in_checkout(&project.root) })
}

pub fn drift(project: &Project, shards: u16) -> String {
    workflow(include_str!("drift.yml"), context! { root => project.path_in_checkout(&project.root), shards })
}

/// The environment of the steps that run in no stack.
const STEPS_LABEL: &str = "tforch-steps";

/// One job of a window.
#[derive(Serialize)]
struct Job<'a> {
    kind: &'static str,
    /// What its name begins with.
    title: &'static str,
    id: String,
    needs: Vec<String>,
    /// Empty for a step that has none.
    stack: &'a str,
    label: String,
    step: &'a str,
    by_owner: bool,
}

pub fn window<'a>(project: &Project, window: &'a Window) -> String {
    let runbook = &window.spec;
    let job = |kind: &'static str, at: usize, stack: &'a str, step, needs| {
        let id = format!("{}-{}", kind.to_lowercase(), at + 1);
        let label = if stack.is_empty() { STEPS_LABEL.into() } else { label(stack) };
        Job { kind, title: kind, id, needs, stack, label, step, by_owner: false }
    };
    let ids = |jobs: &[Job]| jobs.iter().map(|job| job.id.clone()).collect::<Vec<_>>();
    let stacks = || runbook.stack_ids().into_iter().enumerate();
    let mut jobs: Vec<_> = stacks().map(|(at, id)| job("Baseline", at, id, id.as_str(), Vec::new())).collect();
    let mut latest = ids(&jobs);
    for (at, step) in runbook.applies().enumerate().filter(|_| runbook.steps.len() > 1) {
        jobs.push(job("Rehearse", at, step.stack(), step.id(), latest));
        latest = ids(&jobs[jobs.len() - 1..]);
    }
    for (at, step) in runbook.steps.iter().enumerate() {
        let stack = step.stack().map_or("", |id| id);
        let titles = match step {
            StepSpec::Apply(_) => ["Plan", "Apply"],
            StepSpec::Task(task) if task.kind() == TaskKind::Run => ["Show", "Run"],
            StepSpec::Task(task) if task.kind() == TaskKind::Manual => ["Show", "Confirm"],
            StepSpec::Task(_) => {
                jobs.push(job("Wait", at, stack, step.id(), latest));
                latest = ids(&jobs[jobs.len() - 1..]);
                continue;
            }
        };
        let plan = Job { title: titles[0], ..job("Plan", at, stack, step.id(), latest) };
        let apply = Job { title: titles[1], ..job("Apply", at, stack, step.id(), vec![plan.id.clone()]) };
        // An apply is skipped when its plan is empty, so the next job needs both.
        latest = vec![plan.id.clone(), apply.id.clone()];
        jobs.extend([plan, Job { by_owner: step.as_apply().is_some_and(|step| step.is_owners()), ..apply }]);
    }
    jobs.extend(stacks().map(|(at, id)| job("Audit", at, id, id.as_str(), latest.clone())));
    let (name, runbook) = (&*runbook.name.value, project.path_in_checkout(&window.path));
    let notify = project.config.notify.iter().chain(&window.spec.rules.notify);
    let webhooks: BTreeSet<_> = notify.filter_map(|entry| entry.webhook_env.as_ref()).collect();
    let has_steps_label = jobs.iter().any(|job| job.stack.is_empty());
    workflow(
        include_str!("window.yml"),
        context! { name, runbook, has_steps_label, webhooks => Serde(webhooks), digest => &digest(name)[..12], jobs => Serde(jobs) },
    )
}
