//! Laying a private copy of a stack out.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use super::engines::Engines;
use super::private_copy::{DETACHED_STATE, DETACHED_WORKSPACES, PrivateCopy};
use crate::files::{self, relative};
use crate::finding::Result;
use crate::graph::Stack;
use crate::project::Project;
use crate::sandbox::WorktreeCopy;
use crate::tf::{Setup, Unit, Workdir};

const LOCAL_BACKEND: &str = "zzzz_tforch_backend_override.tf.json";

pub async fn lay_out_copy(
    engines: &Engines<'_>,
    stack: &Stack,
    home: Utf8TempDir,
    is_detached: bool,
) -> Result<PrivateCopy> {
    let (project, mut setup) = (engines.session.project, engines.setup(stack)?);
    let block = serde_json::json!({"path": home.path().join(DETACHED_STATE), "workspace_dir": home.path().join(DETACHED_WORKSPACES)});
    if is_detached {
        setup = Setup {
            backend_files: Vec::new(),
            backend_values: Default::default(),
            is_cloud: false,
            names_default_state_file: false,
            local_state: None,
            local_backend_block: Some(block.to_string()),
            ..setup
        };
    }
    let (private, users_dir) = (home.path().join("engine"), project.root.join(&stack.dir));
    let (workdir, path_prefix) = if stack.unit.is_some() {
        let mut workdir = engines.open(stack, users_dir, private, setup).await?;
        workdir.plan_directly();
        let mut path_prefix = home.path().join("tree").to_string();
        // Before version 1, Terragrunt runs a unit that has no `source` in its own folder.
        if !workdir.is_downloaded() {
            let dir;
            (dir, path_prefix) = copy_code(project, stack, &home.path().join("tree"))?;
            workdir.move_to(dir);
        }
        (workdir, path_prefix)
    } else {
        let (dir, path_prefix) = copy_code(project, stack, home.path())?;
        (Workdir::new(dir, private, setup)?, path_prefix)
    };
    if is_detached {
        let code = serde_json::json!({"terraform": {"backend": {"local": block}}});
        files::write_whole(workdir.dir().join(LOCAL_BACKEND), code.to_string().as_bytes(), 0o600)?;
        // `init` would take the copy of a local state for one to migrate. There is none with other backends.
        let _ = std::fs::remove_file(workdir.dir().join("terraform.tfstate"));
        workdir.unit().into_iter().for_each(Unit::forget_backend);
    }
    Ok(PrivateCopy { workdir, path_prefix, home })
}

/// Gives the stack's folder in the copy, and what the copy's paths have in front of the real ones.
fn copy_code(project: &Project, stack: &Stack, home: &Utf8Path) -> Result<(Utf8PathBuf, String)> {
    let root = &project.root;
    let locations = stack.references.iter().map(|reference| &reference.location).chain([&stack.location]);
    let states: BTreeSet<_> = locations.filter_map(|location| location.local_path()).collect();
    // A data source may write to a path that the code names, such as an archive's. None writes to a state's.
    let named = stack.inputs.iter().filter(|it| it.may_be_written()).map(|it| it.start.as_str());
    let folder_of = |path| if root.join(path).is_dir() { path } else { relative::parent(path) };
    let named = named.filter(|path| !states.contains(path)).map(folder_of);
    let named = named.filter(|folder| *folder != "." && relative::is_within(folder, "."));
    let folders = stack.modules.iter().chain([&stack.dir]).map(String::as_str).chain(named);
    files::create_private_dir(home)?;
    let tree = WorktreeCopy::lay_out(&fs_err::canonicalize(home)?, folders.map(|it| root.join(it).into()))?;
    Ok((Utf8PathBuf::from(tree.prefix() + files::canonicalize(root.join(&stack.dir))?.as_str()), tree.prefix()))
}
