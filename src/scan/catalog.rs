//! Every folder that the scan has loaded, so that a module which many stacks share is parsed once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::discover::Listing;
use super::installed::is_installed;
use super::module::Module;
use super::{Habit, Scanner};
use crate::files::relative;
use crate::finding::Finding;

pub struct Catalog<'a> {
    scanner: &'a Scanner<'a>,
    modules: Mutex<HashMap<String, Arc<OnceLock<Arc<Module>>>>>,
    real_names: Mutex<HashMap<String, String>>,
}

impl<'a> Catalog<'a> {
    pub fn new(scanner: &'a Scanner<'a>) -> Self {
        Self { scanner, modules: Mutex::default(), real_names: Mutex::default() }
    }

    pub fn module(&self, dir: &str) -> Arc<Module> {
        // Installed modules are only ever in the working tree.
        let root = if is_installed(dir) { self.scanner.real_root } else { self.scanner.root };
        self.loaded(root, dir, || Listing::of(&root.join(dir)))
    }

    pub fn listed_module(&self, dir: &str, listing: Listing) -> Arc<Module> {
        self.loaded(self.scanner.root, dir, || listing)
    }

    fn loaded(&self, root: &Path, dir: &str, listing: impl FnOnce() -> Listing) -> Arc<Module> {
        let slot = self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(dir.into()).or_default().clone();
        slot.get_or_init(|| Arc::new(Module::load(root, dir, listing(), self.scanner.reads_tofu_files))).clone()
    }

    /// The name of a folder with links resolved, if that stays inside the root.
    pub fn real_name(&self, path: &str) -> String {
        let root = self.scanner.root;
        let resolve = || {
            let real = root.join(path).canonicalize().ok().filter(|real| real.starts_with(root));
            real.map_or_else(|| path.into(), |real| relative::of(root, &real))
        };
        self.real_names
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(path.into())
            .or_insert_with(resolve)
            .clone()
    }

    /// What could not be read, in all the folders that were loaded.
    pub fn faults(&self) -> Vec<Finding> {
        let modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        modules.values().filter_map(|slot| slot.get()).flat_map(|module| module.faults.clone()).collect()
    }

    /// The habits in the repository's own code, in the order of their places.
    pub fn habits(&self) -> Vec<Habit> {
        let modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = modules.values().filter_map(|slot| slot.get());
        let mut habits: Vec<_> = loaded.flat_map(|module| module.habits.clone()).collect();
        habits.retain(|habit| !is_installed(&habit.place.file));
        habits.sort_by(|a, b| a.place.cmp(&b.place));
        habits
    }

    /// The syntax trees, for a caller who wants to free them on another thread.
    pub fn into_trees(self) -> impl Send + 'static {
        self.modules
    }
}
