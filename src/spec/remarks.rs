//! The comments that `plan-window` writes into a runbook, and how to tell them from those of people.
//!
//! They carry no mark, so they are known by their wording. In doubt a comment counts as a person's, and stays.

use crate::yaml::{Line, comment};

const WIDTH: usize = 100;

pub const SCHEMA: &str = "yaml-language-server: $schema=";
pub const BASE: &str = "The revision that the states were last applied from.";
pub const BASES: &str = "The commit that each state was last applied from.";
pub const FOR_REVIEWERS: &str = "For the reviewers, and for whoever is on call if it stops:";
pub const PLACEHOLDERS: [&str; 4] = [
    "description: What changes, and why.",
    "ticket: CHG-0000",
    "risk: What users could notice.",
    "recovery: What to do if it stops part-way.",
];
pub const BASELINE: &str =
    "Each state as it is now. `run` refuses if one has moved, and `tforch baseline` takes them again.";
pub const WATCH: &str =
    "They read a step's outputs, but none that changes. Their states must not move, and their plans must not change.";
pub const PLAN_UNKNOWN: &str =
    "Its plan is not known yet. Any replace or destroy that `allow` does not list stops the run.";
pub const ENABLE_ALLOW: &str =
    "The run will refuse these. If they are meant, their owner should enable the lines below.";
pub const EXTEND_ALLOW: &str =
    "The run will refuse these. If they are meant, add them to the `allow` that this step has.";
pub const SECRET_DIGEST: &str = "a digest of its secret key, for this checkout only";

/// How the sentences of a verdict begin, after the first of its reason.
const LATER_SENTENCES: [&str; 14] = [
    "An ordinary ",
    "It needs no ",
    "It cannot be split",
    "Put them ",
    "Between their ",
    "To split it",
    "You can do ",
    "The plan of ",
    "See below ",
    "See the list of steps ",
    "Some code could not ",
    "Looked at: ",
    "Not looked at: ",
    "If one stack needs ",
];

/// How the reasons for a step begin, but for those that say that something has changed.
const REASONS: [&str; 13] = [
    "it is new",
    "you named it",
    "reads ",
    "stops reading ",
    "looks up ",
    "is declared to ",
    "forgets ",
    "it has no record",
    "its record cannot",
    "its last apply did not",
    "it was destroyed",
    "it was rolled back",
    "it was last applied",
];

/// Where in a runbook a comment is generated.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Head,
    AboveKey,
    AboveStep,
    InStep,
}

/// The lines of a comment, each with its `#`.
pub fn wrap(indent: usize, text: &str) -> String {
    let lead = format!("{:indent$}# ", "");
    let options = textwrap::Options::new(WIDTH).initial_indent(&lead).subsequent_indent(&lead);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&comment(text), options)
}

/// For each of `lines`, whether it was generated. The lines of a suggested `allow` are for `is_suggestion` to tell.
pub fn generated(lines: &[Line], site: Site) -> Vec<bool> {
    let mut marks = vec![false; lines.len()];
    // Anybody might write `Owners:` or `Must come before`. tforch does so only after a `Why:`.
    let Some(mut at) =
        (if site == Site::AboveStep { lines.iter().position(|it| it.text.starts_with("# Why: ")) } else { Some(0) })
    else {
        return marks;
    };
    let mut labels = Vec::new();
    while at < lines.len() {
        let is_such = |(_, text): &(usize, String)| site.has(text);
        let Some((length, text)) = paragraphs(&lines[at..], site).into_iter().rfind(is_such) else {
            at += 1;
            continue;
        };
        let label = text.split(':').next().unwrap_or_default().to_owned();
        marks[at..at + length].fill(label == "Carries" || !labels.contains(&label));
        labels.push(label);
        at += length;
    }
    marks
}

/// Whether a comment is the one that stands above a suggested `allow`.
pub fn opens_suggestion(line: &Line) -> bool {
    line.text.starts_with("# The run will refuse these. If they are meant, ")
}

/// Whether a comment is a line of a suggested `allow`, to which nobody has added words.
pub fn is_suggestion(line: &Line) -> bool {
    let Some(entry) = line.text.strip_prefix("#     - ") else {
        return ["# allow:", "#   destroy:", "#   replace:", "#   forget:", "#   invoke:"].contains(&&*line.text);
    };
    let is_cause = |cause: &str| cause == "possible" || cause.starts_with("forced by ") || cause == SECRET_DIGEST;
    let after_pattern = entry.rsplit_once('"').map_or(entry, |(_, rest)| rest);
    after_pattern
        .split_once('#')
        .is_none_or(|(_, causes)| !causes.contains('#') && causes.trim().split("; ").all(is_cause))
}

/// Each text that `wrap` could have turned into the first of these lines, with their number.
fn paragraphs(lines: &[Line], site: Site) -> Vec<(usize, String)> {
    let indent = match site {
        Site::Head | Site::AboveKey => 0,
        Site::AboveStep => 2,
        Site::InStep => 4,
    };
    let mut found = Vec::<(usize, String)>::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(words) = line.text.strip_prefix("# ") else { break };
        let Some((_, so_far)) = found.last() else {
            found.push((1, words.into()));
            continue;
        };
        let with_next_word = format!("{} {}", lines[at - 1].text, words.split(' ').next().unwrap_or_default());
        if indent + textwrap::core::display_width(&with_next_word) <= WIDTH {
            break;
        }
        found.push((at + 1, format!("{so_far} {words}")));
    }
    found
}

impl Site {
    fn has(self, text: &str) -> bool {
        let (label, rest) = text.split_once(": ").unwrap_or_default();
        let starts = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let sentences = |own: usize, later: &[&str]| {
            rest.ends_with('.') && rest.split(". ").skip(own).all(|sentence| starts(sentence, later))
        };
        let are_owners = || rest.split(", ").all(|owner| owner.contains('@') && !owner.contains(' '));
        match (self, label) {
            (Self::Head, "Verdict") => {
                rest.split(' ').next().is_some_and(|word| word.ends_with('.')) && sentences(2, &LATER_SENTENCES)
            }
            (Self::Head, "Point of no return") => rest.starts_with("step ") && sentences(1, &["It may come as early "]),
            (Self::Head, "Owners needed") | (Self::AboveStep, "Owners") => are_owners(),
            (Self::Head, _) => text.starts_with(SCHEMA) && text.ends_with(".tforch/runbook.schema.json"),
            (Self::AboveKey, _) => [BASE, BASES, BASELINE, WATCH].contains(&text),
            (Self::AboveStep, "Why") => {
                let is_reason = |reason: &str| reason == "." || starts(reason, &REASONS) || reason.contains(" changed");
                sentences(1, &[]) && rest.split("; ").all(is_reason)
            }
            (Self::AboveStep, "Carries") => {
                let is_commit =
                    |word: &str| word == "..." || (word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit()));
                rest == "edits that are not committed"
                    || (rest.split(' ').next().is_some_and(is_commit) && rest.ends_with(')'))
            }
            (Self::AboveStep, _) => {
                let stacks = text.strip_prefix("Must come before ").and_then(|rest| rest.strip_suffix('.'));
                stacks.is_some_and(|stacks| stacks.split(", ").all(|stack| !stack.contains(' ')))
            }
            (Self::InStep, "As rehearsed" | "As estimated") => sentences(1, &[]),
            (Self::InStep, _) => [PLAN_UNKNOWN, ENABLE_ALLOW, EXTEND_ALLOW].contains(&text),
        }
    }
}
