//! Every folder that the scan has loaded, so that a module which many stacks share is parsed once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::module::Module;
use crate::files::relative;
use crate::finding::Finding;

pub struct Catalog<'a> {
    root: &'a Path,
    reads_tofu_files: bool,
    modules: Mutex<HashMap<String, Arc<OnceLock<Arc<Module>>>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(root: &'a Path, reads_tofu_files: bool) -> Self {
        Self { root, reads_tofu_files, modules: Mutex::default() }
    }

    pub fn module(&self, dir: &str) -> Arc<Module> {
        let slot = self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(dir.into()).or_default().clone();
        slot.get_or_init(|| Arc::new(Module::load(self.root, dir, self.reads_tofu_files))).clone()
    }

    /// The name of a folder or file with links resolved, if that stays inside the root.
    pub fn real_name(&self, path: &str) -> String {
        let real = self.root.join(path).canonicalize().ok().filter(|real| real.starts_with(self.root));
        real.map_or_else(|| path.into(), |real| relative::of(self.root, &real))
    }

    /// What could not be read, in all the folders that were loaded.
    pub fn faults(self) -> Vec<Finding> {
        let modules = self.modules.into_inner().unwrap_or_else(PoisonError::into_inner);
        modules.values().filter_map(|slot| slot.get()).flat_map(|module| module.faults.clone()).collect()
    }
}
