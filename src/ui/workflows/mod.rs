//! Workflows for GitHub Actions. Users' text reaches a script only through the environment.

use std::collections::BTreeSet;

use crate::files::{digest, safe_name};
use crate::project::Project;
use crate::window::Window;
use crate::yaml::quote;

/// What every job of a window begins with.
const OPENING: &str = include_str!("opening.yml");

/// Puts each value in place of its `%NAME%`, in one pass, so that no value is taken for a template.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let part = |(at, part): (usize, &str)| match values.iter().find(|(name, _)| at % 2 == 1 && *name == part) {
        Some((_, value)) => value.to_string(),
        None => part.to_owned(),
    };
    template.split('%').enumerate().map(part).collect()
}

/// GitHub evaluates `${{ }}` in any value, quoted or not.
fn literal(text: &str) -> String {
    quote(&text.replace("${{", "${{ '${{' }}"))
}

/// The name of a stack's environment and concurrency group. GitHub ignores case in both, and limits their length.
fn label(stack: &str) -> String {
    let is_plain = stack.len() <= 200
        && stack.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-_.@".contains(c));
    if is_plain && stack != "." { stack.into() } else { safe_name(stack) }
}

/// It installs the engines and chooses none, so that the runbook and the settings keep their say.
pub fn setup(engines: &BTreeSet<&str>) -> String {
    let install = |engine: &&str| {
        let action = if *engine == "tofu" { "opentofu/setup-opentofu@v1" } else { "hashicorp/setup-terraform@v3" };
        format!("    - uses: {action}\n      with:\n        {engine}_wrapper: false\n")
    };
    let engines: String = engines.iter().map(install).collect();
    fill(include_str!("setup.yml"), &[("ENGINES", &engines), ("VERSION", env!("CARGO_PKG_VERSION"))])
}

pub fn pull_request(project: &Project) -> String {
    fill(include_str!("pull-request.yml"), &[("ROOT", &literal(&project.path_in_checkout(&project.root)))])
}

pub fn drift(project: &Project, shards: u16) -> String {
    let list = crate::finding::join(1..=shards);
    let root = literal(&project.path_in_checkout(&project.root));
    fill(include_str!("drift.yml"), &[("ROOT", &root), ("SHARDS", &list), ("COUNT", &shards.to_string())])
}

/// One job of a window.
struct Job<'a> {
    id: String,
    title: String,
    needs: Vec<String>,
    stack: &'a str,
    /// It runs behind the stack's own environment, and may write its state.
    applies: bool,
    /// It waits for the other jobs on the stack's state.
    queues: bool,
    condition: String,
    step: &'a str,
    body: &'static str,
}

impl Job<'_> {
    fn text(&self) -> String {
        let label = label(self.stack);
        let group = format!(
            "    concurrency:\n      group: {}\n      cancel-in-progress: false\n",
            quote(&format!("tforch/{label}"))
        );
        let values = [
            ("ID", &*self.id),
            ("TITLE", &literal(&self.title)),
            (
                "NEEDS",
                &if self.needs.is_empty() {
                    String::new()
                } else {
                    format!("    needs: [{}]\n", self.needs.join(", "))
                },
            ),
            ("CONDITION", &self.condition),
            ("ENVIRONMENT", &quote(&if self.applies { label.clone() } else { format!("{label}.plan") })),
            ("CONCURRENCY", if self.queues { &group } else { "" }),
            ("STACK", &literal(self.stack)),
            ("STEP", &literal(self.step)),
            ("PLAN", self.needs.first().map_or("", |id| id)),
        ];
        fill(&format!("{OPENING}{}", self.body), &values)
    }
}

pub fn window(project: &Project, window: &Window) -> String {
    let runbook = &window.spec;
    let job = |kind: &str, at: usize, (stack, step): (_, _), needs: Vec<String>, body| Job {
        id: format!("{}-{}", kind.to_lowercase(), at + 1),
        title: format!("{kind} {step}"),
        needs,
        stack,
        applies: false,
        queues: true,
        condition: String::new(),
        step,
        body,
    };
    let ids = |jobs: &[Job]| jobs.iter().map(|job| job.id.clone()).collect::<Vec<_>>();
    let stacks = || runbook.stack_ids().into_iter().enumerate();
    let mut jobs: Vec<_> =
        stacks().map(|(at, id)| job("Baseline", at, (id, id), Vec::new(), include_str!("baseline.yml"))).collect();
    let mut latest = ids(&jobs);
    for (at, step) in runbook.applies().into_iter().enumerate().filter(|_| runbook.steps.len() > 1) {
        jobs.push(job("Rehearse", at, (step.stack(), step.id()), latest, include_str!("rehearse.yml")));
        latest = ids(&jobs[jobs.len() - 1..]);
    }
    for (at, step) in runbook.applies().into_iter().enumerate() {
        let plan = job("Plan", at, (step.stack(), step.id()), latest, include_str!("plan.yml"));
        let body = if step.is_owners() { include_str!("owner.yml") } else { include_str!("apply.yml") };
        let apply = Job {
            applies: true,
            // The owner's own pipeline needs the state's group while this job waits for its approval.
            queues: !step.is_owners(),
            condition: format!(" && needs.{}.outputs.due == 'true'", plan.id),
            ..job("Apply", at, (step.stack(), step.id()), vec![plan.id.clone()], body)
        };
        // An apply is skipped when its plan is empty, so the next job needs both.
        latest = vec![plan.id.clone(), apply.id.clone()];
        jobs.extend([plan, apply]);
    }

    jobs.extend(stacks().map(|(at, id)| job("Audit", at, (id, id), latest.clone(), include_str!("audit.yml"))));
    let values = [
        ("NAME", &*literal(&format!("Window {}", runbook.name.value))),
        ("RUNBOOK", &literal(&format!("./{}", project.path_in_checkout(&window.path)))),
        ("GROUP", &format!("tforch-window-{}", &digest(&runbook.name.value)[..12])),
        ("JOBS", &jobs.iter().map(Job::text).collect::<String>()),
        ("ALL", &ids(&jobs).join(", ")),
    ];
    fill(include_str!("window.yml"), &values)
}
