//! Which files a stack is made of: to tell whether it differs from a revision, or from what a window is pinned to.

mod fingerprint;
mod links;
mod private;
mod recorded;
mod scripts;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

pub use fingerprint::{Fingerprint, is_first_version};
use links::Links;
pub use recorded::{RecordedInputs, StackInput};

use super::root::Project;
use crate::config::Settings;
use crate::files::{DigestKey, TFORCH_DIR, relative};
use crate::finding::{Finding, Result, join, warning};
use crate::graph::{Input, Stack, Usage, is_code_file};
use crate::hcl::Name;
use crate::ids::StackId;

/// Stands in a fingerprint for what `tforch.yaml` says about the stack.
const SETTINGS: &str = "$settings in tforch.yaml";
/// Before a variable's name, stands for its value in the environment.
const VARIABLE: &str = "$TF_VAR_";
const LOCK_FILE: &str = ".terraform.lock.hcl";

pub struct Sources<'a> {
    project: &'a Project,
    tracked: BTreeSet<String>,
    untracked: BTreeSet<String>,
    /// A file belongs to the nearest of these above it.
    code_folders: HashSet<&'a str>,
    /// Local states and the runbook, which change during a window and are no part of any stack.
    passed_over: HashSet<&'a str>,
    /// The files that some stack's plan or apply writes.
    products: BTreeSet<&'a Input>,
    links: OnceCell<Links>,
    key: OnceCell<Option<DigestKey>>,
    /// By commit, the files in which the working tree differed from it when that was first asked.
    changes: RefCell<HashMap<String, Option<Rc<BTreeSet<String>>>>>,
}

impl<'a> Sources<'a> {
    pub fn new(project: &'a Project, runbook: Option<&'a str>) -> Result<Self> {
        let stacks = project.graph.stacks.values();
        let (tracked, untracked) = match &project.repo {
            Some(repo) => (repo.tracked()?, repo.untracked()?),
            None => Default::default(),
        };
        let code_folders =
            stacks.clone().flat_map(|stack| stack.modules.iter().chain([&stack.dir])).map(String::as_str).collect();
        let products = stacks.clone().flat_map(|stack| &stack.inputs).filter(|input| input.is_product()).collect();
        let passed_over = stacks.filter_map(|stack| stack.location.local_path()).chain(runbook).collect();
        Ok(Self {
            project,
            tracked,
            untracked,
            code_folders,
            passed_over,
            products,
            links: OnceCell::new(),
            key: OnceCell::new(),
            changes: RefCell::default(),
        })
    }

    pub fn is_tracked(&self, file: &str) -> bool {
        self.tracked.contains(file)
    }

