//! An apply that failed or was cut short: what it did and did not do, and keeping the next plan from doing it again.

use std::path::Path;

use super::Window;
use super::deleted::deleted_flag;
use super::run::Run;
use crate::checks::{allow_entry, orphan, unrecorded};
use crate::files::{TforchDir, relative};
use crate::finding::{Code, Failure, Finding, Result, Severity, count, join, shell_word};
use crate::graph::Stack;
use crate::journal::{ApplyOutcome, Phase, StartedApply, WindowState};
use crate::project::Project;
use crate::tf::{Action, Change, EngineLog, Plan, State};

const UNSAVED_STATE: &str = "errored.tfstate";

impl Run<'_> {
    /// Stops the window, unless the step's latest apply finished.
    pub async fn require_success(
        &self,
        step: &str,
        stack: Option<&Stack>,
        transcript: &EngineLog,
        interrupted: bool,
    ) -> Result<()> {
        let history = self.with_history(|history| history.step(step));
        let (Phase::Ended { outcome: outcome @ (ApplyOutcome::Failed | ApplyOutcome::CutShort), .. }, Some(apply)) =
            (history.phase, history.applies.last())
        else {
            return Ok(());
        };
        let name = stack.map_or(step.into(), |stack| format!("{}{}", stack.id, stack.owned_by()));
        let mut finding = match (interrupted, outcome) {
            (true, _) => Finding::error(Code::Interrupted, format!("the apply of {name} was stopped by a signal")),
            (_, ApplyOutcome::Failed) => Finding::error(Code::ApplyFailed, format!("the apply of {name} failed")),
            _ if transcript.is_copy => {
                Finding::error(Code::ApplyInterrupted, format!("the runner that was applying {name} is gone"))
            }
            _ => Finding::error(Code::ApplyInterrupted, format!("the apply of {name} ended without saying how")),
        };
        let (id, mut state) = (stack.map_or(step, |stack| &stack.id), None);
        if let Some(stack) = stack {
            finding = finding.stack(id);
            // Both teach the secrets that the engine's words may hold.
            self.kept_plan(step, stack).await;
            state = self.bench.pull(stack).await.ok();
        }
        let (secrets, nothing) = (self.bench.secrets.borrow(), State::default());
        let unsaved = stack.and_then(|stack| unsaved_state(self.bench.project, stack));
        // An engine that reports its own end has saved what it made, in the backend or in errored.tfstate.
        let is_judged = unsaved.is_none() && (state.is_some() || outcome == ApplyOutcome::CutShort);
        let orphans: Vec<_> =
            unrecorded(transcript, state.as_ref().unwrap_or(&nothing)).filter(|_| is_judged).collect();
        let in_flight =
            transcript.in_flight.iter().map(|it| format!("in progress, outcome unknown: {}", secrets.mask_address(it)));
        let done = transcript.completed.iter().filter(|done| !orphans.iter().any(|it| std::ptr::eq(*it, *done)));
        let done = done.map(|done| {
            // Should the file end with its runner, the ids are what is left to import by.
            let id = done.id.as_ref().filter(|_| unsaved.is_some()).map(|id| format!(" (id {})", secrets.mask(id)));
            format!("done: {} {}{}", done.action, secrets.mask_address(&done.address), id.unwrap_or_default())
        });
        let kept = [
            state.is_none().then(|| "the state cannot be read now, so what it holds is not known".into()),
            Some(format!("the engine's output: {}", apply.log)),
            apply.backup.as_ref().map(|backup| {
                format!("the state before: {backup}{}", if transcript.is_copy { ", on that runner" } else { "" })
            }),
        ];
        // A screen shows the start and the end of a long list.
        finding = finding.step(step).evidence(in_flight).evidence(secrets.mask_lines(&transcript.complaints()));
        let planned =
            apply.plan.iter().filter(|_| transcript.is_copy && !transcript.applied).flat_map(|plan| &plan.changes);
        let unheard = planned.filter(|change| !transcript.begun.contains(&change.address));
        finding = finding
            .evidence(unheard.map(|it| format!("may have begun after the last upload: {} {}", it.action, it.address)));
        finding = finding.evidence(done).evidence(kept.into_iter().flatten());
        let stack_word = shell_word(id);
        let hint = match (&unsaved, &state) {
            (Some(file), _) => format!(
                "The engine could not save the state, and left it in {file}. Keep that file. Once the backend answers, release the lock if it is still held, push the file, and then delete it:\n\
                 tforch lock status {stack_word}\ntforch state restore {stack_word} {} --reason \"...\"",
                shell_word(file)
            ),
            (_, state) if is_lost(apply, state.as_ref(), stack) => format!(
                "The state is damaged or gone, probably because the engine died while writing it. Before anything else, move a damaged file aside and put the backup back:\ntforch state restore {stack_word} {} --reason \"...\"",
                shell_word(apply.backup.as_deref().unwrap_or("latest"))
            ),
            _ if transcript.is_copy => format!(
                "Make sure that its engine has ended too. Then look for what was in progress, and import whatever is not in the state, before you go forward. Its lock may still be held:\ntforch lock status {stack_word}"
            ),
            _ if outcome == ApplyOutcome::CutShort && !interrupted => {
                format!(
                    "Look for what was in progress, and import whatever is not in the state, before you go forward. Its lock may still be held:\ntforch lock status {stack_word}"
                )
            }
            (_, state) => {
                let tainted = state.iter().flat_map(|state| &state.objects).filter(|(_, object)| object.tainted);
                let tainted = join(tainted.map(|(address, _)| allow_entry(address, &secrets)));
                let replaces = format!(
                    " That plan will replace what is tainted, so first add to the step: allow: {{replace: [{tainted}]}}"
                );
                format!(
                    "The stack is partly applied. Mend the cause; going forward makes a new plan for the rest.{}",
                    if tainted.is_empty() { "" } else { &replaces }
                )
            }
        };
        let orphans = orphans.iter().map(|done| orphan(id, done, &secrets).step(step));
        Err(Failure([finding.hint(hint)].into_iter().chain(orphans).collect()))
    }

    /// Objects that exist, as far as earlier applies of this stack tell, and that the plan would create again.
    pub fn duplicates(&self, index: usize, plan: &Plan) -> Vec<Finding> {
        let ((step, stack), secrets) = (self.step(index), self.bench.secrets.borrow());
        let journal = self.journal.borrow();
        let history = journal.history();
        // Going forward may have put another step of the stack ahead of the one that broke off.
        let steps = self.runbook.steps_of(&stack.id).map(|step| history.step(step.id()));
        let applies = steps.filter(|step| step.phase != Phase::Finished).flat_map(|step| step.applies);
        let applies: Vec<_> = applies.map(|it| (EngineLog::read(&self.window.shelf.log(&it.log)), it)).collect();
        // An engine that got as far as reporting its result has saved what it made, unless it says otherwise.
        let may_have_lost = |said: &EngineLog| said.failed_to_save_state() || !(said.applied || said.has_errors());
        let or_else = |orphan: &Finding, advice: &str| {
            let flag = deleted_flag(&stack.id, orphan.address.as_deref().unwrap_or_default());
            orphan.hint.as_ref().map(|hint| hint.replacen('\n', &format!(" {advice} {flag}\n"), 1))
        };
        let lacks_log = applies.iter().any(|(said, apply)| !apply.is_owners() && said.begun.is_empty());
        let made_again = |change: &Change| {
            let address = secrets.mask_address(&change.address);
            let standing = applies
                .iter()
                .filter(|(said, apply)| may_have_lost(said) && !history.is_deleted(&stack.id, &address, Some(apply)));
            let made = standing.flat_map(|(said, _)| said.created());
            let done = made.filter(|done| secrets.mask_address(&done.address) == address).last();
            let done = done.filter(|done| change.action == Action::Create || done.is_other_than(&change.before));
            // Should a log be gone, the journal still has the orphans that were listed.
            let listed = history.orphans.iter().find(|it| is_about(it, stack, &address));
            let listed = listed.filter(|_| lacks_log && change.action == Action::Create);
            let adoption = done.map(|done| orphan(&stack.id, done, &secrets)).or(listed.cloned())?;
            let message = format!(
                "the plan of {} would create {address} again: an earlier apply made it and did not record it",
                stack.id
            );
            let advice = "Then decide to go forward. If you have deleted the object instead, decide that with";
            Some(Finding { code: Code::ApplyInterrupted, message, hint: or_else(&adoption, advice), ..adoption })
        };
        let creations = || plan.changes.iter().filter(|it| matches!(it.action, Action::Create | Action::Replace));
        let mut findings: Vec<_> = creations().filter_map(made_again).collect();
        let is_new = |change: &&Change| {
            change.action == Action::Create
                && !history.is_deleted(&stack.id, &secrets.mask_address(&change.address), None)
        };
        for address in creations().filter(is_new).map(|change| secrets.mask_address(&change.address)) {
            if let Some((window, orphan)) = self.inherited_orphans.iter().find(|(_, it)| is_about(it, stack, &address))
            {
                let message = format!(
                    "the plan of {} would create {address} again: the window {window} made it and did not record it",
                    stack.id
                );
                let advice = match history.has_applied() {
                    true => "If you have deleted the object, decide to go forward with",
                    false => "If you have deleted the object, run with",
                };
                findings.push(Finding { message, hint: or_else(orphan, advice), ..orphan.clone() });
            }
        }
        let earlier = self.state_before_first_apply(step).unwrap_or_default();
        let was_lost = |change: &&Change| {
            earlier.objects.contains_key(&change.key)
                && !plan.vanished.contains(&change.address)
                && !applies.iter().any(|(said, _)| said.begun.contains(&change.address))
        };
        let lost: Vec<_> =
            creations().filter(is_new).filter(was_lost).map(|it| secrets.mask_address(&it.address)).collect();
        if !lost.is_empty() {
            let message = format!(
                "the plan of {} would create {} that its state had before this step, and that no apply removed",
                stack.id,
                count(lost.len(), "object")
            );
            let hint = format!(
                "The state has lost them. Restore it, then decide to go forward:\ntforch state list {}",
                shell_word(&stack.id)
            );
            findings.push(Finding::error(Code::ApplyInterrupted, message).stack(&stack.id).evidence(lost).hint(hint));
        }
        findings
    }
}

