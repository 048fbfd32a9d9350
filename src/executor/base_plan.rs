//! Planning the code that a stack had at the base against its real state.

use super::calls::plan_in;
use super::engine_pins::init_earlier_code;
use super::engines::Engines;
use super::redirection::{check_redirection, redirect, values_in_use};
use crate::finding::{Code, Result};
use crate::graph::Stack;
use crate::sandbox::BaseCheckout;
use crate::tf::{Plan, PlanRequest, Setup};

/// Plans the code that `stack` had at base against the state that it has at head.
pub async fn plan_base(
    engines: &Engines<'_>,
    base: &BaseCheckout<'_>,
    stack: &Stack,
    request: &PlanRequest<'_>,
) -> Result<Plan> {
    let then = &base.graph.stacks[&stack.id];
    let (dir, has_moved) = (base.root().join(&then.dir), then.dir != stack.dir);
    // A path in the backend's settings holds only in its own folder. The state is the same, or the id would not be.
    let keeps_backend = has_moved && then.location.is_known();
    let backend_values = match then.unit {
        // Its settings are computed from its own folder, which here is a private one.
        Some(_) => Some(values_in_use(engines, stack).await?),
        None if keeps_backend => None,
        None => redirect(engines, &dir, then, stack).await?,
    };
    let is_redirected = backend_values.is_some();
    let (at_base, mut at_head) = (engines.engine_setup(then)?, engines.engine_setup(stack)?);
    if keeps_backend {
        at_head.backend_files = then.settings.backend_files.iter().map(|file| base.root().join(file)).collect();
        at_head.backend_values = at_base.backend_values.clone();
        at_head.workspace = at_base.workspace.clone();
        at_head.names_default_state_file = at_base.names_default_state_file;
        at_head.local_backend_block = at_base.local_backend_block.clone();
    }
    // The credentials are today's, and the variables are those of the base.
    let is_variable = |name: &String| name.starts_with("TF_VAR_");
    at_head.environment.retain(|name, _| !is_variable(name));
    at_head.environment.extend(at_base.environment.into_iter().filter(|(name, _)| is_variable(name)));
    let setup = Setup {
        var_files: then.settings.var_files.iter().map(|file| base.root().join(file)).collect(),
        vars: at_base.vars,
        needs_variables_early: at_base.needs_variables_early,
        backend_values: backend_values.unwrap_or(at_head.backend_values),
        provider_cache: at_base.provider_cache,
        unit: engines.unit(&base.graph, base.root(), then)?,
        ..at_head
    };
    let private = engines.session.own.scratch()?;
    let planned = async {
        let workdir = engines.open(stack, dir, private.path().into(), setup).await?;
        if is_redirected {
            init_earlier_code(&engines.session, &workdir, stack).await?;
            check_redirection(engines, &workdir, stack)?;
        } else if has_moved || !engines.inherits_init(&workdir, stack)? {
            init_earlier_code(&engines.session, &workdir, stack).await?;
        }
        plan_in(engines, &workdir, stack, request).await
    };
    planned.await.map_err(|mut failure| {
        for finding in failure.0.iter_mut().filter(|finding| matches!(finding.code, Code::NoAccess | Code::PlanFailed)) {
            finding.message = format!("{} at the base, {}", finding.message, base.short_commit());
            finding.evidence.extend(engines.session.sources.untracked_configuration(stack));
            finding.evidence.extend(base.ignored_code(&stack.id));
            finding.hint = Some("The base must be the revision that this state was last applied from. If it is, fix what the engine reports.".into());
        }
        failure
    })
}
