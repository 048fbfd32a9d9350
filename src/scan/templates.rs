//! The files that templates open.

use walkdir::WalkDir;

use super::listing::SKIPPED;
use super::trace::Trace;
use crate::files::relative;
use crate::finding::Place;
use crate::graph::{Usage, is_code_file};
use crate::hcl::{self, Evaluator, Guard, Host, Name, Template, Value};

/// Past this many, the files that a partly known path may name are not looked at.
const MOST_CANDIDATES: usize = 500;

/// Evaluates a template only to hear which files it names. What cannot be looked at may name any.
pub fn follow(trace: &Trace, host: &dyn Host, template: Template, variables: &Value, place: &Place) {
    let texts: Option<Vec<Name>> = match template {
        Template::Text(text) => Some(text.as_text().into_iter().collect()),
        Template::File(path) => candidates(trace, path)
            .and_then(|paths| paths.iter().map(|path| host.read_file(path).map(Name::from)).collect()),
    };
    let Some(texts) = texts else { return trace.add_unknown_input("") };
    for text in texts.into_iter().filter(|text| calls_file_function(text)) {
        // A template that includes itself may do so with other variables.
        let is_open = trace.seen.borrow().open_templates.contains(&text);
        let Some(expression) = hcl::parse_template(&text).ok().filter(|_| !is_open) else {
            trace.add_unknown_input("");
            continue;
        };
        // The outputs of other states have escaped at the call, and a read in here would have no line to be told at.
        let hide = |(name, value): (&Name, &Value)| match value.tracks() {
            true => (name.clone(), Value::unknown("it holds the outputs of another state", None)),
            false => (name.clone(), value.clone()),
        };
        let names = variables.as_map().into_iter().flatten().map(hide).collect();
        trace.seen.borrow_mut().open_templates.push(text);
        Evaluator::new(host, place.clone(), Guard::Conditional)
            .within(names, Guard::Plain, |it| it.evaluate(&expression));
        trace.seen.borrow_mut().open_templates.pop();
    }
}

/// The existing files that a path may name, as absolute paths, or nothing if there are too many.
fn candidates(trace: &Trace, path: &Value) -> Option<Vec<String>> {
    let (scanner, absolute) = (trace.scanner, |file: &str| trace.scanner.real_root.join(file).into());
    let Some(input) = trace.input_at(path, Usage::Read) else {
        // A wholly unknown path has been noted. A template that is known by its ending alone may open other files.
        return (!matches!(path, Value::Partial(_))).then(Vec::new);
    };
    if input.end.is_none() {
        return Some(scanner.locate(&input.start).map(|_| absolute(&input.start)).into_iter().collect());
    }
    let walk = WalkDir::new(scanner.root.join(relative::parent(&input.start))).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| !SKIPPED.iter().any(|name| entry.file_name() == *name));
    let entries: Vec<_> = entries.flatten().take(MOST_CANDIDATES + 1).collect();
    let files = entries.iter().filter(|entry| entry.file_type().is_file());
    let files = files.map(|entry| relative::of(scanner.root, entry.path()));
    let fitting = files.filter(|file| input.covers(file) && !is_code_file(relative::name(file)));
    (entries.len() <= MOST_CANDIDATES).then(|| fitting.map(|file| absolute(&file)).collect())
}

/// Whether a word with `file` in it is followed by a bracket. Most templates have none, and need not be parsed.
fn calls_file_function(text: &str) -> bool {
    let after_word = |at: usize| text[at..].trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim_start();
    text.match_indices("file").any(|(at, _)| after_word(at).starts_with('('))
}
