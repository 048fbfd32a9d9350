//! Where a window stands: what happened, where each state is, and what to type next. It comes from the journal alone.

use serde::Serialize;

use super::Window;
use super::binding::{bound_steps, notes_of};
use super::gate::PLAN_TEXT;
use super::next::NextCommand;
use super::options::RollbackPreview;
use super::stale_readers::{StaleConsumer, stale_readers};
use super::way_back::Direction;
use crate::files::{self, relative};
use crate::finding::{Code, Finding, Result, Severity};
use crate::graph::StackGraph;
use crate::journal::{ApplyOutcome, Decision, Halt, Journal, Phase, PinnedStep, PlanSummary, Rehearsal, WindowState};
use crate::project::Project;

#[derive(Serialize)]
pub struct WindowStatus {
    pub name: String,
    pub status: Status,
    pub needs_decision: bool,
    pub steps: Vec<StepRow>,
    pub states: Vec<StateStatus>,
    pub waiting: Option<Waiting>,
    /// The step that its owner is to apply.
    pub waiting_for_owner: Option<String>,
    /// Once every step is done, the stacks that the closing audit has not passed yet.
    pub unaudited: Vec<String>,
    pub decisions: Vec<DecisionMade>,
    pub next: Vec<NextCommand>,
    pub going_back: bool,
    /// At a stop, and in a window that was abandoned.
    pub stale_readers: Vec<StaleConsumer>,
    /// At a stop.
    pub back: Option<RollbackPreview>,
    /// The step at which it stopped.
    pub stopped_at: Option<String>,
    #[serde(skip)]
    pub notes: Vec<(String, String)>,
    #[serde(skip)]
    pub has_applied: bool,
    /// A run that was for one step, or for one plan, has done that much.
    #[serde(skip)]
    pub is_errand_done: bool,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    NotStarted,
    Running,
    Waiting,
    Stopped,
    Held,
    Complete,
    RolledBack,
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepStatus {
    Pending,
    Waiting,
    Running,
    Applied,
    Unchanged,
    Failed,
    Unknown,
}

#[derive(Serialize)]
pub struct StepRow {
    pub id: String,
    pub stack: String,
    pub status: StepStatus,
    pub serial_before: Option<u64>,
    pub serial_after: Option<u64>,
    pub approved_by: Option<String>,
}

#[derive(Serialize)]
pub struct StateStatus {
    pub stack: String,
    pub owners: Vec<String>,
    pub baseline_serial: Option<u64>,
    /// Where it was last seen.
    pub final_serial: Option<u64>,
    pub delta: Option<i64>,
    pub standing: String,
}

#[derive(Serialize)]
pub struct Waiting {
    pub step: String,
    pub approved_by: Option<String>,
    /// Those who have approved so far, whether or not they are enough.
    pub approvers: Vec<String>,
    #[serde(flatten)]
    pub plan: PlanSummary,
    /// The file with the engine's own rendering, from the root.
    pub full_plan: String,
    /// That file is in this checkout.
    #[serde(skip)]
    pub is_here: bool,
    /// At the first gate, where the window can still be left unopened.
    pub rehearsal: Option<Rehearsal>,
}

#[derive(Serialize)]
pub struct DecisionMade {
    pub decision: Decision,
    pub reason: String,
    pub by: String,
}

impl std::fmt::Display for StepStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl WindowStatus {
    /// The same standing with an audit's findings in place of a stop's.
    pub(super) fn audited(mut self, findings: Vec<Finding>) -> Self {
        for state in &mut self.states {
            state.standing = trouble(&findings, &state.stack).map_or(std::mem::take(&mut state.standing), String::from);
        }
        Self { findings, waiting: None, ..self }
    }
}

impl Window {
    pub fn status(&self) -> Result<WindowStatus> {
        let history = Journal::read(&self.shelf)?.into_history();
        // The owners are in the journal once the window has opened. Before that, they are worth a scan.
        let project = history.bound().is_none().then(|| Project::load(&self.root, &self.options, None).ok()).flatten();
        let standing =
            self.standing(&history, project.as_ref().map(|project| &project.graph), self.is_running(&history));
        let mut standing = self.with_way_back(standing, &history, None)?;
        if let Some(clash) = self.name_clash(&history) {
            // No command would take this runbook.
            standing.next.clear();
            standing.findings.push(Finding { severity: Severity::Warning, ..clash });
        }
        standing.findings.extend(self.doubt_of_lock().filter(|_| standing.status == Status::Running));
        Ok(standing)
    }

    /// Whether a run is at work, or an apply that has outlived its run.
    pub(super) fn is_running(&self, history: &WindowState) -> bool {
        let mut steps = history.binding.iter().flat_map(|binding| &binding.steps).map(|step| history.step(&step.id));
        let is_applying = steps.any(|step| {
            matches!(step.phase, Phase::Applying { .. })
                && step.applies.last().is_some_and(|apply| files::is_locked(&self.shelf.log(&apply.log)))
        });
        is_applying || (history.runner.is_some() && matches!(history.halt, Halt::None) && self.is_claimed())
    }

