//! The runbook: one window's steps and promises, as a reviewer approved them.

mod baseline_section;
mod output_type;
mod schema;
mod validate;

use std::path::{Path, PathBuf};

pub use baseline_section::{baseline_section, replace_baseline};
pub use schema::{Allow, Command, Recorded, Runbook, Step};

use crate::files::relative;
use crate::finding::{Code, Failure, Result};
use crate::yaml::Source;

pub const VERSION: u32 = 1;

/// A runbook that is valid in itself. Whether its stacks exist is for the window to check.
#[derive(Debug)]
pub struct RunbookFile {
    pub path: PathBuf,
    pub source: Source,
    runbook: Runbook,
}

impl RunbookFile {
    pub fn load(root: &Path, path: &Path) -> Result<Self> {
        let name = relative::of(root, path).into();
        let source = Source { name, code: Code::InvalidRunbook, reference: "docs/runbook.md" };
        let runbook = source.parse(&source.read(path)?, VERSION)?;
        Failure::if_errors(validate::faults(&runbook, &source))?;
        Ok(Self { path: path.into(), source, runbook })
    }

    /// A runbook that tforch has made from another, and that stands in no file.
    pub fn derived(from: &Self, text: &str) -> Result<Self> {
        Ok(Self { path: from.path.clone(), source: from.source.clone(), runbook: from.source.parse(text, VERSION)? })
    }
}

impl std::ops::Deref for RunbookFile {
    type Target = Runbook;

    fn deref(&self) -> &Runbook {
        &self.runbook
    }
}
