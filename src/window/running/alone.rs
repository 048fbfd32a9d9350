//! A window that no one machine can open whole: each stack has its baseline, rehearsal and step under its own
//! credentials, and the journal carries the results from one to the next.

use std::collections::BTreeSet;

use super::Window;
use super::binding::{basis, bind_stack};
use super::run::{Run, queued};
use crate::contract::Revisions;
use crate::engine::Plan;
use crate::estate::{Confidence, Stack};
use crate::finding::{Code, Failure, Finding, Place, Result, Severity, join, shell_word};
use crate::journal::{DroppedRead, Event, Examination, History, Mark, Marks, Phase, Rehearsal, StepRehearsal};
use crate::window::baseline::{Baseline, BaselineRequest, Yardstick};
use crate::window::checks::scan_faults;
use crate::window::rehearsal::{self, Role, Terms};
use crate::workbench::{Observer, Progress, Project, Workbench, mark_of};

impl Window {
    /// The command line that does `verb` to one step or stack.
    pub(super) fn command_for(&self, verb: &str, flag: &str, name: &str) -> String {
        format!("{} {flag} {}", self.command(verb), shell_word(name))
    }

    /// Refuses a window that separate jobs could not run, and warns of one that they may run wrongly.
    pub fn fitness_for_jobs(&self, project: &Project) -> Result<Vec<Finding>> {
        let unshared = (!self.archive.is_shared()).then(|| {
            Finding::error(Code::InvalidConfig, "the jobs of a window need a journal that they share")
                .file(crate::config::FILE_NAME)
                .hint("Name a store in tforch.yaml, such as `journal: s3://BUCKET/tforch`.")
        });
        let is_pinned = |base: &str| {
            project.repo.as_ref().and_then(|repo| repo.commit(base)).is_some_and(|it| it.starts_with(base))
        };
        let moving = self.runbook.base.as_ref().filter(|base| !is_pinned(base)).map(|base| {
            Finding::warning(
                Code::UnknownBase,
                format!("the base {} may be another commit by the time that the jobs run", base.value),
            )
            .at(&Place::new(&self.runbook.source.name, base.line))
            .hint("Write the commit's hash, as `plan-window` does.")
        });
        Failure::if_errors(unshared.into_iter().chain(moving).collect())
    }

    /// An apply that has lost its runner is looked at first, whoever comes next.
    pub(super) fn refuse_out_of_turn(&self, history: &History, turn: usize) -> Result<()> {
        let unfinished = self.runbook.steps[..turn].iter().find(|step| history.phase(step.id()) != Phase::Finished);
        let Some(first) = unfinished.filter(|step| !matches!(history.phase(step.id()), Phase::Applying { .. })) else {
            return Ok(());
        };
        let step = self.runbook.steps[turn].id();
        let finding = Finding::error(
            Code::NotItsTurn,
            format!("the step {step} comes after {}, which is not finished", first.id()),
        );
        Err(finding.step(step).hint(format!("Next is:\n{}", self.command_for("run", "--step", first.id()))).into())
    }

    /// A note if the window is past its baseline and its rehearsal, so that a pipeline can be run again from its start.
    fn past_opening(&self, history: &History) -> Option<Finding> {
        let message =
            format!("the window {} has begun, so its baseline and its rehearsal stand", self.runbook.name.value);
        (history.has_applied() || history.is_closed()).then(|| Finding::note(Code::NotItsTurn, message))
    }

    async fn file(&self, bench: &Workbench<'_>, event: Event) -> Result<()> {
        let attempt = async || {
            let (_claim, mut journal) = self.claim_window()?;
            self.past_opening(journal.history()).map_or_else(|| journal.append(event.clone()), |_| Ok(()))
        };
        queued(bench.observer, &bench.interrupt, attempt).await
    }

    /// Takes one stack's baseline as `run` would, and records it in the journal.
    pub async fn examine_stack(&self, typed: &str, observer: &dyn Observer) -> Result<Baseline> {
        let (project, runbook, id) = (self.project()?, &self.runbook, self.find_stack(typed)?);
        if let Some(note) = self.past_opening(&self.history()?) {
            return Ok(Baseline { findings: vec![note], ..Baseline::default() });
        }
        let bench = Workbench::new(&project, Some(&runbook.source.name), None, observer)?;
        bench.engines_of(&[id])?;
        let base = runbook.base.as_ref().map(|base| bench.base_tree(base)).transpose()?;
        let mut baseline = self.take_alone(&bench, id, base.as_ref().map_or(Yardstick::None, Yardstick::Base)).await?;
        let identity = if runbook.has_step(id) { bench.identity(project.stack(id)).await? } else { None };
        let examination = Examination {
            basis: basis(&bench, runbook, base.as_ref().map(|base| &*base.commit)),
            window: runbook.name.value.clone(),
            owner: runbook.owner.clone().or_else(|| Some(project.operator())),
            state: bench.seen.borrow().get(id).cloned(),
            identity,
            errors: baseline.findings.iter().filter(|finding| finding.is_error()).cloned().collect(),
        };
        self.file(&bench, Event::Examined { stack: id.into(), examination }).await?;
        baseline.findings.extend(project.warning_of_local_journal());
        Ok(baseline)
    }

