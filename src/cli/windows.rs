//! `tforch windows`

use super::{Context, Exit};
use crate::finding::Result;
use crate::{commands, ui};

/// List the windows by name, the newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch windows")]
pub struct Windows {}

impl Windows {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let (root, flags) = (context.root()?, context.flags());
        let (rows, findings) = commands::Windows::at(&root, context.options(), &flags)?.list().await?;
        context.answer(&findings, serde_json::json!({"windows": rows}), |page| ui::windows(page, &rows, &findings));
        Ok(Exit::Done)
    }
}
