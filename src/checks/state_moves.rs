//! An object that one state forgets and another imports: it must be the same one, adopted first, and never destroyed.

use crate::finding::{Code, Finding, error};
use crate::ids::{StackId, StepId};
use crate::journal::ChangeLine;
use crate::tf::Action;

/// One step's changes: applied, planned or rehearsed.
pub struct Turn<'a> {
    pub step: &'a StepId,
    pub stack: &'a StackId,
    pub changes: Vec<&'a ChangeLine>,
}

/// A replace that forgets lets go of the old object just as a `removed` block does.
fn for_old_object(line: &ChangeLine) -> Action {
    if line.forgets() { Action::Forget } else { line.action }
}

/// What is wrong with the part that the step at `index` has in a move between states.
pub fn state_move_faults(turns: &[Turn], index: usize) -> Vec<Finding> {
    let own = &turns[index];
    let others = || {
        let turns = turns.iter().enumerate().filter(|(_, turn)| turn.stack != own.stack);
        turns.flat_map(|(at, turn)| turn.changes.iter().map(move |line| (at, turn, *line)))
    };
    let is_forgotten = |line: &ChangeLine| {
        turns.iter().flat_map(|turn| &turn.changes).any(|it| it.forgets() && it.object == line.object)
    };
    let judge = |line: &&ChangeLine| {
        let adoption =
            others().find(|(_, _, other)| other.imports && other.object.is_some() && other.object == line.object);
        let (code, problem, hint) = match (for_old_object(line), adoption) {
            (Action::Destroy | Action::Replace, Some((_, turn, other))) => (
                Code::StateMoveBroken,
                format!("would {} {}, which {} adopts as {}", line.action, line.address, turn.stack, other.address),
                "Let go of it with a `removed` block that has lifecycle { destroy = false }.",
            ),
            (Action::Replace, None) if line.imports && is_forgotten(line) => (
                Code::StateMoveBroken,
                format!("would replace {} as soon as it has adopted it", line.address),
                "Write its arguments as the other stack has them, so that the import changes nothing.",
            ),
            (Action::Forget, Some((at, turn, _))) if at > index => (
                Code::WrongOrder,
                format!(
                    "would forget {} before {} adopts it, and a stop between the two would leave it in no state",
                    line.address, turn.step
                ),
                "Move the step that imports it above this one.",
            ),
            (Action::Forget, None) => {
                let is_stray = |other: &ChangeLine| {
                    other.imports && !is_forgotten(other) && other.resource_type() == line.resource_type()
                };
                let (_, turn, other) = others().find(|(_, _, other)| line.object.is_some() && is_stray(other))?;
                let hint = "Check the `id` in the import block. If the two have nothing to do with each other, give each a window of its own.";
                let (ours, taker, theirs) = (&line.address, turn.stack, &other.address);
                (
                    Code::StateMoveBroken,
                    format!("would forget {ours}, and what {taker} imports as {theirs} is another object"),
                    hint,
                )
            }
            _ => return None,
        };
        let finding = Finding::error(code, format!("{} {problem}", own.stack));
        Some(finding.stack(own.stack).step(own.step).address(&line.address).hint(hint))
    };
    own.changes.iter().filter_map(judge).collect()
}

pub fn in_two_states(adopter: &StackId, address: &str, keeper: &StackId) -> Finding {
    error!(
        StateMoveBroken,
        "{address} of {adopter} ends up in the state of {keeper} too, and each would undo the other's changes"
    )
    .stack(keeper)
    .address(address)
    .hint(format!("Replace its block in {keeper} by a `removed` block that has lifecycle {{ destroy = false }}."))
}

/// What is wrong with the imports of the step at `index`, when the steps before it were applied without a sight of them.
pub fn late_adoptions(turns: &[Turn], index: usize) -> Vec<Finding> {
    let (own, all) = (&turns[index], || turns.iter().flat_map(|turn| &turn.changes));
    let others = || turns[..index].iter().filter(|turn| turn.stack != own.stack);
    let earlier = || others().flat_map(|turn| turn.changes.iter().map(move |line| (turn, *line)));
    let judge = |line: &&ChangeLine| {
        let is_taken = |other: &ChangeLine| all().any(|it| it.imports && it.object == other.object);
        let is_given = all().any(|it| it.forgets() && it.object == line.object);
        let problem = |(turn, other): (&Turn, &ChangeLine)| match for_old_object(other) {
            Action::Destroy | Action::Replace if other.object == line.object => {
                Some(format!("which {} has destroyed", turn.step))
            }
            Action::Forget if !is_given && other.resource_type() == line.resource_type() && !is_taken(other) => {
                Some(format!("which is another object than the {} that {} forgot", other.address, turn.step))
            }
            _ => None,
        };
        let message = format!("{} would import {}, {}", own.stack, line.address, earlier().find_map(problem)?);
        let finding = Finding::error(Code::StateMoveBroken, message).stack(own.stack).address(&line.address);
        Some(finding.hint("Check the `id` in the import block."))
    };
    own.changes.iter().filter(|line| line.imports && line.object.is_some()).filter_map(judge).collect()
}
