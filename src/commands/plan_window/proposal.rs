//! A proposed window, with everything that a reviewer needs to judge it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::verdict::{Judgement, Verdict, judge};
use crate::checks::{Constraint, Revisions, Rule};
use crate::commands::scope::{Member, Scope, step_id};
use crate::executor::Executor;
use crate::files::relative;
use crate::finding::{Finding, Result, join};
use crate::git::Commit;
use crate::ids::{CommitId, StackId, StepId};
use crate::journal::{Rehearsal, RehearsedChange};
use crate::sandbox::BaseCheckout;
use crate::window::Baseline;

#[derive(Serialize)]
pub struct Proposal {
    pub verdict: Verdict,
    pub reason: String,
    /// The commands that list the steps to take in place of a window.
    pub checklists: Vec<String>,
    pub base: Option<CommitId>,
    /// With `--since-applied`, the commit that each stack was last applied from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bases: Option<BTreeMap<StackId, String>>,
    /// Absent where the settings choose the engine stack by stack.
    pub engine: Option<&'static str>,
    pub steps: Vec<ProposedStep>,
    pub order: Vec<Ordering>,
    pub point_of_no_return: Option<String>,
    pub watch: Vec<StackId>,
    /// For each owner, the stacks of theirs that are applied.
    #[serde(rename = "awake")]
    pub owners_needed: BTreeMap<String, BTreeSet<StackId>>,
    pub baseline: Baseline,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct ProposedStep {
    pub id: StepId,
    pub stack: StackId,
    pub why: String,
    pub owners: Vec<String>,
    pub new: bool,
    pub commits: Vec<Commit>,
    /// Some of its edits are not committed.
    pub uncommitted: bool,
    /// Its changes are an estimate.
    pub estimated: bool,
    /// Absent if its rehearsal is neither conclusive nor an estimate.
    pub changes: Option<Vec<RehearsedChange>>,
    /// The outputs that this plan changes, adds or removes.
    pub changed_outputs: Vec<String>,
}

#[derive(Serialize)]
pub struct Ordering {
    pub first: StackId,
    pub then: StackId,
    pub reason: String,
    /// False for a mere preference.
    pub required: bool,
    #[serde(skip)]
    pub rule: Rule,
}

pub struct Draft<'a> {
    pub executor: &'a dyn Executor,
    pub scope: &'a Scope<'a>,
    pub base: Option<&'a BaseCheckout<'a>>,
    pub bases: Option<BTreeMap<StackId, String>>,
    pub revisions: &'a Revisions<'a>,
    pub order: &'a [&'a StackId],
    pub constraints: &'a [Constraint],
    pub rehearsal: &'a Rehearsal,
}

