//! What to type next.

use super::model::{Liveness, NextCommand, WindowStatus};
use super::steps::Status;
use crate::finding::{Code, Finding};
use crate::ids::StackId;
use crate::journal::WindowState;
use crate::spec::{TaskKind, WindowSpec};
use crate::window::handle::CommandLine;

const EARLIER_CODE: &str = "Or, to have the same command apply the earlier code again";

/// `rollback` is present for the spec of one, and says whether it has started an apply.
pub fn next_commands(
    spec: &WindowSpec,
    commands: &CommandLine,
    status: &WindowStatus,
    state: &WindowState,
    rollback: Option<bool>,
) -> Vec<NextCommand> {
    let is_per_stack = state.is_per_stack || spec.rules.is_per_stack;
    let turn = spec.steps.iter().find(|step| !state.is_finished(step.id()));
    // A window that is run stack by stack goes on in that way.
    let spell = |(choice, purpose)| match (choice, turn) {
        (Choice::Run, _) if !is_per_stack => vec![NextCommand::new(commands.to("run"), purpose)],
        (Choice::Run, Some(step)) => vec![NextCommand::new(commands.with("run", "--step", step.id()), purpose)],
        (Choice::Run, None) => {
            let purpose = "To close the window, each with its own credentials";
            status.unaudited.iter().map(|id| NextCommand::new(commands.with("audit", "--stack", id), purpose)).collect()
        }
        (Choice::Plain(verb), _) => vec![NextCommand::new(commands.to(verb), purpose)],
        (Choice::Approve(digest), _) => vec![NextCommand::new(commands.with("approve", "--plan", digest), purpose)],
        (Choice::Confirm(step), _) => vec![NextCommand::new(commands.with("approve", "--step", step), purpose)],
        (Choice::Decide(word, in_json), _) => {
            let [command, in_json] =
                [word, in_json].map(|it| format!("{} {it} --reason \"...\"", commands.to("decide")));
            vec![NextCommand { command, in_json, purpose }]
        }
    };
    let is_preparing =
        is_per_stack && state.pinned.is_none() && matches!(status.status, Status::NotStarted | Status::Waiting);
    let first = preparations(spec, commands, state)
        .filter(|_| is_preparing)
        .map(|command| NextCommand::new(command, "First, each with its own credentials"));
    first.chain(choices(status, rollback, spec.is_everyday()).into_iter().flat_map(spell)).collect()
}

