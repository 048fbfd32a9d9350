//! The command of a `run` step: recorded before it starts, run at most once, and followed by whichever run is there.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use camino::Utf8Path;
use jiff::Timestamp;
use serde_json::Value as Json;

use super::approve_window::ask;
use super::context::Context;
use super::rules::check_hours;
use super::snapshot::check_states;
use crate::executor::{Answer, CommandRequest, Executor, Progress, Question, Work, follow_command};
use crate::files::{self, relative};
use crate::finding::{Code, Failure, Finding, Result, error};
use crate::graph::Stack;
use crate::ids::StepId;
use crate::journal::{CommandOutcome, Event, PinnedTask, TaskPhase};
use crate::project::Project;
use crate::spec::Task;
use crate::tf::{Detached, Notes};
use crate::window::pins::{code_differences, identity_difference, script_differences};
use crate::window::schedule::StepStage;
use crate::window::state_digests::pull_unmoved;

/// What a step's command is given. Outputs reach it through a file, so that no value is ever read as shell code.
pub struct CommandSetting<'a> {
    pub stack: Option<&'a Stack>,
    variables: Vec<(&'static str, OsString)>,
}

impl<'a> CommandSetting<'a> {
    /// It fails if the stack's account is another, or its state has moved.
    pub async fn prepare(cx: &Context<'_>, executor: &'a dyn Executor, task: &Task, folder: &Utf8Path) -> Result<Self> {
        let mut variables =
            vec![("TFORCH_WINDOW", cx.spec.name.as_str().into()), ("TFORCH_STEP", task.id.as_str().into())];
        executor.learn_secrets_of(&Vec::from_iter(known_stacks(cx, executor))).await;
        let Some(id) = task.stack() else { return Ok(Self { stack: None, variables }) };
        let graph = &executor.project().graph;
        let stack = graph.stacks.get(id).ok_or_else(|| graph.unknown_stack(id))?;
        let identity = executor.identity(stack).await?;
        cx.fail_on_errors(cx.state().pinned_stack(id).and_then(|it| identity_difference(it, identity.as_deref())))?;
        let state = pull_unmoved(cx.window, executor, stack, cx.expected(id).as_ref()).await?;
        let outputs: Json = state.outputs.iter().map(|(name, output)| (name, output.value.clone())).collect();
        let file = folder.join("outputs.json");
        files::create_private_dir(folder)?;
        files::write_whole(&file, outputs.to_string().as_bytes(), 0o600)?;
        variables.extend([
            ("TFORCH_STACK", id.as_str().into()),
            ("TFORCH_ENGINE", executor.engine(stack)?.program.as_os_str().into()),
            ("TFORCH_OUTPUTS", file.into()),
        ]);
        Ok(Self { stack: Some(stack), variables })
    }

    pub fn variables(&self) -> Vec<(&str, &OsStr)> {
        self.variables.iter().map(|(name, value)| (*name, value.as_os_str())).collect()
    }
}

/// The opened stacks that this executor's code has.
fn known_stacks<'a>(cx: &Context<'a>, executor: &dyn Executor) -> impl Iterator<Item = &'a crate::ids::StackId> {
    cx.opened_stacks().into_iter().filter(|id| executor.project().graph.stacks.contains_key(*id))
}

/// An `undo` runs in the working tree, since the base has neither its script nor perhaps its stack.
async fn in_working_tree<T>(cx: &Context<'_>, work: impl AsyncFnOnce(&dyn Executor) -> Result<T>) -> Result<T> {
    if !cx.spec.is_rollback() {
        return work(cx.executor).await;
    }
    let project = Project::load(&cx.window.root, &cx.window.options, cx.spec.rules.engine.as_deref())?;
    work(&cx.window.lasting_executor(&project, "work/undo", cx.session.observer)?).await
}

