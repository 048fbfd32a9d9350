//! The files that Terragrunt generates in a unit's own folder, where before version 1 it runs a unit that has no `source`.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::{Rc, Weak};

use camino::{Utf8Path, Utf8PathBuf};

use crate::files;
use crate::graph::is_code_file;

/// Removes them when the last of this process's engines has left the folder.
pub struct GeneratedFiles {
    dir: Utf8PathBuf,
    files: RefCell<BTreeSet<Utf8PathBuf>>,
}

thread_local! {
    static IN_USE: RefCell<HashMap<Utf8PathBuf, Weak<GeneratedFiles>>> = RefCell::default();
}

impl GeneratedFiles {
    pub fn in_folder(dir: &Utf8Path) -> Rc<Self> {
        IN_USE.with_borrow_mut(|in_use| {
            let new = || Rc::new(Self { dir: dir.into(), files: RefCell::default() });
            let shared = in_use.get(dir).and_then(Weak::upgrade).unwrap_or_else(new);
            in_use.insert(dir.into(), Rc::downgrade(&shared));
            shared
        })
    }

    /// The code and the variable files that are there now.
    pub fn listing(&self) -> BTreeSet<Utf8PathBuf> {
        let is_loaded = |name: &str| is_code_file(name) || name.contains(".tfvars");
        files::entries(&self.dir).filter(|file| file.file_name().is_some_and(is_loaded)).collect()
    }

    /// Takes what has appeared since an earlier listing for generated.
    pub fn note_since(&self, before: &BTreeSet<Utf8PathBuf>) {
        self.files.borrow_mut().extend(self.listing().difference(before).cloned());
    }
}

impl Drop for GeneratedFiles {
    fn drop(&mut self) {
        // One that stays is only what Terragrunt leaves by hand.
        self.files.take().iter().for_each(|file| drop(std::fs::remove_file(file)));
    }
}
