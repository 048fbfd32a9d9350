//! A finding as text: what, where, the evidence, and what to do.

use super::Page;
use super::causes::{by_cause, causes};
use super::page::Tone;
use crate::finding::{Finding, Severity, join};

impl Page {
    /// Warnings and notes with one cause are shown as one.
    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> &mut Self {
        self.each_finding(&by_cause(findings))
    }

    pub(super) fn each_finding<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> &mut Self {
        // A folder's environments share its lines, and what is said of those reads the same for each.
        let mut shown: Vec<_> = findings.into_iter().map(|it| Finding { stack: None, ..it.clone() }).collect();
        shown.dedup();
        for finding in &shown {
            self.gap().finding(0, finding);
        }
        self
    }

    /// As `findings`, but with a long run of warnings or notes of one kind cut short.
    pub fn findings_in_brief(&mut self, findings: &[Finding]) -> &mut Self {
        for group in findings.chunk_by(|a, b| (a.code, a.severity) == (b.code, b.severity)) {
            let most = match group[0].severity {
                Severity::Error => group.len(),
                Severity::Warning => 10,
                Severity::Note => 2,
            };
            let causes = causes(group);
            let shown = if causes.len() > most + 1 { most } else { causes.len() };
            self.findings(causes[..shown].concat());
            if shown < causes.len() {
                let (more, code) = (causes[shown..].concat().len(), group[0].code);
                self.gap().say(0, &format!("... and {more} more of {code}. Add --json to see them all."));
            }
        }
        self
    }

    pub(super) fn finding(&mut self, indent: usize, finding: &Finding) -> &mut Self {
        let tone = match finding.severity {
            Severity::Error => Tone::Danger,
            Severity::Warning => Tone::Caution,
            Severity::Note => Tone::Strong,
        };
        let label = format!("{}[{}]:", finding.severity, finding.code);
        self.labelled(indent, tone, &label, &format!(" {}", finding.message));
        if let Some((file, line)) = finding.file_and_line() {
            self.verbatim(indent + 2, Tone::Plain, &format!("at {file}:{line}"));
        }
        if let Some(source) = &finding.source {
            self.verbatim(indent + 4, Tone::Faint, source);
        }
        // No field tells whether the message names them. This only spares the reader a repeat.
        if !finding.owners.iter().all(|owner| finding.message.contains(owner)) {
            self.labelled(indent + 2, Tone::Faint, "owners: ", &join(&finding.owners));
        }
        for line in &finding.evidence_in_brief() {
            self.labelled(indent + 2, Tone::Faint, "| ", line);
        }
        if let Some(hint) = &finding.hint {
            // A hint's further lines are settings to copy, which wrapping would break.
            let (advice, rest) = hint.split_once('\n').unwrap_or((hint, ""));
            self.labelled(indent + 2, Tone::Strong, "hint: ", advice);
            for line in rest.lines() {
                self.verbatim(indent + 8, Tone::Plain, line);
            }
        }
        self
    }
}
