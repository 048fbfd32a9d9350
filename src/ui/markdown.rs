//! Users' text inside Markdown, where it must stay text.

use super::page::inert;

/// Plain text. Only what could begin markup is escaped, so that the source reads well in a terminal too.
pub fn text(text: &str) -> String {
    let chars: Vec<char> = inert(text).chars().collect();
    let is_word = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let escape = |(at, &c): (usize, &char)| match c {
        '_' if is_word(at.checked_sub(1)) && is_word(Some(at + 1)) => c.to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    chars.iter().enumerate().map(escape).collect()
}

/// A sentence of ours, in which backticks mark code.
pub fn sentence(sentence: &str) -> String {
    if sentence.matches('`').count() % 2 == 1 {
        return text(sentence);
    }
    sentence.split('`').enumerate().map(|(index, part)| if index % 2 == 0 { text(part) } else { code(part) }).collect()
}

pub fn code(code: &str) -> String {
    let (code, fence) = (inert(code), "`".repeat(longest_run(code) + 1));
    let pad = if fence.len() > 1 || code.is_empty() { " " } else { "" };
    format!("{fence}{pad}{code}{pad}{fence}")
}

/// Fenced lines, each indented by `indent`.
pub fn block(indent: usize, language: &str, lines: &[String]) -> String {
    let fence = "`".repeat(lines.iter().map(|line| longest_run(line) + 1).max().unwrap_or(0).max(3));
    let all =
        [format!("{fence}{language}")].into_iter().chain(lines.iter().map(|line| inert(line))).chain([fence.clone()]);
    all.map(|line| format!("{:indent$}{line}\n", "")).collect()
}

fn longest_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_in_names_stays_text() {
        assert_eq!(super::text("vpc_id _a_ <b>[c](d)\n# e"), "vpc_id \\_a\\_ \\<b\\>\\[c\\](d)\\\\n\\# e");
        assert_eq!(super::code("a`b"), "`` a`b ``");
        assert_eq!(super::block(0, "", &["```".into()]), "````\n```\n````\n");
    }
}
