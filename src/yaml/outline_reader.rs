//! Cutting a document into its outline, at the places where the parser's tokens stand.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{ScalarStyle, Scanner, StrInput, TokenType as Kind};

use super::outline::{Entry, Line, Outline};

/// The top-level keys, their entries, and the keys of those.
const DEPTH: usize = 3;

struct Token<'a> {
    kind: Kind<'a>,
    /// Empty for a token that only marks structure.
    bytes: Range<usize>,
}

struct Reader<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    /// Where the comment of each line starts. Lines count from 1.
    comments: BTreeMap<u32, usize>,
}

/// The outline of a document, and all its comments. The text must be valid YAML, with each line ended by `\n` alone.
pub fn read_outline(text: &str) -> Option<(Outline, Vec<Line>)> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let (mut reader, mut tokens) = (Reader { text, line_starts, comments: BTreeMap::new() }, Vec::new());
    for token in Scanner::new(StrInput::new(text)) {
        let (span, kind) = token.ok()?.into_parts();
        let Range { start, end } = span.byte_range()?;
        let written = text.get(start..end)?;
        let content_end = start + written.trim_end_matches([' ', '\t', '\n']).len();
        let bytes = match &kind {
            Kind::Comment { .. } => {
                reader.comments.insert(reader.line_of(start), start);
                continue;
            }
            // Spaces at the end of its last line are part of its value.
            Kind::Scalar { style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. }
                if content_end > start =>
            {
                start..content_end + text[content_end..].find('\n')?
            }
            Kind::Scalar { .. } | Kind::Alias { .. } | Kind::Anchor { .. } | Kind::Tag { .. } => start..content_end,
            // The scanner places it after the dash and the spaces.
            Kind::BlockEntry { .. } => {
                let line = reader.start_of(reader.line_of(start));
                line + text[line..].find('-')?..line + text[line..].find('-')? + 1
            }
            Kind::Value { .. } if text[start..].starts_with(':') => start..start + 1,
            Kind::FlowMappingEnd { .. } | Kind::FlowSequenceEnd { .. } if end > start => start..start + 1,
            _ => start..start,
        };
        tokens.push(Token { kind, bytes });
    }
    let root = tokens.iter().position(|token| token.nesting() > 0)?;
    let outline = reader.outline(&tokens[root..], 0..text.len(), DEPTH)?;
    Some((outline, reader.lines(0..text.len(), 0).into_iter().filter(|line| !line.is_blank()).collect()))
}

impl Token<'_> {
    fn opens_flow(&self) -> bool {
        matches!(self.kind, Kind::FlowMappingStart { .. } | Kind::FlowSequenceStart { .. })
    }

    fn nesting(&self) -> isize {
        match self.kind {
            Kind::BlockMappingStart { .. } | Kind::BlockSequenceStart { .. } => 1,
            Kind::BlockEnd { .. } | Kind::FlowMappingEnd { .. } | Kind::FlowSequenceEnd { .. } => -1,
            _ => self.opens_flow().into(),
        }
    }
}

/// The tokens of each entry of the collection that `tokens` begin with. A scalar has none.
fn split<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let Some(first) = tokens.first() else { return Vec::new() };
    let (is_flow, is_mapping) = (first.opens_flow(), matches!(first.kind, Kind::BlockMappingStart { .. }));
    let body = match first.kind {
        // A list that is not indented has no token that opens it.
        Kind::BlockEntry { .. } => tokens,
        _ if first.nesting() > 0 => &tokens[1..],
        _ => return Vec::new(),
    };
    let (mut entries, mut start, mut end, mut depth) = (Vec::new(), 0, body.len(), 0);
    for (at, token) in body.iter().enumerate() {
        let is_boundary = match token.kind {
            Kind::FlowEntry { .. } => is_flow,
            Kind::Key { .. } => is_mapping,
            Kind::BlockEntry { .. } => !is_mapping,
            _ => false,
        };
        if depth == 0 && is_boundary {
            entries.push(&body[start..at]);
            start = at + usize::from(is_flow);
        }
        depth += token.nesting();
        if depth < 0 {
            end = at;
            break;
        }
    }
    entries.into_iter().chain([&body[start..end]]).filter(|entry| !entry.is_empty()).collect()
}

