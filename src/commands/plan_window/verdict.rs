//! Does this change need a window at all?
//!
//! `spec/remarks.rs` knows a verdict in a runbook by how its sentences begin, so a new sentence is listed there too.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;

use crate::checks::{Constraint, Evolution, Revisions, Rule, new_name};
use crate::commands::scope::Scope;
use crate::finding::{Code, Finding, count, join};
use crate::graph::{Stack, StackGraph, Target};
use crate::ids::{StackId, StepId};
use crate::journal::{Rehearsal, RehearsedChange, RehearsedStep};
use crate::tf::Action;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Nothing,
    Single,
    Independent,
    Promotion,
    Decomposable,
    Window,
}

serde_plain::derive_display_from_serialize!(Verdict);

pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// For `decomposable`, the commands that list the steps to take in place of a window.
    pub checklists: Vec<String>,
}

/// `constraints` are those between the steps. `has_states` tells whether any step's stack has a state yet.
pub fn judge(
    revisions: &Revisions,
    scope: &Scope,
    constraints: &[Constraint],
    rehearsal: &Rehearsal,
    has_states: bool,
) -> Judgement {
    let dangers = dangers(rehearsal);
    let folder = |id: &StackId| &revisions.head.stacks[id].dir;
    let by_rule = |rule: Rule| constraints.iter().filter(move |constraint| constraint.rule == rule);
    // An edited stack's plan is unknown either because it waits for a new output, which can be split off, or for no known reason.
    let is_opaque = |constraint: &&Constraint| {
        scope.is_edited(&constraint.producer)
            && !by_rule(Rule::ReadsAdded).any(|added| added.consumer == constraint.producer)
    };
    let coupling = by_rule(Rule::ReadsChanged).next().or_else(|| by_rule(Rule::MayChange).find(is_opaque));
    let earlier = revisions.base.iter().flat_map(|base| base.stacks.keys());
    let gone: Vec<_> = earlier.filter(|id| !revisions.head.stacks.contains_key(*id)).collect();
    let (verdict, reason) = match (&scope.applied()[..], coupling) {
        ([], _) if !gone.is_empty() => (Verdict::Nothing, format!("No stack is left to apply, but the code of {} is gone.", join(&gone))),
        ([], _) if revisions.base.is_none() => (Verdict::Nothing, "No stack is behind.".into()),
        ([], _) => (Verdict::Nothing, "No stack's code, modules or inputs differ from the base.".into()),
        ([only], _) => {
            let advice = if dangers.is_empty() { "An ordinary apply will do." } else { "It needs no window, but its plan needs a close look." };
            let unseen = revisions.head.findings.iter().filter(|it| it.code == Code::UnscannedModule).flat_map(|it| &it.stack);
            let unseen = unseen.filter(|id| id != only).collect::<BTreeSet<_>>().len();
            let caveat = format!(" Not looked at: the modules that are not installed in {}.", count(unseen, "other stack"));
            let caveat = if unseen > 0 { caveat.as_str() } else { "" };
            (Verdict::Single, format!("Only {only} changes, and no other stack gets a new value from it. {advice}{caveat}"))
        }
        ([first, rest @ ..], _) if rest.iter().all(|id| folder(id) == folder(first)) => {
            (Verdict::Promotion, format!("The same change goes to each environment of {}. Put them in the order of promotion.", folder(first)))
        }
        (stacks, _) if constraints.is_empty() => (
            Verdict::Independent,
            format!("Nothing was found that ties these stacks together, so each can be applied on its own, in any order. {}", coverage(revisions.head, stacks)),
        ),
        _ if let Some(state_move) = by_rule(Rule::MovesObject).next() => (
            Verdict::Window,
            format!("{} {}. It cannot be split, because between the two applies both states manage the same object.", state_move.consumer, state_move.reason()),
        ),
        (_, Some(coupling)) => {
            let stale = format!("{} {}. Between their two applies, it holds a stale value.", coupling.consumer, coupling.reason());
            (Verdict::Window, format!("{stale} {}", why_not_split(revisions, scope, coupling)))
        }
        _ if let Some(lookup) = by_rule(Rule::LooksUpChanged).next() => (
            Verdict::Window,
            format!("{} {}. Between their two applies, it holds a stale value.", lookup.consumer, lookup.reason()),
        ),
        _ if let Some(declared) = by_rule(Rule::Declared).next() => (
            Verdict::Window,
            format!("{} {}. It cannot be split on what the code shows, since that does not say what it needs of that stack.", declared.consumer, declared.reason()),
        ),
        (stacks, None) if !constraints.iter().any(Constraint::is_required) => (
            Verdict::Decomposable,
            format!("Nothing that these stacks read from each other changes, so each can be applied on its own. {}", coverage(revisions.head, stacks)),
        ),
        _ if let Some(lookup) = by_rule(Rule::LooksUpNew).next() => (
            Verdict::Decomposable,
            format!("{} {}. You can do without a window: add what is new first, and then move each consumer at its own pace.", lookup.consumer, lookup.reason()),
        ),
        (_, None) if !has_states => (
            Verdict::Decomposable,
            "None of these stacks has a state yet, so none can hold a stale value. You can do without a window: `tforch apply` takes them in order.".into(),
        ),
        (_, None) => (
            Verdict::Decomposable,
            "Between these stacks, the edits only add or remove outputs. You can do without a window: add new outputs first, move each consumer at its own pace, and remove old outputs last.".into(),
        ),
    };
    let has_phases = verdict == Verdict::Decomposable && has_states;
    let required = constraints.iter().filter(|it| has_phases && it.rule <= Rule::StopsReading);
    let commands: BTreeSet<_> = required.map(|it| checklist(revisions, &it.producer, constraints)).collect();
    let is_partial = revisions.head.findings.iter().any(Finding::hides_code);
    let caveat = is_partial.then(|| "Some code could not be read, and this says nothing of it.".into());
    let reason = [reason].into_iter().chain(dangers).chain(caveat).collect::<Vec<_>>().join(" ");
    Judgement { verdict, reason, checklists: commands.into_iter().collect() }
}

