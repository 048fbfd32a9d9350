//! `rehearse`: every step's plan, with no window opened and no record made.

use std::collections::BTreeMap;

use super::Window;
use crate::checks::Revisions;
use crate::executor::{Observer, Workbench};
use crate::finding::{Failure, Finding, Result};
use crate::journal::{DroppedRead, Phase, Rehearsal};
use crate::rehearsal::{RehearsalStep, Role, Terms, rehearse, report};
use crate::sandbox::version_note;
use crate::window::validate::same_subject;

impl Window {
    /// Of a window that is part-way through, the steps that are still to come.
    pub async fn rehearse(&self, base: Option<&str>, observer: &dyn Observer) -> Result<(Rehearsal, Vec<Finding>)> {
        let (project, runbook) = (self.project()?, &self.runbook);
        let bench = Workbench::new(&project, Some(&runbook.source.name), None, observer)?;
        bench.engines_of(&runbook.stacks())?;
        let applied: Vec<_> = runbook.stacks().into_iter().filter(|id| runbook.has_step(id)).collect();
        let history = self.history()?;
        let is_done = |id: &str| history.has_applied() && !history.is_closed() && history.phase(id) == Phase::Finished;

        let (base, published) =
            (base.or(self.base()).map(|revision| project.code_at(revision)).transpose()?, BTreeMap::new());
        let revisions =
            Revisions { head: &project.graph, base: base.as_ref().map(|base| &base.graph), published: &published };
        let dropped: Vec<DroppedRead> = revisions.dropped_reads();
        let mut validation = self.validate(&revisions, &dropped, &|step| !is_done(step.id()));
        let mut findings = Failure::if_errors(std::mem::take(&mut validation.structure))?;
        let (rehearsal, found) = self.rehearse_steps(&bench, &dropped, false, |id| !is_done(id)).await?;
        let is_new = |fault: &Finding| !found.iter().any(|it| same_subject(it, fault) && it.severity <= fault.severity);
        findings.extend(validation.before_plans().into_iter().filter(is_new));
        for (base, id) in base.iter().flat_map(|base| applied.iter().map(move |id| (base, id))) {
            findings.extend(
                base.version_changes(&project, project.stack(id)).iter().map(|change| version_note(id, change)),
            );
        }
        findings.extend(found);
        Ok((rehearsal, findings))
    }

    pub(super) fn parts(&self) -> Vec<RehearsalStep<'_>> {
        let parts = self.runbook.steps.iter().enumerate().map(|(index, step)| RehearsalStep {
            id: step.id().into(),
            stack: step.stack(),
            step: Some((index, step)),
            role: if step.rehearse == Some(false) {
                Role::Unseen("its step has `rehearse: false`")
            } else {
                Role::Planned
            },
            recorded: None,
        });
        parts.collect()
    }

    pub(super) async fn rehearse_steps(
        &self,
        bench: &Workbench<'_>,
        dropped_reads: &[DroppedRead],
        is_unattended: bool,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(Rehearsal, Vec<Finding>)> {
        let parts = self.parts().into_iter().filter(|part| is_wanted(&part.id));
        let rehearsed = rehearse(bench, parts.collect()).await?;
        let (terms, order) =
            (Terms { runbook: Some(&self.runbook), dropped_reads, is_unattended }, 0..rehearsed.parts.len());
        Ok(report(bench, &rehearsed, &order.collect::<Vec<_>>(), terms))
    }
}
