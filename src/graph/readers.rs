//! Who reads a stack's outputs, and whether that list can be trusted to be whole.

use serde::Serialize;

use super::{Guard, Stack, StackGraph};
use crate::finding::{Code, Finding, Place, Severity};
use crate::ids::StackId;

/// In place of an output's name, for a consumer that takes them all.
const ANY_OUTPUT: &str = "*";

#[derive(Serialize)]
pub struct Readers<'a> {
    pub readers: Vec<Reader<'a>>,
    /// False while something that could not be worked out may be one more consumer.
    pub complete: bool,
    /// How many calls there are of remote modules whose code is not here. Few of those read a state.
    pub unscanned_modules: usize,
    /// Why it is not complete.
    #[serde(skip)]
    pub doubts: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Reader<'a> {
    pub stack: &'a StackId,
    pub producer: &'a StackId,
    pub output: &'a str,
    #[serde(flatten)]
    pub place: &'a Place,
    pub fallback: bool,
    pub owners: &'a [String],
}

impl StackGraph {
    pub fn readers<'a>(&'a self, producers: &[&Stack], output: Option<&str>) -> Readers<'a> {
        let is_asked = |name: &str| output.is_none_or(|output| output == name);
        let (mut readers, mut escapes) = (Vec::new(), Vec::new());
        for edge in self.edges.iter().filter(|edge| producers.iter().any(|producer| edge.producer == producer.id)) {
            let (stack, owners) = (&edge.consumer, &self.stacks[&edge.consumer].owners[..]);
            let reader =
                |output, place, fallback| Reader { stack, producer: &edge.producer, output, place, fallback, owners };
            let reads = edge.reads.iter().filter(|read| is_asked(&read.output));
            readers.extend(reads.map(|read| reader(&*read.output, &read.place, read.guard >= Guard::Fallback)));
            readers.extend(edge.escape.iter().map(|place| reader(ANY_OUTPUT, place, false)));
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
        let as_warning = |finding: &Finding| finding.clone().into_warning();
        let doubts: Vec<_> = self.findings.iter().filter(casts_doubt).map(as_warning).collect();
        let unscanned_modules =
            self.findings.iter().filter(|it| (it.code, it.severity) == (Code::UnscannedModule, Severity::Note)).count();
        Readers { readers, complete: doubts.is_empty(), unscanned_modules, doubts }
    }
}