/// What a claim that these stacks need no order rests on, and what it does not.
fn coverage(graph: &StackGraph, stacks: &[&StackId]) -> String {
    let stacks = || stacks.iter().map(|id| &graph.stacks[*id]);
    let data_sources: BTreeSet<_> = stacks().flat_map(|stack| &stack.unmatched_data_sources).collect();
    let having = |has: fn(&Stack) -> bool, what: &str| {
        let those: Vec<_> = stacks().filter(|stack| has(stack)).collect();
        (!those.is_empty()).then(|| format!("{what} of {}", join(those)))
    };
    let unseen = [
        (!data_sources.is_empty()).then(|| format!("the data sources {}", join(data_sources))),
        having(|stack| stack.references.iter().any(|it| it.target == Target::Unknown), "the unresolved references"),
        having(|stack| stack.has_unscanned_modules, "perhaps the remote modules"),
        Some("names and ids that are written into resources, providers or scripts".into()),
    ];
    format!(
        "Looked at: state references, Terragrunt dependencies, lookups by name and `after` rules. Not looked at: {}. If one stack needs another first, say so with `after` in tforch.yaml.",
        Vec::from_iter(unseen.into_iter().flatten()).join("; ")
    )
}

/// What the steps do that applying the earlier code would not undo. Steps that do the same share a sentence.
fn dangers(rehearsal: &Rehearsal) -> Vec<String> {
    const MOST_SENTENCES: usize = 5;
    let mut groups = Vec::<(String, Vec<&StepId>)>::new();
    for (danger, step) in rehearsal.steps.iter().filter_map(|step| Some((danger(step)?, &step.id))) {
        match groups.iter_mut().find(|(other, _)| *other == danger) {
            Some((_, steps)) => steps.push(step),
            None => groups.push((danger, vec![step])),
        }
    }
    let sentence = |(danger, steps): &(String, Vec<&StepId>)| {
        format!("The plan of {}{} {danger}.", if steps.len() > 1 { "each of " } else { "" }, first_few(steps))
    };
    let more: usize = groups.iter().skip(MOST_SENTENCES).map(|(_, steps)| steps.len()).sum();
    let rest =
        format!("See the list of steps for {} with destroys, replaces, forgets or actions.", count(more, "more plan"));
    groups.iter().take(MOST_SENTENCES).map(sentence).chain((more > 0).then_some(rest)).collect()
}

