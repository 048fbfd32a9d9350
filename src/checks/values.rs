//! The values that a change has before and after, with secrets masked.

use serde_json::Value as Json;

use crate::journal::{BeforeAndAfter, ValueChange};
use crate::project::{MASK, Secrets};
use crate::tf::Difference;

/// In JSON. The engine's full plan has the rest.
const LONGEST_VALUE: usize = 2000;
const LONGEST_ON_SCREEN: usize = 60;
const MOST_ON_SCREEN: usize = 6;
const UNKNOWN: &str = "(known after apply)";

/// The first part of a path is an argument's name. A later one may be a map's key, which is a value.
pub(super) fn mask_path(path: &str, secrets: &Secrets) -> String {
    let (argument, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
    format!("{argument}{}", secrets.mask(rest))
}

pub fn value_changes(differences: Vec<Difference>, secrets: &Secrets) -> Vec<ValueChange> {
    let change = |difference: &Difference| {
        let show = |value: &Json| if difference.sensitive { MASK.into() } else { masked(value, secrets) };
        let after = difference.after.map_or(UNKNOWN.into(), |after| show(&with_unknowns(after, difference.unknown)));
        let path = match difference.is_in_output {
            true => secrets.mask(&difference.path),
            false => mask_path(&difference.path, secrets),
        };
        ValueChange { path, values: Some(BeforeAndAfter { before: show(difference.before), after }) }
    };
    differences.iter().map(change).collect()
}

/// It is masked as one text, since a secret may be spread over a list. If that leaves no JSON, nothing of it is shown.
fn masked(value: &Json, secrets: &Secrets) -> Json {
    if value.is_null() || value.is_boolean() {
        return value.clone();
    }
    let text = secrets.mask(&value.to_string());
    match serde_json::from_str(&text).unwrap_or(Json::from(MASK)) {
        Json::String(text) => shorten(text, LONGEST_VALUE).into(),
        _ if text.len() > LONGEST_VALUE => shorten(text, LONGEST_VALUE).into(),
        value => value,
    }
}

/// The first few, each as one short line. With `is_new`, there was nothing before.
pub fn value_lines(changes: &[ValueChange], is_new: bool) -> Vec<String> {
    let show = |value: &Json| {
        let bare = |text: String, word: &str| text.replace(&format!("\"{word}\""), word);
        shorten([UNKNOWN, MASK].into_iter().fold(value.to_string(), bare), LONGEST_ON_SCREEN)
    };
    let line = |ValueChange { path, values }: &ValueChange| {
        let label = if path.is_empty() { String::new() } else { format!("{path}: ") };
        match values {
            None => (!path.is_empty()).then(|| path.clone()),
            Some(values) if is_new => Some(format!("{label}{}", show(&values.after))),
            Some(values) => Some(format!("{label}{} -> {}", show(&values.before), show(&values.after))),
        }
    };
    let more = changes.len().checked_sub(MOST_ON_SCREEN).filter(|more| *more > 0);
    changes
        .iter()
        .take(MOST_ON_SCREEN)
        .filter_map(line)
        .chain(more.map(|more| format!("... and {more} more")))
        .collect()
}

fn with_unknowns(value: &Json, marks: &Json) -> Json {
    match (value, marks) {
        (_, Json::Bool(true)) => UNKNOWN.into(),
        (Json::Array(items), _) => items.iter().enumerate().map(|(at, item)| with_unknowns(item, &marks[at])).collect(),
        (Json::Object(fields), Json::Object(marked)) => {
            fields.keys().chain(marked.keys()).map(|name| (name, with_unknowns(&value[name], &marks[name]))).collect()
        }
        _ => value.clone(),
    }
}

fn shorten(text: String, longest: usize) -> String {
    text.char_indices().nth(longest).map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
