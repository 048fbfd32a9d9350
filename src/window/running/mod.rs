//! Carrying a runbook out, and everything that looks at or steers a window on its way.

mod account;
mod alone;
mod apply;
mod audit;
mod backup;
mod binding;
mod claim;
mod deleted;
mod gate;
mod gathering;
mod launch;
mod look;
mod names;
mod next;
mod opening;
mod options;
mod own_paths;
mod owner;
mod plan_inputs;
mod preview;
mod result;
mod reuse;
mod revalidate;
mod run;
mod same_name;
mod saved_plan;
mod stale_readers;
mod staleness;
mod standing;
mod steering;
mod step;
mod way_back;
mod wreckage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use account::Account;
pub use launch::{RunOptions, Selection};
pub use options::RollbackPreview;
pub use stale_readers::StaleConsumer;
pub use standing::{StateStatus, Status, StepStatus, Waiting, WindowStatus};
pub use steering::DecisionRequest;

use crate::checks::runbook_faults;
use crate::config::{self, Config};
use crate::finding::{Failure, Result};
use crate::journal::{Journal, JournalLocation, JournalStore, WindowState};
use crate::project::{Options, Project};
use crate::spec::RunbookFile;

pub struct Window {
    pub runbook: RunbookFile,
    root: PathBuf,
    archive: JournalStore,
    /// Its folder also holds the logs and the saved plans.
    shelf: JournalLocation,
    options: Options,
    /// The runbook as it was typed, and the flags that the next command needs too, quoted for a shell.
    arguments: String,
    /// For the way back of another window, the commit whose code it applies.
    pub back_to: Option<String>,
    /// It is the way back of a window that was run stack by stack.
    is_split: bool,
    /// For a way back, the account of each stack on the way forward.
    accounts: BTreeMap<String, String>,
}

impl Window {
    /// `path` must be absolute, with the links in its folder resolved.
    pub fn load(path: &Path, options: &Options, arguments: String) -> Result<Self> {
        let root = config::find_root(path.parent().unwrap_or(path));
        let runbook = RunbookFile::load(&root, path)?;
        // A slip in the other settings must not hide where a window stands.
        let may_be_shared = || {
            std::fs::read(root.join(config::FILE_NAME))
                .is_ok_and(|bytes| crate::files::decode(&bytes).map_or(true, |text| text.contains("journal")))
        };
        let config = Config::load(&root, ".")
            .or_else(|failure| if may_be_shared() { Err(failure) } else { Ok(Config::default()) })?;
        let archive = JournalStore::new(&root, &config, &options.environment);
        Ok(Self {
            shelf: archive.shelf(&runbook.name),
            archive,
            runbook,
            root,
            options: options.clone(),
            arguments,
            back_to: None,
            is_split: false,
            accounts: BTreeMap::new(),
        })
    }

    /// The project, once it is known to have every stack that the runbook names.
    pub fn project(&self) -> Result<Project> {
        let mut project = Project::load(&self.root, &self.options, self.runbook.engine.as_deref())?;
        if let Some(commit) = &self.back_to {
            project = self.project_at(&project, commit)?;
        }
        Failure::if_errors(runbook_faults(&self.runbook, &project.graph))?;
        Ok(project)
    }

    fn history(&self) -> Result<WindowState> {
        let history = Journal::read(&self.shelf)?.into_history();
        self.name_clash(&history).map_or(Ok(history), |clash| Err(clash.into()))
    }

    /// The base as the runbook writes it.
    pub fn base(&self) -> Option<&str> {
        self.runbook.base.as_ref().map(|base| base.as_str())
    }

    /// The command line that does `verb` to this window.
    pub fn command(&self, verb: &str) -> String {
        format!("tforch {verb} {}", self.arguments)
    }
}
