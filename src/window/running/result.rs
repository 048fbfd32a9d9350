//! What must hold once a step is applied: its state is accounted for, its promises are kept, and its plan is empty.

use futures_util::future::join;

use super::run::Run;
use crate::checks::describe;
use crate::executor::{Progress, Work};
use crate::finding::{Code, Finding, Place, Result};
use crate::journal::Phase;
use crate::tf::{Plan, PlanRequest, State};
use crate::window::baseline::{show_tolerated, tolerances_of};

impl Run<'_> {
    pub async fn check_result(&self, index: usize) -> Result<()> {
        let (step, stack) = self.step(index);
        let is_accounted = self.with_history(|history| history.phase(step.id()) == Phase::Accounted);
        let state = async {
            if is_accounted { self.look(stack).await.map(|look| look.state) } else { self.account(index).await }
        };
        self.bench.workdir(stack).await?;
        let (state, plan) = join(state, self.fresh_plan(index)).await;
        let state = state?;
        self.recall_outputs(step, &state);
        self.check_outputs(index, &state, &self.state_before_first_apply(step).unwrap_or_default())?;
        self.check_serial_delta(index, state.serial)?;
        // The words of a failed plan were masked before the new state had taught its secrets.
        let plan = match plan {
            Err(failure) if failure.has(Code::PlanFailed) => self.fresh_plan(index).await,
            plan => plan,
        };
        self.check_convergence(index, plan?).await?;
        self.verify(index).await
    }

    async fn fresh_plan(&self, index: usize) -> Result<Option<Plan>> {
        let (step, stack) = self.step(index);
        let request = PlanRequest {
            variables: step.variables(),
            lock: Some(self.runbook.lock_timeout()),
            keep_in: None,
            for_changes_only: true,
        };
        if stack.runs_remotely() { Ok(None) } else { self.bench.plan(stack, &request).await.map(Some) }
    }

    pub fn check_outputs(&self, index: usize, state: &State, earlier: &State) -> Result<()> {
        let mut changes = state.output_changes(earlier);
        // An output that is declared and null is in neither state.
        for name in self.step(index).1.outputs.keys() {
            changes.entry(name.to_string()).or_default();
        }
        let findings = self.with_checks(index, &self.dropped_reads()?, |checks| checks.outputs(&changes));
        self.bench.fail_on_errors(findings.into_iter().filter(Finding::is_error).collect())
    }

    pub fn check_serial_delta(&self, index: usize, serial: u64) -> Result<()> {
        let (step, stack) = self.step(index);
        let history = self.with_history(|history| history.step(step.id()));
        let delta = match (&history.applies[..], history.phase) {
            ([], _) => 0,
            ([only], Phase::Accounted) => serial.saturating_sub(only.before.serial),
            // A decision to go forward has accepted the serial as it is.
            _ => return Ok(()),
        };
        match step.expect.serial_delta.as_ref().filter(|expected| expected.value != delta) {
            None => Ok(()),
            Some(expected) => Err(Finding::error(
                Code::SerialDelta,
                format!("the serial of {} rose by {delta}, and its step expects {}", stack.id, expected.value),
            )
            .stack(&stack.id)
            .at(&Place::new(&self.runbook.source.name, expected.line))
            .hint("The state's content is as planned. A long apply, or Terraform on local state, saves more than once.")
            .into()),
        }
    }

    async fn check_convergence(&self, index: usize, plan: Option<Plan>) -> Result<()> {
        let ((_, stack), Some(plan)) = (self.step(index), plan) else { return Ok(()) };
        let noise = tolerances_of(Some(self.runbook), stack);
        show_tolerated(self.bench, stack, &noise, &plan);
        let effective = noise.effective(&plan);
        if effective.is_empty() {
            self.bench.observer.notify(Progress::Converged);
            return Ok(());
        }
        // If somebody has written in the meantime, that is the better explanation.
        self.look(stack).await?;
        Err(Finding::error(Code::NotConverged, format!("{} was applied, but a fresh plan still has changes", stack.id))
            .stack(&stack.id)
            .evidence(describe(&effective, &self.bench.secrets.borrow()))
            .hint("If this shows on every plan, list it under the step's `tolerate`. Going forward applies the stack once more.")
            .into())
    }

    pub async fn verify(&self, index: usize) -> Result<()> {
        let (step, stack) = self.step(index);
        for command in &step.verify {
            let workdir = self.bench.workdir(stack).await?;
            let session = workdir.users_session(&mut self.bench.waiting(stack)).await;
            let session = session.map_err(|error| self.bench.explain(stack, &Work::Plan, error))?;
            let prepare = |shell: &mut std::process::Command| {
                workdir.prepare(
                    &session,
                    shell
                        .env("TFORCH_WINDOW", &self.runbook.name.value)
                        .env("TFORCH_STEP", step.id())
                        .env("TFORCH_STACK", &stack.id)
                        .env("TFORCH_ENGINE", &workdir.engine().program),
                )
            };
            let refusal = self.bench.run_command(&stack.id, command, prepare).await;
            drop(session);
            workdir.distrust();
            if let Some(refusal) = refusal? {
                return Err(Finding::error(
                    Code::VerifyFailed,
                    format!("the check of {}{} failed: {}", stack.id, stack.owned_by(), refusal.how),
                )
                .stack(&stack.id)
                .at(&Place::new(&self.runbook.source.name, command.line))
                .evidence(self.bench.quote(&refusal))
                .hint("Find out whether the service is healthy. The check runs again when the window goes on.")
                .into());
            }
        }
        Ok(())
    }
}
