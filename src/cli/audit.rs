//! `tforch audit`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::{commands, ui};

/// Check that each of a window's states is where the journal left it, and that its plan is empty
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch audit change.yaml")]
pub struct Audit {
    /// A runbook, or a window's name [default: the one that is open]
    #[arg(value_name = "WINDOW")]
    window: Option<Utf8PathBuf>,
    /// Open only this stack; after the last step that is recorded, and the last stack to pass closes the window
    #[arg(long, alias = "step", value_name = "STACK")]
    stack: Option<String>,
}

impl Audit {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let status =
            commands::audit(&context.any_window(self.window.as_deref()).await?, self.stack.as_deref(), &context.live)
                .await?;
        context.answer(&status.findings, &status, |page| ui::audit(page, &status, self.stack.as_deref()));
        Ok(Exit::of_findings(&status.findings))
    }
}
