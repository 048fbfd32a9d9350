//! `tforch audit`

use std::path::PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::render;

/// Check that each of a window's states is where the journal left it, and that its plan is empty
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch audit change.yaml")]
pub struct Audit {
    runbook: PathBuf,
}

impl Audit {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let standing = context.window(&self.runbook)?.audit(&context.live).await?;
        context.answer(&standing.findings, &standing, |page| render::audit(page, &standing));
        Ok(Exit::of_findings(&standing.findings))
    }
}
