//! Everything that can be known before the first apply, checked before it.

use std::collections::{BTreeMap, BTreeSet};

use super::binding::bind;
use super::run::Run;
use crate::contract::Revisions;
use crate::engine::PlanRequest;
use crate::finding::{Code, Finding, Result, Severity, join};
use crate::journal::{DroppedRead, Event, History, Marks, Standstill};
use crate::window::baseline::{Baseline, BaselineRequest, Yardstick, noise_of};
use crate::window::checks::{contract_faults, describe, scan_faults};
use crate::window::order::{Rule, constraints, order_faults};
use crate::workbench::{BaseTree, Progress, Stage};

impl<'a> Run<'a> {
    pub async fn open(&self, before: &History) -> Result<()> {
        let (bench, runbook, estate) = (self.bench, self.runbook, &self.bench.project.estate);
        let stacks = runbook.stacks();
        let (applied, watched): (Vec<&str>, Vec<&str>) = stacks.iter().partition(|id| runbook.has_step(id));
        bench.weigh(scan_faults(estate, &applied, &watched))?;
        let base = self.base(before)?;
        self.check_hours()?;
        self.preflight().await?;

        let yardstick = base.as_ref().map_or(Yardstick::None, Yardstick::Base);
        let request = BaselineRequest {
            stacks: &stacks,
            yardstick,
            runbook: Some(runbook),
            compares: true,
            lock_timeout: runbook.lock_timeout(),
        };
        let mut baseline = Baseline::take(bench, &request).await?;
        let mut findings = std::mem::take(&mut baseline.findings);
        for finding in findings.iter_mut().filter(|finding| finding.code == Code::ForeignWrite) {
            finding.hint = Some(format!(
                "Ask its owners what was applied. Then take the baseline again: {}",
                self.window.command("baseline")
            ));
        }
        let states: Marks = bench
            .seen
            .borrow()
            .iter()
            .filter(|(id, _)| stacks.contains(&id.as_str()))
            .map(|(id, mark)| (id.clone(), mark.clone()))
            .collect();
        findings.extend(self.unchecked(&baseline).filter(|_| base.is_none()));
        findings.extend(bench.sources.unpublished(&applied)?);

        let published = self.published(&baseline, base.as_ref()).await;
        let revisions = Revisions { head: estate, base: base.as_ref().map(|base| &base.estate), published: &published };
        let (constraints, renames) = constraints(&revisions, &BTreeMap::new());
        findings.extend(contract_faults(&revisions, &applied, &watched));
        findings.extend(order_faults(runbook, &constraints));
        findings.extend(
            renames.into_iter().filter(|rename| rename.stack.as_ref().is_some_and(|stack| runbook.has_step(stack))),
        );
        bench.weigh(findings)?;

        let dropped = revisions.dropped_reads().into_iter().filter(|(_, producer, _)| runbook.has_step(producer));
        let dropped: Vec<_> = dropped.map(DroppedRead::from).collect();
        self.look_ahead(base.as_ref(), &dropped).await?;
        states.iter().for_each(|(id, mark)| self.window.remember(mark, &baseline.rows[id].digests));
        self.record(Event::Opened { binding: bind(bench, runbook, base.map(|base| base.commit), dropped)?, states })
    }

