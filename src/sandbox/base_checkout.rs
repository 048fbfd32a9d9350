//! The code at `base`, read and planned in a base checkout against the real states.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;

use super::ignored_folders::Usage;
use super::moves::likely_moves;
use super::revision_tree::{RevisionTree, TreeNeeds};
use crate::config::{self, Config};
use crate::files::{self, TforchDir, relative};
use crate::finding::{Result, error};
use crate::git::Repo;
use crate::graph::{FormerIds, StackGraph, is_code_file, rename_stacks, renamed_stacks};
use crate::ids::{CommitId, StackId};
use crate::project::Project;

/// A version manager picks the engine by these.
const ENGINE_PINS: [&str; 5] = [".opentofu-version", ".terraform-version", ".tool-versions", "mise.toml", ".mise.toml"];

pub struct BaseCheckout<'a> {
    /// As it was asked for.
    pub revision: String,
    pub commit: CommitId,
    /// A stack has the id that it has at head, and the folder that it had then.
    pub graph: StackGraph,
    pub former_ids: FormerIds,
    pub repo: &'a Repo,
    tree: RevisionTree,
}

impl BaseCheckout<'_> {
    pub fn named(self, revision: &str) -> Self {
        Self { revision: revision.into(), ..self }
    }

    pub fn short_commit(&self) -> &str {
        &self.commit[..7]
    }

    pub fn root(&self) -> &Utf8Path {
        self.tree.root()
    }

    /// What makes a path in this tree differ from the same path in the working tree.
    pub fn path_prefix(&self) -> String {
        self.tree.prefix()
    }

    /// Where a file of the working tree was at the base.
    pub fn former_path(&self, path: &str) -> String {
        self.tree.moves.then(path)
    }

    /// Makes these stacks ready to be planned.
    pub fn furnish(&self, head: &StackGraph, stacks: &[&StackId]) -> Result<()> {
        let planned: Vec<_> = stacks.iter().filter_map(|id| self.graph.stacks.get(*id)).collect();
        let references = planned.iter().flat_map(|stack| &stack.references).map(|reference| &reference.location);
        // A reference that cannot be worked out may lead to any state.
        let all = self.graph.stacks.values().chain(head.stacks.values()).map(|stack| &stack.location);
        let states = references.chain(all).filter_map(|location| location.local_path()).map(String::from).collect();
        let usage = Usage::of(self.root(), &planned);
        // A new file that a variable or a `fileset` would take in is part of the change, and not something it left behind.
        let sets = || head.stacks.values().flat_map(|stack| &stack.inputs).filter(|input| input.end.is_some());
        let is_product = |file: &String| !file.contains(".tfvars") && !sets().any(|set| set.covers(file));
        let mut untracked = self.repo.untracked()?;
        untracked.retain(|file| usage.is_near(&self.former_path(file)) && is_product(file));
        self.tree.furnish(&TreeNeeds { may_use: &|folder| usage.may_use(folder), states, untracked })?;
        // The base is run by today's engine, which may be the only one that is installed or that can read the state.
        let folders = planned.iter().flat_map(|stack| Utf8Path::new(&stack.dir).ancestors()).map(|it| it.as_str());
        let top = relative::of(self.tree.real_root(), self.repo.top());
        for folder in folders.chain([top.as_str()]).collect::<BTreeSet<_>>() {
            ENGINE_PINS.iter().try_for_each(|name| self.tree.take_from_working_tree(&relative::join(folder, name)))?;
        }
        Ok(())
    }

    /// Lines of evidence for the code that the base has from the working tree.
    pub fn ignored_code(&self, id: &StackId) -> Vec<String> {
        let files = self.graph.stacks.get(id).into_iter().flat_map(|stack| &stack.code_files);
        let ignored = files.map(|file| self.tree.successor(file)).filter(|file| self.tree.is_ignored(file));
        ignored.map(|file| format!("git ignores {file}, so the base is planned with it as it is now")).collect()
    }
}

impl Project {
    pub fn repo(&self) -> Result<&Repo> {
        self.repo.as_ref().ok_or_else(|| {
            error!(UnknownBase, "{} is not in a git checkout, so there is no base", self.root)
                .hint("Work in a checkout, or go without a base: `tforch check`, or `tforch plan-window STACK` before you edit the code.")
                .into()
        })
    }

