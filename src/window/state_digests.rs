//! Digests of the states that the journal relies on, by which a foreign write can be described.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;

use super::handle::Window;
use crate::checks::moved;
use crate::executor::Executor;
use crate::files;
use crate::finding::Result;
use crate::graph::Stack;
use crate::journal::{StateVersion, version_of};
use crate::tf::State;

fn digests_file(window: &Window, version: &StateVersion) -> Utf8PathBuf {
    window.location.folder.join("seen").join(&version.content)
}

/// Keeps the digests of a state that the journal is about to rely on. They only improve a message, so a failure
/// to write them is none of the window's.
pub fn keep_digests(window: &Window, version: &StateVersion, digests: &BTreeMap<String, String>) {
    let path = digests_file(window, version);
    let folder = &window.location.folder;
    if !path.exists() && folder.exists() && files::create_private_dir(folder.join("seen")).is_ok() {
        let _ = std::fs::write(path, serde_json::json!(digests).to_string());
    }
}

/// Pulls a state, and fails if it is not where it is expected.
pub async fn pull_unmoved(
    window: &Window,
    executor: &dyn Executor,
    stack: &Stack,
    expected: Option<&StateVersion>,
) -> Result<State> {
    let state = executor.pull(stack).await?;
    let Some(expected) = expected else { return Ok(state) };
    let Some(finding) = moved(stack, expected, &version_of(&state)) else { return Ok(state) };
    let then = std::fs::read(digests_file(window, expected)).unwrap_or_default();
    let then = serde_json::from_slice::<BTreeMap<String, String>>(&then).ok();
    let Some(then) = then.filter(|_| state.lineage == expected.lineage || expected.lineage.is_none()) else {
        return Err(finding.into());
    };
    let (now, secrets) = (state.digests(), executor.session().secrets.borrow());
    let difference = |address: &String| match (then.get(address), now.get(address)) {
        (then, now) if then == now => None,
        (None, _) => Some(format!("{} was added", secrets.mask_address(address))),
        (_, None) => Some(format!("{} was removed", secrets.mask_address(address))),
        _ => Some(format!("{} was changed", secrets.mask_address(address))),
    };
    let addresses: BTreeSet<_> = then.keys().chain(now.keys()).collect();
    Err(finding.evidence(addresses.into_iter().filter_map(difference)).into())
}
