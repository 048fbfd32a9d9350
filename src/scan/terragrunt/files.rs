//! Every Terragrunt file that the scan has loaded, so that one which many units share is parsed once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use regex_automata::meta::Regex;

use crate::files::relative;
use crate::finding::Finding;
use crate::hcl::{self, Attribute, Block, Body, Name};
use crate::scan::listing::UNIT_FILES;
use crate::scan::module::parse_fault;
use crate::scan::scanner::Scanner;

pub struct ConfigFile {
    pub name: Name,
    /// Without its `locals` blocks. It is empty if the file cannot be read.
    pub body: Body,
    pub locals: BTreeMap<Name, Attribute>,
    pub fault: Option<Finding>,
}

impl ConfigFile {
    pub fn blocks<'f>(&'f self, kind: &'f str) -> impl DoubleEndedIterator<Item = &'f Block> {
        self.body.blocks.iter().filter(move |block| &*block.kind == kind)
    }

    pub fn dir(&self) -> &str {
        relative::parent(&self.name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File,
    Folder,
    Absent,
}

/// Values that are worked out once, by whichever thread asks first.
pub struct Memo<T>(RwLock<HashMap<String, Arc<OnceLock<T>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn get(&self, key: &str, work_out: impl FnOnce() -> T) -> T {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned();
        let add = || self.0.write().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default().clone();
        known.unwrap_or_else(add).get_or_init(work_out).clone()
    }
}

pub struct ConfigFiles<'a> {
    scanner: &'a Scanner<'a>,
    /// The files with one of Terragrunt's own names that the walk came across.
    found: HashSet<String>,
    parsed: Memo<Option<Arc<ConfigFile>>>,
    entries: Memo<Entry>,
    /// The code of `generate` blocks, by its text.
    pub generated: Memo<Option<Arc<Body>>>,
    pub patterns: Memo<Option<Arc<Regex>>>,
}

impl<'a> ConfigFiles<'a> {
    pub fn new(scanner: &'a Scanner<'a>, found: HashSet<String>) -> Self {
        Self {
            scanner,
            found,
            parsed: Memo::default(),
            entries: Memo::default(),
            generated: Memo::default(),
            patterns: Memo::default(),
        }
    }

    pub fn was_found(&self, file: &str) -> bool {
        self.found.contains(file)
    }

    /// Nothing if there is no such file.
    pub fn load(&self, file: &str) -> Option<Arc<ConfigFile>> {
        self.parsed.get(file, || {
            let path = if self.was_found(file) { self.scanner.root.join(file) } else { self.scanner.locate(file)? };
            let name = Name::from(file);
            let (mut body, fault) = match hcl::read_file(&path, &name) {
                Ok(body) => (body, None),
                Err(error) if error.past_limit => (Body::default(), Some(parse_fault(&name, &error))),
                Err(error) => {
                    let hint =
                        "Until it is fixed, what it depends on is not seen. `terragrunt hcl validate` shows more.";
                    (Body::default(), Some(parse_fault(&name, &error).hint(hint)))
                }
            };
            let locals = body.blocks.extract_if(.., |block| &*block.kind == "locals");
            let locals = locals.flat_map(|block| block.body.attributes).map(|it| (it.name.clone(), it)).collect();
            Some(Arc::new(ConfigFile { name, body, locals, fault }))
        })
    }

    pub fn entry(&self, path: &str) -> Entry {
        // Some find the top of the checkout by this name, which another revision's tree does not have.
        if relative::name(path) == ".git" {
            return if self.scanner.real_root.join(path).exists() { Entry::Folder } else { Entry::Absent };
        }
        self.entries.get(path, || match self.scanner.locate(path) {
            Some(_) => Entry::File,
            None if self.scanner.root.join(path).is_dir() => Entry::Folder,
            None => Entry::Absent,
        })
    }

    /// The configuration that a path stands for: the file itself, or the usual one in that folder.
    pub fn config_at(&self, path: &str) -> Option<String> {
        let inside = || UNIT_FILES.iter().map(|name| relative::join(path, name));
        inside().find(|file| self.was_found(file)).or_else(|| match self.entry(path) {
            Entry::File => Some(path.into()),
            Entry::Folder => inside().find(|file| self.entry(file) == Entry::File),
            Entry::Absent => None,
        })
    }

    /// What could not be read, and the syntax trees, for a caller who wants to free them on another thread.
    pub fn finish(self) -> (Vec<Finding>, impl Send + 'static) {
        let parsed = self.parsed.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let faults = parsed.values().filter_map(|slot| slot.get()?.as_ref()?.fault.clone()).collect();
        (faults, (parsed, self.entries, self.generated, self.found))
    }
}
