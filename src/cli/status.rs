//! `tforch status`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::{commands, ui};

/// Show where a window stands, and what to do next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch status change.yaml")]
pub struct Status {
    /// A runbook, or a window's name [default: the one that is open]
    #[arg(value_name = "WINDOW")]
    window: Option<Utf8PathBuf>,
}

impl Status {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let status = commands::status(&context.any_window(self.window.as_deref()).await?).await?;
        context.answer(&status.findings, &status, |page| ui::status(page, &status));
        Ok(Exit::Done)
    }
}
