//! Whether one state is as the code that it was last applied from describes it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::drift::DriftCheck;
use crate::checks::{EffectiveChanges, describe, describe_common};
use crate::executor::{Executor, Session};
use crate::finding::{Code, Finding, Result, error, join, warning};
use crate::graph::Stack;
use crate::journal::LastApply;
use crate::rehearsal::Rehearsed;
use crate::sandbox::BaseCheckout;
use crate::spec::WindowSpec;
use crate::tf::{Plan, PlanRequest};
use crate::window::records::Records;
use crate::window::tolerated::{show_tolerated, tolerances_of};

/// The code that a state has to match in order to be clean.
#[derive(Clone, Copy)]
pub enum CleanCode<'a> {
    Base(&'a BaseCheckout<'a>),
    WorkingTree,
    /// The working tree has the recorded code, and the rehearsal has planned it with no overlay.
    Rehearsed,
}

pub struct CleanCheck<'a> {
    pub executor: &'a dyn Executor,
    pub spec: &'a WindowSpec,
    pub records: &'a Records,
    pub stack: &'a Stack,
    pub rehearsed: Option<&'a Rehearsed<'a>>,
    pub lock: Option<Duration>,
}

impl CleanCheck<'_> {
    pub fn rehearsed_plan(&self) -> Option<&Plan> {
        Some(self.rehearsed?.conclusive(&self.stack.id)?.1)
    }

    /// The stack's record, if its base is the commit in that.
    pub fn record_at(&self, commit: &str) -> Option<Rc<LastApply>> {
        self.records.of(&self.stack.id).filter(|record| record.commit.as_deref() == Some(commit))
    }

    /// What speaks against the stack, and for a watched one the digests of its drift.
    pub async fn run(&self, clean: CleanCode<'_>) -> Result<(Vec<Finding>, Vec<String>)> {
        let Self { executor, spec, stack, .. } = *self;
        if executor.init(stack).await?.lacks_workspace {
            let hint = "Check its name in tforch.yaml. If it is to be created, give its step `new: true`.";
            return Err(error!(BaselineDirty, "the workspace of {stack} does not exist")
                .stack(&stack.id)
                .hint(hint)
                .into());
        }
        if stack.runs_remotely() {
            return Ok(Default::default());
        }
        let record = match clean {
            _ if !spec.goes_by_records() || !spec.has_step(&stack.id) => None,
            CleanCode::Base(base) => self.record_at(&base.commit),
            CleanCode::Rehearsed => self.records.of(&stack.id),
            CleanCode::WorkingTree => None,
        };
        let made = match self.plan(clean).await {
            // The recorded code may read an output or a variable that is gone. That is as with a commit that is gone.
            Err(failure) if record.is_some() && !failure.has(Code::LockHeld) && !failure.has(Code::Interrupted) => {
                return Ok((vec![unchecked(stack, failure.0)], Vec::new()));
            }
            made => made?,
        };
        let Some(plan) = made.as_ref().or(self.rehearsed_plan()) else { return Ok(Default::default()) };
        let tolerances = tolerances_of(Some(spec), stack);
        show_tolerated(executor.session(), stack, &tolerances, plan);
        let prefix = if let CleanCode::Base(base) = clean { base.path_prefix() } else { String::new() };
        let effective = tolerances.effective(plan);
        let effective = if prefix.is_empty() { effective } else { effective.without_moved_paths(&prefix) };
        if effective.is_empty() {
            return Ok(Default::default());
        }
        let has_state = executor.session().seen.borrow().get(&stack.id).is_some_and(|it| it.lineage.is_some());
        let finding = match record {
            Some(record) => self.drift_since(&record, plan, &effective).await?,
            None => Some(self.dirty(clean, &effective, has_state)),
        };
        Ok(match finding {
            Some(finding) if has_state && !spec.has_step(&stack.id) => {
                let message = format!("{} is watched, and its plan had changes before the window", stack.with_owners());
                let hint = "The window leaves them alone, and stops only if that plan changes. Tell its owners.";
                let finding = Finding::warning(Code::WatchedDrift, message).evidence(finding.evidence);
                let digests = effective.digests(&prefix, &executor.session().secrets.borrow());
                (vec![finding.stack(&stack.id).hint(hint)], digests)
            }
            Some(finding) if has_state && spec.reconciles(&stack.id) => {
                let reconciled =
                    warning!(Drift, "{} is brought back to its code, as you have asked", stack.with_owners());
                (vec![reconciled.stack(&stack.id).evidence(finding.evidence)], Vec::new())
            }
            finding => (Vec::from_iter(finding), Vec::new()),
        })
    }

    async fn plan(&self, clean: CleanCode<'_>) -> Result<Option<Plan>> {
        let request = PlanRequest::for_changes(BTreeMap::new(), self.lock);
        match clean {
            CleanCode::Rehearsed => Ok(None),
            // The base is a revision of this repository only.
            CleanCode::Base(base) if !self.stack.is_in_another_repository => {
                if !base.graph.stacks.contains_key(&self.stack.id) {
                    let finding = error!(UnknownBase, "there is no stack {} at {}", self.stack, base.short_commit());
                    return Err(finding.stack(&self.stack.id).hint("Correct its entry under `bases`.").into());
                }
                self.executor.plan_base(base, self.stack, &request).await.map(Some)
            }
            _ => self.executor.plan(self.stack, &request).await.map(Some),
        }
    }

    async fn drift_since(
        &self,
        record: &LastApply,
        plan: &Plan,
        effective: &EffectiveChanges<'_>,
    ) -> Result<Option<Finding>> {
        let Self { executor, records, stack, .. } = *self;
        let check = DriftCheck { executor, records, stack, record };
        let drift = check.drift(plan, effective, self.rehearsed_plan()).await?;
        let finding = error!(
            BaselineDirty,
            "{} has been changed outside its code, and this apply would undo that",
            stack.with_owners()
        );
        let consent = if self.spec.is_everyday() { "add --reconcile" } else { "give its step `reconcile: true`" };
        let hint = format!(
            "Find out who changed it. To keep the change, put it into the code. To undo it, {consent}. If it shows on every plan, list it under `tolerate`."
        );
        let mut evidence = describe_common(&drift, &executor.session().secrets.borrow());
        let is_certain = drift.iter().all(|it| it.is_seen_by_refresh);
        let files = if is_certain { Vec::new() } else { check.changed_files() };
        evidence.extend(
            (!is_certain && !stack.is_closed())
                .then(|| "the cause may also be a data source that gives another value".into()),
        );
        evidence.extend(
            (!files.is_empty()).then(|| format!("the cause may also be {}, which git does not hold", join(&files))),
        );
        Ok((!drift.is_empty()).then(|| finding.stack(&stack.id).evidence(evidence).hint(hint)))
    }

    fn dirty(&self, clean: CleanCode, effective: &EffectiveChanges, has_state: bool) -> Finding {
        let (stack, Session { sources, secrets, .. }) = (self.stack, self.executor.session());
        let hint = match clean {
            _ if !has_state => format!(
                "There is no state at {}. Check the backend, the account and the workspace; tforch migrates no state. If the stack was never applied, give its step `new: true`.",
                stack.location
            ),
            CleanCode::Base(_) => "That would ride along with your change. Have its owners apply or revert it first, or correct the base. If it shows on every plan, list it under `tolerate`.".into(),
            _ => "If this is your own change, name the revision before it with --base. Otherwise have its owners apply or revert it first.".into(),
        };
        let mut evidence = describe(effective, &secrets.borrow());
        let code = match clean {
            CleanCode::Base(_) if stack.is_in_another_repository => "its own checkout".into(),
            CleanCode::Base(base) => format!("its code at {}", base.short_commit()),
            _ => "the working tree".into(),
        };
        if let CleanCode::Base(base) = clean {
            evidence.extend(sources.untracked_configuration(stack));
            evidence.extend(base.ignored_code(&stack.id));
            let ignored = sources.ignored_inputs(stack).into_iter();
            evidence
                .extend(ignored.map(|file| format!("git ignores {file}, so the base is planned with it as it is now")));
        }
        let finding = error!(BaselineDirty, "{} is not clean: a plan of {code} has changes", stack.with_owners());
        finding.stack(&stack.id).evidence(evidence).hint(hint)
    }
}

fn unchecked(stack: &Stack, causes: Vec<Finding>) -> Finding {
    let evidence = causes.into_iter().flat_map(|cause| [cause.message].into_iter().chain(cause.evidence));
    warning!(
        BaselineUnchecked,
        "the code that {stack} was last applied from cannot be planned, so drift is not looked for"
    )
    .stack(&stack.id)
    .evidence(evidence)
    .hint("A change that was made outside the code would be undone, so read its plan.")
}
