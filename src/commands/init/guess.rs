//! Settings that `init` proposes, folder by folder, before they are written as rules.

use std::collections::{BTreeMap, BTreeSet};

pub type Folders = BTreeSet<String>;

#[derive(Clone)]
pub struct Guess {
    /// What is assumed and why, for the comment above its rules.
    pub reason: String,
    pub entries: BTreeMap<Scope, Entry>,
}

/// A folder, or one of its environments.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub dir: String,
    pub env: Option<String>,
}

/// The texts hold placeholders, so that many folders have equal entries and share a rule.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub environments: Vec<String>,
    pub workspaces: Vec<String>,
    pub backend_files: Vec<String>,
    pub var_files: Vec<String>,
    /// The values of these two are YAML already.
    pub backend: BTreeMap<String, String>,
    pub vars: BTreeMap<String, String>,
    /// The producer of each reference, by the reference's name.
    pub edges: BTreeMap<String, String>,
}

impl Guess {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), entries: BTreeMap::new() }
    }

    pub fn entry(&mut self, dir: &str, env: Option<&str>) -> &mut Entry {
        self.entries.entry(Scope { dir: dir.into(), env: env.map(String::from) }).or_default()
    }

    pub fn folders(&self) -> Folders {
        self.folders_with(|_| true)
    }

    pub fn folders_with(&self, test: impl Fn(&Entry) -> bool) -> Folders {
        self.entries.iter().filter(|(_, entry)| test(entry)).map(|(scope, _)| scope.dir.clone()).collect()
    }

    /// Nothing, if no folder is left.
    pub fn without(&self, folders: &Folders) -> Option<Self> {
        let mut guess = self.clone();
        guess.entries.retain(|scope, _| !folders.contains(&scope.dir));
        guess.unless_empty()
    }

    pub fn unless_empty(self) -> Option<Self> {
        (!self.entries.is_empty()).then_some(self)
    }
}
