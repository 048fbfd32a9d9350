//! Objects that an apply reported as created, and that the state does not have.

use crate::config::AddressPattern;
use crate::finding::{Code, Finding};
use crate::hcl::quoted;
use crate::ids::{StackId, WindowName};
use crate::journal::{ApplyOutcome, KnownWindow, StartedApply};
use crate::project::{MASK, Secrets};
use crate::tf::{Completed, EngineLog, State};

/// After a replace the state may still have the address, with the old object's id.
pub fn unrecorded<'a>(engine_log: &'a EngineLog, state: &'a State) -> impl Iterator<Item = &'a Completed> {
    engine_log.created().filter(|done| {
        // Another runner's copy has the secrets in its addresses and ids masked.
        let is_it = |(address, _): &(&String, _)| {
            done.address.contains(MASK) && AddressPattern::masked(&done.address, MASK).matches(address)
        };
        let object =
            state.objects.get(&done.address).or_else(|| state.objects.iter().find(is_it).map(|(_, object)| object));
        object
            .is_none_or(|object| done.is_other_than(&object.attributes) && !done.id.iter().any(|id| id.contains(MASK)))
    })
}

/// The untracked resources of closed windows, with the window's name, unless a later one has adopted or deleted them.
pub fn left_by(windows: &[KnownWindow]) -> Vec<(WindowName, Finding)> {
    let journals = || windows.iter().flat_map(|window| &window.journals).map(|(_, window_state)| window_state);
    let mut left = Vec::new();
    let closed = windows.iter().filter(|window| window.window_state().is_closed());
    for (_, window_state) in closed.flat_map(|window| &window.journals) {
        let Some(pinned) = &window_state.pinned else { continue };
        let is_settled = |untracked: &&Finding| {
            let steps = journals()
                .flat_map(|other| other.pinned.iter().flat_map(|it| &it.steps).map(move |step| (other, step)));
            let applies = steps
                .filter(|(_, step)| untracked.stack.as_ref() == Some(&step.stack))
                .flat_map(|(other, step)| other.step(&step.id).applies);
            let own = pinned.steps.iter().filter(|step| untracked.stack.as_ref() == Some(&step.stack));
            let broken = own.flat_map(|step| window_state.step(&step.id).applies).rfind(|apply| !is_finished(apply));
            let later =
                applies.filter(|apply| is_finished(apply) && broken.as_ref().is_none_or(|it| follows(apply, it)));
            later
                .flat_map(|apply| apply.plan)
                .flat_map(|plan| plan.changes)
                .any(|change| untracked.address == Some(change.address))
        };
        left.extend(
            window_state
                .untracked
                .iter()
                .filter(|it| !is_settled(it))
                .map(|untracked| (pinned.name.clone(), untracked.clone())),
        );
    }
    left
}

fn is_finished(apply: &StartedApply) -> bool {
    apply.outcome == Some(ApplyOutcome::Finished)
}

/// Two runners' clocks may disagree, so within one lineage the serial tells.
fn follows(finished: &StartedApply, broken: &StartedApply) -> bool {
    match finished.before.lineage.is_some() && finished.before.lineage == broken.before.lineage {
        true => finished.before.serial >= broken.before.serial,
        false => finished.at > broken.at,
    }
}

/// The finding for one, with the block that adopts it.
pub fn untracked_resource(stack: &StackId, done: &Completed, secrets: &Secrets) -> Finding {
    let (address, id) = (secrets.mask_address(&done.address), done.id.as_deref().map(|id| secrets.mask(id)));
    let id = id.filter(|id| !id.contains(MASK) && !id.starts_with('('));
    let advice = match id {
        Some(_) => {
            format!("Adopt it with this block in {stack}. A few types are imported by something other than their id.")
        }
        None => format!(
            "Look its id up, since the engine gave none that can be shown, and adopt it with this block in {stack}."
        ),
    };
    let known_as = id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default();
    Finding::error(Code::Untracked, format!("{address} was created{known_as}, and is not in the state of {stack}"))
        .stack(stack)
        .address(&address)
        .hint(format!("{advice}\nimport {{\n  to = {address}\n  id = {}\n}}", quoted(id.as_deref().unwrap_or("ID"))))
}
