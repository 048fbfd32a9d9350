//! `init`: the `tforch.yaml` that a repository needs, worked out from its files and references with no engine.

mod effect;
mod file_names;
mod files;
mod guess;
mod key_evidence;
mod keys;
mod patterns;
mod search;
mod survey;
mod switched_off;
mod text;
mod variables;
mod words;

use std::io::Write;
use std::rc::Rc;

use camino::Utf8Path;
use serde::Serialize;
pub use words::is_environment_folder;

use crate::config::FILE_NAME;
use crate::finding::{Code, Finding, Result, Severity, join, warning};
use crate::graph::{Confidence, Stack, StackGraph};
use crate::ids::StackId;
use crate::project::{Options, Project};

#[derive(Serialize)]
pub struct Initialised {
    pub file: String,
    pub existed: bool,
    pub written: bool,
    /// The whole file, or what to add to the one that exists.
    pub text: String,
    pub guesses: Vec<Guessed>,
    /// Why further guesses were left out.
    pub conflicts: Vec<String>,
    pub before: Tally,
    pub after: Tally,
    /// The stacks that cannot be planned until their backends are completed.
    pub incomplete_backends: Vec<StackId>,
    /// What is still unresolved with the guesses in place.
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Guessed {
    pub reason: String,
    pub folders: Vec<String>,
}

#[derive(Serialize)]
pub struct Tally {
    pub stacks: usize,
    pub edges: usize,
    pub inferred: usize,
    pub unresolved: usize,
    pub external: usize,
}

impl Tally {
    fn of(graph: &StackGraph) -> Self {
        let number = |code| graph.findings.iter().filter(|finding| finding.code == code).count();
        Self {
            stacks: graph.stacks.len(),
            edges: graph.edges.len(),
            inferred: graph.edges.iter().filter(|edge| edge.confidence == Confidence::Inferred).count(),
            unresolved: number(Code::UnresolvedReference),
            external: number(Code::ExternalState),
        }
    }
}

/// Whether the repository has no settings yet, and code of the kind that `init` helps with.
pub fn may_lack_settings(project: &Project) -> bool {
    let (graph, tally) = (&project.graph, Tally::of(&project.graph));
    let is_open = tally.inferred + tally.unresolved + tally.external > 0
        || graph.stacks.values().any(|it| !it.location.is_known());
    is_open && !project.root.join(FILE_NAME).exists()
}

pub fn init(root: &Utf8Path, options: &Options, is_dry_run: bool) -> Result<Initialised> {
    // The file is for everybody, so nothing in it may rest on one person's variables, which may also be secrets.
    let mut environment = (*options.environment).clone();
    environment.retain(|name, _| !name.starts_with("TF_VAR_"));
    let project = Project::load(root, &Options { environment: Rc::new(environment), ..options.clone() }, None)?;
    if let Some(nothing) = project.graph.no_stacks() {
        return Err(Finding { message: "there is no stack here, so nothing was written".into(), ..nothing }.into());
    }
    let (chosen, path) = (search::choose(&project)?, project.root.join(FILE_NAME));
    let existed = path.symlink_metadata().is_ok();
    let text = if existed { chosen.rules } else { text::whole_file(&chosen.rules) };
    let written = !existed && !is_dry_run;
    if written {
        create(&path, &text)?;
    }
    let graph = chosen.graph.as_ref().unwrap_or(&project.graph);
    let is_open = |it: &&Finding| it.severity != Severity::Note || it.code == Code::UnlistedWorkspaces;
    let findings = graph.findings.iter().filter(is_open).filter(|finding| finding.code != Code::Cycle);
    let findings = findings.map(|it| Finding { severity: it.severity.max(Severity::Warning), ..it.clone() });
    let guessed =
        |guess: &guess::Guess| Guessed { reason: guess.reason.clone(), folders: Vec::from_iter(guess.folders()) };
    let incomplete = graph.stacks.values().filter(|stack| !stack.location.is_known() && stack.unit.is_none());
    Ok(Initialised {
        file: path.into(),
        existed,
        written,
        text,
        guesses: chosen.guesses.iter().map(guessed).collect(),
        conflicts: Vec::from_iter(chosen.conflicts),
        before: Tally::of(&project.graph),
        after: Tally::of(graph),
        incomplete_backends: incomplete.map(|stack| stack.id.clone()).collect(),
        findings: findings.chain(unread_default_workspaces(graph)).collect(),
    })
}

/// Where references name only other workspaces, the default one is often never applied. Only the user knows, and a rule
/// that left it out by mistake would hide a state.
fn unread_default_workspaces(graph: &StackGraph) -> impl Iterator<Item = Finding> {
    let is_read = |stack: &Stack| graph.consumers_of(&stack.id).next().is_some();
    survey::by_folder(graph).into_iter().filter_map(move |(dir, stacks)| {
        let default = stacks.iter().find(|stack| stack.env.is_none() && !is_read(stack))?;
        let named = words::in_order(stacks.iter().filter_map(|stack| stack.env.clone()));
        let rule = format!("`workspaces: [{}]`", join(&named));
        let finding = warning!(
            UnlistedWorkspaces,
            "nothing reads the default workspace of {dir}, which counts as a stack; if it is not in use, give {dir} a rule with {rule}"
        );
        stacks.iter().any(|stack| is_read(stack)).then(|| finding.stack(&default.id))
    })
}

/// Fails if the file has appeared meanwhile, and leaves no half of one behind.
fn create(path: &Utf8Path, text: &str) -> std::io::Result<()> {
    let mut file = fs_err::OpenOptions::new().write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(path)))
}
