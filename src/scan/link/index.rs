//! Finding the stacks whose states may be at a place, without trying every stack for every reference.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use super::resolution::Resolution;
use crate::finding::Finding;
use crate::graph::{Confidence, Location, Stack, shared_states};
use crate::scan::candidate::Candidate;

/// Most references are known in full and found by their key, so each further index is built only if it is needed.
pub struct Index<'a> {
    candidates: &'a [Candidate],
    by_key: HashMap<&'a str, Vec<usize>>,
    partly_known: KeyIndex<'a>,
    all: OnceLock<KeyIndex<'a>>,
    other_workspaces: OnceLock<KeyIndex<'a>>,
}

/// Locations, filed by the known start and the known end of their keys.
#[derive(Default)]
struct KeyIndex<'a> {
    by_start: BTreeMap<&'a [u8], Vec<usize>>,
    by_end_reversed: BTreeMap<Vec<u8>, Vec<usize>>,
    locations: HashMap<usize, &'a Location>,
}

impl<'a> KeyIndex<'a> {
    fn of(locations: impl Iterator<Item = (usize, &'a Location)>) -> Self {
        let mut index = Self::default();
        for (at, location) in locations {
            index.by_start.entry(location.key.start().as_bytes()).or_default().push(at);
            index.by_end_reversed.entry(location.key.end().bytes().rev().collect()).or_default().push(at);
            index.locations.insert(at, location);
        }
        index
    }

    /// Two keys can be equal only if one's start begins the other's, and likewise their ends. The shorter list is tried.
    fn fitting(&self, wanted: &Location) -> Vec<usize> {
        if self.locations.is_empty() {
            return Vec::new();
        }
        let reversed: Vec<u8> = wanted.key.end().bytes().rev().collect();
        let lists = [related(&self.by_start, wanted.key.start().as_bytes()), related(&self.by_end_reversed, &reversed)];
        let shorter =
            lists.into_iter().flatten().min_by_key(|groups| groups.iter().map(|group| group.len()).sum::<usize>());
        let tried = shorter.map_or_else(|| self.locations.keys().copied().collect(), |groups| groups.concat());
        let mut fitting: Vec<_> = tried.into_iter().filter(|at| self.locations[at].may_be(wanted, &[])).collect();
        fitting.sort_unstable();
        fitting
    }
}

/// The entries whose names begin `text` or begin with it. Nothing, if they are so many that listing them is no help.
fn related<'m, K: std::borrow::Borrow<[u8]> + Ord>(
    entries: &'m BTreeMap<K, Vec<usize>>,
    text: &[u8],
) -> Option<Vec<&'m [usize]>> {
    use std::ops::Bound::{Excluded, Included, Unbounded};
    const MOST_GROUPS: usize = 256;
    let longer = entries
        .range::<[u8], _>((Excluded(text), Unbounded))
        .take_while(|(name, _)| (*name).borrow().starts_with(text));
    let mut groups: Vec<&[usize]> = longer.take(MOST_GROUPS + 1).map(|(_, group)| &group[..]).collect();
    if groups.len() > MOST_GROUPS {
        return None;
    }
    // The nearest entry at or below a text shares with it all that any entry which begins it can.
    let mut rest = text;
    while let Some((name, group)) = entries.range::<[u8], _>((Unbounded, Included(rest))).next_back() {
        let shared = name.borrow().iter().zip(rest).take_while(|(a, b)| a == b).count();
        let begins_it = shared == name.borrow().len();
        groups.extend(begins_it.then_some(&group[..]));
        let Some(length) = shared.checked_sub(usize::from(begins_it)) else { break };
        rest = &rest[..length];
    }
    Some(groups)
}

impl<'a> Index<'a> {
    pub fn of(candidates: &'a [Candidate]) -> Self {
        let (mut by_key, mut partly_known) = (HashMap::<_, Vec<_>>::with_capacity(candidates.len()), Vec::new());
        for (at, location) in candidates.iter().map(|candidate| &candidate.stack.location).enumerate() {
            match location.key.known() {
                Some(key) => by_key.entry(&**key).or_default().push(at),
                None => partly_known.push((at, location)),
            }
        }
        let partly_known = KeyIndex::of(partly_known.into_iter());
        Self { candidates, by_key, partly_known, all: OnceLock::new(), other_workspaces: OnceLock::new() }
    }

    fn fitting(&self, wanted: &Location) -> Vec<usize> {
        let Some(key) = wanted.key.known() else {
            let locations = self.candidates.iter().map(|candidate| &candidate.stack.location);
            return self.all.get_or_init(|| KeyIndex::of(locations.enumerate())).fitting(wanted);
        };
        let same_key = self.by_key.get(&**key).into_iter().flatten().copied();
        let same_key = same_key.filter(|&at| self.stack(at).location.may_be(wanted, &[]));
        same_key.chain(self.partly_known.fitting(wanted)).collect()
    }

