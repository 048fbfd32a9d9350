//! Plans that can be applied: each in a folder, with the record of what it was made from.

use camino::Utf8Path;

use super::interface::Executor;
use super::plan_inputs::{Origin, PlanInputs};
use super::session::PreparedPlan;
use crate::files;
use crate::finding::Result;
use crate::graph::Stack;
use crate::tf::{Plan, PlanRequest};

/// Plans in the stack's own folder, and keeps the plan in `folder`.
pub async fn plan_into(
    executor: &dyn Executor,
    stack: &Stack,
    request: PlanRequest<'_>,
    folder: &Utf8Path,
) -> Result<(Plan, PlanInputs)> {
    files::create_private_dir(folder)?;
    // Another environment's plan must not overwrite an archive before its copy is made.
    let _reservation = executor.reserve(stack).await?;
    let began = fs_err::File::create(folder.join("began"))?.metadata()?.modified()?;
    let plan = executor.plan(stack, &PlanRequest { keep_in: Some(folder), ..request }).await?;
    let root = &executor.project().root;
    let origin = Origin { root, stack_dir: &executor.engine_dir(stack), began };
    let inputs = PlanInputs::record(&plan, executor.session().sources.fingerprint(stack), &origin, folder)?;
    Ok((plan, inputs))
}

/// Makes a stack's plan before its turn. It is used then if the session has started `writes` applies and commands.
pub async fn prepare_plan(
    executor: &dyn Executor,
    stack: &Stack,
    request: PlanRequest<'_>,
    writes: usize,
) -> Result<Plan> {
    let session = executor.session();
    let (home, at) = (session.own.scratch()?, jiff::Timestamp::now());
    let folder = home.path().join("plans").join(files::safe_name(&stack.id));
    let (plan, _) = plan_into(executor, stack, request, &folder).await?;
    let made = super::session::PlanTime { writes, at };
    session.prepared.borrow_mut().insert(stack.id.clone(), PreparedPlan { _home: home, folder, made });
    Ok(plan)
}
