//! Many warnings or notes with one cause, as one finding for a screen or a comment.

use std::collections::HashMap;

use crate::finding::{Code, Finding};

/// Fewer findings than this are easier to read one by one.
const FEWEST: usize = 3;
const MOST_LISTED: usize = 3;

/// The findings in their order, where many that share a cause stand together in the place of the first.
pub fn causes<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
    let findings: Vec<_> = findings.into_iter().collect();
    let key =
        |it: &'a Finding| Some((it.code, it.severity as u8, it.at_base, it.cause.as_ref().filter(|_| !it.is_error())?));
    let mut groups = HashMap::<_, Vec<&Finding>>::new();
    for &finding in &findings {
        key(finding).into_iter().for_each(|key| groups.entry(key).or_default().push(finding));
    }
    groups.retain(|_, group| group.len() >= FEWEST);
    let group_of = |finding| match key(finding).and_then(|key| groups.get_mut(&key)) {
        Some(group) => std::mem::take(group),
        None => vec![finding],
    };
    findings.into_iter().map(group_of).filter(|group| !group.is_empty()).collect()
}

pub fn by_cause<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    causes(findings).iter().map(|group| summary(group)).collect()
}

/// The one finding that stands for a group.
pub fn summary(group: &[&Finding]) -> Finding {
    let (first, number) = (group[0], group.len());
    let Some(cause) = first.cause.as_ref().filter(|_| number > 1) else { return first.clone() };
    let message = match first.code {
        Code::UnresolvedReference => format!("{number} references cannot be resolved, because {cause}"),
        Code::ExternalState => format!("{number} references have no producer, because {cause}"),
        Code::UnscannedModule => format!("{number} module calls are not followed, because {cause}"),
        Code::DuplicateState => format!("{number} stacks share a state: {cause}"),
        _ => format!("{number} times: {cause}"),
    };
    let member = |finding: &&Finding| {
        let place = finding.file_and_line().map(|(file, line)| format!(" at {file}:{line}"));
        format!("{}{}", finding.stack.as_deref().unwrap_or_default(), place.unwrap_or_default())
    };
    let more = (number > MOST_LISTED).then(|| format!("and {} more", number - MOST_LISTED));
    let each = format!("`tforch check --only {}` shows each.", first.code);
    let hint = match (first.code, &first.hint) {
        (Code::UnresolvedReference, _) => format!("`tforch init` looks for the settings that resolve them. {each}"),
        (_, Some(hint)) => format!("{hint} {each}"),
        (_, None) => each,
    };
    let mut finding = Finding::new(first.severity, first.code, message).hint(hint);
    // A code host shows only what has a file.
    (finding.file, finding.line, finding.at_base) = (first.file.clone(), first.line, first.at_base);
    finding.evidence(group.iter().take(MOST_LISTED).map(member).chain(more))
}
