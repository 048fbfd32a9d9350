//! A finding as text: what, where, the evidence, and what to do.

use super::Page;
use super::page::Tone;
use crate::finding::{Finding, Severity};

impl Page {
    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> &mut Self {
        for finding in findings {
            self.gap().finding(0, finding);
        }
        self
    }

    pub(super) fn finding(&mut self, indent: usize, finding: &Finding) -> &mut Self {
        let (tone, severity) = match finding.severity {
            Severity::Error => (Tone::Danger, "error"),
            Severity::Warning => (Tone::Caution, "warning"),
            Severity::Note => (Tone::Strong, "note"),
        };
        self.labelled(indent, tone, &format!("{severity}[{}]:", finding.code), &format!(" {}", finding.message));
        if let Some((file, line)) = finding.file.as_ref().zip(finding.line) {
            self.verbatim(indent + 2, Tone::Plain, &format!("at {file}:{line}"));
        }
        for line in &finding.evidence {
            self.labelled(indent + 2, Tone::Faint, "| ", line);
        }
        if let Some(hint) = &finding.hint {
            self.labelled(indent + 2, Tone::Strong, "hint: ", hint);
        }
        self
    }
}
