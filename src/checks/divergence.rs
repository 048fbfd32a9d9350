//! A real plan against its rehearsal, and against what the state said there was.

use super::allowance::{addition, covers};
use super::step::StepChecks;
use super::summary::why_forced;
use crate::config::AddressPattern;
use crate::finding::{Code, Finding, count, error, warning};
use crate::journal::{ChangeLine, RehearsedStep};
use crate::project::MASK;
use crate::tf::{Action, Change, Plan};

impl StepChecks<'_> {
    /// The changes that the step's conclusive rehearsal did not hold, or held in a milder form.
    pub fn divergences(&self, plan: &Plan, rehearsed: &RehearsedStep) -> Vec<Finding> {
        let (stack, effective) = (self.stack(), self.tolerances.effective(plan));
        let finding = |what: String, address: &str, then: String| {
            error!(PlanDiverged, "the plan of {} would {what}, {then}", stack.with_owners())
                .stack(&stack.id)
                .address(address)
                .hint("Something changed that no state reference carries: a file, a data source, a state outside the window, or the objects themselves. Resuming accepts plans beyond the rehearsal.")
        };
        let unseen = "which its rehearsal did not show";
        let change = |change: &&Change| {
            let address = self.secrets.mask_address(&change.address);
            // An instance whose key is no secret is not one that the rehearsal showed with a masked key.
            let is_same = |shown: &str| {
                shown == change.key
                    || (shown.contains(MASK)
                        && address.contains(MASK)
                        && AddressPattern::masked(shown, MASK).matches(&change.key))
            };
            let held: Vec<_> = rehearsed.changes.iter().map(|it| &it.line).filter(|it| is_same(&it.address)).collect();
            let then = match held.first() {
                // A plan that undoes drift is never kept for reuse, so this drift is newer than the rehearsal.
                _ if rehearsed.reused && plan.undoes_drift(change) => {
                    "and undo drift that is newer than its rehearsal".into()
                }
                _ if held.iter().any(|line| is_within(change, line)) => return None,
                Some(line) if line.action == change.action => format!(
                    "and {} the old object, which its rehearsal did not show",
                    if change.forgets() { "forget" } else { "destroy" }
                ),
                Some(line) => format!("where its rehearsal showed only: {}", line.action),
                None => unseen.into(),
            };
            let finding = finding(format!("{} {address}", change.action), &address, then);
            Some(finding.evidence(why_forced(change, self.secrets)))
        };
        let outputs =
            effective.outputs.iter().filter(|(name, _)| !rehearsed.outputs.iter().any(|it| it.name == **name));
        let outputs = outputs.map(|(name, _)| {
            finding(format!("change the output {name}"), &format!("output.{name}"), unseen.into()).output(name)
        });
        effective.changes.iter().filter_map(change).chain(outputs).collect()
    }

    /// Creates of objects that the state has and the refresh did not find.
    pub(super) fn vanished(&self, plan: &Plan) -> Vec<Finding> {
        if self.step.destroy {
            return self.forgotten_by_destroy(plan).into_iter().collect();
        }
        // A standing `allow` says that an object may be replaced, and not that the account is the right one.
        let lists = [&self.step.allow.replace, &self.spec.rules.allow.replace];
        let is_allowed = |change: &Change| {
            self.spec.reconciles(self.step.stack()) || lists.iter().any(|it| covers(it, &change.address, self.secrets))
        };
        let finding = |change: &Change| {
            let address = self.secrets.mask_address(&change.address);
            let message = format!(
                "{address} is in the state of {} but was not found, and the plan would create it again",
                self.step.stack()
            );
            Finding::error(Code::ResourceVanished, message).address(&address).hint(format!(
                "Check the account and the region first: the wrong ones look just like this. If it is really gone, add to {}",
                addition(self.allow_key(), &[Action::Replace], &change.address, self.secrets)
            ))
        };
        let creates = self.tolerances.effective(plan).changes.into_iter().filter(|it| it.action == Action::Create);
        creates.filter(|it| plan.vanished.contains(&it.address) && !is_allowed(it)).map(finding).collect()
    }

    fn forgotten_by_destroy(&self, plan: &Plan) -> Option<Finding> {
        let (lost, stack) = (count(plan.vanished.len(), "object"), self.step.stack());
        let finding = warning!(ResourceVanished, "the destroy would drop {lost} of {stack} that it did not find");
        let finding = finding.evidence(plan.vanished.iter().map(|address| self.secrets.mask_address(address)));
        let hint =
            "Check the account and the region: in the wrong ones, the objects live on and the state forgets them.";
        (!plan.vanished.is_empty()).then(|| finding.hint(hint))
    }
}

fn is_within(real: &Change, rehearsed: &ChangeLine) -> bool {
    use Action::{Import, Move, Replace, Update};
    (real.action == rehearsed.action && real.forgets() == rehearsed.forgets())
        || matches!((real.action, rehearsed.action), (Update, Replace) | (Move | Import, Update | Replace))
}
