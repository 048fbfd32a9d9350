//! The changes that a window tolerates in a stack.

use crate::checks::Tolerances;
use crate::executor::Session;
use crate::finding::note;
use crate::graph::Stack;
use crate::spec::WindowSpec;
use crate::tf::Plan;

/// The tolerated changes of a stack: from `tforch.yaml`, and from all its steps.
pub fn tolerances_of<'a>(spec: Option<&'a WindowSpec>, stack: &'a Stack) -> Tolerances<'a> {
    let steps = spec.into_iter().flat_map(|spec| spec.steps_of(&stack.id));
    Tolerances::new(stack, steps.flat_map(|step| &step.tolerate).map(|entry| &entry.value))
}

/// Tolerated changes are always shown.
pub fn show_tolerated(session: &Session, stack: &Stack, tolerances: &Tolerances, plan: &Plan) {
    for (address, reason) in tolerances.tolerated(plan) {
        let address = session.mask_address(&address);
        let finding = note!(Tolerated, "a change to {address} in {stack} is tolerated: {reason}");
        session.remark(finding.stack(&stack.id).address(&address));
    }
}
