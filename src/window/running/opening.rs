//! Everything that can be known before the first apply, checked before it.

use std::collections::{BTreeMap, BTreeSet};

use super::binding::{base_readers, basis, bind, bind_from_afar, bind_stack};
use super::run::Run;
use crate::checks::{Revisions, Rule, describe, order_constraints, scan_faults};
use crate::executor::Progress;
use crate::finding::{Code, Failure, Finding, Result, join};
use crate::journal::{DroppedRead, Event, Halt, PinnedInputs, PinnedStack, Rehearsal, StateVersions, WindowState};
use crate::sandbox::{BaseCheckout, version_note};
use crate::tf::PlanRequest;
use crate::window::baseline::{Baseline, BaselineRequest, Yardstick, tolerances_of};

impl<'a> Run<'a> {
    pub async fn open(&self, before: &WindowState) -> Result<()> {
        let (bench, runbook, graph) = (self.bench, self.runbook, &self.bench.project.graph);
        let stacks = runbook.stacks();
        let (applied, watched): (Vec<&str>, Vec<&str>) = stacks.iter().partition(|id| runbook.has_step(id));
        // No engine is started on code that cannot be read. The warnings come with the rest of the validation.
        Failure::if_errors(scan_faults(graph, &applied, &watched))?;
        let base = self.base(before)?;
        self.check_hours()?;
        self.preflight().await?;

        let yardstick = base.as_ref().map_or(Yardstick::None, Yardstick::Base);
        let opened: Vec<_> = stacks.iter().copied().filter(|id| self.opens(id)).collect();
        let request = BaselineRequest {
            stacks: &opened,
            applied: &applied,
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
        let mut states: StateVersions = bench
            .seen
            .borrow()
            .iter()
            .filter(|(id, _)| opened.contains(&id.as_str()))
            .map(|(id, mark)| (id.clone(), mark.clone()))
            .collect();
        findings.extend(self.unchecked(&baseline).filter(|_| base.is_none()));
        findings.extend(bench.sources.unpublished(&applied)?);
        let basis = self.only.map(|_| basis(bench, runbook, base.as_ref().map(|base| &*base.commit)));
        findings.extend(basis.iter().flat_map(|basis| self.gather_baseline(before, basis, &mut states)));

        let published = self.published(&states, base.as_ref()).await;
        let revisions = Revisions { head: graph, base: base.as_ref().map(|base| &base.graph), published: &published };
        let mut dropped: Vec<DroppedRead> = revisions.dropped_reads();
        dropped.retain(|read| runbook.has_step(&read.producer));
        findings.extend(self.window.validate(&revisions, &dropped, &|_| true).before_plans());
        bench.fail_on_errors(findings)?;

        let changed = base.as_ref().map(|base| base.repo.changed_since(&base.commit)).transpose()?.unwrap_or_default();
        // A plan in the working tree must not come upon the shadow tree, as a `fileset` over the root would.
        let versions = |id: &&'_ str| {
            base.iter().flat_map(|base| base.version_changes(bench.project, bench.project.stack(id))).collect()
        };
        let versions: BTreeMap<&str, Vec<String>> = applied.iter().map(|id| (*id, versions(id))).collect();
        bench.fail_on_errors(
            versions.iter().flat_map(|(id, changes)| changes.iter().map(|it| version_note(id, it))).collect(),
        )?;
        let is_new = |id: &&str| {
            runbook.steps_of(id).any(|step| step.new)
                || base.as_ref().is_some_and(|base| {
                    !bench.project.stack(id).is_in_another_repository && !base.graph.stacks.contains_key(*id)
                })
        };
        let new: Vec<_> = stacks.iter().copied().filter(is_new).collect();
        let base_readers = base.as_ref().map(|base| base_readers(runbook, graph, &base.graph)).unwrap_or_default();
        let (commit, former_ids) = base.map(|base| (base.commit, base.former_ids)).unzip();
        self.preview_watched_stacks(&changed, &watched).await?;
        // With one step there is nothing to foresee: its real plan comes next anyway.
        let rehearsal = match &basis {
            _ if !self.options.rehearses || runbook.steps.len() == 1 => None,
            Some(basis) => self.gather_rehearsal(before, basis)?,
            None => Some(self.rehearse(&dropped).await?),
        };
        baseline.rows.iter().for_each(|(id, row)| self.window.remember(&states[id], &row.digests));
        let mut bound = Vec::new();
        for stack in stacks.iter().map(|id| bench.project.stack(id)) {
            // A plan that waits at the first gate was made, and perhaps approved, as the account of that time.
            let waiting = before.binding.iter().filter(|_| before.at_gate().is_some()).flat_map(|it| &it.stacks);
            let examined = before.examined.get(&stack.id).filter(|it| Some(&it.basis) == basis.as_ref());
            let identity = waiting
                .filter(|it| it.id == stack.id)
                .find_map(|it| it.identity.clone())
                .or_else(|| examined?.identity.clone());
            let identity = self.window.accounts.get(&stack.id).cloned().or(identity);
            let versions = versions.get(&*stack.id).cloned().unwrap_or_default();
            let former_id = former_ids.as_ref().and_then(|ids| ids.get(&stack.id)).cloned();
            let known =
                PinnedStack { identity, versions, former_id, new: new.contains(&&*stack.id), ..PinnedStack::default() };
            bound.push(if self.opens(&stack.id) {
                bind_stack(bench, runbook, stack, known).await?
            } else {
                bind_from_afar(bench, runbook, stack, known)
            });
        }
        let binding = PinnedInputs { base_readers, ..bind(bench, runbook, bound, commit, dropped) };
        self.record(Event::Opened { binding, states })?;
        rehearsal.map_or(Ok(()), |rehearsal| self.record(Event::Rehearsed { rehearsal }))
    }

