//! One phase's edits as a diff that `git apply` takes.

use std::collections::BTreeMap;

use serde::Serialize;
use similar::{DiffTag, TextDiff};

use super::item::{Item, Phase, Splice};
use super::{Checklist, Evidence};
use crate::commands::lines::{is_secret_name, may_hold_secret};
use crate::finding::{Failure, Finding, Result, note, warning};
use crate::hcl::{BlockText, Editable};
use crate::project::{Project, Secrets};

#[derive(Serialize)]
pub struct Patch {
    pub patch: String,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

impl Checklist {
    /// It is refused while an earlier phase is open, since a stack could then not be planned.
    pub fn patch(&self, project: &Project, phase: Phase, is_asked: &dyn Fn(&Item) -> bool) -> Result<Patch> {
        let hint = format!(
            "The {phase} phase would break a consumer before that. See where the list stands:\n{}",
            self.command
        );
        let open = Self::unfinished(self.items.iter().filter(|item| item.phase < phase));
        Failure::if_errors(open.into_iter().map(|finding| finding.hint(&hint)).collect())?;
        let (mut by_file, mut findings) = (BTreeMap::<&str, Vec<&Splice>>::new(), Vec::new());
        for item in self.items.iter().filter(|item| is_asked(item)) {
            for edit in &item.edits {
                edit.splices.iter().for_each(|splice| by_file.entry(&splice.file).or_default().push(splice));
                findings.extend(edit.manual.iter().map(|reason| {
                    let finding =
                        warning!(ManualEdit, "the patch does not {} here: {reason}", edit.action).stack(&item.stack);
                    Finding { line: Some(edit.line), source: edit.before.clone(), ..finding.file(&edit.file) }
                }));
            }
        }
        findings.dedup_by(|a, b| (&a.file, a.line, &a.message) == (&b.file, b.line, &b.message));
        let (mut patch, secrets) = (String::new(), Secrets::known_to(project));
        for (file, splices) in by_file {
            let path = project.root.join(file);
            let old = path.exists().then(|| fs_err::read_to_string(&path)).transpose()?;
            let new = spliced(old.as_deref().unwrap_or_default(), splices);
            let name = project.repo.as_ref().map_or(file.into(), |repo| repo.name_from_top(file));
            // Fewer lines of context are tried where a neighbouring line may hold a credential.
            let mut diffs = [3, 2, 1].map(|context| diff(&name, old.as_deref(), &new, context)).into_iter();
            let defaults = old.clone().map(secret_defaults).unwrap_or_default();
            let is_safe = |diff: &String| {
                !diff.lines().any(|line| may_hold_secret(line, &secrets))
                    && !defaults.iter().any(|it| diff.contains(it))
            };
            match diffs.find(is_safe) {
                Some(diff) => patch += &diff,
                None => findings.push(
                    warning!(ManualEdit, "the patch leaves {file} out, because a diff of it would show a credential")
                        .file(file)
                        .hint(format!("Make its edits by hand, as listed by:\n{}", self.command)),
                ),
            }
        }
        findings.extend(self.reminder(phase, patch.is_empty() && findings.is_empty()));
        Ok(Patch { patch, findings })
    }

    fn reminder(&self, phase: Phase, is_empty: bool) -> Option<Finding> {
        if is_empty {
            return Some(note!(NotDone, "the code needs no edit for the {phase} phase, so the patch is empty"));
        }
        let has_earlier = self.evidence == Evidence::Code && self.items.iter().any(|item| item.phase < phase);
        let finding = note!(NotDone, "only the code was looked at, and the earlier phases must also be applied");
        has_earlier.then(|| finding.hint("Add --live to have that checked."))
    }
}

/// The first line of each literal `default` of a variable that is sensitive, or is named like a secret.
fn secret_defaults(text: String) -> Vec<String> {
    let Some(file) = Editable::parse(text) else { return Vec::new() };
    let is_secret = |block: &BlockText| {
        block.attribute("sensitive").is_some() || block.name().is_some_and(|it| is_secret_name(it.0))
    };
    let is_literal = |block: &BlockText| {
        block.value("default").is_some_and(|value| value.len() > 2 && file.text[value].starts_with('"'))
    };
    let defaults =
        file.blocks("variable").filter(is_secret).filter(is_literal).filter_map(|block| block.attribute("default"));
    defaults.filter_map(|range| file.text[range].lines().next().map(String::from)).collect()
}

fn spliced(text: &str, mut splices: Vec<&Splice>) -> String {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end, &splice.text));
    splices.dedup();
    let (mut result, mut done) = (String::new(), 0);
    for splice in splices {
        // Two deleted blocks may both claim the empty line between them.
        result.extend([&text[done..splice.range.start.max(done)], &splice.text]);
        done = done.max(splice.range.end);
    }
    result + &text[done..]
}

/// A file that ends up empty is deleted.
fn diff(name: &str, old: Option<&str>, new: &str, context: usize) -> String {
    let [a, b] = ["a", "b"].map(|side| path_for_git(&format!("{side}/{name}")));
    let mut text = format!("diff --git {a} {b}\n");
    text += &match (old, new) {
        (None, _) => format!("new file mode 100644\n--- /dev/null\n+++ {b}\n"),
        (_, "") => format!("deleted file mode 100644\n--- {a}\n+++ /dev/null\n"),
        _ => format!("--- {a}\n+++ {b}\n"),
    };
    // Git ends a line at \n only, whereas the crate's own splitting would also end one at a lone \r.
    let [old, new] = [old.unwrap_or_default(), new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    for hunk in TextDiff::from_slices(&old, &new).grouped_ops(context) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let span = |start: usize, end: usize| format!("{},{}", start + usize::from(end > start), end - start);
        let removed = span(first.old_range().start, last.old_range().end);
        text += &format!("@@ -{removed} +{} @@\n", span(first.new_range().start, last.new_range().end));
        for (tag, removed, added) in hunk.iter().map(|operation| operation.as_tag_tuple()) {
            let marks = if tag == DiffTag::Equal {
                [(" ", &old[removed]), ("", &[][..])]
            } else {
                [("-", &old[removed]), ("+", &new[added])]
            };
            for (mark, line) in marks.into_iter().flat_map(|(mark, lines)| lines.iter().map(move |line| (mark, line))) {
                text.extend([mark, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
            }
        }
    }
    text
}

fn path_for_git(path: &str) -> String {
    if !path.contains(|c: char| c.is_control() || matches!(c, ' ' | '"' | '\\')) {
        return path.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\{:03o}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", path.chars().map(escape).collect::<String>())
}