fn is_about(orphan: &Finding, stack: &Stack, address: &str) -> bool {
    orphan.stack.as_ref() == Some(&stack.id) && orphan.address.as_deref() == Some(address)
}

/// A local state that cannot be read is damaged. A remote one may only be out of reach.
fn is_lost(apply: &StartedApply, state: Option<&State>, stack: Option<&Stack>) -> bool {
    let is_local = stack.is_some_and(|stack| stack.location.local_path().is_some());
    apply.before.lineage.is_some() && state.map_or(is_local, |state| state.lineage.is_none())
}

/// The file in which an engine leaves a state that the backend would not take, from where `.tforch` is.
pub fn unsaved_state(project: &Project, stack: &Stack) -> Option<String> {
    let file = project.root.join(relative::join(&stack.dir, UNSAVED_STATE));
    Path::exists(&file).then(|| relative::of(&project.home, &file))
}

impl Window {
    /// A state that an apply of the way back could not save. It is the only record of that apply.
    pub(super) fn unsaved_on_way_back(&self) -> Option<String> {
        let mut files =
            walkdir::WalkDir::new(TforchDir::way_back(&self.shelf.folder).join("code")).into_iter().flatten();
        let file = files.find(|file| file.file_type().is_file() && file.file_name() == UNSAVED_STATE)?;
        Some(relative::of(&self.root, file.path()))
    }

