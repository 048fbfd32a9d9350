//! Files that earlier applies have written into downloaded modules, such as a `local_file` at `path.module`.
//!
//! A plan by hand finds them in the user's `.terraform`. A fresh download lacks them, and its plan would create them again.

use std::io;

use walkdir::WalkDir;

use super::Workdir;
use super::folder::DataDir;
use super::workdir::InstalledModule;

impl Workdir {
    /// Copies what the user's copy of the very same module has, and ours lacks.
    pub(super) fn copy_written_files(&self) -> io::Result<()> {
        let Some(users) = self.setup.users_folder.as_deref().map(|dir| DataDir::of(dir).users_modules()) else {
            return Ok(());
        };
        let (theirs, ours) = (InstalledModule::listed_in(&users.join("modules.json")), self.data().join("modules"));
        let is_same = |module: &InstalledModule| {
            theirs.iter().any(|it| (&it.key, &it.source, &it.version) == (&module.key, &module.source, &module.version))
        };
        for module in self.installed_modules().into_iter().filter(|it| !it.key.is_empty() && is_same(it)) {
            let (from, into) = (users.join(&module.key), ours.join(&module.key));
            // A link leads to a folder of the user's own.
            if !into.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                continue;
            }
            let entries = WalkDir::new(&from).into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
            for entry in entries.filter(|entry| entry.file_type().is_file()) {
                let name = entry.file_name().to_string_lossy();
                let is_code = [".tf", ".tofu"].iter().any(|end| name.trim_end_matches(".json").ends_with(end));
                let copy = into.as_std_path().join(entry.path().strip_prefix(&from).map_err(io::Error::other)?);
                if !is_code && copy.symlink_metadata().is_err() {
                    fs_err::create_dir_all(copy.parent().unwrap_or(into.as_ref()))?;
                    // Without it, the plan shows what a fresh checkout's would.
                    let _ = std::fs::copy(entry.path(), copy);
                }
            }
        }
        Ok(())
    }
}
