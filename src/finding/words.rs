//! Pieces of sentences that messages share.

use std::fmt::Display;

/// "1 stack", "2 stacks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Whether `word` stands in `text` at this offset, with no letter or digit beside it.
pub fn stands_at(text: &str, at: usize, word: &str) -> bool {
    !word.is_empty()
        && !text[..at].ends_with(char::is_alphanumeric)
        && text[at..].strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Whether `word` stands anywhere in `text` in that way.
pub fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| stands_at(text, at, word))
}

/// The candidate that `typed` is most likely a typo for, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tail = |text: &str| text.rsplit('/').next().unwrap_or(text).to_lowercase();
    let typed_tail = tail(typed);
    candidates
        .into_iter()
        .map(|name| {
            (strsim::damerau_levenshtein(&typed_tail, &tail(name)), strsim::damerau_levenshtein(typed, name), name)
        })
        .filter(|(distance, ..)| *distance <= (typed_tail.chars().count() / 3).max(2))
        .min()
        .map(|(.., name)| name)
}

/// Quotes a stack, a step or a path in a command that the user may paste into a shell. One that starts with a dash would
/// be taken for a flag, and is written `./-name`. Any other kind of value needs `shell_option`.
pub fn shell_word(word: &str) -> String {
    if word.starts_with('-') { shell_quoted(&format!("./{word}")) } else { shell_quoted(word) }
}

/// A flag with its value, for such a command.
pub fn shell_option(flag: &str, value: &str) -> String {
    format!("{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_quoted(value))
}

/// A word that is meant as it is, a flag included.
pub fn shell_quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./@:=+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    shlex::try_quote(&word.replace('\0', "")).map(String::from).unwrap_or_default()
}

/// The text without colours, or any other code that is meant for a terminal.
pub fn without_escapes(text: &str) -> String {
    // What is left of a sequence that was cut, and the codes that stand alone.
    let is_code = |c: char| matches!(c, '\x07' | '\x08' | '\x0e' | '\x0f' | '\x1b' | '\u{80}'..='\u{9f}');
    console::strip_ansi_codes(text).replace(is_code, "")
}

/// The note on a replace that these attributes bring about.
pub fn forced_by(attributes: &[String]) -> Option<String> {
    (!attributes.is_empty()).then(|| format!("forced by {}", join(attributes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_close() {
        let stacks = ["stacks/network", "stacks/orders"];
        assert_eq!(nearest("netwrok", stacks), Some("stacks/network"));
        assert_eq!(nearest("stack/orders", stacks), Some("stacks/orders"));
        assert_eq!(nearest("warehouse", stacks), None);
    }

    #[test]
    fn a_quoted_word_stays_one_word() {
        for word in ["a b", "$(reboot)", "it's", ""] {
            assert_eq!(shlex::split(&shell_word(word)).unwrap(), [word]);
        }
        assert_eq!(shell_word("app@prod"), "app@prod");
    }

    #[test]
    fn a_word_that_starts_with_a_dash_is_no_flag() {
        assert_eq!(["-old", "-a b", "a-b"].map(shell_word), ["./-old", "'./-a b'", "a-b"]);
        assert_eq!(["-7", "x[\"a\"]"].map(|id| shell_option("--id", id)), ["--id=-7", "--id 'x[\"a\"]'"]);
    }

    #[test]
    fn escape_codes_go_and_text_stays() {
        let link = "\x1b]8;;http://localhost\x07here\x1b]8;;\x1b\\";
        assert_eq!(without_escapes(&format!("\x1b[1;31mError\x1b(B\x1b[m\x0f: \x1b[2K{link}\x1b")), "Error: here");
        assert_eq!(without_escapes("node[0m]\n\té"), "node[0m]\n\té");
    }
}