    /// The stop of a run that recorded none. Of another runner's apply, the uploaded events are all that there is.
    pub(super) fn unexplained_end(&self, history: &WindowState) -> Finding {
        let mut steps = history.binding.iter().flat_map(|binding| &binding.steps);
        let applying = steps.find(|step| matches!(history.phase(&step.id), Phase::Applying { .. }));
        let log =
            applying.and_then(|step| history.step(&step.id).applies.pop()).map(|apply| self.shelf.log(&apply.log));
        let Some((step, said)) =
            applying.zip(log.filter(|log| EngineLog::is_copy_at(log)).map(|log| EngineLog::read(&log)))
        else {
            return Finding::error(
                Code::Interrupted,
                "the last run ended without recording why; it was probably killed",
            );
        };
        let done = said.completed.iter().map(|it| {
            format!(
                "done: {} {}{}",
                it.action,
                it.address,
                it.id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default()
            )
        });
        Finding::error(
            Code::ApplyInterrupted,
            format!("the runner that was applying {} is gone: its lease has run out", step.stack),
        )
        .stack(&step.stack)
        .step(&step.id)
        .evidence(said.in_flight.iter().map(|address| format!("in progress, outcome unknown: {address}")))
        .evidence(done)
        .hint("The next run applies nothing. It compares this with the state, and lists what that lacks.")
    }

    /// What a window that has ended without its change leaves for somebody to clear up.
    pub(super) fn leftovers(&self, history: &WindowState) -> Vec<Finding> {
        let unsaved = self.unsaved_on_way_back().map(|file| {
            Finding::warning(Code::Orphan, format!("{file} holds a state that the backend does not have"))
                .hint("Push it with `tforch state restore`, and then delete the file.")
        });
        let orphans = history.orphans.iter().map(|orphan| Finding { severity: Severity::Warning, ..orphan.clone() });
        orphans.chain(unsaved).collect()
    }
}
