//! `tforch report`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::commands;
use crate::finding::Result;
use crate::ui::WindowReport;

/// Print a window's report, from its journal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch report change.yaml --format html > report.html")]
pub struct Report {
    /// A runbook, or a window's name [default: the one that is open]
    #[arg(value_name = "WINDOW")]
    window: Option<Utf8PathBuf>,
    /// How to show it
    #[arg(long, default_value = "markdown")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
    /// One page that needs no network and runs no script
    Html,
}

impl Report {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let history = commands::report(&context.any_window(self.window.as_deref()).await?).await?;
        let report = WindowReport::of(&history);
        context.answer(&[], &report, |page| match self.format {
            Format::Markdown => page.document(&report.markdown()),
            Format::Html => page.document(&report.html()),
        });
        Ok(Exit::Done)
    }
}
