//! What `edges` and `external` in the settings say about references.

use std::collections::HashMap;

use super::resolution::{EXTERNAL, Resolution};
use crate::config::{self, EdgeRule, Placeholders};
use crate::files::relative;
use crate::finding::{Finding, nearest};
use crate::graph::{Confidence, Location, Reference, Stack};
use crate::scan::candidate::Candidate;
use crate::scan::scanner::Repository;
use crate::yaml::Spanned;

pub struct Rules<'a> {
    repos: &'a [Repository<'a>],
    candidates: &'a [Candidate],
    by_id: HashMap<&'a str, usize>,
}

impl<'a> Rules<'a> {
    pub fn new(repos: &'a [Repository<'a>], candidates: &'a [Candidate]) -> Self {
        let has_edges = repos.iter().any(|repo| !repo.config.edges.is_empty());
        let ids = candidates.iter().filter(|_| has_edges).map(|candidate| candidate.stack.id.as_str());
        Self { repos, candidates, by_id: ids.zip(0..).collect() }
    }

    pub fn is_external(&self, location: &Location) -> bool {
        self.repos.iter().flat_map(|repo| &repo.config.external).any(|pattern| pattern.matches(&location.to_string()))
    }

    /// The id of the producer that a rule of `repo` gives this consumer, if the rule is about it.
    fn producer(repo: &Repository, rule: &EdgeRule, consumer: &Stack) -> Option<String> {
        let id =
            repo.name.map_or(Some(consumer.id.as_str()), |name| consumer.id.strip_prefix(name)?.strip_prefix(':'))?;
        let folder = consumer.env.as_ref().and_then(|env| id.strip_suffix(env)?.strip_suffix('@')).unwrap_or(id);
        let producer = Placeholders { dir: folder, env: consumer.env.as_deref() }
            .fill(relative::as_typed(&rule.producer).trim_start_matches("./").trim_end_matches('/'));
        (rule.consumer.matches(id) || rule.consumer.matches(folder))
            .then(|| if producer == EXTERNAL { producer } else { repo.id_of(&producer) })
    }

    pub fn resolve(&self, consumer: &Stack, reference: &Reference) -> Option<Resolution> {
        let rules = self.repos.iter().flat_map(|repo| repo.config.edges.iter().map(move |rule| (repo, rule)));
        let named: Vec<_> = rules
            .filter(|(_, rule)| rule.reference == *reference.name)
            .filter_map(|(repo, rule)| Self::producer(repo, rule, consumer))
            .collect();
        let producers: Vec<_> = named.iter().filter_map(|id| self.by_id.get(id.as_str()).copied()).collect();
        match producers.is_empty() {
            false => Some(Resolution::Producers(producers, Confidence::Exact)),
            true => named.iter().any(|id| id == EXTERNAL).then_some(Resolution::DeclaredExternal),
        }
    }

    /// Rules of the root's own settings that name nothing. A typo in one would silently drop an edge.
    pub fn faults(&self) -> Vec<Finding> {
        self.repos[0].config.edges.iter().filter_map(|rule| self.fault(rule)).collect()
    }

    fn fault(&self, rule: &Spanned<EdgeRule>) -> Option<Finding> {
        let fault = |message: String, meant: Option<&str>| {
            let hint = meant.map_or("Correct the rule, or remove it.".into(), |meant| format!("Did you mean {meant}?"));
            Some(config::source(".").fault(rule.line, message).hint(hint))
        };
        let stacks = || self.candidates.iter().map(|candidate| &candidate.stack);
        let ids = || stacks().map(|stack| stack.id.as_str());
        let mut consumers: Vec<_> =
            stacks().filter_map(|stack| Some((stack, Self::producer(&self.repos[0], rule, stack)?))).collect();
        let EdgeRule { consumer, reference, .. } = &rule.value;
        if consumers.is_empty() {
            return fault(format!("the consumer {consumer} matches no stack"), nearest(&consumer.to_string(), ids()));
        }
        let names: Vec<_> = consumers.iter().flat_map(|&(stack, _)| &stack.references).map(|it| &*it.name).collect();
        consumers.retain(|(stack, _)| stack.references.iter().any(|it| *it.name == **reference));
        if consumers.is_empty() {
            return fault(format!("{consumer} has no reference named {reference}"), nearest(reference, names));
        }
        let (_, producer) = consumers.iter().find(|(_, id)| id != EXTERNAL && !self.by_id.contains_key(id.as_str()))?;
        let with_env = ids().find(|id| id.strip_prefix(producer.as_str()).is_some_and(|rest| rest.starts_with('@')));
        fault(format!("the producer {producer} is not a stack"), with_env.or_else(|| nearest(producer, ids())))
    }
}
