//! Functions on text. Those that build a string keep the known parts of a partly known one.

use crate::files::relative;
use crate::hcl::{Evaluator, Piece, Value};

pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("format", [Value::Text(pattern), values @ ..]) => evaluator.concatenate(&format(pattern, values)?),
        ("join", [separator, list]) => {
            let parts: Vec<_> = list.as_sequence()?.iter().flat_map(|item| [separator.clone(), item.clone()]).collect();
            evaluator.concatenate(parts.get(1..).unwrap_or_default())
        }
        ("tostring", [Value::Null]) => Value::Null,
        ("tostring", [_]) => evaluator.concatenate(arguments),
        ("tonumber", [value]) => Value::number(value.as_number()?),
        ("tobool", [value]) => Value::Bool(value.as_bool()?),
        ("lower" | "upper", [text @ (Value::Text(_) | Value::Partial(_))]) => {
            let convert = if name == "lower" { str::to_ascii_lowercase } else { str::to_ascii_uppercase };
            let pieces = text.pieces().into_iter().map(|piece| match piece {
                Piece::Text(text) => text.is_ascii().then(|| Piece::Text(convert(&text).into())),
                gap => Some(gap),
            });
            Value::concatenate(pieces.collect::<Option<Vec<_>>>()?)
        }
        ("abspath", [Value::Text(path)]) if path.starts_with('/') => Value::text(&relative::join("/", path)),
        ("abspath", [Value::Text(path)]) => {
            let (folder, _) = evaluator.host.lookup(&["path", "cwd"], &evaluator.place, evaluator.guard);
            Value::text(&relative::join(&folder.as_text()?, path))
        }
        // An engine escapes the characters that matter in HTML, so text that has them is left unknown.
        ("jsonencode", [value]) => Some(value.to_json()?.to_string())
            .filter(|json| json.is_ascii() && !json.contains(['<', '>', '&', '\\']))
            .map(|json| Value::text(&json))?,
        ("yamldecode", [Value::Text(text)]) => super::yaml::decode(evaluator, text)?,
        ("substr", [text, offset, length]) => substring(&text.as_text()?, offset.as_integer()?, length.as_integer()?)?,
        ("length", [Value::Text(text)]) if text.is_ascii() => Value::Number(text.len() as f64),
        _ => {
            let texts: Vec<_> = arguments.iter().map(Value::as_text).collect::<Option<_>>()?;
            on_known_text(name, &texts.iter().map(|text| &**text).collect::<Vec<_>>())?
        }
    })
}

fn on_known_text(name: &str, arguments: &[&str]) -> Option<Value> {
    Some(match (name, arguments) {
        ("trimspace", [text]) => Value::text(text.trim()),
        ("chomp", [text]) => Value::text(text.trim_end_matches(['\r', '\n'])),
        ("trim", [text, cut]) => Value::text(text.trim_matches(|c| cut.contains(c))),
        ("trimprefix", [text, prefix]) => Value::text(text.strip_prefix(prefix).unwrap_or(text)),
        ("trimsuffix", [text, suffix]) => Value::text(text.strip_suffix(suffix).unwrap_or(text)),
        ("startswith", [text, prefix]) => Value::Bool(text.starts_with(prefix)),
        ("endswith", [text, suffix]) => Value::Bool(text.ends_with(suffix)),
        ("strcontains", [text, part]) => Value::Bool(text.contains(part)),
        ("split", [separator, text]) if !separator.is_empty() => Value::list(text.split(separator).map(Value::text)),
        ("replace", [text, old, new]) => {
            let is_regex = old.len() > 1 && old.starts_with('/') && old.ends_with('/');
            let modest = text.len().saturating_mul(new.len()) < 1 << 24;
            (!is_regex && modest).then(|| Value::concatenate([Piece::Text(text.replace(old, new).into())]))?
        }
        ("basename", [path]) if !path.trim_end_matches('/').is_empty() => {
            Value::text(relative::name(path.trim_end_matches('/')))
        }
        ("dirname", [path]) => Value::text(&relative::join(".", &path[..path.rfind('/').map_or(0, |last| last + 1)])),
        ("jsondecode", [text]) => Value::from_json(&serde_json::from_str(text).ok()?),
        _ => return None,
    })
}

fn substring(text: &str, offset: i64, length: i64) -> Option<Value> {
    let size = text.len() as i64;
    let start = if offset < 0 { size + offset } else { offset.min(size) };
    let end = if length < 0 { size } else { (start + length).min(size) };
    // Engines count what a reader sees as one character, which is one byte only in ASCII.
    (text.is_ascii() && start >= 0 && (offset >= 0 || length != 0))
        .then(|| Value::text(&text[start as usize..end as usize]))
}

/// The parts of a `format` call that uses only `%s`, `%v`, `%d` and `%0Nd`, with or without `[n]`.
fn format(pattern: &str, values: &[Value]) -> Option<Vec<Value>> {
    let (mut parts, mut rest, mut next, mut used) = (Vec::new(), pattern, 0, 0);
    while let Some((before, after)) = rest.split_once('%') {
        parts.push(Value::text(before));
        let end = after.find(|c: char| c.is_ascii_alphabetic() || c == '%')?;
        let (mut flags, verb) = (&after[..end], &after[end..=end]);
        rest = &after[end + 1..];
        if (flags, verb) == ("", "%") {
            parts.push(Value::text("%"));
            continue;
        }
        if let Some((width, position)) = flags.strip_suffix(']').and_then(|flags| flags.split_once('[')) {
            (flags, next) = (width, position.parse::<usize>().ok()?.checked_sub(1)?);
        }
        let value = values.get(next)?;
        next += 1;
        used = used.max(next);
        let is_scalar = value.as_text().is_some() || matches!(value, Value::Partial(_) | Value::Unknown(_));
        parts.push(match (flags, verb) {
            (_, "d") | ("", "s" | "v") if matches!(value, Value::Unknown(_)) => value.clone(),
            ("", "s") if is_scalar => value.clone(),
            ("", "v") if is_scalar && !matches!(value, Value::Number(number) if number.abs() >= 1e6) => value.clone(),
            ("", "d") => Value::Number(value.as_integer()? as f64),
            (_, "d") => {
                let width: usize = flags.strip_prefix('0')?.parse().ok().filter(|width| *width <= 64)?;
                Value::text(&format!("{:0width$}", value.as_integer()?))
            }
            _ => return None,
        });
    }
    parts.push(Value::text(rest));
    (used == values.len()).then_some(parts)
}
