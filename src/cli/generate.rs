//! `tforch schema`, `tforch completions` and `tforch man`

use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;

use super::{Arguments, Context, Exit};
use crate::finding::Result;
use crate::{config, runbook, yaml};

/// Print the JSON Schema of a runbook or of tforch.yaml, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch schema runbook > runbook.schema.json")]
pub struct Schema {
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Runbook,
    Config,
}

/// Print the script that completes tforch's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch completions bash > ~/.local/share/bash-completion/completions/tforch")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write them; it is created if need be
    folder: PathBuf,
}

impl Schema {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let schema = match self.format {
            Format::Runbook => yaml::schema::<runbook::Runbook>(),
            Format::Config => yaml::schema::<config::Config>(),
        };
        context.answer(&[], json!({"schema": schema}), |page| page.document(&format!("{schema:#}\n")));
        Ok(Exit::Done)
    }
}

impl Completions {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "tforch", &mut script);
        Ok(context.generated(&String::from_utf8_lossy(&script), &[]))
    }
}

impl Man {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        fs_err::create_dir_all(&self.folder)?;
        clap_mangen::generate_to(Arguments::command(), &self.folder)?;
        let folder = self.folder.to_string_lossy();
        context.answer(&[], json!({"folder": folder}), |page| {
            page.say(0, &format!("The pages are in {folder}."));
        });
        Ok(Exit::Done)
    }
}
