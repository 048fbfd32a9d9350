//! What the configurations of one unit share while they are evaluated, and what that brings to light.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::{ConfigFile, ConfigFiles, Entry};
use crate::files::relative;
use crate::finding::{Finding, Place};
use crate::graph::{Input, Usage};
use crate::hcl::{Name, Piece, Value};
use crate::scan::scanner::Repository;
use crate::scan::trace::Trace;
use crate::scan::variants::Variant;

pub struct Reading<'a> {
    pub files: &'a ConfigFiles<'a>,
    /// Its `dir` is the unit's folder.
    pub trace: &'a Trace<'a>,
    pub repo: &'a Repository<'a>,
    pub variant: &'a Variant,
    pub notes: RefCell<Notes>,
}

#[derive(Default)]
pub struct Notes {
    pub config_files: BTreeSet<Name>,
    pub included: BTreeSet<Name>,
    /// What `read_terragrunt_config` gave for each file. Nothing while that is being worked out.
    pub read: BTreeMap<String, Option<Value>>,
    /// The names that `get_env` is asked for, and that the settings do not give.
    pub variables: BTreeSet<Name>,
    /// A value comes from a program, a cloud account, the clock or the environment.
    pub has_outside_values: bool,
    /// A configuration is broken, missing, or named by a path that cannot be worked out.
    pub has_unread_config: bool,
}

impl Reading<'_> {
    /// As Terragrunt would see it in the working tree, whichever revision is read.
    pub fn absolute(&self, path: &str) -> String {
        relative::join(self.trace.scanner.real_root.as_str(), path)
    }

    /// Names from the root a path that the code gives from the folder `from`.
    pub fn resolve(&self, from: &str, path: &str) -> String {
        let root = self.trace.scanner.real_root;
        match relative::join(from, path) {
            joined if joined.starts_with(['/', '.']) => relative::of(root, relative::join(root.as_str(), &joined)),
            joined => joined,
        }
    }

    /// Only the checkout's own files are opened, so that a scan cannot be made to quote a private one.
    pub fn is_in_checkout(&self, path: &str) -> bool {
        relative::is_within(path, ".") || relative::is_within(&self.absolute(path), self.repo.top())
    }

    /// Loads a configuration that the unit is made of.
    pub fn load(&self, file: &str) -> Option<Arc<ConfigFile>> {
        self.note_file(file);
        let loaded = self.is_in_checkout(file).then(|| self.files.load(file))??;
        let mut notes = self.notes.borrow_mut();
        notes.config_files.insert(loaded.name.clone());
        notes.has_unread_config |= loaded.fault.is_some();
        Some(loaded)
    }

    /// Notes a file that is read, or that would be if it were there.
    pub fn note_file(&self, file: &str) {
        if self.is_in_checkout(file) {
            let input = Input { start: file.into(), end: None, opened: true, usage: Usage::Read };
            self.trace.seen.borrow_mut().inputs.insert(input);
        }
    }

    /// Makes a path absolute, as far as it is known, from the folder `from`.
    pub fn anchored(&self, from: &str, path: &Value) -> Value {
        let pieces = path.pieces();
        match pieces.first() {
            Some(Piece::Text(start)) if !start.starts_with(['/', '~']) => {
                Value::concatenate([Piece::Text(format!("{}/", self.absolute(from)).into())].into_iter().chain(pieces))
            }
            _ => path.clone(),
        }
    }

    /// Notes a path that is opened, of which only parts may be known.
    pub fn note_path(&self, from: &str, path: &Value) {
        self.trace.mention_path(&self.anchored(from, path), true);
    }

    /// Notes the words of a command that name files of the checkout, such as its script.
    pub fn note_program(&self, from: &str, words: &[Value]) {
        for text in words.iter().filter_map(Value::as_text) {
            let words = text.split(|c: char| c.is_whitespace() || "\"'=;|<>()".contains(c));
            let files = words.filter(|word| word.contains(['.', '/'])).map(|word| self.resolve(from, word));
            for start in files.filter(|file| self.is_in_checkout(file) && self.files.entry(file) == Entry::File) {
                // The command may as well write it, so it counts only if git tracks it.
                let input = Input { start, end: None, opened: false, usage: Usage::Mentioned };
                self.trace.seen.borrow_mut().inputs.insert(input);
            }
        }
    }

    pub fn report(&self, finding: Finding, place: &Place) {
        self.trace.seen.borrow_mut().findings.push(finding.stack(&self.variant.id).at(place));
    }

    /// Reports a configuration that the unit needs and that is not read.
    pub fn report_unread(&self, finding: Finding, place: &Place) {
        self.notes.borrow_mut().has_unread_config = true;
        self.report(finding, place);
    }
}

/// Lines of evidence that say why a value is not known.
pub fn reasons(value: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    value.visit_unknowns(&mut |gap| {
        lines.insert(gap.place.as_ref().map_or(gap.reason.to_string(), |place| format!("{place}: {}", gap.reason)));
    });
    lines
}

/// An attribute of an object, unless it is absent or null. That of an unknown object is unknown.
pub fn setting(object: &Value, name: &str) -> Option<Value> {
    match object {
        Value::Map(entries) => entries.get(name).filter(|value| **value != Value::Null).cloned(),
        _ if object.is_known() => None,
        _ => Some(Value::unknown_from(std::slice::from_ref(object), || Value::unknown("it is not known", None))),
    }
}
