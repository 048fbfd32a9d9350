//! The part of the transition function for steps that apply no stack.

use jiff::Timestamp;

use super::{Phase, WindowState};
use crate::ids::StepId;
use crate::journal::event::{Event, PinnedInputs};
use crate::journal::task::{CommandOutcome, StartedCommand, TaskPhase};
use crate::spec::TaskKind;

impl WindowState {
    pub(super) fn advance_task(
        &mut self,
        id: &StepId,
        kind: TaskKind,
        event: Event,
        at: Timestamp,
    ) -> Result<(), String> {
        use TaskPhase::*;
        let is_repeatable = self.pinned_task(id).is_some_and(|task| task.repeatable);
        let is_confirmed = self.pinned_task(id).is_some_and(|task| self.task(id).approved_by(task).is_some());
        let task = self.tasks.entry(id.clone()).or_default();
        let is_due =
            matches!(task.phase, Pending | Waiting { .. }) || (is_repeatable && matches!(task.phase, Ended(_)));
        match (event, task.phase, kind) {
            (Event::WaitBegan { approvals_needed, .. }, ..) if is_due => {
                (task.phase, task.approvals_needed) = (Waiting { since: at }, approvals_needed)
            }
            (Event::Approved { by, automatic: true, .. }, _, TaskKind::Run) if is_due => task.automatic = Some(by),
            (Event::Approved { digest, by, automatic: false, .. }, ..) if is_due => task.by_hand.push((digest, by)),
            (Event::CommandStarted { log, .. }, _, TaskKind::Run) if is_due => {
                task.runs.push(StartedCommand { log, outcome: None });
                task.phase = Running { since: at };
                self.reopen_tasks_after(id);
            }
            (Event::CommandEnded { outcome: CommandOutcome::NeverBegan, .. }, Running { .. }, _) => {
                task.runs.pop();
                task.phase = Pending;
            }
            (Event::CommandEnded { outcome, .. }, Running { .. }, _) => {
                task.runs.last_mut().into_iter().for_each(|run| run.outcome = Some(outcome));
                task.phase = Ended(outcome);
                if outcome == CommandOutcome::Succeeded {
                    self.finish_task(id);
                }
            }
            (Event::StepFinished { .. }, Waiting { .. }, TaskKind::Wait) => self.finish_task(id),
            (Event::StepFinished { .. }, Waiting { .. }, TaskKind::Manual) if is_confirmed => {
                self.finish_task(id);
                self.reopen_tasks_after(id);
            }
            (_, phase, _) => return Err(format!("it cannot happen to a `{kind}` step that is {phase:?}")),
        }
        Ok(())
    }

    /// Until its first apply a window is rehearsed afresh with each run, so the latest rehearsal may be one that nobody saw.
    pub(super) fn note_shown_commands(&mut self, event: &Event) {
        let Event::Approved { step, automatic: false, .. } = event else { return };
        if !self.has_applied() && self.pinned_task(step).is_none_or(|task| task.kind != TaskKind::Manual) {
            let shown =
                self.rehearsal.iter().flat_map(|it| &it.tasks).filter_map(|(_, task)| self.pinned_task(&task.id));
            self.shown_commands = shown.map(|task| task.short_digest()).collect();
        }
    }

    /// A plan that was saved before this step was done says nothing of the world after it.
    pub(super) fn finish_task(&mut self, id: &StepId) {
        let by = self.pinned_task(id).and_then(|pinned| self.task(id).approved_by(pinned));
        let task = self.tasks.entry(id.clone()).or_default();
        (task.phase, task.finished_by) = (TaskPhase::Finished, by);
        self.steps.values_mut().filter(|step| step.phase == Phase::Pending).for_each(|step| step.plan = None);
    }

    /// A wait or a person's work counts only if it came after the applies, commands and manual steps above it.
    pub(super) fn reopen_tasks_after(&mut self, id: &StepId) {
        let Some(pinned) = self.pinned.as_ref().filter(|pinned| !pinned.tasks.is_empty()) else { return };
        let position = pinned.order().iter().position(|(other, _)| *other == id);
        for task in pinned.tasks.iter().filter(|task| Some(task.position) > position && task.kind != TaskKind::Run) {
            self.tasks.remove(&task.id);
        }
    }

    /// Before the window is pinned afresh. What was done under an id counts only while it names the same kind of step, and
    /// until the window has begun only while the step is the very same.
    pub(super) fn keep_tasks_of(&mut self, new: &PinnedInputs) {
        let (has_applied, old) = (self.has_applied(), self.pinned.as_ref().map_or(&[][..], |it| &it.tasks));
        self.tasks.retain(|id, _| {
            let [old, new] = [old, &new.tasks].map(|tasks| tasks.iter().find(|task| task.id == id));
            old.zip(new).is_some_and(|(old, new)| old.kind == new.kind && (has_applied || old.digest == new.digest))
        });
    }

    /// After a decision to resume, a command that has not ended well is run again, under a new approval.
    pub(super) fn retry_commands(&mut self) {
        for task in self.tasks.values_mut().filter(|task| matches!(task.phase, TaskPhase::Ended(_))) {
            (task.phase, task.by_hand, task.automatic) = Default::default();
        }
    }
}