impl Draft<'_> {
    pub fn finish(&self, watched: &[&StackId], baseline: Baseline, findings: Vec<Finding>) -> Result<Proposal> {
        let (commits, uncommitted) = match self.base {
            Some(base) => (base.repo.commits(&base.commit, "HEAD")?, base.repo.changed_since("HEAD")?),
            None => Default::default(),
        };
        let steps: Vec<_> =
            (0..self.order.len()).map(|index| self.step(index, &baseline, &commits, &uncommitted)).collect();
        let mut owners_needed = BTreeMap::<_, BTreeSet<_>>::new();
        for step in &steps {
            for owner in &step.owners {
                owners_needed.entry(owner.clone()).or_default().insert(step.stack.clone());
            }
        }
        let project = self.executor.project();
        let by_stack = self.order.iter().chain(watched).any(|id| project.stack(id).settings.engine.is_some())
            || project.config.engine.as_ref().is_some_and(|engine| engine.contains('/'));
        let has_states = self.order.iter().any(|id| baseline.rows.get(*id).is_none_or(|row| row.lineage.is_some()));
        let Judgement { verdict, reason, checklists } =
            judge(self.revisions, self.scope, self.constraints, self.rehearsal, has_states);
        let engine = |id: &&StackId| self.executor.engine(project.stack(id)).map_or("terraform", |it| it.keyword());
        Ok(Proposal {
            verdict,
            reason,
            checklists,
            base: self.base.map(|base| base.commit.clone()),
            bases: self.bases.clone(),
            engine: self.order.first().filter(|_| !by_stack).map(engine),
            steps,
            order: self.orderings(),
            point_of_no_return: self.rehearsal.point_of_no_return.clone(),
            watch: watched.iter().map(|&stack| stack.clone()).collect(),
            owners_needed,
            baseline,
            findings,
        })
    }

    fn step(
        &self,
        index: usize,
        baseline: &Baseline,
        commits: &[Commit],
        uncommitted: &BTreeSet<String>,
    ) -> ProposedStep {
        let (stack, sources) = (self.executor.stack(self.order[index]), &self.executor.session().sources);
        let member = &self.scope.members[self.order[index]];
        let earlier = self.order[..index].iter().filter(|id| **id == stack.id).count();
        let new = baseline.rows.get(&stack.id).is_some_and(|row| row.new);
        let rehearsed =
            self.rehearsal.steps.iter().find(|step| step.stack == stack.id && (step.conclusive || step.estimated));
        let is_its_own = |commit: &&Commit| earlier == 0 && !sources.among(stack, &commit.files).is_empty();
        let masked =
            |commit: &Commit| Commit { subject: self.executor.session().mask(&commit.subject), ..commit.clone() };
        ProposedStep {
            id: step_id(self.order, index),
            stack: stack.id.clone(),
            why: self.why(index, member, new, earlier > 0),
            owners: stack.owners.clone(),
            new: new && earlier == 0,
            commits: commits.iter().filter(is_its_own).map(masked).collect(),
            uncommitted: earlier == 0 && !sources.among(stack, uncommitted).is_empty(),
            estimated: rehearsed.is_some_and(|step| step.estimated),
            changes: rehearsed
                .map(|step| step.changes.iter().filter(|change| !change.line.is_tolerated()).cloned().collect()),
            changed_outputs: member.plan().iter().flat_map(|_| &member.expected_outputs.changing).cloned().collect(),
        }
    }

    fn why(&self, index: usize, member: &Member, new: bool, is_repeat: bool) -> String {
        const MOST_FILES: usize = 3;
        let stack = self.executor.stack(self.order[index]);
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            member.edited.iter().partition(|file| relative::is_within(file, &stack.dir));
        let module_of = |file: &String| {
            stack.modules.iter().filter(|module| relative::is_within(file, module)).max_by_key(|module| module.len())
        };
        let modules: BTreeSet<_> = elsewhere.iter().filter_map(|file| module_of(file)).collect();
        let inputs: Vec<_> = elsewhere.iter().filter(|file| module_of(file).is_none()).take(MOST_FILES).collect();
        let edits = [
            (!own.is_empty()).then(|| if new { "it is new" } else { "its code changed" }.into()),
            (!modules.is_empty() && !new).then(|| format!("its module {} changed", join(modules))),
            (!inputs.is_empty() && !new).then(|| format!("its input {} changed", join(inputs))),
            (member.is_named && member.edited.is_empty()).then(|| "you named it".into()),
            member.why.clone(),
        ];
        let mut reads: Vec<_> =
            self.constraints.iter().filter(|edge| edge.consumer == stack.id && edge.rule < Rule::Reads).collect();
        if reads.iter().any(|edge| edge.is_required()) {
            reads.retain(|edge| edge.is_required());
        }
        // A stack with two steps has each reason at the step that it is the reason for.
        if self.order.iter().filter(|id| **id == stack.id).count() > 1 {
            reads.retain(|edge| is_repeat == (edge.rule >= Rule::ReadsChanged));
        }
        let edits = edits.into_iter().flatten().filter(|_| !is_repeat);
        edits.chain(reads.into_iter().map(Constraint::reason)).collect::<Vec<String>>().join("; ")
    }

    /// One line for each required constraint, and for each other edge its strongest preference if that was kept.
    fn orderings(&self) -> Vec<Ordering> {
        let first = |stack: &StackId| self.order.iter().position(|id| *id == stack);
        let last = |stack: &StackId| self.order.iter().rposition(|id| *id == stack);
        let is_told = |constraint: &&Constraint| {
            let (before, after) = constraint.direction();
            let same_edge =
                |other: &&Constraint| other.consumer == constraint.consumer && other.producer == constraint.producer;
            constraint.is_required()
                || (first(before) < last(after)
                    && self.constraints.iter().filter(same_edge).all(|other| other.rule >= constraint.rule))
        };
        let mut told: Vec<_> = self.constraints.iter().filter(is_told).collect();
        told.sort_by_key(|constraint| (first(constraint.direction().0), last(constraint.direction().1)));
        let ordering = |constraint: &Constraint| Ordering {
            first: constraint.direction().0.clone(),
            then: constraint.direction().1.clone(),
            reason: format!("{} {}", constraint.consumer, constraint.reason()),
            required: constraint.is_required(),
            rule: constraint.rule,
        };
        told.into_iter().map(ordering).collect()
    }
}
