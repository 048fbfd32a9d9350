//! When a stack's rehearsal makes a plan of its base needless.

use super::clean::CleanCheck;
use crate::executor::{CacheSlot, CachedPlan};
use crate::files::digest_of;
use crate::journal::LastApply;
use crate::project::StackInput;
use crate::tf::Plan;
use crate::window::records::{changed_inputs, stale_reads};
use crate::window::tolerated::tolerances_of;

pub enum Shortcut<'a> {
    /// Nothing can ride along.
    Clean,
    /// The rehearsal's plan is the one that the base would give.
    RehearsalIsBase,
    /// The base has to be planned. If that finds it clean, the slot may spare the next command the plan.
    None(Option<CacheSlot<'a>>),
}

impl<'a> Shortcut<'a> {
    pub async fn find(check: &CleanCheck<'a>, base: Option<&str>) -> Self {
        let CleanCheck { executor, spec, stack, .. } = *check;
        let (session, rehearsed) = (executor.session(), check.rehearsed.and_then(|it| it.conclusive(&stack.id)));
        let (Some(base), Some((outcome, plan))) = (base, rehearsed) else { return Self::None(None) };
        let record = check.record_at(base).filter(|_| spec.goes_by_records());
        // With no refresh that has found anything and no data source, only code, inputs and writes change a plan.
        let is_settled = stack.is_closed() && plan.drift.is_empty();
        let is_unwritten = |record: &LastApply| {
            let is_there =
                session.seen.borrow().get(&stack.id).is_some_and(|it| record.is_at(it.serial, it.lineage.as_ref()));
            is_there && record.unfinished.is_none() && !record.destroyed
        };
        if let Some(record) = &record {
            if tolerances_of(Some(spec), stack).effective(plan).is_empty() || (is_settled && is_unwritten(record)) {
                return Self::Clean;
            }
            if !outcome.is_overlaid && !record.uncommitted && !session.sources.may_differ_from(stack, base) {
                return Self::RehearsalIsBase;
            }
            return Self::None(None);
        }
        if spec.steps_of(&stack.id).next().is_some_and(|step| !step.vars.is_empty() || step.destroy) {
            return Self::None(None);
        }
        let is_recorded =
            check.records.of(&stack.id).is_some_and(|it| is_unwritten(&it) && vouches(check, &it, base, plan));
        if (is_settled && is_recorded) || (outcome.is_empty_today && !session.sources.may_differ_from(stack, base)) {
            return Self::Clean;
        }
        let tolerances: Vec<_> = spec.steps_of(&stack.id).flat_map(|step| &step.tolerate).collect();
        let given = (base, digest_of(&plan.state_reads), &stack.tolerances, tolerances);
        let slot = CacheSlot::open(executor, stack, CachedPlan::Baseline, &given).await;
        // A rehearsal that is newer than the base's plan may hold drift that came in between.
        match slot.as_ref().and_then(CacheSlot::read::<bool>).filter(|_| outcome.is_reused || is_settled) {
            Some(_) => Self::Clean,
            None => Self::None(slot),
        }
    }

    pub fn needs_base_plan(&self) -> bool {
        matches!(self, Self::None(_))
    }

    pub fn remember_clean(&self) {
        if let Self::None(Some(slot)) = self {
            slot.write(&true);
        }
    }
}

/// Whether the empty plan that ended the stack's last step was one of the base's code, with today's inputs and outputs.
fn vouches(check: &CleanCheck, record: &LastApply, base: &str, plan: &Plan) -> bool {
    let (session, stack) = (check.executor.session(), check.stack);
    let (changed, unsure) = changed_inputs(session.project, &session.sources, stack, record);
    let is_in_git = |input: &StackInput| matches!(input, StackInput::File(file) if session.sources.is_tracked(file));
    let has_its_code = match record.commit.as_deref() == Some(base) && !record.uncommitted {
        true => changed.iter().all(is_in_git),
        false => changed.is_empty() && !session.sources.may_differ_from(stack, base),
    };
    let has_secret_input =
        stack.variables.iter().any(|(name, it)| it.secret || crate::graph::is_credential(&name.to_lowercase()));
    let reads_outside = stack.references.iter().any(|reference| reference.producers().is_empty());
    let is_plain =
        record.inputs.is_some() && !record.had_vars && !record.had_tolerances && !has_secret_input && !reads_outside;
    let stale =
        stale_reads(session.project, check.records, record, &stack.id, &plan.state_reads, &session.secrets.borrow());
    has_its_code && unsure.is_empty() && is_plain && stale.changed.is_empty() && stale.secrets.is_empty()
}
