//! The runbook: the file in which a reviewer reads a window, and from which its spec is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Deserialize;

use super::stack_path::StackPath;
use super::step::{Command, StepSpec};
use super::validate::{base_faults, faults};
use super::window::{DEFAULT_LOCK_TIMEOUT, Hours, LeftOut, Recorded, Rules, WindowSpec};
use super::written_step::{WrittenKeys, WrittenStep};
use crate::config::Notify;
use crate::files::relative;
use crate::finding::{Code, Failure, Result};
use crate::ids::WindowName;
use crate::yaml::{Period, Source, Spanned, Version};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runbook {
    #[serde(rename = "version")]
    _version: Version,
    /// Names the window and its journal.
    #[schemars(with = "Spanned<String>")]
    pub name: Spanned<WindowName>,
    pub description: Option<String>,
    pub ticket: Option<String>,
    pub owner: Option<String>,
    pub risk: Option<String>,
    /// Shown at every stop.
    pub recovery: Option<String>,
    /// `tofu`, `terraform`, or a path from the root.
    pub engine: Option<String>,
    /// The git revision that the states were last applied from.
    pub base: Option<Spanned<String>>,
    /// In place of `base`, the revision of each stack. `plan-window --since-applied` writes them.
    pub bases: Option<Spanned<BTreeMap<StackPath, String>>>,
    /// Let every step undo changes that were made outside the code.
    #[serde(default)]
    pub reconcile: bool,
    /// The hours in which the first apply may start.
    pub window: Option<Spanned<Hours>>,
    /// How long to wait for a state's lock, or for the journal's store.
    lock_timeout: Option<Period>,
    /// Commands that must pass at the start of every run.
    #[serde(default)]
    pub preflight: Vec<Spanned<Command>>,
    /// Written by `plan-window` and `baseline`.
    #[serde(default)]
    pub baseline: BTreeMap<StackPath, Spanned<Recorded>>,
    /// Taken in this order, one at a time.
    steps: Spanned<Vec<WrittenStep>>,
    /// Stacks that are never applied, whose states must not move and whose plans must not change.
    #[serde(default)]
    pub watch: Vec<Spanned<StackPath>>,
    /// Consumers that are knowingly left for later.
    #[serde(default)]
    pub out_of_scope: Vec<LeftOut>,
    /// Who is told how the window goes, besides those in tforch.yaml.
    #[serde(default)]
    notify: Vec<Spanned<Notify>>,
}

pub const VERSION: u32 = 1;

pub fn runbook_source(name: Arc<str>) -> Source {
    Source { name, code: Code::InvalidRunbook, reference: "tforch schema runbook" }
}

/// The spec of a runbook that is valid in itself. Whether its stacks exist is for the window to check.
pub fn load_runbook(root: &Utf8Path, path: &Utf8Path) -> Result<WindowSpec> {
    let source = runbook_source(relative::of(root, path).into());
    parse_runbook(&source, &source.read(path)?)
}

pub fn parse_runbook(source: &Source, text: &str) -> Result<WindowSpec> {
    let runbook: Runbook = source.parse(text, VERSION)?;
    let steps = steps_of_one_kind(runbook.steps, source, text)?;
    let mut watch = runbook.watch;
    // A command gets its stack's outputs, so that state must not move either.
    for stack in steps.iter().filter_map(|step| step.as_task()?.within.as_ref()) {
        let is_applied = steps.iter().filter_map(StepSpec::as_apply).any(|step| step.stack() == stack.0);
        if !is_applied && watch.iter().all(|watched| watched.value != stack.value) {
            watch.push(stack.clone());
        }
    }
    let Runbook { name, description, ticket, owner, risk, recovery, engine, window, preflight, out_of_scope, .. } =
        runbook;
    let notes =
        [("description", description), ("ticket", ticket), ("owner", owner), ("risk", risk), ("recovery", recovery)];
    let lock_timeout = runbook.lock_timeout.map_or(DEFAULT_LOCK_TIMEOUT, |period| period.0);
    let mut spec = WindowSpec {
        name,
        file: source.name.clone(),
        notes: notes.into_iter().filter_map(|(label, text)| Some((label, text?.trim().into()))).collect(),
        out_of_scope,
        rules: Rules {
            engine,
            hours: window,
            lock_timeout,
            preflight,
            reconcile: runbook.reconcile,
            notify: runbook.notify,
            ..Rules::default()
        },
        ..WindowSpec::new(steps, watch, runbook.base)
    };
    for stack in &mut spec.stacks {
        stack.baseline = runbook.baseline.get(&StackPath(stack.id.clone())).map(|recorded| recorded.value.clone());
    }
    let mut faults = faults(&spec, source);
    faults.extend(spec.rules.notify.iter().filter_map(|entry| Notify::fault(entry, source)));
    if let Some(bases) = runbook.bases {
        spec.set_bases(&bases.iter().map(|(stack, revision)| (stack.0.clone(), revision.clone())).collect());
        faults.extend(base_faults(&spec, &bases, source));
    }
    Failure::if_errors(faults).map(|_| spec)
}

fn steps_of_one_kind(
    written: Spanned<Vec<WrittenStep>>,
    source: &Source,
    text: &str,
) -> Result<Spanned<Vec<StepSpec>>> {
    #[derive(Deserialize)]
    struct Keys {
        steps: Vec<WrittenKeys>,
    }
    let (keys, mut steps, mut faults) = (source.parse_keys::<Keys>(text)?.steps, Vec::new(), Vec::new());
    for (step, keys) in written.value.into_iter().zip(&keys) {
        match step.into_spec(keys, source) {
            Ok(step) => steps.push(step),
            Err(Failure(found)) => faults.extend(found),
        }
    }
    Failure::if_errors(faults).map(|_| Spanned { value: steps, line: written.line })
}
