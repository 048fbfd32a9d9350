//! What a scan is given: the tree, the settings, and the repositories that they name.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::module::Module;
use crate::config::Config;
use crate::files::{self, relative};
use crate::git::{CodeOwners, Repo};

const LARGEST_DATA_FILE: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    /// The tree to read, which may be another revision's.
    pub root: &'a Utf8Path,
    /// The working tree, where local states are and where absolute paths lead.
    pub real_root: &'a Utf8Path,
    /// Files of the working tree that git ignores, and that another revision's tree therefore lacks.
    pub private_files: &'a BTreeSet<String>,
    pub config: &'a Config,
    pub environment: &'a BTreeMap<String, String>,
    pub reads_tofu_files: bool,
    /// Whether to record each stack's flows, which only a rehearsal needs.
    pub traces_flows: bool,
    /// The root module's variables are sources in those flows, as `var.NAME`, and so have no values.
    pub traces_variables: bool,
    pub jobs: usize,
}

impl Scanner<'_> {
    /// Where a file that the code needs can be read.
    pub(super) fn locate(&self, file: &str) -> Option<Utf8PathBuf> {
        let is_private = || self.private_files.iter().any(|private| relative::is_within(file, private));
        let own = Some(self.root.join(file)).filter(|path| path.is_file());
        own.or_else(|| is_private().then(|| self.real_root.join(file)).filter(|path| path.is_file()))
    }

    /// The text of a file that a function reads, unless it is too large to be worth following.
    pub(super) fn read_data(&self, file: &str) -> Option<String> {
        let path = self.locate(file)?;
        path.metadata().ok().filter(|metadata| metadata.len() <= LARGEST_DATA_FILE)?;
        files::read_text(&path).ok()
    }

    /// The sorted names of the files beside a module's code. Those that git ignores come from the working tree.
    pub(super) fn files_beside(&self, module: &Module) -> BTreeSet<String> {
        let private = self.private_files.iter().filter(|file| relative::parent(file) == module.dir);
        private.map(|file| relative::name(file).into()).chain(module.other_entries.iter().cloned()).collect()
    }
}

/// A repository that is scanned: the root's own, or a further one from the settings.
pub struct Repository<'a> {
    pub name: Option<&'a str>,
    /// Counted from the root.
    pub folder: String,
    pub config: &'a Config,
    owners: CodeOwners,
    /// The top of its checkout, and the root, as absolute paths.
    top: String,
    root: String,
}

impl<'a> Repository<'a> {
    pub fn new(root: &Utf8Path, name: Option<&'a str>, folder: &str, config: &'a Config) -> Self {
        let root = root.to_string();
        let real = Utf8PathBuf::from(relative::join(&root, folder));
        let top = Repo::holding(&real).map_or(real, |git| git.top().to_owned());
        let owners = CodeOwners::load(&top);
        Self { name, folder: folder.into(), config, owners, top: top.as_str().into(), root }
    }

    /// The top of its checkout, as an absolute path.
    pub fn top(&self) -> &str {
        &self.top
    }

    /// The id of a folder that is counted from this repository.
    pub fn id_of(&self, folder: &str) -> String {
        self.name.map_or(folder.into(), |name| format!("{name}:{folder}"))
    }

    /// For a folder that is counted from the root.
    pub fn excludes(&self, folder: &str) -> bool {
        self.config.exclude.iter().any(|pattern| pattern.matches(&relative::between(&self.folder, folder)))
    }

    pub fn owners_of(&self, file: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.owners.of(&relative::between(&self.top, &relative::join(&self.root, file)))
    }
}