    /// Those of `files` that a plan or an apply of the stack may depend on.
    pub fn among<'f>(&self, stack: &Stack, files: impl IntoIterator<Item = &'f String>) -> Vec<&'f String> {
        let belongs = |file: &&String| {
            let is_tracked = !self.untracked.contains(*file);
            let by_alias = |alias: &links::Alias| {
                self.is_named(stack, &alias.path, is_tracked)
                    || (alias.is_link && is_tracked && self.is_in_own_folder(stack, &alias.path))
            };
            !self.is_passed_over(file)
                && (self.is_named(stack, file, is_tracked)
                    || ((is_tracked || is_copied(stack, file)) && self.is_in_own_folder(stack, file))
                    || self.links().aliases(file).iter().any(by_alias))
        };
        files.into_iter().filter(belongs).collect()
    }

    /// A quick first cut for `among`, which would take too long over every file for every stack.
    fn near<'f>(&self, stack: &Stack, files: &'f BTreeSet<String>) -> BTreeSet<&'f String> {
        let folders = stack.modules.iter().chain([&stack.dir]).chain(&stack.settings.backend_files);
        let named = folders.chain(stack.inputs.iter().map(|input| &input.start)).chain(self.links().destinations());
        let mut near = BTreeSet::new();
        for path in named.map(String::as_str).chain(stack.var_files.iter().map(|file| &file[..])) {
            let start = if path == "." { "" } else { path };
            near.extend(files.range(start.to_owned()..).take_while(|file| file.starts_with(start)));
            near.extend(path.match_indices('/').filter_map(|(at, _)| files.get(&path[..at])));
        }
        near
    }

    /// Those of `files` that the stack may read by a path which cannot be worked out. Only a plan can tell.
    pub fn perhaps_among<'f>(&self, stack: &Stack, files: impl IntoIterator<Item = &'f String>) -> Vec<&'f String> {
        let unknown = stack.inputs.iter().filter(|input| input.usage == Usage::Unknown);
        let ends: Vec<_> = unknown.filter_map(|input| input.end.as_deref()).collect();
        let fits = |file: &str, end: &str| match end {
            "" => !is_loaded_name(relative::name(file)) && relative::name(file) != LOCK_FILE,
            // A link or a submodule may stand for a folder.
            _ => format!("/{file}").ends_with(end) || self.project.root.join(file).is_dir(),
        };
        let may_be_read = |file: &&String| {
            ends.iter().any(|end| fits(file, end) || self.links().aliases(file).iter().any(|it| fits(&it.path, end)))
        };
        files.into_iter().filter(|file| may_be_read(file) && !self.is_passed_over(file)).collect()
    }

    fn links(&self) -> &Links {
        self.links.get_or_init(|| {
            let ignored = self.project.repo.as_ref().and_then(|repo| repo.ignored().ok()).unwrap_or_default();
            Links::among(&self.project.root, self.tracked.iter().chain(&self.untracked).chain(&ignored))
        })
    }

    fn is_passed_over(&self, file: &str) -> bool {
        self.passed_over.contains(file)
            || [".tfstate", ".tfstate.backup", ".tfstate.lock.info"].iter().any(|ending| file.ends_with(ending))
            || file.split('/').any(|part| matches!(part, ".terraform" | ".terragrunt-cache" | ".git" | TFORCH_DIR))
    }

    /// Whether the code or the settings lead to the file.
    fn is_named(&self, stack: &Stack, file: &str, is_tracked: bool) -> bool {
        // To git, a link to a folder is one file, and so is a submodule.
        let leads_to = |path: &str| relative::is_within(path, file);
        let reaches = |input: &Input| match input.usage {
            Usage::Unknown => false,
            Usage::Link => leads_to(&input.start),
            _ if !is_tracked && !input.opened && (input.usage != Usage::Read || self.is_product(file)) => false,
            _ if input.covers(file) || leads_to(&input.start) => true,
            _ => input.end.is_some() && file.starts_with(&input.start) && self.project.root.join(file).is_dir(),
        };
        stack.var_files.iter().any(|loaded| leads_to(loaded))
            || stack.settings.backend_files.iter().any(|loaded| leads_to(loaded))
            || (is_loaded_name(relative::name(file)) && is_own_folder(stack, relative::parent(file)))
            || stack.inputs.iter().any(reaches)
            || stack.modules.iter().chain([&stack.dir]).any(|folder| leads_to(folder))
    }

    /// Whether the file lies with the stack's code, where a provisioner or a provider may use it unnamed.
    fn is_in_own_folder(&self, stack: &Stack, file: &str) -> bool {
        let name = relative::name(file);
        // A variable or backend file that the stack does not load is another environment's.
        let is_for_others =
            [".md", ".tfvars", ".tfvars.json", ".tfbackend", ".backend"].iter().any(|ending| name.ends_with(ending))
                || name.starts_with("backend.") && stack.env.is_some()
                || matches!(name, "CODEOWNERS" | "tforch.yaml");
        let is_hidden = name != LOCK_FILE
            && file.split('/').rev().take_while(|part| !stack.dir.ends_with(part)).any(|part| part.starts_with('.'));
        let mut above = std::iter::successors(Some(relative::parent(file)), |folder| {
            (*folder != ".").then(|| relative::parent(folder))
        });
        (!is_for_others || is_copied(stack, file))
            && !is_hidden
            && above
                .find(|folder| self.code_folders.contains(folder))
                .is_some_and(|folder| is_own_folder(stack, folder))
    }

    fn is_product(&self, file: &str) -> bool {
        self.products.iter().any(|product| product.is_surely(file))
    }

    /// Whether some plan writes the file.
    fn is_built(&self, file: &str) -> bool {
        self.products.iter().any(|product| product.usage == Usage::Built && product.is_surely(file))
    }

    /// What the engine would load right now: code, variable files, and variables from the environment.
    fn configuration(&self, stack: &Stack) -> BTreeSet<String> {
        let mut keys: BTreeSet<String> = stack.var_files.iter().map(|file| file.to_string()).collect();
        keys.extend(stack.settings.backend_files.iter().cloned());
        keys.extend(stack.unit.iter().flat_map(|unit| &unit.config_files).map(|file| file.to_string()));
        keys.extend((stack.settings != Settings::default()).then(|| SETTINGS.into()));
        for folder in stack.modules.iter().chain([&stack.dir]) {
            let entries = std::fs::read_dir(self.project.root.join(folder)).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
            let loaded = names.filter(|name| is_loaded_name(name)).map(|name| relative::join(folder, &name));
            keys.extend(loaded.filter(|file| !self.is_generated(stack, file)));
        }
        // A secret is left out: a token may well be a new one in each job.
        let open = stack.variables.iter().filter(|(_, variable)| !variable.secret);
        keys.extend(open.map(|(name, _)| format!("{VARIABLE}{name}")).filter(|key| self.variable(key).is_some()));
        keys
    }

    /// Whether Terragrunt writes it into a unit's own folder. It comes and goes, and the configuration has its content.
    fn is_generated(&self, stack: &Stack, file: &str) -> bool {
        let names_it = |config: &Name| {
            let text = crate::files::read_text(self.project.root.join(&**config)).unwrap_or_default();
            let quoted = format!("{}\"", relative::name(file));
            text.contains("generate") && text.lines().any(|line| line.contains("path") && line.contains(&quoted))
        };
        let is_candidate = || !self.tracked.contains(file) && relative::parent(file) == stack.dir;
        stack.unit.as_ref().is_some_and(|unit| is_candidate() && unit.config_files.iter().any(names_it))
    }

    /// The value in the environment that a key stands for.
    fn variable(&self, key: &str) -> Option<&String> {
        self.project.options.environment.get(key.strip_prefix('$')?)
    }

    /// Lines of evidence for code and variable files that the base cannot have, because git does not know of them.
    pub fn untracked_configuration(&self, stack: &Stack) -> Vec<String> {
        let untracked = self.configuration(stack).into_iter().filter(|file| {
            self.untracked.contains(file)
                && !is_code_file(relative::name(file))
                && !stack.code_files.contains(file.as_str())
        });
        untracked
            .map(|file| {
                format!("{file} is untracked, so it counts as part of the change; if it is private, have git ignore it")
            })
            .collect()
    }

    /// Warns of steps whose code is not on the default branch.
    pub fn unpublished(&self, stacks: &[&StackId]) -> Result<Option<Finding>> {
        let Some((repo, branch)) = self.project.repo.as_ref().and_then(|repo| Some((repo, repo.default_branch()?)))
        else {
            return Ok(None);
        };
        let changed = repo.changed_since(&branch)?;
        let differing: Vec<_> =
            stacks.iter().filter(|id| !self.among(self.project.stack(id), &changed).is_empty()).collect();
        Ok(differing.first().map(|first| {
            let hint = format!(
                "A pipeline that applies {branch} would undo this window. Pause it until the change is merged."
            );
            warning!(HeadUnpublished, "the code of {} differs from {branch}", join(&differing)).stack(first).hint(hint)
        }))
    }
}

/// Whether an engine loads a file of this name without being told to.
fn is_loaded_name(name: &str) -> bool {
    let name_without_json = name.strip_suffix(".json").unwrap_or(name);
    is_code_file(name) || name_without_json == "terraform.tfvars" || name_without_json.ends_with(".auto.tfvars")
}

/// Whether Terragrunt copies the file to where the engine runs. It writes the lock file back by itself.
fn is_copied(stack: &Stack, file: &str) -> bool {
    stack.unit.is_some()
        && stack.dir != "."
        && relative::is_within(file, &stack.dir)
        && relative::name(file) != LOCK_FILE
}

fn is_own_folder(stack: &Stack, folder: &str) -> bool {
    folder == stack.dir || stack.modules.contains(folder)
}
