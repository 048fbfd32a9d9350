//! One YAML file, and how to report a fault in it.

use std::sync::Arc;

use camino::Utf8Path;

use crate::files;
use crate::finding::{Code, Finding, Place, Result};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: Arc<str>,
    pub code: Code,
    /// The command that lists the keys.
    pub reference: &'static str,
}

impl Source {
    pub fn fault(&self, line: u32, message: impl Into<String>) -> Finding {
        Finding::error(self.code, message).at(&Place::new(&self.name, line.max(1)))
    }

    pub(super) fn schema_hint(&self) -> String {
        format!("`{}` lists every key and what it takes.", self.reference)
    }

    pub fn read(&self, path: &Utf8Path) -> Result<String> {
        files::read_text(path).map_err(|error| {
            let finding = Finding::error(self.code, format!("cannot read {}: {error}", self.name));
            finding.file(&self.name).hint("Check the path, and that it is a UTF-8 text file.").into()
        })
    }
}
