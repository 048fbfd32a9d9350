//! A window as a command is given it: its spec, and where its project and its journal are.

use camino::{Utf8Path, Utf8PathBuf};

use super::everyday::{command_words, everyday_spec};
use crate::checks::runbook_faults;
use crate::config::{self, Config};
use crate::executor::{Engines, Observer};
use crate::files;
use crate::finding::{Failure, Result, error, shell_word};
use crate::journal::{JournalLocation, JournalStore, Selected};
use crate::project::{Options, Project};
use crate::spec::{Tree, WindowKind, WindowSpec, load_runbook};

pub struct Window {
    pub spec: WindowSpec,
    /// The runbook, if it has one.
    pub path: Utf8PathBuf,
    pub root: Utf8PathBuf,
    pub store: JournalStore,
    /// Its folder also holds the logs and the saved plans.
    pub location: JournalLocation,
    pub options: Options,
    pub commands: CommandLine,
}

/// The words of a further command on a window, quoted for a shell.
#[derive(Clone, Default)]
pub struct CommandLine {
    /// The runbook as it was typed, or the window's name.
    pub window: String,
    /// The flags that every command needs, each after a space.
    pub flags: String,
    /// What stands in place of `run`, for a window that has no runbook.
    pub again: Option<String>,
}

impl Window {
    /// `path` must be absolute, with the links in its folder resolved.
    pub fn load(path: &Utf8Path, options: &Options, commands: CommandLine) -> Result<Self> {
        let root = config::find_root(path.parent().unwrap_or(path));
        let spec = load_runbook(&root, path)?;
        Ok(Self { path: path.into(), ..Self::of(spec, &root, store_at(&root, options)?, options, commands) })
    }

    /// A window of `apply` or `destroy`. `flags` are those of `CommandLine`.
    pub fn everyday(selected: &Selected, root: &Utf8Path, store: JournalStore, options: &Options, flags: &str) -> Self {
        let again = Some(command_words(&selected.selection, &selected.permissions));
        let commands = CommandLine { window: shell_word(&selected.name), flags: flags.into(), again };
        Self::of(everyday_spec(selected), root, store, options, commands)
    }

    pub fn of(
        spec: WindowSpec,
        root: &Utf8Path,
        store: JournalStore,
        options: &Options,
        commands: CommandLine,
    ) -> Self {
        let (location, path) = (store.location(&spec.name), root.join(&*spec.file));
        Self { spec, path, root: root.into(), store, location, options: options.clone(), commands }
    }

    /// Fails for a window that was found by its name, and whose runbook was not.
    pub fn require_runbook(&self) -> Result<()> {
        if !self.spec.file.is_empty() || self.spec.kind != WindowKind::Change {
            return Ok(());
        }
        let finding =
            error!(InvalidRunbook, "the runbook of the window {} is not where it was last run", self.spec.name.value);
        Err(finding.hint("Name that file in place of the window.").into())
    }

    /// The project in the window's target tree, once it is known to have every stack that the spec names.
    pub fn project(&self) -> Result<Project> {
        let mut project = Project::load(&self.root, &self.options, self.spec.rules.engine.as_deref())?;
        if let Tree::Commit { commit, former_ids } = &self.spec.target {
            let stacks = self.spec.stack_ids();
            project = project.rooted_at(commit, &self.location.folder.join("code"), &stacks, former_ids)?;
            project.refuse_private_states(&stacks)?;
        }
        Failure::if_errors(runbook_faults(&self.spec, &project.graph)).map(|_| project)
    }

    /// For work that keeps no plan, and so needs no data folders that last.
    pub fn executor<'a>(&'a self, project: &'a Project, observer: &'a dyn Observer) -> Result<Engines<'a>> {
        Engines::new(project, Some(&self.spec.file), None, observer)
    }

    /// Its data folders are in `folder` of the window's own, where an apply or a command that outlives the run finds them.
    pub fn lasting_executor<'a>(
        &'a self,
        project: &'a Project,
        folder: &str,
        observer: &'a dyn Observer,
    ) -> Result<Engines<'a>> {
        Engines::new(project, Some(&self.spec.file), Some(self.location.folder.join(folder)), observer)
    }
}

/// A mistake in the other settings must not hide where a window stands.
pub fn store_at(root: &Utf8Path, options: &Options) -> Result<JournalStore> {
    let may_be_shared = || {
        std::fs::read(root.join(config::FILE_NAME))
            .is_ok_and(|bytes| files::decode(&bytes).map_or(true, |text| text.contains("journal")))
    };
    let config = Config::load(root, ".")
        .or_else(|failure| if may_be_shared() { Err(failure) } else { Ok(Config::default()) })?;
    Ok(JournalStore::new(root, &config, &options.environment))
}

impl CommandLine {
    /// The command line that does `verb` to the window.
    pub fn to(&self, verb: &str) -> String {
        match self.again.as_ref().filter(|_| verb == "run") {
            Some(again) => format!("tforch {again}{}", self.flags),
            None => format!("tforch {verb} {}{}", self.window, self.flags),
        }
    }

    /// The command line that does `verb` to one step or stack.
    pub fn with(&self, verb: &str, flag: &str, name: &str) -> String {
        format!("{} {flag} {}", self.to(verb), shell_word(name))
    }
}
