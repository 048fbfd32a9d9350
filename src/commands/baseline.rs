//! `baseline`: taking a runbook's baseline again.

use crate::executor::{Executor, Observer};
use crate::finding::{Code, Finding, Result};
use crate::spec::replace_baseline;
use crate::window::{Baseline, BaselineMode, BaselineRequest, Records, Window, check_out_base, lock_states, with_lock};

/// Takes the baseline again, and records it in the runbook if every stack is clean.
pub async fn retake_baseline(window: &Window, observer: &dyn Observer) -> Result<Baseline> {
    let (project, spec) = (window.project()?, &window.spec);
    let executor = window.executor(&project, observer)?;
    executor.engines_of(&spec.stack_ids())?;
    with_lock(window, async |lock, journal| {
        lock_states(window, lock).await?;
        if journal.state().has_applied() {
            let message = format!("the window {} has started an apply, so its baseline stands", spec.name.value);
            let see =
                format!("From then on the journal is the only reference. See `{}`.", window.commands.to("status"));
            return Err(match journal.state().is_closed() {
                true => Finding::error(Code::WindowReused, message)
                    .hint("For a new change, give the runbook a new name.")
                    .into(),
                false => Finding::error(Code::WindowBusy, message).hint(see).into(),
            });
        }
        let (base, records) =
            (check_out_base(&project, spec, None)?, &Records::for_window(window, &executor.session).await?);
        let request =
            BaselineRequest { executor: &executor, spec, records, base: base.as_ref(), mode: BaselineMode::Record };
        let baseline = Baseline::take(request, &spec.stack_ids(), None).await?;
        if !baseline.has_errors() {
            replace_baseline(&window.path, spec, &baseline.recorded())?;
        }
        Ok(baseline)
    })
    .await
}
