//! The built-in functions that addresses of states are made with, and that outputs travel through.
//!
//! Any other function gives an unknown value, and a tracked object that is handed to it escapes.

mod choice;
mod collections;
mod strings;
mod yaml;

pub use collections::set_of;

use super::{Evaluator, Piece, Template, Value};

pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Value {
    let name = name.strip_prefix("core::").unwrap_or(name);
    if arguments.iter().any(Value::fails) && !matches!(name, "try" | "can") {
        return evaluator.give_up(arguments, "an argument has an error");
    }
    if let ("sensitive", [value]) = (name, arguments) {
        evaluator.host.mention_secret(value);
    }
    (evaluator.host.function(name, arguments, evaluator))
        .or_else(|| choice::call(evaluator, name, arguments))
        .or_else(|| collections::call(evaluator, name, arguments))
        .or_else(|| strings::call(evaluator, name, arguments))
        .or_else(|| file(evaluator, name, arguments))
        .unwrap_or_else(|| evaluator.give_up(arguments, &format!("{name}() is not evaluated here")))
}

/// A call that ends in `rest...`, where the number of further arguments is unknown.
pub fn call_with_unknown_rest(evaluator: &Evaluator, name: &str, mut arguments: Vec<Value>, rest: &Value) -> Value {
    let elements = evaluator.elements(rest).0.into_iter().map(|(_, element)| element);
    match name {
        "merge" | "concat" => {
            let empty = if name == "merge" { Value::map([]) } else { Value::list([]) };
            arguments.extend(elements.map(|element| Value::one_of(vec![element, empty.clone()], rest)));
            call(evaluator, name, &arguments)
        }
        _ => {
            arguments.extend(elements);
            evaluator.give_up(&arguments, "the arguments are not known")
        }
    }
}

fn file(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    match (name, arguments) {
        ("fileset", [folder, pattern]) => {
            // The files that match lie below the part of the pattern that has no wildcard.
            let pattern = pattern.as_text().unwrap_or_else(|| "*".into());
            let start = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
            let end = &pattern[pattern.rfind(['*', '?', ']', '}']).map_or(pattern.len(), |last| last + 1)..];
            let gap = evaluator.unknown("fileset() is not evaluated here").pieces();
            let pieces =
                [folder.pieces(), vec![Piece::Text(format!("/{start}").into())], gap, vec![Piece::Text(end.into())]];
            evaluator.host.mention_path(&Value::concatenate(pieces.concat()), true);
            None
        }
        ("file", [path]) => {
            evaluator.host.mention_path(path, true);
            evaluator.host.read_file(&path.as_text()?).map(|text| Value::text(&text))
        }
        ("templatefile", [path, variables]) => {
            evaluator.host.mention_path(path, true);
            evaluator.host.mention_template(Template::File(path), variables, &evaluator.place);
            None
        }
        ("templatestring", [text, variables]) => {
            evaluator.host.mention_template(Template::Text(text), variables, &evaluator.place);
            None
        }
        ("pathexpand", [Value::Text(path)]) if !path.starts_with('~') => Some(Value::Text(path.clone())),
        (_, [path, ..]) if name.starts_with("file") => {
            evaluator.host.mention_path(path, true);
            None
        }
        _ => None,
    }
}