    /// The code of a revision, only to be read. It is laid out outside the checkout, which may be read-only.
    pub fn code_at(&self, revision: &str) -> Result<BaseCheckout<'_>> {
        let repo = self.repo()?;
        let commit = repo.resolve_base(revision).map_err(|finding| *finding)?;
        let mut named = repo.changed_since(&commit)?;
        let stacks = self.graph.stacks.values();
        for stack in stacks.clone() {
            let loaded = stack.code_files.iter().chain(&stack.var_files).map(|file| file.to_string());
            named.extend(loaded.chain(stack.settings.backend_files.iter().cloned()));
        }
        let link_target = |file: &String| {
            self.root.join(file).read_link().and_then(|_| self.root.join(file).canonicalize_utf8()).ok()
        };
        named.extend(
            named.iter().filter_map(link_target).map(|target| relative::of(&self.root, &target)).collect::<Vec<_>>(),
        );
        let opened: BTreeSet<_> = stacks.flat_map(|stack| &stack.inputs).filter(|input| input.opened).collect();
        // In a repository that also holds applications, the rest would take far longer to write than the code to read.
        let may_be_read = |file: &str| {
            let name = relative::name(file);
            [".tf", ".tofu", "backend", "tforch.y", "CODEOWNERS", ".hcl"].iter().any(|part| name.contains(part))
                || named.contains(file)
                || opened.iter().any(|input| input.covers(file))
        };
        let home = camino_tempfile::Builder::new().prefix("tforch-").tempdir()?;
        let tree = RevisionTree::for_reading(repo, &self.root, &commit, home, &may_be_read)?;
        self.read_tree(repo, commit, tree, None)
    }

    /// The code of a revision, in a tree where it can be planned.
    pub fn check_out(&self, revision: &str) -> Result<BaseCheckout<'_>> {
        let repo = self.repo()?;
        let commit = repo.resolve_base(revision).map_err(|finding| *finding)?;
        let home = TforchDir::at(&self.home).scratch()?;
        self.read_tree(repo, commit.clone(), RevisionTree::for_plans(repo, &self.root, revision, &commit, home)?, None)
    }

    /// Without `recorded` ids, they are worked out from the working tree.
    pub fn read_tree<'a>(
        &self,
        repo: &'a Repo,
        commit: CommitId,
        mut tree: RevisionTree,
        recorded: Option<&FormerIds>,
    ) -> Result<BaseCheckout<'a>> {
        let without_env = |id: &'_ str| id.rsplit_once('@').map_or(id, |(folder, _)| folder).to_owned();
        for (id, former) in recorded.into_iter().flatten() {
            tree.moves.add(&self.root, &without_env(former), &without_env(id));
        }
        self.bring_ignored_code(&mut tree)?;
        let mut graph = self.scan_tree(&tree)?;
        // A module in an ignored folder, that only the base calls, shows once its caller is read.
        let mut brought = BTreeSet::new();
        while let modules = graph.stacks.values().flat_map(|stack| &stack.modules)
            && let lacking = modules.filter(|dir| tree.is_ignored(dir) && !tree.root().join(dir).exists())
            && let lacking = lacking.filter(|dir| brought.insert(dir.to_string())).collect::<Vec<_>>()
            && !lacking.is_empty()
        {
            tree.bring_for_scan(lacking.into_iter().map(String::as_str))?;
            graph = self.scan_tree(&tree)?;
        }
        let former_ids = recorded.cloned().unwrap_or_else(|| {
            renamed_stacks(&self.graph, &graph, &|path| tree.successor(path), &|dir| tree.moves.now(dir))
        });
        rename_stacks(&mut graph, &former_ids);
        for then in graph.stacks.values_mut() {
            let Some(now) = self.graph.stacks.get(&then.id) else { continue };
            then.settings.engine = now.settings.engine.clone();
            if then.dir != now.dir && self.graph.stacks.values().all(|stack| stack.dir != then.dir) {
                tree.moves.add(&self.root, &then.dir, &now.dir);
            }
        }
        Ok(BaseCheckout { revision: commit.to_string(), commit, graph, former_ids, repo, tree })
    }

    fn scan_tree(&self, tree: &RevisionTree) -> Result<StackGraph> {
        // The settings are inputs too. Where the base has none, they are being adopted with this change.
        let config =
            tree.root().join(config::FILE_NAME).exists().then(|| Config::load(tree.root(), ".").ok()).flatten();
        match config.map(|config| self.scan(tree.root(), &config, &tree.ignored)) {
            Some(Ok(graph)) => Ok(graph),
            _ => self.scan(tree.root(), &self.config, &tree.ignored),
        }
    }

    /// A checkout of the base would keep the code that git ignores. That of a moved folder goes to the old place.
    fn bring_ignored_code(&self, tree: &mut RevisionTree) -> Result<()> {
        let code = self.graph.stacks.values().flat_map(|stack| &stack.code_files).map(|file| &**file);
        let listed = tree.ignored.iter().map(String::as_str).filter(|file| is_code_file(relative::name(file)));
        let (ignored, visible): (BTreeSet<_>, BTreeSet<_>) =
            code.chain(listed).map(String::from).partition(|file| tree.is_ignored(file));
        let earlier: BTreeSet<_> = tree.differing_files().filter(|file| is_code_file(relative::name(file))).collect();
        let has_code = |root: &Utf8Path, dir: &str| {
            let names = root.join(dir).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let mut code = names.map(|name| name.to_string_lossy().into_owned()).filter(|name| is_code_file(name));
            code.any(|name| !tree.is_ignored(&relative::join(dir, &name)) || root == tree.root())
        };
        // The text of each folder that has code under `root` and none under `other`.
        let only_in = |root: &Utf8Path, files: &BTreeSet<String>, other: &Utf8Path| {
            let mut texts = BTreeMap::<String, String>::new();
            for file in files.iter().filter(|file| !has_code(other, relative::parent(file))) {
                *texts.entry(relative::parent(file).into()).or_default() +=
                    &files::read_text(root.join(file)).unwrap_or_default();
            }
            texts
        };
        let (gone, new) = (only_in(tree.root(), &earlier, &self.root), only_in(&self.root, &visible, tree.root()));
        likely_moves(&gone, &new).into_iter().for_each(|(old, new)| tree.moves.add(&self.root, old, new));
        // It would make a stack at the base out of a folder that is new.
        let is_in_new_folder = |file: &&String| new.contains_key(relative::parent(&tree.moves.then(file)));
        Ok(tree.bring_for_scan(ignored.iter().filter(|file| !is_in_new_folder(file)).map(String::as_str))?)
    }
}
