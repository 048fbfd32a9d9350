//! What a window's rules ask before it may go on: its preflight commands, and its hours.

use super::context::Context;
use crate::executor::{Progress, Stage, quote_output};
use crate::finding::{Result, error, warning};

pub async fn preflight(cx: &Context<'_>) -> Result<()> {
    if !cx.spec.rules.preflight.is_empty() {
        cx.session.notify(Progress::Stage(Stage::Preflight));
    }
    let engine = cx.opened_stacks().first().map(|id| cx.executor.engine(cx.project.stack(id))).transpose()?;
    let mut variables = vec![("TFORCH_WINDOW", cx.spec.name.value.as_ref())];
    variables.extend(engine.iter().map(|engine| ("TFORCH_ENGINE", engine.program.as_ref())));
    for command in &cx.spec.rules.preflight {
        if let Some(refusal) = cx.executor.shell(command, None, &variables).await? {
            cx.executor.learn_secrets_of(&cx.opened_stacks()).await;
            let finding = error!(PreflightFailed, "the preflight command {}", refusal.how);
            let finding = finding.at(&cx.spec.place(command.line)).evidence(quote_output(cx.session, &refusal));
            return Err(finding.hint("Bring about what it checks for.").into());
        }
    }
    Ok(())
}

/// The hours limit only the first apply or command. Later, stopping half-way would be worse than running over.
pub fn check_hours(cx: &Context<'_>) -> Result<()> {
    let Some(hours) = &cx.spec.rules.hours else { return Ok(()) };
    let now = jiff::Timestamp::now();
    let minutes = |other: jiff::Timestamp| now.duration_since(other).as_secs().unsigned_abs().div_ceil(60);
    let span = |other| humantime::format_duration(std::time::Duration::from_mins(minutes(other)));
    let (early, late) = (hours.start.filter(|start| now < start.0), hours.end.filter(|end| now > end.0));
    let finding = match (early, late, cx.state().has_applied()) {
        (_, Some(end), true) => warning!(OutsideWindow, "the window has run past its end, {}", end.0)
            .hint("It goes on, because stopping half-way is rarely safer. Tell those who expect it to be over."),
        (_, Some(end), false) => error!(OutsideWindow, "the window ended at {}, {} ago", end.0, span(end.0))
            .hint("Agree on a new time, and change `window` in the runbook."),
        (Some(start), _, false) => error!(OutsideWindow, "the window starts at {}, in {}", start.0, span(start.0))
            .hint("Run it then, or change `window` in the runbook."),
        _ => return Ok(()),
    };
    cx.session.fail_on_errors([finding.at(&cx.spec.place(hours.line))])
}
