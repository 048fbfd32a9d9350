//! `plan`: what `apply` would show and refuse, with no window opened and no lock taken.

use super::survey::Selector;
use crate::checks::Revisions;
use crate::executor::{Engines, Observer};
use crate::finding::{Finding, Result};
use crate::journal::{DroppedRead, JournalStore, Permissions, Rehearsal, Selected, StackSelection};
use crate::project::{Project, Sources};
use crate::rehearsal::Method;
use crate::window::{
    Baseline, BaselineMode, BaselineRequest, Records, SpecRehearsal, Window, overlaps, validate, with_fitting_hint,
};

pub async fn plan(
    project: &Project,
    selection: &StackSelection,
    permissions: &Permissions,
    observer: &dyn Observer,
) -> Result<(Rehearsal, Vec<Finding>)> {
    let (store, sources) = (JournalStore::of(project), Sources::new(project, None)?);
    let records = &Records::load(&store, project, &sources).await?;
    let selector = Selector::new(project, sources, records, selection)?;
    let seeds = selector.seeds(None);
    if seeds.is_empty() {
        return Ok((Rehearsal::default(), selector.remarks(&[])));
    }
    let executor = &Engines::new(project, None, None, observer)?;
    // Whoever asks for a plan wants a fresh one. `apply` may take it over.
    let method = Method { keeps: true, plans_once: true, ..Method::default() };
    let blank = Selected { selection: selection.clone(), permissions: permissions.clone(), ..Selected::default() };
    let survey = selector.survey(executor, seeds, method, blank, None).await?;
    let window = Window::everyday(&survey.selected, &project.root, store, &project.options, "");
    let (spec, session) = (&window.spec, &executor.session);
    let plans = SpecRehearsal::of(spec, executor, |_| true, method, survey.rehearsed.as_ref()).await?;
    let request = BaselineRequest { executor, spec, records, base: None, mode: BaselineMode::Look };
    let baseline = Baseline::take(request, &spec.stack_ids(), Some(&plans.rehearsed)).await?;

    let (published, recorded) = (baseline.published(), records.dropped_reads(&project.graph));
    let revisions = Revisions { recorded: &recorded, ..Revisions::new(&project.graph, None, &published) };
    let dropped: Vec<DroppedRead> = revisions.dropped_reads();
    let ((rehearsal, found), (_, unattended)) =
        (plans.judge(session, &dropped, false), plans.judge(session, &dropped, true));
    let is_told = |it: &Finding| {
        found.iter().any(|other| (other.code, &other.stack, &other.address) == (it.code, &it.stack, &it.address))
    };
    let to_allow: Vec<_> =
        unattended.into_iter().filter(|it| it.is_error() && !is_told(it)).map(Finding::into_warning).collect();
    let mut others = window.store.windows().await?;
    others.retain(|other| other.window_state().everyday.as_ref().is_none_or(|it| it.selected.selection != *selection));
    let busy = overlaps(&window, |id| spec.has_step(id), &others).into_iter().map(Finding::into_warning).collect();
    let invalid = validate(spec, &revisions, &dropped, &|_| true).beyond(&found);
    let findings = [survey.findings.clone(), baseline.findings, invalid, found, to_allow, busy].concat();
    Ok((rehearsal, findings.into_iter().map(|finding| with_fitting_hint(spec, finding)).collect()))
}
