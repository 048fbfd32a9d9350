//! A window that no one machine can open whole: each stack has its baseline, rehearsal and step under its own
//! credentials, and the journal carries the results from one to the next.

use super::Window;
use super::binding::basis;
use super::launch::queued;
use crate::checks::{Revisions, scan_faults};
use crate::executor::{Observer, Workbench};
use crate::finding::{Code, Failure, Finding, Place, Result, shell_word};
use crate::journal::{DroppedRead, Event, Phase, Rehearsal, StackBaseline, StepRehearsal, WindowState};
use crate::project::Project;
use crate::rehearsal::{Role, Terms, rehearse, report};
use crate::window::baseline::{Baseline, BaselineRequest, Yardstick};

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

    pub(super) fn refuse_out_of_turn(&self, history: &WindowState, turn: usize) -> Result<()> {
        let unfinished = self.runbook.steps[..turn].iter().find(|step| history.phase(step.id()) != Phase::Finished);
        let Some(first) = unfinished else {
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
    fn past_opening(&self, history: &WindowState) -> Option<Finding> {
        let message =
            format!("the window {} has begun, so its baseline and its rehearsal stand", self.runbook.name.value);
        (history.has_applied() || history.is_closed()).then(|| Finding::note(Code::NotItsTurn, message))
    }

    /// `whole` is this window, or the one whose way back it is.
    async fn file(&self, whole: &Window, bench: &Workbench<'_>, event: Event) -> Result<()> {
        let attempt = async || {
            let _lease = self.back_to.as_ref().map(|_| whole.claim_window()).transpose()?;
            let (_claim, mut journal) = self.claim_window()?;
            self.past_opening(journal.history()).map_or_else(|| journal.append(event.clone()), |_| Ok(()))
        };
        queued(bench.observer, &bench.interrupt, attempt).await
    }

    /// Takes one stack's baseline as `run` would, and records it in the journal.
    pub async fn examine_stack(&self, typed: &str, observer: &dyn Observer) -> Result<Baseline> {
        self.open_way_back()?.as_ref().unwrap_or(self).examine_within(self, typed, observer).await
    }

    fn open_way_back(&self) -> Result<Option<Window>> {
        let history = self.history()?;
        Ok(self.way_back(&history)?.filter(|_| !history.is_closed()))
    }

    async fn examine_within(&self, whole: &Window, typed: &str, observer: &dyn Observer) -> Result<Baseline> {
        let (project, runbook, id) = (self.project()?, &self.runbook, self.find_stack(typed)?);
        if let Some(note) = self.past_opening(&self.history()?) {
            return Ok(Baseline { findings: vec![note], ..Baseline::default() });
        }
        let bench = Workbench::new(&project, Some(&runbook.source.name), None, observer)?;
        bench.engines_of(&[id])?;
        let base = runbook.base.as_ref().map(|base| bench.project.check_out(base)).transpose()?;
        let mut baseline = self.take_alone(&bench, id, base.as_ref().map_or(Yardstick::None, Yardstick::Base)).await?;
        let identity = if runbook.has_step(id) { bench.identity(project.stack(id)).await? } else { None };
        let examination = StackBaseline {
            basis: basis(&bench, runbook, base.as_ref().map(|base| &*base.commit)),
            window: runbook.name.value.clone(),
            owner: runbook.owner.clone().or_else(|| Some(project.operator())),
            state: bench.seen.borrow().get(id).cloned(),
            identity,
            errors: baseline.findings.iter().filter(|finding| finding.is_error()).cloned().collect(),
        };
        self.file(whole, &bench, Event::Examined { stack: id.into(), examination }).await?;
        baseline.findings.extend(project.warning_of_local_journal());
        Ok(baseline)
    }

    pub(super) async fn take_alone(
        &self,
        bench: &Workbench<'_>,
        id: &str,
        yardstick: Yardstick<'_>,
    ) -> Result<Baseline> {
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
        self.open_way_back()?.as_ref().unwrap_or(self).rehearse_within(self, typed, observer).await
    }

    async fn rehearse_within(
        &self,
        whole: &Window,
        typed: &str,
        observer: &dyn Observer,
    ) -> Result<(Rehearsal, Vec<Finding>)> {
        let (project, runbook, index) = (self.project()?, &self.runbook, self.find_step("--step", typed)?);
        let (history, own) = (self.history()?, runbook.steps[index].stack());
        if let Some(note) = self.past_opening(&history) {
            return Ok((history.rehearsal.unwrap_or_default(), vec![note]));
        }
        let bench = Workbench::new(&project, Some(&runbook.source.name), None, observer)?;
        bench.engines_of(&[own])?;
        Failure::if_errors(scan_faults(&project.graph, &[own], &[]))?;
        let base = self.base().map(|revision| project.code_at(revision)).transpose()?;
        let basis = basis(&bench, runbook, base.as_ref().map(|base| &*base.commit));
        let mut parts = self.parts();
        parts.truncate(index + 1);
        for (at, part) in parts[..index].iter_mut().enumerate() {
            part.role = Role::Elsewhere;
            part.recorded = history.rehearsed.get(&at).filter(|it| it.basis == basis);
            if part.recorded.is_none() && (part.stack == own || project.graph.edge(own, part.stack).is_some()) {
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
            head: &project.graph,
            base: base.as_ref().map(|base| &base.graph),
            published: &Default::default(),
        };
        let dropped: Vec<DroppedRead> = revisions.dropped_reads();
        let rehearsed = rehearse(&bench, parts).await?;
        let judge = |is_unattended| {
            report(&bench, &rehearsed, &order, Terms { runbook: Some(runbook), dropped_reads: &dropped, is_unattended })
        };
        let ((shown, findings), (_, unattended)) = (judge(false), judge(true));
        let Some(step) = shown.steps.last().cloned() else { return Ok((shown, findings)) };
        let later: Vec<_> = runbook.steps[index + 1..].iter().map(|step| step.stack()).collect();
        let forecast = rehearsed.forecast_for_others(index, &later, &bench.secrets.borrow());
        let point_of_no_return = shown.point_of_no_return.clone();
        let piece =
            StepRehearsal { basis, index, step, point_of_no_return, forecast, findings: findings.clone(), unattended };
        self.file(whole, &bench, Event::StepRehearsed { rehearsal: piece.into() }).await?;
        Ok((shown, findings.into_iter().chain(project.warning_of_local_journal()).collect()))
    }
}