    /// A window that waits at its first gate keeps its base, even if the branch that named it has moved on.
    fn base(&self, before: &WindowState) -> Result<Option<BaseCheckout<'a>>> {
        let Some(written) = &self.runbook.base else { return Ok(None) };
        let is_waiting = matches!(before.halt, Halt::Paused);
        let pinned = before
            .binding
            .as_ref()
            .and_then(|binding| binding.base.as_ref())
            .filter(|(text, _)| is_waiting && *text == written.value);
        self.bench.project.check_out(pinned.map_or(written, |(_, commit)| commit)).map(Some).map_err(|mut failure| {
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
    async fn published(
        &self,
        states: &StateVersions,
        base: Option<&BaseCheckout<'_>>,
    ) -> BTreeMap<String, BTreeSet<String>> {
        let mut published: BTreeMap<_, BTreeSet<_>> =
            states.iter().map(|(id, mark)| (id.clone(), mark.outputs.keys().cloned().collect())).collect();
        let revisions =
            Revisions { head: &self.bench.project.graph, base: base.map(|base| &base.graph), published: &published };
        let awaited = order_constraints(&revisions, &BTreeMap::new())
            .0
            .into_iter()
            .filter(|edge| edge.rule == Rule::ReadsAdded && self.runbook.has_step(&edge.consumer));
        let stacks = self.runbook.stacks();
        let outside: BTreeSet<_> = awaited
            .map(|edge| edge.producer)
            .filter(|producer| !stacks.contains(&producer.as_str()) && self.opens(producer))
            .collect();
        let states = self.bench.each(&outside, async |id| self.bench.pull(self.bench.project.stack(id)).await).await;
        for (id, state) in outside.into_iter().zip(states) {
            // The consumer may be allowed to read a state that cannot be opened here. Its own plan will tell.
            let declared = || self.bench.project.stack(&id).outputs.keys().map(|name| name.to_string()).collect();
            published
                .insert(id.clone(), state.map_or_else(|_| declared(), |state| state.outputs.into_keys().collect()));
        }
        published
    }

    /// Plans the watched stacks that have been edited.
    async fn preview_watched_stacks(&self, changed: &BTreeSet<String>, watched: &[&str]) -> Result<()> {
        let edited = watched
            .iter()
            .filter(|id| self.opens(id) && !self.bench.sources.among(self.bench.project.stack(id), changed).is_empty());
        let previews = self.bench.each(edited, async |id| self.preview_watched(id).await).await;
        self.bench.fail_on_errors(
            previews.into_iter().flat_map(|preview| preview.unwrap_or_else(|failure| failure.0)).collect(),
        )
    }

    async fn rehearse(&self, dropped: &[DroppedRead]) -> Result<Rehearsal> {
        let (rehearsal, findings) =
            self.window.rehearse_steps(self.bench, dropped, self.options.auto_approve, |_| true).await?;
        self.bench.observer.notify(Progress::Rehearsed(&rehearsal));
        self.bench.fail_on_errors(findings).map(|()| rehearsal)
    }

    /// A watched stack whose own code has changed would fail the closing audit.
    async fn preview_watched(&self, id: &str) -> Result<Vec<Finding>> {
        let stack = self.bench.project.stack(id);
        if stack.runs_remotely() || self.runbook.out_of_scope.iter().any(|entry| &**entry.stack == id) {
            return Ok(Vec::new());
        }
        let hint =
            "A watched stack's plan must stay empty. Make it a step, or take its change out of the working tree.";
        let plan =
            self.bench.plan(stack, &PlanRequest { for_changes_only: true, ..Default::default() }).await.map_err(
                |mut failure| {
                    failure
                        .0
                        .iter_mut()
                        .filter(|finding| finding.code == Code::PlanFailed)
                        .for_each(|finding| finding.hint = Some(hint.into()));
                    failure
                },
            )?;
        let effective = tolerances_of(None, stack).effective(&plan);
        let finding = Finding::error(
            Code::NotConverged,
            format!("{id} is only watched, but its code has changed and its plan is not empty"),
        );
        Ok((!effective.is_empty())
            .then(|| finding.stack(id).evidence(describe(&effective, &self.bench.secrets.borrow())).hint(hint))
            .into_iter()
            .collect())
    }
}
