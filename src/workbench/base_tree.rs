//! The code at `base`, read and planned in a shadow tree against the real states.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::ignored_folders::Usage;
use super::{Project, Workbench};
use crate::config::{self, Config};
use crate::contract::{rename_stacks, renamed_stacks};
use crate::engine::{Plan, PlanRequest, Setup, Workdir};
use crate::estate::{Estate, Stack, is_code_file};
use crate::files::{self, relative};
use crate::finding::{Code, Finding, Result};
use crate::repo::{Repo, Shadow, ShadowNeeds, likely_moves};

/// A version manager picks the engine by these.
const ENGINE_PINS: [&str; 5] = [".opentofu-version", ".terraform-version", ".tool-versions", "mise.toml", ".mise.toml"];

/// For each stack whose id has changed, the id that it had at the base.
pub type FormerIds = BTreeMap<String, String>;

pub struct BaseTree<'a> {
    pub commit: String,
    /// A stack has the id that it has at head, and the folder that it had then.
    pub estate: Estate,
    pub former_ids: FormerIds,
    pub repo: &'a Repo,
    shadow: Shadow,
}

impl BaseTree<'_> {
    pub fn short_commit(&self) -> &str {
        &self.commit[..7]
    }

    pub fn root(&self) -> &Path {
        self.shadow.root()
    }

    /// What makes a path in this tree differ from the same path in the working tree.
    pub fn path_prefix(&self) -> String {
        self.shadow.prefix()
    }

    /// Where a file of the working tree was at the base.
    pub fn former_path(&self, path: &str) -> String {
        self.shadow.moves.then(path)
    }

    /// Makes these stacks ready to be planned.
    pub fn furnish(&self, head: &Estate, stacks: &[&str]) -> Result<()> {
        let planned: Vec<_> = stacks.iter().filter_map(|id| self.estate.stacks.get(*id)).collect();
        let references = planned.iter().flat_map(|stack| &stack.references).map(|reference| &reference.location);
        // A reference that cannot be worked out may lead to any state.
        let all = self.estate.stacks.values().chain(head.stacks.values()).map(|stack| &stack.location);
        let states = references.chain(all).filter_map(|location| location.local_path()).map(String::from).collect();
        let usage = Usage::of(self.root(), &planned);
        // A new file that a variable or a `fileset` would take in is part of the change, and not something it left behind.
        let sets = || head.stacks.values().flat_map(|stack| &stack.inputs).filter(|input| input.end.is_some());
        let is_product = |file: &String| !file.contains(".tfvars") && !sets().any(|set| set.covers(file));
        let mut untracked = self.repo.untracked()?;
        untracked.retain(|file| usage.is_near(&self.former_path(file)) && is_product(file));
        self.shadow.furnish(&ShadowNeeds { may_use: &|folder| usage.may_use(folder), states, untracked })?;
        // The base is run by today's engine, which may be the only one that is installed or that can read the state.
        let folders = planned.iter().flat_map(|stack| Path::new(&stack.dir).ancestors()).map(|it| it.to_string_lossy());
        let top = relative::of(self.shadow.real_root(), self.repo.top());
        for folder in folders.chain([top.into()]).collect::<BTreeSet<_>>() {
            ENGINE_PINS
                .iter()
                .try_for_each(|name| self.shadow.take_from_working_tree(&relative::join(&folder, name)))?;
        }
        Ok(())
    }

    /// Lines of evidence for the code that the base has from the working tree.
    pub fn ignored_code(&self, id: &str) -> Vec<String> {
        let files = self.estate.stacks.get(id).into_iter().flat_map(|stack| &stack.code_files);
        let ignored = files.map(|file| self.shadow.successor(file)).filter(|file| self.shadow.is_ignored(file));
        ignored.map(|file| format!("git ignores {file}, so the base is planned with it as it is now")).collect()
    }
}

impl Project {
    pub fn checkout(&self) -> Result<&Repo> {
        self.repo.as_ref().ok_or_else(|| {
            let message = format!("{} is not in a git checkout, so there is no base", self.root.display());
            Finding::error(Code::UnknownBase, message)
                .hint("Work in a checkout, or go without a base: `tforch check`, or `tforch plan-window STACK` before you edit the code.")
                .into()
        })
    }

