//! Remote modules that somebody's `init` has already put beside a stack.

use std::collections::HashMap;

use camino::Utf8Path;
use serde::Deserialize;

use crate::files::relative;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    key: String,
    dir: String,
}

/// The folder of each module call, by its dotted path of names.
pub fn installed_modules(real_root: &Utf8Path, dir: &str) -> HashMap<String, String> {
    let manifest = std::fs::read(real_root.join(dir).join(".terraform/modules/modules.json")).ok();
    let manifest: Manifest = manifest.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let folders = manifest.modules.into_iter().map(|entry| (entry.key, relative::join(dir, &entry.dir)));
    folders.filter(|(_, folder)| is_installed(folder)).collect()
}

pub fn is_installed(path: &str) -> bool {
    path.split('/').any(|part| part == ".terraform")
}

/// For a path into a remote module that `init` has not installed yet: the folder that would install it, and the name
/// of the call.
pub fn missing_package<'p>(real_root: &Utf8Path, path: &'p str) -> Option<(&'p str, &'p str)> {
    let (before, rest) = path.split_once(".terraform/modules/")?;
    let dir = if before.is_empty() { "." } else { before.strip_suffix('/')? };
    let name = rest.split('/').next()?;
    (!real_root.join(dir).join(".terraform/modules").join(name).exists()).then_some((dir, name))
}
