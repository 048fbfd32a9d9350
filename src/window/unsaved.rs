//! States that an engine could not save, and left in a file.

use camino::Utf8Path;

use super::handle::Window;
use crate::files::{TforchDir, relative};
use crate::finding::{Result, error};
use crate::graph::Stack;
use crate::project::Project;

const UNSAVED_STATE: &str = "errored.tfstate";

/// The file in which an engine leaves a state that the backend would not take, from where `.tforch` is.
pub fn unsaved_state(project: &Project, stack: &Stack) -> Option<String> {
    let file = project.root.join(relative::join(&stack.dir, UNSAVED_STATE));
    Utf8Path::exists(&file).then(|| relative::of(&project.home, &file))
}

/// A state that an apply of the rollback could not save. It is the only record of that apply.
pub fn unsaved_in_rollback(window: &Window) -> Option<String> {
    let mut files =
        walkdir::WalkDir::new(TforchDir::rollback(&window.location.folder).join("code")).into_iter().flatten();
    let file = files.find(|file| file.file_type().is_file() && file.file_name() == UNSAVED_STATE)?;
    Some(relative::of(&window.root, file.path()))
}

pub fn refuse_unsaved_state(project: &Project, stack: &Stack) -> Result<()> {
    let Some(file) = unsaved_state(project, stack) else { return Ok(()) };
    let [stack, path] = [stack.id.as_str(), &file].map(crate::finding::shell_word);
    let hint = format!("Push it, and then delete the file:\ntforch state restore {stack} {path} --reason \"...\"");
    Err(error!(DecisionRefused, "{file} holds a state that the backend does not have").hint(hint).into())
}
