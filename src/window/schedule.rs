//! What a window does next. It is a pure function of the spec, the journal's state, and how far this process has come.
//!
//! A full run, one step, one stack's final check and a rollback differ only in the spec and the selection.

use crate::ids::{StackId, StepId};
use crate::journal::{Halt, Phase, WindowState};
use crate::spec::{ApplyStep, StepSpec, Task, WindowSpec};

/// What a `paused` record names in place of a step.
const FINAL_CHECK: &str = "the final check";

/// How much of the window a run is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection<Step = StepId, Stack = StackId> {
    #[default]
    All,
    /// The steps up to this one.
    Until(Step),
    /// This step, with no other stack opened.
    Step(Step),
    /// This stack's part of the final check.
    Audit(Stack),
}

/// A selection from the command line, whose names are not yet resolved.
pub type AsTyped = Selection<String, String>;

/// What holds for this process only. The journal does not say it, since no later process could rely on it.
#[derive(Debug, Default)]
pub struct Invocation {
    pub selection: Selection,
    pub stage: RunStage,
    /// `apply` or `destroy` has just selected the steps, so the window opens with them whatever it has applied.
    pub has_selected: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum RunStage {
    #[default]
    New,
    /// The journal has the record of this run's start.
    Started,
    /// The window has opened, and its rehearsal needs its one approval.
    Shown,
    /// The checks that come before any step have passed.
    Checked,
    InStep(StepId, StepStage),
    Audited,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepStage {
    /// Its code, account and backend have been checked. The journal's phase says the rest.
    Begun,
    /// Its plan has nothing to apply.
    Unchanged,
    /// Its plan has passed every check, and needs this many people's approval.
    Planned(usize),
    Approved,
    /// For an approval, or for its owner.
    Waiting,
    Verified,
}

#[derive(Debug)]
pub enum Next<'s> {
    Start,
    /// Follow an apply that an earlier run started, or report one that broke off.
    Rejoin(StepId),
    /// The same, for the command of a `run` step.
    RejoinCommand(StepId),
    /// Validate, take the baseline, rehearse, and pin the window's inputs.
    Open,
    /// Compare the present with what is pinned, and validate again.
    Recheck,
    /// Have the whole rehearsal approved.
    ApproveWindow,
    Apply(&'s ApplyStep, StepAction),
    /// Take a step that applies no stack, as far as it goes without a person.
    Task(&'s Task),
    /// The final check of the stacks that this run opens.
    Audit,
    Close,
    Pause(StepId),
    Halt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepAction {
    Begin,
    Plan,
    Approve,
    Apply,
    /// Leave the apply to the stack's owner.
    LeaveToOwner,
    AwaitOwner,
    Verify,
    VerifyUnchanged,
    Finish,
}

impl Selection {
    /// The window's stacks that may be opened, if not all may. That is one, or none for a step that has no stack.
    pub fn only<'s>(&'s self, spec: &'s WindowSpec) -> Option<&'s [StackId]> {
        let stack = match self {
            Self::All | Self::Until(_) => return None,
            Self::Step(id) => spec.steps.iter().find(|step| step.id() == id).and_then(StepSpec::stack),
            Self::Audit(stack) => Some(stack),
        };
        Some(stack.filter(|id| spec.stack(id).is_some()).map_or(&[], std::slice::from_ref))
    }

    /// Whether it is one step, and that is finished.
    pub fn is_finished(&self, state: &WindowState) -> bool {
        matches!(self, Self::Step(id) if state.is_finished(id))
    }
}

pub fn next<'s>(spec: &'s WindowSpec, state: &WindowState, run: &Invocation) -> Next<'s> {
    let selection = &run.selection;
    match run.stage {
        RunStage::New if state.is_closed() || state.needs_decision() => Next::Halt,
        // Until an apply starts, a step that had nothing to apply is taken again.
        RunStage::New if selection.is_finished(state) && state.has_applied() => Next::Halt,
        RunStage::New => Next::Start,
        _ if !matches!(state.halt, Halt::None) => Next::Halt,
        _ if let Some(step) = state.pinned_steps().find(|step| is_unsettled(state.phase(&step.id))) => {
            Next::Rejoin(step.id.clone())
        }
        _ if let Some(task) = state.running_command().or(state.broken_command()) => {
            Next::RejoinCommand(task.id.clone())
        }
        RunStage::Started if run.has_selected => Next::Open,
        RunStage::Shown => Next::ApproveWindow,
        RunStage::Started if state.has_applied() || !starts_at_the_top(spec, selection) => Next::Recheck,
        RunStage::Started => Next::Open,
        RunStage::Checked | RunStage::InStep(..) => next_of_steps(spec, state, run).unwrap_or(Next::Audit),
        RunStage::Audited
            if selection.only(spec).is_some() && spec.stacks.iter().any(|stack| !state.audited.contains(&stack.id)) =>
        {
            Next::Pause(FINAL_CHECK.into())
        }
        RunStage::Audited => Next::Close,
    }
}

fn is_unsettled(phase: Phase) -> bool {
    phase.is_applying() || phase.is_broken_off()
}

fn starts_at_the_top(spec: &WindowSpec, selection: &Selection) -> bool {
    match selection {
        Selection::All | Selection::Until(_) => true,
        Selection::Step(id) => spec.steps.first().is_some_and(|first| first.id() == id),
        Selection::Audit(_) => false,
    }
}

/// Nothing, once only the final check is left for this run.
fn next_of_steps<'s>(spec: &'s WindowSpec, state: &WindowState, run: &Invocation) -> Option<Next<'s>> {
    for (index, step) in spec.steps.iter().enumerate() {
        let (is_selected, is_last) = match &run.selection {
            Selection::All => (true, false),
            Selection::Until(id) => (true, id == step.id()),
            // The last step of a window with one stack has all the credentials that the final check needs.
            Selection::Step(id) => (id == step.id(), index + 1 < spec.steps.len() || spec.stacks.len() > 1),
            Selection::Audit(_) => (false, false),
        };
        let stage = match &run.stage {
            RunStage::InStep(id, stage) if id == step.id() => Some(*stage),
            _ => None,
        };
        let action = match (step, state.is_finished(step.id())) {
            _ if !is_selected => continue,
            (_, true) if !is_last => continue,
            (_, true) => None,
            (StepSpec::Apply(step), _) => {
                next_of_apply(step, state.phase(step.id()), stage).map(|it| Next::Apply(step, it))
            }
            (StepSpec::Task(task), _) => (stage != Some(StepStage::Waiting)).then_some(Next::Task(task)),
        };
        return Some(action.unwrap_or_else(|| Next::Pause(step.id().clone())));
    }
    None
}

