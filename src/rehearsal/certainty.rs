//! Telling the changes that will happen from those that hang on a value which an earlier apply has yet to give.
//!
//! An unknown value often comes out as it was. So the step is planned once more on that assumption, and a change is
//! certain only if both plans hold it.

use std::collections::BTreeSet;

use super::step_planner::{Attempt, StepPlanner};
use crate::executor::PrivateCopy;
use crate::finding::Result;
use crate::tf::{Action, Change, Plan, Reason, without_indexes};

impl StepPlanner<'_> {
    pub async fn uncertain_changes(
        &mut self,
        copy: &PrivateCopy,
        plan: &Plan,
        is_conclusive: bool,
    ) -> Result<BTreeSet<String>> {
        let keys = |changes: Vec<&Change>| changes.into_iter().map(|change| change.key.clone()).collect();
        if !is_conclusive {
            return Ok(keys(plan.changes.iter().collect()));
        }
        let mut open: Vec<_> = plan.changes.iter().filter(|change| !is_evident(change)).collect();
        if open.is_empty() || self.unknown_inputs().next().is_none() {
            return Ok(BTreeSet::new());
        }
        if let Attempt::Planned(hoped) = self.attempt(copy, true).await? {
            open.retain(|change| {
                let again = hoped.changes.iter().find(|other| other.key == change.key && other.action == change.action);
                let rests_on = |address: &String| self.rests_on_new_unknown(address);
                again.is_none()
                    || match change.action {
                        Action::Invoke => change.triggers.iter().all(|trigger| {
                            let is_sure = |it: &Change| it.address == trigger.resource && is_evident(it);
                            rests_on(&trigger.resource) && !plan.changes.iter().any(is_sure)
                        }),
                        _ => rests_on(&change.address),
                    }
            });
        }
        Ok(keys(open))
    }

    /// An output that is both new and unknown has no value today, so it was unknown in the second plan too.
    fn rests_on_new_unknown(&self, address: &str) -> bool {
        let (flows, address) = (&self.stack.flows, without_indexes(address));
        match flows.has(&address) {
            true => flows
                .all_sources(&address)
                .into_iter()
                .any(|source| self.planned(source).is_some_and(|(_, it)| it.stays_unknown())),
            false => self.unknown_inputs().any(|(_, planned, _)| planned.stays_unknown()),
        }
    }
}

/// Whether no unknown value could make the change go away, or make a replace milder.
fn is_evident(change: &Change) -> bool {
    let differences = change.differences();
    // A set with an unknown element may shrink, or come out in another order.
    let mut known = differences.iter().filter(|it| it.after.is_some() && !change.has_unknown_in(it.argument()));
    match change.action {
        Action::Update => known.next().is_some(),
        Action::Replace if change.reason == Some(Reason::ReplaceBecauseTainted) => true,
        Action::Replace => {
            known.any(|it| change.forced_by.iter().any(|path| it.path.starts_with(path) || path.starts_with(&it.path)))
        }
        // It runs only if the change that sets it off comes about.
        Action::Invoke => false,
        _ => true,
    }
}
