//! A project and a runbook, with one step under judgement, and a change from one revision to another.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Revisions, StepChecks, Tolerances, summarise};
use crate::finding::Finding;
use crate::graph::StackMatch;
use crate::ids::StackId;
use crate::journal::{ChangeLine, DroppedRead, OutputLine};
use crate::project::Secrets;
use crate::spec::{WindowKind, WindowSpec};
use crate::testing::{TestProject, consumer, project, runbook};
use crate::tf::Plan;

/// The ways to read the output `id`, from the least protected against its absence.
pub const PLAIN: &str = "OUTPUTS.id";
pub const CONDITIONAL: &str = "timestamp() == \"\" ? OUTPUTS.id : null";
pub const FALLBACK: &str = "try(OUTPUTS.id, null)";
/// Any output may be read.
pub const WHOLE: &str = "OUTPUTS";
pub const NO_READ: &str = "1";
/// A file that cannot be parsed.
pub const BROKEN: &str = "resource {{";
/// A key that the scan cannot work out.
pub const UNKNOWN_KEY: &str = "${timestamp()}";
pub const SECRET: &str = "hunter2-hunter2";

pub struct Fixture {
    pub project: TestProject,
    pub yaml: String,
    pub index: usize,
    pub dropped_reads: Vec<DroppedRead>,
    pub uncertain: BTreeSet<String>,
    pub is_rollback: bool,
    pub is_retry: bool,
}

impl Fixture {
    pub fn new(entries: &[(&str, &str)], yaml: &str) -> Self {
        Self {
            project: project(entries),
            yaml: yaml.into(),
            index: 0,
            dropped_reads: Vec::new(),
            uncertain: BTreeSet::new(),
            is_rollback: false,
            is_retry: false,
        }
    }

    /// One step with these keys, on the stack `net`, which protects `aws_db.*` and knows `SECRET`.
    pub fn of_step(keys: &str) -> Self {
        let code = format!(
            "output \"id\" {{ value = 1 }}\nvariable \"token\" {{\n  sensitive = true\n  default = \"{SECRET}\"\n}}"
        );
        let settings = "version: 1\nstacks: [{match: net, protect: ['aws_db.*']}]";
        Self::new(&[("net", &code), ("tforch.yaml", settings)], &format!("steps: [{{stack: net, {keys}}}]"))
    }

    pub fn check<T>(&self, check: impl FnOnce(&StepChecks) -> T) -> T {
        let kind = if self.is_rollback { WindowKind::Rollback } else { WindowKind::Change };
        let spec = WindowSpec { kind, ..runbook(&self.yaml) };
        let step = spec.applies().nth(self.index).unwrap();
        check(&StepChecks {
            graph: &self.project.graph,
            spec: &spec,
            step,
            dropped_reads: &self.dropped_reads,
            tolerances: &Tolerances::of_step(self.project.stack(step.stack()), Some(step)),
            secrets: &Secrets::known_to(&self.project),
            uncertain: &self.uncertain,
            is_retry: self.is_retry,
        })
    }

    pub fn judge(&self, plan: &Plan) -> Vec<Finding> {
        self.check(|checks| checks.plan(plan, &plan.outputs))
    }

    pub fn summary(&self, plan: &Plan) -> (Vec<ChangeLine>, Vec<OutputLine>) {
        self.check(|checks| summarise(&self.project, checks.step.stack(), plan, checks.tolerances, checks.secrets))
    }
}

/// An address whose key is `SECRET`, followed by `tail`.
pub fn secret_address(block: &str, tail: &str) -> String {
    format!("{block}[\"{SECRET}{tail}\"]")
}

/// The code at the base and at head.
pub struct Change {
    pub base: TestProject,
    pub head: TestProject,
    /// The outputs in each state that has been looked at.
    pub published: BTreeMap<StackId, BTreeSet<String>>,
}

impl Change {
    pub fn new(base: &[(&str, &str)], head: &[(&str, &str)]) -> Self {
        Self { base: project(base), head: project(head), published: BTreeMap::new() }
    }

    /// The code of `net` changes, and `app` reads it in this way throughout.
    pub fn of_producer(before: &str, after: &str, read: &str) -> Self {
        let app = consumer("net", read);
        Self::new(&[("net", before), ("app", &app)], &[("net", after), ("app", &app)])
    }

    pub fn revisions(&self) -> Revisions<'_> {
        Revisions { head: &self.head.graph, base: Some(&self.base.graph), published: &self.published, recorded: &[] }
    }

    pub fn stack_match(&self) -> StackMatch<'_> {
        StackMatch::of(&self.head.graph, &self.base.graph)
    }
}
