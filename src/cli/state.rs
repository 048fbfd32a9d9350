//! `tforch state`

use std::cell::Cell;

use serde_json::json;

use super::{Context, Exit};
use crate::commands::{Restoration, RestoreRequest};
use crate::executor::{BackupReason, Backups, Engines, Executor, Observer};
use crate::finding::{Result, error};
use crate::project::Project;
use crate::{commands, ui};

/// Back a state up, list and compare its backups, or restore one
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tforch state diff orders latest\n  tforch state restore orders latest --reason \"A bad import.\""
)]
pub struct State {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Keep a private copy of the live state
    #[command(after_help = "Example:\n  tforch state backup orders --reason \"Before an import.\"")]
    Backup {
        stack: String,
        /// Why, for the list
        #[arg(long, value_name = "TEXT", default_value = "on request")]
        reason: String,
    },
    /// List the backups
    #[command(after_help = "Example:\n  tforch state list orders")]
    List { stack: String },
    /// Show which resources and outputs differ between two copies
    #[command(after_help = "Example:\n  tforch state diff orders latest live")]
    Diff {
        stack: String,
        /// A backup's name or serial, `latest`, a file, or `live`
        #[arg(default_value = "latest")]
        from: String,
        #[arg(default_value = "live")]
        to: String,
    },
    /// Make a copy the live state again, after showing what that would do
    #[command(after_help = "Example:\n  tforch state restore orders latest --reason \"A bad import.\"")]
    Restore(Restore),
}

#[derive(clap::Args)]
struct Restore {
    stack: String,
    /// A backup's name or serial, `latest`, or any state file
    source: String,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = super::values::not_blank)]
    reason: String,
    /// The name to record [default: your git user name]
    #[arg(long, value_name = "NAME", value_parser = super::values::not_blank)]
    by: Option<String>,
    /// Restore without asking
    #[arg(long)]
    auto_approve: bool,
    /// Accept a copy that was never a version of the live state
    #[arg(long)]
    other_lineage: bool,
}

impl State {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let project = &context.project()?;
        match self.action {
            Action::Backup { stack, reason } => {
                let (stack, executor) =
                    (project.graph.find(&stack)?, Engines::new(project, None, None, &context.live)?);
                let backups = Backups { project, stack };
                let state = executor.pull(stack).await?;
                let Some(backup) = backups.take(&executor, &state, BackupReason::because(reason), None).await? else {
                    let finding =
                        error!(NoAccess, "there is no state at {} to back up", stack.location).stack(&stack.id);
                    let hint = "If the stack has been applied, check the account, the backend and the workspace.";
                    return Err(finding.hint(hint).into());
                };
                backups.prune().await;
                context.answer(&[], json!({"backup": backup}), |page| ui::backup_taken(page, &stack.id, &backup));
            }
            Action::List { stack } => {
                let stack = project.graph.find(&stack)?;
                let backups = Backups { project, stack }.list();
                context.answer(&[], json!({"backups": backups}), |page| ui::backups(page, &stack.id, &backups));
            }
            Action::Diff { stack, from, to } => {
                let difference =
                    commands::diff(project, project.graph.find(&stack)?, [&from, &to], &context.live).await?;
                context.answer(&[], &difference, |page| ui::difference(page, &difference));
            }
            Action::Restore(restore) => return restore.execute(context, project).await,
        }
        Ok(Exit::Done)
    }
}

impl Restore {
    async fn execute(self, context: &Context, project: &Project) -> Result<Exit> {
        let (stack, by) = (project.graph.find(&self.stack)?, self.by.unwrap_or_else(|| project.operator()));
        let (source, reason) = (&self.source, &self.reason);
        let request = RestoreRequest { source, reason, by: &by, accepts_other_lineage: self.other_lineage };
        let (live, was_shown) = (&context.live, Cell::new(false));
        let is_approved = async |restoration: &Restoration| {
            was_shown.set(self.auto_approve || live.can_ask());
            if was_shown.get() {
                live.present(|page| ui::restore_preview(page, restoration));
            }
            self.auto_approve || (live.can_ask() && live.confirm(&format!("Restore it to {stack}?")).await)
        };
        let restoration = commands::restore(project, stack, &request, live, is_approved).await?;
        context.answer(&restoration.findings, &restoration, |page| {
            if !was_shown.get() {
                ui::restore_preview(page, &restoration);
            }
            ui::restore_outcome(page, &restoration);
        });
        Ok(match Exit::of_findings(&restoration.findings) {
            Exit::Done if !restoration.restored && !restoration.difference.is_empty() => Exit::Paused,
            exit => exit,
        })
    }
}
