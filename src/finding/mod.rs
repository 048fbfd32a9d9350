//! What tforch has to say about code, plans and states: one type for text, JSON and the journal.

mod code;
mod explanation;
mod words;

use std::sync::Arc;
use std::{fmt, io};

pub use code::Code;
pub use explanation::{Explanation, explanations};
use serde::{Deserialize, Serialize, Serializer};
pub use words::{
    count, forced_by, has_word, join, nearest, shell_option, shell_quoted, shell_word, stands_at, without_escapes,
};

use crate::ids::{StackId, StepId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

serde_plain::derive_display_from_serialize!(Severity);

/// A line of a file, named from the root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, derive_more::Display)]
#[display("{file}:{line}")]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    pub fn new(file: &Arc<str>, line: u32) -> Self {
        Self { file: file.clone(), line }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    #[serde(serialize_with = "plain_text")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<StackId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The text of that line, without what could be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "plain_option")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// The base had the same fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_base: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty", serialize_with = "plain_lines")]
    pub evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "plain_option")]
    pub hint: Option<String>,
    /// What it has in common with other findings of its code, so that a screen can say that once.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "plain_option")]
    pub cause: Option<String>,
}

// The fields can be set directly, and an older journal may hold colours, so they are also removed on the way out.
fn plain_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    without_escapes(text).serialize(serializer)
}

fn plain_option<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    text.as_deref().map(without_escapes).serialize(serializer)
}

fn plain_lines<S: Serializer>(lines: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(lines.iter().map(|line| without_escapes(line)))
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            message: without_escapes(&message.into()),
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
            cause: None,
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

    pub fn stack(self, stack: &StackId) -> Self {
        Self { stack: Some(stack.clone()), ..self }
    }

    pub fn step(self, step: &StepId) -> Self {
        Self { step: Some(step.clone()), ..self }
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

    pub fn at<'p>(self, place: impl Into<Option<&'p Place>>) -> Self {
        // A window with no runbook has no file to point at.
        let Some(place) = place.into().filter(|place| !place.file.is_empty()) else { return self };
        Self { line: Some(place.line), ..self.file(&place.file) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    /// Adds lines of evidence. JSON and the journal keep them all.
    pub fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines.into_iter().map(|line| without_escapes(&line)));
        self
    }

    /// The evidence for a screen or a comment: of a long list its start and its end, so that the hint stays in sight.
    pub fn evidence_in_brief(&self) -> Vec<String> {
        const FIRST_LINES: usize = 25;
        const LAST_LINES: usize = 10;
        const LONGEST_LINE: usize = 2000;
        let shorten = |line: &String| match line.char_indices().nth(LONGEST_LINE) {
            Some((end, _)) => format!("{}... Add --json to see the whole line.", &line[..end]),
            None => line.clone(),
        };
        let more = self.evidence.len().saturating_sub(FIRST_LINES + LAST_LINES);
        let mut lines: Vec<_> = self.evidence.iter().map(shorten).collect();
        if more > 1 {
            lines[FIRST_LINES] = format!("... and {more} more. Add --json to see them all.");
            lines.drain(FIRST_LINES + 1..FIRST_LINES + more);
        }
        lines
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn file_and_line(&self) -> Option<(&str, u32)> {
        self.file.as_deref().zip(self.line)
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn disk_full(detail: impl fmt::Display) -> Self {
        Self::error(Code::DiskFull, format!("the disk is full: {detail}"))
            .hint("Free some space, then run the command again. Keep .tforch/windows: it holds the journals.")
    }
}

/// An error with this code, whose message is written as for `format!`.
macro_rules! error {
    ($code:ident, $($text:tt)+) => { $crate::finding::Finding::error($crate::finding::Code::$code, format!($($text)+)) };
}
macro_rules! warning {
    ($code:ident, $($text:tt)+) => { $crate::finding::Finding::warning($crate::finding::Code::$code, format!($($text)+)) };
}
macro_rules! note {
    ($code:ident, $($text:tt)+) => { $crate::finding::Finding::note($crate::finding::Code::$code, format!($($text)+)) };
}
pub(crate) use {error, note, warning};

/// The findings that ended a piece of work. At least one is an error.
#[derive(Debug)]
pub struct Failure(pub Vec<Finding>);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// Fails if any finding is an error, and otherwise hands the warnings and notes back.
    pub fn if_errors(findings: Vec<Finding>) -> Result<Vec<Finding>> {
        if findings.iter().any(Finding::is_error) { Err(Self(findings)) } else { Ok(findings) }
    }

    pub fn amend(mut self, change: impl FnMut(&mut Finding)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    /// Gives each finding that has this code another hint.
    pub fn hint_for(self, code: Code, hint: &str) -> Self {
        self.amend(|finding| finding.hint = (finding.code == code).then(|| hint.into()).or(finding.hint.take()))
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

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn with_lines(number: usize) -> Finding {
        error!(PlanFailed, "it failed").evidence((1..=number).map(|line| line.to_string()))
    }

    #[test]
    fn only_the_brief_form_of_evidence_is_cut() {
        let finding = with_lines(500);
        assert_eq!(serde_json::json!(finding)["evidence"].as_array().unwrap().len(), 500);
        let brief = finding.evidence_in_brief();
        assert_eq!(brief[24..27], ["25", "... and 465 more. Add --json to see them all.", "491"]);
        assert_eq!(with_lines(36).evidence_in_brief(), with_lines(36).evidence);
    }

    #[test]
    fn no_field_takes_a_colour_into_json() {
        let red = || "\x1b[31mred\x1b[0m".to_owned();
        let finding =
            Finding { message: red(), source: Some(red()), evidence: vec![red()], hint: Some(red()), ..with_lines(0) };
        assert_eq!(serde_json::json!(finding).to_string().matches("\"red\"").count(), 4);
    }
}
