//! Workflows for GitHub Actions. Users' text reaches a script only through the environment.

use std::collections::BTreeSet;

use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::template::workflow;
use crate::files::{digest, safe_name};
use crate::ids::StackId;
use crate::project::Project;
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

/// One job of a window.
#[derive(Serialize)]
struct Job<'a> {
    kind: &'static str,
    id: String,
    needs: Vec<String>,
    stack: &'a StackId,
    label: String,
    step: &'a str,
    by_owner: bool,
}

pub fn window(project: &Project, window: &Window) -> String {
    let runbook = &window.spec;
    let job = |kind: &'static str, at: usize, stack, step, needs| {
        let id = format!("{}-{}", kind.to_lowercase(), at + 1);
        Job { kind, id, needs, stack, label: label(stack), step, by_owner: false }
    };
    let ids = |jobs: &[Job]| jobs.iter().map(|job| job.id.clone()).collect::<Vec<_>>();
    let stacks = || runbook.stack_ids().into_iter().enumerate();
    let mut jobs: Vec<_> = stacks().map(|(at, id)| job("Baseline", at, id, id.as_str(), Vec::new())).collect();
    let mut latest = ids(&jobs);
    for (at, step) in runbook.applies().enumerate().filter(|_| runbook.steps.len() > 1) {
        jobs.push(job("Rehearse", at, step.stack(), step.id(), latest));
        latest = ids(&jobs[jobs.len() - 1..]);
    }
    for (at, step) in runbook.applies().enumerate() {
        let plan = job("Plan", at, step.stack(), step.id(), latest);
        let apply = job("Apply", at, step.stack(), step.id(), vec![plan.id.clone()]);
        // An apply is skipped when its plan is empty, so the next job needs both.
        latest = vec![plan.id.clone(), apply.id.clone()];
        jobs.extend([plan, Job { by_owner: step.is_owners(), ..apply }]);
    }
    jobs.extend(stacks().map(|(at, id)| job("Audit", at, id, id.as_str(), latest.clone())));
    let (name, runbook) = (&*runbook.name.value, project.path_in_checkout(&window.path));
    workflow(include_str!("window.yml"), context! { name, runbook, digest => &digest(name)[..12], jobs => Serde(jobs) })
}
