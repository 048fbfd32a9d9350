//! Matching each reference to the stack whose state it reads. What does not match is reported, never guessed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::scan::Candidate;
use super::{Confidence, Edge, Estate, Guard, Location, Reference, Stack};
use crate::finding::{Code, Finding, join};
use crate::hcl::Name;

enum Resolution {
    /// Several only where stacks share one state.
    Producers(Vec<usize>, Confidence),
    External,
    /// The stacks that fit as far as anything is known.
    Unresolved(Vec<usize>),
}

struct Index<'a> {
    stacks: Vec<&'a Stack>,
    by_key: HashMap<&'a Name, Vec<usize>>,
    partly_known: Vec<usize>,
}

pub fn link(mut candidates: Vec<Candidate>) -> Estate {
    let index = Index::of(&candidates);
    let mut edges = BTreeMap::<(usize, usize), Edge>::new();
    let mut findings = index.shared_states();
    let mut resolved = Vec::new();
    for (consumer, stack) in index.stacks.iter().enumerate() {
        for (position, reference) in stack.references.iter().enumerate() {
            match index.resolve(&reference.location) {
                Resolution::Producers(producers, confidence) => {
                    for producer in producers {
                        let edge = edges
                            .entry((consumer, producer))
                            .or_insert_with(|| new_edge(stack, index.stacks[producer]));
                        extend(edge, reference, confidence, index.stacks[producer]);
                        resolved.push((consumer, position, producer));
                    }
                }
                // With no instance, its address was made from stand-ins and says nothing.
                _ if reference.dormant && reference.location.gaps().any(|gap| gap.place.is_none()) => {}
                Resolution::External => findings.push(external(stack, reference)),
                Resolution::Unresolved(fitting) => {
                    findings.push(unresolved(stack, reference, fitting.iter().map(|&at| index.stacks[at])))
                }
            }
        }
    }
    for (consumer, position, producer) in resolved {
        candidates[producer].is_stack = true;
        candidates[consumer].stack.references[position].producer = Some(candidates[producer].stack.id.clone());
    }
    let mut stacks = BTreeMap::new();
    for candidate in candidates.into_iter().filter(|candidate| candidate.is_stack) {
        findings.extend(candidate.findings);
        stacks.insert(candidate.stack.id.clone(), candidate.stack);
    }
    let mut edges: Vec<_> = edges.into_values().collect();
    edges.sort_by(|a, b| (&a.consumer, &a.producer).cmp(&(&b.consumer, &b.producer)));
    Estate { stacks, edges, findings }
}

impl<'a> Index<'a> {
    fn of(candidates: &'a [Candidate]) -> Self {
        let stacks: Vec<_> = candidates.iter().map(|candidate| &candidate.stack).collect();
        let (mut by_key, mut partly_known) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (at, stack) in stacks.iter().enumerate() {
            match stack.location.key.known() {
                Some(key) => by_key.entry(key).or_default().push(at),
                None => partly_known.push(at),
            }
        }
        Self { stacks, by_key, partly_known }
    }

    fn fitting(&self, wanted: &Location, stops: &[char]) -> Vec<usize> {
        let fits = |at: &usize| self.stacks[*at].location.may_be(wanted, stops);
        match wanted.key.known() {
            Some(key) => {
                self.by_key.get(key).into_iter().flatten().chain(&self.partly_known).copied().filter(fits).collect()
            }
            None => (0..self.stacks.len()).filter(fits).collect(),
        }
    }

