//! Which files a stack is made of: to tell whether it differs from a revision, or from what a window is bound to.

use std::collections::{BTreeSet, HashSet};

use super::Project;
use crate::config::Settings;
use crate::estate::{Stack, is_code_file};
use crate::files::{self, relative};
use crate::finding::{Code, Finding, Result, join};
use crate::journal::Fingerprint;

/// Stands in a fingerprint for what `tforch.yaml` says about the stack.
const SETTINGS: &str = "$settings in tforch.yaml";
const ABSENT: &str = "absent";

pub struct Sources<'a> {
    project: &'a Project,
    tracked: BTreeSet<String>,
    untracked: BTreeSet<String>,
    /// A file belongs to the nearest of these above it.
    code_folders: HashSet<&'a str>,
    /// Local states and the runbook, which change during a window and are no part of any stack.
    passed_over: HashSet<&'a str>,
}

impl<'a> Sources<'a> {
    pub fn new(project: &'a Project, runbook: Option<&'a str>) -> Result<Self> {
        let stacks = project.estate.stacks.values();
        let (tracked, untracked) = match &project.repo {
            Some(repo) => (repo.tracked()?, repo.untracked()?),
            None => Default::default(),
        };
        let code_folders =
            stacks.clone().flat_map(|stack| stack.modules.iter().chain([&stack.dir])).map(String::as_str).collect();
        let passed_over = stacks.filter_map(|stack| stack.location.local_path()).chain(runbook).collect();
        Ok(Self { project, tracked, untracked, code_folders, passed_over })
    }

    pub fn is_tracked(&self, file: &str) -> bool {
        self.tracked.contains(file)
    }

