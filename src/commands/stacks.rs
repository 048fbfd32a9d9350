//! `stacks`: each stack's last apply, and whether it is behind.

use jiff::Timestamp;
use serde::Serialize;

use super::everyday::Matcher;
use crate::finding::{Finding, Result, error};
use crate::ids::{CommitId, StackId, WindowName};
use crate::journal::{JournalStore, StackSelection};
use crate::project::{Project, Sources};
use crate::window::{Behind, Records};

#[derive(Serialize)]
pub struct StackRow {
    pub stack: StackId,
    pub commit: Option<CommitId>,
    pub behind: bool,
    pub why: Option<String>,
    pub uncommitted: bool,
    pub applied_at: Option<Timestamp>,
    pub by: Option<String>,
    pub window: Option<WindowName>,
    pub serial: Option<u64>,
}

pub async fn stacks(project: &Project, selection: &StackSelection) -> Result<(Vec<StackRow>, Vec<Finding>)> {
    let (graph, sources) = (&project.graph, Sources::new(project, None)?);
    let records = Records::load(&JournalStore::of(project), project, &sources).await?;
    let matcher = Matcher::new(selection, graph, &[])?;
    let mut findings: Vec<_> = records.removed().map(Records::removal_warning).collect();
    findings.extend(
        graph.findings.iter().filter(|it| it.is_error()).cloned().chain(graph.no_stacks()).map(Finding::into_warning),
    );
    let mut rows = Vec::new();
    for stack in graph.stacks.values().filter(|stack| matcher.matches(&stack.id)) {
        let (behind, record) = (Behind::of(project, &sources, &records, stack), records.of(&stack.id));
        // An apply that has broken off in a new stack leaves a record that tells of nothing else.
        let record = record.filter(|record| record.inputs.is_some() || record.commit.is_some());
        findings.extend(records.fault(&stack.id).map(Finding::into_warning));
        rows.push(StackRow {
            stack: stack.id.clone(),
            commit: record.as_ref().and_then(|it| it.commit.clone()),
            behind: behind.is_behind(),
            why: behind.is_behind().then(|| behind.to_string()),
            uncommitted: record.as_ref().is_some_and(|it| it.uncommitted),
            applied_at: record.as_ref().map(|it| it.at),
            by: record.as_ref().map(|it| it.by.clone()),
            window: record.as_ref().map(|it| it.window.clone()),
            serial: record.map(|it| it.serial),
        });
    }
    Ok((rows, findings))
}

/// Drops the record of a stack, which need not be in the code any more. Gives its id.
pub async fn forget(project: &Project, typed: &str) -> Result<StackId> {
    let store = JournalStore::of(project);
    let records = Records::load(&store, project, &Sources::new(project, None)?).await?;
    let gone = records.unclaimed_ids().find(|id| **id == *typed.trim_end_matches('/'));
    let id = gone.map_or_else(|| project.graph.find(typed).map(|stack| &stack.id), Ok)?;
    let stored = records.stored_as(id);
    if stored.is_empty() {
        return Err(error!(UnknownStack, "{id} has no record").hint("`tforch stacks` lists the records.").into());
    }
    for name in &stored {
        store.remove_last_apply(name).await?;
    }
    Ok(id.clone())
}
