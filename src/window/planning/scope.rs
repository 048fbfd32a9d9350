//! Which stacks a change reaches: those that differ from the base, and the readers of what those change.

use std::collections::{BTreeMap, BTreeSet};

use crate::config;
use crate::contract::Revisions;
use crate::engine::{Plan, PlanRequest};
use crate::estate::{Edge, Estate, Stack};
use crate::files::relative;
use crate::finding::{Code, Failure, Finding, Result};
use crate::window::order::Outlook;
use crate::workbench::{BaseTree, Progress, Stage, Workbench};

pub struct Scope<'a> {
    pub members: BTreeMap<&'a str, Member>,
    changed_files: BTreeSet<String>,
}

#[derive(Default)]
pub struct Member {
    /// Its files that differ from the base.
    pub edited: Vec<String>,
    pub is_named: bool,
    pub outlook: Outlook,
    /// Its plan at head, if nothing that it reads is about to change.
    pub plan: Option<Plan>,
}

impl<'a> Scope<'a> {
    pub fn seeds(bench: &Workbench<'a>, named: &[&'a str], base: Option<&BaseTree>) -> Result<Self> {
        let changed_files = base.map(|base| base.repo.changed_since(&base.commit)).transpose()?.unwrap_or_default();
        let mut members = BTreeMap::new();
        for stack in bench.project.estate.stacks.values() {
            let mut edited: Vec<_> = bench.sources.among(stack, &changed_files).into_iter().cloned().collect();
            let inputs = |stack: &Stack| (stack.settings.vars.clone(), stack.settings.var_files.clone());
            let differs =
                |base: &BaseTree| base.estate.stacks.get(&stack.id).is_none_or(|then| inputs(then) != inputs(stack));
            edited.extend(
                (changed_files.contains(config::FILE_NAME)
                    && !stack.is_in_another_repository
                    && base.is_some_and(differs))
                .then(|| config::FILE_NAME.into()),
            );
            let is_named = named.contains(&stack.id.as_str());
            if is_named || !edited.is_empty() {
                members.insert(stack.id.as_str(), Member { edited, is_named, ..Member::default() });
            }
        }
        Ok(Self { members, changed_files })
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn broken_files(&self, estate: &Estate) -> Vec<Finding> {
        let is_changed = |file: &String| {
            self.changed_files.iter().any(|changed| relative::parent(changed) == relative::parent(file))
        };
        estate
            .findings
            .iter()
            .filter(|finding| finding.is_error() && finding.file.as_ref().is_some_and(is_changed))
            .cloned()
            .collect()
    }

    /// Plans the changed stacks to learn which outputs change, and takes in their readers, hop by hop.
    pub async fn widen(&mut self, bench: &Workbench<'a>, revisions: &Revisions<'_>) -> Result<Vec<Finding>> {
        let estate = &bench.project.estate;
        let awaits_output = |id: &str| {
            let mut edges = estate.producers_of(id).iter();
            edges.any(|edge| {
                edge.outputs().iter().any(|output| {
                    revisions.adds(&edge.producer, output)
                        || !revisions.declares(&edge.producer, output)
                            && edge.read_of(output).is_some_and(|read| read.guard == crate::estate::Guard::Plain)
                })
            })
        };
        // A stack that is named and not yet edited has its change still to come, so its plan would say nothing.
        let plannable: Vec<&str> = self
            .members
            .iter()
            .filter(|(id, member)| !member.edited.is_empty() && !awaits_output(id))
            .map(|(id, _)| *id)
            .collect();
        if !plannable.is_empty() {
            bench.observer.notify(Progress::Stage(Stage::LookAhead { stacks: plannable.len() }));
        }
        let plan = async |id: &&str| {
            let stack = bench.project.stack(id);
            // Planning in a workspace that does not exist would create it.
            if bench.workdir(stack).await?.lacks_workspace() {
                return Err(Failure(Vec::new()));
            }
            bench.plan(stack, &PlanRequest::default()).await
        };
        let plans = bench.each(&plannable, plan).await;
        let mut plans: BTreeMap<&str, Result<Plan>> = plannable.into_iter().zip(plans).collect();
        for (id, member) in &mut self.members {
            let outputs = plans.get(id).and_then(|plan| Some(&plan.as_ref().ok()?.outputs));
            let changing =
                outputs.into_iter().flatten().filter(|(_, change)| change.may_differ()).map(|(name, _)| name.clone());
            member.outlook = Outlook { changing: changing.collect(), unseen: outputs.is_none() };
        }

        let mut reached = BTreeSet::new();
        while let Some(edge) =
            estate.edges.iter().find(|edge| !reached.contains(&*edge.consumer) && self.carries_change(edge))
        {
            reached.insert(edge.consumer.as_str());
            self.members.entry(&edge.consumer).or_default().outlook.unseen = true;
        }

        let mut findings = Vec::new();
        for (id, member) in self.members.iter_mut().filter(|(id, _)| !reached.contains(*id)) {
            match plans.remove(id) {
                Some(Ok(plan)) => member.plan = Some(plan),
                // The baseline opens the same stack, and reports whatever else is in the way.
                Some(Err(failure)) => {
                    findings.extend(failure.0.into_iter().filter(|finding| finding.code == Code::PlanFailed))
                }
                None => {}
            }
        }
        Ok(findings)
    }

    fn carries_change(&self, edge: &Edge) -> bool {
        let Some(Member { outlook, .. }) = self.members.get(&*edge.producer).filter(|_| edge.producer != edge.consumer)
        else {
            return false;
        };
        let reads_any = !edge.reads.is_empty() || edge.escape.is_some();
        (outlook.unseen && reads_any) || outlook.changing.iter().any(|output| edge.may_read(output).is_some())
    }

    pub fn applied(&self) -> Vec<&'a str> {
        self.members.keys().copied().collect()
    }

    /// The direct readers that no changing output reaches.
    pub fn watched(&self, estate: &'a Estate) -> Vec<&'a str> {
        let edges = estate
            .edges
            .iter()
            .filter(|edge| self.members.contains_key(&*edge.producer) && !self.members.contains_key(&*edge.consumer));
        edges.map(|edge| edge.consumer.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn is_edited(&self, stack: &str) -> bool {
        self.members.get(stack).is_some_and(|member| member.is_named || !member.edited.is_empty())
    }

    pub fn outlooks(&self) -> BTreeMap<String, Outlook> {
        self.members.iter().map(|(id, member)| (id.to_string(), member.outlook.clone())).collect()
    }
}
