//! What to type next.

use serde::Serialize;

use super::Window;
use super::standing::{Status, WindowStatus};
use super::way_back::Direction;
use crate::finding::{Code, Finding};
use crate::journal::{Phase, WindowState};

#[derive(Serialize)]
pub struct NextCommand {
    pub command: String,
    pub purpose: &'static str,
}

impl Window {
    /// A window that is run stack by stack goes on in that way.
    pub(super) fn next_commands(
        &self,
        standing: &WindowStatus,
        history: &WindowState,
        direction: Direction,
    ) -> Vec<NextCommand> {
        let turn = self.runbook.steps.iter().find(|step| history.phase(step.id()) != Phase::Finished);
        let narrow = |next: NextCommand| match turn {
            _ if !(history.is_split || self.is_split) || next.command != self.command("run") => vec![next],
            Some(step) => vec![NextCommand { command: self.command_for("run", "--step", step.id()), ..next }],
            None => {
                let audit = |id: &String| NextCommand {
                    command: self.command_for("audit", "--stack", id),
                    purpose: "To close the window, each with its own credentials",
                };
                standing.unaudited.iter().map(audit).collect()
            }
        };
        let is_preparing = (history.is_split || self.is_split)
            && history.binding.is_none()
            && matches!(standing.status, Status::NotStarted | Status::Waiting);
        let is_examined = |id: &str| history.examined.get(id).is_some_and(|it| it.errors.is_empty());
        let baselines = self.runbook.stacks().into_iter().filter(|id| !is_examined(id));
        let is_rehearsed = |at: &usize| {
            self.runbook.steps.len() == 1
                || history.rehearsed.get(at).is_some_and(|it| !it.findings.iter().any(Finding::is_error))
        };
        let rehearsals =
            (0..self.runbook.steps.len()).filter(|at| !is_rehearsed(at)).map(|at| self.runbook.steps[at].id());
        let preparations = baselines
            .map(|id| self.command_for("baseline", "--stack", id))
            .chain(rehearsals.map(|id| self.command_for("rehearse", "--step", id)));
        let preparations = preparations
            .filter(|_| is_preparing)
            .map(|command| NextCommand { command, purpose: "First, each with its own credentials" });
        preparations.chain(self.choices(standing, direction).into_iter().flat_map(narrow)).collect()
    }

    fn choices(&self, standing: &WindowStatus, direction: Direction) -> Vec<NextCommand> {
        let WindowStatus { status, needs_decision, .. } = *standing;
        let (waiting, findings) = (standing.waiting.as_ref(), &standing.findings);
        let next =
            |verb: &str, rest: &str, purpose| NextCommand { command: format!("{}{rest}", self.command(verb)), purpose };
        let run = |purpose| next("run", "", purpose);
        let decide = |decision: &str, purpose| next("decide", &format!(" {decision} --reason \"...\""), purpose);
        let abandon = decide("abandon", "Or, to close the window as it stands");
        match (status, waiting, direction) {
            (Status::Complete | Status::RolledBack | Status::Abandoned, ..) => Vec::new(),
            (Status::Running, ..) if !self.is_claimed() => {
                vec![run("To wait for the apply that is still running, and check it")]
            }
            (Status::Running, ..) => vec![next("status", "", "To look again")],
            (_, Some(waiting), _) if waiting.approved_by.is_none() => {
                vec![
                    next("approve", &format!(" --plan {}", waiting.plan.digest), "To approve this plan"),
                    run("Then, to apply it"),
                ]
            }
            (_, Some(_), _) => vec![run("To apply it")],
            _ if standing.waiting_for_owner.is_some() => {
                vec![run("Once its owner has applied it, to check the result"), abandon]
            }
            _ if needs_decision => {
                let mut options = match direction {
                    Direction::Back { .. } => vec![
                        decide("back", "To accept the states as they then are"),
                        run("Then, to go on with the way back"),
                    ],
                    Direction::Forward { .. } => {
                        vec![
                            decide("forward", "To accept the states, code and runbook as they then are"),
                            run("Then, to go on with a new plan"),
                        ]
                    }
                };
                let can_go_back = direction == Direction::Forward { can_go_back: true };
                options.extend(can_go_back.then(|| decide("back", "Or, to have the next run apply the base again")));
                options.extend(
                    (status != Status::Held)
                        .then(|| decide("hold", "Or, to record that the window stays stopped for now")),
                );
                options.push(abandon);
                options
            }
            (Status::Stopped, _, Direction::Back { has_begun: false }) => vec![
                run("Once that is mended"),
                decide("back", "Or, to work the way back out again from the states as they now are"),
                decide("forward", "Or, to give the way back up and go on with the change"),
                abandon,
            ],
            (Status::NotStarted, ..) if findings.iter().any(|finding| finding.code == Code::ForeignWrite) => {
                vec![next("baseline", "", "Once you know what was written"), run("Then")]
            }
            (Status::NotStarted, ..) if findings.is_empty() => vec![run("To open the window")],
            (Status::Waiting, _, Direction::Back { .. }) => vec![run("To go back, with a gate at each step")],
            _ if findings.iter().all(|finding| finding.code == Code::Interrupted) => vec![run("To go on")],
            _ => vec![run("Once that is mended")],
        }
    }
}
