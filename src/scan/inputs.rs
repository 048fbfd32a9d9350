//! The files that a stack's code names: in file functions, and in the arguments that it gives to providers.

use super::trace::Trace;
use crate::files::relative;
use crate::graph::{Input, Usage};
use crate::hcl::{Block, Piece, Reason, Value};

/// What the name of a provider's argument says about its value.
#[derive(Clone, Copy, PartialEq)]
enum Argument {
    /// A file or folder that is read whole, wherever it is.
    Source,
    /// As `Source`, if it is a path at all. It may as well be a URL or a name.
    MaybeSource,
    /// Perhaps a file. Its name is also used for the paths of URLs, keys and other machines.
    MaybeFile,
    Product(Usage),
    Other,
}

impl Argument {
    fn of(block: &Block, top: &str, name: &str) -> Self {
        let is_nested = top != name;
        match (&*block.kind, block.label(0), name) {
            ("data", _, "output_path") => Self::Product(Usage::Built),
            ("resource", "archive_file", "output_path")
            | ("resource", "local_file" | "local_sensitive_file", "filename")
            | ("resource", "template_dir", "destination_dir") => Self::Product(Usage::Written),
            (_, _, "source_dir" | "source_file") => Self::Source,
            (_, _, "filename") if !is_nested && &*block.kind != "module" => Self::Source,
            (_, _, "source" | "source_path" | "context" | "build_context" | "chart" | "directory") => Self::MaybeSource,
            (_, _, "working_dir") => Self::Other,
            (_, _, "filename" | "file" | "files" | "path" | "paths") => Self::MaybeFile,
            (_, _, "dockerfile" | "script" | "scripts" | "playbook") => Self::MaybeFile,
            _ => match name.rsplit_once('_') {
                Some((_, "file" | "files" | "filename" | "path" | "paths" | "dir" | "directory")) => Self::MaybeFile,
                _ => Self::Other,
            },
        }
    }
}

impl Trace<'_> {
    /// A path that the code holds, or that a function opens.
    pub fn mention_path(&self, path: &Value, opened: bool) {
        match (self.input_at(path, if opened { Usage::Read } else { Usage::Mentioned }), opened) {
            (Some(input), true) => self.add_input(Input { opened, ..input }),
            // A path to a folder above the stack is a starting point for other paths. As an input it would take in everything.
            (Some(input), false) if !self.holds_stack(&input) => self.add_input(input),
            _ => {}
        }
        if opened {
            self.doubt_path(path);
        }
    }

    /// The value of a provider's argument `name`, which is part of the top-level argument or block `top`.
    pub fn mention_argument(&self, block: &Block, top: &str, name: &str, value: &Value) {
        match value {
            Value::Text(_) | Value::Partial(_) | Value::Unknown(_) => {}
            Value::Map(fields) => {
                return fields.iter().for_each(|(name, field)| self.mention_argument(block, "", name, field));
            }
            _ => return value.children().into_iter().for_each(|item| self.mention_argument(block, top, name, item)),
        }
        let (argument, start) = (Argument::of(block, top, name), leading_text(value));
        let is_rooted = || start.starts_with(self.scanner.real_root.as_str());
        let is_written_as_path = start.starts_with('.') || (start.starts_with('/') && is_rooted());
        let may_be_path = is_written_as_path || !(start.starts_with('/') || start.contains([':', '\n']));
        let input = match argument {
            Argument::Product(usage) => self.input_at(value, usage),
            Argument::Source => self.input_at(value, Usage::Read),
            Argument::MaybeSource if may_be_path => self.input_at(value, Usage::Read),
            Argument::MaybeFile if may_be_path => self.input_at(value, Usage::Read).filter(|it| !self.holds_stack(it)),
            Argument::Other if is_written_as_path && !matches!(name, "command" | "for_each") => {
                self.input_at(value, Usage::Mentioned).filter(|it| !self.holds_stack(it))
            }
            _ => None,
        };
        input.into_iter().for_each(|input| self.add_input(input));
        if argument == Argument::Source {
            self.doubt_path(value);
        }
    }

    /// The program of an `external` data source. Its words may be files, and it may open any other.
    pub fn mention_program(&self, program: Option<Value>, folder: Option<Value>) {
        let folder = folder.and_then(|folder| folder.as_text()).unwrap_or(".".into());
        for text in program.iter().flat_map(Value::children).filter_map(Value::as_text) {
            let words = text.split(|c: char| c.is_whitespace() || "\"'=;|<>()".contains(c));
            let paths = words.filter(|word| word.contains('.') && !word.starts_with('/'));
            let inputs =
                paths.filter_map(|word| self.input_at(&Value::text(&relative::join(&folder, word)), Usage::Read));
            inputs.filter(|input| !self.holds_stack(input)).for_each(|input| self.add_input(input));
        }
        self.add_unknown_input("");
    }

    /// The real name of a module's folder.
    pub fn real_folder(&self, named: String) -> String {
        let real = self.catalog.real_name(&named);
        if real != named {
            self.add_input(Input { start: named, end: None, opened: false, usage: Usage::Link });
        }
        real
    }

    pub fn add_unknown_input(&self, end: &str) {
        self.add_input(Input { start: self.dir.into(), end: Some(end.into()), opened: false, usage: Usage::Unknown });
    }

    /// Notes a path that is read, if its known parts do not keep it within a folder.
    fn doubt_path(&self, path: &Value) {
        let pieces = path.pieces();
        let is_open = match &pieces[..] {
            [Piece::Gap(gap), ..] => !gap.fails && !matches!(gap.reason, Reason::NoElement | Reason::WrittenFile),
            [_, rest @ ..] => rest.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains("../"))),
            [] => false,
        };
        if is_open && *path != Value::Null {
            self.add_unknown_input(known_end(&pieces));
        }
    }

    /// Nothing if the start of the path is unknown.
    pub fn input_at(&self, path: &Value, usage: Usage) -> Option<Input> {
        let start = Some(leading_text(path)).filter(|start| !start.is_empty())?;
        let resolve = |path: &str| {
            let at_home = path.strip_prefix("~/").zip(self.scanner.environment.get("HOME"));
            let (path, from) = at_home.unwrap_or((path, &self.absolute_dir));
            relative::of(self.scanner.real_root, relative::join(from, path))
        };
        let Value::Partial(pieces) = path else {
            return Some(Input { start: resolve(start), end: None, opened: false, usage });
        };
        let (folder, name) = start.split_at(start.rfind('/').map_or(0, |last| last + 1));
        let start = format!("{}/{name}", resolve(folder));
        let start = start.strip_prefix("./").unwrap_or(&start).into();
        Some(Input { start, end: Some(known_end(pieces).into()), opened: false, usage })
    }

    fn holds_stack(&self, input: &Input) -> bool {
        let is_above_root = input.start.split('/').all(|part| matches!(part, ".." | ""));
        input.covers(&format!("{}/", self.dir)) || (is_above_root && input.end.as_deref().is_none_or(str::is_empty))
    }

    fn add_input(&self, input: Input) {
        self.seen.borrow_mut().inputs.insert(input);
    }
}

fn leading_text(value: &Value) -> &str {
    match value {
        Value::Text(text) => text,
        Value::Partial(pieces) => match pieces.first() {
            Some(Piece::Text(text)) => text,
            _ => "",
        },
        _ => "",
    }
}

/// What the name of the file ends in, whatever the gaps hold.
fn known_end(pieces: &[Piece]) -> &str {
    let Some(Piece::Text(end)) = pieces.last() else { return "" };
    end.rfind("./").map_or(end, |dot| &end[dot + 1..])
}
