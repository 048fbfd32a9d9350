//! What `edges` and `external` in the settings say about references.

use std::collections::HashMap;

use super::Resolution;
use crate::config::{self, EdgeRule, Placeholders};
use crate::files::relative;
use crate::finding::{Finding, nearest};
use crate::scan::candidate::Candidate;
use crate::scan::scan::Home;
use crate::scan::{Confidence, Location, Reference, Stack};

/// In place of a producer, this says that no stack here writes the state.
pub const EXTERNAL: &str = "external";

pub struct Rules<'a> {
    homes: &'a [Home<'a>],
    candidates: &'a [Candidate],
    by_id: HashMap<&'a str, usize>,
}

impl<'a> Rules<'a> {
    pub fn new(homes: &'a [Home<'a>], candidates: &'a [Candidate]) -> Self {
        let has_edges = homes.iter().any(|home| !home.config.edges.is_empty());
        let by_id = candidates
            .iter()
            .enumerate()
            .filter(|_| has_edges)
            .map(|(at, candidate)| (candidate.stack.id.as_str(), at))
            .collect();
        Self { homes, candidates, by_id }
    }

    pub fn is_external(&self, location: &Location) -> bool {
        self.homes.iter().flat_map(|home| &home.config.external).any(|pattern| pattern.matches(&location.to_string()))
    }

    /// The id of the producer that a rule of `home` gives this consumer, if the rule is about it.
    fn producer(home: &Home, rule: &EdgeRule, consumer: &Stack) -> Option<String> {
        let id =
            home.name.map_or(Some(consumer.id.as_str()), |name| consumer.id.strip_prefix(name)?.strip_prefix(':'))?;
        let folder = consumer.env.as_ref().and_then(|env| id.strip_suffix(env)?.strip_suffix('@')).unwrap_or(id);
        let producer = Placeholders { dir: folder, env: consumer.env.as_deref() }
            .fill(relative::as_typed(&rule.producer).trim_start_matches("./").trim_end_matches('/'));
        (rule.consumer.matches(id) || rule.consumer.matches(folder))
            .then(|| if producer == EXTERNAL { producer } else { home.id_of(&producer) })
    }

    pub(super) fn resolve(&self, consumer: &Stack, reference: &Reference) -> Option<Resolution> {
        let rules = self.homes.iter().flat_map(|home| home.config.edges.iter().map(move |rule| (home, rule)));
        let named: Vec<_> = rules
            .filter(|(_, rule)| rule.reference == *reference.name)
            .filter_map(|(home, rule)| Self::producer(home, rule, consumer))
            .collect();
        let producers: Vec<_> = named.iter().filter_map(|id| self.by_id.get(id.as_str()).copied()).collect();
        match producers.is_empty() {
            false => Some(Resolution::Producers(producers, Confidence::Exact)),
            true => named.iter().any(|id| id == EXTERNAL).then_some(Resolution::DeclaredExternal),
        }
    }

    /// Rules of the root's own settings that name nothing. A slip in one would silently drop an edge.
    pub fn faults(&self) -> Vec<Finding> {
        let (home, source) = (&self.homes[0], config::source("."));
        let ids = || self.candidates.iter().map(|candidate| candidate.stack.id.as_str());
        let suggest = |nearest: Option<&str>| {
            nearest.map_or("Correct the rule, or remove it.".into(), |meant| format!("Did you mean {meant}?"))
        };
        let fault = |rule: &crate::yaml::Spanned<EdgeRule>| {
            let consumers: Vec<_> = self
                .candidates
                .iter()
                .filter_map(|candidate| Some((&candidate.stack, Self::producer(home, rule, &candidate.stack)?)))
                .collect();
            let mut reading = consumers
                .iter()
                .filter(|(stack, _)| stack.references.iter().any(|reference| *reference.name == rule.reference))
                .peekable();
            let (message, hint) = if consumers.is_empty() {
                (
                    format!("the consumer {} matches no stack", rule.consumer),
                    suggest(nearest(&rule.consumer.to_string(), ids())),
                )
            } else if reading.peek().is_none() {
                let names = consumers.iter().flat_map(|(stack, _)| &stack.references).map(|reference| &*reference.name);
                (
                    format!("{} has no reference named {}", rule.consumer, rule.reference),
                    suggest(nearest(&rule.reference, names)),
                )
            } else {
                let (_, producer) = reading
                    .find(|(_, producer)| producer != EXTERNAL && !self.by_id.contains_key(producer.as_str()))?;
                let with_env =
                    ids().find(|id| id.strip_prefix(producer.as_str()).is_some_and(|rest| rest.starts_with('@')));
                (
                    format!("the producer {producer} is not a stack"),
                    suggest(with_env.or_else(|| nearest(producer, ids()))),
                )
            };
            Some(source.fault(rule.line, message).hint(hint))
        };
        home.config.edges.iter().filter_map(fault).collect()
    }
}
