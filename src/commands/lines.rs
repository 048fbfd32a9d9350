//! The lines of source files: to be quoted without their secrets, and to be searched for comments.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use camino::Utf8Path;

use crate::files;
use crate::finding::Code;
use crate::graph::is_credential;
use crate::project::Secrets;

/// A longer line is generated or minified, and would hide the finding that it belongs to.
const LONGEST_QUOTED: usize = 200;
const IGNORE: &str = "tforch:ignore";

pub struct Lines<'a> {
    root: &'a Utf8Path,
    files: RefCell<HashMap<String, Rc<[String]>>>,
}

impl<'a> Lines<'a> {
    pub fn under(root: &'a Utf8Path) -> Self {
        Self { root, files: RefCell::default() }
    }

    fn of(&self, file: &str) -> Rc<[String]> {
        let read = || files::read_text(self.root.join(file)).unwrap_or_default().lines().map(String::from).collect();
        self.files.borrow_mut().entry(file.into()).or_insert_with(read).clone()
    }

    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        self.of(file).get((line as usize).checked_sub(1)?).cloned()
    }

    /// The comment on a line, and those that stand alone directly above it.
    fn comments(&self, file: &str, line: u32) -> Vec<String> {
        let lines = self.of(file);
        let Some((own, above)) = lines.get(..line as usize).and_then(<[String]>::split_last) else { return Vec::new() };
        let stands_alone =
            |line: &&String| ["#", "//", "/*", "*"].iter().any(|start| line.trim_start().starts_with(start));
        let above = above.iter().rev().take_while(stands_alone).cloned();
        comment_of(own).map(String::from).into_iter().chain(above).collect()
    }

    /// Whether `# tforch:ignore CODE` is on the line or above it.
    pub fn ignores(&self, file: &str, line: u32, code: Code) -> bool {
        let names_it = |rest: &str| rest.split([' ', '\t', ',', ':']).any(|word| Code::named(word) == Some(code));
        self.comments(file, line).iter().filter_map(|it| it.split_once(IGNORE)).any(|(_, rest)| names_it(rest))
    }

    /// Whether a comment is on or above the attribute at this line, within its list, or at the head of its block.
    pub fn is_explained(&self, file: &str, line: u32) -> bool {
        let lines = self.of(file);
        let rest = lines.get(line as usize - 1..).unwrap_or_default();
        let is_list = rest.first().is_some_and(|first| first.contains('['));
        let mut depth = 0;
        let mut list = rest.iter().enumerate().take_while(|(index, text)| {
            let is_inside = *index == 0 || (is_list && depth > 0);
            depth += text.matches('[').count() as i32 - text.matches(']').count() as i32;
            is_inside
        });
        let opens_block = |text: &String| text.trim_start().starts_with("lifecycle");
        let head = lines.iter().take(line as usize).rposition(opens_block).map_or(line, |index| index as u32 + 1);
        list.any(|(_, text)| comment_of(text).is_some())
            || [line, head].iter().any(|line| !self.comments(file, *line).is_empty())
    }
}

/// The text of a line in turns: code, the inside of a string, code, and so on. A comment is left out.
fn split_at_quotes(line: &str) -> (Vec<&str>, Option<&str>) {
    let (mut parts, mut start, mut escaped) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices() {
        let is_quoted = parts.len() % 2 == 1;
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = is_quoted,
            '"' => parts.push(&line[std::mem::replace(&mut start, at + 1)..at]),
            '#' | '/' if !is_quoted && ["#", "//", "/*"].iter().any(|mark| line[at..].starts_with(mark)) => {
                parts.push(&line[start..at]);
                return (parts, Some(&line[at..]));
            }
            _ => {}
        }
    }
    parts.push(&line[start..]);
    (parts, None)
}

fn comment_of(line: &str) -> Option<&str> {
    split_at_quotes(line).1
}

