//! Text for one stream. All text passes through here, so that nothing in a name or a message can steer the terminal.

use std::io::{IsTerminal, Write};

use console::{Style, Term};

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy)]
pub struct OutputStyle {
    pub stream: Stream,
    pub colour: bool,
    /// Absent when the stream is not a terminal. Lines are then left whole, for grep and for logs.
    pub width: Option<usize>,
    /// Nothing is folded or left out.
    pub is_verbose: bool,
    /// The flags, each after a space, that a command in a hint needs to work on the same repository.
    pub flags: &'static str,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Danger,
}

pub struct Page {
    pub(super) style: OutputStyle,
    text: String,
}

impl OutputStyle {
    pub const PLAIN: Self = Self { stream: Stream::Stdout, colour: false, width: None, is_verbose: false, flags: "" };

    /// `colour` is the user's choice, if they made one.
    pub fn of(stream: Stream, colour: Option<bool>, is_discouraged: bool) -> Self {
        let (is_terminal, term) = match stream {
            Stream::Stdout => (std::io::stdout().is_terminal(), Term::stdout()),
            Stream::Stderr => (std::io::stderr().is_terminal(), Term::stderr()),
        };
        let width = is_terminal.then(|| usize::from(term.size().1).max(40));
        Self { stream, colour: colour.unwrap_or(is_terminal && !is_discouraged), width, ..Self::PLAIN }
    }

    /// A stream that is closed is no reason to stop, least of all during an apply.
    pub fn write(self, text: &str) {
        let _ = self.try_write(text);
    }

    pub fn try_write(self, text: &str) -> std::io::Result<()> {
        match self.stream {
            Stream::Stdout => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()),
            Stream::Stderr => std::io::stderr().write_all(text.as_bytes()),
        }
    }
}

/// Spells out control characters, and those that reorder text.
pub fn inert(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| match c {
        '\t' => "    ".into(),
        _ if steers(c) => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(shown).collect()
}

impl Page {
    pub fn new(style: OutputStyle) -> Self {
        Self { style, text: String::new() }
    }

    pub fn print(self) {
        self.style.write(&self.text);
    }

    /// Adds a document in another language, which has done its own escaping.
    pub fn document(&mut self, text: &str) {
        self.text += text;
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn lines(&self) -> usize {
        self.text.lines().count()
    }

    pub(super) fn paint(&self, tone: Tone, text: &str) -> String {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dim(),
            Tone::Good => Style::new().green().bold(),
            Tone::Caution => Style::new().yellow().bold(),
            Tone::Danger => Style::new().red().bold(),
        };
        style.force_styling(self.style.colour).apply_to(text).to_string()
    }

    /// One empty line, unless the page is empty or already ends with one.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    pub(super) fn heading(&mut self, text: &str) -> &mut Self {
        self.gap().labelled(0, Tone::Strong, text, "")
    }

    pub fn say(&mut self, indent: usize, text: &str) -> &mut Self {
        self.labelled(indent, Tone::Plain, "", text)
    }

    pub(super) fn say_each(&mut self, indent: usize, lines: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        lines.into_iter().fold(self, |page, line| page.say(indent, line.as_ref()))
    }

    /// The line that says how a command came out, such as "Passed: no errors."
    pub(super) fn outcome(&mut self, tone: Tone, label: &str, text: &str) -> &mut Self {
        self.labelled(0, tone, label, &format!(" {text}"))
    }

    /// The commands that a screen ends with, each under its purpose.
    pub fn next(&mut self, commands: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> &mut Self {
        let commands = Vec::from_iter(commands);
        if !commands.is_empty() {
            self.heading("Next");
        }
        for alike in commands.chunk_by(|a, b| a.0.as_ref() == b.0.as_ref()) {
            self.say(2, &format!("{}:", alike[0].0.as_ref()));
            alike.iter().for_each(|(_, command)| _ = self.verbatim(4, Tone::Strong, command.as_ref()));
        }
        self
    }

    /// A label in a tone and text after it, wrapped at spaces.
    pub(super) fn labelled(&mut self, indent: usize, tone: Tone, label: &str, text: &str) -> &mut Self {
        self.marked(indent, &[(tone, label)], text)
    }

    /// The same, with a label in several tones.
    pub(super) fn marked(&mut self, indent: usize, parts: &[(Tone, &str)], text: &str) -> &mut Self {
        let label: String = parts.iter().map(|(_, part)| inert(part)).collect();
        let painted: String = parts.iter().map(|(tone, part)| self.paint(*tone, &inert(part))).collect();
        let hang = match label.len() {
            // Below a sign with a word after it, the text goes on under that word.
            _ if parts.len() > 1 => 4,
            length @ ..=12 if label.ends_with(' ') => length,
            length => 2 * usize::from(length > 0),
        };
        let (first, rest) = (format!("{:indent$}{painted}", ""), " ".repeat(indent + hang));
        for (index, line) in text.split('\n').map(inert).enumerate() {
            let inset = if hang == label.len() { line.len() - line.trim_start_matches(' ').len() } else { 0 };
            let own_indent = format!("{rest}{:inset$}", "");
            let options = textwrap::Options::new(self.style.width.unwrap_or(usize::MAX / 2))
                .initial_indent(if index == 0 { &first } else { &rest })
                .subsequent_indent(&own_indent)
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .break_words(false);
            let wrapped = if line.is_empty() && index == 0 { first.clone() } else { textwrap::fill(&line, options) };
            self.text.extend([wrapped.trim_end(), "\n"]);
        }
        self
    }

    /// A line that is never wrapped, so that it can be copied.
    pub(super) fn verbatim(&mut self, indent: usize, tone: Tone, text: &str) -> &mut Self {
        self.text += &format!("{:indent$}{}\n", "", self.paint(tone, &inert(text)));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn escape_codes_and_line_breaks_stay_text() {
        assert_eq!(inert("a\x1b[2Jb\r\n\u{202e}é"), "a\\u{1b}[2Jb\\r\\n\\u{202e}é");
    }
}
