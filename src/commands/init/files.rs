//! Guesses from backend files and variable files: those that many stacks share, and one for each environment.

use std::collections::{BTreeMap, BTreeSet};

use super::file_names::{Nearby, nearby_files};
use super::guess::{Entry, Guess};
use super::survey::{Survey, by_folder};
use super::variables::EnvironmentVariables;
use super::words::{in_order, is_usual_environment, with_placeholders};
use crate::config::{Placeholders, Settings};
use crate::graph::{Reference, Stack, StackGraph, is_identifying, key_setting};
use crate::hcl::{Reason, Value};
use crate::project::Project;

/// Each guess costs a scan.
const MOST_SHARED_FILES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Backend,
    Variables,
}

/// In the order in which the files are to be read: a later one wins.
pub fn file_guesses(project: &Project, survey: &Survey) -> Vec<Guess> {
    let (folders, variables) = (by_folder(&project.graph), EnvironmentVariables::of(project, survey));
    let (mut shared, mut promising) = (BTreeMap::<(usize, Role, String), Guess>::new(), BTreeSet::new());
    let mut by_env = Guess::new("Each of these names has files of its own, so it is taken for a state of its own.");
    let mut by_variable = Guess::new("A variable in the references' keys is taken for the name of the environment.");
    let reads_workspaces = mostly_reads_workspaces(&project.graph);
    for (dir, nearby) in nearby_files(survey) {
        let stacks = &folders[dir];
        let folder = Folder { project, stacks, dir };
        let useful: Vec<_> = nearby.iter().flat_map(|it| folder.roles(it).map(move |role| (role, it))).collect();
        let (mut of_envs, common): (Vec<_>, Vec<_>) = useful.into_iter().partition(|(_, it)| is_of_an_env(it, &nearby));
        // A shared file goes to all the stacks around it, as a script would pass it, but only its variables tell of environments.
        of_envs.retain(|(role, it)| *role == Role::Backend || folder.declares_any(it));
        for &(role, it) in &common {
            let template = it.template.replace("{env}", it.word.as_deref().unwrap_or_default());
            let key = (template.matches('{').count(), role, template.clone());
            promising.extend(folder.may_gain_from(role, it).then(|| key.clone()));
            add(shared.entry(key).or_insert_with(|| Guess::new(reason(role))).entry(dir, None), role, template);
        }
        let mut envs: Vec<_> = stacks.iter().filter_map(|stack| stack.env.clone()).collect();
        if envs.is_empty() && project.config.environments(dir).is_none() {
            // Files that all stacks share also name environments which this one does not have.
            let has_own = of_envs.iter().any(|(_, it)| it.is_own);
            envs =
                in_order(of_envs.iter().filter(|(_, it)| it.is_own == has_own).filter_map(|(_, it)| it.word.clone()));
            let guess = if envs.is_empty() { &mut by_variable } else { &mut by_env };
            if envs.is_empty() {
                envs = variables.allowed_in(stacks[0]);
            }
            match () {
                () if envs.is_empty() => {}
                () if reads_workspaces || has_fixed_key(stacks[0]) => guess.entry(dir, None).workspaces = envs.clone(),
                () => guess.entry(dir, None).environments = envs.clone(),
            }
        }
        folder.add_files_of(&envs, &of_envs, &mut by_env);
        let is_set = |name: &str| of_envs.iter().chain(&common).any(|(_, it)| it.file.names.contains(name));
        for name in variables.unset_in(project, stacks).filter(|name| !envs.is_empty() && !is_set(name)) {
            by_variable.entry(dir, None).vars.insert(name.into(), "\"{env}\"".into());
        }
    }
    let mut shared: Vec<_> = shared.into_iter().filter(|(key, _)| promising.contains(key)).collect();
    shared.sort_by_key(|(_, guess)| std::cmp::Reverse(guess.entries.len()));
    shared.truncate(MOST_SHARED_FILES);
    shared.sort_by(|a, b| a.0.cmp(&b.0));
    let shared = shared.into_iter().map(|(_, guess)| guess);
    shared.chain([by_env, by_variable]).filter_map(Guess::unless_empty).collect()
}

/// The variable files that the scan finds by itself. It leaves them out once a rule lists any, so they need listing too.
pub fn found_files(project: &Project) -> Guess {
    let mut guess = Guess::new("These files were read before, and a list of `var_files` would take their place.");
    for stack in project.graph.stacks.values().filter(|stack| listed(project, stack).var_files.is_empty()) {
        let env = stack.env.as_deref();
        let words = [(stack.dir.as_str(), "{dir}".to_owned()), (env.unwrap_or_default(), "{env}".into())];
        for file in &stack.settings.var_files {
            guess.entry(&stack.dir, env).var_files.push(with_placeholders(file, &words));
        }
    }
    guess
}

