//! What tforch has to say about code, plans and states: one type for text, JSON and the journal.

mod code;
mod words;

use std::sync::Arc;
use std::{fmt, io};

pub use code::Code;
use serde::{Deserialize, Serialize};
pub use words::{count, forced_by, join, nearest, shell_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A line of a file, named from the root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    pub fn new(file: &Arc<str>, line: u32) -> Self {
        Self { file: file.clone(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The text of that line, without what could be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// The base had the same fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_base: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            message: message.into(),
            stack: None,
            step: None,
            output: None,
            address: None,
            file: None,
            line: None,
            source: None,
            owners: Vec::new(),
            at_base: false,
            evidence: Vec::new(),
            hint: None,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message)
    }

    pub fn stack(self, stack: &str) -> Self {
        Self { stack: Some(stack.into()), ..self }
    }

    pub fn step(self, step: &str) -> Self {
        Self { step: Some(step.into()), ..self }
    }

    pub fn output(self, output: &str) -> Self {
        Self { output: Some(output.into()), ..self }
    }

    pub fn address(self, address: &str) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    pub fn file(self, file: &str) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { line: Some(place.line), ..self.file(&place.file) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds lines of evidence. A long list is cut, so that the hint below it stays on the screen.
    pub fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        const MOST_LINES: usize = 25;
        let mut lines = lines.into_iter();
        self.evidence.extend(lines.by_ref().take(MOST_LINES));
        match lines.count() {
            0 => {}
            more => self.evidence.push(format!("... and {more} more")),
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn disk_full(detail: impl fmt::Display) -> Self {
        Self::error(Code::DiskFull, format!("the disk is full: {detail}"))
            .hint("Free some space, then run the command again. Keep .tforch/windows: it holds the journals.")
    }
}

/// The findings that ended a piece of work. At least one is an error.
#[derive(Debug)]
pub struct Failure(pub Vec<Finding>);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// Fails if any finding is an error, and otherwise hands the warnings and notes back.
    pub fn if_errors(findings: Vec<Finding>) -> Result<Vec<Finding>> {
        if findings.iter().any(Finding::is_error) { Err(Self(findings)) } else { Ok(findings) }
    }

    pub fn has(&self, code: Code) -> bool {
        self.0.iter().any(|finding| finding.code == code)
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Self(vec![finding])
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let kinds = || error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
        // git reports a full disk only in words.
        let full = text.contains("No space left on device")
            || kinds().any(|kind| matches!(kind, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded));
        if full {
            return Finding::disk_full(text).into();
        }
        Finding::error(Code::IoError, text)
            .hint("Check that the path exists and that you may read and write it, then run the command again.")
            .into()
    }
}
