//! Copies of states: a backup before each apply, and digests by which a foreign write can be described.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::Window;
use super::run::Run;
use crate::engine::State;
use crate::estate::Stack;
use crate::files::{self, relative};
use crate::finding::Result;
use crate::journal::Mark;
use crate::runbook::Step;
use crate::window::checks::moved;
use crate::workbench::{Workbench, mark_of};

const VERSION: u32 = 1;

/// Stands beside a backup, which is a plain state file so that `state push` takes it.
#[derive(Serialize)]
struct Label<'a> {
    version: u32,
    stack: &'a str,
    location: String,
    serial: u64,
    lineage: &'a str,
    window: &'a str,
    step: &'a str,
    taken_at: jiff::Timestamp,
}

impl Run<'_> {
    /// Gives the backup's path from the root, or nothing if there is no state yet.
    pub fn back_up(&self, step: &Step, stack: &Stack, state: &State) -> Result<Option<String>> {
        let Some(lineage) = &state.lineage else { return Ok(None) };
        let (folder, taken_at) =
            (self.bench.own.folder(&format!("backups/{}", files::safe_name(&stack.id)))?, jiff::Timestamp::now());
        let name = format!("{}-serial-{}", taken_at.strftime("%Y%m%dT%H%M%S%.3fZ"), state.serial);
        let path = folder.join(format!("{name}.tfstate"));
        files::write_whole(&path, state.text.as_bytes(), 0o600)?;
        let label = Label {
            version: VERSION,
            stack: &stack.id,
            location: stack.location.to_string(),
            serial: state.serial,
            lineage,
            window: &self.runbook.name,
            step: step.id(),
            taken_at,
        };
        files::write_whole(
            &folder.join(format!("{name}.json")),
            &serde_json::to_vec_pretty(&label).map_err(anyhow::Error::from)?,
            0o600,
        )?;
        Ok(Some(relative::of(&self.window.root, &path)))
    }

    /// The state before the step's first apply, if it has had one and the backup is still there.
    pub fn state_before_first_apply(&self, step: &Step) -> Option<State> {
        match self.with_history(|history| history.step(step.id()).applies.into_iter().next())?.backup {
            Some(backup) => State::parse(&std::fs::read(self.window.root.join(backup)).ok()?),
            None => Some(State::default()),
        }
    }
}

impl Window {
    fn digests_file(&self, mark: &Mark) -> PathBuf {
        self.folder.join("seen").join(&mark.content)
    }

    /// Keeps the digests of a state that the journal is about to rely on. They only improve a message, so a failure
    /// to write them is none of the window's.
    pub(super) fn remember(&self, mark: &Mark, digests: &BTreeMap<String, String>) {
        let path = self.digests_file(mark);
        if !path.exists() && self.folder.exists() && files::create_private_dir(&self.folder.join("seen")).is_ok() {
            let _ = std::fs::write(path, serde_json::json!(digests).to_string());
        }
    }

    /// Pulls a state, and fails if it is not where it is expected.
    pub(super) async fn pull_unmoved(
        &self,
        bench: &Workbench<'_>,
        stack: &Stack,
        expected: Option<&Mark>,
    ) -> Result<State> {
        let state = bench.pull(stack).await?;
        let Some((expected, finding)) =
            expected.and_then(|expected| Some((expected, moved(stack, expected, &mark_of(&state))?)))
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
