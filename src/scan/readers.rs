//! Who reads a stack's outputs, and whether that list can be trusted to be whole.

use serde::Serialize;

use super::{Guard, Reference, Stack, StackGraph, Target};
use crate::finding::{Code, Finding, Place, Severity};

/// In place of an output's name, for a reader that takes them all.
const ANY_OUTPUT: &str = "*";

#[derive(Serialize)]
pub struct Readers<'a> {
    pub readers: Vec<Reader<'a>>,
    /// False while something that could not be worked out may be one more reader.
    pub complete: bool,
    /// How many calls there are of remote modules whose code is not here. Few of those read a state.
    pub unscanned_modules: usize,
    /// Why it is not complete.
    #[serde(skip)]
    pub doubts: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Reader<'a> {
    pub stack: &'a str,
    pub producer: &'a str,
    pub output: &'a str,
    #[serde(flatten)]
    pub place: &'a Place,
    pub fallback: bool,
    pub owners: &'a [String],
}

impl Finding {
    /// Whether it tells of code that was not read, and that may hold any reference.
    pub fn hides_code(&self) -> bool {
        matches!(
            self.code,
            Code::ParseError
                | Code::LimitExceeded
                | Code::TerragruntFolder
                | Code::SparseCheckout
                | Code::MissingSubmodule
        ) || (self.code, self.severity) == (Code::UnscannedModule, Severity::Warning)
    }
}

impl Reference {
    /// Whether the reference is unresolved, and nothing that is known of it rules this producer out.
    pub fn could_read(&self, producer: &Stack) -> bool {
        self.target == Target::Unknown && producer.location.may_be(&self.location, &[])
    }

    /// Whether a finding is about this reference.
    pub fn is_subject_of(&self, finding: &Finding) -> bool {
        finding.file.as_deref() == Some(&*self.place.file) && finding.line == Some(self.place.line)
    }
}

impl StackGraph {
    pub fn readers<'a>(&'a self, producers: &[&Stack], output: Option<&str>) -> Readers<'a> {
        let is_asked = |name: &str| output.is_none_or(|output| output == name);
        let (mut readers, mut escapes) = (Vec::new(), Vec::new());
        for edge in self.edges.iter().filter(|edge| producers.iter().any(|producer| edge.producer == producer.id)) {
            let (stack, owners) = (edge.consumer.as_str(), &self.stacks[&edge.consumer].owners[..]);
            let reads = edge.reads.iter().filter(|read| is_asked(&read.output));
            readers.extend(reads.map(|read| Reader {
                stack,
                producer: &edge.producer,
                output: &read.output,
                place: &read.place,
                fallback: read.guard >= Guard::Fallback,
                owners,
            }));
            readers.extend(edge.escape.iter().map(|place| Reader {
                stack,
                producer: &edge.producer,
                output: ANY_OUTPUT,
                place,
                fallback: false,
                owners,
            }));
            escapes.extend(edge.escape.iter().map(|place| (stack, place)));
        }
        // Of two reads on one line, the one without a fallback comes first and counts.
        readers.dedup_by(|a, b| (a.stack, a.producer, a.output, a.place) == (b.stack, b.producer, b.output, b.place));
        let casts_doubt = |finding: &&Finding| match finding.code {
            Code::UnresolvedRead => escapes
                .iter()
                .any(|(stack, place)| finding.stack.as_deref() == Some(stack) && finding.line == Some(place.line)),
            Code::UnresolvedReference => {
                finding.stack.iter().flat_map(|stack| &self.stacks[stack].references).any(|reference| {
                    let reads_it =
                        reference.escape.is_some() || reference.reads.iter().any(|read| is_asked(&read.output));
                    reads_it
                        && reference.is_subject_of(finding)
                        && producers.iter().any(|producer| reference.could_read(producer))
                })
            }
            _ => finding.hides_code(),
        };
        let doubts: Vec<_> = self
            .findings
            .iter()
            .filter(casts_doubt)
            .map(|finding| Finding { severity: Severity::Warning, ..finding.clone() })
            .collect();
        let unscanned_modules =
            self.findings.iter().filter(|it| (it.code, it.severity) == (Code::UnscannedModule, Severity::Note)).count();
        Readers { readers, complete: doubts.is_empty(), unscanned_modules, doubts }
    }
}
