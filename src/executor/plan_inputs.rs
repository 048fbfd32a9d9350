//! What a saved plan depends on besides states: the stack's inputs, and the files that the plan built or names.
//!
//! A plan file holds the path of an archive and not the archive. The apply uploads whatever is at that path by then,
//! which a plan of the base or of another environment may have overwritten. So a copy is kept with the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::files::{self, TFORCH_DIR};
use crate::project::Fingerprint;
use crate::tf::Plan;

const FILE_NAME: &str = "inputs.json";
const VERSION: u32 = 1;
/// Their values are another stack's, and the paths in them are relative to its folder.
const STATE_READERS: [&str; 2] = ["terraform_remote_state", "tfe_outputs"];
/// Data sources that may write any file without saying so.
const PROGRAM_RUNNERS: [&str; 4] = ["external", "local_command", "shell_script", "toolbox_external"];
/// Keeps a result such as `/usr` from costing minutes.
const MOST_FILES_IN_A_FOLDER: usize = 10_000;

/// It stays beside the plan, in the checkout, and is as private as the plan.
#[derive(Default, Serialize, Deserialize)]
pub struct PlanInputs {
    version: u32,
    fingerprint: Fingerprint,
    /// The digest of each file that a data source wrote and names as its product. The copy has that digest as its name.
    built: BTreeMap<Utf8PathBuf, String>,
    /// The digest of each other file that the plan names, or that a program wrote during the plan.
    others: BTreeMap<Utf8PathBuf, String>,
    /// Those of the others that a change names and that no plan wrote, such as a package to upload, counted from the
    /// root. An approval covers them.
    #[serde(default)]
    pub uploads: BTreeMap<Utf8PathBuf, String>,
}

/// Where and when a plan was made.
pub struct Origin<'a> {
    pub root: &'a Utf8Path,
    pub stack_dir: &'a Utf8Path,
    /// By the file system's clock, which is coarser than the system's.
    pub began: SystemTime,
}

impl PlanInputs {
    pub fn record(plan: &Plan, fingerprint: Fingerprint, origin: &Origin, folder: &Utf8Path) -> io::Result<Self> {
        let is_new = |path: &Utf8Path| path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at >= origin.began);
        let (mut built, mut others) = (BTreeSet::new(), BTreeSet::new());
        for source in plan.data_sources.iter().filter(|source| !STATE_READERS.contains(&&*source.kind)) {
            for (attribute, value) in source.values.as_object().into_iter().flatten() {
                // A program may name only the folder that it has built in.
                let folders = named_paths(value, origin.stack_dir, Utf8Path::is_dir).into_iter();
                let built_in = folders.filter(|it| attribute == "result" && !origin.root.starts_with(it));
                let files = built_in.flat_map(|folder| files_in(&folder).take(MOST_FILES_IN_A_FOLDER));
                others.extend(files.filter(|file| is_new(file)));
                let is_product = attribute.contains("output") || attribute == "result";
                for file in named_paths(value, origin.stack_dir, Utf8Path::is_file) {
                    let set = if is_product && is_new(&file) { &mut built } else { &mut others };
                    set.insert(file);
                }
            }
        }
        // Outside the project, a path in a resource is more often one on the machine that the resource describes.
        let values = plan.changes.iter().map(|change| &change.after);
        let in_resources: Vec<_> = values.flat_map(|it| named_paths(it, origin.stack_dir, Utf8Path::is_file)).collect();
        others.extend(in_resources.iter().filter(|file| file.starts_with(origin.root) || is_new(file)).cloned());
        if plan.data_sources.iter().any(|source| PROGRAM_RUNNERS.contains(&&*source.kind)) {
            others.extend(files_in(origin.root).filter(|file| is_new(file)));
        }
        others.retain(|file| !built.contains(file) && !is_state(file));