    fn other_workspaces(&self) -> &KeyIndex<'a> {
        let patterns =
            self.candidates.iter().enumerate().filter_map(|(at, it)| Some((at, it.other_workspaces.as_deref()?)));
        self.other_workspaces.get_or_init(|| KeyIndex::of(patterns))
    }

    fn stack(&self, at: usize) -> &'a Stack {
        &self.candidates[at].stack
    }

    /// The folder and the workspace whose state has this key, if one folder fits and has no such stack yet.
    pub fn named_workspace(&self, wanted: &Location) -> Option<(usize, String)> {
        let key = wanted.key.known()?;
        if self.fitting(wanted).into_iter().any(|at| self.stack(at).location.key.known().is_some()) {
            return None;
        }
        let named = |at: usize| {
            let pattern = &self.other_workspaces().locations[&at].key;
            Some((self.candidates[at].folder, pattern.filling(key).filter(|_| pattern.is_telling())?.to_owned()))
        };
        // Of the prefixes `app-` and `app-search-`, the longer one is meant by `app-search-prod`.
        let mut found: Vec<_> = self.other_workspaces().fitting(wanted).into_iter().filter_map(named).collect();
        found.sort_by_key(|(_, name)| name.len());
        let is_clear = found.get(1).is_none_or(|second| second.1.len() > found[0].1.len());
        found.into_iter().next().filter(|(_, name)| is_clear && name != "default")
    }

    pub fn resolve(&self, consumer: &Stack, wanted: &Location) -> Resolution {
        let location = |at: &usize| &self.stack(*at).location;
        let own = self.fitting(wanted);
        let exact: Vec<_> = own.iter().copied().filter(|at| wanted.is_known() && location(at).is_known()).collect();
        if !exact.is_empty() {
            // An endpoint that is left out is the reader's own, if it has one.
            let service = if wanted.names_service() { &wanted.service } else { &consumer.location.service };
            let same_service: Vec<_> = exact.iter().copied().filter(|at| location(at).service == *service).collect();
            let producers = if same_service.is_empty() { exact } else { same_service };
            let is_open = producers.iter().any(|at| location(at).names_service_otherwise(wanted));
            return Resolution::Producers(producers, if is_open { Confidence::Inferred } else { Confidence::Exact });
        }
        let in_workspaces =
            if wanted.key.known().is_some() { Vec::new() } else { self.other_workspaces().fitting(wanted) };
        // A gap is taken for one word of the key first, so that `app-*` finds `app-prod` before `app-search-prod`.
        for stops in [&['/', '-'][..], &['/']] {
            let fits = |location: &Location| {
                let is_within_word = wanted.key.has_gap_within_word() || location.key.has_gap_within_word();
                wanted.key.is_telling()
                    && location.key.is_telling()
                    && location.may_be(wanted, if is_within_word { stops } else { &['/'] })
            };
            let mut fitting: Vec<_> = own.iter().copied().filter(|at| fits(location(at))).collect();
            if fitting.is_empty() {
                fitting.extend(in_workspaces.iter().filter(|at| fits(self.other_workspaces().locations[at])));
            }
            // A stack does not read its own state by way of a gap that another fits as well.
            if fitting.iter().any(|&at| self.stack(at).dir != consumer.dir) {
                fitting.retain(|&at| self.stack(at).id != consumer.id);
            }
            let Some(&first) = fitting.first() else { continue };
            let is_one_folder = fitting.iter().all(|&at| self.candidates[at].folder == self.candidates[first].folder);
            if !is_one_folder || (stops == ['/'] && wanted.key.has_gap_within_word()) {
                return Resolution::Unresolved(fitting);
            }
            // Once the folder is settled, the gap may hold any of its environments, also one with a hyphen.
            let is_sibling = |at: &usize| {
                self.candidates[*at].folder == self.candidates[first].folder
                    && !fitting.contains(at)
                    && location(at).may_be(wanted, &['/'])
            };
            let siblings: Vec<_> = own.iter().copied().filter(is_sibling).collect();
            fitting.extend(siblings);
            let is_same_env = |at: &usize| consumer.env.is_some() && self.stack(*at).env == consumer.env;
            let same_env: Vec<_> = fitting.iter().copied().filter(is_same_env).collect();
            return Resolution::Producers(if same_env.is_empty() { fitting } else { same_env }, Confidence::Inferred);
        }
        // A gap that holds a slash could make almost any key, which is too little to make an edge and too much to rule one out.
        let is_elsewhere = own.is_empty()
            && in_workspaces.iter().all(|at| !self.other_workspaces().locations[at].may_be(wanted, &['/']));
        let is_telling = wanted.key.is_telling() || wanted.container.known().is_some_and(|name| !name.is_empty());
        if is_elsewhere && is_telling { Resolution::External } else { Resolution::Unresolved(own) }
    }

    pub fn shared_states(&self) -> Vec<Finding> {
        let candidates = self.by_key.values().filter(|group| group.len() > 1).flatten().map(|&at| &self.candidates[at]);
        let stacks = candidates.filter(|it| it.is_stack).map(|it| (&it.stack, it.other_workspaces.is_some()));
        shared_states(stacks)
    }
}
