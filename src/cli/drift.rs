//! `tforch drift`

use super::{Context, Exit};
use crate::finding::{Code, Result};
use crate::{commands, ui};

/// Find what differs between the code, the states and the real objects; it writes no state and takes no lock
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch drift --shard 1/4 --format markdown")]
pub struct Drift {
    /// [default: all]
    #[arg(value_name = "STACK")]
    stacks: Vec<String>,
    /// Take only the I-th of N even shares of the stacks, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// How to show it
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, of)| index.parse().ok().zip(of.parse().ok()));
    numbers.filter(|(index, of)| (1..=*of).contains(index)).ok_or("write it as I/N with I from 1 to N, such as 2/4")
}

impl Drift {
    pub fn wants_json(&self) -> bool {
        self.format == Format::Json
    }

    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let (project, (index, of)) = (context.project()?, self.shard.unwrap_or((1, 1)));
        let stacks: Vec<_> = project.graph.find_all(&self.stacks)?.into_iter().skip(index - 1).step_by(of).collect();
        let mut sweep = commands::sweep(&project, &stacks, &context.live).await?;
        sweep.findings.extend(project.graph.no_stacks());
        context.answer(&sweep.findings, &sweep, |page| match self.format {
            Format::Text | Format::Json => ui::drift(page, &sweep),
            Format::Markdown => page.document(&ui::drift_markdown(&sweep)),
        });
        let has_failed = sweep.findings.iter().any(|finding| finding.is_error() && finding.code != Code::Drift);
        Ok(if has_failed { Exit::CannotStart } else { Exit::of_findings(&sweep.findings) })
    }
}
