//! A backup before each apply, and what the backups tell of the states before the window.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::context::Context;
use crate::executor::{BackupReason, Backups};
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::StateVersion;
use crate::spec::ApplyStep;
use crate::tf::{Published, State};

/// Gives the backup's path from the root, or nothing if there is no state yet.
pub async fn back_up(cx: &Context<'_>, step: &ApplyStep, stack: &Stack, state: &State) -> Result<Option<String>> {
    let cause = BackupReason { window: Some(cx.spec.name.value.clone()), step: Some(step.id().clone()), reason: None };
    let backups = Backups { project: cx.project, stack };
    let backup = backups.take(cx.executor, state, cause, None).await?;
    backups.prune().await;
    if !cx.state().has_begun(step.id()) {
        let earlier = State::parse(state.text.as_bytes()).unwrap_or_default();
        cx.earlier_states.borrow_mut().insert(step.id().clone(), earlier.into());
    }
    Ok(backup.map(|backup| backup.file))
}

/// Reads the backups of earlier runs. That also teaches the secrets which consumers still hold and steps have replaced.
pub async fn recall_earlier_states(cx: &Context<'_>) {
    for step in cx.spec.applies().filter(|step| cx.opens(step.stack())) {
        let Some(first) = cx.state().step(step.id()).applies.into_iter().next() else { continue };
        let backups = Backups { project: cx.project, stack: cx.stack(step) };
        let state = match first.backup {
            Some(file) => backups.read(cx.executor, &cx.window.root.join(file)).await.ok(),
            None => Some(State::default()),
        };
        cx.earlier_states.borrow_mut().extend(state.map(|state| (step.id().clone(), state.into())));
    }
}

/// Where the backup is on another machine, the journal's digests tell which outputs have changed since. A stand-in
/// takes the place of each old value. A secret one has no digest, and is taken to be as its step asserts.
pub fn recall_outputs(cx: &Context<'_>, step: &ApplyStep, now: &State) {
    let first = cx.state().step(step.id()).applies.into_iter().next();
    let Some(before) = first.map(|apply| apply.before.outputs).filter(|it| !it.is_empty()) else { return };
    let earlier = |(name, digest): (String, String)| {
        let present = now.outputs.get(&name).map(|output| &output.value);
        let is_same = |value: &Json| match digest.is_empty() {
            true => step.outputs.changed.iter().all(|asserted| asserted.value != name),
            false => StateVersion::output_digest(value) == digest,
        };
        let value = match present {
            Some(value) if is_same(value) => value.clone(),
            Some(list @ Json::Array(_)) => json!([list]),
            Some(map @ Json::Object(_)) => json!({"": map}),
            other => json!(format!("not {other:?}")),
        };
        (name, Published { value, kind: Json::Null, sensitive: true })
    };
    let stand_in = || State { outputs: before.into_iter().map(earlier).collect(), ..State::default() }.into();
    cx.earlier_states.borrow_mut().entry(step.id().clone()).or_insert_with(stand_in);
}

/// The state before the step's first apply, if it has had one and the backup is still there.
pub fn state_before_first_apply(cx: &Context<'_>, step: &ApplyStep) -> Option<Rc<State>> {
    cx.earlier_states.borrow().get(step.id()).filter(|_| cx.state().has_begun(step.id())).cloned()
}
