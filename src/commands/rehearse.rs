//! `rehearse`: every step's plan, with no window opened and no record made.

use crate::checks::Revisions;
use crate::executor::{Executor, Observer};
use crate::finding::{Failure, Finding, Result};
use crate::ids::StepId;
use crate::journal::{DroppedRead, Rehearsal};
use crate::rehearsal::Method;
use crate::window::{Records, SpecRehearsal, Window, read_state, validate};

/// Of a window that is part-way through, the steps that are still to come.
pub async fn rehearse_runbook(
    window: &Window,
    base: Option<&str>,
    observer: &dyn Observer,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let (project, spec) = (window.project()?, &window.spec);
    let executor = &window.executor(&project, observer)?;
    executor.engines_of(&spec.stack_ids())?;
    let applied: Vec<_> = spec.stack_ids().into_iter().filter(|id| spec.has_step(id)).collect();
    let state = read_state(window).await?;
    let is_done = |id: &StepId| state.has_applied() && !state.is_closed() && state.is_finished(id);

    let revision = base.or(spec.base.as_deref().map(String::as_str));
    let (base, published) = (revision.map(|revision| project.code_at(revision)).transpose()?, Default::default());
    let records =
        if spec.has_bases { Records::for_window(window, &executor.session).await? } else { Records::default() };
    let recorded = &records.dropped_reads(&project.graph);
    let revisions = Revisions { recorded, ..Revisions::new(&project.graph, base.as_ref(), &published) };
    let dropped: Vec<DroppedRead> = revisions.dropped_reads();
    let mut validation = validate(&window.spec, &revisions, &dropped, &|step| !is_done(step.id()));
    let mut findings = Failure::if_errors(std::mem::take(&mut validation.structure))?;
    let plans = SpecRehearsal::of(spec, executor, |id| !is_done(id), Method::default(), None).await?;
    let (rehearsal, found) = plans.judge(&executor.session, &dropped, false);
    findings.extend(validation.beyond(&found));
    findings.extend(base.iter().flat_map(|base| base.version_notes(&project, &applied)).chain(found));
    Ok((rehearsal, findings))
}