/// Nothing, while the step waits for a person.
fn next_of_apply(step: &ApplyStep, phase: Phase, stage: Option<StepStage>) -> Option<StepAction> {
    let Some(stage) = stage else { return Some(StepAction::Begin) };
    Some(match (stage, phase) {
        (StepStage::Waiting, _) => return None,
        (StepStage::Verified, _) => StepAction::Finish,
        (StepStage::Begun, Phase::Pending) => StepAction::Plan,
        (StepStage::Begun, Phase::LeftToOwner) => StepAction::AwaitOwner,
        (StepStage::Begun, _) => StepAction::Verify,
        (StepStage::Unchanged, _) => StepAction::VerifyUnchanged,
        // An owner's pipeline has its own approval, unless the settings ask for one here.
        (StepStage::Planned(0) | StepStage::Approved, _) if step.is_owners() => StepAction::LeaveToOwner,
        (StepStage::Planned(_), _) => StepAction::Approve,
        (StepStage::Approved, _) => StepAction::Apply,
    })
}

/// A step's `vars` or its command may be secret, so only its id is shown.
impl std::fmt::Display for Next<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Apply(step, action) => write!(f, "{action:?}({:?})", step.id()),
            Self::Task(task) => write!(f, "Task({:?})", task.id.value),
            other => write!(f, "{other:?}"),
        }
    }
}
