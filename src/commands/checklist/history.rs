//! Earlier revisions of the code, which alone can show a consumer that has left and a key that was given up.

use std::collections::BTreeSet;

use crate::graph::StackGraph;
use crate::project::Project;

const MOST_REVISIONS: usize = 10;

/// The stack graph at HEAD, and before each recent commit that added or removed one of these texts. The latest comes first.
pub fn earlier_graphs(project: &Project, texts: &[&str]) -> Vec<StackGraph> {
    let Some(repo) = &project.repo else { return Vec::new() };
    // A checkout with no commits, or a shallow one, has less to tell. That is no fault.
    let edits = texts.iter().flat_map(|text| repo.before_edits_of(text, MOST_REVISIONS).unwrap_or_default());
    let mut seen = BTreeSet::new();
    let head = repo.commit("HEAD").filter(|head| !repo.is_at(head));
    let revisions = head.into_iter().chain(edits).filter(|commit| seen.insert(commit.clone()));
    revisions.filter_map(|commit| Some(project.code_at(&commit).ok()?.graph)).collect()
}
