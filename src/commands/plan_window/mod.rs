//! From a change in the working tree to a proposed window.

mod merge;
mod proposal;
mod runbook_file;
mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

use proposal::Draft;
pub use proposal::{Proposal, ProposedStep};
pub use runbook_file::{check_runbook_path, save_runbook};
pub use verdict::Verdict;

use super::reach::{Reach, bases_of, hidden_stacks};
use super::scope::{Scope, step_id};
use crate::checks::{Constraint, PublishedOutputs, Revisions, moved_states};
use crate::commands::record_checks::record_faults;
use crate::executor::{Engines, Executor, Observer};
use crate::finding::{Code, Failure, Finding, Result};
use crate::graph::{Stack, StackMatch};
use crate::ids::{CommitId, StackId};
use crate::journal::{DroppedRead, JournalStore, Rehearsal};
use crate::project::Project;
use crate::rehearsal::{Method, RehearsalStep, Rehearsed, Role, Terms, rehearse, report};
use crate::sandbox::BaseCheckout;
use crate::spec::{ApplyStep, Rules, WindowSpec};
use crate::window::{Baseline, BaselineMode, BaselineRequest, Behind, Records, Validation, validate};
use crate::yaml::Spanned;

/// There is no runbook yet to say how long to wait.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// A change, and how far it reaches.
struct Survey<'a> {
    base: Option<BaseCheckout<'a>>,
    /// Present in place of `base`, where each stack's record gives its own.
    by_record: Option<ByRecord>,
    scope: Scope<'a>,
    rehearsed: Rehearsed<'a>,
}

struct ByRecord {
    bases: BTreeMap<StackId, String>,
    /// The stacks that have no state yet.
    new: Vec<StackId>,
    dropped_reads: Vec<DroppedRead>,
    findings: Vec<Finding>,
}

/// What the stacks are compared with.
#[derive(Clone, Copy)]
pub enum Since<'a> {
    /// Without one, the merge base with the default branch, unless stacks are named.
    Revision(Option<&'a str>),
    LastApplies,
}

/// `run` may take these plans over.
const KEEPING: Method = Method { keeps: true, reuses: false, prepares: false, plans_once: false, lock: None };

pub async fn propose(
    project: &Project,
    named: &[String],
    since: Since<'_>,
    observer: &dyn Observer,
) -> Result<Proposal> {
    let named = named.iter().map(|name| Ok(&project.graph.find(name)?.id)).collect::<Result<Vec<_>>>()?;
    let executor = Engines::new(project, None, None, observer)?;
    let records = Records::load(&JournalStore::of(project), project, &executor.session.sources).await;
    let (survey, records) = match since {
        // There the records only spare plans.
        Since::Revision(base) => (
            Survey::of(&executor, &named, base, |revision| project.check_out(revision), KEEPING).await?,
            records.unwrap_or_default(),
        ),
        Since::LastApplies => {
            let records = records?;
            (Survey::since_applied(&executor, &named, &records).await?, records)
        }
    };
    let (applied, watched) = (survey.applied(project), survey.scope.watched(&project.graph));
    let stacks = [&applied[..], &watched[..]].concat();
    let (spec, base) = (&survey.spec(&applied, &watched), survey.base.as_ref());
    let mut baseline = Baseline::default();
    if !stacks.is_empty() {
        let request =
            BaselineRequest { executor: &executor, spec, records: &records, base, mode: BaselineMode::Record };
        baseline = Baseline::take(request, &stacks, Some(&survey.rehearsed)).await?;
    }

    let published = baseline.published();
    let revisions = survey.revisions(project, &published);
    let (order, constraints, mut findings) = survey.arrange(&executor, &revisions);
    let (rehearsal, rehearsed) = survey.report(&executor, &survey.rehearsed, &order, &revisions);
    // The baseline has opened the same stacks, and a plan that lacks an output has been explained.
    let is_new = |found: &Finding| match found.code {
        Code::PlanFailed => !findings.iter().any(|it| it.is_error() && it.stack == found.stack),
        Code::RehearsalInconclusive => survey.base.is_some() || survey.by_record.is_some(),
        Code::PossibleReplace | Code::DestroyedWhileRead => true,
        _ => !baseline.findings.iter().any(|it| (it.code, &it.stack) == (found.code, &found.stack)),
    };
    let rehearsed: Vec<_> = rehearsed.into_iter().filter(is_new).collect();
    findings.extend(rehearsed.into_iter().chain(std::mem::take(&mut baseline.findings)));
    findings.extend(executor.session().sources.unpublished(&applied)?);

    findings.extend(survey.by_record.iter().flat_map(|it| it.findings.clone()));

    let (scope, order, constraints) = (&survey.scope, &order, &constraints);
    let bases = survey.by_record.as_ref().map(|it| it.bases.clone());
    let draft = Draft {
        executor: &executor,
        scope,
        base,
        bases,
        revisions: &revisions,
        order,
        constraints,
        rehearsal: &rehearsal,
    };
    draft.finish(&watched, baseline, findings)
}

