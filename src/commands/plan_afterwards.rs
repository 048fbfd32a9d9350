//! The plan that shows where a repair has left a stack.

use crate::executor::Executor;
use crate::finding::Finding;
use crate::graph::Stack;
use crate::tf::{Plan, PlanRequest};

/// A plan after work that is already done, so that its failure is only a warning.
pub async fn plan_for_information(executor: &dyn Executor, stack: &Stack, findings: &mut Vec<Finding>) -> Option<Plan> {
    let plan = executor.plan(stack, &PlanRequest::default()).await;
    plan.map_err(|failure| findings.extend(failure.0.into_iter().map(Finding::into_warning))).ok()
}
