//! A finding as text: what, where, the evidence, and what to do.

use std::collections::BTreeMap;

use super::Page;
use super::causes::{by_cause, causes};
use super::environments::{for_any_environment, split};
use super::page::Tone;
use crate::finding::{Code, Finding, Severity, join};

impl Page {
    /// Warnings and notes with one cause are shown as one.
    pub fn findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> &mut Self {
        let findings = by_cause(findings);
        if self.style.is_verbose {
            return self.each_finding(&findings);
        }
        self.each_finding(&once_for_each_folder(findings))
    }

    /// One row for each kind.
    pub(super) fn counted_findings<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> &mut Self {
        let mut counts = BTreeMap::<_, usize>::new();
        findings.into_iter().for_each(|it| *counts.entry((it.severity, it.code)).or_default() += 1);
        let row = |((severity, code), number): ((Severity, Code), usize)| {
            vec![number.to_string(), format!("{severity}[{code}]"), code.summary()]
        };
        self.table(&["Count", "Finding", "Meaning"], counts.into_iter().map(row))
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
                _ if self.style.is_verbose => group.len(),
                Severity::Error => group.len(),
                Severity::Warning => 10,
                Severity::Note => 2,
            };
            let causes = causes(group);
            let shown = if causes.len() > most + 1 { most } else { causes.len() };
            self.findings(causes[..shown].concat());
            if shown < causes.len() {
                let (more, code) = (causes[shown..].concat().len(), group[0].code);
                self.gap().say(0, &format!("... and {more} more of {code}. Add -v to see them all."));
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
            let advice = Vec::from_iter(advice.split('`').enumerate().map(|(at, part)| match at % 2 {
                0 => part.into(),
                _ => with_flags(part, self.style.flags),
            }));
            self.labelled(indent + 2, Tone::Strong, "hint: ", &advice.join("`"));
            for line in rest.lines() {
                self.verbatim(indent + 8, Tone::Plain, &with_flags(line, self.style.flags));
            }
        }
        self
    }
}

/// A hint is stored, and read on other machines, so its commands get this caller's flags only when they are shown.
/// The commands on a window come with theirs.
fn with_flags(code: &str, flags: &str) -> String {
    match code.strip_prefix("tforch ").filter(|words| !words.contains(" -C ") && !words.contains(" --engine")) {
        Some(words) => format!("tforch{flags} {words}"),
        None => code.into(),
    }
}

/// A warning or a note that reads the same for further environments of its folder names those after its message.
fn once_for_each_folder(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut shown, mut places) = (Vec::<(Finding, Vec<String>)>::new(), BTreeMap::new());
    for finding in findings {
        let mut at = shown.len();
        if let Some((id, (folder, Some(env)))) = finding.stack.as_ref().map(|id| (id, split(id)))
            && !finding.is_error()
        {
            let texts = [&finding.message].into_iter().chain(&finding.evidence).chain(&finding.hint);
            let texts = Vec::from_iter(texts.chain(&finding.file).map(|text| for_any_environment(text, id)));
            let place = (folder, finding.line, finding.source.clone(), finding.owners.clone());
            at = *places.entry((finding.code, finding.severity, place, texts)).or_insert(at);
            // Where not even the message differs, there is no other environment to name.
            if let Some((first, others)) = shown.get_mut(at)
                && (&first.message, &first.file) != (&finding.message, &finding.file)
            {
                others.push(env.into());
            }
        }
        if at == shown.len() {
            shown.push((finding, Vec::new()));
        }
    }
    let with_others = |(mut finding, others): (Finding, Vec<String>)| {
        if !others.is_empty() {
            finding.message += &format!(" (and the same in {})", join(others));
        }
        finding
    };
    shown.into_iter().map(with_others).collect()
}