/// What the present `tforch.yaml` says of a stack.
fn listed(project: &Project, stack: &Stack) -> Settings {
    let (mut settings, placeholders) =
        (Settings::default(), Placeholders { dir: &stack.dir, env: stack.env.as_deref() });
    project.config.apply(&mut settings, &[&stack.dir, &stack.id], placeholders, ".");
    settings
}

fn reason(role: Role) -> &'static str {
    match role {
        Role::Backend => "These backends are incomplete, and this file has settings that they lack.",
        Role::Variables => "This file sets variables that references use, and no engine loads it unasked.",
    }
}

fn add(entry: &mut Entry, role: Role, template: String) {
    if role == Role::Backend { &mut entry.backend_files } else { &mut entry.var_files }.push(template);
}

/// The files of environments set the same things, while `network.tfvars` and `tags.tfvars` add up.
fn is_of_an_env(it: &Nearby, all: &[Nearby]) -> bool {
    let is_alternative = |other: &Nearby| {
        other.template == it.template && other.word != it.word && !other.file.names.is_disjoint(&it.file.names)
    };
    it.word.as_deref().is_some_and(|word| is_usual_environment(word) || all.iter().any(is_alternative))
}

/// Only a workspace can then give the folder a second state.
fn has_fixed_key(stack: &Stack) -> bool {
    let backend = &stack.backend;
    let is_set = key_setting(&backend.kind).is_none_or(|key| backend.sets(key));
    backend.place.is_none() || (is_set && !backend.is_computed && stack.location.is_known())
}

fn mostly_reads_workspaces(graph: &StackGraph) -> bool {
    let arguments = || graph.stacks.values().flat_map(|stack| &stack.references).flat_map(|it| &it.arguments);
    2 * arguments().filter(|[_, workspace]| !matches!(workspace, Value::Null)).count() > arguments().count()
}

struct Folder<'a> {
    project: &'a Project,
    stacks: &'a [&'a Stack],
    dir: &'a str,
}

impl Folder<'_> {
    /// What a file could be to this folder. Where the user has listed files, theirs are left to have the last word.
    fn roles(&self, it: &Nearby) -> impl Iterator<Item = Role> + use<> {
        let (file, first) = (it.file, self.stacks[0]);
        let completes = file.is_for_backend
            && first.backend.place.is_some()
            && self.stacks.iter().all(|stack| stack.settings.backend_files.is_empty())
            && file.names.iter().any(|name| is_identifying(name) && !first.backend.sets(name));
        let is_free = |stack: &&Stack| {
            listed(self.project, stack).var_files.is_empty()
                && !stack.settings.var_files.contains(&file.path)
                && !stack.settings.backend_files.contains(&file.path)
        };
        let sets_variables = file.is_for_variables && self.stacks.iter().all(is_free);
        completes.then_some(Role::Backend).into_iter().chain(sets_variables.then_some(Role::Variables))
    }

    /// Whether the file is worth a scan.
    fn may_gain_from(&self, role: Role, it: &Nearby) -> bool {
        let sets = |reason: &Reason| matches!(reason, Reason::UnsetVariable(name) if it.file.names.contains(name));
        let mut references = self.stacks.iter().flat_map(|stack| &stack.references);
        let is_open = |it: &Reference| it.producers().is_empty() || it.location.gaps().any(|gap| sets(&gap.reason));
        role == Role::Backend
            || (self.declares_any(it) && (self.stacks[0].backend.is_computed || references.any(is_open)))
    }

    fn declares_any(&self, it: &Nearby) -> bool {
        it.file.names.iter().any(|name| self.stacks[0].variables.contains_key(name))
    }

    /// A file that some environment lacks is named only for the others.
    fn add_files_of(&self, envs: &[String], files: &[(Role, &Nearby)], guess: &mut Guess) {
        let mut done = BTreeSet::new();
        for &(role, it) in files.iter().filter(|(role, it)| done.insert((*role, &it.template))) {
            let has_it = |env: &&String| {
                files.iter().any(|(_, other)| other.template == it.template && other.word.as_ref() == Some(env))
            };
            let having: Vec<_> = envs.iter().filter(has_it).map(|env| Some(env.as_str())).collect();
            let is_for_all = !having.is_empty() && having.len() == envs.len() && self.stacks.len() <= envs.len();
            for env in if is_for_all { vec![None] } else { having } {
                add(guess.entry(self.dir, env), role, it.template.clone());
            }
        }
    }
}