    fn resolve(&self, wanted: &Location) -> Resolution {
        let location = |at: &usize| &self.stacks[*at].location;
        let possible = self.fitting(wanted, &[]);
        let exact: Vec<_> =
            possible.iter().copied().filter(|at| wanted.is_known() && location(at).is_known()).collect();
        if !exact.is_empty() {
            let same_service: Vec<_> =
                exact.iter().copied().filter(|at| location(at).service == wanted.service).collect();
            return Resolution::Producers(
                if same_service.is_empty() { exact } else { same_service },
                Confidence::Exact,
            );
        }
        // A gap is taken for one word of the key first, so that `app-*` finds `app-prod` before `app-search-prod`.
        for stops in [&['/', '-'][..], &['/']] {
            let fits = |at: &usize| {
                wanted.key.is_telling() && location(at).key.is_telling() && location(at).may_be(wanted, stops)
            };
            match possible.iter().copied().filter(fits).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Resolution::Producers(vec![only], Confidence::Inferred),
                ref several => return Resolution::Unresolved(several.into()),
            }
        }
        if possible.is_empty() && wanted.key.is_telling() {
            Resolution::External
        } else {
            Resolution::Unresolved(possible)
        }
    }

    fn shared_states(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for group in self.by_key.values().filter(|group| group.len() > 1) {
            let stacks = || group.iter().map(|&at| self.stacks[at]).filter(|stack| stack.location.is_known());
            for stack in stacks() {
                let others: Vec<_> = stacks()
                    .filter(|other| other.id != stack.id && other.location == stack.location)
                    .map(|other| &other.id)
                    .collect();
                if !others.is_empty() {
                    let message = format!("{} shares its state, {}, with {}", stack.id, stack.location, join(others));
                    let finding = Finding::warning(Code::DuplicateState, message)
                        .stack(&stack.id)
                        .hint("Applying one would destroy what the other made. Give each stack a key of its own.");
                    findings.push(stack.backend.place.iter().fold(finding, Finding::at));
                }
            }
        }
        findings
    }
}

fn new_edge(consumer: &Stack, producer: &Stack) -> Edge {
    Edge {
        consumer: consumer.id.clone(),
        producer: producer.id.clone(),
        confidence: Confidence::Inferred,
        references: BTreeSet::new(),
        reads: BTreeSet::new(),
        escape: None,
    }
}

fn extend(edge: &mut Edge, reference: &Reference, confidence: Confidence, producer: &Stack) {
    edge.confidence = edge.confidence.min(confidence);
    edge.references.insert(reference.place.clone());
    let reads = reference
        .reads
        .iter()
        .filter(|read| read.guard != Guard::IfPresent || producer.outputs.contains_key(&read.output));
    edge.reads.extend(reads.cloned());
    edge.escape = edge.escape.take().or_else(|| reference.escape.clone());
}

fn external(stack: &Stack, reference: &Reference) -> Finding {
    let message = format!("{} reads {}, which no stack here writes", stack.id, reference.location);
    Finding::note(Code::ExternalState, message).stack(&stack.id).at(&reference.place)
}

fn unresolved<'a>(stack: &Stack, reference: &Reference, fitting: impl Iterator<Item = &'a Stack>) -> Finding {
    const MOST_NAMED: usize = 4;
    let fitting: Vec<_> = fitting.collect();
    let gaps = reference.location.gaps().chain(fitting.iter().take(1).flat_map(|stack| stack.location.gaps()));
    let reasons: BTreeSet<_> = gaps
        .map(|gap| gap.place.as_ref().map_or(gap.reason.to_string(), |place| format!("{place}: {}", gap.reason)))
        .collect();
    let candidates = match fitting.len() {
        0 => None,
        1..=MOST_NAMED => Some(format!("it could be {}", join(fitting.iter().map(|stack| &stack.id)))),
        many => Some(format!("it could be any of {many} stacks")),
    };
    let message =
        format!("cannot tell which state {} reads as \"{}\" ({})", stack.id, reference.name, reference.location);
    Finding::warning(Code::UnresolvedReference, message)
        .stack(&stack.id)
        .at(&reference.place)
        .evidence(reasons.into_iter().chain(candidates))
        .hint("Give the variable a default, or a value in a .auto.tfvars file. Until then no window knows of this reader.")
}
