//! What references say about the backends that get their settings from outside the code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::survey::{Survey, ancestors, by_folder};
use super::words::{is_general, is_usual_environment, with_placeholders};
use crate::files::relative;
use crate::finding::{Place, has_word};
use crate::graph::{Guard, Reference, Stack, StackGraph, Target, key_setting, secrets_in_urls};
use crate::hcl::{Reason, Value};
use crate::project::{Project, Secrets};
use crate::yaml::quote;

/// With the key, these say which state it is.
pub const CONTAINER_SETTINGS: [&str; 4] = ["bucket", "storage_account_name", "container_name", "namespace"];
/// These are the same for a state's writer and its readers, unlike roles and credentials, which are never copied.
const ACCESS_SETTINGS: [&str; 8] = [
    "region",
    "resource_group_name",
    "endpoint",
    "endpoints",
    "use_path_style",
    "workspace_key_prefix",
    "use_lockfile",
    "dynamodb_table",
];

/// A folder whose backend lacks its key or its bucket.
pub struct OpenBackend<'g> {
    pub stacks: Vec<&'g Stack>,
    /// The name of the key's setting, if that is what it lacks.
    pub missing_key: Option<&'static str>,
    pub readings: Vec<Reading<'g>>,
}

/// The settings by which one reference reads a folder's state, as YAML with placeholders.
pub struct Reading<'g> {
    pub place: &'g Place,
    pub env: Option<String>,
    pub settings: BTreeMap<String, String>,
}

pub fn open_backends<'g>(project: &Project, survey: &Survey, graph: &'g StackGraph) -> Vec<OpenBackend<'g>> {
    let folders = by_folder(graph).into_iter().filter(|(dir, _)| survey.stacks.contains(*dir));
    let mut open: Vec<_> = folders.filter_map(|(_, stacks)| OpenBackend::of(project, graph, stacks)).collect();
    if open.is_empty() {
        return open;
    }
    let references = || graph.stacks.values().flat_map(|stack| stack.references.iter().map(move |it| (stack, it)));
    let mut envs: BTreeSet<_> = graph.stacks.values().filter_map(|stack| stack.env.clone()).collect();
    let keys: Vec<_> = references().filter_map(|(_, it)| key_of(it)).collect();
    let usual =
        keys.iter().flat_map(|key| key.split(|c: char| !c.is_alphanumeric())).filter(|it| is_usual_environment(it));
    // One such word alone may be a part of every key.
    envs.extend(Some(usual.map(String::from).collect::<BTreeSet<_>>()).filter(|it| it.len() > 1).into_iter().flatten());
    let context = Context { survey, envs, secrets: Secrets::known_in(project, graph) };
    for (consumer, reference) in references() {
        if let Some(at) = producer_of(&open, consumer, reference) {
            let reading = context.reading(&open[at], consumer, reference);
            open[at].readings.extend(reading);
        }
    }
    open
}

impl<'g> OpenBackend<'g> {
    fn of(project: &Project, graph: &StackGraph, stacks: Vec<&'g Stack>) -> Option<Self> {
        let key = key_setting(&stacks[0].backend.kind).filter(|_| stacks[0].backend.place.is_some())?;
        // Some backends have a default for the key, which may well be the one in use.
        let uses_default = |stack: &Stack| {
            stack.location.key.known().is_some()
                && (graph.consumers_of(&stack.id).next().is_some()
                    || stack.location.local_path().is_some_and(|path| project.root.join(path).exists()))
        };
        let missing_key = stacks.iter().all(|stack| !stack.backend.sets(key) && !uses_default(stack)).then_some(key);
        let lacks_container = |stack: &&Stack| {
            stack.location.container.gaps().any(|gap| matches!(gap.reason, Reason::UnsetBackendSetting(_)))
        };
        (missing_key.is_some() || stacks.iter().all(lacks_container)).then_some(Self {
            stacks,
            missing_key,
            readings: Vec::new(),
        })
    }

    pub fn dir(&self) -> &'g str {
        &self.stacks[0].dir
    }

    /// How much of the folder's path a key and its bucket repeat, if the key has the folder's name.
    fn likeness(&self, key: &str, reference: &Reference) -> Option<usize> {
        let name = self.dir().rsplit('/').find(|part| !is_general(part))?;
        let stack = Some(self.stacks[0]).filter(|it| it.location.backend == reference.location.backend)?;
        let mut needed = reference.reads.iter().filter(|read| read.guard < Guard::Fallback).peekable();
        let has_outputs = match needed.peek() {
            Some(_) => needed.any(|read| stack.outputs.contains_key(&read.output)),
            None => !is_usual_environment(name),
        };
        (has_outputs && has_word(key, name) && stack.location.is_beside(&reference.location)).then_some(())?;
        let whole = format!("{}/{key}", reference.location.container);
        Some(self.dir().split('/').filter(|part| has_word(&whole, part)).map(str::len).sum())
    }
}

