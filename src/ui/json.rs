//! The one document that `--json` prints.

use serde::Serialize;

use crate::finding::Finding;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a, T> {
    format_version: u32,
    findings: &'a [Finding],
    #[serde(flatten)]
    body: T,
}

pub fn document(findings: &[Finding], body: impl Serialize) -> String {
    let document = Document { format_version: FORMAT_VERSION, findings, body };
    serde_json::to_string_pretty(&document).unwrap_or_default() + "\n"
}
