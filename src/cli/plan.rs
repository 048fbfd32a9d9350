//! `tforch plan`

use super::rehearse::{Format, or_refusal};
use super::selection::Selection;
use super::{Context, Exit};
use crate::finding::Result;
use crate::window::command_words;
use crate::{commands, ui};

/// Show what `apply` would do, consumers included; it writes no state and takes no lock
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tforch plan\n  tforch plan 'stacks/*' --env staging\n  tforch plan --format html > plan.html"
)]
pub struct Plan {
    #[command(flatten)]
    selection: Selection,
    /// How to show it
    #[arg(long, default_value = "text")]
    format: Format,
}

impl Plan {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let (selection, permissions) = self.selection.resolve(&project)?;
        let (rehearsal, findings) =
            or_refusal(commands::plan(&project, &selection, &permissions, &context.live).await, self.format)?;
        let apply = format!("tforch {}{}", command_words(&selection, &permissions), context.flags());
        let may_lack_settings = commands::may_lack_settings(&project);
        context.answer(&findings, &rehearsal, |page| match self.format {
            Format::Text => ui::everyday_plan(page, &rehearsal, &findings, &apply, may_lack_settings),
            Format::Markdown => page.document(&ui::comment(&rehearsal, &findings)),
            Format::Html => {
                page.document(&ui::GraphDocument::of(&project.graph, None).rehearsal_html(&rehearsal, &findings))
            }
        });
        self.format.repeat_errors(context, &findings);
        Ok(Exit::of_findings(&findings))
    }
}
