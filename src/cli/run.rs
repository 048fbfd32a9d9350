//! `tforch run`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::finding::Result;
use crate::window::{RunOptions, Selection};
use crate::{commands, ui};

/// Open a window, or go on with it: plan, apply and verify one state at a time
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch run change.yaml --until add-new")]
pub struct Run {
    runbook: Utf8PathBuf,
    /// Apply each plan without asking; every check still runs
    #[arg(long)]
    auto_approve: bool,
    /// Open the window without planning the later steps first
    #[arg(long)]
    no_rehearse: bool,
    /// Queue behind another run that has this window or one of its states, in place of refusing
    #[arg(long)]
    wait: bool,
    /// Pause after this step
    #[arg(long, value_name = "STEP")]
    until: Option<String>,
    /// Take only this step, and open only its stack; exits with 0 once it is done
    #[arg(long, value_name = "STEP", conflicts_with = "until")]
    step: Option<String>,
    /// Go as far as the next approval and apply nothing; exits with 0 if a plan then waits
    #[arg(long, conflicts_with = "auto_approve")]
    plan_only: bool,
    /// An object that an earlier window left out of the state, and that you have deleted; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    deleted: Vec<String>,
    /// Show the engine's full plan at each approval, as well as the summary
    #[arg(long)]
    full_plan: bool,
}

impl Run {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let options = RunOptions {
            selection: self.step.map(Selection::Step).or(self.until.map(Selection::Until)).unwrap_or_default(),
            plan_only: self.plan_only,
            deleted: self.deleted,
            auto_approve: self.auto_approve,
            rehearses: !self.no_rehearse,
            waits: self.wait,
            full_plan: self.full_plan,
        };
        let status = commands::run(&context.window(&self.runbook)?, options, &context.live).await?;
        context.answer(&status.findings, &status, |page| ui::status(page, &status));
        Ok(Exit::of_run(&status))
    }
}