    /// A window that waits at its first gate keeps its base, even if the branch that named it has moved on.
    fn base(&self, before: &History) -> Result<Option<BaseTree<'a>>> {
        let Some(written) = &self.runbook.base else { return Ok(None) };
        let is_waiting = matches!(before.standstill, Standstill::Paused);
        let pinned = before
            .binding
            .as_ref()
            .and_then(|binding| binding.base.as_ref())
            .filter(|(text, _)| is_waiting && *text == written.value);
        self.bench.base_tree(pinned.map_or(written, |(_, commit)| commit)).map(Some).map_err(|mut failure| {
            for finding in failure.0.iter_mut().filter(|finding| finding.code == Code::UnknownBase) {
                (finding.file, finding.line) = (Some(self.runbook.source.name.to_string()), Some(written.line));
            }
            failure
        })
    }

    fn unchecked(&self, baseline: &Baseline) -> Option<Finding> {
        let is_unchecked =
            |id: &&String| !baseline.rows[*id].new && !self.runbook.baseline.contains_key(&id.to_string().into());
        let unchecked: Vec<_> = baseline.rows.keys().filter(is_unchecked).collect();
        unchecked.first().map(|first| {
            Finding::warning(Code::BaselineUnchecked, format!("nothing shows that {} was clean before this change", join(&unchecked)))
                .stack(first)
                .hint("Somebody else's unapplied change would ride along, so read each plan. Setting `base` lets tforch check.")
        })
    }

    /// The outputs in the window's states, and in those outside it from which a step reads an output that is new since base.
    async fn published(&self, baseline: &Baseline, base: Option<&BaseTree<'_>>) -> BTreeMap<String, BTreeSet<String>> {
        let mut published = baseline.published();
        let revisions =
            Revisions { head: &self.bench.project.estate, base: base.map(|base| &base.estate), published: &published };
        let awaited = constraints(&revisions, &BTreeMap::new())
            .0
            .into_iter()
            .filter(|edge| edge.rule == Rule::ReadsAdded && self.runbook.has_step(&edge.consumer));
        let stacks = self.runbook.stacks();
        let outside: BTreeSet<_> =
            awaited.map(|edge| edge.producer).filter(|producer| !stacks.contains(&producer.as_str())).collect();
        let states = self.bench.each(&outside, async |id| self.bench.pull(self.bench.project.stack(id)).await).await;
        for (id, state) in outside.into_iter().zip(states) {
            // The consumer may be allowed to read a state that cannot be opened here. Its own plan will tell.
            let declared = || self.bench.project.stack(&id).outputs.keys().map(|name| name.to_string()).collect();
            published
                .insert(id.clone(), state.map_or_else(|_| declared(), |state| state.outputs.into_keys().collect()));
        }
        published
    }

    /// Plans and judges each later step that reads from no earlier one, and checks the code of the others.
    async fn look_ahead(&self, base: Option<&BaseTree<'_>>, dropped: &[DroppedRead]) -> Result<()> {
        let (bench, runbook) = (self.bench, self.runbook);
        let changed = base.map(|base| base.repo.changed_since(&base.commit)).transpose()?;
        let is_edited = |id: &str| {
            changed.as_ref().map(|changed| !bench.sources.among(bench.project.stack(id), changed).is_empty())
        };
        let is_worth_it = |id: &&str| {
            if runbook.has_step(id) {
                is_edited(id) != Some(false) || !self.reads_a_step(id)
            } else {
                is_edited(id) == Some(true)
            }
        };
        // The first step's real plan comes next anyway.
        let stacks: Vec<_> = runbook.stacks().into_iter().skip(1).filter(is_worth_it).collect();
        if stacks.is_empty() {
            return Ok(());
        }
        bench.observer.notify(Progress::Stage(Stage::LookAhead { stacks: stacks.len() }));
        let look = async |id: &str| match runbook.steps.iter().position(|step| step.stack() == id) {
            _ if runbook.has_step(id)
                && (self.reads_a_step(id) || bench.workdir(bench.project.stack(id)).await?.lacks_workspace()) =>
            {
                bench.validate(bench.project.stack(id)).await.map(|()| Vec::new())
            }
            Some(index) => self.preview_step(index, dropped).await,
            None => self.preview_watched(id).await,
        };
        let findings =
            bench.each(stacks, look).await.into_iter().flat_map(|looked| looked.unwrap_or_else(|failure| failure.0));
        bench.weigh(findings.collect())
    }

    /// Whether an earlier step may change what the stack's first step reads.
    fn reads_a_step(&self, id: &str) -> bool {
        let (estate, stack) = (&self.bench.project.estate, self.bench.project.stack(id));
        let mut earlier = self
            .runbook
            .steps
            .iter()
            .take_while(|step| step.stack() != id)
            .map(|step| self.bench.project.stack(step.stack()));
        let could_read = |producer: &crate::estate::Stack| {
            stack.references.iter().any(|reference| reference.location.may_be(&producer.location, &[]))
        };
        stack.has_unscanned_modules
            || earlier.any(|producer| estate.edge(id, &producer.id).is_some() || could_read(producer))
    }

    async fn preview_step(&self, index: usize, dropped: &[DroppedRead]) -> Result<Vec<Finding>> {
        let step = &self.runbook.steps[index];
        let stack = self.bench.project.stack(step.stack());
        match self.bench.plan(stack, &PlanRequest { variables: Self::variables(step), ..Default::default() }).await {
            Ok(plan) => Ok(self
                .with_checks(index, dropped, |checks| checks.plan(&plan, &plan.outputs))
                .into_iter()
                .filter(Finding::is_error)
                .collect()),
            // Sound code may yet fail for want of something that an earlier step makes and a data source looks up.
            Err(failure) if failure.has(Code::PlanFailed) => {
                self.bench.validate(stack).await?;
                let hint = "Unless an earlier step makes what is missing, the window will stop there.";
                let soften = |finding: Finding| {
                    Finding { severity: Severity::Warning, message: format!("{} yet", finding.message), ..finding }
                        .step(step.id())
                        .hint(hint)
                };
                Ok(failure.0.into_iter().map(soften).collect())
            }
            Err(failure) => Err(failure),
        }
    }

    /// A watched stack whose own code has changed would fail the closing audit.
    async fn preview_watched(&self, id: &str) -> Result<Vec<Finding>> {
        let stack = self.bench.project.stack(id);
        if self.runbook.out_of_scope.iter().any(|entry| &**entry.stack == id) {
            return Ok(Vec::new());
        }
        let hint =
            "A watched stack's plan must stay empty. Make it a step, or take its change out of the working tree.";
        let plan = self.bench.plan(stack, &PlanRequest::default()).await.map_err(|mut failure| {
            failure
                .0
                .iter_mut()
                .filter(|finding| finding.code == Code::PlanFailed)
                .for_each(|finding| finding.hint = Some(hint.into()));
            failure
        })?;
        let substance = noise_of(None, stack).substance(&plan);
        let finding = Finding::error(
            Code::NotConverged,
            format!("{id} is only watched, but its code has changed and its plan is not empty"),
        );
        Ok((!substance.is_empty())
            .then(|| finding.stack(id).evidence(describe(&substance, &self.bench.secrets.borrow())).hint(hint))
            .into_iter()
            .collect())
    }
}
