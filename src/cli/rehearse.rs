//! `tforch rehearse`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::{Code, Finding, Result, shell_option};
use crate::journal::Rehearsal;
use crate::project::Project;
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
    /// One page that needs no network: the graph, with what will happen to each stack and the path to each replace
    Html,
}

impl Format {
    /// A page goes to a file, so whoever is at the terminal would see only the exit code.
    pub fn repeat_errors(self, context: &Context, findings: &[Finding]) {
        if self == Self::Html {
            context.diagnose_above(&Vec::from_iter(findings.iter().filter(|it| it.is_error()).cloned()));
        }
    }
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
            Format::Text => {
                ui::rehearsal(page, &rehearsal, &findings);
                page.next(self.next(context, &rehearsal, &findings));
            }
            Format::Markdown => page.document(&ui::comment(&rehearsal, &findings)),
            Format::Html => {
                // Whatever keeps the code from being read is among the findings, and the page still has to show those.
                let graph = self.project(context).map(|project| project.graph).unwrap_or_default();
                page.document(&ui::GraphDocument::of(&graph, None).rehearsal_html(&rehearsal, &findings));
            }
        });
        self.format.repeat_errors(context, &findings);
        Ok(Exit::of_findings(&findings))
    }

    fn next(&self, context: &Context, rehearsal: &Rehearsal, findings: &[Finding]) -> Option<(&'static str, String)> {
        let base = self.base.as_ref().map(|base| format!(" {}", shell_option("--base", base))).unwrap_or_default();
        Some(match &self.runbook {
            _ if findings.iter().any(Finding::is_error) => ("Once the errors are fixed", context.again()),
            _ if rehearsal.step_count() == 0 => return None,
            Some(path) if self.step.is_some() => ("To see what remains", context.commands_for(path).to("status")),
            Some(path) => ("To run it", context.commands_for(path).to("run")),
            None => ("To write the runbook", format!("tforch plan-window{base} -o change.yaml{}", context.flags())),
        })
    }

    /// A runbook may lie in another root than the current folder.
    fn project(&self, context: &Context) -> Result<Project> {
        self.runbook.as_ref().map_or_else(|| context.project(), |path| context.window(path)?.project())
    }
}

/// A refusal belongs in the pull request, or on the page, too. The errors come first.
pub fn or_refusal(rehearsed: Result<(Rehearsal, Vec<Finding>)>, format: Format) -> Result<(Rehearsal, Vec<Finding>)> {
    let (rehearsal, mut findings) = match rehearsed {
        Err(failure) if format != Format::Text && !failure.has(Code::Interrupted) => (Rehearsal::default(), failure.0),
        rehearsed => rehearsed?,
    };
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    Ok((rehearsal, findings))
}
