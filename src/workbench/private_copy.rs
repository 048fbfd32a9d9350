//! One stack's code at head, in a private tree where it can be rewritten and then planned against the real state.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Workbench, failures};
use crate::engine::{Setup, Workdir};
use crate::estate::Stack;
use crate::files::{self, relative};
use crate::finding::Result;
use crate::repo::Likeness;

const LOCAL_BACKEND: &str = "zzzz_tforch_backend_override.tf.json";

pub struct PrivateCopy {
    pub workdir: Workdir,
    pub path_prefix: String,
    home: TempDir,
}

impl PrivateCopy {
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The folder of each module as `init` found it, with links resolved. One outside `home` is the user's own.
    pub fn module_folders(&self) -> BTreeSet<PathBuf> {
        self.workdir.module_folders().iter().filter_map(|folder| folder.canonicalize().ok()).collect()
    }
}

impl Workbench<'_> {
    /// The copy is initialised.
    pub async fn private_copy(&self, stack: &Stack) -> Result<PrivateCopy> {
        failures::refuse_stray_state(self.project, stack)?;
        let (home, root) = (self.own.scratch()?, &self.project.root);
        // A data source may write to a path that the code names, such as an archive's.
        let named =
            stack.inputs.iter().filter(|input| !input.opened).map(|input| match root.join(&input.start).is_dir() {
                true => input.start.as_str(),
                false => relative::parent(&input.start),
            });
        let named = named.filter(|folder| *folder != "." && relative::is_within(folder, "."));
        let folders = stack.modules.iter().chain([&stack.dir]).map(String::as_str).chain(named);
        let tree = Likeness::lay_out(&fs_err::canonicalize(home.path())?, folders.map(|folder| root.join(folder)))?;
        let dir = tree.of(&fs_err::canonicalize(root.join(&stack.dir))?);
        let mut workdir = Workdir::new(dir.clone(), home.path().join("engine"), self.setup(stack)?)?;
        self.init(&workdir, stack).await?;
        // A plan would create the missing workspace. With no state there, any empty backend does as well.
        if workdir.lacks_workspace() {
            drop(workdir);
            let block =
                serde_json::json!({"terraform": {"backend": {"local": {"workspace_dir": home.path().join("states")}}}});
            files::write_whole(&dir.join(LOCAL_BACKEND), block.to_string().as_bytes(), 0o600)?;
            let setup = Setup {
                backend_files: Vec::new(),
                backend_values: Default::default(),
                names_default_state_file: false,
                local_backend_block: Some(block["terraform"]["backend"]["local"].to_string()),
                ..self.setup(stack)?
            };
            workdir = Workdir::new(dir, home.path().join("empty"), setup)?;
            self.init_unchecked(&workdir, stack).await?;
        }
        Ok(PrivateCopy { workdir, path_prefix: tree.prefix(), home })
    }
}
