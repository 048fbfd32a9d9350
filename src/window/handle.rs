//! A window as a command is given it: its spec, and where its project and its journal are.

use camino::{Utf8Path, Utf8PathBuf};

use crate::checks::runbook_faults;
use crate::config::{self, Config};
use crate::executor::{Engines, Observer};
use crate::files;
use crate::finding::{Failure, Result, shell_word};
use crate::journal::{JournalLocation, JournalStore};
use crate::project::{Options, Project};
use crate::spec::{Tree, WindowSpec, load_runbook};

pub struct Window {
    pub spec: WindowSpec,
    /// The runbook.
    pub path: Utf8PathBuf,
    pub root: Utf8PathBuf,
    pub store: JournalStore,
    /// Its folder also holds the logs and the saved plans.
    pub location: JournalLocation,
    pub options: Options,
    pub commands: CommandLine,
}

/// The runbook as it was typed, and the flags that the next command needs too, quoted for a shell.
#[derive(Clone)]
pub struct CommandLine(pub String);

impl Window {
    /// `path` must be absolute, with the links in its folder resolved.
    pub fn load(path: &Utf8Path, options: &Options, commands: CommandLine) -> Result<Self> {
        let root = config::find_root(path.parent().unwrap_or(path));
        let spec = load_runbook(&root, path)?;
        // A mistake in the other settings must not hide where a window stands.
        let may_be_shared = || {
            std::fs::read(root.join(config::FILE_NAME))
                .is_ok_and(|bytes| files::decode(&bytes).map_or(true, |text| text.contains("journal")))
        };
        let config = Config::load(&root, ".")
            .or_else(|failure| if may_be_shared() { Err(failure) } else { Ok(Config::default()) })?;
        let store = JournalStore::new(&root, &config, &options.environment);
        let location = store.location(&spec.name);
        Ok(Self { spec, path: path.into(), root, store, location, options: options.clone(), commands })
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
}

impl CommandLine {
    /// The command line that does `verb` to the window.
    pub fn to(&self, verb: &str) -> String {
        format!("tforch {verb} {}", self.0)
    }

    /// The command line that does `verb` to one step or stack.
    pub fn with(&self, verb: &str, flag: &str, name: &str) -> String {
        format!("{} {flag} {}", self.to(verb), shell_word(name))
    }
}
