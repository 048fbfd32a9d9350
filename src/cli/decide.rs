//! `tforch decide`

use std::path::PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::journal::Decision;
use crate::render;

/// Record what is to become of a window that has stopped part-way
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch decide change.yaml forward --reason \"The write was a harmless hotfix.\"")]
pub struct Decide {
    runbook: PathBuf,
    decision: Choice,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
    /// The name to record [default: your git user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Accept the states, code and runbook as they are now; the next run goes on with a new plan
    Forward,
    /// Keep the window stopped
    Hold,
    /// Close the window as it stands
    Abandon,
}

impl Decide {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let decision = match self.decision {
            Choice::Forward => Decision::Forward,
            Choice::Hold => Decision::Hold,
            Choice::Abandon => Decision::Abandon,
        };
        let standing =
            context.window(&self.runbook)?.decide(decision, &self.reason, self.by.as_deref(), &context.live).await?;
        context.answer(&standing.findings, &standing, |page| render::standing(page, &standing));
        Ok(Exit::Done)
    }
}
