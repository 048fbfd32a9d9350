//! Replacing parts of the user's `.terraform` for a while. The originals are kept in a folder inside it.
//!
//! Each entry is put aside, or noted as absent, before tforch's takes its place. So it can be undone from any point.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use fs_err::os::unix::fs::symlink;
use serde_json::Value as Json;

use super::moves::{move_path, remove};
use crate::files;

/// What a plain `init` puts before the name of a downloaded module, and so what its `path.module` begins with.
pub const MODULES_IN_PLACE: &str = ".terraform/modules";

const MODULES: &str = "modules";
const MANIFEST: &str = "modules.json";
const PROVIDERS: &str = "providers";
const BACKEND: &str = "terraform.tfstate";
const WORKSPACE: &str = "environment";

// These are in the folder for what is put aside.
/// A link to where the modules came from.
const MODULES_HOME: &str = "modules.home";
/// Marks that there was no `.terraform`.
const WAS_ABSENT: &str = "all.absent";

pub struct DataDir {
    path: Utf8PathBuf,
    aside: Utf8PathBuf,
}

impl DataDir {
    pub fn of(dir: &Utf8Path) -> Self {
        let path = dir.join(".terraform");
        Self { aside: path.join("tforch-aside"), path }
    }

    pub fn is_replaced(&self) -> bool {
        self.aside.exists()
    }

    /// Where the modules are that the user's own `init` has downloaded.
    pub fn users_modules(&self) -> Utf8PathBuf {
        let is_aside = self.aside.join(MODULES).exists() || self.beside(MODULES, "absent").exists();
        if is_aside { &self.aside } else { &self.path }.join(MODULES)
    }

    fn beside(&self, name: &str, ending: &str) -> Utf8PathBuf {
        self.aside.join(format!("{name}.{ending}"))
    }

    /// Gives the entry's place, now free.
    fn put_aside(&self, name: &str) -> io::Result<Utf8PathBuf> {
        let (place, was_absent) = (self.path.join(name), !self.path.exists());
        files::create_private_dir(&self.aside)?;
        if was_absent {
            files::append_private(self.aside.join(WAS_ABSENT))?;
        }
        match place.symlink_metadata() {
            Ok(_) => move_path(&place, &self.aside.join(name))?,
            Err(_) => drop(files::append_private(self.beside(name, "absent"))?),
        }
        Ok(place)
    }

    /// Moves the modules in from a private data folder, which keeps a link to them. Were they only linked from here,
    /// a script in a module would find a path of tforch's as its own.
    pub fn move_modules_in(&self, data: &Utf8Path) -> io::Result<()> {
        let (place, home) = (self.put_aside(MODULES)?, data.join(MODULES));
        symlink(&home, self.aside.join(MODULES_HOME))?;
        // The engine resolves the links in the path of a module that a downloaded one calls.
        let spellings = [home.clone(), files::canonicalize(&home)?];
        move_path(&home, &place)?;
        rebase_manifest(&place, &spellings, Utf8Path::new(MODULES_IN_PLACE))?;
        symlink(place, home)
    }

    /// Selects a private data folder's backend and providers, and a workspace, so that no variable has to name them.
    pub fn select(&self, data: &Utf8Path, workspace: &str) -> io::Result<()> {
        for (name, content) in [(BACKEND, std::fs::read(data.join(BACKEND)).ok()), (WORKSPACE, Some(workspace.into()))]
        {
            let place = self.put_aside(name)?;
            if let Some(content) = content {
                files::write_whole(self.beside(name, "ours"), &content, 0o600)?;
                files::write_whole(&place, &content, 0o600)?;
            }
        }
        let place = self.put_aside(PROVIDERS)?;
        if data.join(PROVIDERS).exists() {
            symlink(data.join(PROVIDERS), place)?;
        }
        if let Ok(manifest) = std::fs::read(data.join(MODULES).join(MANIFEST))
            && !self.aside.join(MODULES_HOME).is_symlink()
        {
            let place = self.put_aside(MODULES)?;
            files::create_private_dir(&place)?;
            fs_err::write(place.join(MANIFEST), manifest)?;
        }
        Ok(())
    }

