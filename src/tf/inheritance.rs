//! Reusing the working tree's `init` in a private tree, where another would only repeat it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;

use camino::Utf8Path;

use super::Workdir;
use super::workdir::{BACKEND_RECORD, MODULE_MANIFEST};
use crate::files;

const PROVIDERS: &str = "data/providers";

impl Workdir {
    /// Takes over what `init` did for `original`, if all that it read there is the same here, and tells whether it did.
    /// Both must have the same backend settings, and `original` must not be initialised again while this one is in use.
    pub fn inherit_init(&self, original: &Self) -> io::Result<bool> {
        // What `init` evaluates may come from files that lie anywhere.
        if self.setup.needs_variables_early
            || self.unit.is_some()
            || original.unit.is_some()
            || !original.is_initialised()
            || !self.has_code_of(original)
        {
            return Ok(false);
        }
        let (ours, theirs) = (self.provider_lock.users(), original.provider_lock.in_use());
        if ours.is_some() && ours != theirs && ours != original.provider_lock.users() {
            return Ok(false);
        }
        self.provider_lock.adopt(theirs);
        files::create_private_dir(self.private.join("data/modules"))?;
        for record in [BACKEND_RECORD, MODULE_MANIFEST].into_iter().filter(|it| original.private.join(it).exists()) {
            fs_err::copy(original.private.join(record), self.private.join(record))?;
        }
        if original.private.join(PROVIDERS).exists() {
            fs_err::os::unix::fs::symlink(original.private.join(PROVIDERS), self.private.join(PROVIDERS))?;
        }
        self.lacks_workspace.set(original.lacks_workspace());
        self.initialised.set(true);
        Ok(true)
    }

    /// Whether each module that `original` found is at the same path here, with the same code. A downloaded one never is.
    fn has_code_of(&self, original: &Self) -> bool {
        let modules = original.installed_modules();
        let is_same = |folder: &str| {
            let ours = configuration_in(&self.dir.join(folder));
            ours.is_ok_and(|ours| configuration_in(&original.dir.join(folder)).is_ok_and(|theirs| ours == theirs))
        };
        is_same(".")
            && modules.iter().filter(|module| !module.key.is_empty()).all(|module| {
                let caller = module.key.rsplit_once('.').map_or("", |(caller, _)| caller);
                let Some(caller) = modules.iter().find(|it| it.key == caller) else { return false };
                // The engine records a folder with its links resolved, and a link may lead elsewhere in this tree.
                let named = self.dir.join(&caller.dir).join(&module.source).canonicalize();
                let recorded = self.dir.join(&module.dir).canonicalize();
                module.source.starts_with('.')
                    && named.is_ok_and(|named| recorded.is_ok_and(|recorded| named == recorded))
                    && is_same(&module.dir)
            })
    }
}

/// The code and the variable files in a folder, by name.
pub(super) fn configuration_in(folder: &Utf8Path) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder)? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        if [".tf", ".tofu", ".tfvars"].iter().any(|ending| text.trim_end_matches(".json").ends_with(ending)) {
            found.insert(name.clone(), std::fs::read(folder.join_os(&name))?);
        }
    }
    Ok(found)
}