/// A local path is counted from the root. Any other key is as it is written, with no workspace worked in.
fn key_of(reference: &Reference) -> Option<String> {
    let [config, workspace] = reference.arguments.as_ref()?;
    match &**reference.location.backend.known()? {
        "local" => reference.location.local_path().filter(|_| matches!(workspace, Value::Null)).map(String::from),
        kind => Some(config.as_map()?.get(key_setting(kind)?)?.as_text()?.to_string()),
    }
}

/// The one folder that a reference means, by what the scan found or else by the words in its key.
fn producer_of(open: &[OpenBackend], consumer: &Stack, reference: &Reference) -> Option<usize> {
    match &reference.target {
        Target::Stacks(ids) => open.iter().position(|it| it.stacks.iter().any(|stack| ids.contains(&stack.id))),
        Target::Elsewhere => None,
        Target::Nothing | Target::Unknown => {
            let key = key_of(reference)?;
            let nearness = |dir| ancestors(dir).filter(|above| relative::is_within(&consumer.dir, above)).count();
            let others = open.iter().enumerate().filter(|(_, it)| it.missing_key.is_some() && it.dir() != consumer.dir);
            let mut fitting: Vec<_> = others
                .filter_map(|(at, it)| Some((Reverse((it.likeness(&key, reference)?, nearness(it.dir()))), at)))
                .collect();
            fitting.sort();
            let (best, at) = fitting.first()?;
            fitting.get(1).is_none_or(|(second, _)| second != best).then_some(*at)
        }
    }
}

struct Context<'a> {
    survey: &'a Survey,
    envs: BTreeSet<String>,
    secrets: Secrets,
}

impl Context<'_> {
    fn reading<'g>(&self, open: &OpenBackend, consumer: &Stack, reference: &'g Reference) -> Option<Reading<'g>> {
        let (config, dir, backend) = (reference.arguments.as_ref()?[0].as_map()?, open.dir(), &open.stacks[0].backend);
        let whole = format!("{}/{}", reference.location.container, key_of(reference).unwrap_or_default());
        let named = self.envs.iter().filter(|env| has_word(&whole, env) && !has_word(dir, env));
        let env = named.max_by_key(|env| (consumer.env.as_ref() == Some(env), env.len()));
        let parts = dir.split('/').enumerate().filter(|(at, part)| self.survey.varies_at(*at) && !is_general(part));
        let mut words = vec![(relative::name(dir), "{name}".to_owned()), (dir, "{dir}".into())];
        words.retain(|(word, _)| !is_general(word) && *word != ".");
        words.extend(parts.map(|(at, part)| (part, format!("{{dir.{at}}}"))));
        words.extend(env.map(|env| (env.as_str(), "{env}".into())));

        let mut settings = BTreeMap::new();
        if let Some(name) = open.missing_key {
            let key = key_of(reference)?;
            // A way up from the root would lead elsewhere in a clone at another depth.
            let written = config.get(name).and_then(Value::as_text).filter(|it| it.starts_with('/'));
            let key = written.filter(|_| key.starts_with("../")).map_or(key, |it| it.to_string());
            self.is_harmless(&key).then_some(())?;
            let template = with_placeholders(&key, &words);
            let is_relative = &*backend.kind == "local" && !key.starts_with('/');
            settings.insert(name.into(), quote(&if is_relative { from_folder(dir, &template) } else { template }));
        }
        for (name, value) in config.iter().filter(|(name, _)| !backend.sets(name)) {
            let text = match value.to_json() {
                Some(Json::String(text)) if CONTAINER_SETTINGS.contains(&&**name) && self.is_harmless(&text) => {
                    Some(quote(&with_placeholders(&text, &words)))
                }
                Some(json) if ACCESS_SETTINGS.contains(&&**name) || name.starts_with("skip_") => self.as_yaml(&json),
                _ => None,
            };
            settings.extend(text.map(|text| (name.to_string(), text)));
        }
        Some(Reading { place: &reference.place, env: env.or(consumer.env.as_ref()).cloned(), settings })
    }

    fn as_yaml(&self, value: &Json) -> Option<String> {
        match value {
            Json::Bool(flag) => Some(flag.to_string()),
            Json::String(text) => self.is_harmless(text).then(|| quote(text)),
            Json::Object(fields) => {
                let field =
                    |(name, value): (&String, &Json)| Some(format!("{}: {}", quote(name), self.as_yaml(value)?));
                Some(format!("{{{}}}", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(", ")))
            }
            _ => None,
        }
    }

    /// It holds no secret, nor a query that could be one, and nothing that a rule would take for a placeholder.
    fn is_harmless(&self, text: &str) -> bool {
        let may_have_user = text.contains("://") && text.contains('@');
        !text.contains(['{', '?'])
            && !may_have_user
            && secrets_in_urls(text).is_empty()
            && self.secrets.mask(text) == text
    }
}

/// The template of a path from the root, as the engine needs it: from the stack's folder.
fn from_folder(dir: &str, template: &str) -> String {
    match template.strip_prefix("{dir}/") {
        Some(rest) => rest.into(),
        None => "../".repeat(ancestors(dir).count() - 1) + template,
    }
}
