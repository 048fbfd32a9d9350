//! `tforch check`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::{Code, Finding, Result, Severity, nearest};
use crate::{commands, ui};

/// Find broken output contracts, breaking changes and risky settings, with no engine and no credentials
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch check --base origin/main\n  tforch check change.yaml")]
pub struct Check {
    /// Also check this runbook's scope and order
    runbook: Option<Utf8PathBuf>,
    /// Compare with this revision; faults that it has too are only warnings [default: the runbook's base]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Only ask whether an open window holds this stack, and exit with 2 if one does
    #[arg(long, value_name = "STACK", conflicts_with_all = ["runbook", "base", "all", "only"])]
    frozen: Option<String>,
    /// How to show the findings
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show every warning and note in full
    #[arg(long)]
    all: bool,
    /// Show the errors, and in full the findings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code)]
    only: Vec<Code>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Annotations for a GitHub Actions job
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

fn code(name: &str) -> Result<Code, String> {
    let names = Code::OPTIONAL.map(|(code, _)| code.to_string());
    Code::named(name).ok_or_else(|| match nearest(name, names.iter().map(String::as_str)) {
        Some(meant) => format!("there is no such code; did you mean {meant}?"),
        None => "there is no such code; each finding shows its own in brackets, as in note[unused-output]".into(),
    })
}

impl Check {
    pub fn wants_json(&self) -> bool {
        self.format == Format::Json
    }

    pub async fn execute(self, context: &Context) -> Result<Exit> {
        if let Some(name) = &self.frozen {
            let project = context.project()?;
            let stack = project.graph.find(name)?;
            let findings = commands::freezes(&project, stack).await?;
            let is_frozen = findings.iter().any(Finding::is_error);
            context.answer(&findings, serde_json::json!({"stack": stack.id, "frozen": is_frozen}), |page| {
                match self.format {
                    Format::Text | Format::Json => ui::freeze(page, &stack.id, &findings),
                    Format::Github => page.document(&ui::github(findings.iter(), &project)),
                    Format::Sarif => page.document(&ui::sarif(&findings, false, &project)),
                }
            });
            return Ok(Exit::of_findings(&findings));
        }
        let window = self.runbook.as_deref().map(|path| context.window(path)).transpose()?;
        let project = window.as_ref().map_or_else(|| context.project(), |window| window.project())?;
        let checked = commands::check(&project, self.base.as_deref(), window.as_ref().map(|window| &window.spec))?;
        let is_asked =
            |finding: &&Finding| finding.is_error() || self.only.is_empty() || self.only.contains(&finding.code);
        let findings: Vec<_> = checked.findings.iter().filter(is_asked).cloned().collect();
        let (shows_all, has_base) = (self.all || !self.only.is_empty(), checked.base.is_some());
        let is_worth_a_mark = |finding: &&Finding| finding.severity != Severity::Note || (has_base && !finding.at_base);
        context.answer(&findings, &checked, |page| match self.format {
            Format::Text | Format::Json => {
                ui::check(page, &checked, &findings, shows_all);
                page.next([match &self.runbook {
                    _ if findings.iter().any(Finding::is_error) => ("Once the errors are fixed", context.again()),
                    Some(path) => ("To see what it would change", context.commands_for(path).to("rehearse")),
                    None => ("To see what an apply would change", format!("tforch plan{}", context.flags())),
                }]);
            }
            Format::Github if shows_all => page.document(&ui::github(findings.iter(), &project)),
            Format::Github => {
                page.document(&ui::github(ui::by_cause(findings.iter().filter(is_worth_a_mark)).iter(), &project));
            }
            Format::Sarif => page.document(&ui::sarif(&findings, has_base, &project)),
        });
        Ok(Exit::of_findings(&findings))
    }
}
