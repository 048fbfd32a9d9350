//! Carrying a runbook out, and everything that looks at or steers a window on its way.

mod account;
mod apply;
mod audit;
mod backup;
mod binding;
mod claim;
mod gate;
mod next;
mod opening;
mod options;
mod preview;
mod run;
mod standing;
mod steering;
mod step;
mod way_back;
mod wreckage;

use std::path::{Path, PathBuf};

pub use account::Account;
pub use options::{BackOutlook, StaleReader};
pub use run::RunOptions;
pub use standing::{Standing, StateStanding, Status, StepStatus, Waiting};
pub use steering::Ruling;

use super::checks::runbook_faults;
use crate::config;
use crate::files::OwnDir;
use crate::finding::{Failure, Result};
use crate::runbook::RunbookFile;
use crate::workbench::{Options, Project};

pub struct Window {
    pub(super) runbook: RunbookFile,
    root: PathBuf,
    /// Holds the journal, the logs and the saved plans.
    folder: PathBuf,
    options: Options,
    /// The runbook as it was typed, and the flags that the next command needs too, quoted for a shell.
    arguments: String,
    /// For the way back of another window, the commit whose code it applies.
    back_to: Option<String>,
}

impl Window {
    /// `path` must be absolute, with the links in its folder resolved.
    pub fn load(path: &Path, options: &Options, arguments: String) -> Result<Self> {
        let root = config::find_root(path.parent().unwrap_or(path));
        let runbook = RunbookFile::load(&root, path)?;
        Ok(Self {
            folder: OwnDir::at(&root).window(&runbook.name),
            runbook,
            root,
            options: options.clone(),
            arguments,
            back_to: None,
        })
    }

    /// The project, once it is known to have every stack that the runbook names.
    pub fn project(&self) -> Result<Project> {
        let mut project = Project::load(&self.root, &self.options, self.runbook.engine.as_deref())?;
        if let Some(commit) = &self.back_to {
            project = self.project_at(&project, commit)?;
        }
        Failure::if_errors(runbook_faults(&self.runbook, &project.estate))?;
        Ok(project)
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
