//! Findings without their wording.

use crate::finding::Finding;

/// The severity, code, stack, address and output of each: `error missing-output app id; note unused-output net arn`.
pub fn brief(findings: impl IntoIterator<Item = Finding>) -> String {
    let line = |finding: Finding| {
        let kind = format!("{} {}", finding.severity, finding.code);
        [Some(kind), finding.stack.map(|id| id.to_string()), finding.address, finding.output]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    findings.into_iter().map(line).collect::<Vec<_>>().join("; ")
}