pub async fn run_command(cx: &Context<'_>, task: &Task, pinned: &PinnedTask, script: &str) -> Result<StepStage> {
    if !approve(cx, pinned).await? {
        return Ok(StepStage::Waiting);
    }
    check_hours(cx)?;
    // What cannot be undone must not begin while a later step is sure to be stopped.
    cx.fail_on_errors(cx.with_pinned(|pinned| code_differences(cx.session, pinned, |id| cx.opens(id)))?)?;
    cx.fail_on_errors(script_differences(cx.session, &cx.state()))?;
    check_states(cx).await?;
    let (step, location) = (&pinned.id, &cx.window.location);
    let log = location.log(&format!("{:03}-{}.log", cx.state().records + 1, files::safe_name(step)));
    let (log, folder) = (relative::of(&cx.window.root, &log), &location.command_folder(log.as_str()));
    let attempt = async |executor: &dyn Executor| {
        // A run that was killed before its record may have left the folder.
        let _ = std::fs::remove_dir_all(folder);
        [folder, &location.folder.join("logs")].into_iter().try_for_each(files::create_private_dir)?;
        let setting = CommandSetting::prepare(cx, executor, task, folder).await?;
        let intent = async {
            cx.settle().await?;
            cx.session.fail_if_interrupted().await?;
            cx.record(Event::CommandStarted { step: step.clone(), log: log.clone() }).await?;
            // Only the runner whose record the store has taken may start it.
            cx.settle().await
        };
        let request = CommandRequest { script, stack: setting.stack, variables: &setting.variables(), folder };
        match executor.start_command(&request, Box::pin(intent)).await {
            Ok(command) => follow(cx, executor, pinned, command, false).await,
            Err(failure) if cx.state().running_command().is_none() => Err(failure),
            Err(failure) => {
                cx.record(Event::CommandEnded { step: step.clone(), outcome: CommandOutcome::NeverBegan }).await?;
                Err(failure)
            }
        }
    };
    let said = in_working_tree(cx, attempt).await;
    if cx.state().running_command().is_none() {
        let _ = std::fs::remove_dir_all(folder);
    }
    require_success(cx, pinned, said?)?;
    let blame = |finding: &mut Finding| {
        if finding.code == Code::ForeignWrite {
            finding.message = format!("{}, or the command of {step} did", finding.message);
            finding.hint =
                Some("If the command is meant to write that state, decide to resume. It is not run again.".into());
        }
    };
    check_states(cx).await.map(|_| StepStage::Verified).map_err(|failure| failure.amend(blame))
}

/// Once the window has begun, an unattended run goes through the commands that were shown with its first approval.
async fn approve(cx: &Context<'_>, task: &PinnedTask) -> Result<bool> {
    let (state, approvals_needed) = (|| cx.state().task(&task.id), cx.project.config.approvals.needed(false));
    let (step, is_waiting) = (&task.id, matches!(state().phase, TaskPhase::Waiting { .. }));
    let approval = |by, automatic| Event::Approved { step: step.clone(), digest: task.short_digest(), by, automatic };
    if approvals_needed == 0 && !cx.options.plan_only && state().approved_by(task).is_none() {
        if cx.options.auto_approve {
            return cx
                .record(approval(format!("{} (--auto-approve)", cx.project.operator()), true))
                .await
                .map(|()| true);
        } else if cx.state().has_applied()
            && cx.state().shown_commands.contains(&task.short_digest())
            && !is_waiting
            && !cx.may_ask_for_approval()
        {
            return Ok(true);
        }
    }
    if !is_waiting || state().approvals_needed != approvals_needed {
        cx.record(Event::WaitBegan { step: step.clone(), approvals_needed }).await?;
    }
    if state().approved_by(task).is_none() && !cx.options.plan_only && cx.may_ask_for_approval() {
        cx.session.notify(Progress::Task(task));
        if ask(cx, Question::Command(step)).await? == Answer::Apply {
            return cx
                .record(approval(cx.project.operator(), false))
                .await
                .map(|()| state().approved_by(task).is_some());
        }
    }
    let by = state().approved_by(task).filter(|_| !cx.options.plan_only);
    by.iter().for_each(|by| cx.session.notify(Progress::Approved { by }));
    Ok(by.is_some())
}

