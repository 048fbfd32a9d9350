//! Findings for a code host: GitHub's workflow commands, and SARIF. Both name files from the top of the checkout.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::page::inert;
use crate::files;
use crate::finding::{Finding, Severity, join};
use crate::project::Project;

/// What may not stand in the path of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The message with all that the terminal would show below it.
fn full_text(finding: &Finding) -> String {
    let owners = (!finding.owners.is_empty()).then(|| format!("Owners: {}", join(&finding.owners)));
    let parts =
        [finding.message.clone()].into_iter().chain(finding.evidence.iter().cloned()).chain(finding.hint.clone());
    parts.chain(owners).flat_map(|part| part.split('\n').map(inert).collect::<Vec<_>>()).collect::<Vec<_>>().join("\n")
}

/// A finding about a whole stack is put on the first line of its code, since a host shows only those with a file.
fn place_of(finding: &Finding, project: &Project) -> Option<(String, u32)> {
    let first_file = || {
        let stack = project.graph.stacks.get(finding.stack.as_ref()?)?;
        stack.code_files.iter().find(|file| files::relative::parent(file) == stack.dir).map(|file| file.to_string())
    };
    let file = finding.file.clone().or_else(first_file)?;
    let file = project.repo.as_ref().map_or_else(|| file.clone(), |repo| repo.name_from_top(&file));
    Some((file, finding.line.unwrap_or(1)))
}

pub fn github<'a>(findings: impl Iterator<Item = &'a Finding>, project: &Project) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let command = |finding: &Finding| {
        let level = if finding.severity == Severity::Note { "notice".into() } else { finding.severity.to_string() };
        let place =
            place_of(finding, project).map(|(file, line)| format!("file={},line={line},", property(&inert(&file))));
        format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), finding.code, data(&full_text(finding)))
    };
    findings.map(command).collect()
}

pub fn sarif(findings: &[Finding], has_base: bool, project: &Project) -> String {
    let codes: Vec<_> = findings.iter().map(|finding| finding.code).collect::<BTreeSet<_>>().into_iter().collect();
    let rules: Vec<_> =
        codes.iter().map(|code| json!({"id": code, "shortDescription": {"text": code.summary()}})).collect();
    let mut occurrences = HashMap::<String, usize>::new();
    let result = |finding: &Finding| {
        let (file, line) = place_of(finding, project).unwrap_or((".".into(), 1));
        let identity = (finding.code, &finding.stack, &finding.output, &finding.address, &file, &finding.source);
        let fingerprint = files::digest_of(&identity);
        // GitHub reads no other fingerprint, and takes two results with the same one for one alert.
        let occurrence = occurrences.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        let line_hash = format!("{}:{occurrence}", &fingerprint[..16]);
        // In a SARIF message, brackets make links and braces make placeholders.
        let text = full_text(finding).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        let text = text.replace('{', "{{").replace('}', "}}");
        let uri = utf8_percent_encode(&file, RESERVED).to_string();
        let mut result = json!({
            "ruleId": finding.code,
            "ruleIndex": codes.iter().position(|code| *code == finding.code),
            "level": finding.severity,
            "message": {"text": text},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}],
            "partialFingerprints": {"tforch/v1": fingerprint, "primaryLocationLineHash": line_hash},
        });
        if has_base {
            result["baselineState"] = if finding.at_base { "unchanged" } else { "new" }.into();
        }
        result
    };
    let document = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "tforch", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": findings.iter().map(result).collect::<Vec<Json>>(),
        }],
    });
    format!("{document:#}\n")
}
