//! Code that git tracks and that a sparse checkout or an empty submodule leaves out, so that the scan cannot see it.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::listing::{SKIPPED, TERRAGRUNT_FILES};
use super::scanner::Repository;
use crate::config;
use crate::files::relative;
use crate::finding::{Code, Finding, count, shell_word};
use crate::git::Repo;
use crate::graph::{StackGraph, Usage, is_code_file};

/// What one repository's checkout lacks.
pub struct Gap<'a> {
    repo: &'a Repository<'a>,
    /// Counted from the root, or why git cannot tell of a checkout that has been made sparse.
    files: Result<BTreeSet<String>, String>,
    empty_submodules: Vec<String>,
}

impl<'a> Gap<'a> {
    pub fn of(root: &Utf8Path, repo: &'a Repository<'a>) -> Self {
        let folder = Utf8PathBuf::from(relative::join(root.as_str(), &repo.folder));
        let git = Repo::holding(&folder);
        let empty = git.iter().flat_map(Repo::empty_submodules).flatten();
        let empty_submodules = empty.map(|path| relative::join(&repo.folder, &path)).collect();
        let files = git.map_or(Ok(BTreeSet::new()), |git| match git.left_out() {
            Ok(files) => Ok(files.iter().map(|file| relative::join(&repo.folder, file)).collect()),
            Err(error) if git.top().join(".git/info/sparse-checkout").exists() => Err(format!("{error:#}")),
            // The scan itself needs no git.
            Err(_) => Ok(BTreeSet::new()),
        });
        Self { repo, files, empty_submodules }
    }

    pub fn findings(&self, graph: &StackGraph) -> Vec<Finding> {
        let unseen = self.empty_submodules.iter().filter(|folder| self.would_be_walked(&format!("{folder}/main.tf")));
        let missing = |folder: &String| {
            let message =
                format!("the submodule {folder} is not checked out, so any stack or consumer in it is not seen");
            let hint =
                "Run `git submodule update --init`. If it holds no stack, list it under `exclude` in tforch.yaml.";
            Finding::warning(Code::MissingSubmodule, message).file(folder).hint(hint)
        };
        unseen.map(missing).chain(self.sparse_finding(graph)).collect()
    }

    /// Nothing if no stack, seen or unseen, could need what is left out.
    fn sparse_finding(&self, graph: &StackGraph) -> Option<Finding> {
        let (what, evidence) = match &self.files {
            Ok(files) if files.is_empty() => return None,
            Ok(files) => {
                let needed = self.needed(graph, files);
                needed.first()?;
                (format!("leaves out {} of the stacks' code", count(needed.len(), "file")), needed)
            }
            Err(cause) => ("may leave out code".into(), vec![cause.clone()]),
        };
        let (checkout, git) = match self.repo.name {
            Some(name) => {
                (format!("the sparse checkout of {name}"), format!("git -C {}", shell_word(&self.repo.folder)))
            }
            None => ("this sparse checkout".into(), "git".into()),
        };
        let message = format!("{checkout} {what}, so stacks and consumers may be missing from every answer");
        let hint = format!(
            "Check them out: `{git} sparse-checkout add FOLDER`, or `{git} sparse-checkout disable`. For a file that was marked by hand: \
             `{git} update-index --no-skip-worktree FILE`, then `{git} restore FILE`. A folder that holds no stack can be listed under `exclude` in tforch.yaml."
        );
        Some(Finding::warning(Code::SparseCheckout, message).evidence(evidence).hint(hint))
    }

    fn needed(&self, graph: &StackGraph, files: &BTreeSet<String>) -> Vec<String> {
        let stacks = graph.stacks.values();
        let folders: HashSet<_> =
            stacks.clone().flat_map(|it| it.modules.iter().chain([&it.dir])).map(|it| &**it).collect();
        let listed =
            stacks.clone().flat_map(|stack| stack.settings.var_files.iter().chain(&stack.settings.backend_files));
        let listed: HashSet<_> = listed.collect();
        let read: BTreeSet<_> = stacks.flat_map(|stack| &stack.inputs).filter(|it| it.usage == Usage::Read).collect();
        let is_needed = |file: &&String| {
            let name = relative::name(file);
            let is_code = is_code_file(name) || TERRAGRUNT_FILES.contains(&name);
            let is_loaded = is_code || name.contains(".tfvars") || name == ".terraform.lock.hcl";
            (is_code && self.would_be_walked(file))
                || (is_loaded && folders.contains(relative::parent(file)))
                || **file == relative::join(&self.repo.folder, config::FILE_NAME)
                || listed.contains(file)
                || read.iter().any(|input| input.covers(file))
        };
        files.iter().filter(is_needed).cloned().collect()
    }

    fn would_be_walked(&self, file: &str) -> bool {
        let within = relative::between(&self.repo.folder, file);
        let mut folders = within.match_indices('/').map(|(end, _)| &within[..end]);
        let is_skipped = |folder: &str| {
            SKIPPED.contains(&relative::name(folder)) || self.repo.config.exclude.iter().any(|it| it.matches(folder))
        };
        relative::is_within(&within, ".") && !folders.any(is_skipped)
    }
}
