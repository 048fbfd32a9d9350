//! One stack's code at head, in a private tree where it can be rewritten and then planned against the real state.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use crate::graph::Stack;
use crate::tf::Workdir;

pub(super) const DETACHED_STATE: &str = "detached.tfstate";
pub(super) const DETACHED_WORKSPACES: &str = "workspaces";

pub struct PrivateCopy {
    pub workdir: Workdir,
    pub path_prefix: String,
    pub(super) home: Utf8TempDir,
}

impl PrivateCopy {
    pub fn home(&self) -> &Utf8Path {
        self.home.path()
    }

    pub fn into_home(self) -> Utf8TempDir {
        self.home
    }

    /// Where a detached copy keeps its state.
    pub fn detached_state(&self, stack: &Stack) -> Utf8PathBuf {
        let in_workspace = |name| format!("{DETACHED_WORKSPACES}/{name}/terraform.tfstate");
        self.home().join(stack.settings.workspace.as_ref().map_or(DETACHED_STATE.into(), in_workspace))
    }

    /// The folder of each module as `init` found it, with links resolved. One outside `home` is the user's own.
    pub fn module_folders(&self) -> BTreeSet<Utf8PathBuf> {
        self.workdir.module_folders().iter().filter_map(|folder| folder.canonicalize_utf8().ok()).collect()
    }
}
