//! The guess that a folder writes the state which a switched-off file in it names, as `backend.tf.example` does.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::Guess;
use super::survey::{Survey, by_folder, read};
use crate::files::relative;
use crate::finding::join;
use crate::graph::{Location, Reference, StateAddress, Target};
use crate::hcl::{Expr, Value};
use crate::project::Project;

pub fn switched_off_guess(project: &Project, survey: &Survey) -> Option<Guess> {
    let folders = by_folder(&project.graph);
    let has_backend = |dir: &str| folders.get(dir).is_some_and(|stacks| stacks[0].backend.place.is_some());
    let files = survey.switched_off.iter().filter(|file| !has_backend(relative::parent(file)));
    let states: Vec<_> = files.filter_map(|file| Some((file.as_str(), location_in(project, file)?))).collect();
    let writer = |reference: &Reference| {
        let wanted = Some(&reference.location).filter(|it| it.key.known().is_some())?;
        let fitting: Vec<_> = states.iter().filter(|(_, it)| it.may_be(wanted, &[])).map(|(file, _)| *file).collect();
        let first = *fitting.first().filter(|_| reference.target == Target::Nothing)?;
        fitting.iter().all(|file| relative::parent(file) == relative::parent(first)).then_some(first)
    };
    let (mut guess, mut used) = (Guess::new(""), BTreeSet::new());
    for (dir, stacks) in folders.iter().filter(|(dir, _)| survey.stacks.contains(**dir)) {
        // A rule is about every reference of one name, so they must all mean the same state.
        let mut writers = BTreeMap::<&str, BTreeSet<_>>::new();
        for reference in stacks.iter().flat_map(|stack| &stack.references) {
            writers.entry(&reference.name).or_default().insert(writer(reference));
        }
        for (name, files) in writers.iter().filter(|(_, files)| files.len() == 1) {
            for &file in files.iter().flatten().filter(|file| relative::parent(file) != *dir) {
                guess.entry(dir, None).edges.insert(name.to_string(), relative::parent(file).into());
                used.insert(file);
            }
        }
    }
    guess.reason = format!(
        "No backend here writes the state that these read, but it is named in {}, which is not loaded.",
        join(used)
    );
    guess.unless_empty()
}

fn location_in(project: &Project, file: &str) -> Option<Location> {
    let body = read(project, file)?;
    let mut inner = body.blocks.iter().filter(|block| &*block.kind == "terraform").flat_map(|block| &block.body.blocks);
    let block = inner.find(|block| &*block.kind == "backend")?;
    let settings = Value::map(block.body.attributes.iter().map(|setting| match &setting.value {
        Expr::Literal(value) => (setting.name.clone(), value.clone()),
        _ => (setting.name.clone(), Value::unknown("it is computed", None)),
    }));
    let (root, environment) = (project.root.as_str(), &BTreeMap::new());
    let (backend, dir) = (&Value::text(block.label(0)), &relative::join(root, relative::parent(file)));
    let address =
        StateAddress { backend, settings: &settings, workspace: &Value::Null, environment, dir, root, place: None };
    Some(address.locate()).filter(|location| location.key.known().is_some())
}
