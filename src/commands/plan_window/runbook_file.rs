//! Writing a runbook and its baseline without losing anybody's edits or disturbing an open window.

use camino::Utf8Path;

use super::proposal::Proposal;
use crate::config;
use crate::files::{self, TforchDir, relative};
use crate::finding::{Code, Finding, Result, error, note};
use crate::graph::is_code_file;
use crate::ids::WindowName;
use crate::journal::{Journal, JournalStore};
use crate::project::Project;
use crate::spec::load_runbook;

/// Refuses a path at which a runbook would not find this project, or would replace one that is in use.
pub async fn check_runbook_path(project: &Project, path: &Utf8Path) -> Result<()> {
    if config::find_root(path.parent().unwrap_or(path)) != project.root {
        let message = format!("a runbook finds its stacks from its own folder, and {path} is not under this root");
        let root = &project.root;
        let hint = format!("Write it somewhere in {root}. Outside git, mark that folder with a tforch.yaml.");
        return Err(Finding::error(Code::Usage, message).hint(hint).into());
    }
    let Ok(old) = load_runbook(&project.root, path) else {
        // A runbook with a typo in it may be replaced. Any other file was named by mistake.
        let is_runbook = |text: String| text.trim().is_empty() || text.lines().any(|line| line.starts_with("steps:"));
        let name = path.file_name().unwrap_or_default();
        let is_engines =
            is_code_file(name) || name.contains(".tfvars") || name.contains(".tfstate") || name == config::FILE_NAME;
        if is_engines || (path.exists() && !files::read_text(path).is_ok_and(is_runbook)) {
            let finding =
                error!(Usage, "{} is not a runbook, so it is not written to", relative::of(&project.root, path));
            return Err(finding.hint("Name another file, such as change.yaml.").into());
        }
        return Ok(());
    };
    let journal = Journal::read(&JournalStore::of(project).location(&old.name)).await;
    if journal.is_ok_and(|journal| journal.state().has_applied() && !journal.state().is_closed()) {
        let message =
            format!("{} is the runbook of the window {}, which is part-way through", old.file, old.name.value);
        let hint = "Finish or abandon that window first, or write to another file.";
        return Err(Finding::error(Code::WindowBusy, message).file(&old.file).hint(hint).into());
    }
    Ok(())
}

/// Writes the text that `compose` makes for a window name that no journal has used. Gives a note if a file was replaced.
pub async fn save_runbook(
    project: &Project,
    proposal: &Proposal,
    path: &Utf8Path,
    compose: impl FnOnce(&str, &str) -> String,
) -> Result<Option<Finding>> {
    let own = TforchDir::create(&project.root)?;

    let stem = path.file_stem().unwrap_or_default();
    let revision = proposal.base.clone().or_else(|| project.commit("HEAD"));
    let first_choice = revision.map_or(stem.to_string(), |commit| format!("{stem}-{}", &commit[..7]));
    let mut name = WindowName::from(first_choice.clone());
    for number in 2.. {
        // A store that cannot be reached has no say here. `run` refuses a name that is taken.
        let state = Journal::read(&JournalStore::of(project).location(&name)).await.map(|journal| journal.state());
        if state.map_or(!own.window(&name).exists(), |it| !it.has_applied() && !it.is_closed()) {
            break;
        }
        name = format!("{first_choice}-{number}").into();
    }
    let schema = own.runbook_schema();
    files::write_whole(&schema, format!("{:#}\n", crate::yaml::schema::<crate::spec::Runbook>()).as_bytes(), 0o600)?;
    let text = compose(&name, &relative::of(path.parent().unwrap_or(path), &schema));

    let mut note = None;
    if let Some(old) = std::fs::read(path).ok().filter(|old| !old.is_empty() && old != text.as_bytes()) {
        let copy = own.folder("replaced")?.join(format!("{stem}-{}.yaml", &files::digest(&old)[..8]));
        files::write_whole(&copy, &old, 0o600)?;
        let (file, copy) = (relative::of(&project.root, path), relative::of(&project.root, &copy));
        note = Some(note!(RunbookReplaced, "the earlier {file} is kept as {copy}").file(&file));
    }
    files::write_whole(path, text.as_bytes(), 0o644)?;
    Ok(note)
}
