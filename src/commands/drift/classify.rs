//! What lies behind each difference in a stack's plan and refresh.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value as Json;

use crate::checks::{value_changes, value_lines};
use crate::executor::Session;
use crate::graph::{Source, Stack};
use crate::ids::StackId;
use crate::tf::{Action, Change, Difference, Plan, Reason, State, is_within, without_indexes};
use crate::window::tolerances_of;

#[derive(Serialize)]
pub struct Drifted {
    pub address: String,
    pub class: Class,
    /// What was found, in a few words.
    pub summary: String,
    /// Each attribute with its two values, masked.
    pub attributes: Vec<String>,
    /// What the next apply would do to it, if anything.
    pub next_apply: Option<Action>,
    /// Whether that would undo a change that was made outside the code.
    pub undone: bool,
    pub readers: BTreeSet<StackId>,
    pub choices: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    OutOfBand,
    StaleState,
    UnappliedCode,
    Uncertain,
    ProviderNoise,
}

serde_plain::derive_display_from_serialize!(Class);

impl Class {
    pub fn choices(self) -> &'static [&'static str] {
        match self {
            Self::OutOfBand => &[
                "change the code to match, if the change is to stay",
                "reconcile: apply the code, or apply -refresh-only where the plan is empty",
                "import the object, if it was made again by hand",
                "ignore it, with ignore_changes or `tolerate`",
            ],
            Self::StaleState => &["reconcile: apply this stack, so that it catches up", "change the producer back"],
            Self::UnappliedCode => &[
                "reconcile: apply the code",
                "change the code back",
                "import or move, if the object exists under another address",
            ],
            Self::Uncertain => &[
                "read the plan and ask the owners before any apply",
                "ignore it with `tolerate`, if every plan shows it",
            ],
            Self::ProviderNoise => &["ignore it"],
        }
    }
}

struct Classifier<'a> {
    session: &'a Session<'a>,
    stack: &'a Stack,
    plan: &'a Plan,
    /// The names of references, each with an output that has changed since the stack was applied.
    stale: BTreeSet<(&'a str, &'a str)>,
    /// The blocks of the objects that were really changed outside the code.
    touched: BTreeSet<String>,
}

pub fn differences(session: &Session, stack: &Stack, plan: &Plan, state: Option<&State>) -> Vec<Drifted> {
    let mut stale = BTreeSet::new();
    for read in &plan.state_reads {
        let seen = state.and_then(|state| state.reads.iter().find(|it| it.address == read.address)?.outputs.as_ref());
        if let Some((seen, live)) = seen.zip(read.outputs.as_ref()) {
            let names = [seen, live].into_iter().filter_map(Json::as_object).flat_map(|outputs| outputs.keys());
            stale.extend(names.filter(|name| seen[name] != live[name]).map(|name| (&*read.name, &**name)));
        }
    }
    // A unit's state has no copy of its dependencies' outputs. One whose value is nowhere in it may be new.
    for read in plan.state_reads.iter().filter(|read| read.is_dependency()) {
        let is_held = |leaf: &String| state.is_some_and(|state| state.text.contains(leaf));
        let outputs = read.outputs.iter().filter_map(Json::as_object).flatten();
        stale.extend(outputs.filter(|(_, it)| !leaves(it).iter().all(is_held)).map(|(name, _)| (&*read.name, &**name)));
    }
    let tolerances = tolerances_of(None, stack);
    let is_ignorable = |drift: &Change| {
        drift.action == Action::Update
            && (tolerances.covers(drift).is_some() || drift.differences().iter().all(is_respelling))
    };
    let touched =
        plan.drift.iter().filter(|drift| !is_ignorable(drift)).map(|drift| without_indexes(&drift.address)).collect();
    let classifier = Classifier { session, stack, plan, stale, touched };
    let mut found = Vec::new();
    for drift in &plan.drift {
        let answer = plan.changes.iter().find(|change| change.key == drift.key);
        let is_tolerated = is_ignorable(drift)
            || (drift.action == Action::Update && answer.is_some_and(|change| tolerances.covers(change).is_some()));
        let summary = if drift.action == Action::Destroy { "it is gone" } else { "it was changed outside the code" };
        let class = if is_tolerated { Class::ProviderNoise } else { Class::OutOfBand };
        let differences = if drift.action == Action::Update { drift.differences() } else { Vec::new() };
        let undone =
            answer.is_some_and(|change| change.action == Action::Create || !plan.drift_undone_by(change).is_empty());
        let entry = classifier.entry(&drift.address, (class, summary.into()), differences, answer.map(|it| it.action));
        found.push(Drifted { undone, ..entry });
    }
    for change in &plan.changes {
        let (undone, mut differences) = (plan.drift_undone_by(change), change.differences());
        differences
            .retain(|it| matches!(change.action, Action::Update | Action::Replace) && !undone.contains(it.argument()));
        let is_told = plan.vanished.contains(&change.address)
            || (!undone.is_empty() && differences.iter().all(|it| it.after.is_none()));
        let cause = match tolerances.covers(change) {
            _ if is_told => continue,
            Some(_) => (Class::ProviderNoise, "it is tolerated".into()),
            None => classifier.cause(&change.address, &differences, change.reason.as_ref()),
        };
        found.push(classifier.entry(&change.address, cause, differences, Some(change.action)));
    }
    for (name, change) in plan.rewritten_outputs() {
        let address = format!("output.{name}");
        // An output that follows a resource is told with that resource, under its consumers.
        let sources = stack.flows.all_sources(&address);
        let follows = |it: &Drifted| {
            sources.iter().any(|source| matches!(source, Source::Object(block) if is_within(&it.address, block)))
        };
        if !found.iter().any(follows) {
            let cause = match tolerances.covers_output(name, change) {
                Some(_) => (Class::ProviderNoise, "it is tolerated".into()),
                None => classifier.cause(&address, &change.differences(), None),
            };
            found.push(classifier.entry(&address, cause, change.differences(), Some(Action::Update)));
        }
    }
    found.sort_by_key(|it| it.class);
    found
}

