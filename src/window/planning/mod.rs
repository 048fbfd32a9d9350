//! From a change in the working tree to a proposed window.

mod proposal;
mod runbook_file;
mod scope;
mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

pub use proposal::{Proposal, ProposedStep};
pub use runbook_file::{check_runbook_path, retake_baseline, save_runbook};
use scope::Scope;
pub use verdict::Verdict;

use super::baseline::{Baseline, BaselineRequest, Yardstick};
use super::checks::{contract_faults, scan_faults};
use super::order;
use crate::contract::{Kinship, Revisions, moved_states};
use crate::finding::{Code, Failure, Finding, Result};
use crate::workbench::{Observer, Project, Workbench};

/// There is no runbook yet to say how long to wait.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn propose(
    project: &Project,
    named: &[String],
    base: Option<&str>,
    observer: &dyn Observer,
) -> Result<Proposal> {
    let named = named.iter().map(|name| Ok(project.estate.find(name)?.id.as_str())).collect::<Result<Vec<_>>>()?;
    let bench = Workbench::new(project, None, None, observer)?;
    let is_guessed = base.is_none() && named.is_empty();
    let revision = if is_guessed { Some(merge_base(&bench)?) } else { base.map(String::from) };
    let base = revision.map(|revision| bench.base_tree(&revision)).transpose()?;
    let mut scope = Scope::seeds(&bench, &named, base.as_ref())?;
    if let Some(base) = base.as_ref().filter(|base| is_guessed && scope.is_empty() && base.repo.is_at(&base.commit)) {
        let problem = format!(
            "HEAD is already on the default branch and the tree is clean, so the change cannot be told from {}",
            base.short_commit()
        );
        return Err(needs_base(problem));
    }
    // A stack whose file is broken may look unchanged or be missing, so nothing can be proposed until that is mended.
    Failure::if_errors(scope.broken_files(&project.estate))?;
    bench.engines_of(&scope.applied())?;
    let unpublished = BTreeMap::new();
    let revisions =
        Revisions { head: &project.estate, base: base.as_ref().map(|base| &base.estate), published: &unpublished };
    let mut findings = scope.widen(&bench, &revisions).await?;

    let (mut applied, watched) = (scope.applied(), scope.watched(&project.estate));
    applied.sort_by_key(|id| project.stack(id).rank);
    let stacks = [&applied[..], &watched[..]].concat();
    let yardstick = base.as_ref().map_or(Yardstick::WorkingTree, Yardstick::Base);
    let request =
        BaselineRequest { stacks: &stacks, yardstick, runbook: None, compares: false, lock_timeout: LOCK_TIMEOUT };
    let mut baseline = if stacks.is_empty() { Baseline::default() } else { Baseline::take(&bench, &request).await? };

    let published = baseline.published();
    let revisions = Revisions { published: &published, ..revisions };
    let (mut constraints, renames) = order::constraints(&revisions, &scope.outlooks());
    constraints
        .retain(|constraint| applied.contains(&&*constraint.consumer) && applied.contains(&&*constraint.producer));
    let (order, cycle) = order::arrange(&applied, &constraints, &|stack| scope.is_edited(stack));
    findings.extend(scan_faults(&project.estate, &applied, &watched));
    findings.extend(contract_faults(&revisions, &applied, &watched));
    findings.extend(base.iter().flat_map(|base| moved_states(&Kinship::of(&project.estate, &base.estate))));
    findings.extend(cycle.into_iter().chain(renames).chain(std::mem::take(&mut baseline.findings)));
    findings.extend(bench.sources.unpublished(&applied)?);

    let draft = proposal::Draft {
        bench: &bench,
        scope: &scope,
        base: base.as_ref(),
        revisions: &revisions,
        order: &order,
        constraints: &constraints,
    };
    draft.finish(&watched, baseline, findings)
}

fn merge_base(bench: &Workbench) -> Result<String> {
    let repo = bench
        .project
        .repo
        .as_ref()
        .ok_or_else(|| needs_base("this is not a git checkout, so there is no base to compare with".into()))?;
    let branch =
        repo.default_branch().ok_or_else(|| needs_base("there is no default branch to compare with".into()))?;
    repo.merge_base(&branch).ok_or_else(|| {
        needs_base(format!(
            "HEAD has no merge base with {branch} here; in a shallow clone, run `git fetch --unshallow`"
        ))
    })
}

fn needs_base(problem: String) -> Failure {
    let hint = "Name the revision that the states were last applied from, such as --base HEAD~1. Or name the stacks that you are about to change.";
    Finding::error(Code::UnknownBase, problem).hint(hint).into()
}
