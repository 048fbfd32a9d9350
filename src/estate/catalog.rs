//! Every folder that the scan has loaded, so that a module which many stacks share is parsed once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Scanner;
use super::installed::is_installed;
use super::module::Module;
use crate::files::relative;
use crate::finding::Finding;

pub struct Catalog<'a> {
    scanner: &'a Scanner<'a>,
    modules: Mutex<HashMap<String, Arc<OnceLock<Arc<Module>>>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(scanner: &'a Scanner<'a>) -> Self {
        Self { scanner, modules: Mutex::default() }
    }

    pub fn module(&self, dir: &str) -> Arc<Module> {
        let slot = self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(dir.into()).or_default().clone();
        // Installed modules are only ever in the working tree.
        let root = if is_installed(dir) { self.scanner.real_root } else { self.scanner.root };
        slot.get_or_init(|| Arc::new(Module::load(root, dir, self.scanner.reads_tofu_files))).clone()
    }

    /// The name of a folder or file with links resolved, if that stays inside the root.
    pub fn real_name(&self, path: &str) -> String {
        let real = self.scanner.root.join(path).canonicalize().ok().filter(|real| real.starts_with(self.scanner.root));
        real.map_or_else(|| path.into(), |real| relative::of(self.scanner.root, &real))
    }

    /// What could not be read, in all the folders that were loaded.
    pub fn faults(self) -> Vec<Finding> {
        let modules = self.modules.into_inner().unwrap_or_else(PoisonError::into_inner);
        modules.values().filter_map(|slot| slot.get()).flat_map(|module| module.faults.clone()).collect()
    }
}
