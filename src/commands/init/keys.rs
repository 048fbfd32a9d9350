//! The guess at keys and buckets: what the references of a state agree on, and the same pattern for stacks that
//! nothing reads.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::{Folders, Guess};
use super::key_evidence::{CONTAINER_SETTINGS, OpenBackend, open_backends};
use super::survey::{Survey, ancestors};
use super::words::in_order;
use crate::files::relative;
use crate::finding::count;
use crate::graph::StackGraph;
use crate::project::Project;

/// Each setting's value for all environments, or for each of them.
#[derive(Clone, Default)]
struct Agreed(BTreeMap<String, Values>);

#[derive(Clone, PartialEq)]
enum Values {
    Common(String),
    ByEnv(BTreeMap<String, String>),
}

/// `graph` is a scan with the other guesses in place.
pub fn key_guess(project: &Project, survey: &Survey, graph: &StackGraph, barred: &Folders) -> Option<Guess> {
    let open = open_backends(project, survey, graph);
    let (read, unread): (Vec<_>, Vec<_>) = open.iter().partition(|it| !it.readings.is_empty());
    let read: Vec<_> = read.into_iter().map(|it| (it, Agreed::of(it).filter(|_| !barred.contains(it.dir())))).collect();
    let (mut guess, mut places, mut assumed) = (Guess::new(""), BTreeSet::new(), 0);
    for (open, agreed) in read.iter().filter_map(|(open, agreed)| Some((open, agreed.as_ref()?))) {
        agreed.add_to(&mut guess, open);
        places.extend(open.readings.iter().map(|reading| reading.place));
        if agreed.varies_by_env() && !has_envs(open) {
            guess.entry(open.dir(), None).environments = in_order(open.readings.iter().filter_map(|it| it.env.clone()));
        }
    }
    for open in unread.into_iter().filter(|it| !barred.contains(it.dir())) {
        // A local path leads up from the folder, so it fits only those at the same depth.
        let depth = |it: &OpenBackend| (&*it.stacks[0].backend.kind == "local").then(|| ancestors(it.dir()).count());
        let is_alike = |other: &OpenBackend| {
            depth(other) == depth(open)
                && (&other.stacks[0].backend.kind, other.missing_key)
                    == (&open.stacks[0].backend.kind, open.missing_key)
        };
        let alike = || read.iter().filter(|(other, _)| is_alike(other));
        let beside = alike().filter(|(other, _)| relative::parent(other.dir()) == relative::parent(open.dir()));
        let pattern = Agreed::shared_by(alike().map(|(_, agreed)| agreed), open)
            .or_else(|| Agreed::shared_by(beside.map(|(_, agreed)| agreed), open));
        if let Some(pattern) = pattern.filter(|it| has_envs(open) || !it.varies_by_env()) {
            pattern.add_to(&mut guess, open);
            assumed += 1;
        }
    }
    guess.reason = format!(
        "These backends are completed outside the code. The settings are those of {} to their states, as at {}.",
        count(places.len(), "reference"),
        places.first()?
    );
    if assumed > 0 {
        guess.reason += &format!(
            " The pattern is also assumed for {} that nothing reads: compare it with your script before an apply.",
            count(assumed, "folder")
        );
    }
    guess.unless_empty()
}

fn has_envs(open: &OpenBackend) -> bool {
    open.stacks.iter().any(|stack| stack.env.is_some())
}

fn identifies(open: &OpenBackend, setting: &str) -> bool {
    open.missing_key == Some(setting) || CONTAINER_SETTINGS.contains(&setting)
}

impl Agreed {
    /// Nothing, if two references place one state differently.
    fn of(open: &OpenBackend) -> Option<Self> {
        let names: BTreeSet<_> = open.readings.iter().flat_map(|reading| reading.settings.keys()).collect();
        let mut agreed = Self::default();
        for name in names {
            let given: BTreeSet<_> =
                open.readings.iter().filter_map(|it| Some((it.env.as_ref(), it.settings.get(name)?))).collect();
            let values: BTreeSet<_> = given.iter().map(|(_, value)| *value).collect();
            let by_env: BTreeMap<_, _> =
                given.iter().filter_map(|&(env, value)| Some((env?.clone(), value.clone()))).collect();
            let values = match values.first() {
                Some(only) if values.len() == 1 => Values::Common(only.to_string()),
                _ if by_env.len() == given.len() && (identifies(open, name) || has_envs(open)) => Values::ByEnv(by_env),
                _ if identifies(open, name) => return None,
                _ => continue,
            };
            agreed.0.insert(name.clone(), values);
        }
        agreed.0.keys().any(|name| identifies(open, name)).then_some(agreed)
    }

    /// What all these folders have in common, if that gives `open` a state of its own.
    fn shared_by<'a>(mut peers: impl Iterator<Item = &'a Option<Self>>, open: &OpenBackend) -> Option<Self> {
        let mut shared = peers.next()?.clone()?;
        for peer in peers {
            let peer = peer.as_ref()?;
            let differs = |name: &String, values: &Values| peer.0.get(name).is_some_and(|other| other != values);
            if shared.0.iter().any(|(name, values)| identifies(open, name) && differs(name, values)) {
                return None;
            }
            shared.0.retain(|name, values| !differs(name, values));
        }
        shared.0.retain(|name, _| !open.stacks[0].backend.sets(name));
        let names_the_folder = |text: &String| text.contains("{name}") || text.contains("{dir");
        let is_own = open.missing_key.is_none_or(|key| match shared.0.get(key) {
            Some(Values::Common(text)) => names_the_folder(text),
            Some(Values::ByEnv(texts)) => texts.values().all(names_the_folder),
            None => false,
        });
        is_own.then_some(shared)
    }

    fn varies_by_env(&self) -> bool {
        self.0.values().any(|values| !matches!(values, Values::Common(text) if !text.contains("{env}")))
    }

    fn add_to(&self, guess: &mut Guess, open: &OpenBackend) {
        for (name, values) in &self.0 {
            let mut set = |env, text: &String| guess.entry(open.dir(), env).backend.insert(name.clone(), text.clone());
            match values {
                Values::Common(text) => drop(set(None, text)),
                Values::ByEnv(texts) => texts.iter().for_each(|(env, text)| drop(set(Some(env), text))),
            }
        }
    }
}
