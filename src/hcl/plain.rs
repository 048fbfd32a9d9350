//! A short cut for files of plain HCL, which most are: blocks, literals, strings, collections, names and calls.
//!
//! The full parser keeps every space and comment, and was a third of a scan's time. This one builds our tree directly.
//! It gives up at anything else, a fault included, and the full parser then has the only word.

use super::syntax::{Call, Step};
use super::{Attribute, Block, Body, Expr, Name, Value};
use crate::finding::Place;

const DEEPEST: usize = 24;

pub fn parse(file: &Name, text: &str) -> Option<Body> {
    let mut reader = Reader { file, rest: text, line: 1, depth: 0 };
    reader.body().filter(|_| reader.rest.is_empty())
}

fn are_distinct<T: Ord>(names: impl Iterator<Item = T>) -> bool {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.windows(2).all(|pair| pair[0] != pair[1])
}

struct Reader<'a> {
    file: &'a Name,
    rest: &'a str,
    line: u32,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<u8> {
        self.rest.bytes().next()
    }

    /// Takes the text up to the first byte that `stops`, which must be true only at the start of a character.
    fn until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.bytes().position(stops).unwrap_or(self.rest.len()));
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        self.blanks().eat(byte).then_some(())
    }

    fn blanks(&mut self) -> &mut Self {
        self.until(|byte| byte != b' ' && byte != b'\t');
        self
    }

    /// Passes over blanks, comments and line breaks, and tells whether a line has ended.
    fn gap(&mut self) -> bool {
        let line = self.line;
        loop {
            if self.blanks().peek() == Some(b'#') || self.rest.starts_with("//") {
                self.until(|byte| byte == b'\n' || byte == b'\r');
            }
            if !self.eat(b'\n') {
                return self.line > line || self.rest.is_empty();
            }
            self.line += 1;
        }
    }

    fn word(&mut self) -> Option<&'a str> {
        self.peek().filter(|byte| byte.is_ascii_alphabetic() || *byte == b'_')?;
        Some(self.until(|byte| !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b'-'))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let inner = if self.depth > DEEPEST { None } else { read(self) };
        self.depth -= 1;
        inner
    }

    fn body(&mut self) -> Option<Body> {
        let mut body = Body::default();
        self.gap();
        while !matches!(self.peek(), None | Some(b'}')) {
            self.item(&mut body)?;
            self.gap().then_some(())?;
        }
        body.attributes.shrink_to_fit();
        body.blocks.shrink_to_fit();
        are_distinct(body.attributes.iter().map(|attribute| &attribute.name)).then_some(body)
    }

    fn item(&mut self, body: &mut Body) -> Option<()> {
        let (place, name) = (Place::new(self.file, self.line), self.word()?);
        if self.blanks().eat(b'=') {
            let value = self.expression()?;
            body.attributes.push(Attribute { name: name.into(), value, place });
            return Some(());
        }
        let mut labels = Vec::with_capacity(2);
        while !self.blanks().eat(b'{') {
            let quoted = self.eat(b'"');
            labels.push(self.word().filter(|_| !quoted || self.eat(b'"'))?.into());
        }
        let mut inner = Body::default();
        match (self.gap(), self.peek()) {
            (true, _) => inner = self.nested(Self::body)?,
            (false, Some(b'}')) => {}
            (false, _) => self.nested(|it| it.item(&mut inner)).filter(|()| inner.blocks.is_empty())?,
        }
        body.blocks.push(Block { kind: name.into(), labels, body: inner, place });
        self.expect(b'}')
    }

    fn expression(&mut self) -> Option<Expr> {
        self.blanks().nested(|it| match it.peek()? {
            b'"' => it.string(),
            b'[' => it.list(b'[', b']').map(|items| Expr::Tuple(items.into())),
            b'{' => it.object(),
            b'0'..=b'9' => {
                Some(Expr::Literal(Value::number(it.until(|byte| !byte.is_ascii_digit()).parse::<u32>().ok()?.into())))
            }
            _ => it.name(),
        })
    }

    fn name(&mut self) -> Option<Expr> {
        let (line, name) = (self.line, self.word()?);
        match name {
            "null" => return Some(Expr::Literal(Value::Null)),
            "true" | "false" => return Some(Expr::Literal(Value::Bool(name == "true"))),
            "for" => return None,
            _ if self.peek() == Some(b'(') => {
                let arguments = self.list(b'(', b')')?;
                return Some(Expr::Call(Box::new(Call { name: name.into(), arguments, expands_last: false, line })));
            }
            _ => {}
        }
        let mut steps = Vec::new();
        loop {
            steps.push(match () {
                () if self.eat(b'.') => Step::Attribute(self.word()?.into()),
                () if self.eat(b'[') => Step::Index(self.expression().filter(|_| self.expect(b']').is_some())?),
                () => return Some(Expr::Name(name.into(), steps.into(), line)),
            });
        }
    }

    fn list(&mut self, open: u8, close: u8) -> Option<Vec<Expr>> {
        self.expect(open)?;
        let mut items = Vec::new();
        self.gap();
        while !self.eat(close) {
            items.push(self.expression()?);
            self.gap();
            (self.eat(b',') || self.peek() == Some(close)).then_some(())?;
            self.gap();
        }
        Some(items)
    }

    fn object(&mut self) -> Option<Expr> {
        self.expect(b'{')?;
        let mut items = Vec::new();
        self.gap();
        while !self.eat(b'}') {
            let key = match self.expression()? {
                Expr::Name(name, steps, _) if steps.is_empty() => Expr::Literal(Value::Text(name)),
                text @ Expr::Literal(Value::Text(_)) => text,
                _ => return None,
            };
            self.expect(b'=')?;
            items.push((key, self.expression()?));
            let has_comma = self.blanks().eat(b',');
            (self.gap() || has_comma || self.peek() == Some(b'}')).then_some(())?;
        }
        are_distinct(items.iter().map(|(key, _)| key.bare_name())).then(|| Expr::Object(items.into()))
    }

    fn string(&mut self) -> Option<Expr> {
        self.expect(b'"')?;
        let mut parts = Vec::new();
        loop {
            let text = self.until(|byte| matches!(byte, b'"' | b'\\' | b'$' | b'%' | b'\n' | b'\r'));
            let is_end = self.eat(b'"');
            if is_end && parts.is_empty() {
                return Some(Expr::Literal(Value::text(text)));
            }
            parts.extend((!text.is_empty()).then(|| Expr::Literal(Value::text(text))));
            if is_end {
                // One interpolation and nothing else may be any value, and as a key it would pass for a bare name.
                return (parts.len() > 1).then(|| Expr::Template(parts.into()));
            }
            (self.eat(b'$') && self.eat(b'{')).then_some(())?;
            parts.push(self.expression()?);
            self.expect(b'}')?;
        }
    }
}
