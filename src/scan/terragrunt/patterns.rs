//! Regular expressions and `fileset`, with which configurations take names from their own paths and list other units.

use std::sync::Arc;

use globset::GlobBuilder;
use regex_automata::meta::Regex;
use regex_automata::util::{captures::Captures, syntax};
use walkdir::WalkDir;

use super::reading::Reading;
use crate::files::relative;
use crate::finding::Place;
use crate::hcl::{Piece, Value, set_of};
use crate::scan::listing::SKIPPED;

/// Past this many entries, a folder is not searched.
const MOST_ENTRIES: usize = 20_000;
/// A replacement may be made at every position, and may repeat the whole text each time.
const LONGEST_SUBJECT: usize = 4 << 10;

impl Reading<'_> {
    /// `regex`, `regexall`, and `replace` with a pattern. Nothing for any other call.
    pub fn match_pattern(&self, name: &str, arguments: &[Value], place: &Place) -> Option<Value> {
        let (pattern, text) = match (name, arguments) {
            ("regex" | "regexall", [Value::Text(pattern), Value::Text(text)]) => (&**pattern, &**text),
            ("replace", [Value::Text(text), Value::Text(pattern), Value::Text(_)]) => {
                (pattern.strip_prefix('/')?.strip_suffix('/')?, &**text)
            }
            _ => return None,
        };
        // Within ASCII, and without the operators on classes that only this library has, both dialects agree.
        let is_common = pattern.is_ascii() && !["&&", "--", "~~", "\\<", "\\>"].iter().any(|it| pattern.contains(it));
        (is_common && text.is_ascii() && text.len() <= LONGEST_SUBJECT).then_some(())?;
        let ascii = syntax::Config::new().unicode(false).utf8(false);
        let compile = || Regex::builder().syntax(ascii).build(pattern).ok().map(Arc::new);
        let regex = self.files.patterns.get(pattern, compile)?;
        let mut matches = regex.captures_iter(text);
        Some(match name {
            "regex" => match matches.next() {
                Some(first) => groups(&first, text),
                None => Value::failure("the pattern does not match", Some(place.clone())),
            },
            "regexall" => Value::list(matches.map(|it| groups(&it, text))),
            _ => {
                let replacement = arguments[2].as_text().filter(|it| it.len() <= LONGEST_SUBJECT)?;
                let (mut replaced, mut done) = (String::new(), 0);
                for found in matches {
                    let whole = found.get_match()?;
                    replaced.push_str(&text[done..whole.start()]);
                    found.interpolate_string_into(text, &replacement, &mut replaced);
                    done = whole.end();
                }
                Value::concatenate([Piece::Text((replaced + &text[done..]).into())])
            }
        })
    }

    /// `fileset`, with a folder that is named from `from`.
    pub fn list_files(&self, from: &str, folder: &str, pattern: &str) -> Option<Value> {
        let (folder, (start, rest)) = (self.resolve(from, folder), split_at_wildcard(pattern));
        let top = Some(self.resolve(&folder, start)).filter(|top| self.is_in_checkout(top))?;
        let matcher = GlobBuilder::new(rest).literal_separator(true).build().ok()?.compile_matcher();
        let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() + 1 };
        let base = self.trace.scanner.root.join(&top);
        let walk = WalkDir::new(&base).max_depth(depth).follow_links(true).into_iter();
        let entries = walk.filter_entry(|entry| !SKIPPED.iter().any(|name| entry.file_name() == *name));
        let entries: Vec<_> = entries.flatten().take(MOST_ENTRIES + 1).collect();
        (entries.len() <= MOST_ENTRIES).then_some(())?;
        let files = entries.iter().filter(|it| it.file_type().is_file()).map(|it| relative::of(&base, it.path()));
        let files = files.filter(|file| matcher.is_match(file)).map(|file| Value::text(&relative::join(start, &file)));
        self.note_pattern(&folder, pattern);
        Some(set_of(files.collect()))
    }

    /// Notes every file that a pattern may match as read.
    pub fn note_pattern(&self, from: &str, pattern: &str) {
        let (start, rest) = split_at_wildcard(pattern);
        let end = &rest[rest.rfind(['*', '?', ']', '}']).map_or(0, |last| last + 1)..];
        let start = Piece::Text(format!("{}/", self.absolute(&self.resolve(from, start))).into());
        let gap = Value::unknown("it is a pattern", None).pieces();
        let end = Piece::Text(end.trim_start_matches('/').into());
        self.note_path(from, &Value::concatenate([vec![start], gap, vec![end]].concat()));
    }
}

/// The folders before the first wildcard, and the rest.
fn split_at_wildcard(pattern: &str) -> (&str, &str) {
    let plain = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    pattern.split_at(plain.rfind('/').map_or(0, |last| last + 1))
}

/// The whole match if the pattern has no groups, and otherwise the groups, by name if they have names.
fn groups(found: &Captures, text: &str) -> Value {
    let group = |index: usize| found.get_group(index).map_or(Value::Null, |span| Value::text(&text[span.range()]));
    let names = found.pattern().into_iter().flat_map(|pattern| found.group_info().pattern_names(pattern));
    let named: Vec<_> = names.enumerate().filter_map(|(index, name)| Some((name?.into(), group(index)))).collect();
    match found.group_len() {
        1 => group(0),
        _ if !named.is_empty() => Value::map(named),
        all => Value::list((1..all).map(group)),
    }
}
