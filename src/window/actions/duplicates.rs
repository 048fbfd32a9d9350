//! Keeping a plan from creating again what an earlier apply made and did not record.

use super::backup::state_before_first_apply;
use super::context::Context;
use crate::checks::{left_by, untracked_resource};
use crate::finding::{Code, Finding, count, shell_word};
use crate::graph::Stack;
use crate::journal::Phase;
use crate::spec::ApplyStep;
use crate::tf::{Action, Change, EngineLog, Plan};
use crate::window::deleted::deleted_flag;

/// Objects that exist, as far as earlier applies of this stack tell, and that the plan would create again.
pub fn duplicate_creates(cx: &Context<'_>, step: &ApplyStep, plan: &Plan) -> Vec<Finding> {
    let (stack, secrets) = (cx.stack(step), cx.session.secrets.borrow());
    let (state, inherited) = (cx.state(), left_by(cx.others));
    // Resuming may have put another step of the stack ahead of the one that broke off.
    let steps = cx.spec.steps_of(&stack.id).map(|step| state.step(step.id()));
    let applies = steps.filter(|step| step.phase != Phase::Finished).flat_map(|step| step.applies);
    let applies: Vec<_> = applies.map(|it| (EngineLog::read(&cx.window.location.log(&it.log)), it)).collect();
    // An engine that got as far as reporting its result has saved what it made, unless it says otherwise.
    let may_have_lost = |said: &EngineLog| said.failed_to_save_state() || !(said.applied || said.has_errors());
    let or_else = |object: &Finding, advice: &str| {
        let flag = deleted_flag(&stack.id, object.address.as_deref().unwrap_or_default());
        object.hint.as_ref().map(|hint| hint.replacen('\n', &format!(" {advice} {flag}\n"), 1))
    };
    let lacks_log = applies.iter().any(|(said, apply)| !apply.is_owners() && said.begun.is_empty());
    let made_again = |change: &Change| {
        let address = secrets.mask_address(&change.address);
        let is_deleted = |apply| state.is_deleted(&stack.id, &address, Some(apply));
        let made =
            applies.iter().filter(|(said, it)| may_have_lost(said) && !is_deleted(it)).flat_map(|it| it.0.created());
        let done = made.filter(|done| secrets.mask_address(&done.address) == address).last();
        let done = done.filter(|done| change.action == Action::Create || done.is_other_than(&change.before));
        // Should a log be gone, the journal still has the untracked resources that were listed.
        let listed = state.untracked.iter().find(|it| is_about(it, stack, &address));
        let listed = listed.filter(|_| lacks_log && change.action == Action::Create);
        let adoption = done.map(|done| untracked_resource(&stack.id, done, &secrets)).or(listed.cloned())?;
        let message =
            format!("the plan of {stack} would create {address} again: an earlier apply made it and did not record it");
        let advice = "Then decide to resume. If you have deleted the object instead, decide that with";
        Some(Finding { code: Code::ApplyInterrupted, message, hint: or_else(&adoption, advice), ..adoption })
    };
    let creations = || plan.changes.iter().filter(|it| matches!(it.action, Action::Create | Action::Replace));
    let mut findings: Vec<_> = creations().filter_map(made_again).collect();
    let is_new = |change: &&Change| {
        change.action == Action::Create && !state.is_deleted(&stack.id, &secrets.mask_address(&change.address), None)
    };
    for address in creations().filter(is_new).map(|change| secrets.mask_address(&change.address)) {
        if let Some((window, object)) = inherited.iter().find(|(_, it)| is_about(it, stack, &address)) {
            let message = format!(
                "the plan of {stack} would create {address} again: the window {window} made it and did not record it"
            );
            let advice = match state.has_applied() {
                true => "If you have deleted the object, decide to resume with",
                false => "If you have deleted the object, run with",
            };
            findings.push(Finding { message, hint: or_else(object, advice), ..object.clone() });
        }
    }
    let earlier = state_before_first_apply(cx, step).unwrap_or_default();
    let was_lost = |change: &&Change| {
        earlier.objects.contains_key(&change.key)
            && !plan.vanished.contains(&change.address)
            && !applies.iter().any(|(said, _)| said.begun.contains(&change.address))
    };
    let lost: Vec<_> =
        creations().filter(is_new).filter(was_lost).map(|it| secrets.mask_address(&it.address)).collect();
    if !lost.is_empty() {
        let message = format!(
            "the plan of {stack} would create {} that its state had before this step, and that no apply removed",
            count(lost.len(), "object")
        );
        let hint = format!(
            "The state has lost them. Restore it, then decide to resume:\ntforch state list {}",
            shell_word(&stack.id)
        );
        findings.push(Finding::error(Code::ApplyInterrupted, message).stack(&stack.id).evidence(lost).hint(hint));
    }
    findings
}

fn is_about(object: &Finding, stack: &Stack, address: &str) -> bool {
    object.stack.as_ref() == Some(&stack.id) && object.address.as_deref() == Some(address)
}
