//! Pointing the code at `base` to the state that its stack has at head, where a change moves the backend.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde_json::{Value as Json, json};

use super::backend::check_backend;
use super::engines::Engines;
use crate::files;
use crate::finding::{Finding, Result};
use crate::graph::Stack;
use crate::tf::Workdir;

/// Override files apply in the order of their names, and this one must have the last word.
const BACKEND_OVERRIDE: &str = "zzzz_tforch_override.tf.json";

/// Prepares `dir`, which has the code of `then`, and gives the backend values for its `init` if it needs others.
///
/// All of a folder's environments share `dir`. So a computed block, which may differ between them, is never written
/// there: its values are those that the engine worked out at head.
pub async fn redirect(
    engines: &Engines<'_>,
    dir: &Utf8Path,
    then: &Stack,
    stack: &Stack,
) -> Result<Option<BTreeMap<String, Json>>> {
    let (old, new) = (&then.backend, &stack.backend);
    if old.kind == new.kind && old.written == new.written && new.written.is_some() {
        return Ok(None);
    }
    if !new.is_computed {
        if let Some(settings) = &new.written {
            override_backend(dir, &new.kind, if settings == "null" { "{}" } else { settings })?;
        }
        return Ok(None);
    }
    if old.kind != new.kind {
        override_backend(dir, &new.kind, "{}")?;
    }
    values_in_use(engines, stack).await.map(Some)
}

/// The settings of the backend as the engine has set it up at head.
pub async fn values_in_use(engines: &Engines<'_>, stack: &Stack) -> Result<BTreeMap<String, Json>> {
    // A `cloud` block takes no values from outside.
    let in_use = engines.workdir(stack).await?.backend_in_use().filter(|(kind, _)| kind != "cloud");
    let values = in_use.iter().filter_map(|(_, settings)| settings.as_object()).flatten();
    Ok(values.filter(|(_, value)| !value.is_null()).map(|(name, it)| (name.clone(), it.clone())).collect())
}

/// A setting that only the base has still counts, and may lead elsewhere.
pub fn check_redirection(engines: &Engines<'_>, workdir: &Workdir, stack: &Stack) -> Result<()> {
    let hint = "Commit the move of the backend by itself, and take that commit as the base.";
    let at_base = |it: &mut Finding| {
        (it.message, it.hint) = (format!("{} for the code at the base", it.message), Some(hint.into()))
    };
    check_backend(&engines.session, workdir, stack).map_err(|failure| failure.amend(at_base))
}

fn override_backend(dir: &Utf8Path, kind: &str, settings: &str) -> Result<()> {
    let block = match kind {
        "cloud" => format!("\"cloud\": {settings}"),
        _ => format!("\"backend\": {{{}: {settings}}}", json!(kind)),
    };
    Ok(files::write_whole(dir.join(BACKEND_OVERRIDE), format!("{{\"terraform\": {{{block}}}}}").as_bytes(), 0o600)?)
}
