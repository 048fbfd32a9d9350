//! The stacks' folders, and the files around them that may hold their settings.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::Folders;
use super::words::marks_an_example;
use crate::files::relative;
use crate::graph::{Stack, StackGraph, is_code_file, is_identifying};
use crate::hcl::{self, Body, Name};
use crate::project::Project;
use crate::scan::{Listing, SKIPPED};

pub const VARIABLE_ENDINGS: [&str; 2] = [".tfvars.json", ".tfvars"];
pub const BACKEND_ENDINGS: [&str; 5] = [".tfbackend", ".backend", ".hcl", ".conf", ".config"];

#[derive(Default)]
pub struct Survey {
    /// The folders of the stacks that `init` may give settings to.
    pub stacks: Folders,
    /// With those that it may not.
    pub all_stacks: Folders,
    /// With the folders of code that are neither stacks nor modules.
    pub roots: Folders,
    /// By the nearest folder above each that has a stack in or below it.
    pub files: BTreeMap<String, Vec<SettingsFile>>,
    /// Code that an engine does not load, such as `backend.tf.example`.
    pub switched_off: Vec<String>,
}

pub struct SettingsFile {
    pub path: String,
    /// What it sets. The values are never kept.
    pub names: BTreeSet<Name>,
    pub is_for_backend: bool,
    pub is_for_variables: bool,
}

/// The states of each folder of this repository.
pub fn by_folder(graph: &StackGraph) -> BTreeMap<&str, Vec<&Stack>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for stack in graph.stacks.values().filter(|stack| !stack.is_in_another_repository) {
        folders.entry(stack.dir.as_str()).or_default().push(stack);
    }
    folders
}

/// A folder and those above it, up to the root.
pub fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (*dir != ".").then(|| relative::parent(dir)))
}

/// A file that cannot be read is no evidence. The scan reports those that matter.
pub fn read(project: &Project, file: &str) -> Option<Body> {
    let path = Some(project.root.join(file)).filter(|path| path.is_file())?;
    hcl::read_file(&path, &file.into()).ok()
}

impl Survey {
    pub fn of(project: &Project) -> Self {
        let folders = by_folder(&project.graph);
        let above_stacks: BTreeSet<_> = folders.keys().flat_map(|dir| ancestors(dir)).collect();
        let modules: BTreeSet<_> = project.graph.stacks.values().flat_map(|stack| &stack.modules).collect();
        let (mut survey, mut pending) = (Self::default(), vec![".".to_owned()]);
        while let Some(dir) = pending.pop() {
            let Listing { files, folders: below, .. } = Listing::of(&project.root.join(&dir));
            let below = below.iter().filter(|name| !SKIPPED.contains(&name.as_str()));
            let is_excluded = |dir: &String| project.config.exclude.iter().any(|pattern| pattern.matches(dir));
            pending.extend(below.map(|name| relative::join(&dir, name)).filter(|dir| !is_excluded(dir)));
            let (is_stack, has) = (folders.contains_key(dir.as_str()), |name: &str| files.iter().any(|it| it == name));
            // Terragrunt gives a unit its backend and its variables.
            if is_stack && !has("terragrunt.hcl") {
                survey.stacks.insert(dir.clone());
            }
            let is_library = modules.contains(&dir) || dir.split('/').any(|it| it == "modules" || marks_an_example(it));
            if is_library && !is_stack {
                continue;
            }
            if files.iter().any(|name| is_code_file(name)) {
                survey.roots.insert(dir.clone());
                let switched_off = files.iter().filter(|name| name.contains(".tf.") && !is_code_file(name));
                survey.switched_off.extend(switched_off.map(|name| relative::join(&dir, name)));
            }
            if is_stack || !has("main.tf") {
                let anchor = ancestors(&dir).find(|it| above_stacks.contains(it)).unwrap_or(".");
                let found = files.iter().filter(|name| !(is_stack && is_loaded_anyway(name)));
                let found = found.filter_map(|name| SettingsFile::read(project, relative::join(&dir, name)));
                survey.files.entry(anchor.into()).or_default().extend(found);
            }
        }
        survey.all_stacks = folders.keys().map(|dir| dir.to_string()).collect();
        survey.roots.extend(survey.all_stacks.iter().cloned());
        survey
    }

    /// Whether the stacks' folders differ in this part of their paths. If not, a placeholder for it would only obscure.
    pub fn varies_at(&self, index: usize) -> bool {
        // The folders are sorted, so the first and the last have in common what all have.
        let start = |dir: Option<&String>| dir.map(|dir| dir.split('/').take(index + 1).collect::<Vec<_>>().join("/"));
        start(self.stacks.first()) != start(self.stacks.last())
    }
}

fn is_loaded_anyway(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

impl SettingsFile {
    fn read(project: &Project, path: String) -> Option<Self> {
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
        let is_for_variables = ends_in(&VARIABLE_ENDINGS);
        let says_backend = path.rsplit('/').take(2).any(|name| name.contains("backend"))
            && (is_for_variables || ends_in(&BACKEND_ENDINGS));
        let body = (is_for_variables || says_backend).then(|| read(project, &path))??;
        let names: BTreeSet<_> = body.attributes.into_iter().map(|attribute| attribute.name).collect();
        let is_for_backend = says_backend && names.iter().any(|name| is_identifying(name));
        Some(Self { path, names, is_for_backend, is_for_variables })
    }
}
