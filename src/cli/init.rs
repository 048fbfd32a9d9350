//! `tforch init`

use super::{Context, Exit};
use crate::finding::Result;
use crate::{commands, ui};

/// Write the tforch.yaml that this repository needs, with no engine; an existing one is never changed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch init\n  tforch init --dry-run")]
pub struct Init {
    /// Show the file, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let done = commands::init(&context.root()?, context.options(), self.dry_run)?;
        context.answer(&done.findings, &done, |page| ui::init(page, &done));
        Ok(Exit::Done)
    }
}
