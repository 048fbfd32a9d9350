//! The code that `generate` blocks write, read with a gap for each value that is not known.

use std::sync::Arc;

use super::config::Config;
use super::reading::setting;
use crate::finding::Place;
use crate::graph::is_code_file;
use crate::hcl::{self, Body, Expr, Name, Piece, Step, Value};

/// A gap is written as this, its number and `_`, which is both a name and harmless inside a string.
const GAP: &str = "tforch_gap_";

#[derive(Default)]
pub struct Generated {
    pub files: Vec<GeneratedFile>,
    /// Some code is generated that cannot be read.
    pub has_unread_code: bool,
}

pub struct GeneratedFile {
    pub name: Name,
    pub body: Body,
    /// A file of the same name is left as it is.
    pub yields: bool,
}

impl Generated {
    pub fn of(config: &Config) -> Self {
        let all = config.merged("generate");
        let mut generated = Self { files: Vec::new(), has_unread_code: all.as_map().is_none() && all != Value::Null };
        for (label, block) in all.as_map().into_iter().flatten() {
            let text = |name: &str| setting(block, name).and_then(|value| value.as_text());
            if text("disable").as_deref() == Some("true") {
                continue;
            }
            let Some(name) = text("path").map(|path| Name::from(path.trim_start_matches("./"))) else {
                generated.has_unread_code = true;
                continue;
            };
            let is_loaded = is_code_file(&name) || name.ends_with(".tfvars") || name.ends_with(".tfvars.json");
            if is_loaded && !name.contains('/') {
                let contents = setting(block, "contents").unwrap_or(Value::text(""));
                let (body, is_whole) = read(config, label, &name, &contents);
                generated.has_unread_code |= !is_whole && is_code_file(&name);
                generated.files.push(GeneratedFile {
                    name,
                    body,
                    yields: text("if_exists").as_deref() == Some("skip"),
                });
            }
        }
        generated
    }
}

/// The code, and whether that is all of it.
fn read(config: &Config, label: &str, name: &str, contents: &Value) -> (Body, bool) {
    let written = config.merged_scopes().find_map(|scope| {
        scope.file().blocks("generate").rfind(|block| block.label(0) == label)?.body.attribute("contents")
    });
    let (mut text, mut gaps) = (String::new(), Vec::new());
    for piece in contents.pieces() {
        match piece {
            Piece::Text(known) => text.push_str(&known),
            gap => {
                text.push_str(&format!("{GAP}{}_", gaps.len()));
                gaps.push(gap);
            }
        }
    }
    let parse = |text: &str| {
        let parse = || hcl::parse_file(name, &"".into(), text.into()).ok().map(Arc::new);
        config.reading.files.generated.get(&format!("{name}\n{text}"), parse)
    };
    // A gap that has a line to itself stands for whole blocks or arguments.
    let without_lone_gaps = || {
        let lines = text.lines().map(|line| if gap_number(line.trim()).is_some() { "" } else { line });
        parse(&lines.collect::<Vec<_>>().join("\n"))
    };
    let whole = parse(&text);
    let is_whole = whole.is_some();
    let mut body = whole.or_else(without_lone_gaps).map(|body| Body::clone(&body)).unwrap_or_default();
    let is_heredoc = written.is_some_and(|it| matches!(it.value, Expr::Literal(_) | Expr::Template(_)));
    let start = written.map_or_else(|| config.place_of("generate"), |attribute| attribute.place.clone());
    Filling { gaps, start, has_own_lines: is_heredoc && text.ends_with('\n') }.body(&mut body);
    (body, is_whole)
}

fn gap_number(text: &str) -> Option<usize> {
    text.strip_prefix(GAP)?.strip_suffix('_')?.parse().ok()
}

/// Puts the gaps back into a tree, and moves its places to where the text is written.
struct Filling {
    gaps: Vec<Piece>,
    start: Place,
    has_own_lines: bool,
}

impl Filling {
    fn line(&self, line: u32) -> u32 {
        self.start.line + if self.has_own_lines { line } else { 0 }
    }

    fn body(&self, body: &mut Body) {
        for attribute in &mut body.attributes {
            attribute.place = Place::new(&self.start.file, self.line(attribute.place.line));
            self.expression(&mut attribute.value);
        }
        for block in &mut body.blocks {
            block.place = Place::new(&self.start.file, self.line(block.place.line));
            self.body(&mut block.body);
        }
    }

    fn value(&self, value: &Value) -> Value {
        match value {
            Value::Text(text) if text.contains(GAP) => {
                let mut parts = text.split(GAP);
                let mut pieces: Vec<_> = parts.next().map(|start| Piece::Text(start.into())).into_iter().collect();
                for (number, rest) in parts.map(|part| part.split_once('_').unwrap_or(("", part))) {
                    pieces.extend(number.parse().ok().and_then(|at: usize| self.gaps.get(at)).cloned());
                    pieces.push(Piece::Text(rest.into()));
                }
                Value::concatenate(pieces)
            }
            Value::List(items) => Value::list(items.iter().map(|item| self.value(item))),
            Value::Map(entries) => Value::map(entries.iter().map(|(key, item)| (key.clone(), self.value(item)))),
            _ => value.clone(),
        }
    }

    fn steps(&self, steps: &mut [Step]) {
        for step in steps {
            match step {
                Step::Attribute(name) if name.contains(GAP) => {
                    *step = Step::Index(Expr::Literal(self.value(&Value::Text(name.clone()))));
                }
                Step::Attribute(_) => {}
                Step::Index(index) => self.expression(index),
                Step::Splat(inner) => self.steps(inner),
            }
        }
    }

    fn expression(&self, expression: &mut Expr) {
        match expression {
            Expr::Literal(value) if !self.gaps.is_empty() => *value = self.value(value),
            Expr::Name(name, ..) if name.contains(GAP) => {
                let filled = self.value(&Value::Text(name.clone()));
                *expression = Expr::Literal(Value::unknown_from(&[filled], || Value::unknown("it is generated", None)));
            }
            Expr::Name(_, steps, line) | Expr::Select(_, steps, line) => {
                *line = self.line(*line);
                self.steps(steps);
            }
            Expr::Call(call) => call.line = self.line(call.line),
            _ => {}
        }
        expression.operands_mut().into_iter().for_each(|operand| self.expression(operand));
    }
}