    pub(super) fn standing(&self, history: &WindowState, graph: Option<&StackGraph>, is_running: bool) -> WindowStatus {
        let (status, stopped_at, findings) = match &history.halt {
            _ if is_running => (Status::Running, None, Vec::new()),
            Halt::Complete => (Status::Complete, None, Vec::new()),
            Halt::RolledBack => (Status::RolledBack, None, self.leftovers(history)),
            Halt::Abandoned => (Status::Abandoned, None, self.leftovers(history)),
            Halt::Paused => (Status::Waiting, None, Vec::new()),
            Halt::Stopped { step, findings, held: true, .. } => (Status::Held, step.clone(), findings.clone()),
            Halt::Stopped { step, findings, .. } if history.has_applied() => {
                (Status::Stopped, step.clone(), findings.clone())
            }
            Halt::Stopped { findings, .. } => (Status::NotStarted, None, findings.clone()),
            Halt::None if history.has_applied() => (Status::Stopped, None, vec![self.unexplained_end(history)]),
            Halt::None => (Status::NotStarted, None, Vec::new()),
        };
        let binding = history.bound();
        let bound = binding.map_or_else(|| bound_steps(&self.runbook), |binding| binding.steps.clone());
        let first_unfinished =
            bound.iter().find(|step| history.phase(&step.id) != Phase::Finished).map(|step| step.id.clone());
        let step = |step: &PinnedStep| {
            let focus = if is_running && binding.is_some() { &first_unfinished } else { &stopped_at };
            let mut standing = step_standing(history, step, status, focus.as_ref() == Some(&step.id));
            if status == Status::NotStarted {
                (standing.status, standing.serial_after) = (StepStatus::Pending, None);
            }
            standing
        };
        let steps: Vec<_> = bound.iter().map(step).collect();
        let owners_of = |id: &str| {
            graph.and_then(|graph| graph.stacks.get(id)).map(|stack| stack.owners.clone()).unwrap_or_default()
        };
        let stacks: Vec<_> = match binding {
            Some(binding) => binding.stacks.iter().map(|stack| (stack.id.clone(), stack.owners.clone())).collect(),
            None => self.runbook.stacks().into_iter().map(|id| (id.to_owned(), owners_of(id))).collect(),
        };
        let state = |(stack, owners): (String, Vec<String>)| {
            let recorded = || self.runbook.baseline.get(&stack.clone().into()).map(|recorded| recorded.serial);
            let baseline_serial =
                if binding.is_some() { history.baseline.get(&stack).map(|mark| mark.serial) } else { recorded() };
            let is_in_doubt = steps.iter().any(|step| {
                step.stack == stack && matches!(history.phase(&step.id), Phase::Applying { .. } | Phase::Ended { .. })
            });
            let expected = history.expected.get(&stack).filter(|_| binding.is_some() && !is_in_doubt);
            let seen =
                history.seen.get(&stack).filter(|seen| !is_in_doubt || Some(*seen) != history.expected.get(&stack));
            let final_serial = seen.or(expected).map(|mark| mark.serial);
            let delta = baseline_serial.zip(final_serial).map(|(from, to)| to as i64 - from as i64);
            let standing = describe_state(history, &steps, &findings, &stack);
            StateStatus { stack, owners, baseline_serial, final_serial, delta, standing }
        };
        let waiting = history.at_gate().map(|(step, plan)| Waiting {
            step: step.into(),
            approved_by: history
                .step(step)
                .approval
                .filter(|(digest, _)| {
                    *digest == plan.digest && history.step(step).approvers(digest).len() >= plan.approvals_needed
                })
                .map(|(_, by)| by),
            approvers: history.step(step).approvers(&plan.digest),
            plan: plan.clone(),
            rehearsal: history.rehearsal.clone().filter(|_| !history.has_applied()),
            is_here: self.plan_folder(step).join(PLAN_TEXT).exists(),
            full_plan: relative::of(&self.root, &self.plan_folder(step).join(PLAN_TEXT)),
        });
        let waiting_for_owner = bound
            .iter()
            .map(|step| step.id.clone())
            .find(|id| status == Status::Waiting && history.phase(id) == Phase::HandedOver);
        let is_closing = history.has_only_audit_left() && !history.is_closed();
        let unaudited =
            stacks.iter().map(|(id, _)| id.clone()).filter(|id| is_closing && !history.audited.contains(id)).collect();
        let is_forward = history.way_back.is_none() && self.back_to.is_none();
        let at_stop = binding.filter(|_| is_forward && matches!(status, Status::Stopped | Status::Held));
        let left_behind = at_stop.or(binding.filter(|_| is_forward && status == Status::Abandoned));
        let back = at_stop.map(|binding| self.back_outlook(history, binding));
        let direction = match is_forward {
            true => Direction::Forward { can_go_back: back.as_ref().is_some_and(|back| back.possible) },
            false => Direction::Back { has_begun: true },
        };
        let mut standing = WindowStatus {
            waiting_for_owner,
            unaudited,
            is_errand_done: false,
            going_back: !is_forward,
            stale_readers: left_behind.map(|binding| stale_readers(history, binding)).unwrap_or_default(),
            back,
            name: self.runbook.name.value.clone(),
            status,
            needs_decision: history.needs_decision(),
            states: stacks.into_iter().map(state).collect(),
            steps,
            next: Vec::new(),
            waiting,
            decisions: history
                .decisions
                .iter()
                .cloned()
                .map(|(decision, reason, by)| DecisionMade { decision, reason, by })
                .collect(),
            stopped_at,
            notes: notes_of(&self.runbook).into_iter().map(|(label, text)| (label.into(), text.into())).collect(),
            has_applied: history.has_applied(),
            findings,
        };
        standing.next = self.next_commands(&standing, history, direction);
        standing
    }
}

/// `is_focus` marks the step that is running, or at which the window stopped.
fn step_standing(history: &WindowState, bound: &PinnedStep, window: Status, is_focus: bool) -> StepRow {
    let step = history.step(&bound.id);
    let status = match step.phase {
        Phase::Finished if step.applies.is_empty() => StepStatus::Unchanged,
        Phase::Finished => StepStatus::Applied,
        _ if is_focus && window == Status::Running => StepStatus::Running,
        Phase::Applying { .. } | Phase::Ended { outcome: ApplyOutcome::CutShort, .. } => StepStatus::Unknown,
        Phase::Ended { outcome: ApplyOutcome::Failed, .. } => StepStatus::Failed,
        _ if is_focus && history.needs_decision() => StepStatus::Failed,
        Phase::Ended { .. } | Phase::Accounted if step.has_failed => StepStatus::Failed,
        Phase::Ended { .. } | Phase::Accounted => StepStatus::Applied,
        Phase::HandedOver => StepStatus::Waiting,
        Phase::Pending if history.at_gate().is_some_and(|(id, _)| id == bound.id) => StepStatus::Waiting,
        Phase::Pending => StepStatus::Pending,
    };
    let seen = history
        .seen
        .get(&bound.stack)
        .filter(|seen| matches!(step.phase, Phase::Ended { .. }) && Some(*seen) != history.expected.get(&bound.stack));
    let serial_after = seen.or(step.after.as_ref()).map(|mark| mark.serial);
    let serial_before = step.applies.first().map(|apply| apply.before.serial).or(serial_after);
    let approved_by = step.approval.filter(|_| !step.applies.is_empty()).map(|(_, by)| by);
    StepRow { id: bound.id.clone(), stack: bound.stack.clone(), status, serial_before, serial_after, approved_by }
}

fn describe_state(history: &WindowState, steps: &[StepRow], findings: &[Finding], stack: &str) -> String {
    let own: Vec<_> = steps.iter().filter(|step| step.stack == stack).collect();
    let is_done = |step: &&&StepRow| {
        matches!(step.status, StepStatus::Applied | StepStatus::Unchanged) && history.phase(&step.id) == Phase::Finished
    };
    let done = own.iter().filter(is_done).count();
    let progress = match own.iter().find(|step| !is_done(step)).map(|step| (step.status, history.step(&step.id))) {
        None if own.is_empty() => "watched".into(),
        None if own.iter().any(|step| step.status == StepStatus::Applied) => "applied".into(),
        None => "unchanged".into(),
        Some((StepStatus::Running, _)) => "in progress".into(),
        Some((_, step))
            if matches!(step.phase, Phase::Accounted | Phase::Ended { outcome: ApplyOutcome::Finished, .. }) =>
        {
            "applied, not verified".into()
        }
        Some((_, step)) if step.phase == Phase::HandedOver => "with its owner".into(),
        Some((_, step)) if matches!(step.phase, Phase::Applying { .. }) => "apply not yet checked".into(),
        Some((_, step)) if step.after.is_some() && step.phase == Phase::Pending && !step.applies.is_empty() => {
            "applied, not verified".into()
        }
        Some((_, step)) if !step.applies.is_empty() => "partly applied".into(),
        Some((StepStatus::Waiting, _)) => "plan waiting".into(),
        Some(_) if done > 0 => format!("{done} of {} steps done", own.len()),
        Some(_) => String::from("not applied"),
    };
    trouble(findings, stack).map_or(progress.clone(), |trouble| format!("{progress}; {trouble}"))
}

fn trouble(findings: &[Finding], stack: &str) -> Option<&'static str> {
    findings.iter().filter(|finding| finding.is_error() && finding.stack.as_deref() == Some(stack)).find_map(
        |finding| match finding.code {
            Code::ForeignWrite => Some("written by someone else"),
            Code::LineageChanged => Some("another state"),
            Code::LockHeld => Some("locked"),
            Code::BaselineDirty => Some("not clean"),
            Code::NotConverged => Some("plan not empty"),
            Code::NoAccess => Some("cannot be opened"),
            Code::PlanFailed => Some("cannot be planned"),
            _ => None,
        },
    )
}