    async fn take_alone(&self, bench: &Workbench<'_>, id: &str, yardstick: Yardstick<'_>) -> Result<Baseline> {
        let (runbook, stacks) = (&self.runbook, &[id]);
        let applied = if runbook.has_step(id) { &stacks[..] } else { &[] };
        let request = BaselineRequest {
            stacks,
            applied,
            yardstick,
            runbook: Some(runbook),
            compares: true,
            lock_timeout: runbook.lock_timeout(),
        };
        let mut baseline = Baseline::take(bench, &request).await?;
        for (finding, row) in
            baseline.findings.iter_mut().filter(|it| it.code == Code::ForeignWrite).zip(baseline.rows.get(id))
        {
            finding.hint = Some(format!(
                "Ask its owners what was applied. Then write serial {} under `baseline` in the runbook.",
                row.serial
            ));
        }
        Ok(baseline)
    }

    /// Rehearses one step on what the earlier ones have recorded, and records it in turn.
    pub async fn rehearse_step(&self, typed: &str, observer: &dyn Observer) -> Result<(Rehearsal, Vec<Finding>)> {
        let (project, runbook, index) = (self.project()?, &self.runbook, self.find_step("--step", typed)?);
        let (history, own) = (self.history()?, runbook.steps[index].stack());
        if let Some(note) = self.past_opening(&history) {
            return Ok((history.rehearsal.unwrap_or_default(), vec![note]));
        }
        let bench = Workbench::new(&project, Some(&runbook.source.name), None, observer)?;
        bench.engines_of(&[own])?;
        Failure::if_errors(scan_faults(&project.estate, &[own], &[]))?;
        let base = self.base().map(|revision| project.code_at(revision)).transpose()?;
        let basis = basis(&bench, runbook, base.as_ref().map(|base| &*base.commit));
        let mut parts = self.parts();
        parts.truncate(index + 1);
        for (at, part) in parts[..index].iter_mut().enumerate() {
            part.role = Role::Elsewhere;
            part.recorded = history.rehearsed.get(&at).filter(|it| it.basis == basis);
            if part.recorded.is_none() && (part.stack == own || project.estate.edge(own, part.stack).is_some()) {
                let message = format!(
                    "{} builds on {}, which has not been rehearsed with this code and runbook",
                    runbook.steps[index].id(),
                    part.id
                );
                return Err(Finding::error(Code::NotItsTurn, message)
                    .hint(format!("First:\n{}", self.command_for("rehearse", "--step", &part.id)))
                    .into());
            }
        }
        let order: Vec<_> = (0..=index).filter(|at| *at == index || parts[*at].recorded.is_some()).collect();
        let revisions = Revisions {
            head: &project.estate,
            base: base.as_ref().map(|base| &base.estate),
            published: &Default::default(),
        };
        let dropped: Vec<_> = revisions.dropped_reads().into_iter().map(DroppedRead::from).collect();
        let rehearsed = rehearsal::rehearse(&bench, parts).await?;
        let report = |is_unattended| {
            rehearsal::report(
                &bench,
                &rehearsed,
                &order,
                Terms { runbook: Some(runbook), dropped_reads: &dropped, is_unattended },
            )
        };
        let ((shown, findings), (_, unattended)) = (report(false), report(true));
        let Some(step) = shown.steps.last().cloned() else { return Ok((shown, findings)) };
        let forecast = rehearsed.outcomes[index].forecast_for_others(project.stack(own), &bench.secrets.borrow());
        let point_of_no_return = shown.point_of_no_return.clone();
        let piece =
            StepRehearsal { basis, index, step, point_of_no_return, forecast, findings: findings.clone(), unattended };
        self.file(&bench, Event::StepRehearsed { rehearsal: piece.into() }).await?;
        Ok((shown, findings.into_iter().chain(project.warning_of_local_journal()).collect()))
    }
}