    /// Those of `files` that a plan or an apply of the stack may depend on.
    pub fn among<'f>(&self, stack: &Stack, files: impl IntoIterator<Item = &'f String>) -> Vec<&'f String> {
        let root = &self.project.root;
        let loaded = stack.code_files.iter().chain(&stack.var_files);
        let link_target = |file: &str| root.join(file).read_link().and_then(|_| root.join(file).canonicalize()).ok();
        let linked: HashSet<String> =
            loaded.filter_map(|file| link_target(file)).map(|target| relative::of(root, &target)).collect();
        files.into_iter().filter(|file| linked.contains(*file) || self.belongs(stack, file)).collect()
    }

    fn belongs(&self, stack: &Stack, file: &str) -> bool {
        let name = relative::name(file);
        let is_ours = |folder: &str| folder == stack.dir || stack.modules.contains(folder);
        if self.passed_over.contains(file)
            || [".tfstate", ".tfstate.backup", ".tfstate.lock.info"].iter().any(|ending| name.ends_with(ending))
            || file.split('/').any(|part| part == ".terraform")
        {
            return false;
        }
        if stack.var_files.iter().any(|loaded| **loaded == *file)
            || stack.settings.backend_files.iter().any(|loaded| loaded == file)
            || (is_loaded_name(name) && is_ours(relative::parent(file)))
        {
            return true;
        }
        let is_tracked = !self.untracked.contains(file);
        if stack.inputs.iter().any(|input| (is_tracked || input.opened) && input.covers(file)) {
            return true;
        }
        // To git, a changed submodule is one file.
        if stack.modules.iter().chain([&stack.dir]).any(|folder| relative::is_within(folder, file)) {
            return true;
        }
        // A variable or backend file that the stack does not load is another environment's.
        let is_for_others =
            [".md", ".tfvars", ".tfvars.json", ".tfbackend", ".backend"].iter().any(|ending| name.ends_with(ending))
                || name.starts_with("backend.") && stack.env.is_some()
                || matches!(name, "CODEOWNERS" | "tforch.yaml");
        let is_hidden = name != ".terraform.lock.hcl"
            && file.split('/').rev().take_while(|part| !stack.dir.ends_with(part)).any(|part| part.starts_with('.'));
        let mut above = std::iter::successors(Some(relative::parent(file)), |folder| {
            (*folder != ".").then(|| relative::parent(folder))
        });
        is_tracked
            && !is_for_others
            && !is_hidden
            && above.find(|folder| self.code_folders.contains(folder)).is_some_and(is_ours)
    }

    pub fn fingerprint(&self, stack: &Stack) -> Fingerprint {
        let others = self.among(stack, self.tracked.iter().chain(&self.untracked)).into_iter().cloned();
        self.configuration(stack).into_iter().chain(others).map(|key| (key.clone(), self.digest(stack, &key))).collect()
    }

    /// The part of the fingerprint that every checkout of one commit shares.
    pub fn portable_fingerprint(&self, stack: &Stack) -> Fingerprint {
        let is_shared =
            |key: &String| key == SETTINGS || self.tracked.contains(key) || is_code_file(relative::name(key));
        self.fingerprint(stack).into_iter().filter(|(key, _)| is_shared(key)).collect()
    }

    /// As `departures`, from a portable fingerprint.
    pub fn portable_departures(&self, stack: &Stack, bound: &Fingerprint) -> Vec<String> {
        let now = self.portable_fingerprint(stack);
        let keys: BTreeSet<_> = now.keys().chain(bound.keys()).collect();
        keys.into_iter().filter(|key| now.get(*key) != bound.get(*key)).cloned().collect()
    }

    /// What the engine would load right now: code, variable files, and variables from the environment.
    fn configuration(&self, stack: &Stack) -> BTreeSet<String> {
        let mut keys: BTreeSet<String> = stack.var_files.iter().map(|file| file.to_string()).collect();
        keys.extend(stack.settings.backend_files.iter().cloned());
        keys.extend((stack.settings != Settings::default()).then(|| SETTINGS.into()));
        for folder in stack.modules.iter().chain([&stack.dir]) {
            let entries = std::fs::read_dir(self.project.root.join(folder)).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
            keys.extend(names.filter(|name| is_loaded_name(name)).map(|name| relative::join(folder, &name)));
        }
        // A secret is left out: a token may well be a new one in each job.
        let open =
            stack.variables.iter().filter(|(_, variable)| !variable.secret).map(|(name, _)| format!("TF_VAR_{name}"));
        keys.extend(
            open.filter(|name| self.project.options.environment.contains_key(name)).map(|name| format!("${name}")),
        );
        keys
    }

    fn digest(&self, stack: &Stack, key: &str) -> String {
        let content = match key.strip_prefix("$TF_VAR_") {
            _ if key == SETTINGS => serde_json::to_vec(&stack.settings).ok(),
            Some(_) => self.project.options.environment.get(&key[1..]).map(|value| value.clone().into_bytes()),
            None => std::fs::read(self.project.root.join(key)).ok(),
        };
        content.map_or_else(|| ABSENT.into(), files::digest)
    }

    /// The files and variables that are no longer as `bound` has them.
    pub fn departures(&self, stack: &Stack, bound: &Fingerprint) -> Vec<String> {
        let added = self.configuration(stack).into_iter().filter(|key| !bound.contains_key(key));
        bound
            .iter()
            .filter(|(key, digest)| self.digest(stack, key) != **digest)
            .map(|(key, _)| key.clone())
            .chain(added)
            .collect()
    }

    /// The new digests of the files, other than code, that have changed: an archive that a plan builds, say.
    pub fn rewritten(&self, stack: &Stack, bound: &Fingerprint) -> Fingerprint {
        let configuration = self.configuration(stack);
        let data = bound.iter().filter(|(key, _)| {
            !key.starts_with('$')
                && !configuration.contains(*key)
                && !is_loaded_name(relative::name(key))
                && !key.contains(".tfvars")
                && !key.ends_with(".hcl")
        });
        data.map(|(key, old)| (key, old, self.digest(stack, key)))
            .filter(|(_, old, new)| *old != new)
            .map(|(key, _, new)| (key.clone(), new))
            .collect()
    }

    /// Lines of evidence for code and variable files that the base cannot have, because git does not know of them.
    pub fn untracked_configuration(&self, stack: &Stack) -> Vec<String> {
        let untracked = self
            .configuration(stack)
            .into_iter()
            .filter(|file| self.untracked.contains(file) && !is_code_file(relative::name(file)));
        untracked
            .map(|file| {
                format!("{file} is untracked, so it counts as part of the change; if it is private, have git ignore it")
            })
            .collect()
    }

    /// Warns of steps whose code is not on the default branch.
    pub fn unpublished(&self, stacks: &[&str]) -> Result<Option<Finding>> {
        let Some((repo, branch)) = self.project.repo.as_ref().and_then(|repo| Some((repo, repo.default_branch()?)))
        else {
            return Ok(None);
        };
        let changed = repo.changed_since(&branch)?;
        let differing: Vec<_> =
            stacks.iter().filter(|id| !self.among(self.project.stack(id), &changed).is_empty()).collect();
        Ok(differing.first().map(|first| {
            Finding::warning(Code::HeadUnpublished, format!("the code of {} differs from {branch}", join(&differing)))
                .stack(first)
                .hint(format!(
                    "A pipeline that applies {branch} would undo this window. Pause it until the change is merged."
                ))
        }))
    }
}

/// Whether an engine loads a file of this name without being told to.
fn is_loaded_name(name: &str) -> bool {
    let name_without_json = name.strip_suffix(".json").unwrap_or(name);
    is_code_file(name) || name_without_json == "terraform.tfvars" || name_without_json.ends_with(".auto.tfvars")
}