        let mut inputs = Self { version: VERSION, fingerprint, ..Self::default() };
        for file in built {
            let copy = folder.join("built");
            fs_err::copy(&file, &copy)?;
            let digest = file_digest(&copy)?;
            fs_err::rename(copy, folder.join(&digest))?;
            inputs.built.insert(file, digest);
        }
        // What cannot be read here cannot be read by the apply either.
        inputs.others.extend(others.into_iter().filter_map(|file| Some((file.clone(), file_digest(&file).ok()?))));
        let upload =
            |file: &Utf8PathBuf| Some((file.strip_prefix(origin.root).ok()?.into(), inputs.others.get(file)?.clone()));
        inputs.uploads = in_resources.iter().filter(|file| !is_new(file)).filter_map(upload).collect();
        files::write_whole(folder.join(FILE_NAME), &serde_json::to_vec(&inputs)?, 0o600)?;
        Ok(inputs)
    }

    /// A plan with no record that this version understands has to be made again.
    pub fn load(folder: &Utf8Path) -> Option<Self> {
        let inputs: Self = serde_json::from_slice(&std::fs::read(folder.join(FILE_NAME)).ok()?).ok()?;
        (inputs.version == VERSION).then_some(inputs)
    }

    /// The files and variables that differ from what they were for the plan.
    pub fn changed_inputs<'a>(&'a self, now: &'a Fingerprint) -> BTreeSet<&'a String> {
        self.fingerprint.keys().chain(now.keys()).filter(|key| self.fingerprint.get(*key) != now.get(*key)).collect()
    }

    /// The files that the plan built, and that have been overwritten or removed since.
    pub fn changed_products(&self) -> impl Iterator<Item = &Utf8Path> {
        changed(&self.built)
    }

    pub fn changed_files(&self) -> impl Iterator<Item = &Utf8Path> {
        changed(&self.others)
    }

    /// Puts back what the plan built, and gives the files for which that was done.
    pub fn restore(&self, folder: &Utf8Path, is_wanted: fn(&Utf8Path) -> bool) -> Vec<&Utf8Path> {
        let restore = |file: &Utf8Path| {
            fs_err::create_dir_all(file.parent().unwrap_or(file))?;
            fs_err::copy(folder.join(&self.built[file]), file)
        };
        // A file that cannot be put back is still among the changed ones, and then the plan is made again.
        self.changed_products().filter(|file| is_wanted(file) && restore(file).is_ok()).collect()
    }
}

fn changed(digests: &BTreeMap<Utf8PathBuf, String>) -> impl Iterator<Item = &Utf8Path> {
    digests.iter().filter(|(file, then)| file_digest(file).ok().as_ref() != Some(then)).map(|(file, _)| &**file)
}

fn file_digest(file: &Utf8Path) -> io::Result<String> {
    std::fs::read(file).map(files::digest)
}

/// The files or folders that the strings in a value are paths of.
fn named_paths(value: &Json, dir: &Utf8Path, is_kind: fn(&Utf8Path) -> bool) -> Vec<Utf8PathBuf> {
    const LONGEST_PATH: usize = 4096;
    match value {
        Json::String(text) if (1..LONGEST_PATH).contains(&text.len()) && is_kind(&dir.join(text)) => {
            dir.join(text).canonicalize_utf8().into_iter().collect()
        }
        Json::Array(items) => items.iter().flat_map(|item| named_paths(item, dir, is_kind)).collect(),
        Json::Object(fields) => fields.values().flat_map(|field| named_paths(field, dir, is_kind)).collect(),
        _ => Vec::new(),
    }
}

fn files_in(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    const SKIPPED: [&str; 4] = [".git", ".terraform", TFORCH_DIR, "node_modules"];
    let is_searched = |it: &walkdir::DirEntry| it.file_name().to_str().is_some_and(|name| !SKIPPED.contains(&name));
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_searched).flatten();
    // The log of this very run may be among them.
    let files =
        entries.filter(|entry| entry.file_type().is_file()).filter_map(|it| Utf8PathBuf::try_from(it.into_path()).ok());
    files.filter(|file| file.extension().is_none_or(|ending| ending != "log"))
}

/// States are compared by their serials and outputs.
fn is_state(file: &Utf8Path) -> bool {
    file.file_name().is_some_and(|name| name.contains(".tfstate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_version_1_and_no_other() {
        let (folder, sample) =
            (camino_tempfile::tempdir().unwrap(), include_str!("../../tests/fixtures/plan-inputs-v1.json"));
        std::fs::write(folder.path().join(FILE_NAME), sample).unwrap();
        let inputs = PlanInputs::load(folder.path()).unwrap();
        assert_eq!(inputs.changed_products().collect::<Vec<_>>(), ["/nowhere/app/code.zip"].map(Utf8Path::new));
        assert_eq!(inputs.changed_files().collect::<Vec<_>>(), ["/nowhere/app/policy.json"].map(Utf8Path::new));
        assert_eq!(inputs.changed_inputs(&Fingerprint::new()).len(), 2);
        assert!(inputs.changed_inputs(&inputs.fingerprint).is_empty());

        std::fs::write(folder.path().join(FILE_NAME), sample.replace("\"version\": 1", "\"version\": 2")).unwrap();
        assert!(PlanInputs::load(folder.path()).is_none());
    }
}
