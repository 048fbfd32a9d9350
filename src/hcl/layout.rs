//! Which line breaks an engine passes over, and where the items of an object end.
//!
//! The parser allows a line break in fewer places than the engines do, and compares each key of an object with every
//! earlier one. Both are put right in the text that it is given.

use std::ops::Range;

/// The name of a call whose arguments are the parts of one object.
pub const OBJECT_PARTS: &str = "tforch__object_parts";
const ITEMS_IN_A_PART: usize = 64;

/// What a text is as a whole.
#[derive(Clone, Copy)]
pub enum Start {
    Body,
    Expression,
    Template,
}

/// The text with spaces for each line break that means nothing, and for the comment before it. A number that is too
/// large for the parser becomes a fraction, whose value is not worked out. No offset changes.
pub fn with_lines_joined(text: &str, start: Start) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let layout = Layout::of(text, start);
    layout.ignored.iter().chain(&layout.huge_numbers).for_each(|range| bytes[range.clone()].fill(b' '));
    // The shortest of them, such as 1e309, has as many characters.
    layout.huge_numbers.iter().for_each(|number| bytes[number.start..][..5].copy_from_slice(b"(1/3)"));
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}

/// The text with each wide object as a call of `OBJECT_PARTS`. No line changes.
pub fn with_objects_split(text: String) -> String {
    if text.len() < 16 << 10 {
        return text;
    }
    let (mut insertions, mut result, mut done) = (Layout::of(&text, Start::Body).insertions, String::new(), 0);
    insertions.sort_by_key(|(at, _)| *at);
    for (at, words) in insertions {
        result.extend([&text[std::mem::replace(&mut done, at)..at], &words]);
    }
    result + &text[done..]
}

enum Context<'t> {
    /// A brace there opens a block, unless an attribute's value has begun.
    Body {
        is_in_value: bool,
    },
    /// `starts` holds the offset of each item.
    Object {
        brace: usize,
        starts: Vec<usize>,
        is_in_item: bool,
    },
    /// Brackets of any kind within which a line break means nothing, a `for` and an interpolation among them.
    Brackets,
    Quoted,
    Heredoc(&'t str),
    Template,
}

#[derive(Default)]
struct Layout<'t> {
    open: Vec<Context<'t>>,
    ignored: Vec<Range<usize>>,
    huge_numbers: Vec<Range<usize>>,
    insertions: Vec<(usize, String)>,
}

impl<'t> Layout<'t> {
    fn of(text: &'t str, start: Start) -> Self {
        let mut layout = Self::default();
        layout.open.push(match start {
            Start::Body => Context::Body { is_in_value: false },
            Start::Expression => Context::Brackets,
            Start::Template => Context::Template,
        });
        let mut at = 0;
        while at < text.len() {
            at += match layout.open.last() {
                Some(Context::Quoted | Context::Heredoc(_) | Context::Template) => layout.in_template(text, at),
                Some(_) => layout.in_code(text, at),
                None => break,
            };
            at = text.ceil_char_boundary(at);
        }
        layout
    }

    /// Takes one token in, and gives its length.
    fn in_template(&mut self, text: &str, at: usize) -> usize {
        let (rest, is_quoted) = (&text[at..], matches!(self.open.last(), Some(Context::Quoted)));
        match (rest.as_bytes(), self.open.last()) {
            ([b'\n', ..], Some(Context::Heredoc(marker))) if first_line(&rest[1..]).trim() == *marker => {
                self.open.pop();
                1 + first_line(&rest[1..]).trim_end().len()
            }
            ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => 3,
            ([b'$' | b'%', b'{', ..], _) => {
                self.open.push(Context::Brackets);
                2
            }
            ([b'\\', ..], _) if is_quoted => 2,
            ([b'"', ..], _) if is_quoted => {
                self.open.pop();
                1
            }
            _ => 1,
        }
    }

    fn in_code(&mut self, text: &'t str, at: usize) -> usize {
        let rest = &text[at..];
        if let Some(length) = gap_length(rest) {
            let is_line_end = rest.starts_with('\n');
            match self.open.last_mut() {
                Some(Context::Brackets) if !rest.starts_with([' ', '\t']) => self.ignored.push(at..at + length),
                Some(Context::Body { is_in_value: is_in } | Context::Object { is_in_item: is_in, .. }) => {
                    *is_in &= !is_line_end
                }
                _ => {}
            }
            return length;
        }
        let first = rest.as_bytes()[0];
        match self.open.last_mut() {
            Some(Context::Body { is_in_value }) => *is_in_value |= first == b'=',
            Some(Context::Object { starts, is_in_item, .. }) => {
                starts.extend((!*is_in_item && first != b'}').then_some(at));
                *is_in_item = first != b',';
            }
            _ => {}
        }
        match first {
            b'"' => self.open.push(Context::Quoted),
            b'(' | b'[' => self.open.push(Context::Brackets),
            b'{' => self.open.push(match self.open.last() {
                Some(Context::Body { is_in_value: false }) => Context::Body { is_in_value: false },
                _ if starts_with_for(&rest[1..]) => Context::Brackets,
                _ => Context::Object { brace: at, starts: Vec::new(), is_in_item: false },
            }),
            b')' | b']' | b'}' => self.close(at),
            b'0'..=b'9' => {
                let length = number_length(rest);
                let is_huge = rest[..length].parse().is_ok_and(f64::is_infinite);
                self.huge_numbers.extend(is_huge.then_some(at..at + length));
                return length;
            }
            // The digits in a name are no number.
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                return rest.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(rest.len());
            }
            b'<' if let Some(opening) = rest.strip_prefix("<<") => {
                let line = first_line(opening);
                self.open.push(Context::Heredoc(line.trim_start_matches('-').trim_end()));
                return 2 + line.len();
            }
            _ => {}
        }
        1
    }

    fn close(&mut self, at: usize) {
        if let Some(Context::Object { brace, starts, .. }) = self.open.pop()
            && starts.len() > ITEMS_IN_A_PART
        {
            let cuts = starts.into_iter().step_by(ITEMS_IN_A_PART).skip(1).map(|start| (start, "},{".into()));
            self.insertions.extend(cuts.chain([(brace, format!(" {OBJECT_PARTS}(")), (at + 1, ")".into())]));
        }
    }
}

fn number_length(text: &str) -> usize {
    let is_part = |(at, byte): &(usize, u8)| match byte {
        b'+' | b'-' => text[..*at].ends_with(['e', 'E']),
        _ => byte.is_ascii_digit() || b".eE".contains(byte),
    };
    text.bytes().enumerate().take_while(is_part).count()
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// The length of the space, line break or comment that the text starts with.
fn gap_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b' ' | b'\t' | b'\r' | b'\n', ..] => Some(1),
        [b'#', ..] | [b'/', b'/', ..] => Some(first_line(text).len()),
        [b'/', b'*', ..] => Some(text[2..].find("*/")? + 4),
        _ => None,
    }
}

fn starts_with_for(mut text: &str) -> bool {
    while let Some(length) = gap_length(text) {
        text = &text[length..];
    }
    text.strip_prefix("for").is_some_and(|rest| gap_length(rest).is_some())
}
