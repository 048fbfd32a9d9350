//! Planning the next step while this one is applied and verified. Applies stay one at a time.

use std::time::Duration;

use futures_util::future::{Either, LocalBoxFuture, select};

use super::context::Context;
use super::staleness::SavedPlan;
use crate::executor::prepare_plan;
use crate::graph::{Input, Usage};
use crate::ids::StepId;
use crate::journal::Phase;
use crate::spec::ApplyStep;
use crate::tf::{Action, PlanRequest};
use crate::window::schedule::{Selection, StepAction};

#[derive(Default)]
pub struct Lookahead<'a> {
    /// The step that has last been planned ahead.
    step: Option<&'a StepId>,
    running: Option<LocalBoxFuture<'a, ()>>,
}

impl<'a> Lookahead<'a> {
    /// Waits for this step's own plan, and starts the next step's as early as this action allows.
    pub async fn before(
        &mut self,
        cx: &'a Context<'_>,
        step: &ApplyStep,
        action: StepAction,
        saved: Option<&SavedPlan>,
    ) {
        if self.step == Some(step.id()) {
            self.finish().await;
        }
        let Some(next) = following(cx, step).filter(|next| self.step != Some(next.id())) else { return };
        let writes = match action {
            StepAction::Apply if saved.is_some_and(|saved| is_independent(cx, step, saved, next)) => {
                cx.session.writes.get() + 1
            }
            StepAction::Verify => cx.session.writes.get(),
            _ => return,
        };
        // A lock that is held, or any other fault, is for the step's own plan to wait for and to report.
        let (variables, lock) = (next.variables(), Some(Duration::ZERO));
        let request = PlanRequest { variables, lock, destroy: next.destroy, ..PlanRequest::default() };
        self.step = Some(next.id());
        self.running =
            Some(Box::pin(async move { drop(prepare_plan(cx.executor, cx.stack(next), request, writes).await) }));
    }

    /// Does work while the plan goes on.
    pub async fn beside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Some(running) = &mut self.running
            && let Either::Left((done, _)) = select(work.as_mut(), running).await
        {
            return done;
        }
        self.running = None;
        work.await
    }

    pub async fn finish(&mut self) {
        if let Some(running) = self.running.take() {
            running.await;
        }
    }
}

/// The step after this one, if this run goes straight on to it and nothing has to come before its plan.
fn following<'a>(cx: &Context<'a>, step: &ApplyStep) -> Option<&'a ApplyStep> {
    let next = cx.spec.steps.get(cx.spec.steps_before(step.id()).len() + 1)?.as_apply()?;
    let is_selected = match &cx.options.selection {
        Selection::All => true,
        Selection::Until(last) => last != step.id(),
        Selection::Step(_) | Selection::Audit(_) => false,
    };
    let (stack, state) = (cx.stack(next), cx.state());
    let is_wanted = is_selected && cx.project.options.jobs > 1 && !cx.project.config.plan_age().is_zero();
    // A command may be what waits for the service that the next plan reads.
    let is_next = step.verify.is_empty() && stack.guards.identity.is_none() && stack.dir != cx.stack(step).dir;
    let is_plain =
        !next.is_owners() && !stack.runs_remotely() && state.pinned_stack(&stack.id).is_some_and(|it| !it.provisional);
    // With no state pulled, the secrets that a plan may show are not known, and it might create a workspace.
    let is_familiar = cx.session.seen.borrow().get(&stack.id).is_some_and(|version| version.lineage.is_some());
    let is_fresh = state.phase(next.id()) == Phase::Pending && state.step(next.id()).plan.is_none();
    (is_wanted && is_next && is_plain && is_familiar && is_fresh).then_some(next)
}

/// Whether nothing that this apply does can reach the next step's plan: not through a state, a data source or a file, and not
/// by taking an object away.
fn is_independent(cx: &Context<'_>, step: &ApplyStep, saved: &SavedPlan, next: &ApplyStep) -> bool {
    let (stack, state) = (cx.stack(next), cx.state());
    let is_mild = |action: Action| matches!(action, Action::Create | Action::Update);
    let rehearsed = state.rehearsal.iter().flat_map(|it| &it.steps).find(|it| it.id == next.id() && it.conclusive);
    let states = || stack.references.iter().map(|it| &it.location).chain([&stack.location]);
    let is_state_path = |input: &Input| {
        input.usage == Usage::Mentioned && !input.opened && states().any(|it| it.local_path() == Some(&input.start))
    };
    stack.is_closed()
        && stack.inputs.iter().all(is_state_path)
        && stack.has_known_producers()
        && cx.project.graph.edge(&stack.id, step.stack()).is_none()
        && saved.plan.changes.iter().all(|change| is_mild(change.action) && !change.imports)
        && rehearsed
            .is_some_and(|it| it.changes.iter().all(|change| is_mild(change.line.action) && !change.line.imports))
}
