//! A finished window that is run again says that it is complete only if its steps and inputs are still the same.

use super::Window;
use super::binding::{code_departures, runbook_departures};
use crate::executor::Workbench;
use crate::finding::{Code, Finding, Place, Result, join};
use crate::journal::{Halt, PinnedStack, WindowState};
use crate::spec::Step;
use crate::tf::PlanRequest;
use crate::window::baseline::tolerances_of;

impl Window {
    pub(super) async fn refuse_reuse(
        &self,
        bench: &Workbench<'_>,
        history: &WindowState,
        only: Option<&str>,
    ) -> Result<()> {
        let Some(binding) = &history.binding else { return Ok(()) };
        let is_wanted = |id: &str| only.is_none_or(|only| only == id);
        let departures = [runbook_departures(&self.runbook, binding), code_departures(bench, binding, is_wanted)];
        let mut evidence: Vec<_> = departures.into_iter().flatten().map(with_files).collect();
        if evidence.is_empty() && matches!(history.halt, Halt::Complete) {
            let stacks = binding.stacks.iter().filter(|it| is_wanted(&it.id) && self.runbook.has_step(&it.id));
            for found in bench.each(stacks, async |bound| self.unapplied_secrets(bench, bound).await).await {
                evidence.extend(found?);
            }
        }
        if evidence.is_empty() {
            return Ok(());
        }
        let message = format!("a finished window was named {}, and it had other steps, code or inputs", binding.name);
        Err(Finding::error(Code::WindowReused, message)
            .at(&Place::new(&self.runbook.source.name, self.runbook.name.line))
            .evidence(evidence)
            .hint("Give this runbook a new `name`, or write a new one with `tforch plan-window`.")
            .into())
    }

    /// A secret that differs may be a provider's token, and one that another checkout pinned cannot be compared at all.
    /// In both cases a plan tells whether anything is left to apply.
    async fn unapplied_secrets(&self, bench: &Workbench<'_>, bound: &PinnedStack) -> Result<Option<String>> {
        let stack = bench.project.stack(&bound.id);
        let doubtful = bench.sources.unverifiable(stack, &bound.fingerprint);
        if doubtful.is_empty() || stack.runs_remotely() {
            return Ok(None);
        }
        let variables = self.runbook.steps_of(&stack.id).next_back().map(Step::variables).unwrap_or_default();
        let plan = bench.plan(stack, &PlanRequest { variables, for_changes_only: true, ..Default::default() }).await?;
        let is_applied = tolerances_of(Some(&self.runbook), stack).effective(&plan).is_empty();
        Ok((!is_applied)
            .then(|| format!("{} may have changed, and the plan of {} is not empty", join(doubtful), stack.id)))
    }
}

fn with_files(departure: Finding) -> String {
    match departure.evidence.is_empty() {
        true => departure.message,
        false => format!("{}: {}", departure.message, join(departure.evidence)),
    }
}
