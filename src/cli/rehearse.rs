//! `tforch rehearse`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::{Code, Finding, Result};
use crate::journal::Rehearsal;
use crate::{commands, ui};

/// Show every step's plan before any step is applied; it writes no state and takes no lock
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tforch rehearse change.yaml\n  tforch rehearse --base origin/main --format markdown"
)]
pub struct Rehearse {
    /// The steps to rehearse [default: those that plan-window would propose]
    runbook: Option<Utf8PathBuf>,
    /// The revision that the states were last applied from [default: the runbook's, or the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Open only this step's stack, build on the earlier steps' recorded rehearsals, and record this one
    #[arg(long, value_name = "STEP", requires = "runbook", conflicts_with = "base")]
    step: Option<String>,
    /// How to show it
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One comment for a pull request
    Markdown,
}

impl Rehearse {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let base = self.base.as_deref();
        let rehearsed = match &self.runbook {
            Some(path) if let Some(step) = &self.step => {
                commands::rehearse_one_step(&context.window(path)?, step, &context.live).await
            }
            Some(path) => commands::rehearse_runbook(&context.window(path)?, base, &context.live).await,
            None => commands::rehearse_change(&context.project()?, base, &context.live).await,
        };
        let (rehearsal, findings) = or_refusal(rehearsed, self.format)?;
        context.answer(&findings, &rehearsal, |page| match self.format {
            Format::Text => ui::rehearsal(page, &rehearsal, &findings),
            Format::Markdown => page.document(&ui::comment(&rehearsal, &findings)),
        });
        Ok(Exit::of_findings(&findings))
    }
}

/// A refusal belongs in the pull request too. The errors come first.
pub fn or_refusal(rehearsed: Result<(Rehearsal, Vec<Finding>)>, format: Format) -> Result<(Rehearsal, Vec<Finding>)> {
    let (rehearsal, mut findings) = match rehearsed {
        Err(failure) if format == Format::Markdown && !failure.has(Code::Interrupted) => {
            (Rehearsal::default(), failure.0)
        }
        rehearsed => rehearsed?,
    };
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    Ok((rehearsal, findings))
}
