//! Looking at the states, so that an item that is merged and not applied does not count as done.

use std::collections::BTreeMap;

use super::item::{Item, Proof};
use crate::executor::{Engines, Executor, Observer};
use crate::finding::{Code, Finding, Result, count};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::project::Project;
use crate::tf::{PlanRequest, State};
use crate::window::tolerances_of;

pub async fn confirm(project: &Project, items: Vec<&mut Item>, observer: &dyn Observer) -> Result<Vec<Finding>> {
    let mut by_stack = BTreeMap::<StackId, Vec<&mut Item>>::new();
    for item in items.into_iter().filter(|item| item.done && !item.proofs.is_empty()) {
        by_stack.entry(item.stack.clone()).or_default().push(item);
    }
    let executor = Engines::new(project, None, None, observer)?;
    executor.engines_of(&by_stack.keys().collect::<Vec<_>>())?;
    let confirm_stack = async |(id, items): (StackId, Vec<&mut Item>)| {
        let stack = project.stack(&id);
        let (state, mut findings) = match executor.pull(stack).await {
            Ok(state) => (Some(state), Vec::new()),
            Err(failure) => (None, failure.0),
        };
        for item in items {
            item.waiting = match &state {
                None => Some("Its state cannot be read.".into()),
                Some(state) => objection(&executor, stack, state, &item.proofs).await.unwrap_or_else(|failure| {
                    findings.extend(failure.0);
                    Some("It cannot be planned.".into())
                }),
            };
            item.done = item.waiting.is_none();
        }
        findings
    };
    let findings = executor.session().each(by_stack, confirm_stack).await.concat();
    // A consumer that is ahead of its producer's apply cannot be planned, and the list says so.
    Ok(findings.into_iter().map(|it| if it.code == Code::PlanFailed { it.into_warning() } else { it }).collect())
}

/// Why the item is not applied, if it is not.
async fn objection(executor: &dyn Executor, stack: &Stack, state: &State, proofs: &[Proof]) -> Result<Option<String>> {
    if state.lineage.is_none() {
        return Ok(Some(format!("The code is ready, but there is no state at {}.", stack.location)));
    }
    for proof in proofs {
        let mut reads = state.reads.iter();
        let fact = match proof {
            Proof::Publishes(name) if !state.outputs.contains_key(name) && stack.has_unknown_outputs() => {
                Some(format!("{name} is not in the state"))
            }
            Proof::Publishes(name) if !state.outputs.contains_key(name) => {
                let plan = executor.plan(stack, &PlanRequest::default()).await?;
                // An output that is null here is never published, and no apply would change that.
                let output = plan.outputs.get(name).filter(|output| !output.is_unpublished());
                output.map(|_| format!("{name} is not in the state"))
            }
            Proof::Lacks(name) if state.outputs.contains_key(name) => Some(format!("{name} is still in the state")),
            Proof::HasSeen(reference, name)
                if !reads
                    .any(|read| read.name == *reference && read.outputs.iter().any(|seen| !seen[name].is_null())) =>
            {
                let plan = executor.plan(stack, &PlanRequest::default()).await?;
                let is_there = |read: &crate::tf::StateRead| {
                    read.name == *reference && read.outputs.as_ref().is_none_or(|live| !live[name].is_null())
                };
                // After a pure rename the consumer's plan is empty, and there is nothing to apply.
                let is_behind =
                    plan.state_reads.iter().any(is_there) && !tolerances_of(None, stack).effective(&plan).is_empty();
                is_behind.then(|| format!("its last apply came before {name} was published"))
            }
            Proof::HasLeft(old) => {
                let mut places =
                    reads.flat_map(|it| &it.arguments).map(|it| stack.location_read(&executor.project().root, it));
                places.any(|place| place.may_be(old, &[])).then(|| format!("its last apply read {old}"))
            }
            Proof::PlanIsEmpty => {
                let plan = executor.plan(stack, &PlanRequest::default()).await?;
                let effective = tolerances_of(None, stack).effective(&plan);
                (!effective.is_empty()).then(|| {
                    format!("its plan has {}", count(effective.changes.len() + effective.outputs.len(), "change"))
                })
            }
            _ => None,
        };
        if let Some(fact) = fact {
            return Ok(Some(format!("The code is ready, but not applied: {fact}.")));
        }
    }
    Ok(None)
}
