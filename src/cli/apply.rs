//! `tforch apply`

use super::selection::{Running, Selection, answer};
use super::{Context, Exit};
use crate::commands;
use crate::finding::Result;

/// Apply the stacks that are behind and the consumers of what they change, after one rehearsal and one approval
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tforch apply --env staging\n  tforch apply network --auto-approve --allow-replace 'aws_instance.*'"
)]
pub struct Apply {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    running: Running,
}

impl Apply {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let (selection, permissions) = self.selection.resolve(&project)?;
        let request = self.running.request(context, selection, permissions);
        Ok(answer(context, commands::apply(&project, &request, &context.live).await?, crate::ui::NONE_BEHIND))
    }
}
