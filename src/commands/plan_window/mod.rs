//! From a change in the working tree to a proposed window.

mod proposal;
mod runbook_file;
mod scope;
mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

use proposal::{Draft, step_id};
pub use proposal::{Proposal, ProposedStep};
pub use runbook_file::{check_runbook_path, save_runbook};
use scope::Scope;
pub use verdict::Verdict;

use crate::checks::{Constraint, PublishedOutputs, Revisions, arrange, moved_states, order_constraints};
use crate::executor::{Engines, Executor, Observer};
use crate::finding::{Code, Failure, Finding, Result};
use crate::graph::StackMatch;
use crate::ids::{CommitId, StackId};
use crate::journal::{DroppedRead, Rehearsal};
use crate::project::Project;
use crate::rehearsal::{RehearsalStep, Rehearsed, Role, Terms, rehearse, report};
use crate::sandbox::BaseCheckout;
use crate::spec::{ApplyStep, Rules, WindowSpec};
use crate::window::{Baseline, BaselineMode, Validation, validate};
use crate::yaml::Spanned;

/// There is no runbook yet to say how long to wait.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// A change, and how far it reaches.
struct Survey<'a> {
    base: Option<BaseCheckout<'a>>,
    scope: Scope<'a>,
    rehearsed: Rehearsed<'a>,
}

pub async fn propose(
    project: &Project,
    named: &[String],
    base: Option<&str>,
    observer: &dyn Observer,
) -> Result<Proposal> {
    let named = named.iter().map(|name| Ok(&project.graph.find(name)?.id)).collect::<Result<Vec<_>>>()?;
    let executor = Engines::new(project, None, None, observer)?;
    let survey = Survey::of(&executor, &named, base, |revision| executor.project().check_out(revision)).await?;
    let (applied, watched) = (survey.applied(project), survey.scope.watched(&project.graph));
    let stacks = [&applied[..], &watched[..]].concat();
    let (spec, bases) = (survey.spec(&applied, &watched), survey.base.as_slice());
    let mut baseline = Baseline::default();
    if !stacks.is_empty() {
        baseline = Baseline::take(&executor, &spec, bases, &stacks, BaselineMode::Record).await?;
    }

    let published = baseline.published();
    let revisions = survey.revisions(project, &published);
    let (order, constraints, mut findings) = survey.arrange(&executor, &revisions);
    let (rehearsal, rehearsed) = survey.report(&executor, &survey.rehearsed, &order, &revisions);
    // The baseline has opened the same stacks, and a plan that lacks an output has been explained.
    let is_new = |found: &Finding| match found.code {
        Code::PlanFailed => !findings.iter().any(|it| it.is_error() && it.stack == found.stack),
        Code::RehearsalInconclusive => survey.base.is_some(),
        Code::PossibleReplace | Code::DestroyedWhileRead => true,
        _ => !baseline.findings.iter().any(|it| (it.code, &it.stack) == (found.code, &found.stack)),
    };
    let rehearsed: Vec<_> = rehearsed.into_iter().filter(is_new).collect();
    findings.extend(rehearsed.into_iter().chain(std::mem::take(&mut baseline.findings)));
    findings.extend(executor.session().sources.unpublished(&applied)?);

    let (scope, base, order, constraints) = (&survey.scope, survey.base.as_ref(), &order, &constraints);
    let draft =
        Draft { executor: &executor, scope, base, revisions: &revisions, order, constraints, rehearsal: &rehearsal };
    draft.finish(&watched, baseline, findings)
}

/// Rehearses the steps that `propose` would give, with no baseline and so with no lock.
pub async fn rehearse_change(
    project: &Project,
    base: Option<&str>,
    observer: &dyn Observer,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let executor = Engines::new(project, None, None, observer)?;
    let (survey, published) =
        (Survey::of(&executor, &[], base, |revision| project.code_at(revision)).await?, BTreeMap::new());
    let revisions = survey.revisions(project, &published);
    let (order, _, mut findings) = survey.arrange(&executor, &revisions);
    let is_rehearsed = |stack: &&StackId| survey.scope.members[stack].outcome.is_some();
    let (rehearsal, rehearsed) = if order.len() == survey.scope.members.len() && order.iter().all(is_rehearsed) {
        survey.report(&executor, &survey.rehearsed, &order, &revisions)
    } else {
        let step = |at| RehearsalStep::new(step_id(&order, at), order[at], Role::Planned);
        let rehearsed = rehearse(&executor, (0..order.len()).map(step).collect()).await?;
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
        let rehearsed = scope.widen(executor, &Revisions::new(head, base.as_ref(), published)).await?;
        Ok(Self { base, scope, rehearsed })
    }

    fn revisions<'r>(&'r self, project: &'r Project, published: &'r PublishedOutputs) -> Revisions<'r> {
        Revisions::new(&project.graph, self.base.as_ref(), published)
    }

    fn applied(&self, project: &Project) -> Vec<&'a StackId> {
        let mut applied = self.scope.applied();
        applied.sort_by_key(|id| project.stack(id).rank);
        applied
    }

    /// The window that these steps would make, before its author has allowed or asserted anything.
    fn spec(&self, order: &[&StackId], watched: &[&StackId]) -> WindowSpec {
        let steps = order.iter().enumerate().map(|(index, stack)| ApplyStep::new(&step_id(order, index), stack));
        let watch = watched.iter().map(|id| Spanned::unplaced(id.to_string().into())).collect();
        let base = self.base.as_ref().map(|base| Spanned::unplaced(base.revision.clone()));
        let rules = Rules { lock_timeout: LOCK_TIMEOUT, ..Rules::default() };
        WindowSpec { rules, ..WindowSpec::new(Spanned::unplaced(steps.collect()), watch, base) }
    }

    /// The stack of each step in order, the constraints between them, and what the code alone says against them.
    fn arrange(
        &self,
        executor: &'a dyn Executor,
        revisions: &Revisions,
    ) -> (Vec<&'a StackId>, Vec<Constraint>, Vec<Finding>) {
        let project = executor.project();
        let (applied, watched) = (self.applied(project), self.scope.watched(&project.graph));
        let mut constraints = order_constraints(revisions, &self.scope.expected_outputs()).0;
        constraints.extend(self.scope.state_moves(&executor.session().secrets.borrow()));
        constraints.retain(|it| applied.contains(&&it.consumer) && applied.contains(&&it.producer));
        let (order, cycle) = arrange(&applied, &constraints, &|stack| self.scope.is_edited(stack));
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
