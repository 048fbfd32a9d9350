//! Copies of states: a backup before each apply, and digests by which a foreign write can be described.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::Window;
use super::run::Run;
use crate::checks::moved;
use crate::executor::{BackupReason, Backups, Workbench};
use crate::files;
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::{StateVersion, version_of};
use crate::spec::Step;
use crate::tf::{Published, State};

impl Run<'_> {
    /// Gives the backup's path from the root, or nothing if there is no state yet.
    pub async fn back_up(&self, step: &Step, stack: &Stack, state: &State) -> Result<Option<String>> {
        let occasion =
            BackupReason { window: Some(self.runbook.name.value.clone()), step: Some(step.id().into()), reason: None };
        let backups = Backups { project: self.bench.project, stack };
        let backup = backups.take(self.bench, state, occasion).await?;
        backups.prune();
        if self.with_history(|history| history.step(step.id()).applies.is_empty()) {
            self.earlier_states
                .borrow_mut()
                .insert(step.id().into(), State::parse(state.text.as_bytes()).unwrap_or_default().into());
        }
        Ok(backup.map(|backup| backup.file))
    }

    /// Reads the backups of earlier runs. That also teaches the secrets which readers still hold and steps have replaced.
    pub async fn recall_earlier_states(&self) {
        for (step, stack) in
            (0..self.runbook.steps.len()).map(|index| self.step(index)).filter(|(_, stack)| self.opens(&stack.id))
        {
            let Some(first) = self.with_history(|history| history.step(step.id()).applies.into_iter().next()) else {
                continue;
            };
            let state = match first.backup {
                Some(file) => Backups { project: self.bench.project, stack }
                    .read(self.bench, &self.window.root.join(file))
                    .await
                    .ok(),
                None => Some(State::default()),
            };
            self.earlier_states.borrow_mut().extend(state.map(|state| (step.id().into(), state.into())));
        }
    }

    /// Where the backup is on another machine, the journal's digests tell which outputs have changed since. A stand-in
    /// takes the place of each old value. A secret one has no digest, and is taken to be as its step promises.
    pub fn recall_outputs(&self, step: &Step, now: &State) {
        let first = self.with_history(|history| history.step(step.id()).applies.into_iter().next());
        let Some(before) = first.map(|apply| apply.before.outputs).filter(|it| !it.is_empty()) else { return };
        let earlier = |(name, digest): (String, String)| {
            let present = now.outputs.get(&name).map(|output| &output.value);
            let is_same = |value: &Json| match digest.is_empty() {
                true => step.outputs.changed.iter().all(|promised| promised.value != name),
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
        self.earlier_states.borrow_mut().entry(step.id().into()).or_insert_with(stand_in);
    }

    /// The state before the step's first apply, if it has had one and the backup is still there.
    pub fn state_before_first_apply(&self, step: &Step) -> Option<Rc<State>> {
        let has_applied = self.with_history(|history| !history.step(step.id()).applies.is_empty());
        self.earlier_states.borrow().get(step.id()).filter(|_| has_applied).cloned()
    }
}

impl Window {
    fn digests_file(&self, mark: &StateVersion) -> PathBuf {
        self.shelf.folder.join("seen").join(&mark.content)
    }

    /// Keeps the digests of a state that the journal is about to rely on. They only improve a message, so a failure
    /// to write them is none of the window's.
    pub(super) fn remember(&self, mark: &StateVersion, digests: &BTreeMap<String, String>) {
        let path = self.digests_file(mark);
        if !path.exists()
            && self.shelf.folder.exists()
            && files::create_private_dir(&self.shelf.folder.join("seen")).is_ok()
        {
            let _ = std::fs::write(path, serde_json::json!(digests).to_string());
        }
    }

    /// Pulls a state, and fails if it is not where it is expected.
    pub(super) async fn pull_unmoved(
        &self,
        bench: &Workbench<'_>,
        stack: &Stack,
        expected: Option<&StateVersion>,
    ) -> Result<State> {
        let state = bench.pull(stack).await?;
        let Some((expected, finding)) =
            expected.and_then(|expected| Some((expected, moved(stack, expected, &version_of(&state))?)))
        else {
            return Ok(state);
        };
        let then = std::fs::read(self.digests_file(expected))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<BTreeMap<String, String>>(&bytes).ok());
        let Some(then) = then.filter(|_| state.lineage == expected.lineage || expected.lineage.is_none()) else {
            return Err(finding.into());
        };
        let (now, secrets) = (state.digests(), bench.secrets.borrow());
        let difference = |address: &String| match (then.get(address), now.get(address)) {
            (then, now) if then == now => None,
            (None, _) => Some(format!("{} was added", secrets.mask_address(address))),
            (_, None) => Some(format!("{} was removed", secrets.mask_address(address))),
            _ => Some(format!("{} was changed", secrets.mask_address(address))),
        };
        Err(finding
            .evidence(then.keys().chain(now.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(difference))
            .into())
    }
}