    /// The code of a revision, only to be read. It is laid out outside the checkout, which may be read-only.
    pub fn code_at(&self, revision: &str) -> Result<BaseTree<'_>> {
        let repo = self.checkout()?;
        let commit = repo.resolve_base(revision).map_err(|finding| *finding)?;
        let mut named = repo.changed_since(&commit)?;
        let stacks = self.estate.stacks.values();
        for stack in stacks.clone() {
            let loaded = stack.code_files.iter().chain(&stack.var_files).map(|file| file.to_string());
            named.extend(loaded.chain(stack.settings.backend_files.iter().cloned()));
        }
        let link_target =
            |file: &String| self.root.join(file).read_link().and_then(|_| self.root.join(file).canonicalize()).ok();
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
        let home = tempfile::Builder::new().prefix("tforch-").tempdir()?;
        let shadow = Shadow::for_reading(repo, &self.root, &commit, home, &may_be_read)?;
        self.read_tree(repo, commit, shadow, None)
    }

    /// Without `recorded` ids, they are worked out from the working tree.
    pub(super) fn read_tree<'a>(
        &self,
        repo: &'a Repo,
        commit: String,
        mut shadow: Shadow,
        recorded: Option<&FormerIds>,
    ) -> Result<BaseTree<'a>> {
        let without_env = |id: &'_ str| id.rsplit_once('@').map_or(id, |(folder, _)| folder).to_owned();
        for (id, former) in recorded.into_iter().flatten() {
            shadow.moves.add(&self.root, &without_env(former), &without_env(id));
        }
        self.bring_ignored_code(&mut shadow)?;
        let mut estate = self.scan_shadow(&shadow)?;
        // A module in an ignored folder, that only the base calls, shows once its caller is read.
        let mut brought = BTreeSet::new();
        while let modules = estate.stacks.values().flat_map(|stack| &stack.modules)
            && let lacking = modules.filter(|dir| shadow.is_ignored(dir) && !shadow.root().join(dir).exists())
            && let lacking = lacking.filter(|dir| brought.insert(dir.to_string())).collect::<Vec<_>>()
            && !lacking.is_empty()
        {
            shadow.bring_for_scan(lacking.into_iter().map(String::as_str))?;
            estate = self.scan_shadow(&shadow)?;
        }
        let former_ids = recorded.cloned().unwrap_or_else(|| {
            renamed_stacks(&self.estate, &estate, &|path| shadow.successor(path), &|dir| shadow.moves.now(dir))
        });
        rename_stacks(&mut estate, &former_ids);
        for then in estate.stacks.values_mut() {
            let Some(now) = self.estate.stacks.get(&then.id) else { continue };
            then.settings.engine = now.settings.engine.clone();
            if then.dir != now.dir && self.estate.stacks.values().all(|stack| stack.dir != then.dir) {
                shadow.moves.add(&self.root, &then.dir, &now.dir);
            }
        }
        Ok(BaseTree { commit, estate, former_ids, repo, shadow })
    }

    fn scan_shadow(&self, shadow: &Shadow) -> Result<Estate> {
        // The settings are inputs too. Where the base has none, they are being adopted with this change.
        let config =
            shadow.root().join(config::FILE_NAME).exists().then(|| Config::load(shadow.root(), ".").ok()).flatten();
        match config.map(|config| self.scan(shadow.root(), &config, &shadow.ignored)) {
            Some(Ok(estate)) => Ok(estate),
            _ => self.scan(shadow.root(), &self.config, &shadow.ignored),
        }
    }

    /// A checkout of the base would keep the code that git ignores. That of a moved folder goes to the old place.
    fn bring_ignored_code(&self, shadow: &mut Shadow) -> Result<()> {
        let code = self.estate.stacks.values().flat_map(|stack| &stack.code_files).map(|file| &**file);
        let listed = shadow.ignored.iter().map(String::as_str).filter(|file| is_code_file(relative::name(file)));
        let (ignored, visible): (BTreeSet<_>, BTreeSet<_>) =
            code.chain(listed).map(String::from).partition(|file| shadow.is_ignored(file));
        let earlier: BTreeSet<_> = shadow.differing_files().filter(|file| is_code_file(relative::name(file))).collect();
        let has_code = |root: &Path, dir: &str| {
            let names = root.join(dir).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let mut code = names.map(|name| name.to_string_lossy().into_owned()).filter(|name| is_code_file(name));
            code.any(|name| !shadow.is_ignored(&relative::join(dir, &name)) || root == shadow.root())
        };
        // The text of each folder that has code under `root` and none under `other`.
        let only_in = |root: &Path, files: &BTreeSet<String>, other: &Path| {
            let mut texts = BTreeMap::<String, String>::new();
            for file in files.iter().filter(|file| !has_code(other, relative::parent(file))) {
                *texts.entry(relative::parent(file).into()).or_default() +=
                    &files::read_text(&root.join(file)).unwrap_or_default();
            }
            texts
        };
        let (gone, new) = (only_in(shadow.root(), &earlier, &self.root), only_in(&self.root, &visible, shadow.root()));
        likely_moves(&gone, &new).into_iter().for_each(|(old, new)| shadow.moves.add(&self.root, old, new));
        // It would make a stack at the base out of a folder that is new.
        let is_in_new_folder = |file: &&String| new.contains_key(relative::parent(&shadow.moves.then(file)));
        Ok(shadow.bring_for_scan(ignored.iter().filter(|file| !is_in_new_folder(file)).map(String::as_str))?)
    }
}

