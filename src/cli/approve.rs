//! `tforch approve`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::commands::ApprovalRequest;
use crate::finding::Result;
use crate::{commands, ui};

/// Approve the plan or the command that is waiting, or confirm a manual step; the next run goes on from there
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch approve change.yaml --plan 3f9a1c07b2d4e586")]
pub struct Approve {
    /// A runbook, or a window's name [default: the one that is open]
    #[arg(value_name = "WINDOW")]
    window: Option<Utf8PathBuf>,
    /// Approve only if the waiting plan has this digest
    #[arg(long, value_name = "DIGEST")]
    plan: Option<String>,
    /// Approve or confirm only if this is the step that waits
    #[arg(long, value_name = "STEP")]
    step: Option<String>,
    /// The name to record [default: your git user name]
    #[arg(long, value_name = "NAME", value_parser = super::values::not_blank)]
    by: Option<String>,
}

impl Approve {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let request =
            ApprovalRequest { digest: self.plan.as_deref(), step: self.step.as_deref(), by: self.by.as_deref() };
        let status = commands::approve(&context.any_window(self.window.as_deref()).await?, request).await?;
        context.answer(&[], &status, |page| ui::approval(page, &status));
        Ok(Exit::Done)
    }
}
