//! Writing a runbook and its baseline without losing anybody's edits or disturbing an open window.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::merge::{Merge, Merged, Problem, Producers};
use super::proposal::Proposal;
use crate::config::{self, Allow};
use crate::files::{self, TforchDir, relative};
use crate::finding::{Code, Finding, Place, Result, error, note};
use crate::graph::is_code_file;
use crate::ids::{StackId, StepId, WindowName};
use crate::journal::{Journal, JournalStore};
use crate::project::Project;
use crate::spec::{ApplyStep, WindowSpec, load_runbook};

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

/// Writes the text that `compose` makes of a name, a schema and the `allow`s that are kept, merged into the file that
/// is there. The findings say what became of that file.
pub async fn save_runbook(
    project: &Project,
    proposal: &Proposal,
    path: &Utf8Path,
    compose: impl Fn(&str, &str, &BTreeMap<StepId, Allow>) -> String,
) -> Result<Vec<Finding>> {
    let own = TforchDir::create(&project.root)?;
    let schema = own.runbook_schema();
    files::write_whole(&schema, format!("{:#}\n", crate::yaml::schema::<crate::spec::Runbook>()).as_bytes(), 0o600)?;
    let schema = relative::of(path.parent().unwrap_or(path), &schema);
    let stem = path.file_stem().unwrap_or_default();
    let old_spec = load_runbook(&project.root, path).ok();
    let (name, renamed) = choose_name(project, &own, proposal, stem, old_spec.as_ref()).await;
    let compose = |allows: &BTreeMap<StepId, Allow>| compose(&name, &schema, allows);

    let old = if path.exists() { fs_err::read(path)? } else { Vec::new() };
    if old.trim_ascii().is_empty() {
        files::write_whole(path, compose(&BTreeMap::new()).as_bytes(), 0o644)?;
        return Ok(Vec::new());
    }
    let read_by = |id: &StackId| project.graph.producers_of(id).iter().map(|edge| edge.producer.clone()).collect();
    let producers: Producers = project.graph.stacks.keys().map(|id| (id.clone(), read_by(id))).collect();
    let Merged { text, problems, choices } = Merge { proposal, producers: &producers, compose: &compose }.with(&old);

    let (file, mut copy) = (relative::of(&project.root, path), None);
    if old != text.as_bytes() {
        let kept = own.folder("replaced")?.join(format!("{stem}-{}.yaml", &files::digest(&old)[..8]));
        files::write_whole(&kept, &old, 0o600)?;
        files::write_whole(path, text.as_bytes(), 0o644)?;
        copy = Some(relative::of(&project.root, &kept));
    }
    Ok(findings(&file, copy.as_deref(), renamed.into_iter().chain(problems).collect(), choices))
}

/// A warning for each problem, or else a note. Without a `copy`, the file is as it was.
fn findings(file: &str, copy: Option<&str>, problems: Vec<Problem>, choices: Vec<String>) -> Vec<Finding> {
    let kept = copy.map(|copy| format!(" The earlier {file} is kept as {copy}.")).unwrap_or_default();
    let warn = |Problem { line, step, message, hint }| {
        let finding = Finding::warning(Code::RunbookReplaced, message).hint(format!("{hint}{kept}"));
        step.iter().fold(finding, Finding::step).at(&Place::new(&copy.unwrap_or(file).into(), line))
    };
    let mut findings: Vec<_> = problems.into_iter().map(warn).collect();
    if let Some(copy) = copy.filter(|_| findings.is_empty()) {
        let note = note!(
            RunbookReplaced,
            "what people added to {file} is still there, and the earlier file is kept as {copy}"
        );
        findings.push(note.file(file));
    }
    if let Some(last) = findings.last_mut() {
        last.evidence = choices;
    }
    findings
}

/// A name that no journal has used: the earlier one if a person chose it, and otherwise the file's with the revision.
async fn choose_name(
    project: &Project,
    own: &TforchDir,
    proposal: &Proposal,
    stem: &str,
    old: Option<&WindowSpec>,
) -> (WindowName, Option<Problem>) {
    let is_free = async |name: &WindowName| {
        // A store that cannot be reached has no say here. `run` refuses a name that is taken.
        let state = Journal::read(&JournalStore::of(project).location(name)).await.map(|journal| journal.state());
        state.map_or(!own.window(name).exists(), |it| !it.has_applied() && !it.is_closed())
    };
    let mut problem = None;
    if let Some(old) = old {
        let is_chosen = !is_generated_name(&old.name, stem);
        if !is_free(&old.name).await {
            problem = (is_chosen || does_more_than_proposed(old)).then(|| Problem {
                line: old.name.line,
                step: None,
                message: format!("the window {} is over, so this one has another name", old.name.value),
                hint: "What was written for that window is kept. Remove each step and `allow` that is not meant again.",
            });
        } else if is_chosen {
            return (old.name.value.clone(), None);
        }
    }
    let revision = proposal.base.clone().or_else(|| project.commit("HEAD"));
    let first_choice = revision.map_or(stem.to_string(), |commit| format!("{stem}-{}", &commit[..7]));
    let mut name = WindowName::from(first_choice.clone());
    for number in 2.. {
        if is_free(&name).await {
            break;
        }
        name = format!("{first_choice}-{number}").into();
    }
    (name, problem)
}

fn is_generated_name(name: &str, stem: &str) -> bool {
    let Some(rest) = name.strip_prefix(stem).and_then(|rest| rest.strip_prefix('-')) else { return false };
    let (commit, number) = rest.split_once('-').unwrap_or((rest, "1"));
    commit.len() == 7 && commit.chars().all(|c| c.is_ascii_hexdigit()) && number.parse::<u32>().is_ok()
}

/// Whether people have made a runbook do or permit more than a generated one, which the next change would inherit.
fn does_more_than_proposed(spec: &WindowSpec) -> bool {
    let permits = |step: &ApplyStep| {
        step.allow.all().chain(&step.allow.invoke).next().is_some()
            || step.destroy
            || step.reconcile
            || !step.vars.is_empty()
    };
    spec.rules.reconcile
        || !spec.out_of_scope.is_empty()
        || spec.tasks().next().is_some()
        || spec.applies().any(permits)
}