impl<'a> Workbench<'a> {
    pub fn base_tree(&self, revision: &str) -> Result<BaseTree<'a>> {
        let repo = self.project.checkout()?;
        let commit = repo.resolve_base(revision).map_err(|finding| *finding)?;
        let shadow = Shadow::for_plans(repo, &self.project.root, revision, &commit, self.own.scratch()?)?;
        self.project.read_tree(repo, commit, shadow, None)
    }

    /// Plans the code that `stack` had at base against the state that it has at head.
    pub async fn plan_base(&self, base: &BaseTree<'_>, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        let then = &base.estate.stacks[&stack.id];
        let (dir, has_moved) = (base.root().join(&then.dir), then.dir != stack.dir);
        // A path in the backend's settings holds only in its own folder. The state is the same, or the id would not be.
        let keeps_backend = has_moved && then.location.is_known();
        let backend_values = if keeps_backend { None } else { self.redirect(&dir, then, stack).await? };
        let is_redirected = backend_values.is_some();
        let (at_base, mut at_head) = (self.setup(then)?, self.setup(stack)?);
        if keeps_backend {
            at_head.backend_files = then.settings.backend_files.iter().map(|file| base.root().join(file)).collect();
            at_head.backend_values = at_base.backend_values.clone();
            at_head.workspace = at_base.workspace.clone();
            at_head.names_default_state_file = at_base.names_default_state_file;
            at_head.local_backend_block = at_base.local_backend_block.clone();
        }
        // The credentials are today's, and the variables are those of the base.
        let is_variable = |name: &String| name.starts_with("TF_VAR_");
        at_head.environment.retain(|name, _| !is_variable(name));
        at_head.environment.extend(at_base.environment.into_iter().filter(|(name, _)| is_variable(name)));
        let setup = Setup {
            var_files: then.settings.var_files.iter().map(|file| base.shadow.root().join(file)).collect(),
            vars: at_base.vars,
            needs_variables_early: at_base.needs_variables_early,
            backend_values: backend_values.unwrap_or(at_head.backend_values),
            provider_cache: at_base.provider_cache,
            ..at_head
        };
        let private = self.own.scratch()?;
        let workdir = Workdir::new(dir, private.path().into(), setup)?;
        let planned = async {
            if is_redirected {
                self.init_earlier_code(&workdir, stack).await?;
                self.check_redirection(&workdir, stack)?;
            } else if has_moved || !self.inherits_init(&workdir, stack)? {
                self.init_earlier_code(&workdir, stack).await?;
            }
            self.plan_in(&workdir, stack, request).await
        };
        planned.await.map_err(|mut failure| {
            for finding in failure.0.iter_mut().filter(|finding| matches!(finding.code, Code::NoAccess | Code::PlanFailed)) {
                finding.message = format!("{} at the base, {}", finding.message, base.short_commit());
                finding.evidence.extend(self.sources.untracked_configuration(stack));
                finding.evidence.extend(base.ignored_code(&stack.id));
                finding.hint = Some("The base must be the revision that this state was last applied from. If it is, mend what the engine reports.".into());
            }
            failure
        })
    }
}