/// A line of code without its comment, its known secrets, and the strings that may be secrets. `names` are kept.
pub fn quotable(line: &str, names: &[&str], secrets: &Secrets) -> Option<String> {
    let (parts, _) = split_at_quotes(line.trim());
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_lowercase);
    let is_suspect = writes_secret(line) || words.any(|word| is_credential(&word) || is_secret_name(&word));
    // Outside quotes, an interpolation means that the line is part of a heredoc.
    if is_suspect && parts.iter().step_by(2).any(|part| part.contains("${")) {
        return Some(secrets.mask(&only_interpolations(line.trim())));
    }
    let is_header = parts.last().is_some_and(|last| last.trim() == "{") && !line.contains('=');
    let harmless = |(index, part): (usize, &&str)| match part.split_once("://") {
        _ if index % 2 == 0 || is_header || part.is_empty() || names.contains(part) => part.to_string(),
        _ if is_suspect => part.find("${").map_or("...".into(), |_| only_interpolations(part)),
        Some((scheme, rest)) => {
            let address = rest.rsplit_once('@').map_or(rest, |(_, address)| address);
            format!("{scheme}://{}", address.split('?').next().unwrap_or_default())
        }
        None => part.to_string(),
    };
    let text = parts.iter().enumerate().map(harmless).collect::<Vec<_>>().join("\"");
    Some(secrets.mask(text.trim_end())).filter(|text| !text.is_empty() && text.chars().count() <= LONGEST_QUOTED)
}

pub fn is_secret_name(name: &str) -> bool {
    let endings = ["password", "passwd", "pass", "pwd", "secret", "token", "authorization", "credentials"];
    let keys = ["secret_key", "access_key", "api_key", "apikey", "private_key", "encryption_key"];
    endings.iter().chain(&keys).any(|ending| name.to_lowercase().ends_with(ending))
}

/// Whether a line gives a secret's name a literal value, or has a `user:password@`.
fn writes_secret(line: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(['=', ':']).any(|(at, mark)| {
        let (before, after) = (line[..at].trim_end_matches([' ', '"']), &line[at + 1..]);
        let name = before.rsplit(|c| !is_word(c)).next().unwrap_or_default();
        let unquoted = Some(after).filter(|it| !it.starts_with(' ') && before.len() == at);
        let literal = after.trim_start().strip_prefix('"').or(unquoted);
        let is_literal = literal.is_some_and(|text| !text.is_empty() && !text.starts_with(['"', '$', '=', '/']));
        let password = after.split_once('@').map(|(password, _)| password).filter(|_| mark == ":" && !name.is_empty());
        let is_principal = name == "user" || name == "group" || name.ends_with("Account");
        let has_password = !is_principal && password.is_some_and(|it| !it.contains([' ', '"', '/', ':']));
        is_literal && (is_secret_name(name) || has_password)
    })
}

pub fn may_hold_secret(line: &str, secrets: &Secrets) -> bool {
    secrets.mask(line) != line || writes_secret(line)
}

fn only_interpolations(template: &str) -> String {
    let parts = template.split("${").enumerate().map(|(index, part)| {
        let (code, text) = if index == 0 { ("", part) } else { part.split_once('}').unwrap_or((part, "")) };
        let code = if index == 0 { String::new() } else { format!("${{{code}}}") };
        code + if text.is_empty() { "" } else { "..." }
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::{Secrets, quotable};

    #[test]
    fn strings_that_may_be_secrets_are_not_quoted() {
        let cases = [
            (
                r#"  cidr = lookup(local.net, "cidr", "10.0.0.0/8") # was hunter2"#,
                r#"cidr = lookup(local.net, "cidr", "10.0.0.0/8")"#,
            ),
            (r#"password = lookup(local.net, "cidr", "hunter2")"#, r#"password = lookup(local.net, "cidr", "...")"#),
            (r#"token = "hunter2-${local.a}""#, r#"token = "...${local.a}""#),
            (r#"url = "https://me:hunter2@host/path?sig=hunter2""#, r#"url = "...""#),
            (r#"export DB_PASSWORD=hunter2 HOST=${local.a}"#, "...${local.a}"),
            (r#"a = "Server=${local.a};Pwd=hunter2""#, r#"a = "...${local.a}...""#),
            (r#"a = "admin:hunter2@tcp(${local.a})""#, r#"a = "...${local.a}...""#),
            (r#"output "password" {"#, r#"output "password" {"#),
        ];
        for (line, quoted) in cases {
            assert_eq!(quotable(line, &["cidr"], &Secrets::default()).unwrap(), quoted);
        }
    }
}