impl Reader<'_> {
    fn line_of(&self, byte: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= byte) as u32
    }

    fn start_of(&self, line: u32) -> usize {
        self.line_starts.get(line as usize - 1).copied().unwrap_or(self.text.len())
    }

    fn column(&self, byte: usize) -> usize {
        byte - self.start_of(self.line_of(byte))
    }

    /// The comments and blank lines that start within `bytes`, with their indentation beyond `column`.
    fn lines(&self, bytes: Range<usize>, column: usize) -> Vec<Line> {
        let line = |number: u32| {
            let start = self.comments.get(&number).copied().unwrap_or(self.start_of(number));
            let text = self.text[start..self.start_of(number + 1)].trim_end();
            let is_wanted = bytes.contains(&start) && (text.is_empty() || self.comments.contains_key(&number));
            is_wanted.then(|| Line { text: text.into(), indent: self.column(start).saturating_sub(column), number })
        };
        (self.line_of(bytes.start)..=self.line_of(bytes.end)).filter_map(line).collect()
    }

    /// The comment on the line where `bytes` start, with the spaces before it, and where the rest begins.
    fn end_comment(&self, bytes: Range<usize>) -> (String, usize) {
        let line = self.line_of(bytes.start);
        let Some(&at) = self.comments.get(&line).filter(|at| bytes.contains(at)) else {
            return ("".into(), bytes.start);
        };
        let (start, end) = (self.text[..at].trim_end_matches([' ', '\t']).len(), self.start_of(line + 1));
        (self.text[start..end].trim_end().into(), end)
    }

    fn outline(&self, tokens: &[Token], bytes: Range<usize>, depth: usize) -> Option<Outline> {
        let (parts, is_flow) = (split(tokens), tokens.first().is_some_and(Token::opens_flow));
        let closing = tokens.last().filter(|_| is_flow && depth < DEPTH).map_or(bytes.end, |last| last.bytes.start);
        let column = parts.first().filter(|_| !is_flow).map_or(usize::MAX, |part| self.column(part[0].bytes.start));
        let (mut entries, mut done) = (Vec::new(), bytes.start);
        for (at, part) in parts.iter().enumerate() {
            let next = parts.get(at + 1).map(|next| next[0].bytes.start);
            let end = part.iter().filter(|token| !token.bytes.is_empty()).map(|token| token.bytes.end).max()?;
            let (start, limit) = (part[0].bytes.start, next.unwrap_or(closing));
            let (end_comment, after) = self.end_comment(end..limit);
            let below = lines_below(self.lines(after..limit, column), next.is_some());
            let whole_end = below.last().map_or(after, |line| self.start_of(line.number + 1));
            let is_flow_item = matches!(tokens[0].kind, Kind::FlowSequenceStart { .. });
            let entry = self.entry(part, start..end, whole_end, is_flow, is_flow_item, depth)?;
            entries.push(Entry { above: self.lines(done..start, column), end_comment, below, ..entry });
            done = whole_end;
        }
        Some(Outline { entries, tail: self.lines(done..bytes.end, column) })
    }

    fn entry(
        &self,
        tokens: &[Token],
        bytes: Range<usize>,
        whole_end: usize,
        is_flow: bool,
        is_flow_item: bool,
        depth: usize,
    ) -> Option<Entry> {
        let sign = tokens.iter().position(|it| matches!(it.kind, Kind::Value { .. } | Kind::BlockEntry { .. }));
        let sign = sign.filter(|_| !is_flow_item);
        let value_start = sign.map_or(bytes.start, |at| tokens[at].bytes.end);
        let (mut value, mut anchor) = (&tokens[sign.map_or(0, |at| at + 1)..], None);
        while let [Token { kind: kind @ (Kind::Anchor { .. } | Kind::Tag { .. }), .. }, rest @ ..] = value {
            if let Kind::Anchor { name, .. } = kind {
                anchor = Some(name.to_string());
            }
            value = rest;
        }
        let key = tokens.iter().find_map(|token| match &token.kind {
            Kind::Scalar { value, .. } => Some(value.to_string()),
            _ => None,
        });
        let (lead, rest) = (self.text.get(bytes.start..value_start)?, self.text.get(value_start..bytes.end)?);
        let text = match is_flow {
            true if is_flow_item => format!("- {}", unindent(rest, usize::MAX, 2)),
            // JSON needs no space after a colon.
            true => format!(
                "{lead}{}{}",
                if rest.starts_with([' ', '\n']) { "" } else { " " },
                unindent(rest, usize::MAX, 2)
            ),
            false => unindent(&format!("{lead}{rest}"), self.column(bytes.start), 0),
        };
        let comments = self.lines(bytes.clone(), usize::MAX).into_iter().filter(|line| !line.is_blank()).collect();
        let (line, last_line) = (self.line_of(bytes.start), self.line_of(whole_end.saturating_sub(1)));
        let mut entry =
            Entry { key: key.unwrap_or_default(), line, last_line, text, comments, anchor, ..Entry::default() };
        if depth > 1 {
            let first = split(value).first().map_or(whole_end, |first| first[0].bytes.start);
            let (heading_comment, after) = self.end_comment(value_start..first);
            (entry.heading_comment, entry.inner) = (heading_comment, self.outline(value, after..whole_end, depth - 1)?);
            // A comment after the closing bracket is about all that the brackets hold.
            let after_bracket = entry.inner.tail.iter().position(|line| line.number == self.line_of(bytes.end));
            if let Some(at) = after_bracket.filter(|_| entry.heading_comment.is_empty()) {
                entry.inner.tail.remove(at);
                entry.heading_comment = self.end_comment(bytes.end..whole_end).0;
            }
        }
        Some(entry)
    }
}

/// Of the lines after an entry, those that belong to it.
fn lines_below(mut lines: Vec<Line>, has_next: bool) -> Vec<Line> {
    // What a blank line sets apart belongs to the next entry, however it is indented.
    let apart = lines.iter().rposition(Line::is_blank).filter(|_| has_next).unwrap_or(lines.len());
    let outer = lines.iter().position(|line| !line.is_blank() && line.indent == 0).unwrap_or(lines.len());
    let end = lines[..apart.min(outer)].iter().rposition(|line| !line.is_blank());
    lines.truncate(end.map_or(0, |last| last + 1));
    lines
}

/// Takes up to `remove` spaces from each line but the first, and gives it `add`.
fn unindent(text: &str, remove: usize, add: usize) -> String {
    let shift = |(at, line): (usize, &str)| match line.len() - line.trim_start_matches(' ').len() {
        _ if at == 0 || line.is_empty() => line.to_owned(),
        spaces => format!("{:add$}{}", "", &line[spaces.min(remove)..]),
    };
    text.split('\n').enumerate().map(shift).collect::<Vec<_>>().join("\n")
}
