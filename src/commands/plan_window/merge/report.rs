//! What a merge has to tell, and the account of which of the earlier comments are still there.

use std::collections::{BTreeMap, BTreeSet};

use crate::ids::StepId;
use crate::yaml::Line;

/// Something of a person's that is gone, or that may no longer be where it was meant to be.
#[derive(Debug)]
pub struct Problem {
    /// In the earlier file.
    pub line: u32,
    pub step: Option<StepId>,
    pub message: String,
    pub hint: &'static str,
}

pub const COPY_BACK: &str = "Copy back what is still needed.";

#[derive(Debug, Default)]
pub struct Report {
    pub problems: Vec<Problem>,
    /// Choices that lose nothing, but that the proposal does not show.
    pub choices: Vec<String>,
    /// The earlier file's comments by line, less those that were generated or that a problem has named.
    comments: BTreeMap<u32, String>,
}

impl Report {
    pub fn of(comments: Vec<Line>) -> Self {
        Self { comments: comments.into_iter().map(|line| (line.number, line.text)).collect(), ..Self::default() }
    }

    pub fn problem(&mut self, line: u32, step: Option<&StepId>, message: String, hint: &'static str) {
        self.problems.push(Problem { line, step: step.cloned(), message, hint });
    }

    /// Takes out the lines that are marked, or that are about to be written again. Gives the place of the first.
    pub fn take_generated(&mut self, lines: &mut Vec<Line>, marks: Vec<bool>, fresh: &[Line]) -> Option<usize> {
        let mut first = None;
        for (at, (line, is_marked)) in std::mem::take(lines).into_iter().zip(marks).enumerate() {
            if is_marked || (!line.is_blank() && fresh.iter().any(|it| it.text == line.text)) {
                self.comments.remove(&line.number);
                first.get_or_insert(at);
            } else {
                lines.push(line);
            }
        }
        first
    }

    /// The lines among these that have a person's comment. The caller is to name them.
    pub fn take_comments(&mut self, lines: impl IntoIterator<Item = u32>) -> BTreeSet<u32> {
        lines.into_iter().filter(|line| self.comments.remove(line).is_some()).collect()
    }

    pub fn has_comment(&self, mut lines: impl Iterator<Item = u32>) -> bool {
        lines.any(|line| self.comments.contains_key(&line))
    }

    /// Names each comment that the merged text lacks, whichever way it went missing.
    pub fn name_missing_comments(&mut self, merged: &[Line]) {
        let mut present: Vec<_> = merged.iter().map(|line| &line.text).collect();
        for (line, text) in std::mem::take(&mut self.comments) {
            match present.iter().position(|it| **it == text) {
                Some(at) => drop(present.swap_remove(at)),
                None => self.problem(line, None, "a comment is dropped with what it was about".into(), COPY_BACK),
            }
        }
        self.problems.sort_by_key(|problem| problem.line);
    }
}
