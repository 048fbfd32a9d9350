//! One call of an engine in a given folder: its progress shown, its secrets learnt, and its failure explained.

use super::failures::explain;
use super::interface::Executor;
use super::progress::Work;
use super::session::Session;
use crate::finding::Result;
use crate::graph::Stack;
use crate::project::secret_sources;
use crate::tf::{Activity, EngineError, Plan, PlanRequest, State, Workdir};

pub async fn call<T>(
    session: &Session<'_>,
    workdir: &Workdir,
    stack: &Stack,
    work: Work,
    task: impl AsyncFnOnce(&mut dyn FnMut(Activity)) -> Result<T, EngineError>,
) -> Result<T> {
    session.watched(&stack.id, work.clone(), task).await.map_err(|error| explain(session, stack, workdir, &work, error))
}

pub async fn init_in(session: &Session<'_>, workdir: &Workdir, stack: &Stack) -> Result<()> {
    call(session, workdir, stack, Work::Init, async |report| workdir.init(report).await).await
}

pub async fn pull_in(session: &Session<'_>, workdir: &Workdir, stack: &Stack) -> Result<State> {
    let state = call(session, workdir, stack, Work::Pull, async |report| workdir.pull(report).await).await?;
    if state.lineage.is_none() {
        // On a full disk the engine's answer is lost, which looks just like having no state.
        session.own.ensure_room(0)?;
    }
    session.secrets.borrow_mut().learn_state(&session.project.graph, stack, &state);
    Ok(state)
}

pub async fn plan_in(
    executor: &dyn Executor,
    workdir: &Workdir,
    stack: &Stack,
    request: &PlanRequest<'_>,
) -> Result<Plan> {
    let session = executor.session();
    session.secrets.borrow_mut().learn_variables(stack, &request.variables);
    let planned = session.watched(&stack.id, Work::Plan, async |report| workdir.plan(request, report).await).await;
    if let Ok(plan) = &planned {
        session.secrets.borrow_mut().learn_plan(&session.project.graph, stack, plan);
    }
    // A plan holds its direct producers' outputs. An error does not, and neither says what those were made from.
    let shows_values = planned.as_ref().is_ok_and(|plan| {
        let has_changes = !plan.changes.is_empty() || plan.rewritten_outputs().next().is_some();
        has_changes || !plan.drift.is_empty() || request.keep_in.is_some()
    });
    if shows_values || matches!(planned, Err(EngineError::Failed(_))) {
        let sources = Vec::from_iter(secret_sources(&session.project.graph, &stack.id, planned.is_ok()));
        executor.learn_secrets_of(&sources).await;
    }
    planned.map_err(|error| explain(session, stack, workdir, &Work::Plan, error))
}