    /// If it `is_late`, the user may have selected a backend or a workspace meanwhile, and that one stays.
    pub(super) fn restore(&self, is_late: bool) -> io::Result<()> {
        if let Ok(home) = self.aside.join(MODULES_HOME).read_link_utf8() {
            let place = self.path.join(MODULES);
            if !home.symlink_metadata().is_ok_and(|found| found.is_dir()) && home.parent().is_some_and(Utf8Path::exists)
            {
                remove(&home)?;
                if place.exists() {
                    move_path(&place, &home)?;
                }
            }
            rebase_manifest(&home, &[MODULES_IN_PLACE.into()], &home)?;
            remove(&self.aside.join(MODULES_HOME))?;
        }
        for name in [BACKEND, WORKSPACE, PROVIDERS, MODULES] {
            let (place, users, absent) = (self.path.join(name), self.aside.join(name), self.beside(name, "absent"));
            let is_edited =
                std::fs::read(&place).is_ok_and(|found| std::fs::read(self.beside(name, "ours")).ok() != Some(found));
            let was_there = users.symlink_metadata().is_ok();
            if (was_there || absent.exists()) && !(is_late && is_edited) {
                remove(&place)?;
                if was_there { move_path(&users, &place)? } else { remove(&absent)? }
            }
        }
        let was_absent = self.aside.join(WAS_ABSENT).exists();
        remove(&self.aside)?;
        if was_absent {
            // It stays if a plan has built something in it.
            let _ = std::fs::remove_dir(&self.path);
        }
        Ok(())
    }
}

/// The engine takes `path.module` from this list.
fn rebase_manifest(modules: &Utf8Path, old: &[Utf8PathBuf], new: &Utf8Path) -> io::Result<()> {
    let file = modules.join(MANIFEST);
    let Ok(Ok(mut manifest)) = std::fs::read(&file).map(|text| serde_json::from_slice::<Json>(&text)) else {
        return Ok(());
    };
    let listed = manifest.get_mut("Modules").and_then(Json::as_array_mut).into_iter().flatten();
    for dir in listed.filter_map(|module| module.get_mut("Dir")) {
        let path = Utf8Path::new(dir.as_str().unwrap_or_default());
        if let Some(within) = old.iter().find_map(|old| path.strip_prefix(old).ok()) {
            *dir = new.join(within).as_str().into();
        }
    }
    files::write_whole(&file, manifest.to_string().as_bytes(), 0o600)
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;
    use std::fs;

    use super::DataDir;

    #[test]
    fn a_selection_made_by_hand_after_a_crash_stays() {
        let top = camino_tempfile::tempdir().unwrap();
        let (data, data_dir) = (top.path().join("data"), DataDir::of(top.path()));
        let selected =
            || ["terraform.tfstate", "environment"].map(|it| fs::read_to_string(data_dir.path.join(it)).ok());
        let write = |folder: &Utf8Path, text: &str| {
            fs::create_dir_all(folder).and_then(|()| fs::write(folder.join("terraform.tfstate"), text)).unwrap()
        };
        write(&data, "prod");
        write(&data_dir.path, "dev");
        for (edit, is_late, left) in [(None, true, "dev"), (Some("test"), false, "dev"), (Some("test"), true, "test")] {
            data_dir.select(&data, "blue").unwrap();
            assert_eq!(selected(), [Some("prod".into()), Some("blue".into())]);
            edit.into_iter().for_each(|text| write(&data_dir.path, text));
            data_dir.restore(is_late).unwrap();
            assert_eq!((selected(), data_dir.is_replaced()), ([Some(left.into()), None], false));
        }
    }
}
