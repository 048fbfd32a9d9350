//! `tforch destroy`

use super::selection::{Running, answer, stack_selection};
use super::{Context, Exit};
use crate::commands;
use crate::finding::Result;
use crate::journal::{Permissions, StackSelection};

/// Destroy everything in these stacks, consumers first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch destroy 'stacks/*' --env review")]
pub struct Destroy {
    /// A stack's name, also one whose folder is deleted, or a pattern such as 'stacks/*'
    #[arg(value_name = "PATTERN", required = true, value_parser = super::values::not_blank)]
    patterns: Vec<String>,
    /// Take only the stacks of this environment
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    #[command(flatten)]
    running: Running,
}

impl Destroy {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let gone = commands::gone_stacks(&project).await?;
        let selection = StackSelection { destroy: true, ..stack_selection(&project, &gone, &self.patterns, self.env)? };
        let request = self.running.request(context, selection, Permissions::default());
        Ok(answer(
            context,
            commands::destroy(&project, &request, &context.live).await?,
            "no stack that was taken has anything left.",
        ))
    }
}
