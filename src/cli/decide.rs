//! `tforch decide`

use camino::Utf8PathBuf;
use clap::ValueEnum;

use super::{Context, Exit};
use crate::commands::DecisionRequest;
use crate::finding::{Result, error};
use crate::journal::Decision;
use crate::{commands, ui};

/// Record what is to become of a window that has stopped part-way
#[derive(clap::Args)]
#[command(
    override_usage = "tforch decide [OPTIONS] --reason <TEXT> [WINDOW] <DECISION>",
    after_help = "Example:\n  tforch decide change.yaml resume --reason \"The write was a harmless hotfix.\""
)]
pub struct Decide {
    /// A runbook, or a window's name [default: the one that is open]
    #[arg(value_name = "WINDOW")]
    window: Option<Utf8PathBuf>,
    /// What is to become of it; this must be given
    // With `allow_missing_positional`, clap would take the window for the decision wherever a flag follows it.
    decision: Option<Choice>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = super::values::not_blank)]
    reason: String,
    /// The name to record [default: your git user name]
    #[arg(long, value_name = "NAME", value_parser = super::values::not_blank)]
    by: Option<String>,
    /// An object that an apply made and did not record, and that you have deleted; may be repeated
    #[arg(long, value_name = "[STACK:]ADDRESS")]
    deleted: Vec<String>,
    /// Take the command or the wait at which the window stands as done, and do not run it again
    #[arg(long)]
    skip: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Accept the states, code and runbook as they are now; the next run goes on with a new plan. `forward` works too
    #[value(alias = "forward")]
    Resume,
    /// Apply the base again to the stacks that were applied; the next run does it, with an approval at each step. `back` works too
    #[value(alias = "back")]
    Rollback,
    /// Keep the window stopped
    Hold,
    /// Close the window as it stands
    Abandon,
}

impl Decide {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let (window, choice) = match (self.window.as_deref(), self.decision) {
            (window, Some(choice)) => (window, choice),
            (Some(word), None) if let Ok(choice) = Choice::from_str(word.as_str(), false) => (None, choice),
            _ => {
                let hint = "Add one of resume, rollback, hold and abandon. `tforch decide --help` says what each does.";
                return Err(error!(Usage, "no decision is given").hint(hint).into());
            }
        };
        let decision = match choice {
            Choice::Resume => Decision::Resume,
            Choice::Rollback => Decision::Rollback,
            Choice::Hold => Decision::Hold,
            Choice::Abandon => Decision::Abandon,
        };
        let request = DecisionRequest {
            decision,
            reason: &self.reason,
            by: self.by.as_deref(),
            deleted: &self.deleted,
            skip: self.skip,
        };
        let status = commands::decide(&context.any_window(window).await?, &request, &context.live).await?;
        context.answer(&status.findings, &status, |page| ui::status(page, &status));
        Ok(Exit::Done)
    }
}
