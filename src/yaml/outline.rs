//! A document as pieces of its own text, which can be moved and written again with their comments.

/// A comment, or a blank line if it has no text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// From the `#` on.
    pub text: String,
    /// Beyond that of the entries around it.
    pub indent: usize,
    pub number: u32,
}

/// The entries of a mapping or a list.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub entries: Vec<Entry>,
    /// What follows the last entry.
    pub tail: Vec<Line>,
}

/// A key with its value, or an item with its dash.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The key, or the item if it is a scalar.
    pub key: String,
    pub line: u32,
    /// With the lines `below`.
    pub last_line: u32,
    pub above: Vec<Line>,
    /// As written, but without its indentation, and fit to stand in a block collection.
    pub text: String,
    /// The comments within `text`.
    pub comments: Vec<Line>,
    /// The comment after `text`, with the spaces before it.
    pub end_comment: String,
    /// The comments that follow it and are indented further.
    pub below: Vec<Line>,
    /// The value's own entries. They hold the same text and comments again, but for `anchor` and `heading_comment`.
    pub inner: Outline,
    pub anchor: Option<String>,
    /// The comment on the value as a whole, with the spaces before it.
    pub heading_comment: String,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }
}

impl Outline {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// Each run of comments and blank lines between the entries, in their order.
    pub fn gaps(&mut self) -> impl Iterator<Item = &mut Vec<Line>> {
        self.entries.iter_mut().flat_map(|entry| [&mut entry.above, &mut entry.below]).chain([&mut self.tail])
    }

    pub fn write(&self, indent: usize) -> String {
        let mut written = String::new();
        for entry in &self.entries {
            written += &write_lines(&entry.above, indent);
            for line in format!("{}{}", entry.text, entry.end_comment).split('\n') {
                written += &indented(line, indent);
            }
            written += &write_lines(&entry.below, indent);
        }
        written + &write_lines(&self.tail, indent)
    }
}

impl Entry {
    /// Makes the text anew from `inner`, in block style under `heading`, which is a key with its colon or a dash.
    pub fn rewrite(&mut self, heading: &str) {
        let anchor = self.anchor.as_ref().map(|name| format!(" &{name}")).unwrap_or_default();
        let mut comment = std::mem::take(&mut self.heading_comment);
        let is_item = heading == "-";
        if let Some(first) = self.inner.entries.first_mut().filter(|_| is_item) {
            self.above.extend(first.above.drain(..).filter(|line| !line.is_blank()));
            if first.end_comment.is_empty() && !first.text.contains('\n') {
                first.end_comment = std::mem::take(&mut comment);
            }
        }
        let inner = self.inner.write(2);
        let text = match inner.strip_prefix(' ') {
            Some(rest) if is_item && anchor.is_empty() && comment.is_empty() => format!("-{rest}"),
            _ => format!("{heading}{anchor}{comment}\n{inner}"),
        };
        self.text = text.trim_end_matches('\n').into();
        self.end_comment.clear();
        self.below.clear();
    }

    /// Takes the other's value, and keeps its own comments.
    pub fn take_value_of(&mut self, other: &Self) {
        self.above.append(&mut self.comments);
        (self.key, self.text) = (other.key.clone(), other.text.clone());
    }
}

/// Blank lines in a row become one, since taking comments out leaves them behind.
fn write_lines(lines: &[Line], indent: usize) -> String {
    let runs = lines.chunk_by(|one, next| one.is_blank() && next.is_blank());
    runs.map(|run| indented(&run[0].text, indent + run[0].indent)).collect()
}

fn indented(line: &str, indent: usize) -> String {
    if line.is_empty() { "\n".into() } else { format!("{:indent$}{line}\n", "") }
}