fn first_few(names: &[impl Display]) -> String {
    const MOST_NAMED: usize = 3;
    let more = (names.len() > MOST_NAMED).then(|| format!(" and {} more", names.len() - MOST_NAMED));
    join(names.iter().take(MOST_NAMED)) + &more.unwrap_or_default()
}

fn danger(step: &RehearsedStep) -> Option<String> {
    let clause = |(action, certain): (Action, bool)| {
        let is_such =
            |it: &&RehearsedChange| (it.line.action, it.certain) == (action, certain) && !it.line.is_tolerated();
        let named = |it: &RehearsedChange| match it.line.forgets_old {
            true => format!("{} (forgetting the old object)", it.line.address),
            false => it.line.address.clone(),
        };
        let addresses: Vec<_> = step.changes.iter().filter(is_such).map(named).collect();
        let verb = if certain { format!("{action}s") } else { format!("may {action}") };
        (!addresses.is_empty()).then(|| format!("{verb} {}", first_few(&addresses)))
    };
    let actions = [Action::Destroy, Action::Replace, Action::Forget, Action::Invoke];
    let clauses: Vec<_> =
        [true, false].into_iter().flat_map(|certain| actions.map(|it| (it, certain))).filter_map(clause).collect();
    (!clauses.is_empty()).then(|| clauses.join("; "))
}

fn why_not_split(revisions: &Revisions, scope: &Scope, coupling: &Constraint) -> String {
    let (producer, outputs) = (&coupling.producer, join(&coupling.outputs));
    let changes =
        scope.members.get(producer).and_then(|member| member.plan()).into_iter().flat_map(|plan| &plan.changes);
    let lost = changes.filter(|change| change.destroys()).count();
    match coupling.rule {
        Rule::MayChange => format!("It cannot be split while the plan of {producer} is not known, since any of its outputs may change."),
        _ if coupling.outputs.iter().all(|output| revisions.adds(producer, output)) => {
            format!("It cannot be split as it stands, because that consumer already asks for {outputs} with a fallback, and takes the new value at its next apply.")
        }
        _ if lost > 0 => format!(
            "It cannot be split as it stands, because the value changes under the same name while {producer} replaces or destroys {}. To split it, keep the old beside the new, and publish the new under another name.",
            count(lost, "resource")
        ),
        _ => "It cannot be split as it stands, because the value changes under the same name, so consumers cannot choose when to move. To split it, publish the new value under another name.".into(),
    }
}

fn checklist(revisions: &Revisions, producer: &StackId, constraints: &[Constraint]) -> String {
    let (now, then) = (&revisions.head.stacks[producer], revisions.base.and_then(|base| base.stacks.get(producer)));
    let awaited = constraints.iter().filter(|it| it.producer == producer && it.rule == Rule::ReadsAdded);
    let mut added: BTreeSet<&str> = awaited.flat_map(|it| &it.outputs).map(String::as_str).collect();
    let dropped = revisions.dropped_reads().into_iter();
    let dropped = dropped.filter(|(_, from, output)| *from == producer && revisions.removes(from, output));
    let mut outputs = Vec::new();
    for old in dropped.map(|(.., output)| output).collect::<BTreeSet<_>>() {
        let new = then.and_then(|then| new_name(old, then, now)).filter(|new| added.remove(new));
        outputs.push((Some(old.to_owned()), new.map(String::from)));
    }
    outputs.extend(added.into_iter().map(|new| (None, Some(new.to_owned()))));
    Evolution { outputs, ..Evolution::default() }.command(now.folder_id())
}
