//! `tforch baseline`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::{commands, ui};

/// Take a runbook's baseline again, and rewrite only that section
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch baseline change.yaml")]
pub struct Baseline {
    runbook: Utf8PathBuf,
    /// Open only this stack, check it as `run` would, and record that in the journal in place of the runbook
    #[arg(long, alias = "step", value_name = "STACK")]
    stack: Option<String>,
}

impl Baseline {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let window = context.window(&self.runbook)?;
        let base = window.spec.base.as_deref().map(String::as_str);
        let baseline = match &self.stack {
            Some(stack) => commands::baseline_one_stack(&window, stack, &context.live).await?,
            None => commands::retake_baseline(&window, &context.live).await?,
        };
        context.answer(&baseline.findings, serde_json::json!({"baseline": baseline}), |page| {
            ui::baseline(page, &baseline, base, window.spec.has_bases, &baseline.findings);
            page.findings(&baseline.findings);
            let done = !baseline.has_errors();
            if self.stack.is_none() {
                ui::baseline_outcome(page, done, &window.commands.to(if done { "run" } else { "baseline" }));
            }
        });
        Ok(Exit::of_findings(&baseline.findings))
    }
}
