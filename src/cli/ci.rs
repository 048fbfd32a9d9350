//! `tforch ci`

use camino::Utf8PathBuf;

use super::{Context, Exit};
use crate::commands;
use crate::finding::Result;
use crate::ui::workflows;

/// Print a workflow for a CI service
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Ci {
    #[command(subcommand)]
    service: Service,
}

const EXAMPLES: &str = "\
Example:
  tforch ci github --setup > .github/actions/tforch/action.yml
  tforch ci github change.yaml > .github/workflows/change.yml
  tforch ci github --pull-request > .github/workflows/tforch-review.yml
  tforch ci github --drift --shards 4 > .github/workflows/tforch-drift.yml";

#[derive(clap::Subcommand)]
enum Service {
    /// For GitHub Actions
    #[command(after_help = EXAMPLES, group(clap::ArgGroup::new("kind").required(true)))]
    Github {
        /// The window of this runbook, with jobs for each step under that stack's own environment
        #[arg(group = "kind")]
        runbook: Option<Utf8PathBuf>,
        /// The runbook's rollback, once that is decided
        #[arg(long, visible_alias = "back", conflicts_with_all = ["pull_request", "drift", "setup"])]
        rollback: bool,
        /// Check and rehearse every pull request
        #[arg(long, group = "kind")]
        pull_request: bool,
        /// Sweep for drift every night
        #[arg(long, group = "kind")]
        drift: bool,
        /// The action by which every job installs its tools and signs in, for you to adapt
        #[arg(long, group = "kind")]
        setup: bool,
        /// How many jobs share the sweep
        #[arg(long, value_name = "N", default_value = "4", conflicts_with_all = ["runbook", "pull_request", "setup"], value_parser = clap::value_parser!(u16).range(1..=256))]
        shards: u16,
    },
}

impl Ci {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let Service::Github { runbook, pull_request, drift, shards, rollback, .. } = self.service;
        let Some(path) = runbook else {
            let project = context.project()?;
            let text = match (pull_request, drift) {
                (true, _) => workflows::pull_request(&project),
                (_, true) => workflows::drift(&project, shards),
                _ => workflows::setup(&project.engine_names()?),
            };
            return Ok(context.generated(&text, &[]));
        };
        let window = context.window(&path)?;
        let project = window.project()?;
        let warnings = commands::fitness_for_jobs(&window, &project)?;
        let window = if rollback { commands::decided_rollback(&window).await? } else { window };
        Ok(context.generated(&workflows::window(&project, &window), &warnings))
    }
}
