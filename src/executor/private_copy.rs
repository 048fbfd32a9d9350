//! One stack's code at head, in a private tree where it can be rewritten and then planned against the real state.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use crate::files::{self, relative};
use crate::finding::Result;
use crate::graph::Stack;
use crate::project::Project;
use crate::sandbox::WorktreeCopy;
use crate::tf::{Setup, Workdir};

const LOCAL_BACKEND: &str = "zzzz_tforch_backend_override.tf.json";
const DETACHED_STATE: &str = "detached.tfstate";
const DETACHED_WORKSPACES: &str = "workspaces";

pub struct PrivateCopy {
    pub workdir: Workdir,
    pub path_prefix: String,
    home: Utf8TempDir,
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

pub fn lay_out_copy(
    project: &Project,
    stack: &Stack,
    mut setup: Setup,
    home: Utf8TempDir,
    is_detached: bool,
) -> Result<PrivateCopy> {
    let root = &project.root;
    let locations = stack.references.iter().map(|reference| &reference.location).chain([&stack.location]);
    let states: BTreeSet<_> = locations.filter_map(|location| location.local_path()).collect();
    // A data source may write to a path that the code names, such as an archive's. None writes to a state's.
    let named = stack.inputs.iter().filter(|it| it.may_be_written()).map(|it| it.start.as_str());
    let folder_of = |path| if root.join(path).is_dir() { path } else { relative::parent(path) };
    let named = named.filter(|path| !states.contains(path)).map(folder_of);
    let named = named.filter(|folder| *folder != "." && relative::is_within(folder, "."));
    let folders = stack.modules.iter().chain([&stack.dir]).map(String::as_str).chain(named);
    let tree = WorktreeCopy::lay_out(&fs_err::canonicalize(home.path())?, folders.map(|it| root.join(it).into()))?;
    let dir = Utf8PathBuf::from(tree.prefix() + files::canonicalize(root.join(&stack.dir))?.as_str());
    if is_detached {
        let block = serde_json::json!({"path": home.path().join(DETACHED_STATE), "workspace_dir": home.path().join(DETACHED_WORKSPACES)});
        let code = serde_json::json!({"terraform": {"backend": {"local": block}}});
        files::write_whole(dir.join(LOCAL_BACKEND), code.to_string().as_bytes(), 0o600)?;
        // `init` would take the copy of a local state for one to migrate. There is none with other backends.
        let _ = std::fs::remove_file(dir.join("terraform.tfstate"));
        let local_backend_block = Some(block.to_string());
        setup = Setup {
            backend_files: Vec::new(),
            backend_values: Default::default(),
            is_cloud: false,
            names_default_state_file: false,
            local_state: None,
            local_backend_block,
            ..setup
        };
    }
    Ok(PrivateCopy { workdir: Workdir::new(dir, home.path().join("engine"), setup)?, path_prefix: tree.prefix(), home })
}