impl Run<'_> {
    /// Adds the states that other runners have examined, and gives what speaks against them.
    pub fn gather_baseline(&self, before: &History, basis: &str, states: &mut Marks) -> Vec<Finding> {
        let (mut findings, mut unseen) = (Vec::new(), Vec::new());
        let was_opened = before.bound().is_some_and(|binding| binding.basis == basis);
        for id in self.runbook.stacks().into_iter().filter(|id| !self.opens(id)) {
            let examined = before.examined.get(id).filter(|it| it.basis == basis);
            let again = self.window.command_for("baseline", "--stack", id);
            for error in examined.iter().flat_map(|it| &it.errors) {
                findings
                    .push(error.clone().hint(format!("{} Then:\n{again}", error.hint.as_deref().unwrap_or_default())));
            }
            match examined.map_or(before.baseline.get(id).filter(|_| was_opened), |it| it.state.as_ref()) {
                Some(mark) => drop(states.insert(id.into(), mark.clone())),
                None => unseen.extend(examined.is_none().then_some((id, again))),
            }
        }
        findings.extend(unseen.first().map(|(first, _)| {
            let message = format!("no baseline of {} has been taken with this code and runbook", join(unseen.iter().map(|(id, _)| id)));
            let commands: Vec<_> = unseen.iter().map(|(_, command)| command.as_str()).collect();
            let hint = format!("Each is compared with the runbook's serial only at its turn. To check it now, with its own credentials:\n{}", commands.join("\n"));
            Finding::warning(Code::BaselineUnchecked, message).stack(first).hint(hint)
        }));
        findings
    }

    /// The steps that were rehearsed one by one, judged as one rehearsal.
    pub fn gather_rehearsal(&self, before: &History, basis: &str) -> Result<Option<Rehearsal>> {
        let pieces: Vec<_> = before.rehearsed.values().filter(|piece| piece.basis == basis).collect();
        if pieces.is_empty()
            && before.rehearsal.is_some()
            && before.bound().is_some_and(|binding| binding.basis == basis)
        {
            return Ok(before.rehearsal.clone());
        }
        let rehearsal = Rehearsal {
            steps: pieces.iter().map(|piece| piece.step.clone()).collect(),
            point_of_no_return: pieces.iter().find_map(|piece| piece.point_of_no_return.clone()),
        };
        let found =
            pieces.iter().flat_map(|piece| if self.options.auto_approve { &piece.unattended } else { &piece.findings });
        let again = |finding: &Finding| match finding.severity {
            Severity::Error => finding
                .clone()
                .hint(format!("{} Then rehearse the steps again.", finding.hint.as_deref().unwrap_or_default())),
            _ => finding.clone(),
        };
        let mut findings: Vec<_> = found.map(again).collect();
        let missing: Vec<_> = self
            .runbook
            .steps
            .iter()
            .map(|step| step.id())
            .filter(|id| rehearsal.steps.iter().all(|it| it.id != *id))
            .collect();
        let commands: Vec<_> = missing.iter().map(|id| self.window.command_for("rehearse", "--step", id)).collect();
        findings.extend(missing.first().map(|first| {
            Finding::warning(
                Code::RehearsalInconclusive,
                format!("no rehearsal of {} has been made with this code and runbook", join(&missing)),
            )
            .step(first)
            .hint(format!(
                "The window may stop part-way. To see their plans first, each with its own credentials:\n{}",
                commands.join("\n")
            ))
        }));
        if !pieces.is_empty() {
            self.bench.observer.notify(Progress::Rehearsed(&rehearsal));
        }
        self.bench.weigh(findings).map(|()| (!pieces.is_empty()).then_some(rehearsal))
    }

    /// Completes the binding of a stack that was bound from afar.
    pub async fn join(&self, stack: &Stack) -> Result<()> {
        let (expected, was_seen) =
            self.with_history(|it| (it.expected.get(&stack.id).cloned(), it.baseline.contains_key(&stack.id)));
        let Some(known) = self.bound_stack(&stack.id).filter(|bound| bound.provisional || expected.is_none()) else {
            return Ok(());
        };
        let bound = bind_stack(self.bench, self.runbook, stack, known).await?;
        let state = match expected {
            Some(mark) => mark,
            // A decision to go forward has accepted it as it is.
            None if was_seen => mark_of(&self.bench.pull(stack).await?),
            None => {
                self.bench.weigh(self.window.take_alone(self.bench, &stack.id, Yardstick::None).await?.findings)?;
                mark_of(&self.bench.pull(stack).await?)
            }
        };
        self.record(Event::Joined { stack: bound, state })
    }

    /// A producer's state is not opened here, but the plan shows its outputs, which must be those that the window left.
    pub fn moved_producers(&self, stack: &Stack, plan: &Plan) -> Vec<Finding> {
        let moved = |read: &crate::engine::StateRead| {
            let named = stack.references.iter().filter(|reference| *reference.name == read.name);
            let producers: BTreeSet<_> = named.flat_map(|reference| reference.producers()).collect();
            let id = producers
                .first()
                .filter(|id| producers.len() == 1 && !self.opens(id) && !read.address.ends_with(']'))?;
            let edge =
                self.bench.project.estate.edge(&stack.id, id).filter(|edge| edge.confidence == Confidence::Exact)?;
            let (seen, mark) =
                (read.outputs.as_ref()?, self.with_history(|history| history.expected.get(*id).cloned())?);
            let differs = |(name, digest): &(&String, &String)| {
                !digest.is_empty() && edge.may_read(name).is_some() && Mark::output_digest(&seen[name]) != **digest
            };
            let evidence: Vec<_> =
                mark.outputs.iter().filter(differs).map(|(name, _)| format!("output.{name} was changed")).collect();
            let message = format!("someone else wrote to the state of {id}{}", self.bench.project.stack(id).owned_by());
            let finding = Finding::error(Code::ForeignWrite, message)
                .stack(id)
                .hint("Ask its owners what was applied, and check that no pipeline is running.");
            (!evidence.is_empty()).then(|| finding.evidence(evidence))
        };
        plan.state_reads.iter().filter_map(moved).collect()
    }
}
