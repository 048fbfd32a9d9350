//! Expand, migrate, contract: the steps that change an output or a state key with no window, and how far they are.

mod code_base;
mod history;
mod item;
mod live;
mod moved_key;
mod outputs;
mod patch;
mod rewrite;

use code_base::CodeBase;
pub use item::{Item, Phase};
use rewrite::Subject;
use serde::Serialize;

use crate::checks::Evolution;
use crate::executor::Observer;
use crate::files::relative;
use crate::finding::{Finding, Result, error, join, shell_word};
use crate::graph::{Stack, StackGraph, is_code_file};
use crate::project::Project;

#[derive(Serialize)]
pub struct Checklist {
    pub title: String,
    pub phase: Phase,
    pub complete: bool,
    pub evidence: Evidence,
    pub items: Vec<Item>,
    /// The command that prints this list again.
    pub command: String,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Code,
    Live,
}

/// `is_asked` picks the items whose states are to be looked at. Without it the code alone is the evidence.
pub async fn checklist(
    project: &Project,
    stack: &str,
    evolution: &Evolution,
    is_asked: Option<&dyn Fn(&Item) -> bool>,
    observer: &dyn Observer,
) -> Result<Checklist> {
    evolution.validate()?;
    let producers = match evolution.new_key {
        Some(_) => vec![project.graph.find(stack)?],
        // The environments of a folder share its code, so an output changes in all of them or in none.
        None => with_sharers(&project.graph, project.graph.find_folder(stack)?),
    };
    let name = if evolution.new_key.is_some() { &producers[0].id } else { producers[0].folder_id() };
    let subject = Subject { project, code: CodeBase::of(project), producers, is_thorough: is_asked.is_some() };
    let mut findings = Vec::new();
    let (title, mut items) = match &evolution.new_key {
        Some(key) => (
            format!("Move the state of {name} to {key}"),
            moved_key::items(&subject, key, evolution.old_key.as_deref(), &mut findings)?,
        ),
        None => (
            format!("In {name}, {}", join(evolution.outputs.iter().map(outputs::describe))),
            outputs::items(&subject, &evolution.outputs, &mut findings)?,
        ),
    };
    if let Some(is_asked) = is_asked {
        findings
            .extend(live::confirm(project, items.iter_mut().filter(|item| is_asked(item)).collect(), observer).await?);
    }
    let command = evolution.command(name);
    for item in &mut items {
        item.verify = format!("{command} --verify {} {}", item.phase, shell_word(&item.stack));
    }
    items.sort_by(|a, b| (a.phase, a.is_doubt, &a.stack).cmp(&(b.phase, b.is_doubt, &b.stack)));
    findings.dedup();
    Ok(Checklist {
        title,
        phase: items.iter().find(|item| !item.done).map_or(Phase::Done, |item| item.phase),
        complete: !items.iter().any(|item| item.is_doubt),
        evidence: if is_asked.is_some() { Evidence::Live } else { Evidence::Code },
        items,
        command,
        findings,
    })
}

/// Units that have one module as their source share its outputs, as the environments of a folder do.
fn with_sharers<'a>(graph: &'a StackGraph, mut stacks: Vec<&'a Stack>) -> Vec<&'a Stack> {
    let module = |stack: &'a Stack| {
        let mut files = stack.outputs.values().map(|output| &*output.place.file);
        files
            .find(|file| is_code_file(relative::name(file)) && relative::parent(file) != stack.dir)
            .map(relative::parent)
    };
    if let Some((dir, shared)) = stacks.first().and_then(|first| Some((&first.dir, module(first)?))) {
        stacks.extend(graph.stacks.values().filter(|other| other.dir != *dir && module(other) == Some(shared)));
    }
    stacks
}

impl Checklist {
    /// An error for each of these items that is not done.
    pub fn unfinished<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<Finding> {
        let finding = |item: &Item| {
            let places = item.edits.iter().map(|edit| format!("{}:{}: {}", edit.file, edit.line, edit.action));
            error!(NotDone, "the {} item of {} is not done: {}", item.phase, item.stack, item.text)
                .stack(&item.stack)
                .evidence(places.chain(item.waiting.clone()))
        };
        items.filter(|item| !item.done).map(finding).collect()
    }
}