/// Rehearses the steps that `propose` would give, with no baseline and so with no lock.
pub async fn rehearse_change(
    project: &Project,
    base: Option<&str>,
    observer: &dyn Observer,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let executor = Engines::new(project, None, None, observer)?;
    let (survey, published) = (
        Survey::of(&executor, &[], base, |revision| project.code_at(revision), Method::default()).await?,
        BTreeMap::new(),
    );
    let revisions = survey.revisions(project, &published);
    let (order, _, mut findings) = survey.arrange(&executor, &revisions);
    let is_rehearsed = |stack: &&StackId| survey.scope.members[stack].outcome.is_some();
    let (rehearsal, rehearsed) = if order.len() == survey.scope.members.len() && order.iter().all(is_rehearsed) {
        survey.report(&executor, &survey.rehearsed, &order, &revisions)
    } else {
        let step = |at| RehearsalStep::new(step_id(&order, at), order[at], Role::Planned);
        let rehearsed = rehearse(&executor, (0..order.len()).map(step).collect(), Method::default()).await?;
        survey.report(&executor, &rehearsed, &order, &revisions)
    };
    findings.extend(rehearsed);
    Ok((rehearsal, findings))
}

impl<'a> Survey<'a> {
    async fn of(
        executor: &'a dyn Executor,
        named: &[&'a StackId],
        base: Option<&str>,
        lay_out: impl Fn(&str) -> Result<BaseCheckout<'a>>,
        method: Method<'_>,
    ) -> Result<Self> {
        let is_guessed = base.is_none() && named.is_empty();
        let revision = if is_guessed { Some(merge_base(executor)?.to_string()) } else { base.map(String::from) };
        let base = revision.as_deref().map(lay_out).transpose()?;
        let mut scope = Scope::seeds(executor, named, base.as_ref())?;
        if let Some(base) = base.as_ref().filter(|it| is_guessed && scope.is_empty() && it.repo.is_at(&it.commit)) {
            let problem =
                "HEAD is already on the default branch and the tree is clean, so the change cannot be told from";
            return Err(needs_base(format!("{problem} {}", base.short_commit())));
        }
        // A stack whose file is broken may look unchanged or be missing, so nothing can be proposed until that is fixed.
        Failure::if_errors(scope.broken_files(&executor.project().graph))?;
        if base.as_ref().is_none_or(|base| base.graph.stacks.is_empty()) {
            Failure::if_errors(executor.project().graph.no_stacks().into_iter().collect())?;
        }
        executor.engines_of(&scope.applied())?;
        let (head, published) = (&executor.project().graph, &BTreeMap::new());
        let rehearsed =
            scope.widen(executor, &Revisions::new(head, base.as_ref(), published), &|_| true, method).await?;
        Ok(Self { base, by_record: None, scope, rehearsed })
    }

    async fn since_applied(executor: &'a dyn Executor, named: &[&'a StackId], records: &Records) -> Result<Self> {
        let (project, sources) = (executor.project(), &executor.session().sources);
        let graph = &project.graph;
        Failure::if_errors(graph.no_stacks().into_iter().chain(hidden_stacks(graph, |_| true)).collect())?;
        let why = |stack: &'a Stack| match Behind::of(project, sources, records, stack) {
            behind if behind.is_behind() && !stack.is_in_another_repository => Some((&stack.id, behind.to_string())),
            _ => named.contains(&&stack.id).then(|| (&stack.id, "you named it".into())),
        };
        let seeds = graph.stacks.values().filter_map(why).collect();
        let reach = Reach::of(executor, records, seeds, &|_| None, KEEPING).await?;
        let (applied, watched) = (reach.scope.applied(), reach.scope.watched(graph));
        let removed = records.removed().map(Records::removal_warning);
        let by_record = ByRecord {
            bases: bases_of(project, records, applied.iter().chain(&watched).copied()),
            new: applied.iter().copied().filter(|id| reach.is_new(records, id)).cloned().collect(),
            findings: record_faults(executor.session(), records, &reach).into_iter().chain(removed).collect(),
            dropped_reads: reach.dropped_reads,
        };
        Ok(Self { base: None, by_record: Some(by_record), scope: reach.scope, rehearsed: reach.rehearsed })
    }

    fn revisions<'r>(&'r self, project: &'r Project, published: &'r PublishedOutputs) -> Revisions<'r> {
        let recorded = self.by_record.as_ref().map_or(&[][..], |it| &it.dropped_reads);
        Revisions { recorded, ..Revisions::new(&project.graph, self.base.as_ref(), published) }
    }

    fn applied(&self, project: &Project) -> Vec<&'a StackId> {
        let mut applied = self.scope.applied();
        applied.sort_by_key(|id| project.stack(id).rank);
        applied
    }

    /// The window that these steps would make, before its author has allowed or asserted anything.
    fn spec(&self, order: &[&StackId], watched: &[&StackId]) -> WindowSpec {
        let steps = order.iter().enumerate().map(|(index, stack)| {
            let mut step = ApplyStep::new(&step_id(order, index), stack);
            step.new = self.by_record.as_ref().is_some_and(|it| it.new.contains(stack));
            step
        });
        let watch = watched.iter().map(|id| Spanned::unplaced(id.to_string().into())).collect();
        let base = self.base.as_ref().map(|base| Spanned::unplaced(base.revision.clone()));
        let rules = Rules { lock_timeout: LOCK_TIMEOUT, ..Rules::default() };
        let mut spec =
            WindowSpec { rules, ..WindowSpec::new(Spanned::unplaced(steps.map(Into::into).collect()), watch, base) };
        self.by_record.iter().for_each(|it| spec.set_bases(&it.bases));
        spec
    }

    /// The stack of each step in order, the constraints between them, and what the code alone says against them.
    fn arrange(
        &self,
        executor: &'a dyn Executor,
        revisions: &Revisions,
    ) -> (Vec<&'a StackId>, Vec<Constraint>, Vec<Finding>) {
        let project = executor.project();
        let (applied, watched) = (self.applied(project), self.scope.watched(&project.graph));
        let (order, constraints, cycle) = self.scope.arrange(executor, revisions);
        let Validation { structure, contracts, foreseen } =
            validate(&self.spec(&order, &watched), revisions, &[], &|_| true);
        // What `run` is sure to refuse in the steps' plans is for the runbook's author to allow.
        let foreseen = foreseen.into_iter().filter(Finding::is_error).map(Finding::into_warning).collect();
        let mut findings = [structure, contracts, foreseen].concat();
        // The cycle here is found with the rehearsal's help, and says why no order of the steps is right.
        findings.retain(|it| cycle.is_none() || !matches!(it.code, Code::OrderCycle | Code::WrongOrder));
        // The proposal stands for the whole change, so it also answers for the states that it moves outside the window.
        let moved = self.base.iter().flat_map(|base| moved_states(&StackMatch::of(&project.graph, &base.graph)));
        for error in moved.filter(Finding::is_error) {
            findings.retain(|finding| Finding { severity: error.severity, ..finding.clone() } != error);
            findings.push(error);
        }
        findings.extend(self.base.iter().flat_map(|base| base.version_notes(project, &applied)).chain(cycle));
        (order, constraints, findings)
    }

    /// The rehearsal of each step that had one, in the order of the steps.
    fn report(
        &self,
        executor: &dyn Executor,
        rehearsed: &Rehearsed,
        order: &[&StackId],
        revisions: &Revisions,
    ) -> (Rehearsal, Vec<Finding>) {
        let step = |index| rehearsed.steps.iter().position(|step| step.id == step_id(order, index));
        let steps: Vec<_> =
            (0..order.len()).filter_map(step).filter(|at| !rehearsed.outcomes[*at].is_passed_over).collect();
        let dropped: Vec<DroppedRead> = revisions.dropped_reads();
        let terms = Terms { spec: None, dropped_reads: &dropped, is_unattended: false };
        report(executor.session(), rehearsed, &steps, terms)
    }
}

fn merge_base(executor: &dyn Executor) -> Result<CommitId> {
    let repo = executor.project().repo.as_ref();
    let repo =
        repo.ok_or_else(|| needs_base("this is not a git checkout, so there is no base to compare with".into()))?;
    let branch =
        repo.default_branch().ok_or_else(|| needs_base("there is no default branch to compare with".into()))?;
    let problem = format!("HEAD has no merge base with {branch} here; in a shallow clone, run `git fetch --unshallow`");
    repo.merge_base(&branch).ok_or_else(|| needs_base(problem))
}

fn needs_base(problem: String) -> Failure {
    let hint = "Name the revision that the states were last applied from, such as --base HEAD~1. Or name the stacks that you are about to change.";
    Finding::error(Code::UnknownBase, problem).hint(hint).into()
}
