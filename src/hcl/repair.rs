//! Rewrites valid code that the parser refuses into code that means the same, line for line.

use ::hcl::edit::parser::Error;

use super::ParseError;

/// Editing a file parses it unsplit, and the parser compares each key of an object with every earlier one.
const MOST_OBJECT_KEYS: usize = 10_000;

pub fn valid_but_refused(text: &str, error: &Error) -> Option<String> {
    if error.message().contains("redefined object key") {
        disguise_key(text, error.location().offset())
    } else {
        rename_heredoc_markers(text)
    }
}

/// Engines keep the last of two equal keys. In parentheses the key is new to the parser and the same to us.
fn disguise_key(text: &str, offset: usize) -> Option<String> {
    let rest = text.get(offset..)?.trim_start();
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    let length = rest.find(|c| {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            '(' | '[' if !quoted => depth += 1,
            ')' | ']' if !quoted => depth -= 1,
            '=' | ':' => return !quoted && depth == 0,
            _ => {}
        }
        false
    })?;
    let key = rest[..length].trim_end();
    let quote = if hcl::Identifier::new(key).is_ok() { "\"" } else { "" };
    // The second element differs for each key, so that a third equal key needs no deeper disguise.
    Some(format!("{}([{quote}{key}{quote}, {offset}][0]){}", &text[..text.len() - rest.len()], &rest[key.len()..]))
}

/// The parser ends a heredoc at any line that starts with its marker, and engines only at the marker alone.
fn rename_heredoc_markers(text: &str) -> Option<String> {
    let mut lines: Vec<String> = text.split('\n').map(String::from).collect();
    let (mut index, mut renamed) = (0, false);
    while index < lines.len() {
        if let Some(marker) = heredoc_marker(&lines[index]).map(String::from) {
            let Some(length) = lines[index + 1..].iter().position(|line| line.trim() == marker) else { break };
            let end = index + 1 + length;
            if lines[index + 1..end].iter().any(|line| line.trim_start().starts_with(&marker)) {
                lines[index].push_str("_END");
                lines[end] = lines[end].replacen(&marker, &format!("{marker}_END"), 1);
                renamed = true;
            }
            index = end;
        }
        index += 1;
    }
    renamed.then(|| lines.join("\n"))
}

fn heredoc_marker(line: &str) -> Option<&str> {
    let marker = line.rsplit_once("<<")?.1.trim_start_matches('-');
    let commented = line.trim_start().starts_with(['#', '/']);
    (!commented && hcl::Identifier::new(marker).is_ok()).then_some(marker)
}

/// Refuses an object so wide that parsing it would take minutes. Counting separators is rough, and enough for that.
pub fn check_width(text: &str) -> Result<(), ParseError> {
    if text.len() < MOST_OBJECT_KEYS * 4 {
        return Ok(());
    }
    let mut open: Vec<usize> = Vec::new();
    let mut heredoc = None;
    for (index, line) in text.lines().enumerate() {
        if let Some(marker) = heredoc {
            heredoc = (line.trim() != marker).then_some(marker);
            continue;
        }
        heredoc = heredoc_marker(line);
        for byte in line.split('"').step_by(2).flat_map(str::bytes).take_while(|&byte| byte != b'#') {
            match (byte, open.last_mut()) {
                (b'{' | b'[' | b'(', _) => open.push(0),
                (b'}' | b']' | b')', _) => drop(open.pop()),
                (b'=' | b':', Some(keys)) if *keys >= MOST_OBJECT_KEYS => {
                    let message = format!("one object or block has more than {MOST_OBJECT_KEYS} keys");
                    return Err(ParseError::limit(index + 1, message));
                }
                (b'=' | b':', Some(keys)) => *keys += 1,
                _ => {}
            }
        }
    }
    Ok(())
}