/// Waits for a command that an earlier run left behind, and stops the window if that one did not end well.
pub async fn rejoin_command(cx: &Context<'_>, step: &StepId) -> Result<()> {
    let state = cx.state();
    let (Some(task), Some(run)) = (state.pinned_task(step), state.task(step).runs.pop()) else { return Ok(()) };
    let mut said = Vec::new();
    if state.running_command().is_some() {
        let folder = cx.window.location.command_folder(&run.log);
        let rejoin = async |executor: &dyn Executor| {
            let own = task.stack.iter().filter(|id| executor.project().graph.stacks.contains_key(*id));
            executor.learn_secrets_of(&Vec::from_iter(known_stacks(cx, executor).chain(own))).await;
            follow(cx, executor, task, Detached::adopt(folder.clone()), true).await
        };
        said = in_working_tree(cx, rejoin).await?;
        let _ = std::fs::remove_dir_all(folder);
    }
    match require_success(cx, task, said) {
        Err(failure) if task.repeatable && !cx.session.interrupt.is_requested().await => {
            let again = |it: Finding| it.into_warning().hint("It is `repeatable`, so it is run again.");
            cx.fail_on_errors(failure.0.into_iter().map(again))
        }
        result => result,
    }
}

/// Records its end, and gives its last lines.
async fn follow(
    cx: &Context<'_>,
    executor: &dyn Executor,
    task: &PinnedTask,
    command: Detached,
    is_rejoined: bool,
) -> Result<Vec<String>> {
    let mut state = cx.state().task(&task.id);
    let (TaskPhase::Running { since }, Some(run)) = (state.phase, state.runs.pop()) else { return Ok(Vec::new()) };
    let taken = Duration::try_from(Timestamp::now().duration_since(since)).unwrap_or_default();
    let time_left = task.limit.map(|limit| Duration::from_millis(limit).saturating_sub(taken));
    let (work, log) = (Work::Task { command: task.text.clone(), is_rejoined }, cx.window.location.log(&run.log));
    let mask = |text: &str| match cx.spec.is_rollback() {
        true => cx.session.mask(&executor.session().mask(text)),
        false => cx.session.mask(text),
    };
    let (notes, said) = follow_command(cx.session, (command, work), time_left, &log, &mask).await;
    cx.record(Event::CommandEnded { step: task.id.clone(), outcome: outcome(&notes) }).await.map(|()| said)
}

fn outcome(notes: &Notes) -> CommandOutcome {
    match notes.exit {
        _ if notes.timed_out => CommandOutcome::TimedOut,
        _ if notes.interrupted => CommandOutcome::Interrupted,
        Some(0) => CommandOutcome::Succeeded,
        // Programs such as ssh use the codes beyond those of the signals.
        Some(code @ 129..=192) => CommandOutcome::Killed(code - 128),
        Some(code) => CommandOutcome::Exited(code),
        None => CommandOutcome::Unknown,
    }
}

fn require_success(cx: &Context<'_>, task: &PinnedTask, said: Vec<String>) -> Result<()> {
    let (mut state, id) = (cx.state().task(&task.id), &task.id);
    let TaskPhase::Ended(outcome) = state.phase else {
        cx.session.notify(Progress::TaskDone("it exited with 0"));
        return Ok(());
    };
    let limit = humantime::format_duration(Duration::from_millis(task.limit.unwrap_or_default()));
    let finding = match outcome {
        CommandOutcome::Exited(code) => error!(CommandFailed, "the command of {id} exited with {code}"),
        CommandOutcome::TimedOut => {
            error!(CommandFailed, "the command of {id} did not end within {limit}, and was stopped")
        }
        CommandOutcome::Killed(signal) => error!(CommandInterrupted, "the command of {id} died of the signal {signal}"),
        CommandOutcome::Interrupted => error!(CommandInterrupted, "the command of {id} was stopped by a signal"),
        _ => error!(CommandInterrupted, "the command of {id} was started, and how it ended is not known"),
    };
    let log = state.runs.pop().map(|run| run.log).unwrap_or_default();
    let place = match cx.window.location.log(&log).metadata().is_ok_and(|it| it.len() > 0) {
        true => format!(" Its output is in {log}."),
        false if outcome == CommandOutcome::Unknown && cx.window.location.is_shared() => {
            " If another runner started it, it may still be running there.".into()
        }
        false => String::new(),
    };
    let next = if task.repeatable {
        "It is `repeatable`, so the next run tries it again."
    } else {
        "Find out what it has done before you decide."
    };
    let finding = finding.step(id).at(&cx.spec.task(id).map(|task| cx.spec.place(task.id.line))).evidence(said);
    Err(Failure::from(finding.hint(format!("It may have done a part of its work.{place} {next}"))))
}
