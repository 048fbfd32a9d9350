//! From a file to a tree, within limits that make a hostile or generated file a quick refusal.

use std::io::Read;

use ::hcl::edit::{parser, structure, template};
use camino::Utf8Path;

use super::layout::{Start, with_lines_joined, with_objects_split};
use super::lower::Lowering;
use super::{Body, Expr, Name, json, plain, repair};
use crate::files;

const MOST_BYTES: u64 = 8 << 20;
/// Each repair parses the file again, so their number is bounded by the work that they add up to.
const MOST_REPARSED_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct ParseError {
    pub line: u32,
    pub message: String,
    pub past_limit: bool,
}

impl ParseError {
    pub(super) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: line as u32, message: message.into(), past_limit: false }
    }

    pub(super) fn limit(line: usize, message: impl Into<String>) -> Self {
        Self { past_limit: true, ..Self::at(line, message) }
    }
}

/// Reads a file of code or of variable values, in the native syntax or in JSON. `file` names it in places.
pub fn read_file(path: &Utf8Path, file: &Name) -> Result<Body, ParseError> {
    let unreadable = |error: std::io::Error| ParseError::at(1, error.to_string());
    let mut bytes = Vec::with_capacity(16 << 10);
    std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(ParseError::limit(1, format!("it is larger than {} MiB", MOST_BYTES >> 20)));
    }
    let text = files::decode(&bytes).map_err(|line| ParseError::at(line as usize, "the text is not UTF-8"))?;
    parse_file(path.as_str(), file, text)
}

/// The ending of `path` tells the syntax.
pub fn parse_file(path: &str, file: &Name, text: String) -> Result<Body, ParseError> {
    match path {
        name if name.ends_with(".hcl.json") => json::parse_terragrunt(file, &text),
        name if name.ends_with(".tf.json") || name.ends_with(".tofu.json") => json::parse_code(file, &text),
        name if name.ends_with(".json") => json::parse_values(file, &text),
        _ => parse_body(file, text),
    }
}

pub(super) fn parse_body(file: &Name, text: String) -> Result<Body, ParseError> {
    repair::check_width(&text)?;
    plain::parse(file, &text).map_or_else(|| parse_in_full(file, text), Ok)
}

pub(super) fn parse_in_full(file: &Name, text: String) -> Result<Body, ParseError> {
    parse_repaired(with_objects_split(text)).map(|(text, body)| Lowering::of(file, &text, 0).body(&body))
}

/// The parser's own tree, and the text that its spans are in.
pub(super) fn parse_repaired(mut text: String) -> Result<(String, structure::Body), ParseError> {
    let (mut reparsed, mut joins_lines) = (0, false);
    loop {
        let joined = joins_lines.then(|| with_lines_joined(&text, Start::Body));
        let error = match parser::parse_body(joined.as_ref().unwrap_or(&text)) {
            Ok(body) => return Ok((text, body)),
            Err(error) => error,
        };
        reparsed += text.len().max(4096);
        match repair::valid_but_refused(&text, &error) {
            Some(_) if reparsed > MOST_REPARSED_BYTES => {
                return Err(ParseError::limit(line_of(&error, &text), "it repeats too many object keys"));
            }
            Some(repaired) => text = repaired,
            None if !joins_lines => joins_lines = true,
            None => return Err(explain(&error, &text)),
        }
    }
}

/// The parser's own tree of a template that is a whole file, or a string of the JSON syntax.
pub(super) fn template_tree(text: &str) -> Result<template::Template, ParseError> {
    parser::parse_template(&with_lines_joined(text, Start::Template)).map_err(|error| explain(&error, text))
}

pub fn parse_expression(text: &str) -> Result<Expr, ParseError> {
    let expression = parser::parse_expr(with_lines_joined(text.trim(), Start::Expression).trim_end())
        .map_err(|error| explain(&error, text.trim()))?;
    Ok(Lowering::of(&"".into(), text.trim(), 0).expression(&expression))
}

pub fn parse_template(text: &str) -> Result<Expr, ParseError> {
    Ok(Lowering::of(&"".into(), "", 0).template(&template_tree(text)?))
}

/// The parser's own count is of the lines that it was given, some of which may have been joined.
fn line_of(error: &parser::Error, text: &str) -> usize {
    text.bytes().take(error.location().offset()).filter(|byte| *byte == b'\n').count() + 1
}

/// The source line is left out on purpose: it may hold a credential.
fn explain(error: &parser::Error, text: &str) -> ParseError {
    let (line, message) = (line_of(error, text), error.message());
    if message.contains("nesting depth") {
        ParseError::limit(line, "it nests more than 64 levels deep")
    } else if message.contains("128") {
        ParseError::limit(line, "it chains more than 128 operators")
    } else {
        ParseError::at(line, message)
    }
}