/// Providers write an absent value now as null, and now as something empty.
fn is_respelling(difference: &Difference) -> bool {
    let is_blank = |value: &Json| {
        value.is_null()
            || *value == ""
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(|it| it.is_empty())
    };
    is_blank(difference.before) && difference.after.is_some_and(is_blank)
}

fn leaves(value: &Json) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        Json::Array(items) => items.iter().flat_map(leaves).collect(),
        Json::Object(fields) => fields.values().flat_map(leaves).collect(),
        Json::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

impl Classifier<'_> {
    fn cause(&self, address: &str, differences: &[Difference], reason: Option<&Reason>) -> (Class, String) {
        let (flows, block) = (&self.stack.flows, without_indexes(address));
        let is_whole = differences.is_empty() || address.starts_with("output.");
        let direct: Vec<_> = if is_whole {
            flows.sources(&block, None).into_iter().collect()
        } else {
            differences.iter().flat_map(|it| flows.sources(&block, Some(it.argument()))).collect()
        };
        let further = direct.iter().flat_map(|source| {
            if let Source::Object(object) = source { flows.all_sources(object) } else { BTreeSet::new() }
        });
        let sources: Vec<_> = direct.iter().copied().chain(further).collect();
        let behind = sources.iter().find_map(|source| match source {
            Source::Output(reference, name) => Some((&self.stack.references[*reference], name))
                .filter(|(it, name)| self.stale.contains(&(&*it.name, &***name))),
            Source::Object(_) => None,
        });
        let follows = sources.iter().find_map(|source| match source {
            Source::Object(object) => self.touched.iter().find(|touched| is_within(touched, object)),
            Source::Output(..) => None,
        });
        let looks_up = sources
            .iter()
            .any(|source| matches!(source, Source::Object(object) if crate::graph::is_data_source(object)));
        let is_used = |(reference, name): &(&str, &str)| {
            let mut named = self.stack.references.iter().filter(|it| *it.name == **reference);
            named.any(|it| it.escape.is_some() || it.reads.iter().any(|read| *read.output == **name))
        };
        let may_follow = reason != Some(&Reason::DeleteBecauseNoResourceConfig)
            && (!flows.has(&block) || (differences.is_empty() && address.ends_with(']')));
        // A value that the other cause cannot have given points to an edit as well.
        let is_create = self.plan.changes.iter().any(|it| it.address == address && it.action == Action::Create);
        let is_mixed = differences.iter().filter_map(|it| it.after).any(|value| !self.may_give(value));
        match (behind, follows) {
            _ if reason == Some(&Reason::ReplaceBecauseTainted) => {
                (Class::Uncertain, "it is tainted, after a failed apply or by hand".into())
            }
            (Some(_), _) | (_, Some(_)) if is_create || is_mixed => {
                (Class::Uncertain, "something that it rests on has changed, and so may its code".into())
            }
            (Some((reference, name)), _) => {
                let producer = reference.producers().first().map_or(&*reference.name, |id| id);
                (Class::StaleState, format!("{name} of {producer} has changed since this stack was applied"))
            }
            (_, Some(object)) => (Class::OutOfBand, format!("it follows {object}, which was changed outside the code")),
            _ if may_follow && self.stale.iter().any(is_used) => {
                (Class::Uncertain, "an output that the stack reads has changed, and so may its code".into())
            }
            _ if looks_up => {
                (Class::Uncertain, "it rests on a data source, which may have changed as well as the code".into())
            }
            _ => (Class::UnappliedCode, "the code or its inputs differ from what was applied".into()),
        }
    }

    /// Whether a planned value has anything of a changed output or a drifted object in it.
    fn may_give(&self, value: &Json) -> bool {
        let outputs = self.plan.state_reads.iter().flat_map(|read| {
            let stale = self.stale.iter().filter(|(name, _)| *name == read.name);
            stale.filter_map(|(_, output)| read.outputs.as_ref()?.get(output))
        });
        let drifted = self.plan.drift.iter().flat_map(|drift| drift.differences());
        let drifted = drifted.flat_map(|it| it.after.into_iter().chain([it.before]));
        let (ours, theirs) = (leaves(value), outputs.chain(drifted).flat_map(leaves).collect::<Vec<_>>());
        let is_theirs = |ours: &String| theirs.iter().any(|it| ours == it || (it.len() > 2 && ours.contains(it)));
        ours.is_empty() || ours.iter().any(is_theirs)
    }

    fn entry(
        &self,
        address: &str,
        (class, summary): (Class, String),
        differences: Vec<Difference>,
        next_apply: Option<Action>,
    ) -> Drifted {
        let secrets = self.session.secrets.borrow();
        let is_source = |it: &&Source| matches!(it, Source::Object(block) if is_within(address, block));
        let is_reached = |name: &&String| {
            let output = format!("output.{name}");
            output == address || self.stack.flows.all_sources(&output).iter().any(is_source)
        };
        let outputs = self.plan.rewritten_outputs().map(|(name, _)| name).filter(is_reached);
        let consumers = outputs.flat_map(|name| self.session.project.graph.consumers_of_output(&self.stack.id, name));
        Drifted {
            address: secrets.mask_address(address),
            class,
            summary,
            attributes: value_lines(&value_changes(differences, &secrets), false),
            next_apply,
            undone: false,
            readers: consumers.cloned().collect(),
            choices: class.choices(),
        }
    }
}
