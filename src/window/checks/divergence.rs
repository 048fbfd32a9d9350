//! A real plan against its rehearsal, and against what the state said there was.

use super::StepChecks;
use crate::config::AddressPattern;
use crate::engine::{Action, Change, Plan};
use crate::finding::{Code, Finding};
use crate::journal::RehearsedStep;
use crate::workbench::{MASK, allow_pattern};

impl StepChecks<'_> {
    /// The changes that the step's conclusive rehearsal did not hold, or held in a milder form.
    pub fn divergences(&self, plan: &Plan, rehearsed: &RehearsedStep) -> Vec<Finding> {
        let (stack, substance) = (&self.estate.stacks[self.step().stack()], self.noise.substance(plan));
        let finding = |what: String, address: &str, then: String| {
            Finding::error(Code::PlanDiverged, format!("the plan of {}{} would {what}, {then}", stack.id, stack.owned_by()))
                .stack(&stack.id)
                .address(address)
                .hint("Something changed that no state reference carries: a file, a data source, a state outside the window, or the objects themselves. Going forward accepts plans beyond the rehearsal.")
        };
        let change = |change: &&Change| {
            let is_same = |address: &str| {
                address == change.key
                    || (address.contains(MASK) && AddressPattern::masked(address, MASK).matches(&change.key))
            };
            let held: Vec<_> =
                rehearsed.changes.iter().filter(|it| is_same(&it.line.address)).map(|it| it.line.action).collect();
            let then = match held.first() {
                _ if held.iter().any(|action| is_within(change.action, *action)) => return None,
                Some(action) => format!("where its rehearsal showed only: {action}"),
                None => "which its rehearsal did not show".into(),
            };
            let address = self.secrets.mask_address(&change.address);
            Some(
                finding(format!("{} {address}", change.action), &address, then)
                    .evidence(super::summary::why_forced(change, self.secrets)),
            )
        };
        let outputs =
            substance.outputs.iter().filter(|(name, _)| !rehearsed.outputs.iter().any(|it| it.name == **name));
        let outputs = outputs.map(|(name, _)| {
            finding(
                format!("change the output {name}"),
                &format!("output.{name}"),
                "which its rehearsal did not show".into(),
            )
            .output(name)
        });
        substance.changes.iter().filter_map(change).chain(outputs).collect()
    }

    /// Creates of objects that the state has and the refresh did not find.
    pub(super) fn vanished(&self, plan: &Plan) -> Vec<Finding> {
        let is_allowed =
            |change: &Change| self.step().allow.replace.iter().any(|pattern| pattern.matches(&change.address));
        let finding = |change: &Change| {
            let address = self.secrets.mask_address(&change.address);
            let message = format!(
                "{address} is in the state of {} but was not found, and the plan would create it again",
                self.step().stack()
            );
            Finding::error(Code::ResourceVanished, message).address(&address).hint(format!(
                "Check the account and the region first: the wrong ones look just like this. If it is really gone, add to the step: {}: {{replace: [{}]}}",
 if self.is_way_back { "allow_back" } else { "allow" },
                allow_pattern(&address)
            ))
        };
        let changes = self.noise.substance(plan).changes.into_iter();
        changes
            .filter(|it| it.action == Action::Create && plan.vanished.contains(&it.address) && !is_allowed(it))
            .map(finding)
            .collect()
    }
}

fn is_within(real: Action, rehearsed: Action) -> bool {
    use Action::{Import, Move, Replace, Update};
    real == rehearsed || matches!((real, rehearsed), (Update, Replace) | (Move | Import, Update | Replace))
}
