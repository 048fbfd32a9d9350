//! The project as it was at a revision, in a tree that lasts from run to run, so that its code can be applied.

use std::path::Path;

use super::Project;
use crate::config::{self, Config};
use crate::files::{self, relative};
use crate::finding::{Code, Finding, Result};
use crate::hcl::Redirection;
use crate::repo::Shadow;

impl Project {
    /// Lays the tree out in `home`, unless it is there already. `stacks` are those that will be applied.
    pub fn rooted_at(&self, commit: &str, home: &Path, stacks: &[&str]) -> Result<Project> {
        let (root, ready) = (Shadow::place_of(home, &self.root), home.join("ready"));
        if !ready.exists() {
            // An earlier attempt may have been cut short.
            let _ = std::fs::remove_dir_all(home);
            self.lay_out(commit, home, stacks)?;
            files::write_whole(&ready, commit.as_bytes(), 0o600)?;
        }
        let (mut config, today) =
            (Config::load(&root, ".").or_else(|_| Config::load(&self.root, "."))?, Config::load(&self.root, ".")?);
        // The code is the base's, and the guards are today's.
        (config.policies, config.approvals, config.risks, config.backups) =
            (today.policies, today.approvals, today.risks, today.backups);
        let mut project = Project {
            root,
            home: self.home.clone(),
            config,
            repo: None,
            archive: self.archive.clone(),
            estate: Default::default(),
            options: self.options.clone(),
        };
        project.estate = project.scan(&project.root, &project.config, &Default::default())?;
        for stack in project.estate.stacks.values_mut() {
            if let Some(now) = self.estate.stacks.get(&stack.id) {
                (stack.owners, stack.guards) = (now.owners.clone(), now.guards.clone());
            }
        }
        for (then, now) in
            stacks.iter().filter_map(|id| project.estate.stacks.get(*id).zip(self.estate.stacks.get(*id)))
        {
            let file = |root: &Path, stack: &crate::estate::Stack| {
                stack.location.local_path().map(|path| root.join(path).canonicalize().ok())
            };
            if file(&project.root, then) != file(&self.root, now) {
                let finding = Finding::error(
                    Code::BackendMismatch,
                    format!("the code of {} at the base does not lead to its real state file", now.id),
                );
                return Err(finding
                    .stack(&now.id)
                    .hint("Abandon the window, revert the code, and plan that as a new window.")
                    .into());
            }
        }
        Ok(project)
    }

    fn lay_out(&self, commit: &str, home: &Path, stacks: &[&str]) -> Result<()> {
        files::create_private_dir(home)?;
        let mut lasting = tempfile::Builder::new().prefix("tree").rand_bytes(0).tempdir_in(home)?;
        lasting.disable_cleanup(true);
        let repo = self.checkout()?;
        let tree =
            self.read_tree(repo, commit.into(), Shadow::check_out(repo, &self.root, commit, lasting, &|_| true)?)?;
        tree.furnish(&self.estate, stacks)?;
        let settings = [&self.root, tree.root()].map(|root| root.join(config::FILE_NAME));
        if settings[0].exists() && !settings[1].exists() {
            fs_err::copy(&settings[0], &settings[1])?;
        }
        // A path that is stored must be the working tree's, as it was before the window.
        let (nothing, path_prefix) = (&Default::default(), &tree.path_prefix());
        let redirection = Redirection { references: nothing, looked_up: nothing, path_prefix };
        let code = stacks.iter().filter_map(|id| tree.estate.stacks.get(*id)).flat_map(|stack| &stack.code_files);
        for file in code.collect::<std::collections::BTreeSet<_>>() {
            let path = tree.root().join(&**file);
            let is_private =
                path.parent().and_then(|folder| folder.canonicalize().ok()).is_some_and(|it| it.starts_with(home));
            let text = std::fs::read_to_string(&path)
                .ok()
                .filter(|text| is_private && redirection.concerns(text) && !text.contains(path_prefix));
            if let Some(new) =
                text.and_then(
                    |text| if file.ends_with(".json") { redirection.json(&text) } else { redirection.native(&text) },
                )
            {
                fs_err::remove_file(&path)?;
                files::write_whole(&path, new.as_bytes(), 0o600)?;
            }
        }
        Ok(())
    }

    /// What its paths have in front of the working tree's, if it stands in a shadow tree.
    pub fn path_prefix(&self) -> Option<String> {
        let prefix = self.root.to_str()?.strip_suffix(self.home.to_str()?)?;
        Some(relative::join(prefix, ".")).filter(|_| !prefix.is_empty())
    }
}
