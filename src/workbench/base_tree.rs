//! The code at `base`, read and planned in a shadow tree against the real states.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Project, Workbench};
use crate::config::{self, Config};
use crate::engine::{Plan, PlanRequest, Setup, Workdir};
use crate::estate::{Estate, Stack};
use crate::files::relative;
use crate::finding::{Code, Finding, Result};
use crate::repo::{Repo, Shadow, ShadowNeeds};

pub struct BaseTree<'a> {
    pub commit: String,
    pub estate: Estate,
    pub repo: &'a Repo,
    shadow: Shadow,
    /// The folders with a committed provider lock file.
    locked_folders: BTreeSet<String>,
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

    /// Makes these stacks ready to be planned.
    pub fn furnish(&self, head: &Estate, stacks: &[&str]) -> Result<()> {
        let mut needs = ShadowNeeds::default();
        for stack in stacks.iter().flat_map(|id| [self.estate.stacks.get(*id), head.stacks.get(*id)]).flatten() {
            needs.writable.extend(stack.modules.iter().chain([&stack.dir]).cloned());
            needs.writable.extend(stack.inputs.iter().map(|input| {
                if input.end.is_some() { relative::parent(&input.start) } else { &input.start }.to_owned()
            }));
            let locations = stack.references.iter().map(|reference| &reference.location).chain([&stack.location]);
            needs.states.extend(locations.filter_map(|location| location.local_path()).map(String::from));
        }
        // A reference that cannot be worked out may lead to any of them.
        needs.states.extend(head.stacks.values().filter_map(|stack| stack.location.local_path()).map(String::from));
        // A new file that a variable or a `fileset` would take in is part of the change, and not something it left behind.
        let sets = || head.stacks.values().flat_map(|stack| &stack.inputs).filter(|input| input.end.is_some());
        let is_product = |file: &String| !file.contains(".tfvars") && !sets().any(|set| set.covers(file));
        let is_near = |file: &String| needs.writable.iter().any(|folder| relative::is_within(file, folder));
        needs.untracked = self.repo.untracked()?.into_iter().filter(|file| is_near(file) && is_product(file)).collect();
        Ok(self.shadow.furnish(self.repo, &needs)?)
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
        let shadow = Shadow::check_out(repo, &self.root, &commit, home, &may_be_read)?;
        self.read_tree(repo, commit, shadow)
    }

    pub(super) fn read_tree<'a>(&self, repo: &'a Repo, commit: String, shadow: Shadow) -> Result<BaseTree<'a>> {
        // The settings are inputs too. Where the base has none, they are being adopted with this change.
        let config =
            shadow.root().join(config::FILE_NAME).exists().then(|| Config::load(shadow.root(), ".").ok()).flatten();
        let private = repo.ignored()?;
        let estate = match config.map(|config| self.scan(shadow.root(), &config, &private)) {
            Some(Ok(estate)) => estate,
            _ => self.scan(shadow.root(), &self.config, &private)?,
        };
        let has_lock_file = |dir: &&String| shadow.root().join(dir).join(".terraform.lock.hcl").exists();
        let locked_folders = estate.stacks.values().map(|stack| &stack.dir).filter(has_lock_file).cloned().collect();
        Ok(BaseTree { commit, estate, repo, shadow, locked_folders })
    }
}

impl<'a> Workbench<'a> {
    pub fn base_tree(&self, revision: &str) -> Result<BaseTree<'a>> {
        let repo = self.project.checkout()?;
        let commit = repo.resolve_base(revision).map_err(|finding| *finding)?;
        let shadow = Shadow::check_out(repo, &self.project.root, &commit, self.own.scratch()?, &|_| true)?;
        self.project.read_tree(repo, commit, shadow)
    }

    /// Plans the code that `stack` had at base against the state that it has at head.
    pub async fn plan_base(&self, base: &BaseTree<'_>, stack: &Stack, request: &PlanRequest<'_>) -> Result<Plan> {
        let (then, dir) = (&base.estate.stacks[&stack.id], base.shadow.root().join(&stack.dir));
        let backend_values = self.redirect(&dir, then, stack).await?;
        let is_redirected = backend_values.is_some();
        let (at_base, at_head) = (self.setup(then)?, self.setup(stack)?);
        let setup = Setup {
            var_files: then.settings.var_files.iter().map(|file| base.shadow.root().join(file)).collect(),
            vars: at_base.vars,
            needs_variables_early: at_base.needs_variables_early,
            backend_values: backend_values.unwrap_or(at_head.backend_values),
            provider_cache: at_base.provider_cache,
            lock_file_is_committed: base.locked_folders.contains(&stack.dir),
            lock_file_keep: None,
            ..at_head
        };
        let private = self.own.scratch()?;
        let workdir = Workdir::new(dir, private.path().into(), setup)?;
        let planned = async {
            if is_redirected {
                self.init_unchecked(&workdir, stack).await?;
                self.check_redirection(&workdir, stack)?;
            } else if !self.inherits_init(&workdir, stack)? {
                self.init_unchecked(&workdir, stack).await?;
            }
            self.plan_in(&workdir, stack, request).await
        };
        planned.await.map_err(|mut failure| {
            for finding in failure.0.iter_mut().filter(|finding| matches!(finding.code, Code::NoAccess | Code::PlanFailed)) {
                finding.message = format!("{} at the base, {}", finding.message, base.short_commit());
                finding.evidence.extend(self.sources.untracked_configuration(stack));
                finding.hint = Some("The base must be the revision that this state was last applied from. If it is, mend what the engine reports.".into());
            }
            failure
        })
    }
}
