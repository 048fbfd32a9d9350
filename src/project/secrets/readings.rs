//! A text with its encodings undone, so that a secret is found in whatever form code has given it.
//!
//! Listing the forms of each secret would not do: encodings nest, and base64 depends on what stands before.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

/// As in `base64encode(jsonencode(urlencode(x)))`, quoted by an engine.
const DEEPEST: usize = 5;
const SHORTEST_BASE64: usize = 6;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default)]
pub struct Reading {
    pub text: String,
    /// For each byte of `text`, the part of the original that it comes from.
    origins: Vec<Range<usize>>,
}

/// Given the rest of a text, what the escape at its start means and how many bytes it takes.
type Unescape = fn(&str) -> Option<(String, usize)>;

impl Reading {
    /// The text itself, and each different result of undoing encodings in it.
    pub fn all_of(text: &str) -> Vec<Self> {
        let mut readings = vec![Self { text: text.into(), origins: (0..text.len()).map(|at| at..at + 1).collect() }];
        let mut done = 0;
        for _ in 0..DEEPEST {
            for index in std::mem::replace(&mut done, readings.len())..readings.len() {
                let from = &readings[index];
                let unescaped = [backslash as Unescape, percent, doubling].map(|escape| from.unescaped(escape));
                for next in unescaped.into_iter().chain([from.base64_decoded()]) {
                    if !next.text.is_empty() && readings.iter().all(|known| known.text != next.text) {
                        readings.push(next);
                    }
                }
            }
        }
        readings
    }

    /// The part of the original that a part of this text comes from.
    pub fn origin(&self, part: Range<usize>) -> Range<usize> {
        self.origins[part.start].start..self.origins[part.end - 1].end
    }

    /// Whether a part of this text is about as long in the original, as it is not within base64.
    pub fn is_verbatim(&self, part: Range<usize>) -> bool {
        self.origin(part.clone()).len() <= 2 * part.len()
    }

    /// The characters that are `kept`, in lower case.
    pub fn reduced(&self, kept: fn(char) -> bool) -> Self {
        let mut reduced = Self::default();
        for (at, c) in self.text.char_indices().filter(|(_, c)| kept(*c)) {
            c.to_lowercase()
                .for_each(|lower| reduced.push(lower.encode_utf8(&mut [0; 4]), self.origin(at..at + c.len_utf8())));
        }
        reduced
    }

    fn push(&mut self, text: &str, origin: Range<usize>) {
        self.text.push_str(text);
        self.origins.resize(self.text.len(), origin);
    }

    fn unescaped(&self, escape: Unescape) -> Self {
        let (mut result, mut at) = (Self::default(), 0);
        while let Some(c) = self.text[at..].chars().next() {
            let meant = escape(&self.text[at..]);
            let (text, length) =
                meant.as_ref().map_or((&self.text[at..at + c.len_utf8()], c.len_utf8()), |it| (&it.0, it.1));
            result.push(text, self.origin(at..at + length));
            at += length;
        }
        result
    }

    /// Only the words that are base64 of some text. Each byte comes from its whole word.
    fn base64_decoded(&self) -> Self {
        let mut result = Self::default();
        for word in base64_words(&self.text) {
            let digits = self.text[word.clone()].trim_end_matches('=');
            // A name or a path may be joined to its start or its end.
            for digits in (0..4).filter_map(|skipped| digits.get(skipped..)) {
                let bytes =
                    BASE64.decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)]).unwrap_or_default();
                let text = String::from_utf8_lossy(&bytes);
                let noise = text.chars().filter(|c| *c == '\u{fffd}').count();
                if noise * 5 <= bytes.len() {
                    // UTF-16 has a zero byte beside each letter.
                    result.push(&format!("\"{}\"", text.replace('\0', "")), self.origin(word.clone()));
                }
            }
        }
        result
    }
}

/// The text that a whole value is the base64 of, if it is.
pub fn from_base64(value: &str) -> Option<String> {
    String::from_utf8(BASE64.decode(value.trim()).ok()?).ok()
}

/// The runs of base64 digits in a text, each with its padding.
pub fn base64_words(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut words, mut start) = (text.as_bytes(), Vec::new(), 0);
    while start < bytes.len() {
        let digits = bytes[start..].iter().take_while(|b| b.is_ascii_alphanumeric() || b"+/".contains(b)).count();
        let end = start + digits + bytes[start + digits..].iter().take_while(|b| **b == b'=').count();
        words.extend((digits >= SHORTEST_BASE64).then_some(start..end));
        start = end.max(start + 1);
    }
    words
}

/// The escapes of JSON, YAML, HCL and Go.
fn backslash(text: &str) -> Option<(String, usize)> {
    let letter = text.strip_prefix('\\')?.chars().next()?;
    let number = |at: usize, digits: usize| u32::from_str_radix(text.get(at..at + digits)?, 16).ok();
    let (meant, length) = match letter {
        'n' => ('\n', 2),
        'r' => ('\r', 2),
        't' => ('\t', 2),
        'x' => (char::from_u32(number(2, 2)?)?, 4),
        'U' => (char::from_u32(number(2, 8)?)?, 10),
        'u' => match char::from_u32(number(2, 4)?) {
            Some(meant) => (meant, 6),
            None if text.get(6..8) == Some("\\u") => {
                (char::decode_utf16([number(2, 4)? as u16, number(8, 4)? as u16]).next()?.ok()?, 12)
            }
            None => return None,
        },
        _ if letter.is_alphanumeric() => return None,
        _ => (letter, 1 + letter.len_utf8()),
    };
    Some((meant.into(), length))
}

fn percent(text: &str) -> Option<(String, usize)> {
    if text.starts_with('+') {
        return Some((" ".into(), 1));
    }
    let is_escape = |it: &&[u8]| matches!(it, [b'%', a, b] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    // One character takes up to four escapes.
    let most = text.as_bytes().chunks(3).take(4).take_while(is_escape).count();
    (1..=most).find_map(|escapes| {
        let meant = percent_encoding::percent_decode_str(&text[..3 * escapes]).decode_utf8().ok()?;
        Some((meant.into(), 3 * escapes))
    })
}

/// HCL doubles the sign of a template's directive, and YAML and SQL double a quote.
fn doubling(text: &str) -> Option<(String, usize)> {
    let doubled = ["$${", "%%{", "''"].into_iter().find(|doubled| text.starts_with(doubled))?;
    Some((doubled[1..].into(), doubled.len()))
}
