//! Pieces of sentences that messages share.

use std::fmt::Display;

/// "1 stack", "2 stacks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The candidate that `typed` is most likely a slip for, if any is close.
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

/// Quotes one argument of a command that the user may paste into a shell.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./@:=+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    shlex::try_quote(&word.replace('\0', "")).map(String::from).unwrap_or_default()
}

/// The remark on a replace that these attributes bring about.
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
}