#[derive(Clone, Copy)]
enum Choice<'a> {
    Run,
    Plain(&'static str),
    Approve(&'a str),
    Confirm(&'a str),
    Decide(&'static str, &'static str),
}

/// The baselines and rehearsals that no runner has recorded yet.
fn preparations(spec: &WindowSpec, commands: &CommandLine, state: &WindowState) -> impl Iterator<Item = String> {
    let lacks_baseline = |id: &&StackId| state.baselines.get(*id).is_none_or(|it| !it.errors.is_empty());
    let lacks_rehearsal = |(at, _): &(usize, _)| {
        spec.steps.len() > 1 && state.rehearsed.get(at).is_none_or(|it| it.findings.iter().any(Finding::is_error))
    };
    let baselines =
        spec.stack_ids().into_iter().filter(lacks_baseline).map(|id| commands.with("baseline", "--stack", id));
    let steps = spec.applies().enumerate().filter(lacks_rehearsal);
    baselines.chain(steps.map(|(_, step)| commands.with("rehearse", "--step", step.id())))
}

fn choices(window: &WindowStatus, rollback: Option<bool>, is_everyday: bool) -> Vec<(Choice<'_>, &'static str)> {
    let (resume, roll_back) = (Choice::Decide("resume", "forward"), Choice::Decide("rollback", "back"));
    let abandon = (Choice::Decide("abandon", "abandon"), "Or, to close the window as it stands");
    let stopped_at = window.steps.iter().find(|step| Some(&step.id) == window.stopped_at.as_ref());
    let is_its_fault =
        window.findings.iter().any(|it| matches!(it.code, Code::CommandFailed | Code::CommandInterrupted));
    let failed_task = stopped_at.and_then(|step| step.task.as_ref()).map(|task| task.kind).filter(|_| is_its_fault);
    let skip = match rollback {
        Some(_) => (Choice::Decide("rollback --skip", "back --skip"), "Or, to take the step as done"),
        None => (Choice::Decide("resume --skip", "forward --skip"), "Or, to take the step as done"),
    };
    let has_only = |code| window.findings.iter().all(|finding| finding.code == code);
    match (window.status, &window.waiting, rollback) {
        (Status::Complete | Status::RolledBack | Status::Abandoned, ..) => Vec::new(),
        (Status::Running, ..) if window.liveness == Liveness::ApplyOnly => {
            vec![(Choice::Run, "To wait for the apply that is still running, and check it")]
        }
        (Status::Running, ..) if window.liveness == Liveness::CommandOnly => {
            vec![(Choice::Run, "To wait for the command that is still running, and go on")]
        }
        (Status::Running, ..) => vec![(Choice::Plain("status"), "To look again")],
        (_, Some(waiting), _) if waiting.manual.is_some() => match waiting.approved_by {
            None => vec![
                (Choice::Confirm(&waiting.step), "Once it is done, to confirm that"),
                (Choice::Run, "Then, to go on"),
            ],
            Some(_) => vec![(Choice::Run, "To go on")],
        },
        (_, Some(waiting), _) if waiting.approved_by.is_none() => {
            let purposes = match (waiting.run.is_some(), waiting.separate) {
                (true, true) => ["For somebody else to approve this command", "Then, to run it"],
                (true, false) => ["To approve this command", "Then, to run it"],
                (false, separate) => [
                    if separate { "For somebody else to approve this plan" } else { "To approve this plan" },
                    if is_everyday { "Then, to carry it out" } else { "Then, to apply it" },
                ],
            };
            [Choice::Approve(&waiting.plan.digest), Choice::Run].into_iter().zip(purposes).collect()
        }
        (_, Some(waiting), _) if waiting.run.is_some() => vec![(Choice::Run, "To run it")],
        (_, Some(_), _) => vec![(Choice::Run, "To apply it")],
        _ if window.waiting_for_owner.is_some() => {
            vec![(Choice::Run, "Once its owner has applied it, to check the result"), abandon]
        }
        _ if window.needs_decision => {
            let go_on = match rollback {
                _ if let Some(kind) = failed_task => {
                    let again = if kind == TaskKind::Run { "To have the command run again" } else { "To wait again" };
                    let decision = if rollback.is_some() { roll_back } else { resume };
                    vec![(decision, again), skip, (Choice::Run, "Then, to go on")]
                }
                Some(_) => vec![
                    (roll_back, "To accept the states as they then are"),
                    (Choice::Run, "Then, to go on with the rollback"),
                ],
                None if is_everyday => vec![
                    (resume, "To accept the states and the code as they then are"),
                    (Choice::Run, "Then, to go on with a new plan"),
                ],
                None => vec![
                    (resume, "To accept the states, code and runbook as they then are"),
                    (Choice::Run, "Then, to go on with a new plan"),
                ],
            };
            let can_roll_back = rollback.is_none() && window.rollback.as_ref().is_some_and(|it| it.possible);
            let purpose = match window.rollback.as_ref().is_some_and(|it| it.undoes.is_empty()) {
                _ if is_everyday => EARLIER_CODE,
                true => "Or, to have the next run undo what was done",
                false => "Or, to have the next run apply the base again",
            };
            let roll_back = can_roll_back.then_some((roll_back, purpose));
            let hold = (window.status != Status::Held)
                .then_some((Choice::Decide("hold", "hold"), "Or, to record that the window stays stopped for now"));
            go_on.into_iter().chain(roll_back).chain(hold).chain([abandon]).collect()
        }
        (Status::Stopped, ..) if failed_task.is_some() => {
            let can_roll_back = window.rollback.as_ref().is_some_and(|it| it.possible);
            let roll_back = can_roll_back.then_some((roll_back, "Or, to have the next run undo what was done"));
            [(Choice::Run, "To try it again"), skip].into_iter().chain(roll_back).chain([abandon]).collect()
        }
        (Status::Stopped, _, Some(false)) => vec![
            (Choice::Run, "Once that is fixed"),
            (roll_back, "Or, to plan the rollback again from the states as they now are"),
            (resume, "Or, to cancel the rollback and go on with the change"),
            abandon,
        ],
        (Status::NotStarted, ..) if window.findings.iter().any(|finding| finding.code == Code::ForeignWrite) => {
            let first = "Once you know what was written";
            if is_everyday {
                vec![(Choice::Run, first)]
            } else {
                vec![(Choice::Plain("baseline"), first), (Choice::Run, "Then")]
            }
        }
        (Status::NotStarted, ..) if window.findings.is_empty() => vec![(Choice::Run, "To open the window")],
        (Status::Waiting, _, Some(_)) => vec![(Choice::Run, "To roll back, with an approval at each step")],
        (Status::Stopped, _, None) if is_everyday && !has_only(Code::Interrupted) => {
            let can_roll_back = window.rollback.as_ref().is_some_and(|it| it.possible);
            let roll_back = can_roll_back.then_some((roll_back, EARLIER_CODE));
            [(Choice::Run, "Once that is fixed")].into_iter().chain(roll_back).chain([abandon]).collect()
        }
        _ if has_only(Code::Interrupted) => vec![(Choice::Run, "To go on")],
        _ => vec![(Choice::Run, "Once that is fixed")],
    }
}
